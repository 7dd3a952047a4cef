"""Routing in DGL's operators: the definition that the fused kernels are held to."""

from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.routing.spec import ZERO_LENGTH, RoutingSpec


def route(
    graph: Graph, z_src: Tensor, z_dst: Tensor | None, weight: Tensor | None, spec: RoutingSpec
) -> Tensor:
    """Algorithm 1. Without ``z_dst``, the destinations are the first source nodes."""
    dtype = z_src.dtype
    z_src = _prepare(z_src, spec)
    z_dst = z_src[: graph.num_dst_nodes()] if z_dst is None else _prepare(z_dst, spec)
    if graph.num_edges() == 0:
        # DGL skips empty graphs, which would cut the other inputs from the backward pass.
        nothing = z_src[:0].sum() + (0 if weight is None else weight.sum())
        return unit(z_dst + nothing).to(dtype)

    with graph.local_scope(), torch.autocast(z_src.device.type, enabled=False):
        graph.srcdata["z"] = z_src
        c = z_dst
        for _ in range(spec.iterations):
            p = _probabilities(graph, c, spec.tau)
            graph.edata["share"] = p if weight is None else p * weight.to(p.dtype).view(-1, 1, 1)
            graph.update_all(dgl.function.u_mul_e("z", "share", "m"), dgl.function.sum("m", "sum"))
            c = unit(z_dst + graph.dstdata["sum"])
    return c.to(dtype)


def edge_probabilities(graph: Graph, z_src: Tensor, c: Tensor, spec: RoutingSpec) -> Tensor:
    """Each edge's distribution over channels, given its destination's ``c``: (edges, K)."""
    if graph.num_edges() == 0:
        return c.new_zeros(0, c.shape[1])
    with graph.local_scope(), torch.autocast(c.device.type, enabled=False):
        # After the GPU kernel, the graph may be on the CPU.
        z = graph.srcdata["z"] = _prepare(z_src, spec).to(graph.device)
        return _probabilities(graph, c.to(z), spec.tau).squeeze(-1).to(c)


def unit(x: Tensor) -> Tensor:
    """Scale the last axis to length 1. A zero vector stays zero and passes no gradient."""
    square = (x * x).sum(-1, keepdim=True)
    return x * (square.clamp_min(ZERO_LENGTH**2).rsqrt() * (square > ZERO_LENGTH**2))


def _prepare(z: Tensor, spec: RoutingSpec) -> Tensor:
    z = z.to(torch.promote_types(z.dtype, torch.float32))  # DGL has no 16-bit CPU kernels
    z = z.relu() if spec.relu else z
    return unit(z) if spec.normalize else z


def _probabilities(graph: Graph, c: Tensor, tau: float) -> Tensor:
    graph.dstdata["c"] = c / tau
    graph.apply_edges(dgl.function.u_dot_v("z", "c", "score"))
    channels = c.shape[1]
    links = cached_on(graph, ("links", channels), lambda: _channel_links(graph, channels))
    p: Tensor = _ChannelSoftmax.apply(links, graph.edata["score"])
    return p


def _channel_links(graph: Graph, channels: int) -> Graph:
    """A graph in which each edge of ``graph`` is a node with one in-edge per channel.

    ``edge_softmax`` normalises over a node's in-edges, so here over one edge's channels.
    """
    edges = graph.num_edges()
    idtype = torch.int32 if edges * channels < 2**31 else torch.int64
    slots = torch.arange(edges * channels + 1, dtype=idtype, device=graph.device)
    csc = (slots[::channels].contiguous(), slots[:-1] % channels, slots[:-1])
    return dgl.heterograph(
        {("channel", "explains", "link"): ("csc", csc)}, {"channel": channels, "link": edges}
    )


class _ChannelSoftmax(torch.autograd.Function):
    """``edge_softmax`` on (edges, K, 1) scores, with a backward pass that autograd can follow.

    DGL's own backward pass is opaque to autograd on the CPU, so a second derivative
    through it would be wrong without a word.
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
