"""Reads a table that has a row for each edge. Every other layout of a table is made into one."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.choices import Choices
from disen_dgl.data.options import Options, flag_with
from disen_dgl.data.parsed_graph import ParsedGraph, ParsedTypes
from disen_dgl.data.prepare.blocks import looked_up
from disen_dgl.data.prepare.ids import id_order, numbered
from disen_dgl.data.prepare.missing import marks_of_none
from disen_dgl.data.readers.edge_attributes import hint_columns, with_edge_columns
from disen_dgl.data.readers.tabular import bipartite, typed_tables
from disen_dgl.data.readers.tabular.end_columns import Pair, end_columns
from disen_dgl.data.readers.tabular.node_table import NodeRows
from disen_dgl.data.tables.numbers import TOTAL, is_number
from disen_dgl.data.tables.table import TEXT, Table, plain_name
from disen_dgl.data.types import typed_ids
from disen_dgl.errors import InputError
from disen_dgl.io.progress import with_progress

_NO_IDS = pd.Index([], TEXT)
_ROWS_AT_ONCE = 16_000_000


def read_edge_list(
    table: Table, options: Options, nodes: NodeRows | None, lone_ends: bool = False
) -> ParsedGraph:
    """Read edges. With ``lone_ends``, a row with one blank end says that the other node exists."""
    if not (len(table.frame) or nodes or options.features is not None):
        raise InputError(f"{table.origin} is empty: it has no edges.")
    hints = hint_columns(table, options)
    plain = table.without(hints.values())
    options, listed_kind = typed_tables.kind_of_node_table(plain, nodes, options)
    typing = typed_tables.type_columns(plain, nodes, options)
    of_edges = [name for option, name in typing.items() if option != "node_type"]
    pair = end_columns(plain.without(of_edges), options)
    columns = {"source": pair[0], "target": pair[1], **typing}
    table = _without_total(table, pair)
    ids, ends = _numbered_ends(table, pair)
    table, absent, markers = _absent_ends(table, pair, ids, ends, options, nodes, lone_ends)
    if absent.any():
        ids = ids[~absent]
        ends = np.where(absent, -1, (~absent).cumsum() - 1)[ends]

    choices = Choices(skip_blank_ends=options.resolved.skip_blank_ends, missing_ends=markers)
    choices = choices.updated(**columns)
    notes: list[str] = []
    if "source_type" in typing or "node_type" in typing:
        sides = zip(("source", "target"), ends >= 0, strict=True)
        cells = [
            typed_tables.typed_ends(table.rows(own), end, columns, nodes) for end, own in sides
        ]
        ends[ends >= 0], ids = numbered(_NO_IDS, cells)
    else:
        kinds, notes = bipartite.kinds_of_ends(table, pair, options, ids, ends)
        if kinds:
            ids, ends = bipartite.separated(kinds, ids, ends)
            choices = choices.updated(kinds=kinds)
            if nodes and (kind := listed_kind or typed_tables.listed_kind(nodes, kinds, ids)):
                choices = choices.updated(node_type=kind)
        elif typing:
            ids = pd.Index(typed_ids(typed_tables.ONE_TYPE, ids))
    if absent.any():
        linked = (ends >= 0).all(axis=0)
        table = table.rows(linked)
        ends = ends[:, linked]
    types = None
    if "relation" in typing:
        codes, names = numbered(_NO_IDS, [typed_tables.relation_names(table, typing["relation"])])
        types = ParsedTypes(tuple(names), codes)
    elif typing or choices.kinds:
        types = ParsedTypes((typed_tables.ONE_RELATION,), np.zeros(ends.shape[1], int))
    if nodes:
        own = typed_tables.with_typed_ids(nodes, choices, ids) if types else nodes
        ids = numbered(ids, [own.ids.iloc[: -1 if own.ends_in_total else None]])[1]
    order = id_order(ids)
    sources, targets = looked_up(order.argsort().astype(ends.dtype), ends)
    parsed = ParsedGraph(
        origin=table.origin,
        ids=ids[order],
        sources=sources,
        targets=targets,
        choices=choices,
        notes=table.notes,
        types=types,
    )
    return with_edge_columns(parsed, table, options, columns | hints).with_notes(*notes)


def _numbered_ends(table: Table, pair: Pair) -> tuple[pd.Index, NDArray[Any]]:
    """Number the ends in parts, since a column of numbers takes far more memory as text."""
    ids = _NO_IDS
    parts = []
    starts = range(0, max(len(table.frame), 1), _ROWS_AT_ONCE)
    for start in with_progress(starts, f"Reading {table.origin}, part"):
        part = table.rows(slice(start, start + _ROWS_AT_ONCE))
        codes, ids = numbered(ids, list(map(part.text, pair)))
        parts.append(codes.reshape(2, -1))
    return ids, np.concatenate(parts, axis=1)


def _absent_ends(
    table: Table,
    pair: Pair,
    ids: pd.Index,
    ends: NDArray[Any],
    options: Options,
    nodes: NodeRows | None,
    lone_ends: bool,
) -> tuple[Table, NDArray[np.bool_], tuple[str, ...]]:
    """Return the table with notes, which ids stand for no node, and the markers that applied."""
    absent = np.array(ids == "")
    if absent.any() and not lone_ends:
        blank = absent[ends]
        if (halves := blank[0] != blank[1]).any() and not options.resolved.skip_blank_ends:
            raise table.error(
                halves,
                f"the id in column {pair[blank[:, halves.argmax()].argmax()]!r} is blank. To take "
                f"such rows, {halves.sum():,} in all, as no edges, pass --skip-blank-ends.",
            )
        table = table.with_note(f"skipped {blank.any(axis=0).sum():,} row(s) with a blank end.")

    def is_node(word: str) -> bool:
        return bool(nodes and (nodes.ids == word).any())

    markers = []
    for marker in options.missing + options.resolved.missing_ends:
        column, _, word = marker.rpartition("=")
        # A marker such as 0 is meant for the nodes' columns, unless it names an end's.
        named = plain_name(column) in map(plain_name, pair)
        applies = word and (named if column else not (word.isdigit() or is_node(word)))
        if applies and (found := np.asarray(ids == word) & ~absent).any():
            absent |= found
            markers.append(marker)
            count = found[ends].any(axis=0).sum()
            table = table.with_note(f"skipped {count:,} row(s) with {word!r} as an end.")
    for word in [] if "" in options.missing else marks_of_none(ids[~absent]):
        rows = ends == ids.get_loc(word)
        if not is_node(word) and (
            rows[1].any() or rows.sum() > 1 or ids.drop(word).str.isdigit().all()
        ):
            doubt = f"{word!r} may stand for no node. If so, pass {flag_with('missing', word)}"
            if not options.for_model:
                raise table.error(rows.any(axis=0), f"{doubt}; if it is one, --missing ''.")
            table = table.with_note(f"{doubt}.")
    return table, absent, tuple(markers)


def _without_total(table: Table, pair: Pair) -> Table:
    """Drop a last row such as ``Total,1309``, and report one that alone has a word for an id."""
    if len(table.frame) < 2:
        return table
    last, above = table.rows(slice(-1, None)), table.rows(slice(-1))
    source, count, first = (last.text(name).iloc[0] for name in (*pair, table.names[0]))
    word = source or first
    if word.isdigit() or (count and not is_number(count)):
        return table
    row = f"{table.unit} {table.frame.index[-1]}, {word[:40]!r},"
    if TOTAL.fullmatch(word) and not above.frame[list(pair)].isin([word]).any(axis=None):
        return above.with_note(f"skipped {row} which holds a total and no edge.")
    if source and above.text(pair[0]).str.isdigit().all():
        return table.with_note(f"{row} was read as an edge, though the other ids are numbers.")
    return table
