"""Launches the passes of ``route``: allocation, and the split over threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.cpu import route_passes as passes
from disen_dgl.routing.cpu.arrays import (
    Packer,
    empty,
    flat,
    for_thread,
    kernel_bias,
    scheduled_weights,
)
from disen_dgl.routing.cpu.jit import Floats, Ints
from disen_dgl.routing.cpu.layout import Layout, layout_for
from disen_dgl.routing.cpu.schedule import NODE_COST, Plan, plan_for, plan_for_rows
from disen_dgl.routing.cpu.simd import CACHE_LINE, LANES
from disen_dgl.routing.cpu.threads import run_parts
from disen_dgl.routing.cpu.tiles import EDGES_AT_ONCE, LARGEST_PLAIN_SCORE
from disen_dgl.routing.spec import RoutingSpec

_CHUNK_FLOATS = 4096  # neighbours' rows in a chunk: half of a 32 kB first-level cache
_FEWEST_CHUNK_EDGES = 16
_KEPT_DEGREE_PER_ITERATION = 6  # so the history is about a sixth of the neighbours' rows at most


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    packer: Packer
    constants: passes.Constants
    history_starts: Ints  # by part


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
    plan = plan_for(graph, torch.get_num_threads(), paired=z_dst is not None)
    layout, packing = layout_for(*z_src.shape[1:])
    tensors = [z_src] if z_dst is None else [z_src, z_dst]
    packer = Packer(plan, layout, packing, [x.shape for x in tensors], spec.relu, spec.normalize)
    z, scales, longest_square = packer.pack(*tensors)
    c, setup, weights, history = _route(packer, z, longest_square, bias, weight, spec, for_training)
    return c, setup, [*map(torch.from_numpy, (z, scales, weights, history)), bias]


class PackedSources:
    """All of a large graph's channels, packed once, to route many blocks without gradients.

    Gathering and packing each block's own sources would take as long as routing them.
    """

    def __init__(self, z: Tensor, spec: RoutingSpec) -> None:
        self._shape, self._spec = z.shape, spec
        packer = self._packer(plan_for_rows(len(z), torch.get_num_threads()))
        # The second half is for a block's destinations. Pages that stay unused cost nothing.
        self._rows = empty(2, len(z), packer.layout.row)
        _, _, self._longest_square = packer.pack(z, out=self._rows[0])

    def route(self, block: Graph, nodes: Tensor, weight: Tensor | None) -> Tensor:
        """Return ``c`` for a block from all nodes to these ``nodes``."""
        sources, destinations = torch.from_numpy(self._rows)
        torch.index_select(sources, 0, nodes, out=destinations[: len(nodes)])
        packer = self._packer(plan_for(block, torch.get_num_threads(), paired=True))
        z = self._rows.ravel()
        return _route(packer, z, self._longest_square, None, weight, self._spec)[0]

    def _packer(self, plan: Plan) -> Packer:
        layouts, spec = layout_for(*self._shape[1:]), self._spec
        return Packer(plan, *layouts, [self._shape], spec.relu, spec.normalize)


def _route(
    packer: Packer,
    z: Floats,
    longest_square: float,
    bias: Tensor | None,
    weight: Tensor | None,
    spec: RoutingSpec,
    for_training: bool = False,
) -> tuple[Tensor, Setup, Floats, Floats]:
    """Route packed rows. Return ``c``, the setup, the scheduled weights and the history."""
    plan, layout = packer.plan, packer.layout
    weights = scheduled_weights(plan, weight)
    constants = _constants(plan, layout, spec, longest_square)
    # Room for as many nodes as could keep their history. Pages that stay unused cost nothing.
    edges = np.diff(plan.schedule.starts[plan.bounds])
    most = np.minimum(edges // constants.kept_degree, np.diff(plan.bounds))
    floats = most * spec.iterations * (layout.row + layout.groups * LANES) * for_training
    setup = Setup(packer, constants, np.cumsum([0, *floats]))

    inputs = passes.Inputs(layout, packer.packing, plan.schedule, constants, z, weights)
    biases = kernel_bias(plan, bias, spec.tau, for_backward=False)
    history = empty(setup.history_starts[-1])
    c = empty(len(plan.schedule.nodes), *packer.shapes[0][1:])

    def route_part(part: int) -> None:
        scratch = _scratch(setup, part, weighted=len(weights) > 0, for_backward=False)
        first, stop = plan.bounds[part : part + 2]
        kept = history[setup.history_starts[part] :]
        own = for_thread(biases, scratch.p[0])
        passes.forward(inputs, own, scratch, first, stop, kept, c.ravel())

    run_parts(route_part, plan.parts)
    return torch.from_numpy(c), setup, weights, history


def backward(
    setup: Setup, saved: Sequence[Any], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """Return the gradients for ``z_src``, ``z_dst``, the biases and the weights."""
    packer, plan = setup.packer, setup.packer.plan
    z, scales, weights, history = (each.numpy() for each in saved[:-1])
    biases = kernel_bias(plan, saved[-1], 1 / setup.constants.inverse_tau, for_backward=True)
    inputs = passes.Inputs(
        packer.layout, packer.packing, plan.schedule, setup.constants, z, weights
    )
    flat_grad, slot_grads = flat(grad), packer.empty_slots()
    weight_grads = empty(len(plan.schedule.sources) if needs_weight_grad else 0)

    def reverse_part(part: int) -> None:
        scratch = _scratch(setup, part, weighted=len(weights) > 0, for_backward=True)
        first, stop = plan.bounds[part : part + 2]
        kept = history[setup.history_starts[part] :]
        outputs = (plan.slots, slot_grads, weight_grads)
        own = for_thread(biases, scratch.p[0])
        passes.backward(inputs, own, scratch, first, stop, kept, flat_grad, *outputs)

    run_parts(reverse_part, plan.parts)
    grads = packer.unpack_gradients(z, scales, slot_grads)
    dst_grad = grads[1] if len(grads) > 1 else None
    bias_grad = None if biases is None else torch.from_numpy(biases.grads)
    weight_grad = torch.from_numpy(weight_grads) if needs_weight_grad else None
    return grads[0], dst_grad, bias_grad, weight_grad


def _constants(
    plan: Plan, layout: Layout, spec: RoutingSpec, longest_square: float
) -> passes.Constants:
    chunk_edges = max(_CHUNK_FLOATS // layout.row, _FEWEST_CHUNK_EDGES)
    chunk_edges -= chunk_edges % EDGES_AT_ONCE
    return passes.Constants(
        iterations=int(spec.iterations),
        inverse_tau=1 / float(spec.tau),
        bounded=bool(max(longest_square, 1) / spec.tau <= LARGEST_PLAIN_SCORE),
        own_offset=plan.own_offset,
        chunk_edges=chunk_edges,
        kept_degree=_KEPT_DEGREE_PER_ITERATION * int(spec.iterations),
    )


def _scratch(setup: Setup, part: int, weighted: bool, for_backward: bool) -> passes.Scratch:
    layout, iterations = setup.packer.layout, setup.constants.iterations
    tile_nodes = setup.constants.chunk_edges // NODE_COST
    tile_edges = setup.packer.plan.degrees[part].max(initial=setup.constants.chunk_edges)
    by_node = _odd_lines(tile_nodes * layout.row)
    by_edge = _odd_lines((tile_edges + EDGES_AT_ONCE) * LANES)
    p = empty(iterations if for_backward else 1, layout.groups, by_edge)
    node_grads = empty((iterations + 2) * for_backward, by_node)
    node_grads[-1:] = 0
    return passes.Scratch(
        centres=empty(iterations + 1, by_node),
        scales=empty(iterations, tile_nodes * layout.groups * LANES),
        p=p,
        shares=empty(*p.shape) if weighted else p,
        node_grads=node_grads,
        dot_grads=empty(iterations * for_backward, layout.groups, by_edge),
        weight_grads=empty(by_edge * (weighted and for_backward)),
    )


def _odd_lines(floats: int) -> int:
    """Round up to an odd number of cache lines, so that iterations do not evict each other."""
    return (-(-floats // CACHE_LINE) | 1) * CACHE_LINE
