"""Fields that hold arrays until they are read as tensors, so that reading a graph needs no torch.

Importing torch takes longer than reading and checking most graphs, and a sparse tensor, which
``disen info`` and the cache never need, takes over twice the memory of its array.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

_Class = TypeVar("_Class", bound=type)


@dataclass
class _Held:
    """An array, and later its tensor. The copies of a container share it."""

    values: Any


class _TensorField:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, container: object, owner: type) -> Any:
        if container is None:
            return self
        held = vars(container)[self._name]
        if _is_array(held.values):
            held.values = to_tensor(held.values)
        return held.values

    def __set__(self, container: object, values: Any) -> None:
        vars(container)[self._name] = _Held(values)


def tensors_on_demand(*names: str) -> Callable[[_Class], _Class]:
    """Let some of a dataclass's fields, which give tensors, also take NumPy or SciPy arrays."""

    def decorate(container: _Class) -> _Class:
        for name in names:
            setattr(container, name, _TensorField(name))
        return container

    return decorate


def shape_of(container: object, name: str) -> tuple[int, ...]:
    return tuple(vars(container)[name].values.shape)


def array_of(container: object, name: str) -> Any:
    """Return such a field as a NumPy or SciPy array, or None, without making a tensor."""
    values = vars(container)[name].values
    return values if values is None or _is_array(values) else from_tensor(values)


def from_tensor(values: Any) -> Any:
    """Return a torch tensor as a NumPy array, or as a SciPy one if it is sparse."""
    values = values.detach().cpu()
    values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    if "sparse" not in str(values.layout):
        return values.numpy()
    entries = values.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return sparse.csr_array((entries.values().numpy(), places), tuple(entries.shape))


def _is_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) or sparse.issparse(values)


def to_tensor(values: Any) -> Any:
    import torch

    if not sparse.issparse(values):
        return torch.from_numpy(values)
    rows = values.tocsr()
    rows.sum_duplicates()
    places = np.empty((2, rows.nnz), np.int64)
    places[0] = np.repeat(np.arange(rows.shape[0], dtype=rows.indptr.dtype), np.diff(rows.indptr))
    places[1] = rows.indices
    indices, cells = map(torch.from_numpy, (places, rows.data))
    return torch.sparse_coo_tensor(
        indices, cells, rows.shape, is_coalesced=True, check_invariants=False
    )
