"""How a node signal's energy spreads over frequencies.

An eigenvector's *frequency* is 1 minus its eigenvalue of S: 0 is smooth, and 2 alternates
across every edge. A signal is a vector, or a dense or sparse matrix with a row for each node.
"""

from typing import Any

import numpy as np
from scipy import sparse

from disen_dgl.data.tensors import from_tensor
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.spectral.lanczos import SAME_VALUE
from disen_dgl.spectral.matrices import Floats, Matrix, as_floats, checked_s

_EXACT_NODES = 1000  # "auto" is exact up to here
_LARGEST_EXACT = 20_000
_MOMENTS = 200
_PROBES = 64
_PROBE_VALUES = 8_000_000  # nodes x probes; on a larger graph, each probe averages more nodes
_FEWEST_PROBES = 8
_BLOCK_VALUES = 10_000_000


def rayleigh_quotient(matrix: Any, signal: Any) -> float:
    """Return ``x' M x / x' x`` for a matrix M and a signal x, summing both over x's columns.

    For S it is the mean eigenvalue under the signal's energy, so 1 for the smoothest.

    >>> rayleigh_quotient(np.full((2, 2), 0.5), [3, 3])
    1.0
    """
    x = as_signal(signal, matrix.shape[0])
    x = x.tocsc() if sparse.issparse(x) else x
    step = max(_BLOCK_VALUES // x.shape[0], 1)
    blocks = (x[:, start : start + step] for start in range(0, x.shape[1], step))
    matrix = sparse.csr_array(matrix)
    return float(sum((block * (matrix @ block)).sum() for block in blocks) / (x * x).sum())


def band_energy(S: Any, signal: Any, bands: int = 10, *, method: str = "auto") -> Floats:
    """Return the share of a signal's energy in each band of frequency.

    Args:
        bands: How many equal bands divide the frequencies from 0 to 2.
        method: ``"exact"`` takes all eigenvectors. ``"polynomial"`` takes 100 products with
            S, blurs a band's edges by about 0.02, and replaces a signal of over 64 columns
            by random mixtures of them. ``"auto"`` is exact up to 1,000 nodes.

    >>> S = sparse.csr_array(np.full((2, 2), 0.5))  # two linked nodes
    >>> band_energy(S, [3, 1], bands=3).round(2)
    array([0.8, 0.2, 0. ])
    """
    return band_shares(checked_s(S), signal, bands, method)


def eigenvalue_density(S: Any, bands: int = 40, *, method: str = "auto") -> Floats:
    """Return the share of S's eigenvalues in each band, for the arguments of :func:`band_energy`.

    >>> eigenvalue_density(sparse.csr_array(np.full((2, 2), 0.5)), bands=3).round(2)
    array([0.5, 0.5, 0. ])
    """
    s = checked_s(S)
    return band_shares(s, sparse.identity(s.shape[0], format="csr"), bands, method)


def band_shares(s: Matrix, signal: Any, bands: int = 10, method: str = "auto") -> Floats:
    check_counts(bands=bands)
    check_choice("method", method, ("auto", "exact", "polynomial"))
    nodes = s.shape[0]
    x = as_signal(signal, nodes)
    inner_edges = np.linspace(1, -1, bands + 1)[1:-1]
    if method == "polynomial" or (method == "auto" and nodes > _EXACT_NODES):
        above = _polynomial_shares(s, sketch(x), inner_edges)
    elif nodes > _LARGEST_EXACT:
        raise InputError(f"The exact method takes up to {_LARGEST_EXACT:,} nodes, not {nodes:,}.")
    else:
        values, vectors = np.linalg.eigh(s.toarray())
        # Real graphs have many eigenvalues right on an edge, such as 0. Each side gets half.
        offsets = values - inner_edges[:, None]
        energy = np.square(x.T @ vectors).sum(axis=0)
        above = np.where(np.abs(offsets) <= SAME_VALUE, 0.5, offsets > 0) @ energy / energy.sum()
    return as_floats(np.diff(above, prepend=0, append=1).clip(0))


def as_signal(signal: Any, nodes: int, may_be_zero: bool = False) -> Any:
    """Return a signal as a float64 matrix with a row for each node, sparse if it was."""
    signal = from_tensor(signal) if hasattr(signal, "layout") else signal
    x = sparse.csr_array(signal, dtype=np.float64) if sparse.issparse(signal) else as_floats(signal)
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2 or x.shape[0] != nodes:
        raise InputError(f"A signal needs a row for each of {nodes} nodes, not shape {x.shape}.")
    values = x.data if sparse.issparse(x) else x
    if not np.isfinite(values).all() or not (may_be_zero or np.any(values)):
        raise InputError("A signal must be finite, and not zero everywhere.")
    return x


def sketch(x: Any) -> Floats:
    """Return a few random mixtures of the columns, which keep each frequency's expected energy."""
    probes = min(max(_PROBE_VALUES // x.shape[0], _FEWEST_PROBES), _PROBES)
    if x.shape[1] <= probes:
        return as_floats(x.toarray() if sparse.issparse(x) else x)
    return as_floats(x @ np.random.default_rng(0).choice([-1.0, 1.0], (x.shape[1], probes)))


def _polynomial_shares(s: Matrix, x: Floats, edges: Floats) -> Floats:
    """Return the share of energy above each eigenvalue, by the kernel polynomial method."""
    moments = np.empty(_MOMENTS)
    term, following = x, s @ x
    first = np.array([np.vdot(x, x), np.vdot(x, following)])
    for order in range(0, _MOMENTS, 2):
        # T(2n) = 2 T(n)^2 - T(0) and T(2n+1) = 2 T(n) T(n+1) - T(1): two moments a product.
        moments[order : order + 2] = 2 * np.array([np.vdot(term, term), np.vdot(term, following)])
        moments[order : order + 2] -= first
        term, following = following, 2 * (s @ following) - term

    # Jackson's damping keeps the estimated density from going negative.
    orders = np.arange(1, _MOMENTS)
    angle = np.pi / (_MOMENTS + 1)
    damping = (_MOMENTS + 1 - orders) * np.cos(orders * angle)
    damping = (damping + np.sin(orders * angle) / np.tan(angle)) / (_MOMENTS + 1)
    angles = np.arccos(edges)
    series = np.sin(np.outer(angles, orders)) @ (2 * damping * moments[1:] / moments[0] / orders)
    shares: Floats = (angles + series) / np.pi
    return shares
