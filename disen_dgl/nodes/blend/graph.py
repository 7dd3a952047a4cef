"""A graph as SciPy's matrices, which is how the models that are no networks take it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from disen_dgl.data.container import GraphData
from disen_dgl.data.edge_inputs import edge_input_widths, edge_inputs, with_edges_near
from disen_dgl.data.tensors import from_tensor
from disen_dgl.graph_ops import Array, normalized_adjacency, product


@dataclass(frozen=True, eq=False)
class Matrices:
    """Each has a row for each node.

    Attributes:
        links: The edges' weights, by destination. They go both ways, also in a directed graph.
        summaries: Of the columns of each node's edges. There may be none.
    """

    features: Any
    links: sparse.csr_array
    summaries: Any

    @classmethod
    def of(
        cls, data: GraphData, weights: bool = True, edge_columns: bool = True, nodes: Any = None
    ) -> "Matrices":
        """If ``nodes`` are given, only their summaries count."""
        summaries = np.empty((len(data.ids), 0), np.float32)
        if edge_columns and any(edge_input_widths(data.schema)):
            near = data if nodes is None else with_edges_near(data, nodes, 0)
            summaries = from_tensor(edge_inputs(near).summaries)
        both_ways = edge_inputs(data).graph if data.directed else data
        adjacency = both_ways.adjacency
        links = adjacency.matrix(np.float32).copy()
        if weights and both_ways.edge_weight is not None:
            links.data[:] = adjacency.by_entry(both_ways.edge_weight.numpy())
        links.sum_duplicates()
        return cls(from_tensor(data.features), links, summaries)

    @classmethod
    def side_by_side(cls, graphs: Sequence["Matrices"]) -> "Matrices":
        """Return the graphs as one, with no edge between them."""
        if len(graphs) == 1:
            return graphs[0]
        links = sparse.csr_array(sparse.block_diag([each.links for each in graphs], "csr"))
        features = _stacked([each.features for each in graphs])
        return cls(features, links, _stacked([each.summaries for each in graphs]))

    @property
    def count(self) -> int:
        return int(self.links.shape[0])

    @functools.cached_property
    def smoothing(self) -> sparse.csr_array:
        """A GCN's step, in which a node is one of its own neighbours."""
        return normalized_adjacency(self.links, self_loops=True)

    @functools.cached_property
    def spreading(self) -> sparse.csr_array:
        """The same step, of the neighbours alone."""
        return normalized_adjacency(self.links)

    @functools.cached_property
    def mean(self) -> sparse.csr_array:
        """The step that gives each node the mean of its neighbours."""
        return sparse.csr_array(normalize(self.links, "l1"))


def _stacked(parts: list[Any]) -> Any:
    if any(map(sparse.issparse, parts)):
        return sparse.csr_array(sparse.vstack([*map(sparse.csr_array, parts)], "csr"))
    return np.vstack(parts)


def times(matrix: Any, rows: Array) -> Array:
    """Return the product of a dense or CSR matrix with dense rows."""
    return product(matrix, rows) if sparse.issparse(matrix) else np.asarray(matrix @ rows)


def transposed(matrix: Any) -> Any:
    return sparse.csr_array(matrix.T) if sparse.issparse(matrix) else matrix.T
