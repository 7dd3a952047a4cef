"""Reads ``--features``: arrays, or JSON that maps an id to its feature ids."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from disen_dgl.data.arrays import checked_matrix, open_npz, selection_matrix, stored_csr
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import FeatureMatrix, ParsedGraph
from disen_dgl.data.prepare.ids import (
    are_among,
    check_spellings,
    checked_ids,
    id_order,
    numbered_ids,
)
from disen_dgl.data.readers.tabular.node_table import NodeRows, with_distinct_ids
from disen_dgl.data.readers.tabular.typed_tables import with_typed_ids
from disen_dgl.data.tables.table import as_text, listed
from disen_dgl.data.types import TYPE_MARK, split_typed_ids
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, open_file, parsing

_WITH_IDS = "Give an .npz or .json whose ids are written TYPE:ID."


def attach_features(parsed: ParsedGraph, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Return the graph with the rows of a file or an array as features, joined by id."""
    if parsed.types:
        return _attach_by_type(parsed, options, nodes)
    nodes = nodes and with_distinct_ids(nodes.table, nodes.id_column)
    origin, matrix, ids = _given_features(options)
    if not len(parsed.ids):  # a graph without edges or a node table
        parsed = replace(parsed, ids=numbered_ids(matrix.values.shape[0]) if ids is None else ids)
    rule = "by id"
    if ids is None:
        ids, rule = _row_ids(parsed, matrix.values.shape[0], nodes, origin)
    places = ids.get_indexer(parsed.ids)
    absent = places < 0
    most = bool(2 * absent.sum() > len(places))
    if absent.any():
        spare = ids[~are_among(ids, parsed.ids)]
        check_spellings(parsed.ids[absent], parsed.origin, spare, origin, any_case=most)
    if most:
        raise InputError(
            f"{absent.sum():,} of the graph's {len(places):,} ids, such as "
            f"{parsed.ids[absent][0]!r}, are not in {origin}, which has {listed(ids[:3])}."
        )
    found = np.flatnonzero(~absent)
    note = f"{origin}: {matrix.values.shape[1]:,} features, joined {rule}"
    if absent.any():
        note += f"; {absent.sum():,} node(s) have none"
    if len(ids) > len(found):
        note += f"; {len(ids) - len(found):,} row(s) are of no node"
    if parsed.matrix:
        note += "; they replace the graph's own"
    values = selection_matrix(places, len(ids)) @ matrix.values
    joined = replace(matrix, values=values, rescale=not sparse.issparse(values))
    return replace(parsed, matrix=joined).with_notes(f"{note}.")


def _given_features(options: Options) -> tuple[str, FeatureMatrix, pd.Index | None]:
    """Return a name for messages, the features, and the ids of their rows if they have any."""
    features = options.features
    if isinstance(features, pd.DataFrame | pd.Series):
        raise InputError("Give a DataFrame as nodes, not as features, so that it is joined by id.")
    if sparse.issparse(features) or hasattr(features, "__array__"):
        origin, ids = "the feature array", None
        matrix = checked_matrix(features, origin)
    elif isinstance(features, Mapping):
        origin = "the features"
        rows = [(node, _as_list(row)) for node, row in features.items()]
        with parsing(origin):
            matrix, ids = _from_lists(tuple(rows), origin)
    elif not isinstance(features, str | os.PathLike):
        raise InputError("features must be a file, an array, or a dict from ids to lists.")
    else:
        source = open_file(features)
        origin = source.name
        matrix, ids = read_features(source, options.encoding)
    return origin, matrix, ids


def read_features(
    source: Source, encoding: str | None = None
) -> tuple[FeatureMatrix, pd.Index | None]:
    """Return a file's features, and the ids of their rows if it gives any."""
    with parsing(source.name):
        if source.suffix == ".json":
            text = source.recoded(encoding).text()
            # A dict would hide repeated ids.
            return _from_lists(json.loads(text, object_pairs_hook=tuple), source.name)
        return _read_array(source)


def _read_array(source: Source) -> tuple[FeatureMatrix, pd.Index | None]:
    if source.suffix == ".npy":
        return checked_matrix(np.load(source.stream(), allow_pickle=False), source.name), None
    if source.suffix != ".npz":
        raise InputError(f"--features takes .npy, .npz or .json. Give {source.name} as --nodes.")
    stored = open_npz(source)
    values = stored_csr(source, stored, "")
    arrays = set(stored) - {"ids"}
    if values is None and len(arrays) != 1:
        raise InputError(
            f"{source.name} must hold one matrix, and may hold 'ids': {listed(stored)}."
        )
    matrix = checked_matrix(stored[arrays.pop()] if values is None else values, source.name)
    ids = checked_ids(stored["ids"], source.name) if "ids" in stored else None
    if ids is not None and len(ids) != matrix.values.shape[0]:
        raise InputError(f"{source.name} has {len(ids):,} ids for {matrix.values.shape[0]:,} rows.")
    return matrix, ids


def _as_list(row: Any) -> Any:
    return list(row) if isinstance(row, set | tuple) else getattr(row, "tolist", lambda: row)()


def _from_lists(pairs: Any, origin: str) -> tuple[FeatureMatrix, pd.Index]:
    if not isinstance(pairs, tuple) or not all(isinstance(row, list) for _, row in pairs):
        raise InputError(f'{origin} must map ids to lists of feature ids: {{"a": [3, 7]}}.')
    ids = checked_ids([key for key, _ in pairs], origin)
    rows = [row for _, row in pairs]
    cells = [cell for row in rows for cell in row]
    if not cells or not all(isinstance(cell, str | Real) for cell in cells):
        raise InputError(f"{origin} must list feature ids, as numbers or text.")
    fractions = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    lengths = [len(row) for row in rows]
    # Lists of one length that repeat a value, or hold fractions, are vectors and not sets.
    if len(set(lengths)) == 1 and (fractions or any(len(set(row)) < len(row) for row in rows)):
        return checked_matrix(np.array(rows), origin), ids
    if fractions:
        raise InputError(f"{origin} has fractions, but its lists differ in length.")
    codes, names = as_text(pd.Series(cells, dtype=object)).factorize()
    order = id_order(names)
    entries = (np.repeat(np.arange(len(rows)), lengths), order.argsort()[codes])
    present = sparse.csr_array((np.ones(len(codes)), entries), (len(rows), len(names))) > 0
    return FeatureMatrix(present.astype(np.float32), tuple(names[order])), ids


def _row_ids(
    parsed: ParsedGraph, rows: int, nodes: NodeRows | None, origin: str
) -> tuple[pd.Index, str]:
    """Return the ids that an array's rows belong to, and a phrase that says why."""
    for first in (0, 1):
        ids = numbered_ids(rows, first)
        # With spare rows, ids from 1 could count from either, so they must fit exactly.
        if are_among(parsed.ids, ids).all() and (
            rows == len(parsed.ids) or (not first and "0" in parsed.ids)
        ):
            return ids, f"by id: the first row is node {first}"
    if nodes and rows == len(nodes.ids):
        return pd.Index(nodes.ids), f"to the ids of {nodes.table.origin}, row for row"
    raise InputError(
        f"{origin} has {rows:,} rows without ids, and the graph's {len(parsed.ids):,} ids are not "
        "their numbers. Give --nodes with a row for each, or an .npz that also holds 'ids'."
    )


def _attach_by_type(parsed: ParsedGraph, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Give features to each type that has a row among them. One id may stand for several nodes."""
    assert parsed.types is not None
    origin, matrix, ids = _given_features(options)
    types = split_typed_ids(parsed.ids)[0]
    rows = matrix.values.shape[0]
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
    return replace(parsed, types=typing).with_notes(f"{note}.")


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
