"""Finds an edge list's header, and the two columns that hold the ends of its edges."""

import re

import pandas as pd

from disen_dgl.data.options import Options
from disen_dgl.data.readers.edge_attributes import WEIGHT_NAMES
from disen_dgl.data.readers.tabular.node_table import NodeRows
from disen_dgl.data.tables.numbers import looks_numeric
from disen_dgl.data.tables.table import ROW_NAMES, Table, listed, plain_name
from disen_dgl.errors import InputError

_STEMS = [("source", "target"), ("src", "dst"), ("src", "dest"), ("source", "destination")]
_STEMS += [("from", "to"), ("start", "end"), ("origin", "destination"), ("sender", "receiver")]
_STEMS += [("sender", "recipient"), ("follower", "followee"), ("citing", "cited"), ("src", "tgt")]
_ENDINGS = ("", "id", "node", "nodeid", "name", "vertex")
_PAIRS = [(first + ending, second + ending) for first, second in _STEMS for ending in _ENDINGS]
_PAIRS += [("id1", "id2"), ("nodea", "nodeb"), ("node1", "node2"), ("vertex1", "vertex2")]
_PAIRS += [("outv", "inv"), ("subject", "object"), ("head", "tail")]
_NEVER_NODES = ({"source", "target"}, {"from", "to"})
_ROWS_TO_JUDGE = 50
_LONGEST_TITLE = 2  # rows that have as many cells as an edge


def names_both_ends(options: Options, cells: list[str]) -> bool:
    """Return whether a row has the usual names of the ends, or those that the options give."""
    keys = set(map(plain_name, cells)) - {""}
    names = (options.source, options.target, options.weight, *options.edge_hints.values())
    asked = {key for name in names if name and not (key := plain_name(name)).isdigit()}
    pairs = [set(map(plain_name, pair)) for pair in _pairs(options, has_header=True)]
    return options.header is not False and any(pair and pair <= keys for pair in (*pairs, asked))


def named_ends(table: Table, options: Options) -> list[str]:
    """Return the two columns that have a model's names for the ends or usual ones, if any."""
    for pair in _pairs(options, table.has_header):
        if (source := table.find(pair[:1])) and (target := table.find(pair[1:])):
            return [source, target]
    return []


def possible_ends(table: Table, options: Options) -> list[str]:
    """Return the columns that hold neither weights nor the row names of pandas and R."""
    weight = table.find([options.weight, *WEIGHT_NAMES])
    return [name for name in table.names if name not in (*ROW_NAMES, weight)]


def end_columns(table: Table, options: Options) -> dict[str, str]:
    """Return the source and target columns: as asked, by their names, or else the first two."""
    asked = {"source": options.source, "target": options.target}
    chosen = {option: table.column(name, f"--{option}") for option, name in asked.items() if name}
    candidates = dict.fromkeys([*named_ends(table, options), *possible_ends(table, options)])
    free = (name for name in candidates if name not in chosen.values())
    columns = {option: chosen.get(option) or next(free, "") for option in asked}
    if not all(columns.values()) or columns["source"] == columns["target"]:
        raise InputError(
            f"{table.origin} needs a source and a target column, and has {listed(table.names)}."
        )
    return columns


def with_header_decided(table: Table, options: Options, nodes: NodeRows | None) -> Table:
    """Take a text table's first row as its header if it is one, and ask where that is unclear."""
    if table.has_header:
        return table if options.header else _with_header_doubted(table, options)
    if len(table.frame) and _first_row_is_header(table, options, nodes):
        return table.with_first_row_as_header()
    return table


def _pairs(options: Options, has_header: bool) -> list[tuple[str, str]]:
    remembered = (options.remembered.get("source", ""), options.remembered.get("target", ""))
    # Positions mean the same columns only in another table without a header.
    fits = all(remembered) and "".join(remembered).isdigit() != has_header
    return [remembered] * fits + _PAIRS


def _with_header_doubted(table: Table, options: Options) -> Table:
    """Ask about a row such as ``start,end`` that may be an edge, though it reads as a header."""
    ends = named_ends(table, options)
    head = table.frame[ends].iloc[: 100 * _ROWS_TO_JUDGE]
    head = head[(head != ends).any(axis=1)]
    if not ends or options.source or options.remembered.get("source") == ends[0] or not len(head):
        return table
    if any(looks_numeric(table.text(name).iloc[:_ROWS_TO_JUDGE]).all() for name in table.names):
        return table
    recurring = [name for name in ends if head.isin([name]).any(axis=None)]
    like_edges = sum(line.filled_cells == len(table.names) for line in table.above)
    usual = set(map(plain_name, ends)) in _NEVER_NODES
    if like_edges > _LONGEST_TITLE or ((like_edges or len(recurring) == 2) and not usual):
        raise InputError(
            f"{table.origin}: is the row {listed(ends)} a header, or an edge? Say --header or "
            "--no-header."
        )
    if not recurring:
        return table
    return table.with_note(
        f"the header's {listed(recurring)} is also a node. If it is an edge, pass --no-header."
    )


def _first_row_is_header(table: Table, options: Options, nodes: NodeRows | None) -> bool:
    """Decide whether a first row without the usual names is a header, or else ask."""
    if options.header is not None:
        return options.header
    first, body = table.frame.iloc[0], table.frame.iloc[1:]
    if looks_numeric(first).any():
        return list(first) == ["", *map(str, range(len(first) - 1))]  # as pandas names columns
    if any(looks_numeric(body[name].iloc[:1000]).mean() > 0.9 for name in body if len(body)):
        return True
    asked = [name for name in (options.source, options.target) if name in table.names]
    hints = options.edge_hints.values()
    names = asked if len(asked) == 2 else [name for name in table.names if name not in hints][:2]
    ends, others = first[names], pd.concat([body[name] for name in names], ignore_index=True)
    if others.isin(ends).any() or (nodes and nodes.ids.isin(ends).any()):
        return False
    if "3" in table.names and first["1"] and (body["3"] == first["1"]).any():  # as in triples
        return False
    if ends.str.contains(r"(?:[_ ]id|I[dD])$").all():
        return True
    if nodes or ends.tolist() == ["u", "v"] or ends.nunique() == 1:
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
