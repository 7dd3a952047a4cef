"""How a node's (K, d) channels are packed into vectors: a lane is a channel.

A packed *row* is ``groups`` runs of ``depth`` vectors. Vector j of a group holds
coordinate j of eight channels, so a dot product needs no sums across lanes. With four
channels or fewer the row is *folded*: lanes 4 to 7 hold the second half of each channel.
"""

import functools
from typing import NamedTuple

import numpy as np

from disen_dgl.routing.cpu.jit import Floats, Ints, register_lanes
from disen_dgl.routing.cpu.simd import LANES, Length

# The kernel holds one block of a group in registers: 16 of a vector each, or with AVX-512 32 of
# two. It is compiled for each of these sizes when first needed; earlier ones win ties.
_BLOCK_SIZES = (8, 12, 10, 4, 16, 24) if register_lanes() == 16 else (8, 12, 10, 6, 4)


class Layout(NamedTuple):
    block: Length
    groups: int
    depth: int
    row: int  # floats in a packed row
    folded: bool
    counted: Floats  # by lane: 1 in each channel's first lane, otherwise 0


class Packing(NamedTuple):
    """Where a plain (K, d) row's floats go: most by 8 x 8 transposes, the rest one by one."""

    plain_row: int
    transposed: int  # how many vectors of each group the transposes fill
    lane_starts: Ints  # (groups, 8): a lane's place in the plain row; padding repeats lane 0
    used: Floats  # by lane: 0 in padding, otherwise 1
    rest_plain: Ints
    rest_packed: Ints


@functools.cache
def layout_for(channels: int, width: int) -> tuple[Layout, Packing]:
    folded = channels <= LANES // 2
    needed = -(-width // 2) if folded else width
    # A block costs about two vectors' work beyond its own.
    size = min(_BLOCK_SIZES, key=lambda size: -(-needed // size) * (size + 2))
    depth = -(-needed // size) * size
    groups = -(-channels // LANES)
    lanes = np.arange(groups * LANES).reshape(groups, LANES)
    counted = (lanes < channels).astype(np.float32)
    layout = Layout((0,) * size, groups, depth, groups * depth * LANES, folded, counted)

    half, channel = np.divmod(lanes, LANES // 2 if folded else lanes.size)
    starts = channel * width + half * depth
    lengths = np.clip(width - half * depth, 0, depth) * (channel < channels)
    used = lengths > 0
    transposed = int(lengths[used].min()) // LANES * LANES
    vectors = np.arange(depth)[:, None]
    group, vector, lane = np.nonzero((transposed <= vectors) & (vectors < lengths[:, None]))
    return layout, Packing(
        plain_row=channels * width,
        transposed=transposed,
        lane_starts=np.where(used, starts, starts[:, :1]),
        used=used.astype(np.float32),
        rest_plain=(starts[group, lane] + vector).astype(np.uint64),
        rest_packed=((group * depth + vector) * LANES + lane).astype(np.uint64),
    )
