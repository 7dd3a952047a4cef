"""Reads edge lists: delimited text (SNAP, KONECT, Gephi, ...), Parquet and DataFrames."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph, ParsedTypes
from disen_dgl.data.prepare.ids import id_order, numbered
from disen_dgl.data.readers import typed_tables
from disen_dgl.data.readers.node_table import NodeRows
from disen_dgl.data.tables.delimited import read_in_pieces, with_header_checked
from disen_dgl.data.tables.numbers import looks_numeric, read_numbers
from disen_dgl.data.tables.table import TEXT, Table, listed, name_key
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source

_STEMS = [("source", "target"), ("src", "dst"), ("src", "dest"), ("source", "destination")]
_STEMS += [("from", "to"), ("start", "end"), ("origin", "destination"), ("sender", "receiver")]
_STEMS += [("sender", "recipient"), ("follower", "followee"), ("citing", "cited"), ("src", "tgt")]
_ENDINGS = ("", "id", "node", "nodeid", "name")
_PAIRS = [(first + ending, second + ending) for first, second in _STEMS for ending in _ENDINGS]
_PAIRS += [("id1", "id2"), ("nodea", "nodeb")]
WEIGHT_NAMES = ("weight", "weights", "edge weight")
_ROWS_TO_JUDGE = 50
_UNIX_TIMES = 10**8
_PIECE_BYTES = 64_000_000


def read_edge_text(source: Source, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    pieces = read_in_pieces(source, partial(_names_both_ends, options), _PIECE_BYTES)
    table = next(pieces)
    if len(table.names) < 2:
        raise InputError(f"{source.name} has one column, but an edge list needs two.")
    if not table.has_header and len(table.frame) and _first_row_is_header(table, options, nodes):
        table = table.with_first_row_as_header()
    names = table.names if table.has_header else None
    later = (piece.headed(names) if names else piece for piece in pieces)
    tables: Iterable[Table] = map(with_header_checked, itertools.chain([table], later))

    # KONECT's first line, such as "% sym posweighted", gives the kind of graph.
    konect = re.match(r"%\s*(sym|asym|bip)\s+(\w+)", table.above[0][1] if table.above else "")
    layout, weights = konect.groups() if konect else (None, None)
    if layout == "bip":
        tables = map(_with_bipartite_ids, tables)
    if weights == "dynamic":
        raise InputError(f"{source.name} adds and removes edges over time. Give one snapshot.")
    if weights == "unweighted" and not options.weight:
        options = replace(options, use_weights=False)
    return replace(read_edge_tables(tables, options, nodes), undirected=layout in ("sym", "bip"))


def read_edge_tables(
    tables: Iterable[Table], options: Options, nodes: NodeRows | None
) -> ParsedGraph:
    """Read one edge list that comes in pieces. The first decides what the columns are."""
    pieces = iter(tables)
    first = next(pieces)
    typing = typed_tables.type_columns(first, nodes, options)
    of_edges = [name for option, name in typing.items() if option != "node_type"]
    columns = _end_columns(first.without(of_edges), options)
    if not len(first.frame):
        raise InputError(f"{first.origin} is empty: it has no edges.")
    rest = [name for name in first.names if name not in (*columns.values(), *of_edges)]
    weight = weight_column(first, options, [*WEIGHT_NAMES, *_unnamed_weights(first, rest)])
    columns.update({**typing, "weight": weight} if weight else typing)

    ids, relations, edge_names = pd.Index([], TEXT), pd.Index([], TEXT), []
    ends, weights, notes, filled = [], [], list[str](), set[str]()
    for table in itertools.chain([first], pieces):
        if typing:
            codes, relations = numbered(relations, [typed_tables.relation_names(table, columns)])
            edge_names.append(codes)
        cells = [
            typed_tables.typed_ends(table, option, columns, nodes)
            if typing
            else table.ids(columns[option])
            for option in ("source", "target")
        ]
        codes, ids = numbered(ids, cells)
        ends.append(codes.reshape(2, -1))
        weights += [read_weights(table, weight)] if weight else []
        notes += table.notes
        filled.update(name for name in rest if name != weight and (table.text(name) != "").any())
    if nodes:
        ids = numbered(
            ids, [(typed_tables.with_typed_ids(nodes, columns, ids) if typing else nodes).ids]
        )[1]
    order = id_order(ids)
    sources, targets = order.argsort().astype(codes.dtype)[np.concatenate(ends, axis=1)]

    used = ", ".join(f"{option} {name!r}" for option, name in columns.items())
    unused = f"; not used: {listed(name for name in rest if name in filled)}" * bool(filled)
    return ParsedGraph(
        origin=first.origin,
        ids=ids[order],
        sources=sources,
        targets=targets,
        weights=np.concatenate(weights) if weight else None,
        columns=columns,
        edge_columns=tuple(first.names),
        notes=(*dict.fromkeys(notes), f"{first.origin}: {used}{unused}."),
        types=ParsedTypes(tuple(relations), np.concatenate(edge_names)) if typing else None,
    )


def _with_bipartite_ids(table: Table) -> Table:
    ends = {"1": "left " + table.text("1"), "2": "right " + table.text("2")}
    note = "The graph is bipartite, so its ids are 'left N' and 'right N'."
    return replace(table, frame=table.frame.assign(**ends), notes=(*table.notes, note))


def weight_column(table: Table, options: Options, usual: list[str]) -> str | None:
    found = table.chosen(options, "weight", usual)
    if options.weight or not found:
        return found
    blank = table.text(found).iloc[:1].eq("").all() and table.text(found).eq("").all()
    ignored = name_key(found) in map(name_key, options.ignore)
    return found if options.use_weights and not (blank or ignored) else None


def read_weights(table: Table, name: str) -> NDArray[Any]:
    remedy = f"Mend it, or go without weights: --ignore {name}."
    weights = read_numbers(table, name, remedy)
    for problem, rows in (("missing", np.isnan(weights)), ("negative", weights < 0)):
        if rows.any():
            raise table.error(rows, f"the weight in column {name!r} is {problem}. {remedy}")
    return weights


def _unnamed_weights(table: Table, rest: list[str]) -> list[str]:
    """Return the third column of a table without a header, if it holds numbers but not times."""
    if table.has_header or "3" not in rest:
        return []
    sample = table.text("3").iloc[:1000]
    times = pd.to_numeric(sample, errors="coerce").fillna(0).ge(_UNIX_TIMES).all()
    return ["3"] if looks_numeric(sample).mean() >= 0.5 and not times else []


def _end_columns(table: Table, options: Options) -> dict[str, str]:
    asked = {"source": options.source, "target": options.target}
    chosen = {option: table.column(name, f"--{option}") for option, name in asked.items() if name}
    named = ([table.find([name]) for name in pair] for pair in _pairs(options))
    usual = next((pair for pair in named if all(pair)), [])
    # pandas and R write their row numbers first, under a blank name.
    others = [name for name in table.names if name not in ("column 1", "Unnamed: 0")]
    taken = [*chosen.values(), table.find([options.weight, *WEIGHT_NAMES])]
    free = (name for name in dict.fromkeys([*usual, *others]) if name and name not in taken)
    columns = {option: chosen.get(option) or next(free, "") for option in asked}
    if not all(columns.values()) or columns["source"] == columns["target"]:
        raise InputError(
            f"{table.origin} needs a source and a target column, and has {listed(table.names)}."
        )
    return columns


def _pairs(options: Options) -> list[tuple[str, str]]:
    remembered = (options.remembered.get("source", ""), options.remembered.get("target", ""))
    return [remembered, *_PAIRS] if not "".join(remembered).isdigit() else _PAIRS


def _names_both_ends(options: Options, cells: list[str]) -> bool:
    keys = set(map(name_key, cells)) - {""}
    asked = {name_key(name) for name in (options.source, options.target, options.weight) if name}
    asked = {key for key in asked if not key.isdigit()}
    pairs = [*(set(map(name_key, pair)) for pair in _pairs(options)), *[asked] * bool(asked)]
    return options.header is not False and any(pair <= keys for pair in pairs)


def _first_row_is_header(table: Table, options: Options, nodes: NodeRows | None) -> bool:
    """Decide whether a first row without the usual names is a header, or else ask."""
    if options.header is not None:
        return options.header
    first, body = table.frame.iloc[0], table.frame.iloc[1:]
    if looks_numeric(first).any():
        return _has_default_names(table)
    if any(looks_numeric(body[name].iloc[:1000]).mean() > 0.9 for name in body if len(body)):
        return True
    ends, others = first.iloc[:2], pd.concat([body["1"], body["2"]], ignore_index=True)
    if others.isin(ends).any() or (nodes and nodes.ids.isin(ends).any()):
        return False
    if nodes or ends.tolist() == ["u", "v"]:
        return True
    # As an edge, the row would join two nodes that have no other. How usual is that here?
    alone = (~others.duplicated(keep=False)).to_numpy().reshape(2, -1).all(axis=0)
    numbered_twins = re.fullmatch(r"(\D+)(?:1|_a),\1(?:2|_b)", ",".join(ends).lower())
    if numbered_twins and not others.str.lower().str.startswith(numbered_twins[1]).any():
        return True
    if len(body) >= _ROWS_TO_JUDGE and alone.mean() < 0.01:
        return True
    if not len(body) or options.remembered.get("source", "").isdigit():
        return False
    raise table.error([True], f"is {listed(first)} a header? Say --header or --no-header.")


def _has_default_names(table: Table) -> bool:
    """Return whether pandas wrote its own column names, 0, 1, ..., after a blank for its index."""
    return list(table.frame.iloc[0]) == ["", *map(str, range(len(table.names) - 1))]
