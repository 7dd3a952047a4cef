"""Ridge regression from some nodes' rows to their known values, for any number of values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from disen_dgl.links.link_set import Array

_PENALTY = 0.7  # for rows of about unit length
_STEPS = 8


class Ridge:
    """Estimates each node's probability of each value. An estimate may lie outside 0 to 1.

    Args:
        rows: A dense or sparse row for each node.
        codes: Each node's value as a number, or -1.
    """

    def __init__(self, rows: Any, codes: Array) -> None:
        self._rows, self._known = rows, np.flatnonzero(codes >= 0)
        self._codes, self._known_rows = codes[self._known], rows[self._known]

    def deviations(self, values: range) -> Array:
        """Return how far the estimates are from these values' shares: (nodes, values)."""
        targets = _centred((self._codes[:, None] == np.array(values)).astype(np.float32))
        rows = self._known_rows
        duals = conjugate_gradients(
            lambda x: _centred(rows @ (rows.T @ x)) + _PENALTY * x, targets, _STEPS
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


def conjugate_gradients(product: Callable[[Array], Array], targets: Array, steps: int) -> Array:
    """Solve for all columns at once, which SciPy's solver cannot do."""
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets
    squared = np.einsum("nc,nc->c", residual, residual)
    for _ in range(steps):
        moved = product(direction)
        length = squared / (np.einsum("nc,nc->c", direction, moved) + 1e-20)
        solution += length * direction
        residual -= length * moved
        before, squared = squared, np.einsum("nc,nc->c", residual, residual)
        direction = residual + squared / (before + 1e-20) * direction
    return solution
