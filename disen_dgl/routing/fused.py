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


def module_of(backend: str, name: str) -> ModuleType:
    """Import one of a backend's modules. This waits for its first use: Triton may be absent."""
    return importlib.import_module(f"{__package__}.{_PACKAGES[backend]}.{name}")


def route(
    backend: str,
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
) -> Tensor:
    """Route in float32. Without ``z_dst``, the destinations are the first source nodes."""
    passes, training = module_of(backend, "route"), torch.is_grad_enabled()
    c = _launch(passes, graph, z_src, z_dst, weight, spec=spec, for_training=training)
    return c.to(z_src.dtype)


def gather(
    backend: str,
    graph: Graph,
    keys: Tensor,
    queries: Tensor,
    values: Tensor,
    weight: Tensor | None,
    tau: float,
) -> Tensor:
    """Gather in float32."""
    passes = module_of(backend, "gather")
    return _launch(passes, graph, keys, queries, values, weight, tau=tau).to(values.dtype)


def _launch(passes: ModuleType, graph: Graph, *inputs: Tensor | None, **options: Any) -> Tensor:
    floats = (None if each is None else each.float() for each in inputs)
    forward = partial(passes.forward, graph, **options)
    output: Tensor = _FusedRouting.apply(forward, passes.backward, *floats)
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
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        # once_differentiable would not do: it lets a gradient penalty drop our term silently.
        if torch.is_grad_enabled():
            raise RuntimeError(
                "The fused kernel has no second derivative (create_graph=True). "
                "Pass backend='dgl', which has."
            )
        return None, None, *ctx.run_backward(ctx.saved_tensors, grad, ctx.needs_input_grad[-1])
