"""Launches the passes of ``gather``: allocation, and the split over threads."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.cpu import gather_passes as passes
from disen_dgl.routing.cpu.arrays import Packer, empty, flat, scheduled_weights
from disen_dgl.routing.cpu.jit import Floats
from disen_dgl.routing.cpu.layout import layout_for
from disen_dgl.routing.cpu.schedule import NODE_COST, Plan, plan_for
from disen_dgl.routing.cpu.simd import LANES
from disen_dgl.routing.cpu.threads import run_parts
from disen_dgl.routing.cpu.tiles import EDGES_AT_ONCE

# One size for all shapes, so that the kernel is compiled once and not for each pair of widths.
_BLOCK_SIZES = (8,)


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    plan: Plan
    keys: Packer
    values: Packer
    tau: float

    @property
    def one_channel(self) -> bool:
        return self.keys.shapes[0][1] == 1


def forward(
    graph: Graph, keys: Tensor, queries: Tensor, values: Tensor, weight: Tensor | None, tau: float
) -> tuple[Tensor, Setup, list[Tensor]]:
    """Return the sums, and then the setup and the tensors that ``backward`` takes."""
    plan = plan_for(graph, torch.get_num_threads(), paired=False)
    _, channels, width = values.shape
    if channels == 1 and width % LANES == 0:  # p is always 1, so the values can fill all lanes
        channels, width = LANES, width // LANES
    setup = Setup(
        plan,
        Packer(plan, *layout_for(keys.shape[1], keys.shape[2], _BLOCK_SIZES), [keys.shape]),
        Packer(plan, *layout_for(channels, width, _BLOCK_SIZES), [values.shape]),
        tau,
    )
    packed_keys = empty(0) if setup.one_channel else setup.keys.pack(keys)[0]
    arrays = (packed_keys, setup.values.pack(values)[0], scheduled_weights(plan, weight))
    inputs, sums = _inputs(setup, queries, *arrays), empty(len(queries), *values.shape[1:])

    def gather_part(part: int) -> None:
        first, stop = plan.bounds[part : part + 2]
        passes.forward(inputs, _scratch(inputs), first, stop, sums.ravel())

    run_parts(gather_part, plan.parts)
    return torch.from_numpy(sums), setup, [queries, *map(torch.from_numpy, arrays)]


def backward(
    setup: Setup, saved: Sequence[Tensor], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Return the gradients for the keys, the queries, the values and the edge weights."""
    plan, queries = setup.plan, saved[0]
    inputs, flat_grad = _inputs(setup, queries, *(each.numpy() for each in saved[1:])), flat(grad)
    grads = passes.Gradients(
        keys=empty(0) if setup.one_channel else setup.keys.empty_slots(),
        values=setup.values.empty_slots(),
        queries=empty(len(inputs.queries)),
        weights=empty(len(plan.schedule.sources) * needs_weight_grad),
    )

    def reverse_part(part: int) -> None:
        setup.keys.clear_slots(grads.keys, part)
        setup.values.clear_slots(grads.values, part)
        first, stop = plan.bounds[part : part + 2]
        scratch = _scratch(inputs, needs_weight_grad)
        passes.backward(inputs, scratch, first, stop, flat_grad, plan.slots.of_edge, grads)

    run_parts(reverse_part, plan.parts)
    (value_grad,) = setup.values.unpack_gradients(inputs.values.floats, empty(0), grads.values)
    weight_grad = torch.from_numpy(grads.weights) if needs_weight_grad else None
    if setup.one_channel:
        key_grad, query_grad = grad.new_zeros(setup.keys.shapes[0]), torch.zeros_like(queries)
    else:
        (key_grad,) = setup.keys.unpack_gradients(inputs.keys.floats, empty(0), grads.keys)
        query_grad = torch.from_numpy(grads.queries).view(queries.shape)
    return key_grad, query_grad, value_grad, weight_grad


def _inputs(
    setup: Setup, queries: Tensor, keys: Floats, values: Floats, weights: Floats
) -> passes.Inputs:
    return passes.Inputs(
        schedule=setup.plan.schedule,
        keys=passes.Rows(setup.keys.layout, setup.keys.packing, keys),
        values=passes.Rows(setup.values.layout, setup.values.packing, values),
        queries=empty(0) if setup.one_channel else flat(queries),
        weights=weights,
        inverse_tau=1 / float(setup.tau),
    )


def _scratch(inputs: passes.Inputs, needs_weight_grad: bool = False) -> passes.Scratch:
    widest = max(inputs.keys.layout.row, inputs.values.layout.row)
    queries, sums, query_grads, zeros = empty(4, passes.CHUNK_EDGES // NODE_COST * widest)
    by_edge = (passes.CHUNK_EDGES + EDGES_AT_ONCE) * LANES
    p, shares, dot_grads = empty(3, inputs.values.layout.groups, by_edge)
    zeros[:], p[:] = 0, 1
    shares = shares if len(inputs.weights) else p
    weight_grads = empty(by_edge * needs_weight_grad)
    return passes.Scratch(queries, sums, query_grads, zeros, p, shares, dot_grads, weight_grads)
