"""Reads the pairs of nodes that a user wants scored."""

import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.options import Options
from disen_dgl.data.readers.column_names import names_both_ends
from disen_dgl.data.readers.formats import is_path
from disen_dgl.data.readers.tabular.end_columns import named_ends, readings
from disen_dgl.data.tables.delimited import read_delimited
from disen_dgl.data.tables.numbers import looks_numeric
from disen_dgl.data.tables.table import PARQUET_SUFFIXES, Table, from_frame, read_parquet
from disen_dgl.errors import InputError
from disen_dgl.io.files import open_file
from disen_dgl.links.link_set import Array, Pairs

_ENDS = ("source", "target")


def read_pairs(
    given: Any, data: GraphData, schema: Schema, encoding: str | None
) -> tuple[Pairs, tuple[str, ...]]:
    """Return the node numbers of a file's, a DataFrame's or a list's pairs, and notes."""
    options = Options(remembered=schema.choices, encoding=encoding)
    table = _table(given, options, data)
    if len(table.names) < 2 or not len(table.frame):
        raise InputError(
            f"{table.origin} needs a row for each pair, with the ids of its two nodes."
        )
    typing = [table.find([f"{end}_type", getattr(schema.choices, f"{end}_type")]) for end in _ENDS]
    found = readings(table.without(filter(None, typing)), options)
    known = [pair for pair in found if all(table.text(n).isin(data.ids).all() for n in pair)]
    if len(known) > 1:
        raise InputError(f"{table.origin}: call the columns of the pairs source and target.")
    columns = dict(zip(_ENDS, (known or sorted(found))[0], strict=True))
    nodes = data.types.nodes if data.types else {"": range(len(data.ids))}
    places = []
    for end, type_column in zip(_ENDS, typing, strict=True):
        ids = table.ids(columns[end])
        by_type = {kind: _places(data.ids, own, ids) for kind, own in nodes.items()}
        if type_column and data.types:
            for kind in nodes:
                by_type[kind][(table.text(type_column) != kind).to_numpy(bool)] = -1
        if (unknown := np.max([*by_type.values()], axis=0) < 0).any():
            more = f" {unknown.sum():,} rows have an unknown {end}." if unknown.sum() > 1 else ""
            raise table.error(
                unknown,
                f"{data.name} has no node {ids[unknown].iloc[0][:80]!r}. Mend the id, or add the "
                f"node with --nodes.{more}",
            )
        places.append(by_type)
    return _with_types_decided(table, schema, *places), table.notes


def _table(given: Any, options: Options, data: GraphData) -> Table:
    if not is_path(given):
        try:
            return from_frame(pd.DataFrame(given), "pairs")
        except (TypeError, ValueError) as error:
            raise InputError(
                "pairs must be a file, a DataFrame or a list of two ids each."
            ) from error
    source = open_file(Path(given).expanduser())
    if source.suffix in PARQUET_SUFFIXES:
        return read_parquet(source)
    table = read_delimited(source.recoded(options.encoding), partial(names_both_ends, options))
    if table.has_header or len(table.frame) < 2:
        return table
    first = table.frame.iloc[0, :2]
    if first.isin(data.ids).any() or looks_numeric(first).any():
        return table
    table = table.with_first_row_as_header()
    note = "its first row names no node, and is taken as a header."
    return table if named_ends(table, options) else table.with_note(note)


def _places(ids: pd.Index, nodes: range, wanted: pd.Series) -> Array:
    found = ids[nodes.start : nodes.stop].get_indexer(pd.Index(wanted))
    return np.where(found < 0, -1, found + nodes.start)


def _with_types_decided(
    table: Table, schema: Schema, sources: dict[str, Array], targets: dict[str, Array]
) -> Pairs:
    """An id may occur in several types. Those of a relation are meant, or else of its reverse."""
    listed = {(rule.relation.source, rule.relation.target) for rule in schema.rules}
    pairs = np.full((2, len(table.frame)), -1)
    for choices in (
        listed,
        {each[::-1] for each in listed},
        {*itertools.product(sources, targets)},
    ):
        undecided = pairs[0] < 0
        for first, second in sorted(choices & {*itertools.product(sources, targets)}):
            fits = undecided & (sources[first] >= 0) & (targets[second] >= 0)
            if (twice := fits & (pairs[0] >= 0)).any():
                raise table.error(
                    twice,
                    "these ids occur in several node types. Add the columns source_type and "
                    "target_type.",
                )
            pairs[:, fits] = sources[first][fits], targets[second][fits]
    return pairs
