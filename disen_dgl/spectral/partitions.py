"""Ways to cut a graph's largest component in two, or its parts into clusters."""

import itertools
import random
from dataclasses import dataclass
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from disen_dgl.errors import InputError
from disen_dgl.spectral.eigenpairs import Components, Eigenpairs, restricted
from disen_dgl.spectral.matrices import Floats, Matrix, adjacency, as_floats

Groups: TypeAlias = list[NDArray[np.intp]]  # the nodes of each
OUTSIDE = -1
_SMALL_SHARE = 0.05
_SMALLEST_PART = 3  # nodes: beside a larger component, a stray link is no group
_STARTS = 10  # of k-means
_ZERO = 1e-12  # of the largest entry: below it, a sign is rounding noise


@dataclass(frozen=True, eq=False)
class Cut:
    """Two sides of the largest component.

    Attributes:
        side: 0 or 1 for each node of the graph, and -1 outside that component.
        sizes: The number of nodes on each side.
        weight: Of the edges across: their number, if the graph has no weights.
        conductance: That weight over the smaller side's sum of degrees, without self-loops.
        links: The number of edges across, whatever they weigh.
    """

    side: NDArray[np.int8]
    sizes: tuple[int, int]
    weight: float
    conductance: float
    links: int

    @property
    def lopsided(self) -> bool:
        """Whether one side has under 5% of the nodes."""
        return min(self.sizes) < _SMALL_SHARE * sum(self.sizes)


def sign_cut(graph: Any, vector: Any, *, weight: Any = "weight") -> Cut:
    """Cut a graph by the signs of ``vector``, which has a value for each node. Positive is side 1.

    >>> sign_cut(nx.path_graph(4), [2, 1, -1, -2]).side.tolist()
    [1, 1, 0, 0]
    """
    return LargestComponent(adjacency(graph, weight)).sign_cut(vector)


def sweep_cut(graph: Any, vector: Any, self_loops: bool = True, *, weight: Any = "weight") -> Cut:
    """Cut a graph at the threshold on ``D^-1/2 vector`` that gives the least conductance.

    ``self_loops`` says which S the vector belongs to, and so which D.

    >>> sweep_cut(nx.barbell_graph(3, 0), [1, 2, 3, 4, 5, 6]).sizes
    (3, 3)
    """
    return LargestComponent(adjacency(graph, weight)).sweep_cut(vector, self_loops)[0]


def kernighan_lin(graph: Any, seed: int = 0, *, weight: Any = "weight") -> Cut:
    """Cut a graph into equal halves by networkx's Kernighan-Lin, from a start drawn by ``seed``.

    >>> kernighan_lin(nx.barbell_graph(3, 0)).weight
    1.0
    """
    return LargestComponent(adjacency(graph, weight)).kernighan_lin(seed)


def nodal_domains(graph: Any, vector: Any, *, weight: Any = "weight") -> NDArray[np.intp]:
    """Number each node by its connected group on which ``vector`` has one sign; -1 where it is 0.

    >>> nodal_domains(nx.path_graph(4), [1, 2, 0, 3]).tolist()
    [0, 0, -1, 1]
    """
    return domains_of(adjacency(graph, weight), vector)


def domains_of(links: Matrix, vector: Any) -> NDArray[np.intp]:
    signs = _signs(_checked_vector(vector, links.shape[0]))
    same = np.repeat(signs, np.diff(links.indptr)) == signs[links.indices]
    within = sparse.csr_array((same, links.indices, links.indptr), links.shape, copy=True)
    within.eliminate_zeros()
    groups = connected_components(within, connection="strong")[1]
    domains = np.full(len(signs), OUTSIDE)
    domains[signs != 0] = np.unique(groups[signs != 0], return_inverse=True)[1]
    return domains


class LargestComponent:
    """The largest component of an adjacency matrix, with the ways to cut it."""

    def __init__(self, links: Matrix) -> None:
        if not links.nnz:
            raise InputError("The graph is empty: it has no edges.")
        self.components = Components(links)
        self.graph_size = links.shape[0]
        self.nodes = self.components.nodes(0)
        self.links = restricted(links, self.nodes)
        self.degrees = self.links.sum(axis=1)

    def parts(self) -> Groups:
        """Return its nodes, and those of each other component that is not small beside it."""
        fewest = max(_SMALL_SHARE * len(self.nodes), min(_SMALLEST_PART, len(self.nodes)))
        others = map(self.components.nodes, range(1, self.components.count))
        return [self.nodes, *itertools.takewhile(lambda nodes: len(nodes) >= fewest, others)]

    def sign_cut(self, vector: Any) -> Cut:
        return self._cut(_signs(_checked_vector(vector, self.graph_size))[self.nodes] > 0)

    def sweep_cut(self, vector: Any, self_loops: bool) -> tuple[Cut, Floats]:
        """Return the best cut, and the conductance with the lowest 1, 2, ... nodes on side 0."""
        links, degrees = self.links, self.degrees
        heights = _checked_vector(vector, self.graph_size)[self.nodes]
        order = np.argsort(heights / np.sqrt(degrees + self_loops), kind="stable")
        ranks = order.argsort().astype(links.indices.dtype)
        # A node that crosses over cuts its edges to later nodes, and rejoins those to earlier ones.
        earlier = ranks[links.indices] < np.repeat(ranks, np.diff(links.indptr))
        rejoined = np.add.reduceat(links.data * earlier, links.indptr[:-1])
        across = (degrees - 2 * rejoined)[order].cumsum()[:-1]
        volumes = degrees[order].cumsum()[:-1], degrees[order[::-1]].cumsum()[-2::-1]
        conductances = across / np.minimum(*volumes)
        return self._cut(ranks > conductances.argmin()), conductances

    def kernighan_lin(self, seed: int) -> Cut:
        graph = nx.from_scipy_sparse_array(self.links)
        nodes = list(graph)
        middle = len(graph) // 2
        random.Random(seed).shuffle(nodes)
        # networkx's own start is a list that it searches for every node, in quadratic time.
        start = set(nodes[:middle]), set(nodes[middle:])
        half, _ = nx.community.kernighan_lin_bisection(graph, start, seed=seed)
        return self._cut(np.isin(np.arange(len(self.nodes)), list(half)))

    def _cut(self, upper: NDArray[np.bool_]) -> Cut:
        if upper.all() or not upper.any():
            raise InputError("The vector has one sign on the whole largest component.")
        side = np.full(self.graph_size, OUTSIDE, np.int8)
        side[self.nodes] = upper
        across = self.links[np.flatnonzero(upper)][:, ~upper]
        weight = float(across.sum())
        volume = float(min(self.degrees[upper].sum(), self.degrees[~upper].sum()))
        sizes = int(np.sum(~upper)), int(upper.sum())
        return Cut(side, sizes, weight, weight / volume, int(across.nnz))


def clusters_of(solved: list[Eigenpairs], parts: Groups, count: int) -> Groups:
    """Find ``count`` clusters in the parts, from each part's leading eigenpairs.

    Each part gets one, and the largest further eigenvalues get their parts one more each. Within
    a part, this is k-means on the rows scaled to unit length, as in Ng, Jordan and Weiss (2001).
    """
    # Imported late: it takes longer to load than a small graph takes to analyse.
    from sklearn.cluster import KMeans

    values = np.concatenate([pairs.values[1:] for pairs in solved])
    owners = np.repeat(np.arange(len(parts)), [len(pairs.values) - 1 for pairs in solved])
    leading = np.argsort(-values, kind="stable")[: count - len(parts)]
    shares = 1 + np.bincount(owners[leading], minlength=len(parts))
    clusters = []
    for pairs, nodes, share in zip(solved, parts, shares, strict=True):
        vectors = pairs.vectors[:, :share]
        rows = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        found = KMeans(share, n_init=_STARTS, random_state=0).fit_predict(rows)
        clusters += [nodes[found == each] for each in np.unique(found)]
    return sorted(clusters, key=len, reverse=True)


def numbered(groups: Groups, size: int) -> NDArray[np.intp]:
    """Return the number of each node's group, or -1."""
    numbers = np.full(size, OUTSIDE)
    for number, nodes in enumerate(groups):
        numbers[nodes] = number
    return numbers


def _checked_vector(vector: Any, nodes: int) -> Floats:
    values = as_floats(vector)
    if values.shape != (nodes,) or not np.isfinite(values).all():
        raise InputError(f"Expected one finite value for each of {nodes} nodes.")
    return values


def _signs(vector: Floats) -> NDArray[np.int8]:
    signs: NDArray[np.int8] = np.sign(vector).astype(np.int8)
    signs[np.abs(vector) <= _ZERO * np.abs(vector).max()] = 0
    return signs
