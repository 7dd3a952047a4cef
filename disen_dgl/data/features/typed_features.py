"""Makes a typed graph's features: each type has its own columns, and zeros in the others'.

One linear layer over them is therefore a separate projection for each type.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.arrays import selection_matrix
from disen_dgl.data.features.encoding import Encoding, as_features, encode, fit_encoding
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.features.selection import feature_columns
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tables.table import TEXT, Table, listed
from disen_dgl.data.types import Types
from disen_dgl.errors import InputError

_MOST_NEIGHBOURS = 50_000  # of one type's adjacency rows. Each takes a row of weights


def _neighbours(links: Any, nodes: range, options: Options, among: Any = True) -> NDArray[Any]:
    """Return the nodes that some are linked to. Of too many, those with the most such links."""
    counts = np.bincount(links[nodes.start : nodes.stop].indices, minlength=links.shape[1]) * among
    most = None if options.all_neighbours or options.earlier_rules else _MOST_NEIGHBOURS
    return np.sort(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most])


def _table_of_type(parsed: ParsedGraph, name: str, nodes: range) -> Table | None:
    if parsed.table is None:
        return None
    frame = parsed.table.frame.iloc[nodes.start : nodes.stop]
    return replace(parsed.table, frame=frame, origin=f"{parsed.table.origin}, type {name!r}")


def fit_encodings(
    parsed: ParsedGraph, types: Types, links: Any, options: Options, taken: dict[str, list[str]]
) -> tuple[dict[str, Encoding], list[str]]:
    """Return each type's encoding, and notes. One without features gets its rows of ``links``."""
    assert parsed.types is not None
    encodings = {}
    notes = []
    for name, nodes in types.nodes.items():
        own = replace(parsed, table=_table_of_type(parsed, name, nodes))
        columns, more = feature_columns(own, options, taken)
        neighbours = parsed.ids[_neighbours(links, nodes, options)]
        encodings[name] = fit_encoding(columns, parsed.types.matrices.get(name), neighbours)
        notes += more
    if bare := [name for name, encoding in encodings.items() if encoding.is_bare]:
        notes.append(f"Without features, the type(s) {listed(bare)} get adjacency rows.")
    if cut := [name for name in bare if len(encodings[name].neighbours or ()) == _MOST_NEIGHBOURS]:
        notes.append(f"Those of {listed(cut)} cover the {_MOST_NEIGHBOURS:,} most linked nodes.")
    return encodings, notes


def with_links_as_features(
    encodings: Mapping[str, Encoding],
    name: str,
    ids: pd.Index,
    types: Types,
    links: Any,
    options: Options,
) -> Encoding:
    """Return a type's encoding so that, beside its columns, it says which bare nodes it has.

    Which films a user rated says more of them than their age does.
    """
    own = encodings[name]
    bare = [kind for kind, each in encodings.items() if each.is_bare]
    is_bare = types.names_of(np.arange(len(ids))).isin(bare)
    neighbours = _neighbours(links, types.nodes[name], options, among=is_bare)
    if own.matrix or own.is_bare or not len(neighbours):
        return own
    return replace(own, neighbours=tuple(ids[neighbours].tolist()))


def encode_types(
    schema: Schema, parsed: ParsedGraph, types: Types, links: Any
) -> tuple[Any, list[str]]:
    """Return the features of all types' nodes, and notes on them."""
    assert parsed.types is not None
    own_columns = schema.feature_columns()
    parts = []
    notes = []
    for name, nodes in types.nodes.items():
        encoding = schema.encodings[name]
        table = _table_of_type(parsed, name, nodes)
        own = []
        if not encoding.is_bare:
            try:
                features, more = encode(encoding, table, parsed.types.matrices.get(name))
            except InputError as error:
                raise InputError(f"Type {name!r}: {error}") from error
            own.append(sparse.csr_array(features))
            notes += more
        if encoding.neighbours is not None:
            known = pd.Index(encoding.neighbours, TEXT)
            chosen = selection_matrix(known.get_indexer(parsed.ids), len(known))
            own.append(links[nodes.start : nodes.stop] @ chosen)
        values = sparse.hstack(own, "csr")
        entries = (values.data, values.indices + own_columns[name].start, values.indptr)
        parts.append(sparse.csr_array(entries, (len(nodes), schema.width), np.float32))
    return as_features([sparse.vstack(parts)]), notes
