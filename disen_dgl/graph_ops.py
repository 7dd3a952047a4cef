"""Operations on sparse matrices that several features share.

PyTorch, scikit-learn and Numba are imported on first use, since reading a graph needs none.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds

Array: TypeAlias = NDArray[Any]

_WORTH_CUTTING = 0.25  # of a matrix's entries: to copy more costs what it saves


def normalized_adjacency(
    adjacency: sparse.csr_array, self_loops: bool = False, added_degree: float = 0.0
) -> sparse.csr_array:
    """Return ``D^-1/2 A D^-1/2`` for a symmetric matrix of floats. An empty row stays empty.

    Args:
        self_loops: Whether ``A + I`` takes the place of A.
        added_degree: Is added to D, so that nodes with few links count for less.

    >>> normalized_adjacency(sparse.csr_array([[0.0, 3], [3, 0]]), self_loops=True).toarray()
    array([[0.25, 0.75],
           [0.75, 0.25]])
    """
    size, dtype = adjacency.shape[0], adjacency.dtype
    result = adjacency + sparse.identity(size, dtype, "csr") if self_loops else adjacency.copy()
    degrees = (np.ravel(result.sum(axis=1)).astype(float) + added_degree).astype(dtype)
    scale = np.where(degrees > 0, degrees, 1) ** -0.5
    factors = np.repeat(scale, np.diff(result.indptr))
    factors *= scale[result.indices]  # first, so that the result is symmetric to the last bit
    result.data *= factors
    return sparse.csr_array(result)


def dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def product(matrix: sparse.csr_array, rows: Array) -> Array:
    """Return ``matrix @ rows`` in the rows' type, several times faster than SciPy does."""
    import torch

    weights = matrix.data.astype(rows.dtype, copy=False)
    parts = (matrix.indices, rows, matrix.indptr[:-1], weights)
    usable = (np.require(each, requirements=("C", "WRITEABLE")) for each in parts)
    picks, table, starts, factors = map(torch.from_numpy, usable)
    bag = torch.nn.functional.embedding_bag
    return bag(picks, table, starts, mode="sum", per_sample_weights=factors).numpy()


def spread(
    step: sparse.csr_array,
    start: Array,
    steps: Sequence[int],
    restart: float = 0.0,
    most: float | None = None,
) -> Iterator[Array]:
    """Repeat ``rows = (1 - restart) * step @ rows + restart * start``, for (nodes, columns) floats.

    Yields the rows after each of the rising numbers of ``steps``. With a restart, this is label
    propagation (Zhou et al., 2004), or personalised PageRank. No value may pass ``most``.

    >>> swap, start = sparse.csr_array([[0.0, 1], [1, 0]]), np.array([[1.0], [0]])
    >>> [rows.ravel().tolist() for rows in spread(swap, start, (0, 1, 2), restart=0.5)]
    [[1.0, 0.0], [0.5, 0.5], [0.75, 0.25]]
    """
    rows = start
    for count in np.diff(steps, prepend=0):
        for _ in range(count):
            rows = product(step, rows)
            if restart:
                rows *= 1 - restart
                rows += restart * start
            if most is not None:
                np.minimum(rows, most, out=rows)
        yield rows


def spread_to(step: sparse.csr_array, rows: Array, nodes: Array, hops: int) -> Iterator[Array]:
    """Yield some nodes' part of ``rows``, of ``step @ rows``, and so on for so many hops.

    The last hops are worked out only for the neighbourhood on which those nodes depend.

    >>> path = sparse.csr_array(np.eye(20, k=1))
    >>> [each.item() for each in spread_to(path, np.arange(20.0)[:, None], np.array([4]), 3)]
    [4.0, 5.0, 6.0, 7.0]
    """
    needed, sizes = np.zeros(len(rows), bool), np.diff(step.indptr)
    needed[nodes] = True
    cuts: list[tuple[Array, sparse.csr_array]] = []
    while len(cuts) < hops:
        near = np.flatnonzero(needed)
        if sizes[near].sum() >= _WORTH_CUTTING * step.nnz:
            break
        cuts.append((near, step[near]))
        needed[cuts[-1][1].indices] = True
    for reached in spread(step, rows, range(hops - len(cuts) + 1)):
        yield reached[nodes]
    reached = reached.copy() if reached is rows else reached
    for near, cut in reversed(cuts):  # the other rows go stale, and are not read again
        reached[near] = product(cut, reached)
        yield reached[nodes]


def common_neighbours(matrix: sparse.csr_array, pairs: Array) -> Array:
    """Return, for (2, pairs) row numbers, in how many columns both rows have an entry.

    A pair costs as many steps as its shorter row has entries.
    """
    lengths = np.diff(matrix.indptr)
    first, second = np.where(np.less(*lengths[pairs]), pairs[::-1], pairs)
    order, marks = first.argsort(kind="stable"), np.zeros(matrix.shape[1], bool)
    count = compiled(_count_common)
    return np.asarray(count(matrix.indptr, matrix.indices, first, second, order, marks))


def _count_common(
    starts: Array, ends: Array, first: Array, second: Array, order: Array, marks: Array
) -> Array:
    counts, marked = np.zeros(len(first), np.int64), -1
    for pair in order:
        if first[pair] != marked:
            if marked >= 0:
                marks[ends[starts[marked] : starts[marked + 1]]] = False
            marked = first[pair]
            marks[ends[starts[marked] : starts[marked + 1]]] = True
        count = 0
        for entry in range(starts[second[pair]], starts[second[pair] + 1]):
            count += marks[ends[entry]]
        counts[pair] = count
    return counts


def truncated_svd(matrix: Any, rank: int, seed: int = 0) -> tuple[Array, Array]:
    """Return the largest singular values, falling, and their directions as (columns, rank).

    A dense or sparse matrix takes the randomised method (Halko et al., 2011). scikit-learn has
    none for a ``LinearOperator``, which takes ARPACK and needs a rank below its shorter side.
    """
    if isinstance(matrix, LinearOperator):
        _, values, directions = svds(matrix, rank, random_state=seed)
    else:
        from sklearn.utils.extmath import randomized_svd

        _, values, directions = randomized_svd(matrix, rank, n_iter=3, random_state=seed)
    order = np.argsort(-values, kind="stable")
    return values[order], directions[order].T


def conjugate_gradients(apply: Callable[[Array], Array], targets: Array, steps: int) -> Array:
    """Solve ``apply(x) = targets`` for all columns at once, which SciPy's solver cannot do."""
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets
    squared = np.einsum("nc,nc->c", residual, residual)
    for _ in range(steps):
        moved = apply(direction)
        length = squared / (np.einsum("nc,nc->c", direction, moved) + 1e-20)
        solution += length * direction
        residual -= length * moved
        before, squared = squared, np.einsum("nc,nc->c", residual, residual)
        direction = residual + squared / (before + 1e-20) * direction
    return solution


def inverse_document_frequency(holders: Array, rows: int, dtype: DTypeLike = np.float32) -> Array:
    """Return each column's weight, from how many of the rows hold it. It is 1 if all do."""
    return np.asarray(1 + np.log((1 + rows) / (1 + holders.astype(float)), dtype=dtype))


@functools.cache
def compiled(function: Callable[..., Any]) -> Any:
    """Return the function as Numba compiles it, cached on disk where that is possible."""
    import numba

    fast = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError, AttributeError):  # no folder is writable, or no JIT
        fast.enable_caching()
    return fast
