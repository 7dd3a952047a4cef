"""Routing's input by node type and by relation. A plain graph has one of each."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.graph import EdgeIndexGraph

Relation: TypeAlias = tuple[str, str, str]


class RoutingInput(NamedTuple):
    """Checked channels by node type, and edge weights and biases by relation."""

    z_src: Mapping[str, Tensor]
    z_dst: Mapping[str, Tensor] | None  # if None, a type's destinations are its first sources
    weights: Mapping[Relation, Tensor]  # a relation that is left out has weights of 1
    biases: Mapping[Relation, Tensor]  # and biases of 0
    dst_counts: Mapping[str, int]  # for each type that gets an output


def flattened(
    graph: Graph, given: RoutingInput
) -> tuple[Graph, Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """Join all types into one, for a kernel. Returns the graph, z_src, z_dst, bias and weight."""
    src, dst, weights, biases, counts = given
    if len(graph.canonical_etypes) == len(src) == len(counts) == 1:
        z_dst, bias, weight = (
            next(iter(x.values())) if x else None for x in (dst, biases, weights)
        )
        return graph, next(iter(src.values())), z_dst, bias, weight
    sizes = {name: z.shape[0] for name, z in src.items()}
    flat = graph  # `in_edges` joins the types of an edge_index
    if not isinstance(graph, EdgeIndexGraph):
        key = ("flat", *sizes, "", *counts)
        flat = cached_on(graph, key, lambda: _flatten(graph, sizes, counts))
    z_dst = None
    if dst is not None or list(sizes.items()) != list(counts.items()):
        z_dst = torch.cat([(dst or src)[name][:n] for name, n in counts.items()])
    return flat, joined(src), z_dst, _by_edge(graph, biases, 0), _by_edge(graph, weights, 1)


def _by_edge(graph: Graph, given: Mapping[Relation, Tensor], default: float) -> Tensor | None:
    """Concatenate the rows of all relations, with ``default`` for those that are left out."""
    if not given:
        return None
    like = next(iter(given.values()))
    by_relation = [
        given[each].float()
        if each in given
        else like.new_full((graph.num_edges(each), *like.shape[1:]), default, dtype=torch.float32)
        for each in graph.canonical_etypes
    ]
    return torch.cat(by_relation)


def joined(by_type: Mapping[str, Tensor]) -> Tensor:
    """Concatenate the rows of all types. A single type's are not copied."""
    first, *others = by_type.values()
    return torch.cat([first, *others]) if others else first


def split_by_type(rows: Tensor, counts: Mapping[str, int]) -> dict[str, Tensor]:
    """Undo ``joined``."""
    parts = rows.split(list(counts.values())) if len(counts) > 1 else [rows]
    return dict(zip(counts, parts, strict=True))


def _flatten(graph: Graph, src_counts: Mapping[str, int], dst_counts: Mapping[str, int]) -> Graph:
    ends = joined_edges(graph, src_counts, dst_counts)
    return dgl.create_block(ends, sum(src_counts.values()), sum(dst_counts.values()))


def joined_edges(
    graph: Graph, src_counts: Mapping[str, int], dst_counts: Mapping[str, int]
) -> tuple[Tensor, Tensor]:
    """Return all edges, relation by relation, with their ends numbered type by type."""
    src_starts, dst_starts = (
        dict(zip(counts, itertools.accumulate(counts.values(), initial=0), strict=False))
        for counts in (src_counts, dst_counts)
    )
    edges = {relation: graph.edges(etype=relation) for relation in graph.canonical_etypes}
    sources = torch.cat([ends[0].long() + src_starts[key[0]] for key, ends in edges.items()])
    targets = torch.cat([ends[1].long() + dst_starts[key[2]] for key, ends in edges.items()])
    return sources, targets
