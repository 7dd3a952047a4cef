"""Routing's input by node type and by relation. A plain graph has one of each."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on, dgl

Relation: TypeAlias = tuple[str, str, str]


class Sides(NamedTuple):
    """Without ``dst``, a type's destinations are its first sources. A relation may lack weights."""

    src: Mapping[str, Tensor]
    dst: Mapping[str, Tensor] | None
    weights: Mapping[Relation, Tensor]
    counts: Mapping[str, int]  # of the destinations, for each type that gets an output


def frames(graph: Graph) -> tuple[Any, Any]:
    """The sources' and the destinations' data, by type. Only a block keeps them apart."""
    return (graph.srcnodes, graph.dstnodes) if graph.is_block else (graph.nodes, graph.nodes)


def flattened(graph: Graph, sides: Sides) -> tuple[Graph, Tensor, Tensor | None, Tensor | None]:
    """What a kernel takes: a graph of one type, its sources' and destinations' z, its weights."""
    src, dst, weights, counts = sides
    if len(graph.canonical_etypes) == len(src) == len(counts) == 1:
        z_dst, weight = (next(iter(each.values())) if each else None for each in (dst, weights))
        return graph, next(iter(src.values())), z_dst, weight
    sizes = {name: len(z) for name, z in src.items()}
    flat = cached_on(graph, ("flat", *sizes, "", *counts), lambda: _flatten(graph, sizes, counts))
    z_src, weight = torch.cat(list(src.values())), None
    if weights:
        weight = torch.cat(
            [
                weights[each].float() if each in weights else z_src.new_ones(graph.num_edges(each))
                for each in graph.canonical_etypes
            ]
        )
    if dst is None and list(sizes.items()) == list(counts.items()):
        return flat, z_src, None, weight
    return flat, z_src, torch.cat([(dst or src)[name][:n] for name, n in counts.items()]), weight


def _flatten(graph: Graph, sources: Mapping[str, int], destinations: Mapping[str, int]) -> Graph:
    """Types follow one another, and so do relations."""
    ends: tuple[list[Tensor], list[Tensor]] = ([], [])
    for relation in graph.canonical_etypes:
        found = graph.edges(etype=relation)
        for side, sizes in enumerate((sources, destinations)):
            names = list(sizes)
            before = sum(sizes[name] for name in names[: names.index(relation[2 * side])])
            ends[side].append(found[side].long() + before)
    joined = (torch.cat(ends[0]), torch.cat(ends[1]))
    return dgl.create_block(joined, sum(sources.values()), sum(destinations.values()))
