"""Ties the fused kernels into autograd."""

import importlib
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.spec import RoutingSpec

_PACKAGES = {"numba": "cpu", "triton": "gpu"}


def kernels_of(backend: str) -> ModuleType:
    """Import a backend. This waits for its first use, since Triton may not be installed."""
    return importlib.import_module(f"{__package__}.{_PACKAGES[backend]}.launch")


def route(
    backend: str,
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
) -> Tensor:
    """Route in float32. Without ``z_dst``, the destinations are the first source nodes."""
    inputs = (None if each is None else each.float() for each in (z_src, z_dst, weight))
    kernels = kernels_of(backend)
    forward = partial(kernels.forward, graph, spec=spec, for_training=torch.is_grad_enabled())
    c: Tensor = _FusedRouting.apply(forward, kernels.backward, *inputs)
    return c.to(z_src.dtype)


class _FusedRouting(torch.autograd.Function):
    """Calls a backend's two passes. The last input is the edge weights."""

    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, *inputs: Tensor | None) -> Any:
        output, setup, saved = forward(*inputs)
        ctx.run_backward = partial(backward, setup)
        ctx.save_for_backward(*saved)
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        # once_differentiable would not do: it lets a gradient penalty drop our term silently.
        if torch.is_grad_enabled():
            raise RuntimeError(
                "The fused kernel has no second derivative (create_graph=True). "
                "Pass backend='dgl', which has."
            )
        return None, None, *ctx.run_backward(ctx.saved_tensors, grad, ctx.needs_input_grad[-1])
