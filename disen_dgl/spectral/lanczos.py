"""The leading eigenpairs of one large component, by SciPy's ``eigsh``, with none missed.

Lanczos sees one direction of each eigenspace, so it drops repeats of an eigenvalue. After
each solve, the found vectors are projected out and the rest is searched from a new random
start, until its largest eigenvalue is no larger than the last one found.
"""

import inspect
import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from disen_dgl.errors import ConvergenceError
from disen_dgl.io.progress import with_progress
from disen_dgl.spectral.matrices import Floats, Matrix

SAME_VALUE = 1e-9  # eigenvalues no further apart count as repeats
_TOLERANCE = 1e-11
_ROUGH_TOLERANCE = 0.03
_SEARCH_TOLERANCE = 1e-4
_SHORT_ROWS = 16
_RESTARTS = 500
_FILTER_GAIN = 100  # more would magnify what rounding leaves of the found vectors
_LARGEST_DEGREE = 200
_TAKES_RNG = "rng" in inspect.signature(eigsh).parameters  # from SciPy 1.17


def further_pairs(s: Matrix, leading: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the ``count`` eigenpairs that follow the first, whose vector is ``leading``."""
    if s.nnz > _SHORT_ROWS * s.shape[0]:
        return _search(s, leading, count)
    # Short rows of mixed lengths defeat branch prediction, so rows are sorted by length.
    order = np.diff(s.indptr).argsort(kind="stable")
    values, vectors = _search(s[order][:, order], leading[order], count)
    return values, vectors[order.argsort()]


def _search(s: Matrix, leading: Floats, count: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    found = leading[None]  # one vector a row, which makes projecting them out fast
    # Ritz values never exceed the eigenvalues that they stand for, however rough they are.
    rough, _ = lanczos(lambda x: s @ x + x, found, count, _ROUGH_TOLERANCE, rng)
    floor = rough.min() - 1
    wanted = count
    for _ in range(count + 1):
        gain = _ChebyshevFilter(s, floor - (1 - floor) / 10)
        found = np.vstack([found, lanczos(gain, found, wanted, _TOLERANCE, rng)[1].T])
        values, found = _best_pairs(s, found, count + 1)
        floor = values[-1]
        wanted = _count_displaced(s, values, found, rng)
        if not wanted:
            return values[1:], found[1:].T
    raise ConvergenceError("The eigensolver keeps missing eigenvalues. Try a smaller k.")


def _count_displaced(s: Matrix, values: Floats, found: Floats, rng: np.random.Generator) -> int:
    """Count how many of ``values`` are smaller than an eigenvalue that is not among them."""
    gain = _ChebyshevFilter(s, values[-1] - (1 - values[-1]) / 2)
    # What Lanczos misses repeats a value that it found, so the search need only tell the
    # rest from the smallest of those that a repeat would keep in the list.
    larger = values[values > values[-1] + SAME_VALUE]
    if not len(larger):
        return 0
    closeness = 1 - gain.at(values[-1]) / gain.at(larger[-1])
    tolerance = max(_SEARCH_TOLERANCE * closeness, _TOLERANCE)
    vector = lanczos(gain, found, 1, tolerance, rng)[1][:, 0]
    return int(np.sum(values < vector @ (s @ vector) - SAME_VALUE))


def lanczos(
    apply: Callable[[Floats], Floats],
    found: Floats,
    count: int,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return a symmetric operator's largest eigenpairs, orthogonal to the rows of ``found``."""
    size: int = found.shape[1]

    def deflate(x: Floats) -> Floats:
        return x - (found @ x) @ found

    def step(x: Floats) -> Floats:
        next(steps)
        return deflate(apply(deflate(x)))

    steps = with_progress(itertools.count(), "Finding eigenvectors, step")
    operator = LinearOperator((size, size), step, dtype=np.float64)
    options = {"which": "LA", "tol": tolerance, "maxiter": _RESTARTS}
    options.update({"rng": rng} if _TAKES_RNG else {})
    # With few distinct eigenvalues, ARPACK can run out of shifts unless its basis is wider.
    for basis in (max(2 * count + 1, 12), 4 * count + 40):
        try:
            start = deflate(rng.standard_normal(size))
            values, vectors = eigsh(operator, count, v0=start, ncv=min(basis, size), **options)
        except ArpackError as error:
            failure = error
        else:
            return values, vectors
    raise ConvergenceError(
        f"The eigensolver did not converge on a component of {size:,} nodes: its leading "
        "eigenvalues lie too close together. Try another k."
    ) from failure


def _best_pairs(s: Matrix, rows: Floats, count: int) -> tuple[Floats, Floats]:
    """Return S's largest eigenpairs within the span of the rows (Rayleigh-Ritz), as rows."""
    values, rotation = eigh(rows @ (s @ rows.T), rows @ rows.T)
    return values[::-1][:count], rotation[:, ::-1][:, :count].T @ rows


class _ChebyshevFilter:
    """A polynomial in S that is small below ``floor`` and rises steeply above it.

    It has S's eigenvectors, in S's order above the floor, but wider gaps. ARPACK then needs
    far fewer of its own steps, each of which costs more than a product with S.
    """

    def __init__(self, s: Matrix, floor: float) -> None:
        floor = min(max(floor, -0.999), 1 - SAME_VALUE)
        self._centre, self._radius = (floor - 1) / 2, (floor + 1) / 2
        growth = math.acosh((1 - self._centre) / self._radius)
        self._degree = min(max(int(math.acosh(_FILTER_GAIN) / growth), 1), _LARGEST_DEGREE)
        self._s = s

    def __call__(self, x: Floats) -> Floats:
        return self._series(self._s, x)

    def at(self, value: float) -> float:
        return float(self._series(sparse.csr_array([[value]]), np.ones(1))[0])

    def _series(self, s: Matrix, x: Floats) -> Floats:
        before, term = x, (s @ x - self._centre * x) / self._radius
        for _ in range(self._degree - 1):
            following = s @ term
            following -= self._centre * term
            following *= 2 / self._radius
            following -= before
            before, term = term, following
        result: Floats = term + 2 * x  # positive, so that it outranks the projected-out zeros
        return result
