"""Baselines that are no networks: linear models, label propagation, and boosted trees.

Each gives every node's outputs in the form that its task scores, and makes its own choices by
the validation nodes.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.encoding import as_features
from disen_dgl.graph_ops import dense, spread, truncated_svd
from disen_dgl.models.comparing import LEAVES, grown
from disen_dgl.nodes.blend.graph import Matrices
from disen_dgl.nodes.blend.linear import Ridge, Scaling
from disen_dgl.nodes.blend.members import LINEAR_HOPS, fitted_scaling
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.nodes.task import NodeTask

# From a task, its graph and a seed to the averages that each choice of settings gives every node.
Baseline: TypeAlias = Callable[[NodeTask, GraphData, int], Iterator[Any]]

_KEPT_SHARES = (0.5, 0.8, 0.9, 0.95)  # of what a node passes on in each round
_ROUNDS = (2, 3, 10, 40)
_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)
_LABEL_SHARES = (0, 0.2, 0.5)
_MOST_COLUMNS = 128  # wider features are reduced to this many directions


def label_propagation(task: NodeTask, data: GraphData, seed: int) -> Iterator[Any]:
    """Spread the training targets over the graph (Zhou et al., 2004)."""
    step, known = Matrices.of(data).spreading, task.expected_values(data.train_nodes).numpy()
    start = _training_labels(task, data)  # the last column is how much has arrived
    caps = (None, 1) if task.target.classes else (None,)  # a cap, as PyG has, holds hubs back
    for most, kept in itertools.product(caps, _KEPT_SHARES):
        for arrived in spread(step, start, _ROUNDS, 1 - kept, most):
            # A node that nothing has reached gets the mean.
            yield (arrived[:, :-1] + 1e-12 * known.mean(0)) / (arrived[:, -1:] + 1e-12)


def linear(task: NodeTask, data: GraphData, seed: int) -> Iterator[Any]:
    """Fit linear models to each node's own features."""
    graph = Matrices.of(data)
    yield from _linear_models(task, data, graph, _scaled_rows(task, data, graph), hops=0)


def linear_with_graph(task: NodeTask, data: GraphData, seed: int) -> Iterator[Any]:
    """Fit them to the features and edges within two hops too, and mix in the labels there."""
    graph = Matrices.of(data)
    rows = _scaled_rows(task, data, graph)
    if graph.summaries.shape[1]:
        own = _few_columns(graph.summaries, seed)
        own = Scaling.fitted(own, np.zeros(0), np.arange(own.shape[1])).rows(own)
        rows = as_features([rows, own])
    labels = next(label_propagation(task, data, seed))
    for means in _linear_models(task, data, graph, rows, LINEAR_HOPS):
        for share in _LABEL_SHARES:
            yield (1 - share) * means + share * labels


def _scaled_rows(task: NodeTask, data: GraphData, graph: Matrices) -> Any:
    return fitted_scaling(task, graph.features, data.train_nodes).rows(graph.features)


def _linear_models(
    task: NodeTask, data: GraphData, graph: Matrices, rows: Any, hops: int
) -> Iterator[Any]:
    """Yield ridge regressions, and for dense features and single labels, logistic ones too."""
    nodes, values = data.train_nodes.numpy(), task.expected_values(data.train_nodes).numpy()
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


def boosted_trees(task: NodeTask, data: GraphData, seed: int) -> Iterator[Any]:
    """Grow trees on each node's features and edges, and its neighbours' features and labels."""
    graph = Matrices.of(data)
    own, summaries = (_few_columns(each, seed) for each in (graph.features, graph.summaries))
    near = [graph.mean @ each for each in (own, _training_labels(task, data))]
    rows = np.column_stack([own, near[0], np.diff(graph.links.indptr), near[1], summaries])
    train, valid = (
        (rows[each], task.targets(each)) for each in (data.train_nodes, data.valid_nodes)
    )
    for leaves in LEAVES:
        grow = {"max_leaf_nodes": leaves, "random_state": seed}
        if train[1].dim() == 1:
            yield _class_shares(rows, train, valid, task.target.outputs, grow)
            continue
        places = range(task.target.outputs)
        yield np.column_stack([_column(rows, train, valid, place, grow) for place in places])


def _few_columns(rows: Any, seed: int) -> Any:
    if rows.shape[1] > _MOST_COLUMNS:
        rows = normalize(rows) if sparse.issparse(rows) else rows
        return rows @ truncated_svd(rows, _MOST_COLUMNS, seed)[1]
    return dense(rows)


def _training_labels(task: NodeTask, data: GraphData) -> Any:
    """Return each training node's target and a 1, and zeros for the other nodes."""
    known, train = task.expected_values(data.train_nodes).numpy(), data.train_nodes.numpy()
    rows = np.zeros((len(data.ids), known.shape[1] + 1), np.float32)
    rows[train, :-1], rows[train, -1] = known, 1
    return rows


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
