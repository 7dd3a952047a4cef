"""Opens and checks arrays from files, without pickles and within the limits on size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data import limits
from disen_dgl.data.parsed_graph import FeatureMatrix
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, check_zip

SPARSE_SHARE = 0.25  # values with no more than this share of nonzeros are kept sparse


def open_npz(source: Source) -> Mapping[str, Any]:
    check_zip(source.name, source.data)
    stored: Mapping[str, Any] = np.load(source.stream(), allow_pickle=False)
    return stored


def stored_csr(source: Source, stored: Mapping[str, Any], prefix: str) -> Any:
    """Return the sparse matrix whose parts' keys have a prefix, or None."""
    if not prefix and "format" in stored:
        return checked_csr(sparse.load_npz(source.stream()), source.name)
    if f"{prefix}indptr" not in stored:
        return None
    parts = tuple(stored[prefix + part] for part in ("data", "indices", "indptr"))
    return checked_csr(sparse.csr_array(parts, tuple(stored[f"{prefix}shape"])), source.name)


def checked_csr(matrix: Any, origin: str) -> Any:
    """Check a stored matrix's indices, which SciPy's compiled code would trust."""
    limits.check_declared(f"rows or columns in {origin}", max(matrix.shape), matrix.data.size)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def checked_matrix(values: Any, origin: str) -> FeatureMatrix:
    """Return an array as finite float32 features, sparse if most of them are 0."""
    values = values if sparse.issparse(values) else np.asarray(values)
    values = values.reshape(-1, 1) if values.ndim == 1 else values
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not values.shape[1]:
        raise InputError(
            f"{origin}: features must be a matrix of numbers, not {values.shape} of {values.dtype}."
        )
    with np.errstate(over="ignore"):  # reported below
        values = values.astype(np.float32)
    if sparse.issparse(values) or is_mostly_zero(values):
        values = sparse.csr_array(values)
        limits.check_declared(f"features in {origin}", values.shape[1], values.nnz)
        bad = values.indptr.searchsorted(np.flatnonzero(~np.isfinite(values.data)), "right") - 1
    else:
        bad = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(bad):
        raise InputError(
            f"{origin}, row {bad[0]} (from 0): a feature is NaN or infinite, or too large for "
            "float32, which ends at 3e38."
        )
    return FeatureMatrix(values)


def is_mostly_zero(values: NDArray[Any]) -> bool:
    return bool(np.count_nonzero(values) <= SPARSE_SHARE * values.size)


def selection_matrix(columns: NDArray[Any], width: int) -> sparse.csr_array:
    """Return a matrix with a 1 in each row's given column, or no 1 where that is negative."""
    rows = np.flatnonzero(columns >= 0)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, columns[rows])), (len(columns), width))
