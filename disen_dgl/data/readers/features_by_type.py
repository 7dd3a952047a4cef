"""Joins ``--features`` to a typed graph, in which one id can stand for several nodes."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from disen_dgl.data.arrays import selection_matrix
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.data.readers.feature_files import given_features
from disen_dgl.data.readers.tabular.node_table import NodeRows
from disen_dgl.data.readers.tabular.typed_tables import with_typed_ids
from disen_dgl.data.tables.table import listed
from disen_dgl.data.types import TYPE_MARK, split_typed_ids
from disen_dgl.errors import InputError

_WITH_IDS = "Give an .npz or .json whose ids are written TYPE:ID."


def attach_by_type(parsed: ParsedGraph, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Return the graph with features for each type that has a row among them."""
    assert parsed.types is not None
    origin, matrix, ids = given_features(options)
    types, rows = split_typed_ids(parsed.ids)[0], matrix.values.shape[0]
    if ids is None and nodes and len(nodes.ids) == rows:
        keys = pd.Index(with_typed_ids(nodes, parsed.choices, parsed.ids).ids)
        if not keys.is_unique:
            raise InputError(f"{nodes.table.origin} repeats an id, so {origin} cannot be joined.")
        places = keys.get_indexer(parsed.ids)
    else:
        places = _places(parsed, origin, ids, rows)
    found = {name: own for name, span in types.items() if (own := places[span]).max() >= 0}
    if not found:
        raise InputError(f"No row of {origin} is of a node of {parsed.origin}. {_WITH_IDS}")
    dense = not sparse.issparse(matrix.values)
    matrices = {
        name: replace(matrix, values=selection_matrix(own, rows) @ matrix.values, rescale=dense)
        for name, own in found.items()
    }
    note = f"{origin}: {matrix.values.shape[1]:,} features for the type(s) {listed(found)}"
    if absent := sum(int((own < 0).sum()) for own in found.values()):
        note += f"; {absent:,} of those nodes have none"
    typing = replace(parsed.types, matrices={**parsed.types.matrices, **matrices})
    return replace(parsed, types=typing, notes=(*parsed.notes, f"{note}."))


def _places(parsed: ParsedGraph, origin: str, ids: pd.Index | None, rows: int) -> np.ndarray:
    """Return each node's row, or -1. Without ids, the rows are one type's, counted from 0 or 1."""
    types, plain = split_typed_ids(parsed.ids)
    if ids is not None:
        places = ids.get_indexer(parsed.ids.str.replace(TYPE_MARK, ":"))
        places = places if (places >= 0).any() else ids.get_indexer(plain)
        if pd.Index(places[places >= 0]).is_unique:
            return np.asarray(places)
    fitting = [
        (span, own)
        for each in ([numbered_ids(rows, first) for first in (0, 1)] if ids is None else [ids])
        for span in types.values()
        if len(span) == rows and (own := each.get_indexer(plain[span])).min() >= 0
    ]
    if len(fitting) != 1:
        raise InputError(f"The rows of {origin} could be of any of {listed(types)}. {_WITH_IDS}")
    places = np.full(len(plain), -1)
    places[fitting[0][0]] = fitting[0][1]
    return places
