"""The passes of ``gather`` on one thread, a chunk of edges at a time.

With ``g`` the gradient for destination u's sums, and p kept from the forward pass:

    a[v]       = value[v] . g
    g_b[v]     = w[v] p[v] (a[v] - sum over k of p[v] a[v])
    g_w[v]     = sum over k of p[v] a[v]
    g_query[u] = sum over v of g_b[v] key[v] / tau
    g_key[v]   = sum over u of g_b[v] query[u] / tau
    g_value[v] = sum over u of w[v] p[v] g

The last two are plain sums over the reversed edges, so no two threads write to one row.

These passes mostly wait for memory, so rows are read where they lie, and not packed as routing's
are. A *block* is eight floats from each of four channels. Values by edge are *folded*, four
channels to a vector, so that routing's softmax serves here too.
"""

from typing import NamedTuple

from disen_dgl.routing.cpu import tiles
from disen_dgl.routing.cpu.jit import Floats, Ints, inline, kernel, step
from disen_dgl.routing.cpu.layout import Layout
from disen_dgl.routing.cpu.schedule import Schedule
from disen_dgl.routing.cpu.simd import (
    FOUR,
    LANES,
    ONE,
    folded_sums,
    item,
    keep_above,
    load,
    load_four,
    load_half,
    load_spread,
    prefetch,
    store,
    store_four,
    store_half,
    zeros,
)
from disen_dgl.routing.cpu.tiles import Chunk

GROUP = len(FOUR)  # channels
BLOCK = GROUP * LANES  # floats
_NODES_AHEAD, _EDGES_AHEAD = 16, 64  # how early their rows are prefetched


class Blocks(NamedTuple):
    """How a row is cut. A channel's last vector may overlap the one before."""

    row: int  # floats
    per_group: int
    starts: Ints  # (blocks, 4): where each vector lies in the row
    used: Floats  # (blocks, 32): 0 for a float that another vector covers too, otherwise 1


class Terms(NamedTuple):
    """``out[u] = scale * sum over v of share[v] * rows[v]``, plus ``out[u]`` if ``adds``."""

    blocks: Blocks
    rows: Floats
    out: Floats  # empty if they are not needed
    scale: float
    adds: bool


class Dots(NamedTuple):
    """``rows[v] . own[u]``, in each channel."""

    blocks: Blocks
    rows: Floats
    own: Floats  # empty if they are not needed


class Edges(NamedTuple):
    """Values by edge id: (edges, 4 x groups), or one weight. Each may be empty."""

    factors: Floats  # the biases, or in a pass without a softmax what stands for p
    weights: Floats
    found: Floats  # for p, or in the backward pass g_b
    weight_grads: Floats


class Scratch(NamedTuple):
    """One thread's working memory: first by node of a tile, then by edge of a chunk."""

    own: Floats
    sums: Floats
    p: Floats  # all ones at first, which is right for one channel
    shares: Floats  # without weights, the same array as p
    grads: Floats
    weight_grads: Floats  # empty unless they are needed


@kernel
def walk(
    schedule: Schedule,
    layout: Layout,
    dots: Dots,
    terms: Terms,
    edges: Edges,
    scratch: Scratch,
    tau: float,
    backward: bool,
    chunk_edges: int,
    first: int,
    stop: int,
) -> None:
    """Turn ``dots`` into shares, and add up ``terms``, for positions ``first`` to ``stop``.

    The shares are w p, or in the ``backward`` pass g_b.
    """
    own, sums, p, shares, grads, weight_grads = scratch
    has_softmax = len(dots.own) > 0 and not backward
    while first < stop:
        tile = tiles.tile_at(schedule.starts, first, stop, chunk_edges)
        if len(dots.own):
            _read_rows(dots.blocks, schedule.nodes, tile, dots.own, own)
        if terms.adds:
            _read_rows(terms.blocks, schedule.nodes, tile, terms.out, sums)
        for begin in range(tile.begin, max(tile.end, tile.begin + 1), chunk_edges):
            chunk = Chunk(first, tile.last, begin, begin, min(begin + chunk_edges, tile.end))
            if len(edges.factors):  # a bias gets into both halves of a folded dot
                _read_edges(schedule, chunk, edges.factors, tau / 2 if has_softmax else 1.0, p)
            if len(dots.own):
                biased = has_softmax and len(edges.factors) > 0
                _dots(schedule, chunk, dots, own, biased, grads if backward else p)
            if has_softmax:
                bounded = tiles.are_bounded(layout, chunk, 1 / tau, p)
                tiles.softmax(layout, chunk, None, tiles.LOG2_E / tau, bounded, p)
            if len(edges.weights):
                _weigh(schedule, chunk, edges.weights, p, shares)
            if backward:
                weight_grads[:] = 0
                tiles.softmax_backward(layout, chunk, 1.0, p, shares, grads, weight_grads)
                for edge in range(chunk.end - begin if len(weight_grads) else 0):
                    edges.weight_grads[schedule.edge_ids[begin + edge]] = weight_grads[edge * LANES]
            if len(edges.found):
                _write_edges(schedule, chunk, grads if backward else p, edges.found)
            if len(terms.out):
                adds = terms.adds or begin > tile.begin
                _sums(schedule, chunk, terms, grads if backward else shares, adds, sums)
        if len(terms.out):
            _write_rows(terms.blocks, schedule.nodes, tile, sums, terms.out)
        first = tile.last


@inline
def _starts(blocks: Blocks, block: int) -> tuple[int, int, int, int]:
    starts, at = blocks.starts, block * GROUP
    return item(starts, at), item(starts, at + 1), item(starts, at + 2), item(starts, at + 3)


@inline
def _fetch(blocks: Blocks, block: int, rows: Floats, numbers: Ints, place: int) -> None:
    """Prefetch as much of a coming row as a block reads of the present one."""
    prefetch(rows, tiles.later(numbers, place) * blocks.row + min(block * BLOCK, blocks.row), FOUR)


@step
def _read_rows(blocks: Blocks, nodes: Ints, tile: Chunk, rows: Floats, out: Floats) -> None:
    at = 0
    for position in range(tile.first, tile.last):
        for block in range(len(blocks.starts)):
            _fetch(blocks, block, rows, nodes, position + _NODES_AHEAD)
            values = load_four(rows, item(nodes, position) * blocks.row, _starts(blocks, block))
            store(out, at, values)
            at += BLOCK


@step
def _write_rows(blocks: Blocks, nodes: Ints, tile: Chunk, values: Floats, rows: Floats) -> None:
    at = 0
    for position in range(tile.first, tile.last):
        for block in range(len(blocks.starts)):
            _fetch(blocks, block, rows, nodes, position + _NODES_AHEAD)
            start = item(nodes, position) * blocks.row
            store_four(rows, start, _starts(blocks, block), load(values, at, FOUR))
            at += BLOCK


@step
def _read_edges(schedule: Schedule, chunk: Chunk, kept: Floats, scale: float, out: Floats) -> None:
    for group in range(len(out)):
        row = out[group]
        for edge in range(chunk.begin, chunk.end):
            coming = tiles.later(schedule.edge_ids, edge + _EDGES_AHEAD)
            prefetch(kept, coming * kept.shape[1] + group * GROUP, ONE)
            value = load_half(kept, item(schedule.edge_ids, edge) * kept.shape[1] + group * GROUP)
            store(row, (edge - chunk.begin) * LANES, value * scale)


@step
def _write_edges(schedule: Schedule, chunk: Chunk, values: Floats, kept: Floats) -> None:
    for group in range(len(values)):
        row = values[group]
        for edge in range(chunk.begin, chunk.end):
            coming = tiles.later(schedule.edge_ids, edge + _EDGES_AHEAD)
            prefetch(kept, coming * kept.shape[1] + group * GROUP, ONE)
            value = load(row, (edge - chunk.begin) * LANES, ONE)
            store_half(kept, item(schedule.edge_ids, edge) * kept.shape[1] + group * GROUP, value)


@step
def _weigh(schedule: Schedule, chunk: Chunk, weights: Floats, p: Floats, shares: Floats) -> None:
    for group in range(len(p)):
        for edge in range(chunk.begin, chunk.end):
            at, weight = (edge - chunk.begin) * LANES, item(weights, item(schedule.edge_ids, edge))
            store(shares[group], at, load(p[group], at, ONE) * weight)


@step
def _dots(
    schedule: Schedule, chunk: Chunk, dots: Dots, own: Floats, adds: bool, out: Floats
) -> None:
    blocks, rows, count = dots.blocks, dots.rows, len(dots.blocks.starts)
    for block in range(count):
        row, starts = out[block // blocks.per_group], _starts(blocks, block)
        goes_on, begin = adds or block % blocks.per_group > 0, chunk.begin
        for position in range(chunk.first, chunk.last):
            end = min(item(schedule.starts, position + 1), chunk.end)
            held = load(own, ((position - chunk.first) * count + block) * BLOCK, FOUR)
            held = keep_above(held, load(blocks.used, block * BLOCK, FOUR), 0)
            for edge in range(begin, end):
                _fetch(blocks, block, rows, schedule.sources, edge + _EDGES_AHEAD)
                neighbour = load_four(rows, item(schedule.sources, edge) * blocks.row, starts)
                at, value = (edge - chunk.begin) * LANES, folded_sums(neighbour * held)
                store(row, at, value + load(row, at, ONE) if goes_on else value)
            begin = end


@step
def _sums(
    schedule: Schedule, chunk: Chunk, terms: Terms, shares: Floats, adds: bool, out: Floats
) -> None:
    blocks, rows, count = terms.blocks, terms.rows, len(terms.blocks.starts)
    for block in range(count):
        share, starts = shares[block // blocks.per_group], _starts(blocks, block)
        begin = chunk.begin
        for position in range(chunk.first, chunk.last):
            end = min(item(schedule.starts, position + 1), chunk.end)
            total = zeros(FOUR)
            for edge in range(begin, end):
                _fetch(blocks, block, rows, schedule.sources, edge + _EDGES_AHEAD)
                neighbour = load_four(rows, item(schedule.sources, edge) * blocks.row, starts)
                total = total + neighbour * load_spread(share, (edge - chunk.begin) * LANES)
            at, total = ((position - chunk.first) * count + block) * BLOCK, total * terms.scale
            store(out, at, total + load(out, at, FOUR) if adds else total)
            begin = end
