"""The forward and backward passes of one thread: all iterations of a tile, then the next.

The backward pass runs a tile's iterations again instead of reading stored ones. With
``s[t]`` the sum that ``c[t]`` normalises and ``g`` a gradient, it then goes from T to 1:

    g_s[t]   = (g_c[t] - c[t] (c[t] . g_c[t])) / |s[t]|
    a[v]     = z[v] . g_s[t]
    g_dot[v] = w[v] p[v] (a[v] - sum over k of p[v] a[v]) / tau
    g_c[t-1] = sum over v of g_dot[v] z[v]

and ends with one update for each edge, and one for the node itself:

    g_z[v] += sum over t of  w[v] p[t,v] g_s[t] + g_dot[t,v] c[t-1]
    g_w[v]  = sum over t and k of  p[t,v] a[t,v]
    g_z[u] += g_c[0] + sum over t of g_s[t]
"""

import math
from typing import NamedTuple

from disen_dgl.routing.cpu import rows, tiles
from disen_dgl.routing.cpu.jit import Floats, inline, kernel, step
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.schedule import NODE_COST, Schedule, Slots
from disen_dgl.routing.cpu.simd import LANES, ONE, load, store, zeros
from disen_dgl.routing.cpu.tiles import Chunk

_LOG2_E = math.log2(math.e)


class Constants(NamedTuple):
    iterations: int
    inverse_tau: float
    bounded: bool  # no score can overflow, so the softmax need not subtract the largest
    own_offset: int  # destination u's own row of z is own_offset + u
    chunk_edges: int


class Scratch(NamedTuple):
    """One thread's working memory for a tile. The first axis is the iteration."""

    centres: Floats  # c; iteration 0 is the nodes' own z
    factors: Floats  # 1 / |s|
    p: Floats
    shares: Floats  # w * p; without weights, the same array as p
    node_grads: Floats  # g_c, then g_s; one more than the iterations stays zero
    dot_grads: Floats
    weight_grads: Floats  # empty unless wanted


@inline
def _tile_end(schedule: Schedule, constants: Constants, first: int, stop: int) -> int:
    last = first + 1
    while last < stop:
        edges = schedule.starts[last + 1] - schedule.starts[first]
        if edges + NODE_COST * (last + 1 - first) > constants.chunk_edges:
            break
        last += 1
    return last


@step
def _route_tile(
    layout: Layout,
    schedule: Schedule,
    constants: Constants,
    z: Floats,
    weights: Floats,
    scratch: Scratch,
    first: int,
    last: int,
) -> None:
    starts, sources = schedule.starts, schedule.sources
    own = scratch.centres[0]
    for position in range(first, last):
        at = (constants.own_offset + schedule.nodes[position]) * layout.row
        rows.copy(layout, z, at, own, (position - first) * layout.row)

    origin, end = starts[first], starts[last]
    ahead = end
    for t in range(constants.iterations):
        kept = t if len(scratch.p) > 1 else 0
        p, shares, sums = scratch.p[kept], scratch.shares[kept], scratch.centres[t + 1]
        begin = origin
        while True:
            chunk = Chunk(first, last, origin, begin, min(begin + constants.chunk_edges, end))
            tiles.edge_dots(layout, starts, sources, z, chunk, scratch.centres[t], p)
            tiles.softmax(layout, chunk, constants.inverse_tau * _LOG2_E, constants.bounded, p)
            if len(weights):
                tiles.weigh(layout, chunk, weights, p, shares)
            base = own if begin == origin else sums
            tiles.edge_sums(layout, starts, sources, z, chunk, shares, base, sums)
            begin = chunk.end
            if begin == end:
                break
        tiles.normalize(layout, last - first, sums, scratch.factors[t])
        # The next tile's neighbours arrive, a few in each iteration, while this one computes.
        until = min(ahead + constants.chunk_edges // constants.iterations, len(sources))
        for edge in range(ahead, until):
            rows.fetch(layout.row, z, sources[edge] * layout.row)
        ahead = until


@kernel
def forward(
    layout: Layout,
    packing: Packing,
    schedule: Schedule,
    constants: Constants,
    z: Floats,
    weights: Floats,
    scratch: Scratch,
    first: int,
    stop: int,
    out: Floats,
) -> None:
    """Write ``c`` for the positions from ``first`` to ``stop``."""
    final = scratch.centres[constants.iterations]
    while first < stop:
        last = _tile_end(schedule, constants, first, stop)
        _route_tile(layout, schedule, constants, z, weights, scratch, first, last)
        for position in range(first, last):
            at = (position - first) * layout.row
            rows.unpack(layout, packing, final, at, out, schedule.nodes[position])
        first = last


@step
def _reverse_tile(
    layout: Layout,
    schedule: Schedule,
    constants: Constants,
    z: Floats,
    scratch: Scratch,
    first: int,
    last: int,
) -> None:
    starts, sources = schedule.starts, schedule.sources
    origin, end = starts[first], starts[last]
    nothing = scratch.node_grads[constants.iterations + 1]
    for t in range(constants.iterations - 1, -1, -1):
        later, earlier, grads = scratch.node_grads[t + 1], scratch.node_grads[t], scratch.dot_grads[t]
        centres, factors = scratch.centres[t + 1], scratch.factors[t]
        tiles.normalize_backward(layout, last - first, centres, factors, later)
        begin = origin
        while True:
            chunk = Chunk(first, last, origin, begin, min(begin + constants.chunk_edges, end))
            tiles.edge_dots(layout, starts, sources, z, chunk, later, grads)
            tiles.softmax_backward(
                layout,
                chunk,
                constants.inverse_tau,
                scratch.p[t],
                scratch.shares[t],
                grads,
                scratch.weight_grads,
            )
            base = nothing if begin == origin else earlier
            tiles.edge_sums(layout, starts, sources, z, chunk, grads, base, earlier)
            begin = chunk.end
            if begin == end:
                break


@step
def _scatter_tile(
    layout: Layout,
    schedule: Schedule,
    iterations: int,
    slots: Slots,
    scratch: Scratch,
    first: int,
    last: int,
    out: Floats,
) -> None:
    centres, node_grads, block = scratch.centres, scratch.node_grads, layout.block
    origin, final_edge = schedule.starts[first], len(slots.of_edge) - 1
    for position in range(first, last):
        own = (position - first) * layout.row
        for edge in range(schedule.starts[position], schedule.starts[position + 1]):
            rows.fetch(layout.row, out, slots.of_edge[min(edge + 4, final_edge)] * layout.row)
            at, edge_at = slots.of_edge[edge] * layout.row, (edge - origin) * LANES
            for group in range(layout.groups):
                for index in range(layout.depth // len(block)):
                    offset = (group * layout.depth + index * len(block)) * LANES
                    total = zeros(block)
                    for t in range(iterations):
                        share = load(scratch.shares[t, group], edge_at, ONE)
                        total = total + load(node_grads[t + 1], own + offset, block) * share
                        dot_grad = load(scratch.dot_grads[t, group], edge_at, ONE)
                        total = total + load(centres[t], own + offset, block) * dot_grad
                    store(out, at + offset, total + load(out, at + offset, block))
        at = slots.of_position[position] * layout.row
        for offset in range(0, layout.row, len(block) * LANES):
            total = load(out, at + offset, block)
            for t in range(iterations + 1):
                total = total + load(node_grads[t], own + offset, block)
            store(out, at + offset, total)


@kernel
def backward(
    layout: Layout,
    packing: Packing,
    schedule: Schedule,
    constants: Constants,
    z: Floats,
    weights: Floats,
    scratch: Scratch,
    first: int,
    stop: int,
    grad: Floats,
    slots: Slots,
    slot_grads: Floats,
    weight_grads: Floats,
) -> None:
    """Add to the slots' gradients, and write the weights', for positions ``first`` to ``stop``."""
    final = scratch.node_grads[constants.iterations]
    while first < stop:
        last = _tile_end(schedule, constants, first, stop)
        _route_tile(layout, schedule, constants, z, weights, scratch, first, last)
        for position in range(first, last):
            at = (position - first) * layout.row
            rows.pack(layout, packing, grad, schedule.nodes[position], final, at)
        origin = schedule.starts[first]
        edges = schedule.starts[last] - origin if len(weight_grads) else 0
        for edge in range(edges):
            store(scratch.weight_grads, edge * LANES, zeros(ONE))
        _reverse_tile(layout, schedule, constants, z, scratch, first, last)
        _scatter_tile(layout, schedule, constants.iterations, slots, scratch, first, last, slot_grads)
        for edge in range(edges):
            weight_grads[schedule.edge_ids[origin + edge]] = scratch.weight_grads[edge * LANES]
        first = last
