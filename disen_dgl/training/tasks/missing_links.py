"""Finding missing links. Each epoch hides other training links, and learns to tell them from
unlinked pairs by what is left."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData, predicts_links, provenance_of, with_fields
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.options import LINKS
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError, check_choice
from disen_dgl.links.descriptors import Basis, content_of, fit_basis, own_features
from disen_dgl.links.epochs import PAIRS_PER_BATCH, Epochs, LinkBatch
from disen_dgl.links.held_out import HARD, MEASURES, METRICS, HeldOutLinks
from disen_dgl.links.link_set import Array, LinkSet, allowed_types, link_set
from disen_dgl.links.splits import SPLITS, TEST, TRAIN, VALID, split_links
from disen_dgl.links.visible import VisibleGraph
from disen_dgl.nn.link_scorers import PairNetwork
from disen_dgl.nn.network import Network
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.loop import Validation
from disen_dgl.training.settings.groups import (
    BATCH_SETTINGS,
    CLASS_SETTINGS,
    CONSISTENCY_SETTINGS,
    Settings,
)
from disen_dgl.training.tasks.task import Objective, OwnBatches, Target, Task, TestScores

BASELINE = "resource_allocation_"  # begins the names of its scores
_MANY_NODES = 100_000  # beyond which descriptors are narrower
_ENOUGH_NEAR_LINKS = 20


class MissingLinks(Task):
    """Validation and test links are in no graph that training or their own scoring sees."""

    name, keyword = "missing_links", LINKS
    recipe = "default"
    networks = ("links", "links-uniform", "links-gcn")
    ignored_settings = (*CLASS_SETTINGS, *CONSISTENCY_SETTINGS, *BATCH_SETTINGS)
    scores_test = True

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and predicts_links(data)

    def check(self, overrides: Mapping[str, Any]) -> None:
        if not isinstance(self.data, GraphData):
            raise InputError("Finding links needs the whole graph, and not a partition.")
        if self.validation.score(self.validation.heuristic("adamic-adar"), "mrr") is None:
            raise InputError(
                f"Nearly all pairs of {self.data.name} are linked, so none is missing."
            )

    @property
    def own_batches(self) -> OwnBatches:
        return OwnBatches(Epochs(self.visible).steps, 2 * PAIRS_PER_BATCH)

    @property
    def target(self) -> Target:
        graph, (features, reduced) = self.visible, self._basis.directions.shape
        sizes = {
            "own_features": features,
            "reduced_features": reduced,
            "sketch_width": graph.sketch_width,
            "node_columns": graph.nodes.rows.shape[1],
            "pair_columns": self.validation.links[0].features.shape[1],
        }
        return Target(self.name, outputs=1, details={"sizes": sizes})

    def metric(self, settings: Settings) -> str:
        check_choice("metric", settings.metric, ["auto", *METRICS])
        held_out, hard = self.validation, HARD + "average_precision"
        possible = held_out.score(held_out.heuristic("adamic-adar"), hard) is not None
        if settings.metric == "auto":
            enough = possible and held_out.near.sum() >= _ENOUGH_NEAR_LINKS
            return hard if enough else hard.removeprefix(HARD)
        if settings.metric.startswith(HARD) and not possible:
            raise InputError(
                f"{self.data.name} has no hard pairs to validate on. "
                f"Pass --metric {settings.metric.removeprefix(HARD)}."
            )
        return settings.metric

    def prepare(self, network: Network) -> None:
        scorer = cast(PairNetwork, network)
        for name, values in self._basis._asdict().items():
            scorer.get_buffer(name).copy_(torch.from_numpy(values))
        scorer.standardise(Epochs(self.visible).usual_features())

    def split_hashes(self) -> dict[str, Tensor]:
        hashes = torch.from_numpy(self.links.hashes())
        return {SPLITS[code]: hashes[self.splits == code] for code in (TRAIN, VALID, TEST)}

    def leave_test_unscored(self) -> None:
        self.scores_test = False

    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> Objective:
        return _Objective(
            self, Epochs(self.visible), self.metric(access.settings), access.group.rank
        )

    @classmethod
    def network_input(cls, data: Data, schema: Schema, target: Target, network: Network) -> Data:
        if not isinstance(data, GraphData):
            raise InputError("A model of links needs the whole graph, and not a partition.")
        return with_fields(data, features=seen_by(network, data, schema, target).nodes.rows)

    @classmethod
    def predictions(cls, outputs: Tensor, target: Target, probabilities: bool) -> dict[str, Any]:
        raise InputError("This model finds missing links, and no labels. Run disen links.")

    @classmethod
    def listed_scores(cls, metric: str, scores: dict[str, float]) -> dict[str, float]:
        return {name: score for name, score in scores.items() if name == metric}

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        lines = [f"{'test links against':<24}" + "".join(f"  {name:>6}" for name in MEASURES)]
        for kind, pairs in (("", "random pairs"), (HARD, "hard pairs")):
            for who, row in (("", pairs), (BASELINE, "  by resource allocation")):
                scores = {name: tested.scores.get(who + kind + name) for name in MEASURES}
                cells = (f"  {scores[name] or 0:>{len(name)}.4f}" for name in scores)
                lines += [f"{row:<24}{''.join(cells)}"] * (None not in scores.values())
        return lines

    @functools.cached_property
    def links(self) -> LinkSet:
        return link_set(self._graph, self._schema)

    @functools.cached_property
    def splits(self) -> Array:
        return split_links(self._graph, self.links)

    @functools.cached_property
    def visible(self) -> VisibleGraph:
        """The graph of the training links."""
        content = content_of(own_features(self._graph), self._basis)
        training = self.links.where(self.splits == TRAIN)
        return VisibleGraph(training, content, allowed_types(self._schema), self._widths[1])

    @functools.cached_property
    def validation(self) -> HeldOutLinks:
        return HeldOutLinks(self.visible, self.links.where(self.splits == VALID), self.links, VALID)

    @functools.cached_property
    def test(self) -> HeldOutLinks:
        return HeldOutLinks(self.visible, self.links.where(self.splits == TEST), self.links, TEST)

    @property
    def _graph(self) -> GraphData:
        return cast(GraphData, self.data)

    @property
    def _schema(self) -> Schema:
        return provenance_of(self.data).schema

    @property
    def _widths(self) -> tuple[int, int]:
        """Those of the reduced features, and of the random vectors."""
        return (128, 64) if len(self.data.ids) <= _MANY_NODES else (32, 32)

    @functools.cached_property
    def _basis(self) -> Basis:
        return fit_basis(own_features(self._graph), self._widths[0])


def seen_by(network: Network, data: GraphData, schema: Schema, target: Target) -> VisibleGraph:
    """Return a whole graph as a trained scorer sees it."""
    basis = Basis(*(network.get_buffer(name).cpu().numpy() for name in Basis._fields))
    content, width = content_of(own_features(data), basis), target.details["sizes"]["sketch_width"]
    return VisibleGraph(link_set(data, schema), content, allowed_types(schema), width)


@dataclass(eq=False)
class _Objective:
    task: MissingLinks
    epochs: Epochs
    metric: str
    rank: int
    trains_all_weights: bool = True

    def batches(self, seed: int, epoch: int) -> Iterator[LinkBatch]:
        return self.epochs.batches([seed, self.rank], epoch - 1)

    def loss(self, network: PairNetwork, batch: LinkBatch, average: Any = None) -> Tensor:
        # Only the nodes that the batch touches are encoded.
        pairs, sizes = batch.pairs, [batch.pairs.ends.shape[1], batch.pairs.links.shape[1]]
        nodes, places = torch.cat([pairs.ends, pairs.links], 1).unique(return_inverse=True)
        ends, links = places.split(sizes, 1)
        channels = network.encode(batch.nodes, nodes)
        pairs = pairs._replace(ends=ends, links=links).to(channels.device)
        return network.loss(channels, pairs, batch.is_link.to(channels.device))

    def validate(self, network: PairNetwork) -> Validation:
        held_out = self.task.validation
        channels = network.encode(held_out.graph.nodes)
        links, others = (
            torch.cat([network.logits(channels, each.to(channels.device)) for each in chunks])
            for chunks in (held_out.links, held_out.like_training)
        )
        loss = nn.functional.softplus(torch.cat([-links, others])).mean().item()
        if not np.isfinite(loss):  # which the loop reports
            return Validation(0, loss)
        return Validation(
            held_out.score(network.scorer(held_out.graph.nodes), self.metric) or 0, loss
        )

    def finish(self, network: Network) -> tuple[Target, TestScores]:
        if not self.task.scores_test:
            return self.task.target, TestScores({}, {}, None)
        held_out = self.task.test
        ours = held_out.scores(cast(PairNetwork, network).scorer(held_out.graph.nodes))
        baseline = held_out.scores(held_out.heuristic("resource-allocation"))
        scores = ours | {BASELINE + name: score for name, score in baseline.items()}
        return self.task.target, TestScores(scores, {}, baseline.get(self.metric))
