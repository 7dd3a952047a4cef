"""A graph's edges in their most compact form, which may lie in a memory-mapped file."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl._dgl import Graph, has_dgl

if TYPE_CHECKING:
    from torch import Tensor

    from disen_dgl.graph import WholeGraph


@dataclass(frozen=True, eq=False)
class Adjacency:
    """In-edges, grouped by destination (CSC).

    Attributes:
        edge_ids: For each entry of ``sources``, its edge's id in ``graph``. None if the graph is
            undirected and sorted: edge i is then the reverse of entry i, and has its weight.
    """

    starts: NDArray[Any]
    sources: NDArray[Any]
    edge_ids: NDArray[Any] | None = None

    @property
    def num_nodes(self) -> int:
        return len(self.starts) - 1

    @property
    def num_edges(self) -> int:
        return len(self.sources)

    def ends(self) -> NDArray[np.int64]:
        """Return the sources and the destinations as two rows, by edge id."""
        ends = np.empty((2, self.num_edges), np.int64)
        owners = np.repeat(np.arange(self.num_nodes, dtype=self.sources.dtype), self.degrees)
        if self.edge_ids is None:
            ends[0], ends[1] = owners, self.sources
        else:
            ends[0, self.edge_ids], ends[1, self.edge_ids] = self.sources, owners
        return ends

    def matrix(self, dtype: Any) -> sparse.csr_array:
        """Return a matrix of ones, with a row for each destination."""
        entries = (np.ones(self.num_edges, dtype), self.sources, self.starts)
        return sparse.csr_array(entries, (self.num_nodes, self.num_nodes))

    def by_entry(self, by_edge_id: Any) -> Any:
        """Return the edges' values in the order of ``sources``."""
        return by_edge_id if self.edge_ids is None else by_edge_id[self.edge_ids]

    def normalising_degrees(self, weights: Tensor | None) -> Tensor:
        """Return each node's out- and in-degree plus 1, which a GCN divides by: (nodes, 2)."""
        import torch

        sent = received = self.degrees
        if weights is not None:
            totals = self.by_entry(weights.double().numpy()).cumsum()
            sent = received = np.diff(np.append(0, totals)[self.starts])
        elif self.edge_ids is not None:
            sent = np.bincount(self.sources, minlength=self.num_nodes)
        return torch.from_numpy(np.column_stack([sent, received])).float() + 1

    @functools.cached_property
    def degrees(self) -> NDArray[Any]:
        return np.diff(self.starts)

    @functools.cached_property
    def whole(self) -> WholeGraph:
        """The graph as networks take it. The kernels' plans are kept with it."""
        import torch

        from disen_dgl.graph import WholeGraph

        return WholeGraph(torch.from_numpy(self.ends()), self.num_nodes)

    @functools.cached_property
    def graph(self) -> Graph:
        """The users' graph: DGL's if that is installed. Its samplers are safe on int64 ids."""
        return self.whole.to_dgl(self.whole.device) if has_dgl() else self.whole


def id_type(nodes: int, edges: int) -> type[np.integer[Any]]:
    return np.int32 if max(nodes, edges) < 2**31 else np.int64


def adjacency_from_ends(
    sources: NDArray[Any], destinations: NDArray[Any], nodes: int, order: NDArray[Any] | None = None
) -> Adjacency:
    """Group edges by destination. ``order`` is that sorting, if it matters how ties break."""
    dtype = id_type(nodes, len(sources))
    order = destinations.argsort(kind="stable") if order is None else order
    starts = np.append(0, np.bincount(destinations, minlength=nodes).cumsum())
    return Adjacency(starts.astype(dtype), sources[order].astype(dtype), order.astype(dtype))
