"""Reads a table that has a row for each edge. Every other layout of a table is made into one."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph, ParsedTypes
from disen_dgl.data.prepare.blocks import looked_up
from disen_dgl.data.prepare.ids import id_order, numbered
from disen_dgl.data.readers import edge_hints
from disen_dgl.data.readers.edge_attributes import WEIGHT_NAMES, read_weights, weight_column
from disen_dgl.data.readers.tabular import bipartite, typed_tables
from disen_dgl.data.readers.tabular.end_columns import end_columns
from disen_dgl.data.readers.tabular.node_table import NodeRows
from disen_dgl.data.tables.numbers import COMMA, TOTAL, looks_numeric, number_format
from disen_dgl.data.tables.table import TEXT, Table
from disen_dgl.data.types import typed_ids
from disen_dgl.errors import InputError

_ENDS = ("source", "target")


def read_edge_tables(
    tables: Iterable[Table], options: Options, nodes: NodeRows | None, lone_ends: bool = False
) -> ParsedGraph:
    """Read one edge list that comes in pieces. The first decides what the columns are.

    With ``lone_ends``, a row with one blank end is no edge, but says that the other node exists.
    """
    pieces = iter(tables)
    first = next(pieces)
    hints = edge_hints.hint_columns(first, options)
    plain = first.without(hints.values())
    typing = typed_tables.type_columns(plain, nodes, options)
    of_edges = [name for option, name in typing.items() if option != "node_type"]
    columns: dict[str, Any] = end_columns(plain.without(of_edges), options)
    if not (len(first.frame) or nodes or options.features is not None):
        raise InputError(f"{first.origin} is empty: it has no edges.")
    rest = [name for name in plain.names if name not in (*columns.values(), *of_edges)]
    weight = weight_column(plain, options, [*WEIGHT_NAMES, *_unnamed_weights(first, rest)])
    hints |= edge_hints.times_beside_nodes(first, [n for n in rest if n != weight], options)
    rest = [name for name in rest if name not in hints.values()]
    columns.update({**typing, "weight": weight} if weight else typing, **hints)
    used = ", ".join(f"{option} {name!r}" for option, name in columns.items())
    written = options.remembered.get("weight_format") or (weight and number_format(first, weight))
    columns.update({"weight_format": written} if written == COMMA else {})

    has_types = "source_type" in typing or "node_type" in typing
    ids, relations = pd.Index([], TEXT), pd.Index([], TEXT)
    ends, given, edge_names, weights, notes = [], [], [], [], list[str]()
    hint_cells, other_cells = [], []
    others = [name for name in first.names if name in (*rest, hints.get("link_time"))]
    others = [name for name in others if name != weight]
    for table in itertools.chain([first], pieces):
        table = _without_total(table, columns["source"], columns["target"])
        table, present = _with_blank_ends_filled(table, columns) if lone_ends else (table, None)
        cells = [
            typed_tables.typed_ends(table, end, columns, nodes)
            if has_types
            else table.ids(columns[end])
            for end in _ENDS
        ]
        codes, ids = numbered(ids, cells)
        ends.append(codes.reshape(2, -1))
        if present is not None:
            given.append(present)
            table = replace(table, frame=table.frame[present.all(axis=0)])
        if "relation" in typing:
            names, relations = numbered(relations, [typed_tables.relation_names(table, columns)])
            edge_names.append(names)
        weights += [read_weights(table, weight, written)] if weight else []
        hint_cells.append(edge_hints.hint_cells(table, hints))
        notes += table.notes
        other_cells.append(table.frame[others])
    notes = [*dict.fromkeys(notes), f"{first.origin}: {used}."]
    notes += edge_hints.time_notes(first, [name for name in rest if name != weight], options)

    all_ends, present = np.concatenate(ends, axis=1), np.hstack(given) if given else None
    del ends, codes, cells
    if not has_types:
        kinds, more = bipartite.kinds_of_ends(first, columns, options, ids, all_ends)
        notes += more
        if kinds:
            columns["kinds"] = list(kinds)
            ids, all_ends = bipartite.separated(kinds, ids, all_ends, present)
        elif typing:
            ids = pd.Index(typed_ids(typed_tables.ONE_TYPE, ids))
    typed = bool(typing) or "kinds" in columns
    if nodes:
        listed_nodes = typed_tables.with_typed_ids(nodes, columns, ids) if typed else nodes
        ids = numbered(ids, [listed_nodes.ids])[1]
    order = id_order(ids)
    all_ends = all_ends if present is None else all_ends[:, present.all(axis=0)]
    sources, targets = looked_up(order.argsort().astype(all_ends.dtype), all_ends)
    if "relation" in typing:
        types = ParsedTypes(tuple(relations), np.concatenate(edge_names))
    else:
        types = ParsedTypes((typed_tables.ONE_RELATION,), np.zeros(len(sources) * typed, int))
    return ParsedGraph(
        origin=first.origin,
        ids=ids[order],
        sources=sources,
        targets=targets,
        weights=np.concatenate(weights) if weight else None,
        columns=columns,
        edge_columns=tuple(first.names),
        edge_table=replace(first, frame=pd.concat(other_cells), notes=()) if others else None,
        notes=tuple(notes),
        types=types if typed else None,
        **edge_hints.joined_hints(hint_cells),
    )


def _unnamed_weights(table: Table, rest: list[str]) -> list[str]:
    """Return the third column of a table without a header, if it holds numbers but not times."""
    if table.has_header or "3" not in rest:
        return []
    sample = table.text("3").iloc[:1000]
    times = edge_hints.are_unix_times(sample)
    return ["3"] if looks_numeric(sample).mean() >= 0.5 and not times else []


def _with_blank_ends_filled(table: Table, columns: dict[str, Any]) -> tuple[Table, NDArray[Any]]:
    """Return the table with each blank end as a copy of the other, and which ends were given."""
    sources, targets = (table.text(columns[end]) for end in _ENDS)
    present = np.stack([(sources != "").to_numpy(bool), (targets != "").to_numpy(bool)])
    filled = {
        columns["source"]: sources.where(present[0], targets),
        columns["target"]: targets.where(present[1], sources),
    }
    return replace(table, frame=table.frame.assign(**filled)), present


def _without_total(table: Table, source: str, target: str) -> Table:
    """Drop a last row such as ``Total,1309``, and report one that alone has a word for an id."""
    last = replace(table, frame=table.frame.iloc[-1:])
    if len(table.frame) < 2:
        return table
    word, count = last.text(source).iloc[0] or last.text(table.names[0]).iloc[0], last.text(target)
    if word.isdigit() or not (looks_numeric(count) | (count == "")).all():
        return table
    above = replace(table, frame=table.frame.iloc[:-1])
    row = f"{table.unit} {table.frame.index[-1]}, {word[:40]!r},"
    if TOTAL.fullmatch(word) and not above.frame[[source, target]].isin([word]).any(axis=None):
        return above.with_note(f"skipped {row} which holds a total and no edge.")
    if above.text(source).str.isdigit().all():
        return table.with_note(f"{row} was read as an edge, though the other ids are numbers.")
    return table
