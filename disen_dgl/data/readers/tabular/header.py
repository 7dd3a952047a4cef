"""Decides whether the first row of an edge list is a header, or asks."""

import pandas as pd

from disen_dgl.data.options import Options
from disen_dgl.data.readers import column_names
from disen_dgl.data.readers.tabular.end_columns import named_ends
from disen_dgl.data.readers.tabular.node_table import NodeRows
from disen_dgl.data.tables.numbers import looks_numeric
from disen_dgl.data.tables.table import Table, listed, plain_name
from disen_dgl.errors import InputError

_NEVER_NODES = ({"source", "target"}, {"from", "to"})
_FEW_ROWS, _MANY_ROWS = 50, 1_000_000
_LONGEST_TITLE = 2  # rows that have as many cells as an edge


def with_header_decided(table: Table, options: Options, nodes: NodeRows | None) -> Table:
    if table.has_header:
        return table if options.header else _with_header_doubted(table, options)
    if len(table.frame) and _first_row_is_header(table, options, nodes):
        return table.with_first_row_as_header()
    return table


def _with_header_doubted(table: Table, options: Options) -> Table:
    """Ask about a row such as ``start,end`` that may be an edge, though it reads as a header."""
    ends = named_ends(table, options)
    head = table.frame[ends].iloc[: 100 * _FEW_ROWS]
    head = head[(head != ends).any(axis=1)]
    if not ends or options.source or options.resolved.source == ends[0] or not len(head):
        return table
    if _has_numbers(table):
        return table
    recurring = [name for name in ends if head.isin([name]).any(axis=None)]
    like_edges = sum(len(cells) == len(table.names) and all(cells) for _, cells in table.above)
    usual = set(map(plain_name, ends)) in _NEVER_NODES
    if like_edges > _LONGEST_TITLE or ((like_edges or len(recurring) == 2) and not usual):
        raise InputError(
            f"{table.origin}: is the row {listed(ends)} a header, or an edge? Say --header or "
            "--no-header."
        )
    note = f"the header's {listed(recurring)} is also a node. If it is an edge, pass --no-header."
    return table.with_note(note) if recurring else table


def _first_row_is_header(table: Table, options: Options, nodes: NodeRows | None) -> bool:
    if options.header is not None:
        return options.header
    first = table.frame.iloc[0]
    body = table.rows(slice(1, _MANY_ROWS))
    if looks_numeric(first).any():
        return list(first) == ["", *map(str, range(len(first) - 1))]  # as pandas names columns
    if _has_numbers(body):
        return True
    asked = [name for name in (options.source, options.target) if name in table.names]
    hints = options.edge_hints.values()
    names = asked if len(asked) == 2 else [name for name in table.names if name not in hints][:2]
    ends = first[names]
    if any(map(pd.Series.any, (body.frame[name].isin(ends) for name in table.names))):
        return False
    if nodes:
        return not nodes.ids.isin(ends).any()
    others = pd.concat(map(body.text, names), ignore_index=True)
    alike = others.str.lower().str.startswith(ends.iloc[0][:-1].lower()).any()  # as n1, n2, ... are
    if ends.nunique() == 1 or list(ends) == ["u", "v"]:
        return True
    if column_names.end_likeness(*ends) and not alike:
        return True
    # As an edge, the row would join two nodes that have no other. How usual is that here?
    alone = (~others.duplicated(keep=False)).to_numpy().reshape(2, -1).all(axis=0)
    if len(alone) >= _FEW_ROWS and alone.mean() < 0.01:
        return True
    if not len(alone) or (options.resolved.source or "").isdigit():
        return False
    raise table.error([True], f"is {listed(first)} a header? Say --header or --no-header.")


def _has_numbers(table: Table) -> bool:
    """Return whether a column holds numbers, so that a word above it must be its name."""
    first = table.rows(slice(_FEW_ROWS))
    numeric = (looks_numeric(first.text(name)) for name in table.names)
    return any(each.sum() > 0.9 * len(each) for each in numeric)
