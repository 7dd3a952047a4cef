"""Edges' probabilities, and gathering, in torch's own operators, which run on any device."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.checks import checked_biases
from disen_dgl.routing.compiling import eager
from disen_dgl.routing.in_edges import edges_on
from disen_dgl.routing.node_inputs import Relation
from disen_dgl.routing.spec import ZERO_LENGTH, RoutingSpec

_CHUNK_FLOATS = 2**24  # in the rows that are copied for some edges


@eager
def gather(
    graph: Graph,
    keys: Mapping[str, Tensor],
    queries: Mapping[str, Tensor],
    values: Mapping[str, Tensor],
    weights: Mapping[Relation, Tensor],
    biases: Mapping[Relation, Tensor],
    tau: float,
) -> dict[str, Tensor]:
    """Do as ``dgl_ops.gather`` does. For the backward pass, it keeps a row for each edge."""
    like = next(iter(values.values()))
    sums = {name: _wide(like.new_zeros(len(x), *like.shape[1:])) for name, x in queries.items()}
    for relation in graph.canonical_etypes:
        source, _, destination = relation
        share = _probabilities(graph, relation, keys, queries, biases, tau)
        if relation in weights:
            share = share * weights[relation][:, None]
        sources, destinations = edges_on(like.device, graph, relation)
        messages = share[:, :, None] * values[source].index_select(0, sources)
        sums[destination].index_add_(0, destinations, messages.to(sums[destination].dtype))
    return {name: each.to(like.dtype) for name, each in sums.items()}


@eager
def probabilities(
    graph: Graph,
    z_src: Mapping[str, Tensor],
    c: Mapping[str, Tensor],
    spec: RoutingSpec,
    edge_bias: Any = None,
) -> dict[Relation, Tensor]:
    """Return each edge's distribution over channels, given its destination's ``c``: (edges, K)."""
    like = next(iter(c.values()))
    keys = {name: prepare(z, spec) for name, z in z_src.items()}
    biases = checked_biases(graph, edge_bias, like)
    return {
        relation: _probabilities(graph, relation, keys, c, biases, spec.tau).to(like.dtype)
        for relation in graph.canonical_etypes
    }


@eager
def edge_probabilities(
    graph: Graph, z_src: Tensor, c: Tensor, spec: RoutingSpec, edge_bias: Tensor | None = None
) -> Tensor:
    """Return ``probabilities`` for a graph of one type."""
    (relation,) = graph.canonical_etypes
    return probabilities(graph, {relation[0]: z_src}, {relation[2]: c}, spec, edge_bias)[relation]


def unit(x: Tensor) -> Tensor:
    """Scale the last axis to length 1. A zero vector stays zero and passes no gradient."""
    square = (x * x).sum(-1, keepdim=True)
    return x * (square.clamp_min(ZERO_LENGTH**2).rsqrt() * (square > ZERO_LENGTH**2))


def prepare(z: Tensor, spec: RoutingSpec) -> Tensor:
    """Return z in float32 or wider, after the ReLU and the normalisation that ``spec`` asks for."""
    z = _wide(z).relu() if spec.relu else _wide(z)
    return unit(z) if spec.normalize else z


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _probabilities(
    graph: Graph,
    relation: Relation,
    keys: Mapping[str, Tensor],
    queries: Mapping[str, Tensor],
    biases: Mapping[Relation, Tensor],
    tau: float,
) -> Tensor:
    key, query = _wide(keys[relation[0]]), _wide(queries[relation[2]]) / tau
    size = max(_CHUNK_FLOATS // key.shape[1:].numel(), 1)
    sources, destinations = (ids.split(size) for ids in edges_on(key.device, graph, relation))
    scores = torch.cat(
        [
            (key.index_select(0, v) * query.index_select(0, u)).sum(-1)
            for v, u in zip(sources, destinations, strict=True)
        ]
    )
    return (scores + biases[relation] if relation in biases else scores).softmax(1)
