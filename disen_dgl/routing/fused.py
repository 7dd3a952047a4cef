"""Ties the fused kernels into autograd."""

import importlib
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.spec import RoutingSpec

_PACKAGES = {"numba": "cpu", "triton": "gpu"}


def kernel_of(backend: str) -> ModuleType:
    """Imported on first use: Numba then creates its cache folder, and Triton may be absent."""
    return importlib.import_module(f"{__package__}.{_PACKAGES[backend]}.launch")


def route(
    backend: str,
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
) -> Tensor:
    """Algorithm 1, in float32. Without ``z_dst``, the destinations are the first source nodes."""
    inputs = (None if each is None else each.float() for each in (z_src, z_dst, weight))
    job = (kernel_of(backend), graph, spec, torch.is_grad_enabled())
    c: Tensor = _FusedRouting.apply(job, *inputs)
    return c.to(z_src.dtype)


class _FusedRouting(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        job: tuple[ModuleType, Graph, RoutingSpec, bool],
        z_src: Tensor,
        z_dst: Tensor | None,
        weight: Tensor | None,
    ) -> Tensor:
        ctx.kernel, graph, spec, for_training = job
        found, ctx.job, saved = ctx.kernel.forward(graph, z_src, z_dst, weight, spec, for_training)
        c: Tensor = found
        ctx.save_for_backward(*saved)
        return c

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        # once_differentiable would not do: it lets a gradient penalty drop our term silently.
        if torch.is_grad_enabled():
            raise RuntimeError(
                "The fused kernel has no second derivative (create_graph=True). "
                "Pass backend='dgl', which has."
            )
        needs_weight_grad = ctx.needs_input_grad[-1]
        grads = ctx.kernel.backward(ctx.job, ctx.saved_tensors, grad, needs_weight_grad)
        return None, *grads
