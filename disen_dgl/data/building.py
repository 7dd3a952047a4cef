"""From what a reader found to the container: the one place where a graph is cleaned."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from disen_dgl._dgl import dgl
from disen_dgl.data.container import GraphData
from disen_dgl.data.splits import Split
from disen_dgl.errors import InputError


@dataclass(frozen=True, kw_only=True)
class RawGraph:
    """A graph as its file has it. Edges may repeat, loop, or be listed in one direction."""

    nodes: int
    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any] | None = None
    features: sparse.csr_array | None = None
    labels: NDArray[Any]
    class_names: tuple[str, ...]
    split: Split


def build(name: str, raw: RawGraph) -> GraphData:
    weights = np.ones(len(raw.sources)) if raw.weights is None else raw.weights
    listed = sparse.csr_array((weights, (raw.sources, raw.targets)), shape=(raw.nodes,) * 2)
    self_loops = len(np.unique(raw.sources[raw.sources == raw.targets]))
    # Repeats have been added up. An edge listed once each way is no repeat, so those are not.
    adjacency = listed.maximum(listed.T).tocoo()
    kept = adjacency.row != adjacency.col
    sources, targets = adjacency.row[kept], adjacency.col[kept]

    weight = None
    if raw.weights is not None:
        # At a mean of 1, weights leave a node's own features the share that they have without.
        weight = torch.from_numpy(adjacency.data[kept])
        weight = (weight / weight.mean()).float()
    features = raw.features
    if features is None:
        features = sparse.csr_array((np.ones(len(sources)), (sources, targets)), listed.shape)
    edges = (torch.from_numpy(sources).long(), torch.from_numpy(targets).long())
    train, valid, test = (torch.from_numpy(part).long() for part in raw.split)
    return GraphData(
        name=name,
        graph=dgl.graph(edges, num_nodes=raw.nodes),
        features=_sparse_tensor(name, features),
        labels=torch.from_numpy(raw.labels),
        class_names=raw.class_names,
        train_nodes=train,
        valid_nodes=valid,
        test_nodes=test,
        edge_weight=weight,
        adjacency_features=raw.features is None,
        self_loops=self_loops,
        duplicates=len(raw.sources) - listed.nnz,
    )


def _sparse_tensor(name: str, matrix: sparse.csr_array) -> Tensor:
    entries = matrix.tocoo()
    bad_rows = entries.row[~np.isfinite(entries.data)]
    if len(bad_rows):
        raise InputError(f"Row {bad_rows[0]} of the features of {name} is NaN or infinite.")
    indices = torch.from_numpy(np.stack([entries.row, entries.col])).long()
    values = torch.from_numpy(entries.data).float()
    return torch.sparse_coo_tensor(indices, values, entries.shape, check_invariants=True).coalesce()
