"""Ties the fused kernels into autograd. Traced code calls the registered operators instead."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.backends import module_of
from disen_dgl.routing.compiling import eager, tracing
from disen_dgl.routing.operators import graph_arguments
from disen_dgl.routing.spec import RoutingSpec


def route(
    backend: str,
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    bias: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
) -> Tensor:
    """Route in float32. Without ``z_dst``, the destinations are the first source nodes."""
    inputs, training = _floats(z_src, z_dst, bias, weight), torch.is_grad_enabled()
    c: Tensor
    if tracing():
        options = (spec.iterations, spec.tau, spec.relu, spec.normalize, training)
        c, _ = torch.ops.disen_dgl.route(*graph_arguments(graph), backend, *inputs, *options)
    else:
        c = _launch(backend, "route", graph, *inputs, spec=spec, for_training=training)
    return c.to(z_src.dtype)


def gather(
    backend: str,
    graph: Graph,
    keys: Tensor,
    queries: Tensor,
    values: Tensor,
    bias: Tensor | None,
    weight: Tensor | None,
    tau: float,
) -> Tensor:
    """Gather in float32."""
    inputs, training = _floats(keys, queries, values, bias, weight), torch.is_grad_enabled()
    sums: Tensor
    if tracing():
        options = (tau, training)
        sums, _ = torch.ops.disen_dgl.gather(*graph_arguments(graph), backend, *inputs, *options)
    else:
        sums = _launch(backend, "gather", graph, *inputs, tau=tau, for_training=training)
    return sums.to(values.dtype)


def _floats(*inputs: Tensor | None) -> list[Tensor | None]:
    return [None if each is None else each.float() for each in inputs]


@eager
def _launch(backend: str, name: str, graph: Graph, *inputs: Any, **options: Any) -> Tensor:
    passes = module_of(backend, name)
    forward = partial(passes.forward, graph, **options)
    output: Tensor = _FusedRouting.apply(forward, passes.backward, *inputs)
    return output


class _FusedRouting(torch.autograd.Function):
    """Calls a backend's two passes. The last input is the edge weights."""

    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, *inputs: Tensor | None) -> Any:
        output, setup, saved = forward(*inputs)
        ctx.run_backward = partial(backward, setup)
        ctx.save_for_backward(*saved)
        return output

    @staticmethod
    @eager
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        # once_differentiable would not do: it lets a gradient penalty drop our term silently.
        if torch.is_grad_enabled():
            raise RuntimeError(
                "The fused kernel has no second derivative (create_graph=True). "
                "Pass backend='dgl' or 'torch', which have."
            )
        return None, None, *ctx.run_backward(ctx.saved_tensors, grad, ctx.needs_input_grad[-1])
