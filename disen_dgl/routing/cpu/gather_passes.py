"""The forward and backward passes of ``gather`` on one thread, a chunk of edges at a time.

The backward pass recomputes p, unless there are biases. Reading those again, by edge id, would
take longer than keeping p, which is no larger than they are.

With ``g`` the gradient for destination u's sums:

    a[v]       = value[v] . g
    g_dot[v]   = w[v] p[v] (a[v] - sum over k of p[v] a[v]) / tau
    g_query[u] = sum over v of g_dot[v] key[v]
    g_key[v]  += g_dot[v] query[u]
    g_value[v] += w[v] p[v] g
    g_b[v]     = tau g_dot[v]
    g_w[v]     = sum over k of p[v] a[v]
"""

from typing import NamedTuple

from disen_dgl.routing.cpu import tiles
from disen_dgl.routing.cpu.jit import Floats, Ints, inline, kernel, step
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.schedule import Schedule, Slots
from disen_dgl.routing.cpu.simd import (
    LANES,
    ONE,
    add_halves,
    item,
    load,
    load_lanes,
    prefetch,
    store,
    store_lanes,
    zeros,
)
from disen_dgl.routing.cpu.tiles import Bias, Chunk

CHUNK_EDGES = 128


class Rows(NamedTuple):
    """The sources' packed keys or values."""

    layout: Layout
    packing: Packing
    floats: Floats


class Inputs(NamedTuple):
    schedule: Schedule
    keys: Rows
    values: Rows
    queries: Floats  # not packed; empty if there is one channel, whose p is always 1
    weights: Floats  # in walking order; empty without weights
    kept_p: Floats  # (edges, K) in walking order; empty without biases or a backward pass
    inverse_tau: float


class Scratch(NamedTuple):
    """One thread's working memory: first by node of a tile, then by edge of a chunk."""

    queries: Floats
    sums: Floats  # in the backward pass, their gradients
    query_grads: Floats
    zeros: Floats
    p: Floats
    shares: Floats  # without weights, the same array as p
    dot_grads: Floats
    weight_grads: Floats  # empty unless they are needed


class Gradients(NamedTuple):
    keys: Floats  # by slot
    values: Floats  # by slot
    queries: Floats
    weights: Floats  # by edge id


@kernel
def forward(
    inputs: Inputs, bias: Bias | None, scratch: Scratch, first: int, stop: int, out: Floats
) -> None:
    """Write the sums of the positions from ``first`` to ``stop``."""
    nodes, starts, sources, _ = inputs.schedule
    layout, packing, values = inputs.values
    while first < stop:
        tile, base = tiles.tile_at(starts, first, stop, CHUNK_EDGES), scratch.zeros
        for begin in range(tile.begin, max(tile.end, tile.begin + 1), CHUNK_EDGES):
            chunk = Chunk(first, tile.last, begin, begin, min(begin + CHUNK_EDGES, tile.end))
            _probabilities(inputs, bias, scratch, chunk)
            if bias is not None and len(inputs.kept_p):
                _keep(layout, chunk, scratch.p, inputs.kept_p)
            shares, sums = scratch.shares, scratch.sums
            tiles.edge_sums(layout, starts, sources, values, chunk, shares, base, sums)
            base = sums
        tiles.unpack(layout, packing, nodes, tile, scratch.sums, out)
        first = tile.last


@kernel
def backward(
    inputs: Inputs,
    bias: Bias | None,
    scratch: Scratch,
    first: int,
    stop: int,
    grad: Floats,
    slots: Slots,
    out: Gradients,
) -> None:
    """Take ``grad`` back through the positions from ``first`` to ``stop``."""
    nodes, starts, sources, edge_ids = inputs.schedule
    key_layout, key_packing, keys = inputs.keys
    layout, packing, values = inputs.values
    queries, sum_grads, query_grads, _, p, shares, dot_grads, weight_grads = scratch
    while first < stop:
        tile, base = tiles.tile_at(starts, first, stop, CHUNK_EDGES), scratch.zeros
        tiles.pack(layout, packing, nodes, tile, grad, sum_grads)
        tiles.clear_slots(layout, slots, tile, out.values)
        if len(inputs.queries):
            tiles.clear_slots(key_layout, slots, tile, out.keys)
        for begin in range(tile.begin, max(tile.end, tile.begin + 1), CHUNK_EDGES):
            chunk = Chunk(first, tile.last, begin, begin, min(begin + CHUNK_EDGES, tile.end))
            if bias is None:
                _probabilities(inputs, None, scratch, chunk)
            else:
                tiles.pack(key_layout, key_packing, nodes, chunk, inputs.queries, queries)
                _recall(layout, chunk, inputs.kept_p, p)
                if len(inputs.weights):
                    tiles.weigh(layout, chunk, inputs.weights, p, shares)
            _scatter(layout, starts, slots, chunk, shares, sum_grads, out.values, bias)
            weighted_edges = chunk.end - begin if len(weight_grads) else 0
            for edge in range(weighted_edges):
                store(weight_grads, edge * LANES, zeros(ONE))
            if len(inputs.queries) or weighted_edges:
                tiles.edge_dots(layout, starts, sources, values, chunk, sum_grads, dot_grads)
                tiles.softmax_backward(
                    layout, chunk, inputs.inverse_tau, p, shares, dot_grads, weight_grads
                )
            for edge in range(weighted_edges):
                out.weights[edge_ids[begin + edge]] = weight_grads[edge * LANES]
            if bias is not None:
                _store_bias_grads(layout, chunk, bias, dot_grads)
            if len(inputs.queries):
                _scatter(key_layout, starts, slots, chunk, dot_grads, queries, out.keys, None)
                tiles.edge_sums(
                    key_layout, starts, sources, keys, chunk, dot_grads, base, query_grads
                )
                base = query_grads
        if len(inputs.queries):
            tiles.unpack(key_layout, key_packing, nodes, tile, query_grads, out.queries)
        first = tile.last


@inline
def _probabilities(inputs: Inputs, bias: Bias | None, scratch: Scratch, chunk: Chunk) -> None:
    """Fill in the tile's queries, and the chunk's probabilities and shares."""
    nodes, starts, sources, _ = inputs.schedule
    layout, packing, keys = inputs.keys
    if len(inputs.queries):
        tiles.pack(layout, packing, nodes, chunk, inputs.queries, scratch.queries)
        tiles.edge_dots(layout, starts, sources, keys, chunk, scratch.queries, scratch.p)
        if bias is not None:
            tiles.add_bias(layout, chunk, bias, scratch.p)
        bounded = tiles.are_bounded(layout, chunk, inputs.inverse_tau, scratch.p)
        tiles.softmax(layout, chunk, None, inputs.inverse_tau * tiles.LOG2_E, bounded, scratch.p)
    if len(inputs.weights):
        tiles.weigh(layout, chunk, inputs.weights, scratch.p, scratch.shares)


@step
def _keep(layout: Layout, chunk: Chunk, p: Floats, kept: Floats) -> None:
    for group in range(layout.groups):
        row, lanes = p[group], load(layout.counted, group * LANES, ONE)
        for edge in range(chunk.begin, chunk.end):
            value = load(row, (edge - chunk.origin) * LANES, ONE)
            store_lanes(kept, edge * kept.shape[1] + group * LANES, lanes, value)


@step
def _recall(layout: Layout, chunk: Chunk, kept: Floats, p: Floats) -> None:
    for group in range(layout.groups):
        row, lanes = p[group], load(layout.counted, group * LANES, ONE)
        for edge in range(chunk.begin, chunk.end):
            value = load_lanes(kept, edge * kept.shape[1] + group * LANES, lanes)
            store(row, (edge - chunk.origin) * LANES, add_halves(value) if layout.folded else value)


@step
def _store_bias_grads(layout: Layout, chunk: Chunk, bias: Bias, dot_grads: Floats) -> None:
    for group in range(layout.groups):
        for edge in range(chunk.begin, chunk.end):
            dot_grad = load(dot_grads[group], (edge - chunk.origin) * LANES, ONE)
            tiles.store_bias_grad(layout, bias, edge, group, dot_grad)


@step
def _scatter(
    layout: Layout,
    starts: Ints,
    slots: Slots,
    chunk: Chunk,
    shares: Floats,
    own: Floats,
    out: Floats,
    bias: Bias | None,
) -> None:
    """``out[slot of e] += shares[e] * own[destination of e]``.

    It also prefetches the rows for the biases' gradients, which lie far apart.
    """
    for group in range(layout.groups):
        share = shares[group]
        for block in range(layout.depth // len(layout.block)):
            offset = (group * layout.depth + block * len(layout.block)) * LANES
            begin = chunk.begin
            for position in range(chunk.first, chunk.last):
                end = min(item(starts, position + 1), chunk.end)
                held = load(own, (position - chunk.first) * layout.row + offset, layout.block)
                for edge in range(begin, end):
                    if bias is not None:
                        prefetch(bias.grads, tiles.bias_place(bias, edge, group), ONE)
                    at = item(slots.of_edge, edge) * layout.row + offset
                    term = held * load(share, (edge - chunk.origin) * LANES, ONE)
                    store(out, at, term + load(out, at, layout.block))
                begin = end
