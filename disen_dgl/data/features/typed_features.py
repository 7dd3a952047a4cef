"""A typed graph's features: each type has columns of its own, and zeros in the others'.

One projection of them is therefore a projection for each type.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from torch import Tensor

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.arrays import from_tensor
from disen_dgl.data.features.encoding import Attributes, Encoding, as_features, encode, fit_encoding
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.parsed_graph import Options, ParsedGraph
from disen_dgl.data.prepare import column_uses
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.data.tables.table import TEXT, listed
from disen_dgl.data.types import Types, keys_of
from disen_dgl.errors import InputError


def attributes_by_type(raw: ParsedGraph, types: Types) -> dict[str, Attributes]:
    assert raw.types is not None
    found = {}
    for name, nodes in types.nodes.items():
        table = raw.table and replace(
            raw.table,
            frame=raw.table.frame.iloc[nodes.start : nodes.stop],
            origin=f"{raw.table.origin}, type {name!r}",
        )
        found[name] = Attributes(table, raw.types.matrices.get(name))
    return found


def fit_encodings(
    raw: ParsedGraph,
    types: Types,
    adjacency: Adjacency,
    options: Options,
    taken: dict[str, list[str]],
) -> tuple[dict[str, Encoding], list[str]]:
    """With notes. A type without features is described by its links to its nodes' neighbours."""
    encodings, notes, links = {}, [], _links(adjacency)
    for name, (table, matrix) in attributes_by_type(raw, types).items():
        columns, more = column_uses.feature_columns(replace(raw, table=table), options, taken)
        nodes = types.nodes[name]
        neighbours = raw.ids[np.unique(links[nodes.start : nodes.stop].indices)]
        encodings[name] = fit_encoding(columns, matrix, neighbours)
        notes += more
    bare = [name for name, encoding in encodings.items() if encoding.neighbours is not None]
    notes += [f"Without features, the type(s) {listed(bare)} get adjacency rows."] * bool(bare)
    return encodings, notes


def check_known_types(origin: str, nodes: Mapping[str, range], known: Mapping[str, Any]) -> None:
    new = [name for name in nodes if name not in known]
    if new:
        raise InputError(
            f"{origin} has the node type(s) {listed(new)}, which the model was not trained on. "
            f"It knows {listed(known)}."
        )


def encode_types(
    schema: Schema,
    attributes: Mapping[str, Attributes],
    types: Types,
    ids: pd.Index,
    adjacency: Adjacency,
) -> tuple[Tensor, list[str]]:
    """The features, with notes."""
    links, keys = _links(adjacency), pd.Index(keys_of(types.names_of(np.arange(len(ids))), ids))
    own_columns, parts, notes = schema.feature_columns(), [], []
    for name, nodes in types.nodes.items():
        encoding, rows = schema.encodings[name], slice(nodes.start, nodes.stop)
        if encoding.neighbours is None:
            try:
                values, more = encode(encoding, attributes[name], ids[rows], adjacency)
            except InputError as error:
                raise InputError(f"Type {name!r}: {error}") from error
            own = sparse.coo_array(from_tensor(values))
            columns, kept = own.col, slice(None)
            notes += more
        else:
            own = links[rows].tocoo()
            columns = pd.Index(encoding.neighbours, TEXT).get_indexer(keys)[own.col]
            kept = columns >= 0
        entries = (own.data[kept], (own.row[kept], columns[kept] + own_columns[name].start))
        parts.append(sparse.csr_array(entries, (len(nodes), schema.width), np.float32))
    return as_features([sparse.vstack(parts)]), notes


def _links(adjacency: Adjacency) -> sparse.csr_array:
    both = undirected(adjacency)
    values = np.ones(both.num_edges, np.float32)
    return sparse.csr_array((values, both.sources, both.starts), (both.num_nodes,) * 2)
