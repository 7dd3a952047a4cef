"""How ``compare`` judges models of links, and the baselines that are no networks."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from disen_dgl.errors import InputError
from disen_dgl.links.epochs import Epochs
from disen_dgl.links.model import LinkModel
from disen_dgl.links.networks import PairInputs, Scorer
from disen_dgl.links.scoring import HARD, HEURISTICS, MEASURES
from disen_dgl.links.task import MissingLinks
from disen_dgl.models.comparing import LEAVES, RESAMPLES, ComparedSplit, Outcome, grown

_MOST_PAIRS, _MOST_EPOCHS = 300_000, 50  # that the trees learn from


@dataclass(frozen=True, eq=False)
class ComparedLinks(ComparedSplit):
    task: MissingLinks

    unit = "links"
    networks = ("links", "links-uniform", "links-gcn")
    without_routing = "uniform probabilities"
    baselines = (*HEURISTICS, "trees")

    def __post_init__(self) -> None:
        if self.task.test.score(self.task.test.heuristic(HEURISTICS[0]), self.metric) is None:
            raise InputError(
                f"{self.task.data.name} has no hard pairs to test on. "
                f"Pass --metric {self.metric.removeprefix(HARD)}."
            )

    def of_model(self, model: LinkModel, device: torch.device) -> Outcome:
        return self._outcome(model.network.scorer(self.task.visible.nodes))

    def of_baseline(self, name: str, seed: int) -> Outcome:
        return self._outcome(self.baseline(name, seed))

    def baseline(self, name: str, seed: int) -> Scorer:
        if name in HEURISTICS:
            return self.task.test.heuristic(name)
        return max(boosted_trees(self.task, seed), key=self._validated)

    def _validated(self, scorer: Scorer) -> float:
        return self.task.validation.score(scorer, self.metric) or 0

    def _outcome(self, scorer: Scorer) -> Outcome:
        ranked = self.task.test.ranked(scorer, self.metric.startswith(HARD))
        measure = MEASURES[self.metric.removeprefix(HARD)]
        random = np.random.default_rng(self.number)
        samples = ([random.choice(each, len(each)) for each in ranked] for _ in range(RESAMPLES))
        resampled = [measure(*each) or 0 for each in samples]
        return Outcome(self._validated(scorer), measure(*ranked) or 0, resampled)


def boosted_trees(task: MissingLinks, seed: int) -> Iterator[Scorer]:
    """Grow trees of each size, on the pairs that our scorer learns from and all their features."""
    epochs = map(partial(Epochs(task.visible).batches, [seed]), range(_MOST_EPOCHS))
    features = []
    is_link = []
    count = 0
    for batch in itertools.chain.from_iterable(epochs):
        features.append(batch.pairs.features)
        is_link.append(batch.is_link)
        if (count := count + len(batch.is_link)) >= _MOST_PAIRS:
            break
    links, others = (
        torch.cat([each.features for each in own]) for own in task.validation.like_training
    )
    rows = torch.cat([links, others])
    train = torch.cat(features).numpy(), torch.cat(is_link)
    valid = rows.numpy(), torch.arange(len(rows)) < len(links)
    for leaves in LEAVES:
        grow = {"max_leaf_nodes": leaves, "random_state": seed}
        yield partial(_log_odds, grown(HistGradientBoostingClassifier, train, valid, grow))


def _log_odds(trees: Any, pairs: PairInputs) -> Any:
    prior = pairs.prior.numpy()
    return prior + trees.decision_function(pairs.features.numpy()) if len(prior) else prior
