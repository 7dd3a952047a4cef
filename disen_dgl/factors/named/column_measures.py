"""What a graph says about each node's value in columns that are known for only some nodes.

Each column is a channel. A first estimate of all columns routes each link to those that its ends
seem to share. A link that one column explains then counts for less as evidence of the others.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from disen_dgl.graph_ops import conjugate_gradients
from disen_dgl.io.progress import with_progress
from disen_dgl.links.link_set import Array, LinkSet, Pairs

MEASURES = 17  # of each candidate
CANDIDATES = 24  # for each node: the values that the first estimate finds likeliest
_FLOATS_AT_ONCE, _NODES_AT_ONCE, _PAIRS_AT_ONCE = 32_000_000, 50_000, 500_000
_ROUTING_ITERATIONS = 20
_RIDGE_PENALTY, _RIDGE_STEPS = 0.7, 8  # for rows of about unit length


class CodedColumn(NamedTuple):
    """Each node's value as a number below ``size``, or -1 where it is unknown."""

    codes: Array
    size: int

    @property
    def shares(self) -> Array:
        """Each value's share of the nodes. A little is left for values that were never seen."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=self.size) + 0.5
        return np.asarray(counts / (counts.sum() + 0.5), np.float32)

    def beliefs(self, candidates: Array, probabilities: Array) -> sparse.csr_array:
        """Return (nodes, values) probabilities, in which a known value is certain."""
        known = self.codes >= 0
        values = np.where(known[:, None], self.codes[:, None], candidates)
        entries = np.where(known[:, None], np.arange(values.shape[1]) == 0, probabilities)
        starts = np.arange(0, values.size + 1, values.shape[1])
        found = sparse.csr_array(
            (entries.astype(np.float32).ravel(), values.ravel(), starts), (len(known), self.size)
        )
        found.eliminate_zeros()
        found.sort_indices()
        return found


class _Estimate(NamedTuple):
    """Each node's candidates, and their deviations by the links and by the features."""

    candidates: Array
    by_links: Array
    by_features: Array
    beliefs: sparse.csr_array


class ColumnMeasures:
    """The measures of each node's candidates, in one graph with some known values.

    Args:
        features: The nodes' own, in rows of about unit length. There may be no columns.
        routed: If false, every link counts fully for every column.
    """

    def __init__(
        self, links: LinkSet, features: Array, columns: Sequence[CodedColumn], routed: bool
    ) -> None:
        self._links = links
        self._features = features
        self._columns = columns
        self._routed = routed
        self._plain = self._weighted(np.float32(1))
        rows = adjacency_rows(self._plain)
        self._first = [self._estimate(rows, column) for column in columns]

    def candidates(self, place: int) -> Array:
        """Return each node's candidates for a column: (nodes, candidates)."""
        return self._first[place].candidates

    def of(self, place: int, nodes: Array) -> Iterator[Array]:
        """Yield (nodes, candidates + 1, MEASURES) in pieces. The last stands for other values."""
        column, first = self._columns[place], self._first[place]
        candidates = first.candidates[nodes]
        routed = self._weighted(self._weights_for(place))
        ridge = Ridge(adjacency_rows(routed), column.codes)
        again = np.zeros(candidates.shape, np.float32)
        for values in self._in_groups(column):
            rows, places = np.nonzero((candidates >= values.start) & (candidates < values.stop))
            found = ridge.deviations(values)
            again[rows, places] = found[nodes[rows], candidates[rows, places] - values.start]
        known = sparse.csr_array(first.beliefs.multiply((column.codes >= 0)[:, None]))
        starts = range(0, len(nodes), _NODES_AT_ONCE)
        for start in with_progress(starts, "Filling in a column, part"):
            piece = slice(start, start + _NODES_AT_ONCE)
            some, own = nodes[piece], candidates[piece]
            shares = column.shares[own]
            estimate = shares + first.by_links[some]
            measures = [np.log(estimate.clip(0) + 0.02), np.log(shares), np.zeros_like(shares)]
            measures += [estimate, again[piece], first.by_features[some]]
            measures.append(np.log1p(self._links.degrees[some, None]) + np.zeros_like(shares))
            for weights in (self._plain[some], routed[some]):
                counts, messages = _among_neighbours(weights @ known, own, shares)
                guessed = _among_neighbours(weights @ first.beliefs, own, shares)[1]
                measures += [np.log1p(counts), messages, np.log(messages / shares)]
                measures += [guessed, np.log(guessed / shares)]
            others = np.zeros((len(some), 1, MEASURES), np.float32)
            others[:, 0, :2] = np.log((1 - shares.sum(axis=1, keepdims=True)).clip(1e-6))
            others[:, 0, 2] = 1
            yield np.concatenate([np.stack(measures, axis=2, dtype=np.float32), others], axis=1)

    def _estimate(self, rows: sparse.csr_array, column: CodedColumn) -> _Estimate:
        ridges = [Ridge(each, column.codes) for each in (rows, self._features)]
        kept = [np.empty((self._links.nodes, 0), kind) for kind in (np.int32, "f", "f")]
        for values in self._in_groups(column):
            deviations = [ridge.deviations(values) for ridge in ridges]
            numbers = np.broadcast_to(np.array(values, np.int32), deviations[0].shape)
            kept = [np.hstack(pair) for pair in zip(kept, [numbers, *deviations], strict=True)]
            if kept[0].shape[1] > CANDIDATES:
                scores = column.shares[kept[0]] + kept[1] + kept[2]
                best = np.argpartition(-scores, CANDIDATES)[:, :CANDIDATES]
                kept = [np.take_along_axis(each, best, axis=1) for each in kept]
        candidates, by_links, by_features = kept
        # Ridge regression hedges, so its estimates are sharpened.
        sharpened = (column.shares[candidates] + by_links).clip(0) ** 1.5
        sharpened /= sharpened.sum(axis=1, keepdims=True).clip(1e-9)
        return _Estimate(candidates, by_links, by_features, column.beliefs(candidates, sharpened))

    def _weights_for(self, place: int) -> Array:
        """Return how much each entry of the neighbours counts for one column."""
        if not self._routed:
            return np.ones(1, np.float32)
        shares, rates = self._mixture
        free = shares[place] + shares[-1]
        return np.asarray(free / (free + rates.sum(axis=1) - rates[:, place] + 1e-9))

    @functools.cached_property
    def _mixture(self) -> tuple[Array, Array]:
        """The share of the links that each column explains, and then the share of the rest; and
        each entry's rate by each column. They are fitted by expectation maximisation."""
        ends = np.stack([self._links.owners, self._links.neighbours.indices])
        lifts = np.ones((ends.shape[1], len(self._columns) + 1), np.float32)
        for place, (column, first) in enumerate(zip(self._columns, self._first, strict=True)):
            lifts[:, place] = matches(first.beliefs, 1 / column.shares, ends)
        shares = np.full(lifts.shape[1], 1 / lifts.shape[1], np.float32)
        for _ in range(_ROUTING_ITERATIONS if len(lifts) else 0):
            shares *= 1 / (lifts @ shares) @ lifts / len(lifts)
        return shares, lifts[:, :-1] * shares[:-1]

    def _weighted(self, factors: Array | np.float32) -> sparse.csr_array:
        weights = self._links.entry_weights
        entries = (factors * weights / (weights.mean() if len(weights) else 1)).astype(np.float32)
        return self._links.matrix(entries)

    def _in_groups(self, column: CodedColumn) -> Iterator[range]:
        width = max(_FLOATS_AT_ONCE // self._links.nodes, 1)
        starts = with_progress(range(0, column.size, width), "Estimating a column, part")
        return (range(column.size)[start : start + width] for start in starts)


def matches(beliefs: sparse.csr_array, worth: Array, pairs: Pairs) -> Array:
    """Return, for each pair, the sum over values of their worth times both ends' probabilities."""
    found = np.empty(pairs.shape[1], np.float32)
    for start in range(0, len(found), _PAIRS_AT_ONCE):
        first, second = pairs[:, start : start + _PAIRS_AT_ONCE]
        found[start : start + _PAIRS_AT_ONCE] = beliefs[first].multiply(beliefs[second]) @ worth
    return found


def _among_neighbours(
    sums: sparse.csr_array, candidates: Array, shares: Array
) -> tuple[Array, Array]:
    """Return the candidates' sums, and their shares after one more, average, neighbour is added."""
    rows = np.arange(len(candidates)).repeat(candidates.shape[1])
    own = np.asarray(sums[rows, candidates.ravel()]).reshape(candidates.shape)
    return own, (own + shares) / (sums.sum(axis=1)[:, None] + 1)


class Ridge:
    """Estimates each node's probability of each value. An estimate may lie outside 0 to 1.

    Args:
        rows: A dense or sparse row for each node.
        codes: Each node's value as a number, or -1.
    """

    def __init__(self, rows: Any, codes: Array) -> None:
        self._rows = rows
        self._known = np.flatnonzero(codes >= 0)
        self._codes, self._known_rows = codes[self._known], rows[self._known]

    def deviations(self, values: range) -> Array:
        """Return how far the estimates are from these values' shares: (nodes, values)."""
        targets = _centred((self._codes[:, None] == np.array(values)).astype(np.float32))
        rows = self._known_rows
        duals = conjugate_gradients(
            lambda x: _centred(rows @ (rows.T @ x)) + _RIDGE_PENALTY * x, targets, _RIDGE_STEPS
        )
        estimates = np.asarray(self._rows @ (rows.T @ duals))
        estimates -= estimates[self._known].mean(axis=0)
        return estimates


def adjacency_rows(weights: sparse.csr_array) -> sparse.csr_array:
    """Return unit rows of the links and a self-loop, in which well-linked nodes count for less."""
    loop = weights.data.mean() if weights.nnz else 1.0
    rows = sparse.csr_array(weights + loop * sparse.identity(weights.shape[0], np.float32))
    rows.data *= np.diff(rows.indptr).astype(np.float32)[rows.indices] ** -0.25
    rows.data /= np.sqrt(rows.power(2).sum(axis=1)).repeat(np.diff(rows.indptr))
    return rows


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=0))
