"""NumPy's and SciPy's array files, without pickles and with their sizes checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from disen_dgl.io import limits
from disen_dgl.io.files import Source, check_zip


def open_npz(source: Source) -> Mapping[str, Any]:
    check_zip(source.name, source.data)
    stored: Mapping[str, Any] = np.load(source.stream(), allow_pickle=False)
    return stored


def stored_csr(source: Source, stored: Mapping[str, Any], prefix: str) -> Any:
    """The sparse matrix whose parts have a prefix, if there is one."""
    if not prefix and "format" in stored:
        return checked_csr(sparse.load_npz(source.stream()), source.name)
    if f"{prefix}indptr" not in stored:
        return None
    parts = tuple(stored[prefix + part] for part in ("data", "indices", "indptr"))
    return checked_csr(sparse.csr_array(parts, tuple(stored[f"{prefix}shape"])), source.name)


def checked_csr(matrix: Any, origin: str) -> Any:
    """Before SciPy's compiled code, which trusts the indices, sees a stored matrix."""
    limits.check_declared(f"rows or columns in {origin}", max(matrix.shape), matrix.data.size)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def from_tensor(values: Any) -> Any:
    """A torch tensor as a NumPy array, or as a SciPy one if it is sparse."""
    values = values.detach().cpu()
    values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    if "sparse" not in str(values.layout):
        return values.numpy()
    entries = values.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return sparse.csr_array((entries.values().numpy(), places), tuple(entries.shape))
