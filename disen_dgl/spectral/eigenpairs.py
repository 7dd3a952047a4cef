"""S's leading eigenpairs, solved component by component and checked, and its Fiedler vector."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from disen_dgl.errors import ConvergenceError, InputError, check_counts
from disen_dgl.spectral import lanczos, shift_invert
from disen_dgl.spectral.matrices import NOT_NORMALIZED, Floats, Matrix, as_floats, checked_s

DENSE_NODES = 400  # up to here, LAPACK is the faster
LARGEST_RESULT = 200_000_000  # nodes x k: 1.6 GB
_LARGEST_RESIDUAL = 1e-8
_ENERGY_SHARE = 0.9
FIEDLER_PAIRS = 3  # the third says whether the second is unique
_FRINGE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """Descending ``values``, and their orthonormal ``vectors`` as columns.

    ``residual`` is the largest ``|S v - value v|``. Each vector lies in one component.
    """

    values: Floats
    vectors: Floats
    residual: float


def leading_eigenpairs(S: Any, k: int) -> Eigenpairs:
    """Return the k largest eigenvalues of S, with all their repeats, and their eigenvectors.

    The result is the same on every run. Each vector's largest entry is positive. Equal
    eigenvalues of different components come in order of the components' sizes.

    Raises:
        ConvergenceError: If the pairs are not accurate and orthogonal to 1e-8.

    >>> import networkx as nx
    >>> from disen_dgl.spectral import normalized_adjacency
    >>> leading_eigenpairs(normalized_adjacency(nx.cycle_graph(6)), 3).values.round(4)
    array([1.    , 0.6667, 0.6667])
    """
    s = checked_s(S)
    check_k(k, s.shape[0])
    return merged_pairs(s, Components(s), k)


def localization(vectors: Any) -> Any:
    """Count the fewest nodes that hold 90% of the squared length of a vector, or of each column.

    >>> int(localization([3, 0.1, -3, 0.1]))
    2
    """
    energy = np.sort(as_floats(vectors) ** 2, axis=0)[::-1].cumsum(axis=0)
    return np.sum(energy < (_ENERGY_SHARE - 1e-12) * energy[-1], axis=0) + 1


@dataclass(frozen=True, eq=False)
class Fiedler:
    """The second eigenpair of S in the largest component.

    Attributes:
        vector: One entry for each node of the graph: 0 outside that component.
        nodes: The component's nodes.
        unique: If not, the eigenvalue is repeated and the vector is one of many.
        localization: The fewest nodes that hold 90% of its energy.
        fringe: Whether those are under 5% of the component. Its signs may still halve the rest.
    """

    value: float
    vector: Floats
    nodes: NDArray[np.intp]
    unique: bool
    localization: int
    fringe: bool


def fiedler(S: Any) -> Fiedler:
    """Return the Fiedler vector of S's largest component, and whether it can be relied on.

    >>> import networkx as nx
    >>> from disen_dgl.spectral import normalized_adjacency
    >>> fiedler(normalized_adjacency(nx.path_graph(4))).vector.round(2)
    array([ 0.62,  0.35, -0.35, -0.62])
    """
    s = checked_s(S)
    nodes = Components(s).nodes(0)
    return fiedler_from(connected_pairs(restricted(s, nodes), FIEDLER_PAIRS), nodes, s.shape[0])


def fiedler_from(pairs: Eigenpairs, nodes: NDArray[np.intp], size: int) -> Fiedler:
    if len(nodes) < 2:
        raise InputError("The graph is empty: without edges it has no Fiedler vector.")
    vector = np.zeros(size)
    vector[nodes] = pairs.vectors[:, 1]
    repeats = np.count_nonzero(np.abs(pairs.values - pairs.values[1]) <= lanczos.SAME_VALUE)
    spread = int(localization(vector))
    fringe = spread < _FRINGE_SHARE * len(nodes)
    return Fiedler(float(pairs.values[1]), vector, nodes, bool(repeats == 1), spread, fringe)


def most_pairs(nodes: int) -> int:
    return min(nodes, max(LARGEST_RESULT // nodes, 16))


def check_k(k: int, nodes: int) -> None:
    check_counts(k=k)
    if k > (most := most_pairs(nodes)):
        raise InputError(f"k = {k} is too large: with {nodes:,} nodes it can be at most {most:,}.")


class Components:
    """A symmetric matrix's connected components, the largest first."""

    def __init__(self, matrix: Matrix) -> None:
        # In a symmetric matrix the strong ones are the same, and need no transposed copy.
        count, labels = connected_components(matrix, connection="strong")
        self.count = int(count)
        self._nodes = np.argsort(labels, kind="stable")
        self._sizes = np.bincount(labels)
        self._starts = self._sizes.cumsum() - self._sizes
        self._order = np.lexsort((self._nodes[self._starts], -self._sizes))

    def nodes(self, rank: int) -> NDArray[np.intp]:
        label = self._order[rank]
        return self._nodes[self._starts[label] : self._starts[label] + self._sizes[label]]


def restricted(matrix: Matrix, nodes: NDArray[np.intp]) -> Matrix:
    return matrix if len(nodes) == matrix.shape[0] else matrix[nodes][:, nodes]


def merged_pairs(
    s: Matrix, components: Components, k: int, largest: Eigenpairs | None = None
) -> Eigenpairs:
    """Return the k leading pairs of all components. ``largest`` saves solving the largest again."""
    # Every component has the eigenvalue 1 once, unless it is a node without a self-loop.
    ones = components.count - int(np.sum(np.diff(s.indptr) == 0))
    each = 1 + max(k - ones, 0)
    parts = [components.nodes(rank) for rank in range(min(components.count, k + ones * (k > ones)))]
    solved = [
        largest if largest and not rank else connected_pairs(restricted(s, nodes), each)
        for rank, nodes in enumerate(parts)
    ]
    candidates = [
        (-round(value / lanczos.SAME_VALUE), rank, column)
        for rank, pairs in enumerate(solved)
        for column, value in enumerate(pairs.values[:each])
    ]
    values, vectors = np.empty(k), np.zeros((s.shape[0], k))
    for place, (_, rank, column) in enumerate(sorted(candidates)[:k]):
        values[place] = solved[rank].values[column]
        vectors[parts[rank], place] = solved[rank].vectors[:, column]
    # Repeats in different components can differ by rounding, and must still descend.
    return Eigenpairs(np.minimum.accumulate(values), vectors, max(p.residual for p in solved))


def connected_pairs(s: Matrix, count: int) -> Eigenpairs:
    """Return up to ``count`` leading pairs of one component."""
    size = s.shape[0]
    count = min(count, size)
    if size <= DENSE_NODES or 4 * count > size:
        values, vectors = np.linalg.eigh(s.toarray())
        values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    else:
        leading = _leading_vector(s)
        values, vectors = np.array([leading @ (s @ leading)]), leading[:, None]
    if s.nnz:
        if abs(values[0] - 1) > _LARGEST_RESIDUAL:
            raise InputError(NOT_NORMALIZED)
        values[0] = 1
    if len(values) < count:
        problem = s, vectors[:, 0], count - 1
        # NumPy and SciPy each bring a pool of BLAS threads, and taking turns they slow each other.
        with threadpool_limits(1, "blas"):
            further = shift_invert.further_pairs(*problem) or lanczos.further_pairs(*problem)
        values, vectors = np.append(values, further[0]), np.hstack([vectors, further[1]])
    return _checked(s, values.clip(-1, 1), _with_fixed_signs(vectors))


def _leading_vector(s: Matrix) -> Floats:
    """Return the eigenvector for 1: the degrees' square roots, read from S where that works."""
    diagonal = s.diagonal()
    guess: Floats = diagonal**-0.5 if diagonal.all() else np.sqrt(np.diff(s.indptr))
    guess /= np.linalg.norm(guess)
    if np.linalg.norm(s @ guess - guess) < 1e-13:
        return guess
    nothing = np.empty((0, len(guess)))
    return lanczos.lanczos(s.dot, nothing, 1, 0, np.random.default_rng(0))[1][:, 0]


def _with_fixed_signs(vectors: Floats) -> Floats:
    """Make each vector's largest entry positive. Where several tie, the first decides."""
    sizes = np.abs(vectors)
    first = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
    signed: Floats = vectors * np.sign(vectors[first, np.arange(len(first))])
    return signed


def _checked(s: Matrix, values: Floats, vectors: Floats) -> Eigenpairs:
    residual = float(np.linalg.norm(s @ vectors - vectors * values, axis=0).max())
    overlap = np.abs(vectors.T @ vectors - np.eye(len(values))).max()
    if not (residual <= _LARGEST_RESIDUAL and overlap <= _LARGEST_RESIDUAL):
        raise ConvergenceError(
            f"The eigenvectors failed their check (residual {residual:.1e}, overlap "
            f"{overlap:.1e}). Try another k."
        )
    return Eigenpairs(values, vectors, residual)
