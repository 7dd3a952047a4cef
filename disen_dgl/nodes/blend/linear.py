"""Linear models of a node's features and its neighbours'. They estimate the targets' means."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from disen_dgl import graph_ops
from disen_dgl.graph_ops import Array, conjugate_gradients, dense, product
from disen_dgl.nodes.blend.graph import Matrices, times, transposed

DIFFUSION_HOPS = 6
_STEPS = 15  # of conjugate gradients
_HOP_GAIN = 1.5  # makes up for how much a step over the edges shortens the rows
_NARROW_LENGTH = 0.5
_COMPONENTS, _SPARE_COMPONENTS, _POWER_STEPS, _COMPONENT_HOPS = 64, 10, 3, 2
_CONSTANT = 0.3  # a small intercept, so that no class can swallow the others
_ROUNDS, _SHARPNESS = 3, 2.5
_PENALTY, _GUESS_PENALTY = 1.4, 0.01
_GUESS_WEIGHT, _FEW_LABELS = 4.0, 300


class Scaling(NamedTuple):
    """Gives rows of about unit length: the wide features, and then the narrow ones, standardised.

    Attributes:
        wide: Each feature's weight, which is 0 for the narrow ones.
        narrow: Their places.
    """

    wide: Array
    narrow: Array
    centre: Array
    gain: Array

    @classmethod
    def fitted(cls, features: Any, wide: Array, narrow: Array) -> "Scaling":
        columns = dense(features[:, narrow])
        spread = columns.std(0) * len(narrow) ** 0.5
        gain = _NARROW_LENGTH / np.where(spread > 1e-6, spread, np.inf)
        return cls(wide, narrow, columns.mean(0), gain.astype(np.float32))

    def rows(self, features: Any) -> Any:
        narrow = (dense(features[:, self.narrow]) - self.centre) * self.gain
        if not self.wide.any():
            return narrow
        wide = normalize(features @ sparse.diags_array(self.wide))
        if sparse.issparse(wide):
            return sparse.csr_array(sparse.hstack([wide, sparse.csr_array(narrow)], "csr"))
        return np.hstack([wide, narrow])


class Ridge(NamedTuple):
    """Ridge regression on the rows X, and on SX, SSX and so on: one matrix of weights for each."""

    weights: Array
    offset: Array

    @classmethod
    def fitted(
        cls, graph: Matrices, rows: Any, nodes: Array, values: Array, hops: int, penalty: float
    ) -> "Ridge":
        """Fit it to some nodes' values. The products SX would be dense, and are never formed."""
        if not hops:
            rows, nodes = rows[nodes], np.arange(len(nodes))
        shape = (hops + 1, rows.shape[1], values.shape[1])
        columns = transposed(rows)
        back = transposed(graph.smoothing) if hops else None

        def forward(weights: Array) -> Array:
            return cls(weights.reshape(shape), np.zeros(1, np.float32)).means(graph, rows)[nodes]

        def backward(errors: Array) -> Array:
            spread = np.zeros((rows.shape[0], errors.shape[1]), np.float32)
            spread[nodes] = errors - errors.mean(0)
            parts = [times(columns, spread)]
            for _ in range(hops):
                spread = _HOP_GAIN * product(back, spread)
                parts.append(times(columns, spread))
            return np.vstack(parts)

        weights = conjugate_gradients(
            lambda each: backward(forward(each)) + penalty * each, backward(values), _STEPS
        )
        return cls(weights.reshape(shape), values.mean(0) - forward(weights).mean(0))

    def means(self, graph: Matrices, rows: Any) -> Array:
        total = times(rows, self.weights[-1])
        for weight in self.weights[-2::-1]:
            total = times(rows, weight) + _HOP_GAIN * product(graph.smoothing, total)
        return np.asarray(total + self.offset)


class Components(NamedTuple):
    """The directions in which neighbourhoods differ most, the strongest first."""

    directions: Array
    centre: Array

    @classmethod
    def fitted(cls, graph: Matrices, rows: Any) -> "Components":
        """Find them by a randomised SVD of the diffused rows, which are never formed."""
        size = (graph.count, min(_COMPONENTS + _SPARE_COMPONENTS, rows.shape[1]))
        scores = np.random.default_rng(0).standard_normal(size, np.float32)
        columns, back = transposed(rows), transposed(graph.smoothing)
        for _ in range(_POWER_STEPS):
            spread = _diffused(back, scores - scores.mean(0), _COMPONENT_HOPS)
            basis = np.linalg.qr(times(columns, spread))[0]
            scores = _diffused(graph.smoothing, times(rows, basis), _COMPONENT_HOPS)
        scores -= scores.mean(0)
        directions = basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :_COMPONENTS]
        return cls(directions, times(rows, directions).mean(0))

    def own(self, rows: Any) -> Array:
        return np.asarray(times(rows, self.directions) - self.centre)

    def diffused(self, graph: Matrices, rows: Any, nodes: Array) -> Array:
        """Return some nodes' mean over several hops, at unit length."""
        by_hop = graph_ops.spread_to(graph.smoothing, self.own(rows), nodes, DIFFUSION_HOPS)
        return np.asarray(normalize(sum(by_hop) / (DIFFUSION_HOPS + 1)))


class SelfTrained(NamedTuple):
    """Ridge regression on diffused components, which also learns from its own sharpened guesses.

    That moves the borders between classes to where nodes are few, as a consistency loss does, but
    each round is one small linear system.
    """

    weight: Array
    offset: Array

    @classmethod
    def fitted(cls, diffused: Array, nodes: Array, values: Array, guesses: bool) -> "SelfTrained":
        """``guesses`` is for targets that are one class each."""
        rows = np.column_stack([diffused, np.full(len(diffused), _CONSTANT, np.float32)])
        prior, identity = values.mean(0), np.eye(rows.shape[1], dtype=np.float32)
        gram = rows[nodes].T @ rows[nodes] / len(nodes)
        moments = rows[nodes].T @ (values - prior) / len(nodes)
        weight = np.linalg.solve(gram + _PENALTY / len(nodes) * identity, moments)
        trust = _GUESS_WEIGHT * min(_FEW_LABELS / len(nodes), 1)
        gram += trust * (rows.T @ rows / len(rows) + _GUESS_PENALTY * identity)
        for _ in range(_ROUNDS if guesses else 0):
            means = rows @ weight + prior
            guessed = softmax(_SHARPNESS * means / (means.std() + 1e-6), 1)
            guessed[nodes] = values
            weight = np.linalg.solve(gram, moments + trust * rows.T @ (guessed - prior) / len(rows))
        return cls(weight[:-1], prior + _CONSTANT * weight[-1])

    def means(self, diffused: Array) -> Array:
        return np.asarray(diffused @ self.weight + self.offset)


def _diffused(step: Any, rows: Array, hops: int) -> Array:
    return np.asarray(sum(graph_ops.spread(step, rows, range(hops + 1))) / (hops + 1))
