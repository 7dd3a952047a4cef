"""Baselines that are no networks: linear models, label propagation, and boosted trees.

Each gives every node's estimates for each of its settings, among which validation chooses.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from disen_dgl.data.container import SPLIT_FIELDS, GraphData
from disen_dgl.data.features.encoding import as_features
from disen_dgl.graph_ops import Array, dense, spread, truncated_svd
from disen_dgl.models.comparing import LEAVES, grown
from disen_dgl.nodes.blend.graph import Matrices
from disen_dgl.nodes.blend.linear import Ridge, Scaling
from disen_dgl.nodes.blend.members import LINEAR_HOPS, fitted_scaling
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.nodes.task import NodeTask

_KEPT_SHARES = (0.5, 0.8, 0.9, 0.95)  # of what a node passes on in each round
_ROUNDS = (2, 3, 10, 40)
_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)
_LABEL_SHARES = (0, 0.2, 0.5)
_MOST_COLUMNS = 128  # wider features are reduced to this many directions


@dataclass(frozen=True, eq=False)
class Snapshots:
    """The graphs of training, validation and testing, side by side as one graph.

    They differ only with a split by time. Otherwise the graph is there once.

    Attributes:
        early: The rows of training's graph. Nothing may be fitted to any others.
        train, valid, test: The rows of those nodes, each in its own graph.
        labels: In all graphs, a training node's target and a 1. Other nodes have zeros.
    """

    graph: Matrices
    early: slice
    train: Array
    valid: Array
    test: Array
    labels: Array

    @classmethod
    def of(cls, task: NodeTask) -> "Snapshots":
        stages = cast(list[GraphData], [task.training_graph, task.validation_graph, task.data])
        graphs = list(dict.fromkeys(stages))
        sizes = [len(each.ids) for each in graphs]
        starts = dict(zip(graphs, np.cumsum([0, *sizes]), strict=False))
        known = task.expected_values(task.data.train_nodes).numpy()
        labels = np.zeros((sum(sizes), known.shape[1] + 1), np.float32)
        for each in graphs:
            labels[starts[each] + each.train_nodes.numpy()] = np.c_[known, np.ones(len(known))]
        train, valid, test = (
            starts[each] + getattr(each, name).numpy()
            for each, name in zip(stages, SPLIT_FIELDS, strict=True)
        )
        graph = Matrices.side_by_side([*map(Matrices.of, graphs)])
        return cls(graph, slice(sizes[0]), train, valid, test, labels)


# From a task, its graphs and a seed to the averages that each choice of settings gives every row.
Baseline: TypeAlias = Callable[[NodeTask, Snapshots, int], Iterator[Any]]


def label_propagation(task: NodeTask, data: Snapshots, seed: int) -> Iterator[Any]:
    """Spread the training targets over the graph (Zhou et al., 2004)."""
    prior = data.labels[data.train, :-1].mean(0)
    caps = (None, 1) if task.target.classes else (None,)  # a cap, as PyG has, holds hubs back
    for most, kept in itertools.product(caps, _KEPT_SHARES):
        for arrived in spread(data.graph.spreading, data.labels, _ROUNDS, 1 - kept, most):
            # The last column is how much has arrived. A node that nothing reached gets the prior.
            yield (arrived[:, :-1] + 1e-12 * prior) / (arrived[:, -1:] + 1e-12)


def linear(task: NodeTask, data: Snapshots, seed: int) -> Iterator[Any]:
    """Fit linear models to each node's own features."""
    yield from _linear_models(task, data, _scaled_rows(task, data), hops=0)


def linear_with_graph(task: NodeTask, data: Snapshots, seed: int) -> Iterator[Any]:
    """Fit them to the features and edges within two hops too, and mix in the labels there."""
    rows = _scaled_rows(task, data)
    if data.graph.summaries.shape[1]:
        own = _few_columns(data.graph.summaries, data.early, seed)
        own = Scaling.fitted(own[data.early], np.zeros(0), np.arange(own.shape[1])).rows(own)
        rows = as_features([rows, own])
    labels = next(label_propagation(task, data, seed))
    for means in _linear_models(task, data, rows, LINEAR_HOPS):
        for share in _LABEL_SHARES:
            yield (1 - share) * means + share * labels


def _scaled_rows(task: NodeTask, data: Snapshots) -> Any:
    return fitted_scaling(task, data.graph.features[data.early]).rows(data.graph.features)


def _linear_models(task: NodeTask, data: Snapshots, rows: Any, hops: int) -> Iterator[Any]:
    """Yield ridge regressions, and for dense features and single labels, logistic ones too."""
    graph, nodes, values = data.graph, data.train, data.labels[data.train, :-1]
    for penalty in _PENALTIES:
        means = Ridge.fitted(graph, rows, nodes, values, hops, penalty).means(graph, rows)
        yield expit(4 * means - 2) if task.target.classes else means  # ridge can leave 0 to 1
    if isinstance(task, SingleLabel) and not sparse.issparse(rows):
        table, classes = (
            np.hstack([*spread(graph.smoothing, rows, range(hops + 1))]),
            values.argmax(1),
        )
        for penalty in _PENALTIES if classes.min() < classes.max() else ():
            model = LogisticRegression(C=10 / penalty, tol=1e-3, max_iter=1000)
            shares = np.zeros((len(table), values.shape[1]))
            shares[:, np.unique(classes)] = model.fit(table[nodes], classes).predict_proba(table)
            yield shares


def boosted_trees(task: NodeTask, data: Snapshots, seed: int) -> Iterator[Any]:
    """Grow trees on each node's features and edges, and its neighbours' features and labels."""
    graph = data.graph
    own, summaries = (_few_columns(x, data.early, seed) for x in (graph.features, graph.summaries))
    near = [graph.mean @ each for each in (own, data.labels)]
    rows = np.column_stack([own, near[0], np.diff(graph.links.indptr), near[1], summaries])
    train = rows[data.train], task.targets(task.data.train_nodes)
    valid = rows[data.valid], task.targets(task.data.valid_nodes)
    for leaves in LEAVES:
        grow = {"max_leaf_nodes": leaves, "random_state": seed}
        if train[1].dim() == 1:
            yield _class_shares(rows, train, valid, task.target.outputs, grow)
            continue
        places = range(task.target.outputs)
        yield np.column_stack([_column(rows, train, valid, place, grow) for place in places])


def _few_columns(rows: Any, early: slice, seed: int) -> Any:
    if rows.shape[1] > _MOST_COLUMNS:
        rows = normalize(rows) if sparse.issparse(rows) else rows
        return rows @ truncated_svd(rows[early], _MOST_COLUMNS, seed)[1]
    return dense(rows)


def _column(rows: Any, train: Any, valid: Any, place: int, grow: dict[str, int]) -> Any:
    train, valid = ((inputs, targets[:, place]) for inputs, targets in (train, valid))
    if not train[1].is_floating_point():
        return _class_shares(rows, train, valid, 2, grow)[:, 1]
    return grown(HistGradientBoostingRegressor, train, valid, grow).predict(rows)


def _class_shares(rows: Any, train: Any, valid: Any, classes: int, grow: dict[str, int]) -> Any:
    shares, seen = np.zeros((len(rows), classes)), train[1].unique()
    if len(seen) == 1:
        shares[:, int(seen)] = 1
        return shares
    known = torch.isin(valid[1].long(), seen.long())
    trees = grown(HistGradientBoostingClassifier, train, [each[known] for each in valid], grow)
    shares[:, seen.long().numpy()] = trees.predict_proba(rows)
    return shares


BASELINES: dict[str, Baseline] = {
    "linear": linear,
    "linear-graph": linear_with_graph,
    "label-propagation": label_propagation,
    "trees": boosted_trees,
}
