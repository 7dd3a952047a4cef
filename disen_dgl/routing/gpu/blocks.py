"""Routing's steps on a block of rows, which the kernels are put together from.

Values have the shape (nodes, edges, K, d), with 1 for an axis that they lack. K and d are
padded to powers of two. ``SHAPE`` holds K, d and their padded sizes. Row numbers are int64,
so that offsets may pass 2^31. kernels.py describes the tuples that are passed around,
and routing/cpu/route_passes.py has the backward pass's formulas.
"""

import triton
import triton.language as tl

from disen_dgl.routing.spec import ZERO_LENGTH

_ZERO_SQUARE = tl.constexpr(ZERO_LENGTH**2)


@triton.jit
def cells(rows, present, SHAPE: tl.constexpr):
    """Return the offsets and the mask for an array's rows, whose numbers are (nodes, edges)."""
    channel = tl.arange(0, SHAPE[2])[None, None, :, None]
    place = tl.arange(0, SHAPE[3])[None, None, None, :]
    offsets = rows[:, :, None, None] * (SHAPE[0] * SHAPE[1]) + (channel * SHAPE[1] + place)
    return offsets, present[:, :, None, None] & (channel < SHAPE[0]) & (place < SHAPE[1])


@triton.jit
def load(array, rows, present, SHAPE: tl.constexpr):
    offsets, mask = cells(rows, present, SHAPE)
    return tl.load(array + offsets, mask, other=0.0).to(tl.float32)


@triton.jit
def store(array, rows, present, values, SHAPE: tl.constexpr):
    offsets, mask = cells(rows, present, SHAPE)
    tl.store(array + offsets, values, mask)


@triton.jit
def inverse_length(x):
    square = tl.sum(x * x, 3, keep_dims=True)
    zero = square <= _ZERO_SQUARE  # false for NaN, so that it stays NaN
    return tl.where(zero, 0.0, 1.0 / tl.sqrt(tl.where(zero, 1.0, square)))


@triton.jit
def unit(x):
    return x * inverse_length(x)


@triton.jit
def unit_backward(x, grad):
    factor = inverse_length(x)
    along = tl.sum(x * grad, 3, keep_dims=True) * factor
    return (grad - x * factor * along) * factor


@triton.jit
def bias_cells(edges, places, present, SHAPE: tl.constexpr):
    """Return the offsets and the mask for these edges' rows in an array of shape (edges, K)."""
    channel = tl.arange(0, SHAPE[2])[None, None, :, None]
    ids = tl.load(edges[2] + places, present, other=0)
    offsets = ids[:, :, None, None] * SHAPE[0] + channel
    return offsets, present[:, :, None, None] & (channel < SHAPE[0])


@triton.jit
def neighbours(edges, begin, end, EDGES: tl.constexpr, SHAPE: tl.constexpr):
    """Load each node's next edges: places, mask, sources' z, biases, weights (0 if masked)."""
    places = begin + tl.arange(0, EDGES)[None, :]
    present = places < end
    z = load(edges[0], tl.load(edges[1] + places, present, other=0), present, SHAPE)
    if edges[3] is None:
        weight = present.to(tl.float32)
    else:
        ids = tl.load(edges[2] + places, present, other=0)
        weight = tl.load(edges[3] + ids, present, other=0.0)
    if edges[4] is None:
        bias = 0.0
    else:
        offsets, mask = bias_cells(edges, places, present, SHAPE)
        bias = tl.load(edges[4] + offsets, mask, other=0.0)
    return places, present, z, bias, weight[:, :, None, None]


@triton.jit
def probabilities(z, c, bias, inverse_tau, SHAPE: tl.constexpr):
    scores = tl.sum(z * c, 3, keep_dims=True) * inverse_tau + bias
    channel = tl.arange(0, SHAPE[2])[None, None, :, None]
    scores = tl.where(channel < SHAPE[0], scores, float("-inf"))
    powers = tl.exp(scores - tl.max(scores, 2, keep_dims=True))
    return powers / tl.sum(powers, 2, keep_dims=True)


@triton.jit
def edge_gradients(p, values, weight, sum_grad, inverse_tau):
    """For the sum of ``w p values``: return ``w p``, and the gradients for p's dots and for w."""
    share_grads = tl.sum(values * sum_grad, 3, keep_dims=True)
    mean = tl.sum(p * share_grads, 2, keep_dims=True)
    return weight * p, weight * p * (share_grads - mean) * inverse_tau, mean


@triton.jit
def routed_sum(edges, begin, end, c, inverse_tau, EDGES: tl.constexpr, SHAPE: tl.constexpr):
    """Return the sum of ``w p z`` over each node's edges."""
    total = tl.zeros((c.shape[0], EDGES, SHAPE[2], SHAPE[3]), tl.float32)
    left = tl.max(end - begin)
    while left > 0:
        _places, _there, z, bias, weight = neighbours(edges, begin, end, EDGES, SHAPE)
        total += weight * probabilities(z, c, bias, inverse_tau, SHAPE) * z
        begin += EDGES
        left -= EDGES
    return tl.sum(total, 1, keep_dims=True)


@triton.jit
def centre_gradient(
    edges, begin, end, c, sum_grad, inverse_tau, EDGES: tl.constexpr, SHAPE: tl.constexpr
):
    """Return the gradient that ``routed_sum`` passes to ``c``."""
    total = tl.zeros((c.shape[0], EDGES, SHAPE[2], SHAPE[3]), tl.float32)
    left = tl.max(end - begin)
    while left > 0:
        _places, _there, z, bias, weight = neighbours(edges, begin, end, EDGES, SHAPE)
        p = probabilities(z, c, bias, inverse_tau, SHAPE)
        _share, dot_grad, _mean = edge_gradients(p, z, weight, sum_grad, inverse_tau)
        total += dot_grad * z
        begin += EDGES
        left -= EDGES
    return tl.sum(total, 1, keep_dims=True)


@triton.jit
def pass_back(edges, where, grads, source_grad, weight_grad, bias_grad, SHAPE: tl.constexpr):
    """Add edges' gradients to their sources, or write them to the spill. Write their own."""
    places, there, spill_row = where
    if grads[2] is None:
        offsets, mask = cells(tl.load(edges[1] + places, there, other=0), there, SHAPE)
        tl.atomic_add(grads[0] + offsets, source_grad, mask, sem="relaxed")
    else:
        rows = spill_row + tl.arange(0, places.shape[1])[None, :]
        store(grads[2], rows, there, source_grad, SHAPE)
    if grads[1] is not None:
        ids = tl.load(edges[2] + places, there, other=0)
        tl.store(grads[1] + ids, tl.sum(tl.sum(weight_grad, 3), 2), there)
    if grads[3] is not None:
        bias_offsets, bias_mask = bias_cells(edges, places, there, SHAPE)
        tl.store(grads[3] + bias_offsets, bias_grad, bias_mask)


@triton.jit
def scatter(edges, begin, end, replay, grads, spill_row, EDGES: tl.constexpr, SHAPE: tl.constexpr):
    """Add each edge's gradient, summed over all iterations, to its source, weight and bias.

    From a node's first row on, ``history`` has s[t+1] in row 2t and its gradient in row 2t + 1.
    """
    history, first_row, present, own, iterations, inverse_tau = replay
    left = tl.max(end - begin)
    while left > 0:
        places, there, z, bias, weight = neighbours(edges, begin, end, EDGES, SHAPE)
        z_grad, weight_grad = tl.zeros_like(z), tl.zeros_like(weight)
        dot_grads = tl.zeros((z.shape[0], EDGES, SHAPE[2], 1), tl.float32)
        c, t = own, 0
        while t < iterations:
            sum_grad = load(history, first_row + 2 * t + 1, present, SHAPE)
            p = probabilities(z, c, bias, inverse_tau, SHAPE)
            share, dot_grad, mean = edge_gradients(p, z, weight, sum_grad, inverse_tau)
            z_grad += share * sum_grad + dot_grad * c
            weight_grad += mean
            dot_grads += dot_grad
            c = unit(load(history, first_row + 2 * t, present, SHAPE))
            t += 1
        where = (places, there, spill_row)
        pass_back(edges, where, grads, z_grad, weight_grad, dot_grads / inverse_tau, SHAPE)
        begin += EDGES
        spill_row += EDGES
        left -= EDGES
