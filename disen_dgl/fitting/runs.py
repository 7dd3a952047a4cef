"""The runs of one ``fit``: its candidates, seeds and restarts, each put through the loop."""

import functools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.profile import profile_of
from disen_dgl.distributed.process_group import ProcessGroup
from disen_dgl.fitting.registry import model_from
from disen_dgl.fitting.results import Candidate, Run
from disen_dgl.models.memberships import hashed_splits
from disen_dgl.models.model import TrainedModel
from disen_dgl.nn.features import normalize_rows
from disen_dgl.nn.network import Sizes, Trainable
from disen_dgl.nn.projection import ComponentProjection
from disen_dgl.nn.registry import build_network, with_weights
from disen_dgl.nodes.blend.blending import blended, why_no_blend
from disen_dgl.storage.model_files import Description, StoredModel, sizes_of
from disen_dgl.training import loop
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.batching.known_labels import shows_labels
from disen_dgl.training.batching.partitioned_access import access_to
from disen_dgl.training.principal_components import principal_directions
from disen_dgl.training.settings.groups import Settings, network_in_words
from disen_dgl.training.task import Target, Task

_LABELS_LEAD = 0.005
_log = logging.getLogger(__name__)


class _Attempt(NamedTuple):
    """One network's training."""

    settings: Settings
    progress: loop.Progress

    @property
    def best(self) -> loop.Epoch:
        return self.progress.history[self.progress.best]

    def merit(self) -> tuple[float, float]:
        return loop.merit(self.best, self.settings)


@dataclass(eq=False)
class Trainer:
    task: Task
    group: ProcessGroup
    device: torch.device
    workers: int
    slots: Iterator[loop.Progress]  # where each attempt keeps its progress, or goes on from
    after_epoch: Callable[[loop.Epoch], None]
    _attempts: list[_Attempt] = field(default_factory=list)
    _known_directions: dict[tuple[int, str], Tensor] = field(default_factory=dict)

    def run(
        self, candidates: Sequence[Settings], seeds: Sequence[int]
    ) -> tuple[list[Run], list[Candidate]]:
        """Try each candidate with the first seed. Go on with the best, or to blend, with two."""
        trials: list[_Attempt] = []
        for place, each in enumerate(candidates, 1):
            name = f"Network {place} of {len(candidates)}" if len(candidates) > 1 else None
            to_beat = max((trial.best.valid_score for trial in trials), default=-math.inf)
            trials.append(self._train(each, seeds[0], 0, to_beat, name))
        first, runs = _chosen(trials), []
        blends = self._blends(first.settings)
        alike = [each for each in trials if each.settings.channels == first.settings.channels]
        others = [each for each in alike if each is not first and blends]
        second = _chosen(others) if others else None
        for seed in seeds:
            attempts = [first] if seed == seeds[0] else []
            for restart in range(len(attempts), first.settings.restarts):
                attempts.append(self._train(first.settings, seed, restart))
            attempts.sort(key=_Attempt.merit, reverse=True)
            if second and seed != seeds[0]:
                second = self._train(second.settings, seed, 0, attempts[0].best.valid_score)
            runs.append((attempts, second))
        tried = [Candidate(each.settings, each.best.valid_score) for each in trials]
        return [self._run(*each, blends) for each in runs], tried

    def best_so_far(self) -> TrainedModel | None:
        validated = [each for each in self._attempts if each.progress.best_weights]
        best = sorted(validated, key=_Attempt.merit, reverse=True)[:1]
        return self._model(best, self.task.target, test={}, unfinished=True) if best else None

    def _train(
        self,
        settings: Settings,
        seed: int,
        restart: int,
        to_beat: float = -math.inf,
        name: str | None = None,
    ) -> _Attempt:
        progress = next(self.slots)
        progress.seed, progress.restart = seed, restart
        self._attempts.append(_Attempt(settings, progress))
        if not progress.finished:
            access = self._access(settings)
            objective = self.task.objective(access, self.workers, progress.own_seed)
            loop.seed_torch(progress.own_seed, self.device)
            network = build_network(settings, self._sizes)
            if name:
                _log.info("%s: %s.", name, network_in_words(settings))
            for part in network.modules():
                if isinstance(part, ComponentProjection):
                    part.directions.copy_(settings.component_gain * self._directions(access))
            self.task.prepare(network, access)
            network.to(self.device)
            loop.train(
                network, objective, settings, progress, self.after_epoch, self.group, to_beat
            )
        return self._attempts[-1]

    def _directions(self, access: GraphAccess) -> Tensor:
        key = (access.settings.components, access.settings.feature_norm)
        if key not in self._known_directions:
            scaled = functools.partial(normalize_rows, norm=key[1])
            found = principal_directions(access, key[0], scaled)  # DistDGL needs all to take part
            self._known_directions[key] = self.group.run_on_first(lambda: found)
        return self._known_directions[key]

    def _access(self, settings: Settings) -> GraphAccess:
        return access_to(self.task.training_graph, settings, self.device, self.group)

    def _blends(self, settings: Settings) -> bool:
        obstacle = why_no_blend(self.task)
        if settings.blend and obstacle:
            _log.info("The model is one network, since %s.", obstacle)
        return settings.blend and not obstacle

    def _run(self, attempts: list[_Attempt], second: _Attempt | None, blends: bool) -> Run:
        """Calibrate and test what one seed has trained."""
        settings, progress = attempts[0]
        network = self._network(attempts[0]).to(self.device)
        target, tested = self.task.objective(self._access(settings)).finish(network)
        model = self._model(attempts, target, test=tested.scores)
        if blends:
            other = self._model([second], self.task.target) if second else None
            model, tested = blended(
                cast(Any, self.task), cast(Any, model), cast(Any, other), self.device
            )
        return Run(
            seed=progress.seed,
            model=model,
            valid=model.scores["valid"],
            test=tested.scores.get(model.scores["metric"]),
            scores=tested.scores,
            recall=tested.recall,
            baseline=tested.baseline,
            best_epoch=attempts[0].best.number,
            history=tuple(progress.history),
        )

    def _model(self, attempts: list[_Attempt], target: Target, **outcome: Any) -> TrainedModel:
        """Return the first attempt's model, which keeps the others to judge its stability."""
        settings, progress = attempts[0]
        valid = attempts[0].best.valid_score if self.task.validates else None
        scores = {"metric": self.task.metric(settings), "valid": valid, "seed": int(progress.seed)}
        schema = self.task.schema
        description = Description(settings, schema, target, scores | outcome, *self._remembered)
        return model_from(StoredModel([*map(self._network, attempts)], description))

    def _network(self, attempt: _Attempt) -> Trainable:
        return with_weights(attempt.settings, self._sizes, attempt.progress.best_weights)

    @property
    def _sizes(self) -> Sizes:
        return sizes_of(self.task.schema, self.task.target)

    @functools.cached_property
    def _remembered(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        data = self.task.data
        return hashed_splits(data), profile_of(data) if isinstance(data, GraphData) else {}


def _chosen(trials: list[_Attempt]) -> _Attempt:
    """Return the best trial. One with the link loss is compared by score, and wins a tie."""

    def merit(trial: _Attempt) -> tuple[float, float]:
        # One that is shown labels will predict with more of them than it validates with.
        ahead = _LABELS_LEAD * shows_labels(trial.settings)
        score, minus_loss = trial.merit()
        return score + ahead * (trial.settings.stop_on != "loss"), minus_loss * (1 - ahead)

    plain, linking = ([t for t in trials if bool(t.settings.link_loss) == each] for each in (0, 1))
    bests = [max(group, key=merit) for group in (linking, plain) if group]
    return max(bests, key=lambda each: each.best.valid_score)
