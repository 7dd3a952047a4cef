"""Routing and gathering in DGL's operators: the definition that the fused kernels are held to."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.graph import as_dgl
from disen_dgl.routing.compiling import eager
from disen_dgl.routing.node_inputs import Relation, RoutingInput
from disen_dgl.routing.spec import RoutingSpec
from disen_dgl.routing.torch_ops import prepare, unit


@eager
def route(
    graph: Graph, given: RoutingInput, spec: RoutingSpec, gather: Callable[..., dict[str, Tensor]]
) -> dict[str, Tensor]:
    """Run Algorithm 1 of the paper, and return ``c`` by node type.

    ``gather`` is the one below, or its like in ``torch_ops`` where DGL cannot run.
    """
    like = next(iter(given.z_src.values()))
    z_src = {name: prepare(z, spec) for name, z in given.z_src.items()}
    z_dst = {
        name: prepare(given.z_dst[name], spec) if given.z_dst else z_src[name][:count]
        for name, count in given.dst_counts.items()
    }
    c = z_dst
    for _ in range(spec.iterations):
        sums = gather(graph, z_src, c, z_src, given.weights, given.biases, spec.tau)
        c = {name: unit(z + sums[name]) for name, z in z_dst.items()}
    return {name: each.to(like.dtype) for name, each in c.items()}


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
    """Return each destination's sum of ``w * p * value`` over its in-edges, by node type."""
    like = next(iter(values.values()))
    graph = as_dgl(graph, like.device)
    sources, destinations = _node_views(graph)
    dtype = torch.promote_types(like.dtype, torch.float32)  # DGL has no 16-bit CPU kernels
    weighted_sum = (dgl.function.u_mul_e("value", "share", "m"), dgl.function.sum("m", "sum"))
    with graph.local_scope(), torch.autocast(like.device.type, enabled=False):
        found = _probabilities(graph, keys, queries, biases, tau, dtype)
        for relation, p in found.items():
            weight = weights.get(relation)
            share = p if weight is None else p * weight.to(dtype).view(-1, 1, 1)
            graph.edges[relation].data["share"] = share
        for name, value in values.items():
            sources[name].data["value"] = value.to(dtype)
        if found:
            graph.multi_update_all(dict.fromkeys(found, weighted_sum), "sum")
        sums = {name: destinations[name].data["sum"] for _, _, name in found}
    sums = {
        name: sums[name] if name in sums else like.new_zeros(len(query), *like.shape[1:])
        for name, query in queries.items()
    }
    if len(found) < len(graph.canonical_etypes):
        # DGL skips empty relations, which would cut their inputs from the backward pass.
        inputs = (keys, queries, values, weights, biases)
        zero = sum(x[:0].sum() for each in inputs for x in each.values())
        sums = {name: each + zero for name, each in sums.items()}
    return {name: each.to(like.dtype) for name, each in sums.items()}


def _node_views(graph: Graph) -> tuple[Any, Any]:
    """Return DGL's views of the sources and the destinations. They differ only in a block."""
    return (graph.srcnodes, graph.dstnodes) if graph.is_block else (graph.nodes, graph.nodes)


def _probabilities(
    graph: Graph,
    keys: Mapping[str, Tensor],
    queries: Mapping[str, Tensor],
    biases: Mapping[Relation, Tensor],
    tau: float,
    dtype: torch.dtype,
) -> dict[Relation, Tensor]:
    """Return p, of shape (edges, K, 1), for each relation that has edges."""
    sources, destinations = _node_views(graph)
    for name, key in keys.items():
        sources[name].data["key"] = key.to(dtype)
    for name, query in queries.items():
        destinations[name].data["query"] = query.to(dtype) / tau
    found = {}
    for relation in filter(graph.num_edges, graph.canonical_etypes):
        graph.apply_edges(dgl.function.u_dot_v("key", "query", "score"), etype=relation)
        scores = graph.edges[relation].data["score"]
        if relation in biases:
            scores = scores + biases[relation].to(scores).unsqueeze(-1)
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
