"""Baselines that are no networks: label propagation, and boosted trees.

Each gives every node's outputs in the form that its task scores, and makes its own choices by
the validation nodes.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.preprocessing import normalize
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.edge_inputs import edge_input_widths, edge_inputs
from disen_dgl.data.tensors import from_tensor
from disen_dgl.models.comparing import LEAVES, grown
from disen_dgl.nodes.task import NodeTask

# From a task, its graph and a seed to the averages that each choice of settings gives every node.
Baseline: TypeAlias = Callable[[NodeTask, GraphData, int], Iterator[Any]]

_KEPT_SHARES = (0.5, 0.8, 0.95)  # of what a node passes on in each round
_ROUNDS = (2, 10, 40)
_MOST_COLUMNS = 128  # wider features are reduced to this many directions


def label_propagation(task: NodeTask, data: GraphData, seed: int) -> Iterator[Any]:
    """Spread the training targets over the graph (Zhou et al., 2004)."""
    links = _links(data)
    scale = sparse.diags(1 / np.sqrt(np.maximum(links.sum(1), 1e-9)))
    step, known = (scale @ links @ scale).tocsr(), task.expected_values(data.train_nodes).numpy()
    start = _training_labels(task, data)  # the last column is how much has arrived
    for kept in _KEPT_SHARES:
        spread = start
        for number in range(1, _ROUNDS[-1] + 1):
            spread = kept * (step @ spread) + (1 - kept) * start
            if number in _ROUNDS:  # a node that nothing has reached gets the mean
                yield (spread[:, :-1] + 1e-12 * known.mean(0)) / (spread[:, -1:] + 1e-12)


def boosted_trees(task: NodeTask, data: GraphData, seed: int) -> Iterator[Any]:
    """Grow trees on each node's features and edges, and its neighbours' features and labels."""
    own, links = _few_columns(data.features, seed), _links(data)
    mean = normalize(links, "l1")
    parts = [own, mean @ own, np.diff(links.indptr), mean @ _training_labels(task, data)]
    if any(edge_input_widths(task.schema)):
        parts.append(_few_columns(edge_inputs(data).summaries, seed))
    rows = np.column_stack(parts)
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


def _few_columns(values: Tensor, seed: int) -> Any:
    rows = from_tensor(values)
    if rows.shape[1] > _MOST_COLUMNS:
        rows = normalize(rows) if sparse.issparse(rows) else rows
        return TruncatedSVD(_MOST_COLUMNS, random_state=seed).fit_transform(rows)
    return rows.toarray() if sparse.issparse(rows) else rows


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


def _links(data: GraphData) -> sparse.csr_array:
    """Return the edges' weights, with a row for each destination. They go both ways, like ours."""
    data = edge_inputs(data).graph if data.directed else data
    sources, destinations = data.adjacency.ends()
    weights: Tensor = torch.ones(len(sources)) if data.edge_weight is None else data.edge_weight
    return sparse.csr_array((weights.numpy(), (destinations, sources)), (len(data.ids),) * 2)


BASELINES: dict[str, Baseline] = {"label-propagation": label_propagation, "trees": boosted_trees}
