"""Launches the kernels of ``route``: one for most nodes, and one for each iteration of the hubs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import triton
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.gpu import kernels, launch
from disen_dgl.routing.gpu.launch import THREADS, EdgeGradients, dense
from disen_dgl.routing.gpu.plan import Plan
from disen_dgl.routing.spec import RoutingSpec

_PROGRAMS_PER_CORE = 2  # a core is a streaming multiprocessor


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    spec: RoutingSpec
    plan: Plan
    shape: tuple[Any, ...]

    @property
    def for_all(self) -> dict[str, Any]:
        numbers = {"iterations": int(self.spec.iterations), "inverse_tau": 1 / float(self.spec.tau)}
        return {**numbers, "SHAPE": self.shape, **THREADS}

    @property
    def for_tiles(self) -> dict[str, Any]:
        counts = {"hubs": self.plan.hubs, "wide": self.plan.wide, "count": len(self.plan.nodes)}
        return {**counts, "TILING": launch.tile_shape(self.plan), **self.for_all}

    @property
    def for_hubs(self) -> dict[str, Any]:
        tiling = self.plan.tiling
        return {"SEGMENT": tiling.segment_edges, "EDGES": tiling.wide_edges, **self.for_all}


def forward(
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    bias: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
    for_training: bool,
) -> tuple[Tensor, Setup, list[Tensor | None]]:
    """Return ``c``, and then the setup and the tensors that ``backward`` takes."""
    _, channels, width = z_src.shape
    with launch.on_device_of(z_src):
        plan = launch.plan_to_fit(graph, z_src)
        setup = Setup(spec, plan, launch.row_shape(z_src))
        inputs = _inputs(setup, z_src, z_dst, bias, weight)
        c = z_src.new_empty(len(plan.nodes), channels, width)
        history = z_src.new_empty(plan.hubs, 2 * spec.iterations, channels, width)
        if plan.tiles:
            kernels.forward[(plan.tiles,)](*inputs, c, **setup.for_tiles)
        segments, splits = len(plan.segment_hubs), (plan.segment_hubs, plan.first_segments)
        sums = [z_src.new_empty(segments, channels, width) for _ in range(2)]
        for t in range(spec.iterations + 1) if segments else ():
            arrays = (splits, history, sums[(t + 1) % 2], sums[t % 2], c)
            kernels.hub_forward[(segments,)](*inputs, *arrays, t, **setup.for_hubs)
    return c, setup, [z_src, z_dst, bias, weight, history]


def backward(
    setup: Setup, saved: Sequence[Any], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """Return the gradients for ``z_src``, ``z_dst``, the biases and the weights."""
    z_src, z_dst, bias, weight, history = saved
    with launch.on_device_of(grad):
        inputs, grad = _inputs(setup, z_src, z_dst, bias, weight), dense(grad)
        z_grad, own_grad = grad.new_zeros(z_src.shape), grad.new_empty(grad.shape)
        bias_grad = None if bias is None else grad.new_empty(bias.shape)
        weight_grad = grad.new_empty(weight.shape) if needs_weight_grad else None
        sums = EdgeGradients(setup.plan, [z_grad], bias_grad, weight_grad)
        _tiles_backward(setup, inputs, (grad, own_grad), sums)
        if setup.plan.hubs:
            _hubs_backward(setup, inputs, history, (grad, own_grad), sums)
        if z_dst is None:
            z_grad[: len(own_grad)] += own_grad
        dst_grad = None if z_dst is None else _prepared(setup, z_dst, own_grad)
        return _prepared(setup, z_src, z_grad), dst_grad, bias_grad, weight_grad


def _tiles_backward(
    setup: Setup, inputs: Sequence[Any], by_node: Sequence[Tensor], sums: EdgeGradients
) -> None:
    plan, grad, cores = setup.plan, by_node[0], 1
    if not launch.INTERPRETED:
        cores = torch.cuda.get_device_properties(grad.device).multi_processor_count
    programs = min(plan.tiles, _PROGRAMS_PER_CORE * cores)
    rows = programs * plan.tiling.narrow_nodes * 2 * setup.spec.iterations
    scratch = grad.new_empty(rows, *grad.shape[1:])

    def run(outputs: Sequence[Any], first: int, stop: int, spill_base: int) -> None:
        arrays = (*inputs, *by_node, *outputs, scratch)
        kernels.backward[(programs,)](*arrays, first, stop, spill_base, **setup.for_tiles)

    sums.fill_by_tiles(run)


def _hubs_backward(
    setup: Setup, inputs: Any, history: Tensor, by_node: Sequence[Tensor], sums: EdgeGradients
) -> None:
    plan = setup.plan
    segments, splits = len(plan.segment_hubs), (plan.segment_hubs, plan.first_segments)
    parts = [history.new_empty(segments, *history.shape[2:]) for _ in range(2)]

    def run(outputs: Sequence[Any], first: int, stop: int, spill_base: int, t: int = 0) -> None:
        arrays = (*inputs, splits, history, parts[(t + 1) % 2], parts[t % 2], *by_node, *outputs)
        kernels.hub_backward[(stop - first,)](*arrays, first, spill_base, t, **setup.for_hubs)

    def starts(spilled: Tensor) -> Tensor:
        own = spilled[plan.segment_hubs] + plan.segment_offsets
        return torch.cat([own, spilled[plan.hubs, None]])

    for t in range(setup.spec.iterations, 0, -1):
        run(sums.outputs(), 0, segments, 0, t)
    sums.fill(run, segments, starts)


def _inputs(
    setup: Setup, z_src: Tensor, z_dst: Tensor | None, bias: Tensor | None, weight: Tensor | None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the kernels' ``edges`` and ``targets``."""
    plan, z = setup.plan, _prepared(setup, z_src)
    own = z if z_dst is None else _prepared(setup, z_dst)
    by_edge = (None if each is None else dense(each) for each in (weight, bias))
    return (z, plan.sources, plan.edge_ids, *by_edge), (own, plan.nodes, plan.begins, plan.ends)


def _prepared(setup: Setup, x: Tensor, grad: Tensor | None = None) -> Tensor:
    """Return ``x`` after the ReLU and the normalisation, or take ``grad`` back through them."""
    x, spec, rows = dense(x), setup.spec, setup.plan.tiling.wide_edges
    if not (spec.relu or spec.normalize) or not len(x):
        return x if grad is None else grad
    out, options = x.new_empty(x.shape), (spec.relu, spec.normalize, rows, setup.shape)
    kernels.prepare[(triton.cdiv(len(x), rows),)](x, grad, out, len(x), *options, **THREADS)
    return out
