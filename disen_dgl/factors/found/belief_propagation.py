"""Belief propagation for a graph that is the union of K graphs of communities.

In each channel a node has one community. A pair that shares community c there is linked at a
rate in proportion to ``degree[u] degree[v] / share[c]``, and the channels' rates add up. This is
routing with one change: what a node tells a neighbour leaves out what that neighbour told it.
So no edge explains itself, which is what traps gradient descent when factors are many.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.io.progress import with_progress
from disen_dgl.routing.cpu.jit import Floats, Ints, inline, kernel
from disen_dgl.routing.cpu.simd import (
    CACHE_LINE,
    LANES,
    ONE,
    lane_max,
    lane_sum,
    load,
    maximum,
    prefetch,
    store,
    zeros,
)

FREE = -1
_STRAY = 0.05  # the rate of edges without a factor, beside 1 for a channel
_SWEEPS = 200
_MOST_MESSAGES = 500_000_000  # in all sweeps, so a graph of millions of links gets fewer
_SETTLED = 1e-3  # the mean change of a node's beliefs in one channel
_LEAST_LOG = -25  # so that a product of two messages is no slow subnormal number
_FIRST_SPREAD = 0.3
_LARGE_PRODUCT = 1e30  # one more factor cannot overflow float32


class Outcome(NamedTuple):
    beliefs: NDArray[np.float32]  # (nodes, K, communities)
    fit: float  # the log-likelihood of an edge that its ends' beliefs leave out, over chance
    settled: bool


class _State(NamedTuple):
    """Flat arrays of rows of K x ``width``, which is padded to whole vectors."""

    width: int
    starts: Ints
    reverse: Ints  # by edge
    counts: Ints
    known: Ints
    beliefs: Floats
    messages: Floats  # by edge: what its source tells its destination
    shares: NDArray[np.float64]  # of the edges' ends, by community
    gains: Floats  # by a node's edge and channel: 1 + gain x message is that edge's evidence
    logs: Floats
    products: Floats
    lanes: Floats


def propagate(
    graph: Adjacency, counts: NDArray[Any], known: NDArray[Any], random: np.random.Generator
) -> Outcome:
    """Run belief propagation from random beliefs, until they settle.

    Args:
        graph: Undirected and sorted.
        counts: Each channel's number of communities.
        known: (nodes, K), a node's community where a label gives it, and otherwise ``FREE``.
    """
    width = -(-int(counts.max()) // LANES) * LANES
    beliefs = random.standard_normal((graph.num_nodes, len(counts), width), np.float32)
    beliefs = np.exp(_FIRST_SPREAD * beliefs, out=beliefs) * (np.arange(width) < counts[:, None])
    beliefs[known != FREE] = np.eye(width, dtype=np.float32)[known[known != FREE]]
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    ends = (graph.degrees / graph.num_edges).astype(np.float32)
    shares = np.tensordot(ends, beliefs, 1).astype(np.float64)
    state = _State(
        width=width,
        starts=graph.starts.astype(np.int64),
        reverse=graph.sources.argsort(kind="stable"),
        counts=counts,
        known=known.ravel(),
        beliefs=beliefs.ravel(),
        messages=beliefs[graph.sources].ravel(),
        shares=shares.ravel(),
        gains=np.empty(int(graph.degrees.max()) * len(counts), np.float32),
        logs=np.empty(shares.size, np.float32),
        products=np.empty(shares.size, np.float32),
        lanes=np.empty(LANES, np.float32),
    )
    sweeps = range(min(_SWEEPS, _MOST_MESSAGES // graph.num_edges))
    for _ in with_progress(sweeps, "Belief propagation, sweep"):
        change, fit = _sweep(state, random.permutation(graph.num_nodes))
        if change < _SETTLED:
            break
    usual = counts @ np.square(shares).sum(axis=1) + _STRAY * len(counts)
    return Outcome(beliefs[..., : counts.max()], fit - float(np.log(usual)), change < _SETTLED)


@kernel
def _sweep(state: _State, order: Ints) -> tuple[float, float]:
    """Update the nodes one by one. Returns the mean change, and the edges' mean log rate."""
    change = fit = 0.0
    for place, node in enumerate(order):
        _fetch_messages(state, order[min(place + 1, len(order) - 1)])
        fit += _gather_evidence(state, node)
        change += _update_beliefs(state, node)
        _send_messages(state, node)
    return change / len(state.known), fit / len(state.reverse)


@inline
def _fetch_messages(state: _State, node: int) -> None:
    """Ask for the messages that a node sends, which lie all over a large graph's memory."""
    row = len(state.counts) * state.width
    for edge in range(state.starts[node], state.starts[node + 1]):
        for at in range(0, row, CACHE_LINE):
            prefetch(state.messages, state.reverse[edge] * row + at, ONE)
            prefetch(state.messages, edge * row + at, ONE)


@inline
def _gather_evidence(state: _State, node: int) -> float:
    """Leave the node's evidence for each community in ``exp(logs) * products``."""
    channels = len(state.counts)
    width = state.width
    messages = state.messages
    fit = 0.0
    for at in range(0, channels * width, LANES):
        store(state.logs, at, zeros(ONE))
        store(state.products, at, zeros(ONE) + 1)
    for edge in range(state.starts[node], state.starts[node + 1]):
        incoming, outgoing = edge * channels * width, state.reverse[edge] * channels * width
        gains = (edge - state.starts[node]) * channels
        total = _STRAY * channels
        top = zeros(ONE)
        for k in range(channels):
            overlap = zeros(ONE)
            for at in range(k * width, (k + 1) * width, LANES):
                overlap = overlap + load(messages, incoming + at, ONE) * load(
                    messages, outgoing + at, ONE
                )
            store(state.lanes, 0, lane_sum(overlap))
            state.gains[gains + k] = state.lanes[0] * state.counts[k]
            total += state.gains[gains + k]
        fit += np.log(total)
        for k in range(channels):
            gain = state.gains[gains + k] = state.counts[k] / (total - state.gains[gains + k])
            for at in range(k * width, (k + 1) * width, LANES):
                product = load(state.products, at, ONE) * (
                    1 + load(messages, incoming + at, ONE) * gain
                )
                store(state.products, at, product)
                top = maximum(top, product)
        store(state.lanes, 0, lane_max(top))
        if state.lanes[0] > _LARGE_PRODUCT:
            for at in range(channels * width):
                state.logs[at] += np.log(state.products[at])
                state.products[at] = 1
    return fit


@inline
def _update_beliefs(state: _State, node: int) -> float:
    channels = len(state.counts)
    logs = state.logs
    change = 0.0
    degree, row = state.starts[node + 1] - state.starts[node], node * channels * state.width
    for k in range(channels):
        if state.known[node * channels + k] != FREE:
            continue
        # A large community should have given the node more edges.
        pressure = degree * state.counts[k] / (channels * (1 + _STRAY))
        own = range(k * state.width, k * state.width + state.counts[k])
        top = -1e30
        total = 0.0
        for at in own:
            logs[at] += np.log(state.products[at]) - pressure * state.shares[at]
            top = max(top, logs[at])
        for at in own:
            logs[at] = np.exp(np.float32(max(logs[at] - top, _LEAST_LOG)))
            total += logs[at]
        for at in own:
            step = logs[at] / total - state.beliefs[row + at]
            change += abs(step)
            state.shares[at] += step * degree / len(state.reverse)
            state.beliefs[row + at] = logs[at] / total
    return change


@inline
def _send_messages(state: _State, node: int) -> None:
    channels, width, messages = len(state.counts), state.width, state.messages
    for edge in range(state.starts[node], state.starts[node + 1]):
        incoming, outgoing = edge * channels * width, state.reverse[edge] * channels * width
        for k in range(channels):
            gain = state.gains[(edge - state.starts[node]) * channels + k]
            total = zeros(ONE)
            for at in range(k * width, (k + 1) * width, LANES):
                belief = load(state.beliefs, node * channels * width + at, ONE)
                message = belief / (1 + load(messages, incoming + at, ONE) * gain)
                store(messages, outgoing + at, message)
                total = total + message
            scale = 1 / lane_sum(total)
            for at in range(k * width, (k + 1) * width, LANES):
                store(messages, outgoing + at, load(messages, outgoing + at, ONE) * scale)
