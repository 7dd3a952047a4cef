"""The blend's members other than networks: how they are fitted, kept and run.

They keep nothing of any node. All that they say is computed from the graph that they are given.
"""

import functools
import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.graph_ops import Array, dense, spread_to
from disen_dgl.nodes.blend.graph import Matrices
from disen_dgl.nodes.blend.learners import Examples, Perceptron, Trees
from disen_dgl.nodes.blend.linear import DIFFUSION_HOPS, Components, Ridge, Scaling, SelfTrained
from disen_dgl.nodes.ridge import feature_scale
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.nodes.task import NodeTask
from disen_dgl.training.batching.known_labels import FOLDS, KnownLabels, drawn_folds
from disen_dgl.training.settings.groups import Settings

Places: TypeAlias = Array | slice  # among the nodes of an ``OnGraph``

LINEAR_HOPS = 2
_ALL = slice(None)
_SPREAD_HOPS, _NEAR_HOPS, _KEPT = 8, 3, 0.8
_TRACE = 1e-3  # of the prior, which is all that a node has if no label reaches it
_OWN_PENALTY, _GRAPH_PENALTY = 1.0, 3.0
_LOGIT_GAIN = 4.0
_WITHOUT_LABELS = 0.06  # of the training nodes
_MANY_FOLDS = 10  # which hide fewer labels, but cost more with many outputs
_ENOUGH_TO_STACK = 500  # training labels
_FEW_OUTPUTS = 10  # trees are grown for each
_MOST_COLUMNS, _MOST_SUMMARIES, _COMPONENTS = 256, 64, 24
_DECIMALS = 4  # so that the order of a sum seldom decides a tree's branch
_log = logging.getLogger(__name__)


class Kind(NamedTuple):
    """A member in words, how far it reaches, and the parts that it needs."""

    words: str
    hops: int
    parts: tuple[str, ...]
    takes_labels: bool = False


_OF_TABLE = ("scaling", "own", "components")
KINDS = {
    "linear": Kind("a linear model of nearby features", LINEAR_HOPS, ("scaling", "ridge")),
    "diffusion": Kind(
        "a linear model of diffused features",
        DIFFUSION_HOPS,
        ("scaling", "components", "self_trained"),
    ),
    "propagation": Kind("label propagation", _SPREAD_HOPS, (), True),
    "trees": Kind("boosted trees", _SPREAD_HOPS, (*_OF_TABLE, "trees"), True),
    "perceptron": Kind("a perceptron", _SPREAD_HOPS, (*_OF_TABLE, "perceptron"), True),
}


class Inputs(NamedTuple):
    """What the members read.

    Attributes:
        prior: The training targets' mean.
        columns, summaries: The features and the edges' summaries that the table has as they are.
        flags: Whether they take known labels, and the edges' weights.
    """

    prior: Array
    columns: Array
    summaries: Array
    flags: Array


_PARTS: dict[str, Any] = {
    "inputs": Inputs,
    "scaling": Scaling,
    "own": Ridge,
    "ridge": Ridge,
    "components": Components,
    "self_trained": SelfTrained,
    "trees": Trees,
    "perceptron": Perceptron,
}


@dataclass(frozen=True, eq=False)
class Members:
    """``parts`` has the fitted parts by name, each a named tuple of arrays."""

    task: type[NodeTask]
    parts: Mapping[str, Any]

    @classmethod
    def from_tensors(cls, task: type[NodeTask], tensors: Mapping[str, Tensor]) -> "Members":
        parts = {
            name: kind(*(tensors[f"{name}/{field}"].numpy() for field in kind._fields))
            for name, kind in _PARTS.items()
            if f"{name}/{kind._fields[0]}" in tensors
        }
        return cls(task, parts)

    def tensors(self, names: Collection[str]) -> dict[str, Tensor]:
        """Return what these members need."""
        needed = {"inputs", *(part for name in names for part in KINDS[name].parts)}
        return {
            f"{name}/{field}": torch.from_numpy(np.array(values, order="C"))
            for name, part in self.parts.items()
            for field, values in part._asdict().items()
            if name in needed
        }

    @property
    def names(self) -> list[str]:
        last_parts = {"linear": "ridge", "diffusion": "self_trained"}
        names = [name for name in KINDS if last_parts.get(name, name) in self.parts]
        return [*names, "propagation"] if self.takes_labels else names

    @property
    def takes_labels(self) -> bool:
        return bool(self.parts["inputs"].flags[0])

    def on(self, data: GraphData, nodes: Tensor) -> "OnGraph":
        inputs = self.parts["inputs"]
        graph = Matrices.of(data, inputs.flags[1], len(inputs.summaries) > 0, nodes.numpy())
        return OnGraph(self, graph, nodes.numpy())


@dataclass(eq=False)
class OnGraph:
    """The members on some nodes of one graph. What needs no labels is worked out once."""

    members: Members
    graph: Matrices
    nodes: Array

    def outputs(
        self, names: Collection[str], known: KnownLabels | None, some: Places = _ALL
    ) -> dict[str, Tensor]:
        """Return some members' outputs for nodes whose labels are not among those ``known``."""
        parts, scores = self.members.parts, self._own_scores
        spread = functools.cache(lambda: self._nearby(some, *self._labels(known), scores))
        table = functools.cache(lambda: self._table(some, scores, spread))

        def of(name: str) -> Array:
            if name == "linear":
                return self._as_outputs(self._linear[some])
            if name == "diffusion":
                return self._of_diffusion(parts["self_trained"].means(self.diffused[some]))
            if name == "propagation":
                return self._as_outputs(spread().means[-1][:, : len(self._prior)])
            return np.asarray(parts[name].predict(table()))

        return {name: torch.from_numpy(of(name)).float() for name in names}

    def table(self, some: Places, labelled: Array, values: Array, own: Ridge | None) -> Array:
        """Return what the trees and the perceptron learn from. It starts with a guess of outputs.

        Args:
            labelled, values: The nodes whose targets may be seen, and those targets.
            own: The regression on a node's own features, if they are used.
        """
        scores = own.means(self.graph, self.rows) if own else None
        return self._table(some, scores, partial(self._nearby, some, labelled, values, scores))

    def _table(self, some: Places, scores: Array | None, nearby: Callable[[], "_Spread"]) -> Array:
        prior, nodes = self._prior, self.nodes[some]
        means: list[Array] = []
        others: list[Array] = []
        guesses = [np.tile(prior, (len(nodes), 1))]
        if scores is not None:
            means += spread_to(self.graph.mean, scores, nodes, LINEAR_HOPS)
            guesses = [scores[nodes]]
        if self.members.takes_labels:
            spread = nearby()
            means += [each[:, : len(prior)] for each in spread.means]
            others += [np.log(each + _TRACE) for each in spread.totals]
            others += [each[:, len(prior) :] for each in spread.means]
            guesses.append(means[-1])
        outputs = map(self._as_outputs, [np.mean(guesses, 0), *means])
        table = np.column_stack([*outputs, *others, self._columns[some]])
        return table.astype(np.float32, copy=False).round(_DECIMALS)

    def _nearby(
        self, some: Places, labelled: Array, values: Array, scores: Array | None
    ) -> "_Spread":
        """Spread the labels and then, if they are few, what the scores do not explain of them."""
        prior = self._prior
        if scores is not None and len(prior) <= _FEW_OUTPUTS:
            values = np.hstack([values, values - scores[labelled]])
            prior = np.append(prior, 0 * prior)
        return _spread(self.graph, labelled, values, prior, self.nodes[some])

    @property
    def _prior(self) -> Array:
        return np.asarray(self.members.parts["inputs"].prior)

    @functools.cached_property
    def _own_scores(self) -> Array | None:
        own = self.members.parts.get("own")
        return own.means(self.graph, self.rows) if own else None

    @functools.cached_property
    def rows(self) -> Any:
        return self.members.parts["scaling"].rows(self.graph.features)

    @functools.cached_property
    def diffused(self) -> Array:
        components: Components = self.members.parts["components"]
        return components.diffused(self.graph, self.rows, self.nodes)

    @functools.cached_property
    def _linear(self) -> Array:
        return np.asarray(self.members.parts["ridge"].means(self.graph, self.rows)[self.nodes])

    @functools.cached_property
    def _columns(self) -> Array:
        """The part of the table that needs no labels."""
        graph, parts, nodes = self.graph, self.members.parts, self.nodes
        own = dense(graph.features[:, parts["inputs"].columns])
        own = np.column_stack([own, np.log1p(np.diff(graph.links.indptr), dtype=np.float32)])
        summaries = dense(graph.summaries[nodes][:, parts["inputs"].summaries])
        columns = [*spread_to(graph.mean, own, nodes, LINEAR_HOPS), summaries]
        if "scaling" in parts and parts["scaling"].wide.any():
            components = parts["components"].own(self.rows[nodes]), self.diffused
            columns += [each[:, :_COMPONENTS] for each in components]
            columns.append(np.log1p(abs(graph.features[nodes]) @ parts["scaling"].wide))
        return np.column_stack(columns)

    def _labels(self, known: KnownLabels | None) -> tuple[Array, Array]:
        if known is None:
            return np.empty(0, np.int64), np.empty((0, len(self._prior)), np.float32)
        places, values = known.among(torch.arange(self.graph.count), torch.device("cpu"))
        return places.numpy(), values.numpy()

    def _of_diffusion(self, means: Array) -> Array:
        """Having learned from sharpened guesses, its estimates already grow as logits do."""
        if not issubclass(self.members.task, SingleLabel):
            return self._as_outputs(means)
        return np.asarray(self._as_outputs(self._prior) + _LOGIT_GAIN * (means - self._prior))

    def _as_outputs(self, means: Array) -> Array:
        prior = torch.from_numpy(self._prior)
        return self.members.task.cautious_outputs(torch.from_numpy(means), prior).numpy()


class _Spread(NamedTuple):
    """For the first few hops, and then for all together: the labels' mean, and their weight."""

    means: list[Array]
    totals: list[Array]


def _spread(graph: Matrices, labelled: Array, values: Array, prior: Array, nodes: Array) -> _Spread:
    start = np.zeros((graph.count, len(prior) + 1), np.float32)
    start[labelled, :-1], start[labelled, -1] = values, 1
    arrivals = spread_to(graph.spreading, start, nodes, _SPREAD_HOPS)
    by_hop, total = [], np.zeros_like(next(arrivals))
    for hop, arrived in enumerate(arrivals, 1):
        total += _KEPT**hop * arrived
        if hop <= _NEAR_HOPS:
            by_hop.append(arrived)
    by_hop.append(total)
    means = [(each[:, :-1] + _TRACE * prior) / (each[:, -1:] + _TRACE) for each in by_hop]
    return _Spread(means, [each[:, -1] for each in by_hop])


def fit_members(task: NodeTask, settings: Settings) -> Members:
    """Fit those that suit the task. ``settings`` says which of the graph's inputs they may read."""
    data, validation = task.training_graph, task.validation_graph
    assert isinstance(data, GraphData)
    assert isinstance(validation, GraphData)
    _log.info("Fitting the models that are blended with the network.")
    nodes, values = data.train_nodes.numpy(), task.expected_values(task.data.train_nodes).numpy()
    graph = Matrices.of(data, settings.edge_weights, settings.edge_columns)
    parts: dict[str, Any] = {"inputs": _inputs(task, graph, settings, values)}
    members = Members(type(task), parts)
    view = OnGraph(members, graph, np.arange(graph.count))
    one_class = isinstance(task, SingleLabel)
    if settings.use_features:
        parts["scaling"] = fitted_scaling(task, graph.features)
        parts["ridge"] = Ridge.fitted(graph, view.rows, nodes, values, LINEAR_HOPS, _GRAPH_PENALTY)
        parts["components"] = Components.fitted(graph, view.rows)
        parts["self_trained"] = SelfTrained.fitted(view.diffused, nodes, values, one_class)
    if len(nodes) < _ENOUGH_TO_STACK:
        return members

    def own_ridge(some: Any) -> Ridge | None:
        if not settings.use_features:
            return None
        return Ridge.fitted(graph, view.rows, nodes[some], values[some], 0, _OWN_PENALTY)

    # A training node's row is made without its fold's labels, as a new node's is without its own.
    rows, places = [], []
    count = _MANY_FOLDS if values.shape[1] <= _FEW_OUTPUTS else FOLDS
    for fold in (each.numpy() for each in drawn_folds(len(nodes), [0], count)):
        rest = np.setdiff1d(np.arange(len(nodes)), fold)
        own = own_ridge(rest)
        rows.append(view.table(nodes[fold], nodes[rest], values[rest], own))
        places.append(fold)
    if members.takes_labels:  # a few come again, to prepare for a graph that has no labels
        places.append(fold[: int(_WITHOUT_LABELS * len(nodes))])
        rows.append(view.table(nodes[places[-1]], nodes[:0], values[:0], own))
    train = Examples(np.vstack(rows), values[np.concatenate(places)])
    del rows
    if own := own_ridge(slice(None)):
        parts["own"] = own
    later = members.on(validation, validation.valid_nodes)
    valid = Examples(
        later.table(_ALL, validation.train_nodes.numpy(), values, own),
        task.expected_values(task.data.valid_nodes).numpy(),
    )
    if values.shape[1] <= (_FEW_OUTPUTS if one_class else 1) and not data.multilabel:
        parts["trees"] = Trees.fitted(train, valid, one_class)
    parts["perceptron"] = Perceptron.fitted(train, valid, partial(task.loss, settings=Settings()))
    return members


def fitted_scaling(task: NodeTask, features: Any) -> Scaling:
    """Return the scaling of the features that the task's training graph has."""
    values = task.expected_values(task.data.train_nodes).numpy()
    about = (values, task.fixed_folds, task.schema.wide_sources, _OWN_PENALTY, features)
    wide = feature_scale(features[task.training_graph.train_nodes.numpy()], *about)
    return Scaling.fitted(features, wide, np.array(task.schema.narrow_features, np.int64))


def _inputs(task: NodeTask, graph: Matrices, settings: Settings, values: Array) -> Inputs:
    columns = np.array(task.schema.narrow_features, np.int64)
    if not sparse.issparse(graph.features) and graph.features.shape[1] <= _MOST_COLUMNS:
        columns = np.arange(graph.features.shape[1])
    return Inputs(
        values.mean(0),
        columns[_fullest(graph.features[:, columns], _MOST_COLUMNS * settings.use_features)],
        _fullest(graph.summaries, _MOST_SUMMARIES),
        np.array([settings.known_labels, settings.edge_weights]),
    )


def _fullest(columns: Any, count: int) -> Array:
    """Return the places of the columns that have the fewest zeros."""
    return np.sort(np.argsort(-np.ravel((columns != 0).sum(0)), kind="stable")[:count])
