"""Ties the fused kernel into autograd."""

from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.spec import RoutingSpec


def route(
    graph: Graph, z_src: Tensor, z_dst: Tensor | None, weight: Tensor | None, spec: RoutingSpec
) -> Tensor:
    """Algorithm 1. Without ``z_dst``, the destinations are the first source nodes."""
    weight = None if weight is None else weight.to(z_src.dtype)
    c: Tensor = _FusedRouting.apply(graph, spec, torch.is_grad_enabled(), z_src, z_dst, weight)
    return c


class _FusedRouting(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        graph: Graph,
        spec: RoutingSpec,
        for_training: bool,
        z_src: Tensor,
        z_dst: Tensor | None,
        weight: Tensor | None,
    ) -> Tensor:
        # Imported on first use, because Numba then creates its cache folder.
        from disen_dgl.routing.cpu import launch

        c, ctx.job, saved = launch.forward(graph, z_src, z_dst, weight, spec, for_training)
        ctx.save_for_backward(*saved)
        return c

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from disen_dgl.routing.cpu import launch

        # once_differentiable would not do: it lets a gradient penalty drop our term silently.
        if torch.is_grad_enabled():
            raise RuntimeError(
                "The fused kernel has no second derivative (create_graph=True). "
                "Pass backend='dgl', which has."
            )
        needs_weight_grad = ctx.needs_input_grad[-1]
        grads = launch.backward(ctx.job, ctx.saved_tensors, grad, needs_weight_grad)
        return None, None, None, *grads
