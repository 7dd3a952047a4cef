"""The passes over nodes before and after routing, with the layers' ReLU and normalisation."""

from disen_dgl.routing.cpu import rows
from disen_dgl.routing.cpu.jit import Floats, kernel
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.schedule import Slots
from disen_dgl.routing.cpu.simd import (
    LANES,
    ONE,
    keep_above,
    lane_max,
    load,
    maximum,
    store,
    zeros,
)

_ROWS_AHEAD = 6  # how early a row's slots are prefetched


@kernel
def pack_input(
    layout: Layout,
    packing: Packing,
    relu: bool,
    normalize: bool,
    plain: Floats,
    z: Floats,
    scales: Floats,
    largest_square: Floats,
) -> None:
    """Fill ``z``, the scales that normalised it, and its largest squared channel length."""
    span = layout.depth * LANES
    largest = zeros(ONE)
    for node in range(len(z) // layout.row):
        rows.pack(layout, packing, plain, node, z, node * layout.row)
        for group in range(node * layout.groups, (node + 1) * layout.groups):
            if relu:
                for at in range(group * span, (group + 1) * span, len(layout.block) * LANES):
                    store(z, at, maximum(0, load(z, at, layout.block)))
            square = rows.group_dot(layout, z, group * span, z, group * span)
            if normalize:
                scale = rows.inverse_length(square)
                store(scales, group * LANES, scale)
                rows.scale_group(layout, z, group * span, scale)
                square = square * scale * scale
            largest = maximum(square, largest)
    store(largest_square, 0, lane_max(largest))


@kernel
def unpack_gradient(
    layout: Layout,
    packing: Packing,
    relu: bool,
    normalize: bool,
    slots: Slots,
    slot_grads: Floats,
    first_row: int,
    z: Floats,
    scales: Floats,
    plain: Floats,
) -> None:
    """Add up the threads' gradients for the rows ``z``, and undo ``pack_input``."""
    span = layout.depth * LANES
    for node in range(len(z) // layout.row):
        coming = slots.first[min(first_row + node + _ROWS_AHEAD, len(slots.first) - 1)]
        while coming >= 0:
            rows.fetch(layout, slot_grads, coming, layout.row)
            coming = slots.following[coming]
        slot = slots.first[first_row + node]
        if slot < 0:
            plain[node * packing.plain_row : (node + 1) * packing.plain_row] = 0
            continue
        at = slot * layout.row
        while slots.following[slot] >= 0:
            slot = slots.following[slot]
            rows.add(layout, slot_grads, slot * layout.row, slot_grads, at)
        if normalize:
            for group in range(layout.groups):
                index = node * layout.groups + group
                scale = load(scales, index * LANES, ONE)
                rows.unit_backward(layout, z, index * span, scale, slot_grads, at + group * span)
        if relu:
            for offset in range(0, layout.row, len(layout.block) * LANES):
                active = load(z, node * layout.row + offset, layout.block)
                grad = load(slot_grads, at + offset, layout.block)
                store(slot_grads, at + offset, keep_above(grad, active, 0))
        rows.unpack(layout, packing, slot_grads, at, plain, node)
