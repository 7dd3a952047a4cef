"""Reads adjacency matrices: SciPy objects, Matrix Market, MATLAB and CSR ``.npz`` files."""

import io
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from disen_dgl.data import limits
from disen_dgl.data.arrays import checked_csr, checked_matrix, open_npz, stored_csr
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import checked_ids, numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing
from disen_dgl.io.limits import check_unpacked

_MATLAB_ADJACENCY = ("network", "a", "adj", "adjacency", "w", "net")
_MATLAB_LABELS = ("group", "label", "labels", "gnd", "y")
_MATLAB_FEATURES = ("attributes", "attrb", "features", "feature", "x")


def from_matrix(matrix: Any, options: Options, origin: str, first_id: int = 0) -> ParsedGraph:
    """Read entry (i, j) as an edge from i to j. ``ignore="weight"`` drops the values."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{origin} is no square matrix of real numbers, but {matrix.shape} of {matrix.dtype}."
        )
    entries = sparse.coo_array(matrix)
    limits.check_declared(f"nodes in {origin}", matrix.shape[0], entries.nnz)
    kept = entries.data != 0
    values, rows, columns = (part[kept] for part in (entries.data, entries.row, entries.col))
    weighted = options.use_weights and "weight" not in options.ignore and np.any(values != 1)
    bad = ~(np.isfinite(values) & (values >= 0))
    if weighted and bad.any():
        place = (int(rows[bad][0]) + first_id, int(columns[bad][0]) + first_id)
        raise InputError(
            f"{origin}: the weight at {place} is negative, infinite or NaN. Mend it, or go "
            "without weights: --ignore weight."
        )
    zeros = [f"{origin}: {np.sum(~kept):,} stored zero(s) are no edges."] * (not kept.all())
    return ParsedGraph(
        origin=origin,
        ids=numbered_ids(matrix.shape[0], first_id),
        sources=rows,
        targets=columns,
        weights=values.astype(np.float64) if weighted else None,
        edge_columns=("weight",),
        notes=tuple(zeros),
    )


def read_matrix_market(source: Source, options: Options) -> ParsedGraph:
    """Read a Matrix Market file. Ids count from 1, as in the file."""
    # The Network Repository's files begin with one % where the format has two.
    text = "\n".join(line for line in source.text().lstrip("%").splitlines() if line.strip())
    data = f"%%{text}\n".encode()
    with parsing(source.name):
        rows, _, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
        if entries > len(data):
            raise ValueError(f"it declares {entries:,} entries, more than it can hold")
        limits.check_declared(f"nodes in {source.name}", rows, entries)
        matrix = scipy.io.mmread(io.BytesIO(data))
    return from_matrix(matrix, options, source.name, first_id=1)


def read_matlab(source: Source, options: Options) -> ParsedGraph:
    """Read DeepWalk's layout (``network``, ``group``), SuiteSparse's, or any one square matrix."""
    with parsing(source.name):
        shapes = scipy.io.whosmat(source.stream())
        cells = sum(
            math.prod(shape) for _, shape, kind in shapes if kind not in ("sparse", "logical")
        )
        check_unpacked(source.name, cells, len(source.data))
        loaded = scipy.io.loadmat(source.stream())
        stored = {name.lower(): loaded[name] for name, *_ in shapes}
        if "problem" in stored:
            stored = {"a": stored["problem"]["A"][0, 0]}
        square = [name for name, each in stored.items() if each.shape[0] == each.shape[-1] > 1]
        matrix = _first(stored, (*_MATLAB_ADJACENCY, *square * (len(square) == 1)), source.name)
        if matrix is None:
            raise InputError(f"{source.name} has no matrix 'network', only {listed(stored)}.")
        labels = _first(stored, _MATLAB_LABELS, source.name)
        features = _first(stored, _MATLAB_FEATURES, source.name)
    return _with_nodes(from_matrix(matrix, options, source.name), features, labels)


def read_npz(source: Source, options: Options) -> ParsedGraph:
    """Read SciPy's ``save_npz``, or the ``adj_*``, ``attr_*`` and ``labels`` of Shchur et al."""
    with parsing(source.name):
        stored = open_npz(source)
        matrix = _first_csr(source, stored, ("adj_", "adj_matrix.", ""))
        if matrix is None:
            raise InputError(f"{source.name} has no sparse matrix, only {listed(stored)}.")
        features = _first_csr(source, stored, ("attr_", "attr_matrix."))
        features = stored.get("attr_matrix") if features is None else features
        labels = _first_csr(source, stored, ("labels_",))
        labels = stored.get("labels") if labels is None else labels
        parsed = _with_nodes(from_matrix(matrix, options, source.name), features, labels)
        names, ids = (_text_array(stored, key) for key in ("class_names", "node_names"))
        if parsed.labels and names is not None:
            named = tuple(str(names[int(number)]) for number in parsed.labels.names)
            parsed = replace(parsed, labels=parsed.labels._replace(names=named))
    if ids is not None and len(set(ids)) == len(ids) == len(parsed.ids):
        parsed = replace(parsed, ids=checked_ids(ids, source.name))
    return parsed


def _first(stored: Mapping[str, Any], names: tuple[str, ...], origin: str) -> Any:
    found = next((stored[name] for name in names if name in stored), None)
    return checked_csr(found, origin) if sparse.issparse(found) else found


def _first_csr(source: Source, stored: Mapping[str, Any], prefixes: tuple[str, ...]) -> Any:
    found = (stored_csr(source, stored, prefix) for prefix in prefixes)
    return next((matrix for matrix in found if matrix is not None), None)


def _text_array(stored: Mapping[str, Any], key: str) -> Any:
    try:
        return stored.get(key)
    except ValueError:  # names stored as a pickle are never opened
        return None


def _with_nodes(parsed: ParsedGraph, features: Any, labels: Any) -> ParsedGraph:
    if labels is not None and labels.shape == (1, len(parsed.ids)):
        labels = labels.T
    for what, rows in (("features", features), ("labels", labels)):
        if rows is not None and rows.shape[0] != len(parsed.ids):
            raise InputError(
                f"{parsed.origin} has {len(parsed.ids):,} nodes, but {what} for {rows.shape[0]:,}."
            )
    return replace(
        parsed,
        matrix=None if features is None else checked_matrix(features, parsed.origin),
        labels=None if labels is None else labels_from_array(labels, parsed.origin),
    )
