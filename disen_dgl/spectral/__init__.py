"""A graph's spectrum: S and the Laplacians, eigenpairs, partitions, and signals' frequencies.

``S`` is always what :func:`normalized_adjacency` returns, and ``graph``, ``self_loops`` and
``weight`` are always as for that function.
"""

from disen_dgl.errors import ConvergenceError
from disen_dgl.spectral.analysis import analyze
from disen_dgl.spectral.eigenpairs import fiedler, leading_eigenpairs, localization
from disen_dgl.spectral.matrices import laplacian, normalized_adjacency, normalized_laplacian
from disen_dgl.spectral.partitions import kernighan_lin, nodal_domains, sign_cut, sweep_cut
from disen_dgl.spectral.signals import band_energy, eigenvalue_density, rayleigh_quotient

__all__ = [
    "ConvergenceError",
    "analyze",
    "band_energy",
    "eigenvalue_density",
    "fiedler",
    "kernighan_lin",
    "laplacian",
    "leading_eigenpairs",
    "localization",
    "nodal_domains",
    "normalized_adjacency",
    "normalized_laplacian",
    "rayleigh_quotient",
    "sign_cut",
    "sweep_cut",
]
