"""From tensors to the kernel's arrays and back: allocation, and the split over threads."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.cpu import nodes, passes
from disen_dgl.routing.cpu.jit import Floats
from disen_dgl.routing.cpu.layout import Layout, Packing, layout_for
from disen_dgl.routing.cpu.schedule import NODE_COST, Plan, plan_for
from disen_dgl.routing.cpu.simd import CACHE_LINE, LANES
from disen_dgl.routing.cpu.threads import run_parts
from disen_dgl.routing.cpu.tiles import EDGES_AT_ONCE
from disen_dgl.routing.memory import large_empty
from disen_dgl.routing.spec import RoutingSpec

_CHUNK_FLOATS = 4096  # neighbours' rows in a chunk: half of a 32 kB first-level cache
_FEWEST_CHUNK_EDGES = 16
_LARGEST_PLAIN_SCORE = 30  # exp of this, and of its negative, is safe in float32
_HUB_EDGES_PER_ITERATION = 6  # so a hub's history is about a sixth of its neighbours' rows at most


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    spec: RoutingSpec
    plan: Plan
    layout: Layout
    packing: Packing
    constants: passes.Constants
    input_shapes: list[torch.Size]
    first_hubs: list[int]  # by part: its first row of the hubs' history


def forward(
    graph: Graph,
    z_src: Tensor,
    z_dst: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
    for_training: bool,
) -> tuple[Tensor, Setup, list[Tensor]]:
    """Return ``c``, and then the setup and the tensors that ``backward`` takes."""
    plan = plan_for(graph, torch.get_num_threads(), paired=z_dst is not None)
    layout, packing = layout_for(*z_src.shape[1:])
    tensors = [z_src] if z_dst is None else [z_src, z_dst]
    z, scales, longest_square = _pack(plan, layout, packing, spec, tensors)
    weights = np.empty(0, np.float32)
    if weight is not None:
        weights = np.pad(_flat(weight)[plan.schedule.edge_ids], (0, EDGES_AT_ONCE))
    constants = _constants(plan, layout, spec, longest_square)
    hubs = [int((degrees >= constants.hub_degree).sum()) for degrees in plan.degrees]
    first_hubs = [0, *itertools.accumulate(hubs)]
    setup = Setup(spec, plan, layout, packing, constants, [x.shape for x in tensors], first_hubs)

    inputs = passes.Inputs(layout, packing, plan.schedule, constants, z, weights)
    history = _empty(sum(hubs) * for_training, spec.iterations, layout.row + layout.groups * LANES)
    c = _empty(graph.num_dst_nodes(), *z_src.shape[1:])

    def route_part(part: int) -> None:
        scratch = _scratch(setup, part, weighted=len(weights) > 0, for_backward=False)
        first, stop = plan.bounds[part : part + 2]
        passes.forward(inputs, scratch, first, stop, history[first_hubs[part] :], c.ravel())

    run_parts(route_part, plan.parts)
    saved = [torch.from_numpy(array) for array in (z, scales, weights, history)]
    return torch.from_numpy(c), setup, saved


def backward(
    setup: Setup, saved: Sequence[Tensor], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Return the gradients for ``z_src``, ``z_dst`` and the edge weights."""
    plan, layout, slots = setup.plan, setup.layout, setup.plan.slots
    z, scales, weights, history = (each.numpy() for each in saved)
    inputs = passes.Inputs(layout, setup.packing, plan.schedule, setup.constants, z, weights)
    flat_grad = _flat(grad)
    slot_grads = _empty(slots.bounds[-1] * layout.row)
    weight_grads = _empty(len(plan.schedule.sources) if needs_weight_grad else 0)

    def reverse_part(part: int) -> None:
        slot_grads[slots.bounds[part] * layout.row : slots.bounds[part + 1] * layout.row] = 0
        scratch = _scratch(setup, part, weighted=len(weights) > 0, for_backward=True)
        first, stop = plan.bounds[part : part + 2]
        hubs = history[setup.first_hubs[part] :]
        passes.backward(
            inputs, scratch, first, stop, hubs, flat_grad, slots, slot_grads, weight_grads
        )

    run_parts(reverse_part, plan.parts)
    grads = _unpack(setup, z, scales, slot_grads)
    dst_grad = grads[1] if len(grads) > 1 else None
    return grads[0], dst_grad, torch.from_numpy(weight_grads) if needs_weight_grad else None


def _constants(
    plan: Plan, layout: Layout, spec: RoutingSpec, longest_square: float
) -> passes.Constants:
    chunk_edges = max(_CHUNK_FLOATS // layout.row, _FEWEST_CHUNK_EDGES)
    chunk_edges -= chunk_edges % EDGES_AT_ONCE
    return passes.Constants(
        iterations=int(spec.iterations),
        inverse_tau=1 / float(spec.tau),
        bounded=bool(max(longest_square, 1) / spec.tau <= _LARGEST_PLAIN_SCORE),
        own_offset=plan.own_offset,
        chunk_edges=chunk_edges,
        hub_degree=max(chunk_edges, _HUB_EDGES_PER_ITERATION * int(spec.iterations)),
    )


def _pack(
    plan: Plan, layout: Layout, packing: Packing, spec: RoutingSpec, inputs: list[Tensor]
) -> tuple[Floats, Floats, float]:
    """Return the packed rows, the scales that normalised them, and the largest squared length."""
    plain = [_flat(each).reshape(len(each), packing.plain_row) for each in inputs]
    z = _empty(plan.rows, layout.row)
    scales = _empty(plan.rows, layout.groups * LANES * spec.normalize)
    squares = _empty(plan.parts, len(inputs), LANES)

    def pack_part(part: int) -> None:
        for which, values in enumerate(plain):
            local, rows = _part_rows(plan, part, which, len(values))
            arrays = (values[local], z[rows], scales[rows], squares[part, which])
            nodes.pack_input(layout, packing, spec.relu, spec.normalize, *map(np.ravel, arrays))

    run_parts(pack_part, plan.parts)
    return z.ravel(), scales, float(squares.max())


def _unpack(setup: Setup, z: Floats, scales: Floats, slot_grads: Floats) -> list[Tensor]:
    plan, spec = setup.plan, setup.spec
    z = z.reshape(plan.rows, setup.layout.row)
    grads = [_empty(*shape) for shape in setup.input_shapes]
    common = (setup.layout, setup.packing, spec.relu, spec.normalize, plan.slots, slot_grads)

    def unpack_part(part: int) -> None:
        for which, grad in enumerate(grads):
            local, rows = _part_rows(plan, part, which, len(grad))
            arrays = (z[rows].ravel(), scales[rows].ravel(), grad[local].ravel())
            nodes.unpack_gradient(*common, rows.start, *arrays)

    run_parts(unpack_part, plan.parts)
    return [torch.from_numpy(grad) for grad in grads]


def _part_rows(plan: Plan, part: int, which: int, count: int) -> tuple[slice, slice]:
    """Return the nodes that a part handles of z_src (0) or z_dst (1), and their packed rows."""
    start, stop = part * count // plan.parts, (part + 1) * count // plan.parts
    offset = which * plan.own_offset
    return slice(start, stop), slice(offset + start, offset + stop)


def _scratch(setup: Setup, part: int, weighted: bool, for_backward: bool) -> passes.Scratch:
    layout, iterations = setup.layout, setup.constants.iterations
    tile_nodes = setup.constants.chunk_edges // NODE_COST
    tile_edges = setup.plan.degrees[part].max(initial=setup.constants.chunk_edges) + EDGES_AT_ONCE
    by_node = _odd_lines(tile_nodes * layout.row)
    by_edge = _odd_lines(tile_edges * LANES)
    p = _empty(iterations if for_backward else 1, layout.groups, by_edge)
    node_grads = _empty((iterations + 2) * for_backward, by_node)
    node_grads[-1:] = 0
    return passes.Scratch(
        centres=_empty(iterations + 1, by_node),
        scales=_empty(iterations, tile_nodes * layout.groups * LANES),
        p=p,
        shares=_empty(*p.shape) if weighted else p,
        node_grads=node_grads,
        dot_grads=_empty(iterations * for_backward, layout.groups, by_edge),
        weight_grads=_empty(by_edge * (weighted and for_backward)),
    )


def _odd_lines(floats: int) -> int:
    """Round up to an odd number of cache lines, so that iterations do not evict each other."""
    return (-(-floats // CACHE_LINE) | 1) * CACHE_LINE


def _empty(*shape: int) -> Floats:
    return large_empty(*shape).numpy()


def _flat(tensor: Tensor) -> Floats:
    return tensor.detach().resolve_neg().contiguous().view(-1).numpy()
