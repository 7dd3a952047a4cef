"""The leading eigenpairs of a thin graph: one whose matrix factorises with little fill-in.

Paths, trees, wheels and stars are thin. Their leading eigenvalues crowd together as they grow,
so that Lanczos needs ever more steps. Solving with ``shift - S`` pulls them apart again, and the
signs of its pivots count the eigenvalues above the shift, which shows if one was missed.

SciPy's ``eigsh(sigma=)`` does not serve. It drops repeats without a word, as in a balanced tree,
and its one fixed shift stalls where the eigenvalues crowd far below 1, as in a wheel.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import eigh, qr
from scipy.sparse.linalg import splu

from disen_dgl.spectral.lanczos import SAME_VALUE
from disen_dgl.spectral.matrices import Floats, Matrix

_LARGEST_DEGREE = 12  # of a node that is eliminated, which links all of its neighbours
_LEAST_PROGRESS = 0.05  # the share of nodes that a round must eliminate
_SPARE_VECTORS = 5
_MOST_PAIRS, _LARGEST_BLOCK = 100, 50_000_000  # the second is nodes x vectors
_ROUNDS = 100
_TOLERANCE = 1e-12


def further_pairs(s: Matrix, leading: Floats, count: int) -> tuple[Floats, Floats] | None:
    """Return the ``count`` pairs after ``leading``, or None if this method does not suit."""
    small = count <= _MOST_PAIRS and len(leading) * (count + _SPARE_VECTORS) <= _LARGEST_BLOCK
    if not small or (order := _elimination_order(s)) is None:
        return None
    found = _iterate(s[order][:, order], leading[order], count)
    return found and (found[0], found[1][order.argsort()])


def _elimination_order(s: Matrix) -> NDArray[Any] | None:
    """Take out nodes of low degree, round by round. Returns None if a large core remains."""
    size = s.shape[0]
    if s.nnz > 2 * _LARGEST_DEGREE * size:
        return None
    random = np.random.default_rng(0)
    graph = (s != 0) + sparse.identity(size, bool)
    left, order = np.arange(size), []
    while len(left) ** 2 > 16 * size:  # a core this small may fill in completely
        degrees = np.diff(graph.indptr) - 1
        # No two neighbours go in one round: of those that could, the one of least degree does.
        ranks = np.where(degrees <= _LARGEST_DEGREE, degrees + 2 * random.random(len(left)), np.inf)
        least = np.minimum.reduceat(ranks[graph.indices], graph.indptr[:-1])
        going = np.isfinite(ranks) & (ranks == least)
        if going.mean() < _LEAST_PROGRESS:
            return None
        order.append(left[going])
        staying = graph[~going]
        graph = staying[:, ~going] + staying[:, going] @ staying[:, going].T
        left = left[~going]
    return np.concatenate([*order, left])


def _iterate(s: Matrix, leading: Floats, count: int) -> tuple[Floats, Floats] | None:
    """Improve a block of vectors, with a shift just above the first that has not converged."""
    width = count + _SPARE_VECTORS
    start = np.random.default_rng(0).standard_normal((len(leading), width))
    basis = _orthonormal(leading, start)
    # Rounding in a hub's long sum limits what can be reached.
    tolerance = max(_TOLERANCE, 10 * float(np.linalg.norm(s @ leading - leading)))
    for _ in range(_ROUNDS):
        values, rotation = eigh(basis.T @ (s @ basis))
        values, vectors = values[::-1][:width], basis @ rotation[:, ::-1][:, :width]
        residuals = s @ vectors - vectors * values
        errors = np.linalg.norm(residuals, axis=0)
        if errors[:count].max() <= tolerance:
            complete = _solver_above(s, values[count - 1] + SAME_VALUE, values) is not None
            return (values[:count], vectors[:, :count]) if complete else None
        first = int(np.argmax(errors > tolerance))
        step = max(errors[first] / 4, tolerance)
        while (solve := _solver_above(s, min(values[first] + step, 1 + tolerance), values)) is None:
            if values[first] + step > 1:
                return None
            step *= 4
        once = solve(residuals[:, first:])
        once -= vectors @ (vectors.T @ once) + np.outer(leading, leading @ once)
        basis = _orthonormal(leading, vectors, once, solve(once))
    return None


def _solver_above(s: Matrix, shift: float, values: Floats) -> Any:
    """Factorise ``shift - S``, unless ``values`` lack an eigenvalue between the shift and 1."""
    matrix = sparse.csc_array(shift * sparse.identity(s.shape[0]) - s)
    try:
        factors = splu(matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # the shift is an eigenvalue
        return None
    symmetric = np.array_equal(factors.perm_r, factors.perm_c)
    above = np.sum(factors.U.diagonal() < 0)  # by Sylvester's law of inertia
    return factors.solve if symmetric and above <= np.sum(values > shift) + (shift < 1) else None


def _orthonormal(leading: Floats, *blocks: Floats) -> Floats:
    """Return a basis of what the blocks' columns span beside the leading vector."""
    basis: Floats = qr(np.column_stack([leading, *blocks]), mode="economic", overwrite_a=True)[0]
    return np.ascontiguousarray(basis[:, 1:])
