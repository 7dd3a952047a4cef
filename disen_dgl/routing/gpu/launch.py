"""From tensors to the kernels' arguments and back."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.gpu import kernels
from disen_dgl.routing.gpu.plan import Plan, Tiling, plan_for
from disen_dgl.routing.in_edges import runs_of
from disen_dgl.routing.spec import RoutingSpec

INTERPRETED = not isinstance(kernels.forward, triton.JITFunction)
_TILE_FLOATS = 4096  # 16 registers of each of 256 threads
_WARPS = 8
_PROGRAMS_PER_CORE = 2  # a core is a streaming multiprocessor
_SPILL_FLOATS = 2**24


def tiling_for(padded_row: int) -> Tiling:
    rows = min(max(_TILE_FLOATS // padded_row, 1), 128)
    return Tiling(rows, min(rows, 4), hub_degree=32 * rows, segment_edges=8 * rows)


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    spec: RoutingSpec
    plan: Plan
    shape: tuple[int, int, int, int]  # K, d, and those padded

    @property
    def numbers(self) -> tuple[int, float]:
        return int(self.spec.iterations), 1 / float(self.spec.tau)

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.plan.hubs, self.plan.wide, len(self.plan.nodes)

    @property
    def for_tiles(self) -> dict[str, Any]:
        tiling = self.plan.tiling
        sizes = (tiling.wide_edges, tiling.narrow_nodes, tiling.narrow_edges)
        return {"TILING": _constants(sizes), "SHAPE": _constants(self.shape), "num_warps": _WARPS}

    @property
    def for_hubs(self) -> dict[str, Any]:
        sizes = {"SEGMENT": self.plan.tiling.segment_edges, "EDGES": self.plan.tiling.wide_edges}
        return {**sizes, "SHAPE": _constants(self.shape), "num_warps": _WARPS}


def forward(
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
    for_training: bool,
) -> tuple[Tensor, Setup, list[Tensor | None]]:
    """Return ``c``, and then the setup and the tensors that ``backward`` takes."""
    _, channels, width = z_src.shape
    padded = (triton.next_power_of_2(channels), triton.next_power_of_2(width))
    tiling = tiling_for(padded[0] * padded[1])
    with _on_device_of(z_src):
        plan = plan_for(graph, tiling, z_src.device)
        setup = Setup(spec, plan, (channels, width, *padded))
        inputs = _inputs(setup, z_src, z_dst, weight)
        c = z_src.new_empty(len(plan.nodes), channels, width)
        history = z_src.new_empty(plan.hubs, 2 * spec.iterations, channels, width)
        if plan.tiles:
            kernels.forward[(plan.tiles,)](
                *inputs, c, *setup.counts, *setup.numbers, **setup.for_tiles
            )
        segments, splits = len(plan.segment_hubs), (plan.segment_hubs, plan.first_segments)
        sums = [z_src.new_empty(segments, channels, width) for _ in range(2)]
        for t in range(spec.iterations + 1) if segments else ():
            arrays = (splits, history, sums[(t + 1) % 2], sums[t % 2], c)
            kernels.hub_forward[(segments,)](*inputs, *arrays, t, *setup.numbers, **setup.for_hubs)
    return c, setup, [z_src, z_dst, weight, history]


def backward(
    setup: Setup, saved: Sequence[Any], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Return the gradients for ``z_src``, ``z_dst`` and the edge weights."""
    z_src, z_dst, weight, history = saved
    with _on_device_of(grad):
        inputs, grad = _inputs(setup, z_src, z_dst, weight), grad.resolve_neg().contiguous()
        z_grad, own_grad = grad.new_zeros(z_src.shape), grad.new_empty(grad.shape)
        weight_grad = grad.new_empty(weight.shape) if needs_weight_grad else None
        sums = _EdgeGradients(setup.plan, z_grad, weight_grad)
        _tiles_backward(setup, (*inputs, grad, own_grad), sums)
        if setup.plan.hubs:
            _hubs_backward(setup, inputs, history, (grad, own_grad), sums)
        if z_dst is None:
            z_grad[: len(own_grad)] += own_grad
        dst_grad = None if z_dst is None else _prepared(setup, z_dst, own_grad)
        return _prepared(setup, z_src, z_grad), dst_grad, weight_grad


@dataclass(frozen=True)
class _EdgeGradients:
    """The tensors that the edges' gradients are added to."""

    plan: Plan
    z_grad: Tensor
    weight_grad: Tensor | None

    @property
    def by_atomics(self) -> tuple[Any, None]:
        return (self.z_grad, self.weight_grad, None), None

    def fill(self, launch: Callable[..., None], items: int, starts: Callable[..., Tensor]) -> None:
        """Launch tiles or segments, whose edges begin at ``starts(spilled)`` in position order.

        Atomics add in any order. For reproducible results, a few tiles or segments at a time
        write their edges' gradients to a buffer, the spill, and torch adds those up.
        """
        if not torch.are_deterministic_algorithms_enabled():
            launch(self.by_atomics, 0, items, 0)
            return
        degrees = self.plan.ends - self.plan.begins
        spilled = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        sources = self.plan.sources[runs_of(self.plan.begins, degrees)[1]]
        bounds = starts(spilled).cpu()
        labels = bounds[:-1] * self.z_grad.shape[1:].numel() // _SPILL_FLOATS
        groups = [0, *labels.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        for first, stop in itertools.pairwise(groups):
            begin, end = int(bounds[first]), int(bounds[stop])
            spill = self.z_grad.new_empty(end - begin, *self.z_grad.shape[1:])
            launch(((self.z_grad, self.weight_grad, spill), spilled), first, stop, begin)
            self.z_grad.index_add_(0, sources[begin:end], spill)


def _tiles_backward(setup: Setup, arrays: tuple[Any, ...], sums: _EdgeGradients) -> None:
    plan, device = setup.plan, sums.z_grad.device
    cores = 1 if INTERPRETED else torch.cuda.get_device_properties(device).multi_processor_count
    programs = min(plan.tiles, _PROGRAMS_PER_CORE * cores)
    rows = programs * plan.tiling.narrow_nodes * 2 * setup.spec.iterations
    scratch = sums.z_grad.new_empty(rows, *setup.shape[:2])

    def launch(outputs: tuple[Any, ...], first: int, stop: int, spill_base: int) -> None:
        counts = (first, stop, spill_base, *setup.counts, *setup.numbers)
        kernels.backward[(programs,)](*arrays, *outputs, scratch, *counts, **setup.for_tiles)

    def starts(spilled: Tensor) -> Tensor:
        wide, narrow = spilled[plan.hubs : -1].tensor_split([plan.wide])
        return torch.cat([wide, narrow[:: plan.tiling.narrow_nodes], spilled[-1:]])

    if programs:
        sums.fill(launch, plan.tiles, starts)


def _hubs_backward(
    setup: Setup,
    inputs: tuple[Any, ...],
    history: Tensor,
    by_node: tuple[Tensor, Tensor],
    sums: _EdgeGradients,
) -> None:
    plan = setup.plan
    segments, splits = len(plan.segment_hubs), (plan.segment_hubs, plan.first_segments)
    parts = [history.new_empty(segments, *setup.shape[:2]) for _ in range(2)]

    def launch(outputs: tuple[Any, ...], first: int, stop: int, base: int, t: int = 0) -> None:
        arrays = (*inputs, splits, history, parts[(t + 1) % 2], parts[t % 2], *by_node, *outputs)
        kernels.hub_backward[(stop - first,)](
            *arrays, first, base, t, *setup.numbers, **setup.for_hubs
        )

    def starts(spilled: Tensor) -> Tensor:
        numbers = torch.arange(segments, device=spilled.device) - splits[1][plan.segment_hubs]
        own = spilled[plan.segment_hubs] + numbers * plan.tiling.segment_edges
        return torch.cat([own, spilled[plan.hubs, None]])

    for t in range(setup.spec.iterations, 0, -1):
        launch(sums.by_atomics, 0, segments, 0, t)
    sums.fill(launch, segments, starts)


def _inputs(
    setup: Setup, z_src: Tensor, z_dst: Tensor | None, weight: Tensor | None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the kernels' ``edges`` and ``targets``."""
    plan, z = setup.plan, _prepared(setup, z_src)
    own = z if z_dst is None else _prepared(setup, z_dst)
    weight = None if weight is None else weight.detach().resolve_neg().contiguous()
    return (z, plan.sources, plan.edge_ids, weight), (own, plan.nodes, plan.begins, plan.ends)


def _prepared(setup: Setup, x: Tensor, grad: Tensor | None = None) -> Tensor:
    """Return ``x`` after the ReLU and the normalisation, or take ``grad`` back through them."""
    x, spec, rows = x.detach().resolve_neg().contiguous(), setup.spec, setup.plan.tiling.wide_edges
    if not (spec.relu or spec.normalize) or not len(x):
        return x if grad is None else grad
    out = x.new_empty(x.shape)
    options = (spec.relu, spec.normalize, rows, _constants(setup.shape))
    kernels.prepare[(triton.cdiv(len(x), rows),)](x, grad, out, len(x), *options, num_warps=_WARPS)
    return out


def _constants(sizes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(map(tl.constexpr, sizes))


def _on_device_of(tensor: Tensor) -> contextlib.AbstractContextManager[Any]:
    """Triton launches on the current GPU, whichever the tensors are on."""
    return torch.cuda.device(tensor.device) if tensor.is_cuda else contextlib.nullcontext()
