"""The steps of routing and of its derivative on a tile of nodes. Gathering shares the softmax.

A *tile* is a few consecutive positions whose neighbours fit in the first-level cache, or
one node with more neighbours than that, whose edges are then taken a *chunk* at a time.
Each step loops over a whole chunk, so that no node waits for its own previous result.
An edge's *shares* are its probabilities times its weight.

Values by edge lie in arrays of shape (groups, 8 x edges of the tile). Steps on them take
four edges at once, and may run up to three edges past the end, into padding.
"""

import math
from typing import NamedTuple

from disen_dgl.routing.cpu import rows
from disen_dgl.routing.cpu.jit import Floats, Ints, inline, step
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.schedule import NODE_COST, Slots
from disen_dgl.routing.cpu.simd import (
    FOUR,
    LANES,
    ONE,
    Run,
    add_halves,
    all_below,
    dot,
    exp2,
    item,
    keep_above,
    lane_max,
    lane_sum,
    load,
    load_lanes,
    load_spread,
    maximum,
    reciprocal,
    store,
    store_lanes,
    zeros,
)

LOG2_E = math.log2(math.e)
LARGEST_PLAIN_SCORE = 30  # exp of this, and of its negative, is safe in float32
EDGES_AT_ONCE = len(FOUR)
_WIDE = EDGES_AT_ONCE * LANES
# A probability below 2 ** this is zero. That keeps clear of slow subnormal numbers.
_LOWEST_EXPONENT = -100
_FAR_BELOW_ANY_SCORE = -1e30


class Chunk(NamedTuple):
    first: int  # the tile's positions
    last: int
    origin: int  # the tile's first edge
    begin: int  # the chunk's edges
    end: int


class Bias(NamedTuple):
    """The edges' biases, which are read where the caller has them: (edges, K), by edge id.

    Without any, a pass takes None in place of this, and Numba compiles none of their code.
    """

    values: Floats
    grads: Floats  # empty in the forward pass
    edge_ids: Ints  # by edge, in walking order
    packed: Floats  # in routing, one thread's copy of a tile's, as ``add_bias`` lays them out
    tau: float


@inline
def tile_at(starts: Ints, first: int, stop: int, chunk_edges: int) -> Chunk:
    """Return the tile that begins at position ``first``, with all of its edges."""
    origin, last = item(starts, first), first + 1
    while last < stop:
        if item(starts, last + 1) - origin + NODE_COST * (last + 1 - first) > chunk_edges:
            break
        last += 1
    return Chunk(first, last, origin, origin, item(starts, last))


@inline
def later(numbers: Ints, place: int) -> int:
    """Return ``numbers[place]``, or past the end the last one: what to prefetch."""
    number: int = item(numbers, min(place, len(numbers) - 1))
    return number


@step
def pack(
    layout: Layout, packing: Packing, nodes: Ints, tile: Chunk, plain: Floats, out: Floats
) -> None:
    """Pack the rows that the tile's nodes have in ``plain``."""
    for position in range(tile.first, tile.last):
        at = (position - tile.first) * layout.row
        rows.pack(layout, packing, plain, item(nodes, position), out, at)


@step
def unpack(
    layout: Layout, packing: Packing, nodes: Ints, tile: Chunk, packed: Floats, plain: Floats
) -> None:
    """Write the tile's packed rows as its nodes' rows of ``plain``."""
    for position in range(tile.first, tile.last):
        at = (position - tile.first) * layout.row
        rows.unpack(layout, packing, packed, at, plain, item(nodes, position))


@inline
def clear_slots(layout: Layout, slots: Slots, tile: Chunk, grads: Floats) -> None:
    """Clear the slots that this tile is the first to touch. They are then in the cache for it."""
    begin, end = item(slots.starts, tile.first), item(slots.starts, tile.last)
    for at in range(begin * layout.row, end * layout.row, len(layout.block) * LANES):
        store(grads, at, zeros(layout.block))


@step
def edge_dots(
    layout: Layout, starts: Ints, sources: Ints, z: Floats, chunk: Chunk, own: Floats, out: Floats
) -> None:
    """``out[e] = z[source of e] . own[destination of e]``, for each channel."""
    for group in range(layout.groups):
        dots = out[group]
        for block in range(layout.depth // len(layout.block)):
            offset = (group * layout.depth + block * len(layout.block)) * LANES
            begin = chunk.begin
            for position in range(chunk.first, chunk.last):
                end = min(item(starts, position + 1), chunk.end)
                held = load(own, (position - chunk.first) * layout.row + offset, layout.block)
                for edge in range(begin, end):
                    at = (edge - chunk.origin) * LANES
                    value = dot(
                        load(z, item(sources, edge) * layout.row + offset, layout.block), held
                    )
                    store(dots, at, value + load(dots, at, ONE) if block else value)
                begin = end


@step
def edge_sums(
    layout: Layout,
    starts: Ints,
    sources: Ints,
    z: Floats,
    chunk: Chunk,
    shares: Floats,
    base: Floats,
    out: Floats,
) -> None:
    """``out[u] = base[u] + sum of shares[e] * z[source of e]`` over u's edges."""
    for group in range(layout.groups):
        share = shares[group]
        for block in range(layout.depth // len(layout.block)):
            offset = (group * layout.depth + block * len(layout.block)) * LANES
            begin = chunk.begin
            for position in range(chunk.first, chunk.last):
                end = min(item(starts, position + 1), chunk.end)
                total = zeros(layout.block)
                for edge in range(begin, end):
                    neighbour = load(z, item(sources, edge) * layout.row + offset, layout.block)
                    total = total + neighbour * load(share, (edge - chunk.origin) * LANES, ONE)
                at = (position - chunk.first) * layout.row + offset
                store(out, at, total + load(base, at, layout.block))
                begin = end


@step
def add_bias(layout: Layout, chunk: Chunk, bias: Bias, dots: Floats) -> None:
    """``dots[e] += tau * bias[e]``. A folded row gets it in its first half only."""
    for group in range(layout.groups):
        row, lanes = dots[group], load(layout.counted, group * LANES, ONE)
        # The biases lie far apart, and the shorter this loop, the more cache misses overlap.
        for edge in range(chunk.begin, chunk.end):
            at = (edge - chunk.origin) * LANES
            term = load_lanes(bias.values, bias_place(bias, edge, group), lanes)
            store(row, at, load(row, at, ONE) + term * bias.tau)


@inline
def bias_place(bias: Bias, edge: int, group: int) -> int:
    """Return where a group of an edge's channels lies in the biases, and in their gradients."""
    place: int = item(bias.edge_ids, edge) * bias.values.shape[1] + group * LANES
    return place


@inline
def store_bias_grad(layout: Layout, bias: Bias, edge: int, group: int, dot_grad: Run) -> None:
    lanes = load(layout.counted, group * LANES, ONE)
    store_lanes(bias.grads, bias_place(bias, edge, group), lanes, dot_grad * bias.tau)


@step
def are_bounded(layout: Layout, chunk: Chunk, inverse_tau: float, dots: Floats) -> bool:
    """Return whether a chunk's scores are all safe to take the exp of."""
    begin, end = (chunk.begin - chunk.origin) * LANES, (chunk.end - chunk.origin) * LANES
    largest = zeros(FOUR)
    for group in range(layout.groups):
        store(dots[group], end, zeros(FOUR))  # the padding must not count
        for at in range(begin, end, _WIDE):
            score = load(dots[group], at, FOUR) * inverse_tau
            largest = maximum(score * score, largest)
    limit = LARGEST_PLAIN_SCORE / 2 if layout.folded else LARGEST_PLAIN_SCORE
    return bool(all_below(largest, limit * limit))


@step
def softmax(
    layout: Layout, chunk: Chunk, bias: Bias | None, scale: float, bounded: bool, values: Floats
) -> None:
    """Replace each edge's dots by ``2 ** (scale * (dot + bias.packed))``, over their sum."""
    begin = (chunk.begin - chunk.origin) * LANES
    quads = (chunk.end - chunk.begin + EDGES_AT_ONCE - 1) // EDGES_AT_ONCE
    if bounded:
        for group in range(layout.groups):
            row = values[group]
            for quad in range(quads):
                at = begin + quad * _WIDE
                score = load(row, at, FOUR)
                if bias is not None:
                    score = score + load(bias.packed[group], at, FOUR)
                store(row, at, exp2((add_halves(score) if layout.folded else score) * scale))
    else:
        for quad in range(quads):
            at = begin + quad * _WIDE
            top = zeros(FOUR) + _FAR_BELOW_ANY_SCORE
            for group in range(layout.groups):
                score = load(values[group], at, FOUR)
                if bias is not None:
                    score = score + load(bias.packed[group], at, FOUR)
                store(values[group], at, add_halves(score) if layout.folded else score)
                padding = (1 - load(layout.counted, group * LANES, ONE)) * _FAR_BELOW_ANY_SCORE
                top = maximum(top, load(values[group], at, FOUR) + padding)
            top = lane_max(top)
            for group in range(layout.groups):
                # Padding's score of 0 may lie above the top; any finite value will do there.
                below = maximum(0, top - load(values[group], at, FOUR))
                power = exp2(maximum(_LOWEST_EXPONENT, below * -scale))
                store(values[group], at, keep_above(power, below * -scale, _LOWEST_EXPONENT))
    for quad in range(quads):
        at = begin + quad * _WIDE
        total = load(values, at, FOUR) * load(layout.counted, 0, ONE)
        for group in range(1, layout.groups):
            total = total + load(values[group], at, FOUR) * load(layout.counted, group * LANES, ONE)
        inverse = reciprocal(lane_sum(total))
        for group in range(layout.groups):
            store(values[group], at, load(values[group], at, FOUR) * inverse)


@step
def weigh(layout: Layout, chunk: Chunk, weights: Floats, p: Floats, shares: Floats) -> None:
    """``shares[e] = weights[e] * p[e]``."""
    for group in range(layout.groups):
        for edge in range(chunk.begin, chunk.end, EDGES_AT_ONCE):
            at = (edge - chunk.origin) * LANES
            store(shares[group], at, load(p[group], at, FOUR) * load_spread(weights, edge))


@step
def softmax_backward(
    layout: Layout,
    chunk: Chunk,
    inverse_tau: float,
    p: Floats,
    shares: Floats,
    grads: Floats,
    weight_grads: Floats,
) -> None:
    """Turn the gradient for each edge's shares into that for its dot products and weight."""
    begin = (chunk.begin - chunk.origin) * LANES
    for quad in range((chunk.end - chunk.begin + EDGES_AT_ONCE - 1) // EDGES_AT_ONCE):
        at = begin + quad * _WIDE
        total = load(p, at, FOUR) * load(grads, at, FOUR)
        for group in range(1, layout.groups):
            total = total + load(p[group], at, FOUR) * load(grads[group], at, FOUR)
        mean = lane_sum(total)  # this adds a folded row's halves too; padding has 0
        for group in range(layout.groups):
            grad = load(grads[group], at, FOUR)
            centred = (add_halves(grad) if layout.folded else grad) - mean
            store(grads[group], at, centred * (load(shares[group], at, FOUR) * inverse_tau))
        if len(weight_grads):
            store(weight_grads, at, load(weight_grads, at, FOUR) + mean)


@step
def normalize(layout: Layout, nodes: int, sums: Floats, scales: Floats) -> None:
    """Scale each channel of ``sums`` to length 1, and keep the scales that did it."""
    span = layout.depth * LANES
    for group in range(nodes * layout.groups):
        square = rows.group_dot(layout, sums, group * span, sums, group * span)
        store(scales, group * LANES, rows.inverse_length(square))
    for group in range(nodes * layout.groups):
        rows.scale_group(layout, sums, group * span, load(scales, group * LANES, ONE))


@step
def normalize_backward(
    layout: Layout, nodes: int, centres: Floats, scales: Floats, grads: Floats
) -> None:
    span = layout.depth * LANES
    for group in range(nodes * layout.groups):
        scale = load(scales, group * LANES, ONE)
        rows.unit_backward(layout, centres, group * span, scale, grads, group * span)
