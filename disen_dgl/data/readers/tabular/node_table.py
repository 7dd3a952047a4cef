"""Reads a node table, and joins it to a graph by id."""

import os
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disen_dgl.data.options import Options, flag_with
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import are_among, check_spellings
from disen_dgl.data.readers.column_names import bookkeeping
from disen_dgl.data.tables import sheets
from disen_dgl.data.tables.delimited import NO_SEPARATOR, open_text, table_of, with_header_checked
from disen_dgl.data.tables.numbers import TOTAL, looks_numeric
from disen_dgl.data.tables.table import (
    PARQUET_SUFFIXES,
    Table,
    from_frame,
    listed,
    parquet_parts,
    plain_name,
    read_parquet,
)
from disen_dgl.data.types import TYPE_MARK, spoken, types_of
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, open_file

ID_NAMES = ("id", "node id", "node", "vertex", "vertex id")
_COLUMNS_TO_TRY = 30
_KEY_NAME = re.compile(r"[\W_](?i:id)$|[a-z]I[dD]$")
_NULL = "\\N"


@dataclass(frozen=True, eq=False)
class NodeRows:
    """A table and its id column. An id may repeat until ``with_distinct_ids`` has seen it."""

    table: Table
    id_column: str

    @property
    def ids(self) -> pd.Series:
        return self.table.text(self.id_column)

    @property
    def ends_in_total(self) -> bool:
        """Whether the last row's id is ``Total``, which is a node only if an edge has it."""
        last = self.ids.iloc[-1].rpartition(TYPE_MARK)[2]
        return len(self.ids) > 1 and bool(TOTAL.fullmatch(last))


def read_node_table(options: Options) -> NodeRows:
    return node_rows(_open(options), options)


def node_rows(table: Table, options: Options) -> NodeRows:
    """Return a node table with its id column."""
    if not len(table.frame):
        raise InputError(f"{table.origin} is empty: it has no rows of nodes.")
    candidates = table.without(() if options.id or options.for_model else bookkeeping(table))
    column = candidates.chosen(options, "id", ID_NAMES) or _first_distinct(candidates)
    if (null := table.ids(column) == _NULL).sum() > 1:
        note = f"skipped {null.sum():,} row(s) whose id is {_NULL}, a database's mark for none."
        table = table.rows(~null).with_note(note)
    return NodeRows(table, column)


def text_node_table(source: Source, options: Options) -> Table:
    text = open_text(source)
    is_header = partial(_names_a_column, options)
    rows = [row.cells for row in text.sample]
    # In a list of ids, a mark that only some have, or that its header lacks, is part of them.
    named = rows and len(rows[0]) == 1 and is_header(rows[0]) and not text.data.startswith(b'"')
    rare = 2 * sum(len(cells) > 1 for cells in rows) <= len(rows)
    if named or (rare and not any(map(is_header, rows[:20]))):
        text = open_text(source, NO_SEPARATOR)
    table = table_of(text, is_header)
    if not table.has_header and len(table.frame) and _first_row_is_header(table, options):
        table = table.with_first_row_as_header()
    if table.has_header and options.node_columns:
        raise InputError(f"{table.origin} has a header, and so takes no --node-columns.")
    table = with_header_checked(table)
    if "Vertex" in table.names and (leftover := table.text("Vertex") == "").any():  # NodeXL's
        table = table.rows(~leftover).with_note(f"skipped {leftover.sum():,} row(s) of no vertex.")
    return table if table.has_header else table.named(options)


def with_distinct_ids(table: Table, column: str) -> NodeRows:
    ids = table.ids(column)
    repeated = ids.duplicated().to_numpy()
    if not repeated.any():
        return NodeRows(table, column)
    cells = pd.DataFrame({name: table.text(name) for name in table.names})
    differing = repeated & ~cells.duplicated().to_numpy()
    if differing.any():
        twice = ids.iloc[differing.argmax()]
        earlier = ids.index[ids == twice][0]
        raise table.error(
            differing,
            f"the id {spoken(ids).loc[earlier]!r} is also on {table.unit} {earlier}, with other "
            f"values. Keep one row, or if column {column!r} does not hold the ids, pass --id.",
        )
    table = table.with_note(f"merged {repeated.sum():,} row(s) that repeat an earlier one.")
    return NodeRows(table.rows(~repeated), column)


def join(parsed: ParsedGraph, nodes: NodeRows, options: Options) -> ParsedGraph:
    """Return the graph with the table's columns, and blank rows for nodes that the table lacks."""
    if nodes.ends_in_total and nodes.ids.iloc[-1] not in parsed.ids:
        note = f"skipped {nodes.table.unit} {nodes.ids.index[-1]}, which holds a total and no node."
        nodes = replace(nodes, table=nodes.table.rows(slice(-1)).with_note(note))
    table = nodes.table
    places = pd.Index(nodes.ids).get_indexer(parsed.ids)
    sides = np.zeros((2, len(parsed.ids)), bool)
    sides[0, parsed.sources] = sides[1, parsed.targets] = True
    linked = sides.any(axis=0)
    expected = np.ones(len(parsed.ids), bool)
    # A table of users says nothing of films, so those are not expected to have a row.
    if parsed.types:
        expected = are_among(types_of(parsed.ids), types_of(nodes.ids).unique())
    elif not sides.all(axis=0).any() and sum(listing := (sides & (places >= 0)).any(axis=1)) == 1:
        expected = ~sides[listing.argmin()]
    matched, missing = linked & (places >= 0), linked & expected & (places < 0)
    if (strangers := linked & (places < 0)).any():
        unlinked = pd.Index(nodes.ids).difference(parsed.ids[linked], sort=False)
        most = bool(missing.sum() > matched.sum())
        ours, theirs = spoken(parsed.ids[strangers]), spoken(unlinked)
        check_spellings(ours, parsed.origin, theirs, table.origin, any_case=most)
    # A table of factors may well list only the few nodes of which something is known.
    chosen = options.resolved.id or options.factors
    if missing.sum() > matched.sum() and not (chosen and 2 * matched.sum() > len(table.frame)):
        raise _mismatch(parsed, nodes, linked & expected, missing)
    unknown = ~are_among(nodes.ids, parsed.ids)
    if unknown.any():
        node = spoken(nodes.ids[unknown]).iloc[0]
        raise table.error(unknown, f"{node!r} is no node of {parsed.origin}.")

    frame = table.frame.drop(columns=nodes.id_column)
    lines = np.where(places >= 0, frame.index[places], 0)
    frame = frame.reset_index(drop=True).reindex(places).set_axis(lines)
    if parsed.table:
        own = parsed.table.frame.drop(columns=table.names, errors="ignore").reset_index(drop=True)
        frame = pd.concat([frame.reset_index(drop=True), own], axis=1).set_axis(lines)
    notes = list(table.notes)
    if not linked.any():
        notes.append(f"Warning: {parsed.origin} has no edges, so each node stands alone.")
    if not expected.all():
        others = f"{np.sum(~expected):,}, such as {listed(spoken(parsed.ids[~expected][:1]))}"
        notes.append(f"{table.origin} has no rows for the nodes of another kind: {others}.")
    if (rowless := expected & (places < 0)).any():
        notes.append(
            f"{rowless.sum():,} node(s) have no row in {table.origin}, and are kept without "
            f"a label or features: {listed(spoken(parsed.ids[rowless][:3]))}."
        )
    if linked.any() and not linked.all():
        notes.append(
            f"{np.sum(~linked):,} node(s) have no edge: {listed(spoken(parsed.ids[~linked][:3]))}."
        )
    parsed = replace(parsed, table=replace(table, frame=frame))
    return parsed.with_choices(id=nodes.id_column).with_notes(*notes)


def _first_distinct(table: Table) -> str:
    """Return the first column, unless it holds classes and another could hold the ids."""
    first, *others = table.names[:_COLUMNS_TO_TRY]
    if table.text(first).nunique() > 0.9 * len(table.frame):
        return first
    for name in others if table.has_header else ():
        if table.text(name).is_unique and not looks_numeric(table.text(name)).any():
            return name
    return first


def _open(options: Options) -> Table:
    if isinstance(options.nodes, pd.DataFrame):
        table = from_frame(options.nodes, "the node table")
        first = table.names[:1]  # such as user_id, which a file of this table would be read by
        keyed = any(_KEY_NAME.search(name) and table.text(name).is_unique for name in first)
        if options.id or keyed or table.find(ID_NAMES) or len(table.names) > options.nodes.shape[1]:
            return table
        return from_frame(options.nodes.rename_axis("id"), table.origin)
    if not isinstance(options.nodes, str | os.PathLike):
        kind = type(options.nodes).__name__
        raise InputError(f"nodes must be a file or a pandas DataFrame, and not a {kind}.")
    if parquet_parts(folder := Path(options.nodes).expanduser()):
        return read_parquet(folder)
    source = open_file(options.nodes)
    if source.suffix in PARQUET_SUFFIXES:
        return read_parquet(source)
    if source.suffix not in sheets.WORKBOOK_SUFFIXES:
        return text_node_table(source.recoded(options.encoding), options)
    book = sheets.read_sheets(source)
    name = sheets.choose_sheet(book, "nodes", options, source.name)
    table = text_node_table(book[name], options)
    others = [each for each in book if each != name]
    return table.with_note(f"the nodes are not read from {listed(others)}.") if others else table


def _names_a_column(options: Options, cells: list[str]) -> bool:
    asked = [options.resolved.id, options.split, *ID_NAMES]
    asked += [*options.label, *options.factors]
    keys = {plain_name(name) for name in asked if name and not name.isdigit()}
    return not keys.isdisjoint(map(plain_name, cells))


def _first_row_is_header(table: Table, options: Options) -> bool:
    """Take the first row for a header, unless it has a number or a value that recurs below."""
    first, body = table.frame.iloc[0], table.frame.iloc[1:]
    if options.node_columns or len(options.resolved.node_columns) == len(first):
        return False
    if looks_numeric(first).any():
        return bool(first.iloc[0] == "")
    return not any(first[name] and (body[name] == first[name]).any() for name in body)


def _mismatch(parsed: ParsedGraph, nodes: NodeRows, linked: Any, missing: Any) -> InputError:
    table = nodes.table
    wanted = parsed.ids[linked]
    found = {
        name: are_among(wanted, table.text(name)).sum() for name in table.names[:_COLUMNS_TO_TRY]
    }
    best = max(found, key=found.__getitem__)
    if 2 * found[best] > len(wanted):
        remedy = f"Try {flag_with('id', best)}."
    else:
        remedy = (
            f"Name the right column with --id: one of {listed(table.names)}. If the table is "
            f"meant to cover few nodes, confirm with {flag_with('id', nodes.id_column)}."
        )
    return InputError(
        f"{missing.sum():,} of the {linked.sum():,} ids in {parsed.origin}, such as "
        f"{spoken(parsed.ids[missing])[0]!r}, are not in column {nodes.id_column!r} of "
        f"{table.origin}. {remedy}"
    )
