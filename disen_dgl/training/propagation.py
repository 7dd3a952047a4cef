"""Belief propagation for a graph that is the union of K graphs of communities.

In each channel a node has one community. A pair that shares community c there is linked at a
rate in proportion to ``degree[u] degree[v] / share[c]``, and the channels' rates add up. This is
routing with one change: what a node tells a neighbour leaves out what that neighbour told it.
So no edge explains itself, which is what traps gradient descent when factors are many.
"""

import contextlib
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.adjacency import Adjacency

FREE = -1
_STRAY = 0.05  # the rate of edges without a factor, beside 1 for a channel
_SWEEPS = 200
_SETTLED = 1e-3  # the mean change of a node's beliefs in one channel
_FIRST_SPREAD = 0.3
_EDGES_A_LOG = 16  # a product of this many factors cannot overflow


class Outcome(NamedTuple):
    beliefs: NDArray[np.float32]  # (nodes, K, communities)
    fit: float  # the log-likelihood of an edge that its ends' beliefs leave out, over chance
    settled: bool


def propagate(
    graph: Adjacency, counts: NDArray[Any], known: NDArray[Any], random: np.random.Generator
) -> Outcome:
    """From random beliefs.

    Args:
        graph: Undirected and sorted.
        counts: Each channel's number of communities.
        known: (nodes, K), a node's community where a label gives it, and otherwise ``FREE``.
    """
    used = np.arange(counts.max()) < counts[:, None]
    beliefs = random.standard_normal((graph.num_nodes, *used.shape), np.float32)
    beliefs = np.exp(_FIRST_SPREAD * beliefs, out=beliefs) * used
    beliefs[known != FREE] = np.eye(used.shape[1], dtype=np.float32)[known[known != FREE]]
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    messages, reverse = beliefs[graph.sources], graph.sources.argsort(kind="stable")
    shares = np.einsum("n,nkc->kc", (graph.degrees / graph.num_edges).astype(np.float32), beliefs)
    starts, shares = graph.starts.astype(np.int64), shares.astype(np.float64)
    for _ in range(_SWEEPS):
        order = random.permutation(graph.num_nodes)
        change, fit = _sweep(starts, reverse, order, counts, known, beliefs, messages, shares)
        if change < _SETTLED:
            break
    usual = counts @ np.square(shares).sum(axis=1) + _STRAY * len(counts)
    return Outcome(beliefs, fit - float(np.log(usual)), change < _SETTLED)


@numba.njit(fastmath=True, error_model="numpy")
def _sweep(
    starts: NDArray[Any],
    reverse: NDArray[Any],
    order: NDArray[Any],
    counts: NDArray[Any],
    known: NDArray[Any],
    beliefs: NDArray[Any],
    messages: NDArray[Any],
    shares: NDArray[Any],
) -> tuple[float, float]:
    """Update the nodes one by one. ``messages[e]`` is what e's source tells its destination."""
    nodes, channels, width = beliefs.shape
    gains = np.empty((np.diff(starts).max(), channels), np.float32)
    logs, products = np.empty((channels, width)), np.empty((channels, width))
    rates, fresh = np.empty(channels, np.float32), np.empty(width, np.float32)
    change = fit = 0.0
    for node in order:
        first, degree = starts[node], starts[node + 1] - starts[node]
        logs[:], products[:] = 0, 1
        for place in range(degree):
            heard, told = messages[first + place], messages[reverse[first + place]]
            total = np.float32(_STRAY * channels)
            for k in range(channels):
                rate = np.float32(0)
                for c in range(width):
                    rate += heard[k, c] * told[k, c]
                rates[k] = rate * counts[k]
                total += rates[k]
            fit += np.log(total)
            for k in range(channels):
                gain = gains[place, k] = counts[k] / (total - rates[k])
                for c in range(width):
                    products[k, c] *= 1 + gain * heard[k, c]
            if place % _EDGES_A_LOG == _EDGES_A_LOG - 1:
                logs += np.log(products)
                products[:] = 1
        for k in range(channels):
            if known[node, k] != FREE:
                continue
            # A large community should have given the node more edges.
            pressure, top = degree * counts[k] / (channels * (1 + _STRAY)), -1e300
            for c in range(counts[k]):
                logs[k, c] += np.log(products[k, c]) - pressure * shares[k, c]
                top = max(top, logs[k, c])
            fresh[:] = 0
            for c in range(counts[k]):
                fresh[c] = np.exp(max(logs[k, c] - top, -30))
            fresh /= fresh.sum()
            for c in range(width):
                change += abs(fresh[c] - beliefs[node, k, c])
                shares[k, c] += (fresh[c] - beliefs[node, k, c]) * degree / len(reverse)
                beliefs[node, k, c] = fresh[c]
            for place in range(degree):
                heard, told = messages[first + place], messages[reverse[first + place]]
                gain, total = gains[place, k], np.float32(0)
                for c in range(width):
                    told[k, c] = fresh[c] / (np.float32(1) + gain * heard[k, c])
                    total += told[k, c]
                for c in range(width):
                    told[k, c] /= total
    return change / (nodes * channels), fit / len(reverse)


with contextlib.suppress(RuntimeError, AttributeError):  # no folder to write to, or no JIT
    _sweep.enable_caching()
