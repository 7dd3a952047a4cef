"""Routing in DGL's operators: the definition that the fused kernels are held to."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.routing.node_inputs import Relation, RoutingInput, node_views
from disen_dgl.routing.spec import ZERO_LENGTH, RoutingSpec


def route(graph: Graph, given: RoutingInput, spec: RoutingSpec) -> dict[str, Tensor]:
    """Run Algorithm 1 of the paper, and return ``c`` by node type."""
    like = next(iter(given.z_src.values()))
    z_src = {name: _prepare(z, spec) for name, z in given.z_src.items()}
    z_dst = {
        name: _prepare(given.z_dst[name], spec) if given.z_dst else z_src[name][:count]
        for name, count in given.dst_counts.items()
    }
    # DGL skips empty relations, which would cut their inputs from the backward pass.
    relations = [each for each in graph.canonical_etypes if graph.num_edges(each)]
    reached, (sources, destinations) = {each[2] for each in relations}, node_views(graph)
    sums = (dgl.function.u_mul_e("z", "share", "m"), dgl.function.sum("m", "sum"))
    c = z_dst
    with graph.local_scope(), torch.autocast(like.device.type, enabled=False):
        for name, z in z_src.items():
            sources[name].data["z"] = z
        for _ in range(spec.iterations):
            for relation, p in _probabilities(graph, relations, c, spec.tau).items():
                weight = given.weights.get(relation)
                share = p if weight is None else p * weight.to(p.dtype).view(-1, 1, 1)
                graph.edges[relation].data["share"] = share
            if relations:
                graph.multi_update_all(dict.fromkeys(relations, sums), "sum")
            c = {
                name: unit(z + destinations[name].data["sum"] if name in reached else z)
                for name, z in z_dst.items()
            }
    if len(relations) < len(graph.canonical_etypes):
        zero = sum(each[:0].sum() for each in (*z_src.values(), *given.weights.values()))
        c = {name: each + zero for name, each in c.items()}
    return {name: each.to(like.dtype) for name, each in c.items()}


def probabilities(
    graph: Graph, z_src: Mapping[str, Tensor], c: Mapping[str, Tensor], spec: RoutingSpec
) -> dict[Relation, Tensor]:
    """Return each edge's distribution over channels, given its destination's ``c``: (edges, K)."""
    like = next(iter(c.values()))
    relations = [each for each in graph.canonical_etypes if graph.num_edges(each)]
    with graph.local_scope(), torch.autocast(like.device.type, enabled=False):
        for name, channels in z_src.items():  # after the GPU kernel, the graph may be on the CPU
            z = node_views(graph)[0][name].data["z"] = _prepare(channels, spec).to(graph.device)
        found = _probabilities(graph, relations, {n: each.to(z) for n, each in c.items()}, spec.tau)
    none = like.new_zeros(0, like.shape[1], 1)
    return {each: found.get(each, none).squeeze(-1).to(like) for each in graph.canonical_etypes}


def edge_probabilities(graph: Graph, z_src: Tensor, c: Tensor, spec: RoutingSpec) -> Tensor:
    """Return ``probabilities`` for a graph of one type."""
    (relation,) = graph.canonical_etypes
    return probabilities(graph, {relation[0]: z_src}, {relation[2]: c}, spec)[relation]


def unscaled_iteration(
    graph: Graph,
    z: tuple[Tensor, Tensor],
    c: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
) -> Tensor:
    """Run the first iteration, or one more from ``c``, without normalising its sums."""
    sources, own = (_prepare(each, spec) for each in z)
    c = own if c is None else c
    share = edge_probabilities(graph, z[0], c, spec)
    share = share if weight is None else share * weight.view(-1, 1)
    if not graph.num_edges():
        return own.to(c.dtype)
    with torch.autocast(c.device.type, enabled=False):
        inputs = (each.to(graph.device, own.dtype) for each in (sources, share[..., None]))
        sums: Tensor = dgl.ops.u_mul_e_sum(graph, *inputs)
    return (own + sums.to(own)).to(c.dtype)


def unit(x: Tensor) -> Tensor:
    """Scale the last axis to length 1. A zero vector stays zero and passes no gradient."""
    square = (x * x).sum(-1, keepdim=True)
    return x * (square.clamp_min(ZERO_LENGTH**2).rsqrt() * (square > ZERO_LENGTH**2))


def _prepare(z: Tensor, spec: RoutingSpec) -> Tensor:
    z = z.to(torch.promote_types(z.dtype, torch.float32))  # DGL has no 16-bit CPU kernels
    z = z.relu() if spec.relu else z
    return unit(z) if spec.normalize else z


def _probabilities(
    graph: Graph, relations: Sequence[Relation], c: Mapping[str, Tensor], tau: float
) -> dict[Relation, Tensor]:
    for name, centres in c.items():
        node_views(graph)[1][name].data["c"] = centres / tau
    found = {}
    for relation in relations:
        graph.apply_edges(dgl.function.u_dot_v("z", "c", "score"), etype=relation)
        scores = graph.edges[relation].data["score"]
        sizes = scores.shape[:2]
        links = cached_on(graph, ("links", *sizes), partial(_channel_links, graph, *sizes))
        found[relation] = _ChannelSoftmax.apply(links, scores)
    return found


def _channel_links(graph: Graph, edges: int, channels: int) -> Graph:
    """Build a graph in which each edge of ``graph`` is a node with one in-edge per channel.

    ``edge_softmax`` normalises over a node's in-edges, so here over one edge's channels.
    """
    idtype = torch.int32 if edges * channels < 2**31 else torch.int64
    slots = torch.arange(edges * channels + 1, dtype=idtype, device=graph.device)
    csc = (slots[::channels].contiguous(), slots[:-1] % channels, slots[:-1])
    return dgl.heterograph(
        {("channel", "explains", "link"): ("csc", csc)}, {"channel": channels, "link": edges}
    )


class _ChannelSoftmax(torch.autograd.Function):
    """``edge_softmax`` on (edges, K, 1) scores, with a backward pass that autograd can follow.

    DGL's own backward pass is opaque to autograd on the CPU, so a second derivative
    through it would be silently wrong.
    """

    @staticmethod
    def forward(ctx: Any, links: Graph, score: Tensor) -> Tensor:
        p: Tensor = dgl.ops.edge_softmax(links, score.reshape(-1, 1)).view_as(score)
        ctx.save_for_backward(p)
        return p

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        (p,) = ctx.saved_tensors
        scaled = p * grad
        return None, torch.addcmul(scaled, p, scaled.sum(1, keepdim=True), value=-1)
