"""Reads Cora, Citeseer and Pubmed in the files of Yang et al. (2016), with their public split."""

import collections
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.arrays import checked_csr, checked_matrix
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, ParsedGraph, Split
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.errors import InputError
from disen_dgl.io.files import parsing

PARTS = ("allx", "ally", "tx", "ty", "y", "graph", "test.index")
_VALIDATION_NODES = 500


def read_planetoid(paths: Sequence[Path]) -> ParsedGraph:
    """Read the files of ``PARTS``, in that order."""
    allx, tx = _read_features(paths[0]), _read_features(paths[2])
    ally, ty, y = (_read_labels(paths[index]) for index in (1, 3, 4))
    nodes, sources, targets = _read_edges(paths[5])
    known = allx.shape[0]
    fits = (known, tx.shape[0], allx.shape[1]) == (len(ally), len(ty), tx.shape[1])
    if not fits or ally.shape[1] != ty.shape[1] or known + len(ty) > nodes:
        raise InputError(f"The files {paths[0].with_suffix('.*')} do not belong together.")
    test = _read_test_nodes(paths[6], len(ty), known, nodes)

    # Citeseer has nodes in neither list. They get no features and no label.
    listed = np.concatenate([np.arange(known), test])
    entries = sparse.vstack([allx, tx]).tocoo()
    features = (entries.data, (listed[entries.row], entries.col))
    one_hot = np.vstack([ally, ty])
    labels = np.full(nodes, UNLABELLED, np.int64)
    labels[listed] = np.where(one_hot.any(1), one_hot.argmax(1), UNLABELLED)
    valid = np.arange(len(y), min(len(y) + _VALIDATION_NODES, known))
    origin = str(paths[0].with_suffix(".*"))
    return ParsedGraph(
        origin=origin,
        ids=numbered_ids(nodes),
        sources=sources,
        targets=targets,
        matrix=checked_matrix(sparse.csr_array(features, (nodes, allx.shape[1])), origin),
        labels=Labels(labels, tuple(map(str, range(one_hot.shape[1])))),
        splits=(Split(np.arange(len(y)), valid, np.sort(test)),),
    )


def _read_features(path: Path) -> sparse.csr_array:
    with parsing(path):
        state = vars(_unpickle(path))
        parts = (state["data"], state["indices"], state["indptr"])
        return checked_csr(sparse.csr_array(parts, state["_shape"]), str(path))


def _read_labels(path: Path) -> NDArray[Any]:
    with parsing(path):
        one_hot = np.asarray(_unpickle(path), dtype=bool)
        if one_hot.ndim != 2:
            raise ValueError("it holds no matrix of labels")
    return one_hot


def _read_edges(path: Path) -> tuple[int, NDArray[Any], NDArray[Any]]:
    with parsing(path):
        neighbours = _unpickle(path)
        pairs = np.array([(u, v) for u, others in neighbours.items() for v in others], np.int64)
        if not 0 <= pairs.min() <= pairs.max() < len(neighbours):
            raise ValueError("an edge leads to a node that is not listed")
    return len(neighbours), pairs[:, 0], pairs[:, 1]


def _read_test_nodes(path: Path, count: int, first: int, stop: int) -> NDArray[Any]:
    with parsing(path):
        test = np.array(path.read_text(encoding="utf-8-sig").split(), np.int64)
        if not len(test) == len(set(test)) == count or test.min() < first or test.max() >= stop:
            raise ValueError(f"it should list {count} different nodes from {first} to {stop - 1}")
    return test


class _StoredMatrix:
    """Receives a pickled SciPy matrix's fields, to be checked before SciPy sees them."""


def _empty_array(*_: object) -> NDArray[Any]:
    return np.empty(0)


def _numeric_dtype(code: str, *_: object) -> np.dtype[Any]:
    if np.dtype(code).kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {code!r}, not of numbers")
    return np.dtype(code, copy=True)


# By the names that Python 2 wrote, and by those of a copy saved again under Python 3.
_ALLOWED: dict[str, Any] = {
    "__builtin__.list": list,
    "builtins.list": list,
    "collections.defaultdict": collections.defaultdict,
    "numpy.dtype": _numeric_dtype,
    "numpy.ndarray": _empty_array,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy._core.multiarray._reconstruct": _empty_array,
    "scipy.sparse.csr.csr_matrix": _StoredMatrix,
    "scipy.sparse._csr.csr_matrix": _StoredMatrix,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _ALLOWED[f"{module}.{name}"]


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _Unpickler(file, encoding="latin1").load()
