"""The Triton kernels. A *spill* is a buffer with a row for each edge's gradient, which replaces
atomic additions when results must be reproducible. Several kernels take these arguments:

``edges``    (z, sources, edge ids, weights or None, biases or None)
``targets``  (the destinations' own z, then by position: the node, its first edge, its end)
``grads``    (the sources', the weights' or None, a spill or None, the biases' or None)
``spilled``  by position, where its edges come among those of all positions; None without a spill
``splits``   (each segment's hub, each hub's first segment)
``TILING``   a wide node's edges at once, then the narrow nodes and their edges at once
"""

import triton
import triton.language as tl

from disen_dgl.routing.gpu.blocks import (
    centre_gradient,
    edge_gradients,
    load,
    neighbours,
    pass_back,
    probabilities,
    routed_sum,
    scatter,
    store,
    unit,
    unit_backward,
)

# Triton would compile again for a count of 1, and for a multiple of 16.
_COUNTS = ("count", "hubs", "wide", "first", "stop", "segments", "spill_base", "iterations", "t")
_kernel = triton.jit(do_not_specialize=_COUNTS)


@_kernel
def prepare(
    x, grad, out, count, RELU: tl.constexpr, NORMALIZE: tl.constexpr, ROWS: tl.constexpr,
    SHAPE: tl.constexpr,
):  # fmt: skip
    """Apply the ReLU and the normalisation to ``x``, or, given ``grad``, their backward pass."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    values = load(x, rows, rows < count, SHAPE)
    if RELU:
        values = tl.where(values <= 0, 0.0, values)
    if grad is None:
        result = unit(values) if NORMALIZE else values
    else:
        result = load(grad, rows, rows < count, SHAPE)
        if NORMALIZE:
            result = unit_backward(values, result)
        if RELU:
            result = tl.where(values <= 0, 0.0, result)
    store(out, rows, rows < count, result, SHAPE)


@triton.jit
def _destinations(targets, first, stop, NODES: tl.constexpr, SHAPE: tl.constexpr):
    positions = first.to(tl.int64) + tl.arange(0, NODES)[:, None]
    present = positions < stop
    nodes = tl.load(targets[1] + positions, present, other=0)
    begin = tl.load(targets[2] + positions, present, other=0)
    end = tl.load(targets[3] + positions, present, other=0)
    return positions, present, nodes, begin, end, load(targets[0], nodes, present, SHAPE)


@_kernel
def forward(
    edges, targets, out, hubs, wide, count, iterations, inverse_tau, TILING: tl.constexpr,
    SHAPE: tl.constexpr,
):  # fmt: skip
    """Run all iterations for all nodes but the hubs. Each program takes one tile."""
    tile, rest = tl.program_id(0), (iterations, inverse_tau)
    if tile < wide:
        _forward_tile(edges, targets, out, hubs + tile, count, rest, 1, TILING[0], SHAPE)
    else:
        first = hubs + wide + (tile - wide) * TILING[1]
        _forward_tile(edges, targets, out, first, count, rest, TILING[1], TILING[2], SHAPE)


@triton.jit
def _forward_tile(
    edges, targets, out, first, stop, rest, NODES: tl.constexpr, EDGES: tl.constexpr,
    SHAPE: tl.constexpr,
):  # fmt: skip
    iterations, inverse_tau = rest
    _, present, nodes, begin, end, own = _destinations(targets, first, stop, NODES, SHAPE)
    c, t = own, 0
    while t < iterations:
        c = unit(own + routed_sum(edges, begin, end, c, inverse_tau, EDGES, SHAPE))
        t += 1
    store(out, nodes, present, c, SHAPE)


@_kernel
def backward(
    edges, targets, grad, own_grad, grads, spilled, scratch, first, stop, spill_base, hubs, wide,
    count, iterations, inverse_tau, TILING: tl.constexpr, SHAPE: tl.constexpr,
):  # fmt: skip
    """Run the backward pass of tiles ``first`` to ``stop``. A program takes several in turn."""
    tile, slot = first + tl.program_id(0), tl.program_id(0).to(tl.int64) * TILING[1]
    rest = (grad, own_grad, scratch, slot, spill_base, count, iterations, inverse_tau)
    while tile < stop:
        if tile < wide:
            _backward_tile(edges, targets, grads, spilled, hubs + tile, rest, 1, TILING[0], SHAPE)
        else:
            start = hubs + wide + (tile - wide) * TILING[1]
            _backward_tile(edges, targets, grads, spilled, start, rest, TILING[1], TILING[2], SHAPE)
        tile += tl.num_programs(0)


@triton.jit
def _backward_tile(
    edges, targets, grads, spilled, first, rest, NODES: tl.constexpr, EDGES: tl.constexpr,
    SHAPE: tl.constexpr,
):  # fmt: skip
    grad, own_grad, history, slot, spill_base, stop, iterations, inverse_tau = rest
    positions, present, nodes, begin, end, own = _destinations(targets, first, stop, NODES, SHAPE)
    rows = (slot + tl.arange(0, NODES)[:, None]) * 2 * iterations
    tl.debug_barrier()  # one thread reads the scratch rows that another has written
    c, t = own, 0
    while t < iterations:
        s = own + routed_sum(edges, begin, end, c, inverse_tau, EDGES, SHAPE)
        store(history, rows + 2 * t, present, s, SHAPE)
        c = unit(s)
        t += 1
    tl.debug_barrier()
    c_grad = load(grad, nodes, present, SHAPE)
    total = tl.zeros_like(own)
    while t > 0:
        t -= 1
        sum_grad = unit_backward(load(history, rows + 2 * t, present, SHAPE), c_grad)
        store(history, rows + 2 * t + 1, present, sum_grad, SHAPE)
        total += sum_grad
        c = _centre(history, rows, present, own, t, SHAPE)
        c_grad = centre_gradient(edges, begin, end, c, sum_grad, inverse_tau, EDGES, SHAPE)
    store(own_grad, nodes, present, total + c_grad, SHAPE)
    tl.debug_barrier()
    spill_row = begin
    if spilled is not None:
        spill_row = tl.load(spilled + positions, present, other=0) - spill_base
    replay = (history, rows, present, own, iterations, inverse_tau)
    scatter(edges, begin, end, replay, grads, spill_row, EDGES, SHAPE)


@triton.jit
def _centre(history, rows, present, own, t, SHAPE: tl.constexpr):
    """Return c[t], which is the node's own z for t = 0."""
    return tl.where(t > 0, unit(load(history, rows + 2 * t - 2, present & (t > 0), SHAPE)), own)


@triton.jit
def _segment(targets, splits, segment, EDGES: tl.constexpr, SHAPE: tl.constexpr):
    """Locate a segment. Its hub's first segment, the ``head``, writes the hub's results."""
    hub = tl.load(splits[0] + segment)
    head, stop = tl.load(splits[1] + hub), tl.load(splits[1] + hub + 1)
    position, present, node, begin, end, own = _destinations(targets, hub, hub + 1, 1, SHAPE)
    begin += (segment - head) * EDGES
    return head, stop, position, present, node, begin, tl.minimum(end, begin + EDGES), own


@triton.jit
def _sum_of_rows(parts, first, stop, ROWS: tl.constexpr, SHAPE: tl.constexpr):
    total = tl.zeros((1, ROWS, SHAPE[2], SHAPE[3]), tl.float32)
    while first < stop:
        rows = first + tl.arange(0, ROWS)[None, :]
        total += load(parts, rows, rows < stop, SHAPE)
        first += ROWS
    return tl.sum(total, 1, keep_dims=True)


@_kernel
def hub_forward(
    edges, targets, splits, history, earlier, later, out, t, iterations, inverse_tau,
    SEGMENT: tl.constexpr, EDGES: tl.constexpr, SHAPE: tl.constexpr,
):  # fmt: skip
    """Finish c[t] from the segments' ``earlier`` sums, and write their ``later`` ones, or c."""
    segment = tl.program_id(0).to(tl.int64)
    head, stop, hub, there, node, begin, end, c = _segment(targets, splits, segment, SEGMENT, SHAPE)
    writes = there & (segment == head)
    if t > 0:
        s = c + _sum_of_rows(earlier, head, stop, EDGES, SHAPE)
        store(history, 2 * (hub * iterations + t - 1), writes, s, SHAPE)
        c = unit(s)
    if t < iterations:
        part = routed_sum(edges, begin, end, c, inverse_tau, EDGES, SHAPE)
        store(later, tl.zeros_like(hub) + segment, there, part, SHAPE)
    else:
        store(out, node, writes, c, SHAPE)


@_kernel
def hub_backward(
    edges, targets, splits, history, later, earlier, grad, own_grad, grads, spilled, first,
    spill_base, t, iterations, inverse_tau, SEGMENT: tl.constexpr, EDGES: tl.constexpr,
    SHAPE: tl.constexpr,
):  # fmt: skip
    """Turn the gradient for c[t] into each segment's part of that for c[t-1], or at 0 for z."""
    segment = first + tl.program_id(0).to(tl.int64)
    head, stop, hub, present, node, begin, end, own = _segment(
        targets, splits, segment, SEGMENT, SHAPE
    )
    writes, rows = present & (segment == head), 2 * hub * iterations
    if t == iterations:
        c_grad = load(grad, node, present, SHAPE)
    else:
        c_grad = _sum_of_rows(later, head, stop, EDGES, SHAPE)
    if t > 0:
        sum_grad = unit_backward(load(history, rows + 2 * t - 2, present, SHAPE), c_grad)
        store(history, rows + 2 * t - 1, writes, sum_grad, SHAPE)
        c = _centre(history, rows, present, own, t - 1, SHAPE)
        part = centre_gradient(edges, begin, end, c, sum_grad, inverse_tau, EDGES, SHAPE)
        store(earlier, tl.zeros_like(hub) + segment, present, part, SHAPE)
    else:
        step = 0
        while step < iterations:
            c_grad += load(history, rows + 2 * step + 1, present, SHAPE)
            step += 1
        store(own_grad, node, writes, c_grad, SHAPE)
        spill_row = begin
        if spilled is not None:
            spill_row = tl.load(spilled + hub) + (segment - head) * SEGMENT - spill_base
        replay = (history, rows, present, own, iterations, inverse_tau)
        scatter(edges, begin, end, replay, grads, spill_row, EDGES, SHAPE)


@_kernel
def gather(
    by_node, by_segment, grad, key_grads, value_grads, spilled, first, spill_base, edges, values,
    targets, segments, wide, count, inverse_tau, TILING: tl.constexpr, SHAPE: tl.constexpr,
    VALUE_SHAPE: tl.constexpr,
):  # fmt: skip
    """Write one tile's sums of values or, given their ``grad``, its queries' gradients.

    ``edges`` has the keys and ``targets`` the queries. The first positions are hubs' segments.
    """
    tile = first + tl.program_id(0)
    rest = (by_node, by_segment, values, spill_base, segments, count, inverse_tau)
    if tile < wide:
        _gather_tile(
            edges, targets, grad, key_grads, value_grads, spilled, tile, rest, 1, TILING[0],
            SHAPE, VALUE_SHAPE,
        )  # fmt: skip
    else:
        _gather_tile(
            edges, targets, grad, key_grads, value_grads, spilled, wide + (tile - wide) * TILING[1],
            rest, TILING[1], TILING[2], SHAPE, VALUE_SHAPE,
        )  # fmt: skip


@triton.jit
def _gather_tile(
    edges, targets, grad, key_grads, value_grads, spilled, first, rest, NODES: tl.constexpr,
    EDGES: tl.constexpr, SHAPE: tl.constexpr, VALUE_SHAPE: tl.constexpr,
):  # fmt: skip
    by_node, by_segment, values, spill_base, segments, stop, inverse_tau = rest
    positions, present, nodes, begin, end, query = _destinations(targets, first, stop, NODES, SHAPE)
    OUT: tl.constexpr = VALUE_SHAPE if grad is None else SHAPE
    total = tl.zeros((NODES, EDGES, OUT[2], OUT[3]), tl.float32)
    if grad is not None:
        sum_grad = load(grad, nodes, present, VALUE_SHAPE)
    spill_row = begin
    if spilled is not None:
        spill_row = tl.load(spilled + positions, present, other=0) - spill_base
    left = tl.max(end - begin)
    while left > 0:
        places, there, key, bias, weight = neighbours(edges, begin, end, EDGES, SHAPE)
        value = load(values, tl.load(edges[1] + places, there, other=0), there, VALUE_SHAPE)
        p = probabilities(key, query, bias, inverse_tau, SHAPE)
        if grad is None:
            total += weight * p * value
        else:
            share, dot_grad, mean = edge_gradients(p, value, weight, sum_grad, inverse_tau)
            total += dot_grad * key
            where, bias_grad = (places, there, spill_row), dot_grad / inverse_tau
            pass_back(edges, where, key_grads, dot_grad * query, mean, bias_grad, SHAPE)
            pass_back(edges, where, value_grads, share * sum_grad, mean, bias_grad, VALUE_SHAPE)
        begin += EDGES
        spill_row += EDGES
        left -= EDGES
    result = tl.sum(total, 1, keep_dims=True)
    store(by_node, nodes, present & (positions >= segments), result, OUT)
    store(by_segment, positions, positions < segments, result, OUT)
