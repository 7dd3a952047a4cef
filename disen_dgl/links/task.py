"""Finding missing links. Each epoch hides other training links, and learns to tell them from
unlinked pairs by what is left."""

import functools
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.edge_columns import refitted
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.options import LINKS
from disen_dgl.data.parsed_graph import with_edges
from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.building import recode
from disen_dgl.data.prepare.edges import typical_weight
from disen_dgl.data.prepare.snapshots import with_edges_until
from disen_dgl.errors import InputError, check_choice
from disen_dgl.links.calibration import correction
from disen_dgl.links.descriptors import Basis, fit_basis, own_features
from disen_dgl.links.epochs import PAIRS_PER_BATCH, Epochs, LinkBatch
from disen_dgl.links.link_set import Array, LinkSet, link_columns_of, link_set
from disen_dgl.links.negatives import random_pairs
from disen_dgl.links.networks import PairNetwork
from disen_dgl.links.scoring import HARD, MEASURES, METRICS, HeldOutLinks, SplitGraph
from disen_dgl.links.splits import (
    TEST,
    TRAIN,
    VALID,
    cuts_in_time,
    split_links,
    training_links,
)
from disen_dgl.links.visible import Scale, VisibleGraph, visible_graph
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.loop import Validation
from disen_dgl.training.settings.groups import (
    BATCH_SETTINGS,
    CLASS_SETTINGS,
    NODE_SETTINGS,
    Settings,
)
from disen_dgl.training.task import Objective, OwnBatches, Target, Task, TestScores

BASELINE = "resource_allocation_"  # begins the names of its scores
_MANY_NODES = 100_000  # beyond which descriptors are narrower
_ENOUGH_NEAR_LINKS = 20
_DENSE, _MANY_PATHS = 0.5, 10**7  # the share of pairs that are linked; paths of two links
_DEFAULT = {
    "channels": 4,
    "channel_width": 16,
    "tau": 0.15,
    "dropout": 0.2,
    "input_dropout": 0.3,
    "learning_rate": 0.01,
    "weight_decay": 0.0001,
    "averaging": 0.99,
    "epochs": 200,
    "patience": 25,
    "stop_on": "loss",
}
_log = logging.getLogger(__name__)


class MissingLinks(Task):
    """Validation and test links are in no graph that training or their own scoring sees."""

    name = "missing_links"
    keyword = LINKS
    recipe = "default"
    family = "pairs"
    default_model = "links"
    companion = "reasons"
    ignored_settings = (*CLASS_SETTINGS, *NODE_SETTINGS, *BATCH_SETTINGS)
    plain_metric = "average_precision"
    scores_test = True

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and data.predicts_links

    def check(self, overrides: Mapping[str, Any]) -> None:
        if not isinstance(self.data, GraphData):
            raise InputError("Finding links needs the whole graph, and not a partition.")
        links, name = self._whole.links, self.data.name
        crowded = links.type_densities[tuple(links.node_types[links.pairs])] > _DENSE
        if crowded.all() and np.square(links.degrees, dtype=float).sum() > _MANY_PATHS:
            raise InputError(
                f"Most pairs of {name} are linked, and counting their paths would take hours. "
                "Keep its strongest links alone, or list the pairs that are not linked."
            )
        if not len(self.validation.scorable):
            raise InputError(
                f"No validation link of {name} joins two nodes that have training links, so "
                "nothing can judge a model. It needs more links for each node, or other --shares."
            )
        unlinked = random_pairs(links, links, self._whole.allowed, 1, np.random.default_rng(0))
        if (
            not unlinked.size
            or self.validation.score(self.validation.heuristic("adamic-adar"), "mrr") is None
        ):
            raise InputError(f"Nearly all pairs of {name} are linked, so none is missing.")

    @property
    def own_batches(self) -> OwnBatches:
        return OwnBatches(Epochs(self.visible).steps, 2 * PAIRS_PER_BATCH)

    @property
    def target(self) -> Target:
        graph = self.visible
        features, reduced = self._basis.directions.shape
        sizes = {
            "own_features": features,
            "reduced_features": reduced,
            "sketch_width": graph.sketch_width,
            "node_columns": graph.nodes.rows.shape[1],
            "pair_columns": self.validation.links[0].features.shape[1],
            "edge_columns": link_columns_of(self.schema),
            "compares": int(not self.schema.earlier_rules),
        }
        share = round(float(np.mean(self.splits == TRAIN)), 2)
        return Target(
            self.name,
            outputs=1,
            details={"sizes": sizes, "training_share": share, "cuts": self._cuts},
        )

    def default_settings(
        self, model: str, given: Mapping[str, Any], shared: bool
    ) -> list[dict[str, Any]]:
        return [_DEFAULT]

    def metric(self, settings: Settings) -> str:
        check_choice("metric", settings.metric, ["auto", *METRICS])
        held_out = self.validation
        hard = HARD + "average_precision"
        possible = held_out.score(held_out.heuristic("adamic-adar"), hard) is not None
        if settings.metric == "auto":
            enough = possible and held_out.near.sum() >= _ENOUGH_NEAR_LINKS
            return hard if enough else hard.removeprefix(HARD)
        if settings.metric.startswith(HARD) and not possible:
            raise InputError(
                f"{self.data.name} has no hard pairs to validate on. "
                f"Pass --metric {settings.metric.removeprefix(HARD)}."
            )
        if held_out.score(held_out.heuristic("adamic-adar"), settings.metric) is None:
            raise InputError(
                f"{self.data.name} has so few validation links that {settings.metric} could hardly "
                "fail. Pass --metric mrr."
            )
        return settings.metric

    def prepare(self, network: PairNetwork, access: GraphAccess) -> None:
        for name, values in self._basis._asdict().items():
            network.get_buffer(name).copy_(torch.from_numpy(values))
        network.standardise(*self._scale)

    def leave_test_unscored(self) -> None:
        self.scores_test = False

    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> Objective:
        return _Objective(
            self, Epochs(self.visible), self.metric(access.settings), access.group.rank
        )

    @classmethod
    def listed_scores(cls, metric: str, scores: dict[str, float]) -> dict[str, float]:
        return {name: score for name, score in scores.items() if name == metric}

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        shown = [name for name in MEASURES if {name, HARD + name} & tested.scores.keys()]
        lines = [f"{'test links against':<24}" + "".join(f"  {name:>6}" for name in shown)]
        for kind, pairs in (("", "random pairs"), (HARD, "hard pairs")):
            for who, row in (("", pairs), (BASELINE, "  by resource allocation")):
                scores = {name: tested.scores.get(who + kind + name) for name in shown}
                if scores.get("mrr") is not None:
                    cells = (_cell(score, max(len(name), 6)) for name, score in scores.items())
                    lines.append(f"{row:<24}  {'  '.join(cells)}")
        return lines if shown else []

    @functools.cached_property
    def schema(self) -> Schema:
        """The graph's, but that weights and edge columns are scaled by training's links alone."""
        own, data = self.data.schema, self._graph
        if (self.links.weights is None and not own.edges.width) or own.earlier_rules:
            return own
        data = with_edges_until(data, self._cuts[0]) if self._cuts else data
        training = self.links.where(self.splits == TRAIN)
        if own.edges.width:
            parsed = data.provenance.parsed()
            rows = training.has(np.stack([parsed.sources, parsed.targets]))
            own = replace(own, edges=refitted(own.edges, with_edges(parsed, rows)))
        if self.links.weights is None:
            return own
        trains = training.has(data.adjacency.ends())
        typical = typical_weight(cast(Array, data.provenance.weights)[trains])
        return replace(own, rules=(own.rules[0]._replace(typical_weight=typical),))

    @property
    def links(self) -> LinkSet:
        return self._whole.links

    @functools.cached_property
    def splits(self) -> Array:
        return split_links(self._graph, self.links, self.data.schema, self._cuts)

    @property
    def visible(self) -> VisibleGraph:
        """The graph of the training links."""
        return self._split_graph.visible

    @functools.cached_property
    def validation(self) -> HeldOutLinks:
        return self._split_graph.held_out(VALID)

    @functools.cached_property
    def test(self) -> HeldOutLinks:
        held_out = self._split_graph.held_out(TEST)
        count = np.sum(self.splits == TEST)
        unscored = count - len(held_out.scorable)
        note = f"{unscored:,} of the {count:,} test links are not scored"
        note += ", as an end has no training link"
        if self.links.directed:
            note += ", or the reverse is one"
        if unscored > count / 2:
            _log.warning("Warning: most test links are unseen. %s.", note)
        elif unscored:
            _log.info("%s.", note)
        return held_out

    @property
    def _graph(self) -> GraphData:
        return cast(GraphData, self.data)

    @functools.cached_property
    def _whole(self) -> VisibleGraph:
        schema = self.data.schema
        whole = visible_graph(
            self._graph, schema, self._basis, self._widths[1], not schema.earlier_rules
        )
        return whole.with_sides(self._graph.hints.sides)

    @functools.cached_property
    def _cuts(self) -> list[float] | None:
        return cuts_in_time(self._graph, self.links, self.data.schema)

    @functools.cached_property
    def _split_graph(self) -> SplitGraph:
        return SplitGraph(replace(self._whole, reference=self._scale), self.splits, self._training)

    @functools.cached_property
    def _scale(self) -> Scale:
        return Epochs(SplitGraph(self._whole, self.splits, self._training).visible).scale()

    @functools.cached_property
    def _training(self) -> LinkSet:
        data, links = self._graph, self.links
        if links.weights is not None or links.columns is not None:
            data = recode(data, self.schema)
            scaled = link_set(data, self.schema)
            links = replace(links, weights=scaled.weights, columns=scaled.columns)
        return training_links(data, self.schema, links.where(self.splits == TRAIN), self._cuts)

    @property
    def _widths(self) -> tuple[int, int]:
        """Those of the reduced features, and of the random vectors."""
        return (128, 64) if len(self.data.ids) <= _MANY_NODES else (32, 32)

    @functools.cached_property
    def _basis(self) -> Basis:
        return fit_basis(own_features(self._graph), self._widths[0])


def _cell(score: float | None, width: int) -> str:
    return ("-" if score is None else f"{score:.4f}").rjust(width)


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
        pairs = batch.pairs
        sizes = [pairs.ends.shape[1], pairs.links.shape[1]]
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
            for chunks in held_out.like_training
        )
        loss = nn.functional.softplus(torch.cat([-links, others])).mean().item()
        if not np.isfinite(loss):  # which the loop reports
            return Validation(0, loss)
        return Validation(
            held_out.score(network.scorer(held_out.graph.nodes), self.metric) or 0, loss
        )

    def finish(self, network: PairNetwork) -> tuple[Target, TestScores]:
        if not self.task.scores_test:
            return self.task.target, TestScores({}, {}, None)
        held_out = self.task.test
        target = self.task.target
        scorer = network.scorer(held_out.graph.nodes)
        details = {**target.details, "correction": correction(self.task.validation, scorer)}
        ours = held_out.scores(scorer)
        baseline = held_out.scores(held_out.heuristic("resource-allocation"))
        scores = ours | {BASELINE + name: score for name, score in baseline.items()}
        return replace(target, details=details), TestScores(scores, {}, baseline.get(self.metric))
