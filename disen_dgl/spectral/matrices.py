"""A graph's matrices, as SciPy sparse arrays in float64."""

import warnings
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl import graph_ops
from disen_dgl.errors import InputError

Matrix: TypeAlias = sparse.csr_array
Floats: TypeAlias = NDArray[np.float64]
NOT_NORMALIZED = "Expected S, in float64: pass spectral.normalized_adjacency(graph)."


def normalized_adjacency(graph: Any, self_loops: bool = True, *, weight: Any = "weight") -> Matrix:
    """Return ``S = D^-1/2 (A + I) D^-1/2``, with D the degrees of ``A + I``.

    Args:
        graph: A DGL graph, a networkx graph, a SciPy adjacency matrix, or what ``load``
            returns. Its own self-loops are dropped. Repeated edges count once, unless
            they have weights, which add up. A directed graph is symmetrised, with a
            warning: a pair gets the larger of its two weights.
        self_loops: Whether to add I. Without it, an isolated node's row is zero.
        weight: The edge attribute that holds weights, used if the graph has it; or a
            DGL graph's weights by edge id; or None to ignore weights.

    >>> normalized_adjacency(nx.path_graph(2)).toarray().round(6)
    array([[0.5, 0.5],
           [0.5, 0.5]])
    """
    return graph_ops.normalized_adjacency(adjacency(graph, weight), self_loops)


def normalized_laplacian(graph: Any, self_loops: bool = False, *, weight: Any = "weight") -> Matrix:
    """Return ``I - S``, for the arguments of :func:`normalized_adjacency`.

    An isolated node's row is zero, as in networkx.

    >>> normalized_laplacian(nx.path_graph(2)).toarray().tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    s = normalized_adjacency(graph, self_loops, weight=weight)
    return _diagonal(np.diff(s.indptr) > 0) - s


def laplacian(graph: Any, *, weight: Any = "weight") -> Matrix:
    """Return ``D - A``, for a graph and weights as in :func:`normalized_adjacency`.

    >>> laplacian(nx.path_graph(3)).diagonal()
    array([1., 2., 1.])
    """
    links = adjacency(graph, weight)
    return _diagonal(links.sum(axis=1)) - links


def adjacency(graph: Any, weight: Any = "weight") -> Matrix:
    """Return A: symmetric, without self-loops or stored zeros."""
    listed, weighted = _listed_edges(graph, weight)
    if listed.ndim != 2 or listed.shape[0] != listed.shape[1]:
        raise InputError(f"An adjacency matrix must be square, not {listed.shape}.")
    if listed.shape[0] == 0:
        raise InputError("The graph is empty: it has no nodes.")
    if not np.all(np.isfinite(listed.data) & (listed.data >= 0)):
        raise InputError("The graph has a negative, infinite or NaN weight, so S is undefined.")
    links = sparse.csr_array(listed, dtype=np.float64)
    links = links - _diagonal(links.diagonal())
    if not weighted:
        links.data[:] = 1
    reverse = links.T.tocsr()
    if (links != reverse).nnz:
        warnings.warn("The graph is directed, and was symmetrised.", stacklevel=3)
        links = links.maximum(reverse)
    return links


def _listed_edges(graph: Any, weight: Any) -> tuple[Any, bool]:
    """Return the edges as a sparse matrix that may hold repeats, and whether it has weights."""
    if sparse.issparse(graph) or isinstance(graph, np.ndarray):
        plain = isinstance(graph, np.ndarray) or graph.format not in ("coo", "csr", "csc")
        return sparse.coo_array(graph) if plain else graph, weight is not None
    if isinstance(graph, nx.Graph):
        weighted = any(weight in attributes for *_, attributes in graph.edges(data=True))
        _check_attribute(weight, weighted)
        if not len(graph):
            return sparse.csr_array((0, 0)), False
        return nx.to_scipy_sparse_array(graph, weight=weight, dtype=np.float64), weighted

    # Imported late, so that SciPy and networkx input needs no torch.
    from disen_dgl._dgl import is_dgl_graph, unrestricted
    from disen_dgl.data.container import GraphData
    from disen_dgl.graph import WholeGraph

    if isinstance(graph, GraphData):
        listed = graph.provenance.weights  # not those scaled for a model
        weight = listed if isinstance(weight, str) else weight
        graph = graph.adjacency.whole
    if not (isinstance(graph, WholeGraph) or (is_dgl_graph(graph) and graph.is_homogeneous)):
        raise InputError(
            "Expected a DGL graph of one type, a networkx graph or a SciPy matrix, "
            f"not this {type(graph).__name__}."
        )
    if isinstance(weight, str):
        _check_attribute(weight, weight in graph.edata)
        weight = graph.edata.get(weight)
    ends = tuple(ids.cpu().numpy() for ids in unrestricted(graph).edges())
    values = np.ones(len(ends[0])) if weight is None else as_floats(weight).ravel()
    if len(values) != len(ends[0]):
        raise InputError(f"The graph has {len(ends[0])} edges, but {len(values)} weights.")
    return sparse.coo_array((values, ends), (graph.num_nodes(),) * 2), weight is not None


def _check_attribute(weight: str | None, found: bool) -> None:
    if not found and weight not in ("weight", None):
        raise InputError(f"The graph's edges have no attribute {weight!r}.")


def as_floats(values: Any) -> Floats:
    """Convert an array, a list or a dense torch tensor to float64."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    return np.asarray(values, dtype=np.float64)


def checked_s(s: Any) -> Matrix:
    """Return S in CSR. What is plainly something else, such as A or a Laplacian, is refused."""
    if sparse.issparse(s) and s.ndim == 2 and s.shape[0] == s.shape[1] > 0:
        s = sparse.csr_array(s, dtype=np.float64)
        if not s.data.all():  # stored zeros would join components
            s = s.copy()
            s.eliminate_zeros()
        x, y = np.random.default_rng(0).random((2, s.shape[0]))
        symmetric = np.isclose(x @ (s @ y), y @ (s @ x), rtol=1e-10, atol=0)
        if symmetric and np.all(s.data > 0) and x @ (s @ x) <= x @ x * (1 + 1e-9):
            return s
    raise InputError(NOT_NORMALIZED)


def _diagonal(values: NDArray[Any]) -> Matrix:
    return sparse.dia_array((values[None].astype(np.float64), [0]), (len(values),) * 2).tocsr()
