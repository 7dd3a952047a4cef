"""Operations on one packed row, which is given as a flat array and an offset into it."""

from disen_dgl.routing.cpu.jit import Floats, inline
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.simd import (
    EIGHT,
    LANES,
    ONE,
    Run,
    add_halves,
    dot,
    keep_above,
    load,
    load_columns,
    prefetch,
    sqrt,
    store,
    store_columns,
    zeros,
)
from disen_dgl.routing.spec import ZERO_LENGTH


@inline
def pack(layout: Layout, packing: Packing, plain: Floats, node: int, out: Floats, at: int) -> None:
    """Pack row ``node`` of ``plain``."""
    start = node * packing.plain_row
    for group in range(layout.groups):
        base = at + group * layout.depth * LANES
        used = load(packing.used, group * LANES, ONE)
        for tile in range(packing.transposed // LANES):
            columns = load_columns(plain, start + tile * LANES, packing.lane_starts[group])
            store(out, base + tile * LANES * LANES, keep_above(columns, used, 0))
        for vector in range(packing.transposed, layout.depth):
            store(out, base + vector * LANES, zeros(ONE))
    source, target = plain[start:], out[at:]
    for index in range(len(packing.rest_plain)):
        target[packing.rest_packed[index]] = source[packing.rest_plain[index]]


@inline
def unpack(
    layout: Layout, packing: Packing, packed: Floats, at: int, plain: Floats, node: int
) -> None:
    """Write a packed row as row ``node`` of ``plain``."""
    start = node * packing.plain_row
    for group in range(layout.groups):
        base = at + group * layout.depth * LANES
        for tile in range(packing.transposed // LANES):
            columns = load(packed, base + tile * LANES * LANES, EIGHT)
            store_columns(plain, start + tile * LANES, packing.lane_starts[group], columns)
    source, target = packed[at:], plain[start:]
    for index in range(len(packing.rest_plain)):
        target[packing.rest_plain[index]] = source[packing.rest_packed[index]]


@inline
def copy(layout: Layout, source: Floats, source_at: int, out: Floats, at: int) -> None:
    size = len(layout.block) * LANES
    for block in range(layout.row // size):
        store(out, at + block * size, load(source, source_at + block * size, layout.block))


@inline
def add(layout: Layout, source: Floats, source_at: int, out: Floats, at: int) -> None:
    size = len(layout.block) * LANES
    for block in range(layout.row // size):
        total = load(source, source_at + block * size, layout.block)
        store(out, at + block * size, total + load(out, at + block * size, layout.block))


@inline
def fetch(layout: Layout, array: Floats, row: int, floats: int) -> None:
    """Start to bring a row of so many floats into the cache."""
    size = len(layout.block) * LANES
    for block in range((floats + size - 1) // size):
        prefetch(array, row * floats + block * size, layout.block)


@inline
def group_dot(layout: Layout, left: Floats, left_at: int, right: Floats, right_at: int) -> Run:
    """Return the dot products of one group's channels."""
    total = zeros(ONE)
    for block in range(layout.depth // len(layout.block)):
        offset = block * len(layout.block) * LANES
        values = load(left, left_at + offset, layout.block)
        total = total + dot(values, load(right, right_at + offset, layout.block))
    return add_halves(total) if layout.folded else total


@inline
def inverse_length(square: Run) -> Run:
    return keep_above(1 / sqrt(square), square, ZERO_LENGTH**2)


@inline
def scale_group(layout: Layout, values: Floats, at: int, scale: Run) -> None:
    for block in range(layout.depth // len(layout.block)):
        offset = at + block * len(layout.block) * LANES
        store(values, offset, load(values, offset, layout.block) * scale)


@inline
def unit_backward(
    layout: Layout, unit: Floats, unit_at: int, scale: Run, grad: Floats, at: int
) -> None:
    """Turn one group's gradient for ``unit = x * scale``, of length 1, into that for x."""
    along = group_dot(layout, unit, unit_at, grad, at)
    for block in range(layout.depth // len(layout.block)):
        offset = block * len(layout.block) * LANES
        radial = load(unit, unit_at + offset, layout.block) * along
        store(grad, at + offset, (load(grad, at + offset, layout.block) - radial) * scale)
