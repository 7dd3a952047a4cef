"""A graph's edges by destination, checked once: what both kernels start from."""

from typing import NamedTuple

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on
from disen_dgl.errors import InputError
from disen_dgl.graph import Block, EdgeIndexGraph
from disen_dgl.routing.memory import to_device
from disen_dgl.routing.node_inputs import Relation, joined_edges


class InEdges(NamedTuple):
    """Compressed sparse columns (CSC) in int64, on the graph's device."""

    starts: Tensor
    sources: Tensor
    edge_ids: Tensor


def in_edges(graph: Graph) -> InEdges:
    build = _of_ours if isinstance(graph, EdgeIndexGraph) else _of_dgl
    return cached_on(graph, "in-edges", lambda: build(graph))


def _of_ours(graph: EdgeIndexGraph) -> InEdges:
    if isinstance(graph, Block):
        _check(graph.sources, graph.num_src_nodes())
        edge_ids = torch.arange(graph.num_edges(), device=graph.device)
        return InEdges(graph.starts, graph.sources, edge_ids)
    sources, destinations = joined_edges(graph, graph.src_counts, graph.dst_counts)
    destinations, edge_ids = destinations.sort(stable=True)
    nodes = torch.arange(graph.num_dst_nodes() + 1, device=graph.device)
    return InEdges(torch.searchsorted(destinations, nodes), sources[edge_ids], edge_ids)


def _of_dgl(graph: Graph) -> InEdges:
    # DGL does not always check ids, and neither its conversion nor our kernels ever do.
    if "csc" not in graph.formats()["created"]:
        _check(graph.edges()[1], graph.num_dst_nodes())
    starts, sources, edge_ids = (each.long() for each in graph.adj_tensors("csc"))
    _check(sources, graph.num_src_nodes())
    if len(edge_ids) != len(sources):  # DGL leaves consecutive ids out
        edge_ids = torch.arange(len(sources), device=sources.device)
    return InEdges(starts, sources, edge_ids)


def _check(ids: Tensor, nodes: int) -> None:
    if len(ids) and not 0 <= int(ids.min()) <= int(ids.max()) < nodes:
        raise InputError(f"The graph has an edge at a node outside 0 to {nodes - 1}.")


def edges_on(device: torch.device, graph: Graph, relation: Relation | None = None) -> list[Tensor]:
    """Return the edges' sources and destinations in int64. They are copied to a GPU only once."""

    def copy() -> list[Tensor]:
        return [to_device(ids.long(), device) for ids in graph.edges(etype=relation)]

    return cached_on(graph, ("ends", device, relation), copy)


def runs_of(starts: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Concatenate all ``range(start, start + size)``. Returns each number's range, and itself."""
    owners = torch.repeat_interleave(sizes.long())
    shifts = (starts - (sizes.cumsum(0) - sizes)).index_select(0, owners)
    return owners, shifts.add_(torch.arange(len(owners), device=owners.device))
