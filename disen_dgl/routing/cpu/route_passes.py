"""The two passes of ``route`` on one thread: all iterations of a tile, then the next.

The backward pass recomputes what it needs. With ``s[t]`` the sum that ``c[t]``
normalises and ``g`` a gradient, it goes from iteration T to 1:

    g_s[t]   = (g_c[t] - c[t] (c[t] . g_c[t])) / |s[t]|
    a[v]     = z[v] . g_s[t]
    g_dot[v] = w[v] p[v] (a[v] - sum over k of p[v] a[v]) / tau
    g_c[t-1] = sum over v of g_dot[v] z[v]

and ends with one update for each edge, and one for the node itself:

    g_z[v] += sum over t of  w[v] p[t,v] g_s[t] + g_dot[t,v] c[t-1]
    g_b[v]  = sum over t of  tau g_dot[t,v]
    g_w[v]  = sum over t and k of  p[t,v] a[t,v]
    g_z[u] += g_c[0] + sum over t of g_s[t]

A tile of nodes with many neighbours keeps its ``c[t]`` from the forward pass, in the *history*.
With few neighbours, computing them again is faster than writing and reading them.
"""

from typing import NamedTuple

from disen_dgl.routing.cpu import rows, tiles
from disen_dgl.routing.cpu.jit import Floats, inline, kernel, step
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.schedule import Schedule, Slots
from disen_dgl.routing.cpu.simd import (
    FOUR,
    LANES,
    ONE,
    item,
    keep_rolled,
    load,
    prefetch,
    store,
    zeros,
)
from disen_dgl.routing.cpu.tiles import Bias, Chunk

_EDGES_AHEAD = 4  # how early a slot is prefetched


class Constants(NamedTuple):
    iterations: int
    inverse_tau: float
    bounded: bool  # no score can overflow, so the softmax need not subtract the largest
    own_offset: int  # destination u's own row of z is own_offset + u
    chunk_edges: int
    kept_degree: int  # the least mean degree of a tile that keeps its history


class Inputs(NamedTuple):
    layout: Layout
    packing: Packing
    schedule: Schedule
    constants: Constants
    z: Floats
    weights: Floats  # in walking order; empty without weights


class Scratch(NamedTuple):
    """One thread's working memory for a tile. The first axis is the iteration."""

    centres: Floats  # c; iteration 0 is the nodes' own z
    scales: Floats  # 1 / |s|
    p: Floats
    shares: Floats  # w * p; without weights, the same array as p
    node_grads: Floats  # g_c, then g_s; a last row stays zero
    dot_grads: Floats
    weight_grads: Floats  # empty without weights


@kernel
def forward(
    inputs: Inputs,
    bias: Bias | None,
    scratch: Scratch,
    first: int,
    stop: int,
    history: Floats,
    out: Floats,
) -> None:
    """Write ``c`` for the positions from ``first`` to ``stop``, and their history."""
    layout, schedule = inputs.layout, inputs.schedule
    final = scratch.centres[inputs.constants.iterations]
    kept = 0
    while first < stop:
        tile = _start_tile(inputs, scratch, first, stop)
        bounded = inputs.constants.bounded
        if bias is not None:
            bounded &= _pack_bias(layout, tile, bias)
        _iterate(inputs, bias, scratch, tile, bounded, out)
        tiles.unpack(layout, inputs.packing, schedule.nodes, tile, final, out)
        if len(history) and _keeps_history(inputs, tile):
            kept = _copy_history(layout, scratch, tile, history, kept, True)
        first = tile.last


@kernel
def backward(
    inputs: Inputs,
    bias: Bias | None,
    scratch: Scratch,
    first: int,
    stop: int,
    history: Floats,
    grad: Floats,
    slots: Slots,
    slot_grads: Floats,
    weight_grads: Floats,
) -> None:
    """Add to the slots' gradients, and write the edges', for positions ``first`` to ``stop``."""
    layout, schedule = inputs.layout, inputs.schedule
    final = scratch.node_grads[inputs.constants.iterations]
    kept = 0
    while first < stop:
        tile = _start_tile(inputs, scratch, first, stop)
        bounded = inputs.constants.bounded
        if bias is not None:
            bounded &= _pack_bias(layout, tile, bias)
        if _keeps_history(inputs, tile):
            kept = _copy_history(layout, scratch, tile, history, kept, False)
        else:
            _iterate(inputs, bias, scratch, tile, bounded, grad)
        tiles.pack(layout, inputs.packing, schedule.nodes, tile, grad, final)
        weighted_edges = tile.end - tile.origin if len(weight_grads) else 0
        for edge in range(weighted_edges):
            store(scratch.weight_grads, edge * LANES, zeros(ONE))
        _reverse(inputs, bias, scratch, tile, bounded, grad, slots, slot_grads)
        tiles.clear_slots(layout, slots, tile, slot_grads)
        _scatter(inputs, bias, scratch, tile, slots, slot_grads)
        for edge in range(weighted_edges):
            weight_grads[schedule.edge_ids[tile.origin + edge]] = scratch.weight_grads[edge * LANES]
        first = tile.last


@inline
def _start_tile(inputs: Inputs, scratch: Scratch, first: int, stop: int) -> Chunk:
    """Return the tile that begins at ``first``, and copy its nodes' own z into ``c[0]``."""
    layout, schedule, constants = inputs.layout, inputs.schedule, inputs.constants
    tile = tiles.tile_at(schedule.starts, first, stop, constants.chunk_edges)
    for position in range(first, tile.last):
        at = (constants.own_offset + item(schedule.nodes, position)) * layout.row
        rows.copy(layout, inputs.z, at, scratch.centres, (position - first) * layout.row)
    return tile


@step
def _pack_bias(layout: Layout, tile: Chunk, bias: Bias) -> bool:
    """Copy a tile's biases, once for all iterations. Return whether their exp is safe."""
    for group in range(layout.groups):
        for edge in range(0, tile.end - tile.origin, tiles.EDGES_AT_ONCE):
            store(bias.packed[group], edge * LANES, zeros(FOUR))
    tiles.add_bias(layout, tile, bias, bias.packed)
    return tiles.are_bounded(layout, tile, 1 / bias.tau, bias.packed)


@inline
def _keeps_history(inputs: Inputs, tile: Chunk) -> bool:
    return tile.end - tile.origin >= inputs.constants.kept_degree * (tile.last - tile.first)


@inline
def _chunk_at(inputs: Inputs, tile: Chunk, begin: int) -> Chunk:
    end = min(begin + inputs.constants.chunk_edges, tile.end)
    return Chunk(tile.first, tile.last, tile.origin, begin, end)


@inline
def _copy_history(
    layout: Layout, scratch: Scratch, tile: Chunk, history: Floats, start: int, keep: bool
) -> int:
    """Copy a tile's centres and scales to the history if ``keep``, or back. Return their end."""
    for t in range(len(scratch.scales)):
        for live, floats in (
            (scratch.centres[t + 1], (tile.last - tile.first) * layout.row),
            (scratch.scales[t], (tile.last - tile.first) * layout.groups * LANES),
        ):
            source, target = (live, history[start:]) if keep else (history[start:], live)
            for at in range(0, floats, LANES):
                store(target, at, load(source, at, ONE))
            start += floats
    return start


@inline
def _probabilities(
    inputs: Inputs, bias: Bias | None, scratch: Scratch, chunk: Chunk, bounded: bool, t: int
) -> None:
    """Fill in each edge's probabilities given ``c[t]``, and those times its weight."""
    layout, schedule, constants = inputs.layout, inputs.schedule, inputs.constants
    kept = t if len(scratch.p) > 1 else 0
    centres, p, shares = scratch.centres[t], scratch.p[kept], scratch.shares[kept]
    tiles.edge_dots(layout, schedule.starts, schedule.sources, inputs.z, chunk, centres, p)
    tiles.softmax(layout, chunk, bias, constants.inverse_tau * tiles.LOG2_E, bounded, p)
    if len(inputs.weights):
        tiles.weigh(layout, chunk, inputs.weights, p, shares)


@step
def _iterate(
    inputs: Inputs, bias: Bias | None, scratch: Scratch, tile: Chunk, bounded: bool, plain: Floats
) -> None:
    """Run all iterations. The tile's rows of ``plain``, needed next, are only prefetched."""
    keep_rolled()
    layout, starts, sources = inputs.layout, inputs.schedule.starts, inputs.schedule.sources
    for t in range(inputs.constants.iterations):
        shares, sums = scratch.shares[t if len(scratch.p) > 1 else 0], scratch.centres[t + 1]
        chunk, base = _chunk_at(inputs, tile, tile.origin), scratch.centres[0]
        while True:
            _probabilities(inputs, bias, scratch, chunk, bounded, t)
            tiles.edge_sums(layout, starts, sources, inputs.z, chunk, shares, base, sums)
            if chunk.end == tile.end:
                break
            chunk, base = _chunk_at(inputs, tile, chunk.end), sums
        tiles.normalize(layout, tile.last - tile.first, sums, scratch.scales[t])
        _fetch_ahead(inputs, tile, t, plain)


@inline
def _fetch_ahead(inputs: Inputs, tile: Chunk, t: int, plain: Floats) -> None:
    """Prefetch one in T of the rows needed next, so that they arrive while this tile computes."""
    layout, schedule, constants = inputs.layout, inputs.schedule, inputs.constants
    edge = tile.end + t
    while edge < min(tile.end + constants.chunk_edges, len(schedule.sources)):
        rows.fetch(layout, inputs.z, item(schedule.sources, edge), layout.row)
        edge += constants.iterations
    position = tile.first + t
    while position < tile.last:
        rows.fetch(layout, plain, item(schedule.nodes, position), inputs.packing.plain_row)
        coming = tiles.later(schedule.nodes, position + tile.last - tile.first)
        rows.fetch(layout, inputs.z, constants.own_offset + coming, layout.row)
        position += constants.iterations


@step
def _reverse(
    inputs: Inputs,
    bias: Bias | None,
    scratch: Scratch,
    tile: Chunk,
    bounded: bool,
    grad: Floats,
    slots: Slots,
    slot_grads: Floats,
) -> None:
    """Take the gradient for a tile's final ``c`` back through all iterations.

    ``grad`` and the slots, needed next, are only prefetched.
    """
    keep_rolled()
    layout, starts, sources = inputs.layout, inputs.schedule.starts, inputs.schedule.sources
    iterations, inverse_tau = inputs.constants.iterations, inputs.constants.inverse_tau
    size = inputs.constants.chunk_edges
    for t in range(iterations - 1, -1, -1):
        later, earlier = scratch.node_grads[t + 1], scratch.node_grads[t]
        p, shares, grads = scratch.p[t], scratch.shares[t], scratch.dot_grads[t]
        nodes = tile.last - tile.first
        tiles.normalize_backward(layout, nodes, scratch.centres[t + 1], scratch.scales[t], later)
        chunk, base = _chunk_at(inputs, tile, tile.origin), scratch.node_grads[iterations + 1]
        while True:
            if _keeps_history(inputs, tile):
                _probabilities(inputs, bias, scratch, chunk, bounded, t)
            tiles.edge_dots(layout, starts, sources, inputs.z, chunk, later, grads)
            tiles.softmax_backward(
                layout, chunk, inverse_tau, p, shares, grads, scratch.weight_grads
            )
            tiles.edge_sums(layout, starts, sources, inputs.z, chunk, grads, base, earlier)
            if chunk.end == tile.end:
                break
            chunk, base = _chunk_at(inputs, tile, chunk.end), earlier
        for edge in range(tile.begin + t, min(tile.end, tile.begin + size), iterations):
            rows.fetch(layout, slot_grads, item(slots.of_edge, edge), layout.row)
        if _keeps_history(inputs, tile):
            _fetch_ahead(inputs, tile, t, grad)


@step
def _scatter(
    inputs: Inputs, bias: Bias | None, scratch: Scratch, tile: Chunk, slots: Slots, out: Floats
) -> None:
    """Add a tile's gradients for z to the slots of its neighbours and of its own nodes.

    The biases' are written here too, where the work between them hides their cache misses.
    """
    layout, starts, iterations = inputs.layout, inputs.schedule.starts, inputs.constants.iterations
    centres, node_grads, block = scratch.centres, scratch.node_grads, layout.block
    for position in range(tile.first, tile.last):
        own = (position - tile.first) * layout.row
        rows.fetch(layout, out, tiles.later(slots.of_position, position + 2), layout.row)
        for edge in range(item(starts, position), item(starts, position + 1)):
            ahead = min(edge + _EDGES_AHEAD, len(slots.of_edge) - 1)
            coming = item(slots.of_edge, ahead)
            at, edge_at = item(slots.of_edge, edge) * layout.row, (edge - tile.origin) * LANES
            for group in range(layout.groups):
                dot_total = zeros(ONE)
                for index in range(layout.depth // len(block)):
                    offset = (group * layout.depth + index * len(block)) * LANES
                    prefetch(out, coming * layout.row + offset, block)
                    total, dot_total = zeros(block), zeros(ONE)
                    for t in range(iterations):
                        share = load(scratch.shares[t, group], edge_at, ONE)
                        total = total + load(node_grads[t + 1], own + offset, block) * share
                        dot_grad = load(scratch.dot_grads[t, group], edge_at, ONE)
                        total = total + load(centres[t], own + offset, block) * dot_grad
                        if bias is not None:
                            dot_total = dot_total + dot_grad
                    store(out, at + offset, total + load(out, at + offset, block))
                if bias is not None:
                    prefetch(bias.grads, tiles.bias_place(bias, ahead, group), ONE)
                    tiles.store_bias_grad(layout, bias, edge, group, dot_total)
        at = item(slots.of_position, position) * layout.row
        for offset in range(0, layout.row, len(block) * LANES):
            total = load(out, at + offset, block)
            for t in range(iterations + 1):
                total = total + load(node_grads[t], own + offset, block)
            store(out, at + offset, total)
