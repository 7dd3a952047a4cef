"""Launches the passes of ``gather``: allocation, and the split over threads."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.cpu import gather_passes as passes
from disen_dgl.routing.cpu.arrays import Packer, empty, flat, kernel_bias, scheduled_weights
from disen_dgl.routing.cpu.layout import Layout, Packing, layout_for
from disen_dgl.routing.cpu.schedule import NODE_COST, Plan, plan_for
from disen_dgl.routing.cpu.simd import LANES
from disen_dgl.routing.cpu.threads import run_parts
from disen_dgl.routing.cpu.tiles import EDGES_AT_ONCE

# Keys and values take the same one, so the kernel is not compiled for each pair of widths.
_BLOCK_SIZES = (8, 4, 2)


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    plan: Plan
    keys: Packer
    values: Packer
    tau: float
    biased: bool
    shared: bool  # the values are the keys, so they are packed once and have one gradient

    @property
    def one_channel(self) -> bool:
        return self.keys.shapes[0][1] == 1


def forward(
    graph: Graph,
    keys: Tensor,
    queries: Tensor,
    values: Tensor,
    bias: Tensor | None,
    weight: Tensor | None,
    tau: float,
    for_training: bool,
) -> tuple[Tensor, Setup, list[Tensor]]:
    """Return the sums, and then the setup and the tensors that ``backward`` takes."""
    plan = plan_for(graph, torch.get_num_threads(), paired=False)
    key_layout, value_layout = _layouts(*keys.shape[1:], values.shape[2])
    packers = Packer(plan, *key_layout, [keys.shape]), Packer(plan, *value_layout, [values.shape])
    shared = values is keys and keys.shape[1] > 1
    setup = Setup(plan, *packers, tau, biased=bias is not None, shared=shared)
    packed = values if setup.values.packing.as_is else _packed(setup.values, values)
    if setup.one_channel or setup.shared:
        packed_keys = packed if setup.shared else keys.new_empty(0)
    else:
        packed_keys = _packed(setup.keys, keys)
    biases = None if setup.one_channel else kernel_bias(plan, bias, tau, for_backward=False)
    kept_p = empty(len(biases.values) if biases and for_training else 0, keys.shape[1])
    by_edge = (scheduled_weights(plan, weight), kept_p)
    saved = [queries, packed_keys, packed, *map(torch.from_numpy, by_edge)]
    inputs, sums = _inputs(setup, *saved), empty(len(queries), *values.shape[1:])

    def gather_part(part: int) -> None:
        first, stop = plan.bounds[part : part + 2]
        passes.forward(inputs, biases, _scratch(inputs), first, stop, sums.ravel())

    run_parts(gather_part, plan.parts)
    return torch.from_numpy(sums), setup, saved


def backward(
    setup: Setup, saved: Sequence[Tensor], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    """Return the gradients for the keys, the queries, the values, the biases and the weights."""
    plan, queries = setup.plan, saved[0]
    inputs, flat_grad = _inputs(setup, *saved), flat(grad)
    biases = None
    if setup.biased and not setup.one_channel:  # it needs only their shape, which the kept p has
        biases = kernel_bias(plan, saved[-1], setup.tau, for_backward=True)
    own_keys, slots = not (setup.one_channel or setup.shared), setup.values.empty_slots()
    grads = passes.Gradients(
        keys=setup.keys.empty_slots() if own_keys else slots,
        values=slots,
        queries=empty(len(inputs.queries)),
        weights=empty(len(plan.schedule.sources) * needs_weight_grad),
    )

    def reverse_part(part: int) -> None:
        first, stop = plan.bounds[part : part + 2]
        scratch = _scratch(inputs, needs_weight_grad)
        passes.backward(inputs, biases, scratch, first, stop, flat_grad, plan.slots, grads)

    run_parts(reverse_part, plan.parts)
    (value_grad,) = setup.values.unpack_gradients(inputs.values.floats, empty(0), grads.values)
    weight_grad = torch.from_numpy(grads.weights) if needs_weight_grad else None
    key_grad = grad.new_zeros(()).expand(setup.keys.shapes[0])
    if own_keys:
        (key_grad,) = setup.keys.unpack_gradients(inputs.keys.floats, empty(0), grads.keys)
    found = torch.from_numpy(grads.queries)
    query_grad = torch.zeros_like(queries) if setup.one_channel else found.view(queries.shape)
    bias_grad = None if biases is None else torch.from_numpy(biases.grads)
    if setup.biased and setup.one_channel:
        bias_grad = grad.new_zeros(len(plan.schedule.sources), 1)
    return key_grad, query_grad, value_grad, bias_grad, weight_grad


@functools.cache
def _layouts(channels: int, key_width: int, width: int) -> list[tuple[Layout, Packing]]:
    """Return how the keys are packed, and how the values are."""
    shapes = [(channels, key_width), (channels, width)]
    if channels == 1 and width % LANES == 0:  # p is always 1, so the values can fill all lanes
        shapes[1] = (LANES, width // LANES)
        if size := next((each for each in _BLOCK_SIZES if width % (each * LANES) == 0), 0):
            layout, packing = layout_for(*shapes[1], (size,))
            return [layout_for(*shapes[0], (size,)), (layout, packing._replace(as_is=True))]
    narrow = [layout_for(*each, (4,)) for each in shapes]
    fits = all(layout.depth == 4 for layout, _ in narrow)
    return narrow if fits else [layout_for(*each, (8,)) for each in shapes]


def _packed(packer: Packer, rows: Tensor) -> Tensor:
    return torch.from_numpy(packer.pack(rows)[0])


def _inputs(
    setup: Setup, queries: Tensor, keys: Tensor, values: Tensor, weights: Tensor, kept_p: Tensor
) -> passes.Inputs:
    return passes.Inputs(
        schedule=setup.plan.schedule,
        keys=passes.Rows(setup.keys.layout, setup.keys.packing, flat(keys)),
        values=passes.Rows(setup.values.layout, setup.values.packing, flat(values)),
        queries=empty(0) if setup.one_channel else flat(queries),
        weights=weights.numpy(),
        kept_p=kept_p.numpy(),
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
