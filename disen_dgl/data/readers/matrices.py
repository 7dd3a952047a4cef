"""Reads adjacency matrices: NumPy's and SciPy's, and Matrix Market files."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from disen_dgl.data import limits
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.data.readers.edge_attributes import with_edge_attributes
from disen_dgl.data.readers.tabular.bipartite import UNNAMED_KINDS
from disen_dgl.data.readers.tabular.typed_tables import ONE_RELATION
from disen_dgl.data.readers.typed_parts import EdgePart, NodePart, typed_graph
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing


def from_matrix(matrix: Any, options: Options, origin: str, first_id: int = 0) -> ParsedGraph:
    """Read entry (i, j) as an edge from i to j. ``ignore="weight"`` drops the values."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{origin} is no matrix of real numbers, but {matrix.shape} of {matrix.dtype}."
        )
    two_kinds = options.bipartite or options.resolved.kinds
    if matrix.shape[0] != matrix.shape[1] and not two_kinds:
        raise InputError(
            f"{origin} is no square matrix, but {matrix.shape}. If its rows and its columns are "
            "two kinds of node, pass --bipartite."
        )
    entries = sparse.coo_array(matrix)
    limits.check_declared(f"nodes in {origin}", max(matrix.shape), entries.nnz)
    kept = entries.data != 0
    values, rows, columns = (part[kept] for part in (entries.data, entries.row, entries.col))
    notes = [] if kept.all() else [f"{origin}: {np.sum(~kept):,} stored zero(s) are no edges."]
    takes_weights = options.use_weights and "weight" not in options.ignore
    if takes_weights and (bad := ~np.isfinite(values)).any():
        place = (int(rows[bad][0]) + first_id, int(columns[bad][0]) + first_id)
        raise InputError(
            f"{origin}: the weight at {place} is infinite or NaN. Mend it, or go without "
            "weights: --ignore weight."
        )
    if two_kinds:
        left, right = kinds = options.resolved.kinds or UNNAMED_KINDS
        sides = zip(kinds, matrix.shape, strict=True)
        nodes = {kind: NodePart(numbered_ids(count, first_id)) for kind, count in sides}
        edges = {Relation(left, ONE_RELATION, right): EdgePart(rows, columns)}
        parsed = typed_graph(origin, nodes, edges, notes).with_choices(kinds=kinds)
    else:
        ids = numbered_ids(matrix.shape[0], first_id)
        parsed = ParsedGraph(origin=origin, ids=ids, sources=rows, targets=columns, notes=(*notes,))
    parsed = replace(parsed, edge_columns=("weight",))
    if (values < 0).any():
        return with_edge_attributes(parsed, pd.DataFrame({"weight": values}), options)
    weighted = takes_weights and np.any(values != 1)
    return replace(parsed, weights=values.astype(np.float64) if weighted else None)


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
