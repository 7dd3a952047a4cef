"""Decides from its cells what a table holds: edges, a matrix, triples or an adjacency list.

Where two readings are plausible it refuses, and names the flags that settle the matter.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import ADJACENCY_LIST, EDGES, MATRIX, TRIPLES, Options
from disen_dgl.data.readers.tabular.adjacency_list import has_header
from disen_dgl.data.readers.tabular.end_columns import named_ends, possible_ends
from disen_dgl.data.readers.tabular.likely_ends import (
    ROWS_TO_JUDGE,
    are_alike,
    check_first_columns,
    overlap,
)
from disen_dgl.data.readers.tabular.matrix_table import Grid, as_grid, is_count
from disen_dgl.data.tables.dialect import Row
from disen_dgl.data.tables.numbers import looks_numeric
from disen_dgl.data.tables.table import Table, listed
from disen_dgl.errors import InputError

_DESCRIPTIONS = {
    MATRIX: "a matrix",
    TRIPLES: "triples of subject, relation and object",
    ADJACENCY_LIST: "an adjacency list, with a node and its neighbours in each row",
}
_LIST_SIGN = re.compile(r"[ ,;|]|:$|->")


def described(layout: str) -> str:
    return f"read as {_DESCRIPTIONS[layout]}."


def is_open(options: Options) -> bool:
    """Return whether the options leave the layout to be found out."""
    return not (options.layout or options.source or options.target or options.weight)


def may_be_adjacency_list(sample: list[Row]) -> bool:
    """Return whether a text's first rows give any reason to look at all of them for that."""
    filled = [[cell for cell in row.cells if cell] for row in sample]
    gaps = any(row.cells[: len(cells)] != cells for row, cells in zip(sample, filled, strict=True))
    if gaps or len({cells[0] for cells in filled}) < len(filled):
        return False
    widths = set(map(len, filled))
    lists = any(_LIST_SIGN.search(cell) for cells in filled for cell in cells[:2])
    words = any(not cell[-1].isdigit() for cells in filled[1:] for cell in cells[2:])
    return len(widths) > 1 or lists or words or max(widths) > 3


def is_adjacency_list(as_written: list[Row], lists: list[Row], origin: str) -> bool:
    """Decide for rows of text, which ``lists`` has split into a node and its neighbours."""
    start = int(has_header(lists))
    written = [[cell for cell in row.cells if cell] for row in as_written[start:]]
    rows = [row.cells for row in lists[start:]]
    heads, neighbours = {cells[0] for cells in rows}, {cell for cells in rows for cell in cells[1:]}
    if len(heads) < len(rows) or not neighbours:
        return False
    if rows[0][0] != written[0][0]:  # it was parted from its neighbours at a colon or an arrow
        return not heads.isdisjoint(neighbours) or all(map(str.isdigit, heads | neighbours))
    if rows != written:  # some cells held lists, or else names with spaces or commas in them
        parts = [cells[1:] for cells, own in zip(rows, written, strict=True) if cells != own]
        return 2 * sum(heads.issuperset(cells) for cells in parts) > len(parts)
    widths, later = set(map(len, rows)), [cell for cells in rows for cell in cells[2:]]
    closed, words = heads >= neighbours, not all(map(str.isdigit, later))
    if len(widths) == 1:
        distinct = all(len(set(cells)) == len(cells) for cells in rows)
        plausible = closed and distinct and (words or max(widths) > 3)
    elif closed and (1 in widths or len(widths) > 2 or words):
        return True
    else:
        ids = heads.union(*(cells[1:2] for cells in rows))
        headed = len(rows[0]) == max(widths) and all(map(set(rows[0]).isdisjoint, rows[1:]))
        known = sum(cell in ids for cell in later)
        plausible = not headed and 2 * known >= len(later) > 0
    if plausible:
        raise _question(origin, ADJACENCY_LIST)
    return False


def is_matrix(table: Table, options: Options) -> bool:
    """Decide for a table whose first row may or may not be a header."""
    if len(table.names) < 3 or len(table.frame) < 2:
        return False
    if named_ends(table, options) and len(table.frame) != len(table.names) - 1:
        return False
    rows = max(len(table.names) + 2, 1000)
    grid = as_grid(replace(table, frame=table.frame.iloc[:rows]))
    verdict = _matrix_verdict(grid, has_end_names=bool(named_ends(table, options)))
    if verdict is False and len(table.names) > 3:  # a damaged matrix would give edges from 0 to 0
        cells = grid.cells if grid.blank_corner else table
        ends = pd.concat([cells.text(name).iloc[:rows] for name in cells.names[:2]])
        verdict = None if ends.str.fullmatch(r"0(?:\.0*)?").mean() > 0.6 else False
    if verdict is None:
        raise _question(table.origin, MATRIX)
    return verdict


def is_triples(table: Table, options: Options) -> bool:
    """Decide for a table whose header is known, and refuse first columns that cannot be ends."""
    names = possible_ends(table, options)
    if len(names) < 3 or not len(table.frame) or named_ends(table, options):
        return False
    head = replace(table, frame=table.frame.iloc[:ROWS_TO_JUDGE])
    first, second, third = (head.text(name) for name in names[:3])
    if not (looks_numeric(second).any() or overlap(first, second) or overlap(second, third)):
        fewer = second.nunique() < pd.concat([first, third]).nunique()
        if overlap(first, third) and fewer and not table.has_header:
            if options.edge_label:  # then the file is hardly one of relations, too
                raise InputError(
                    f"{table.origin}: cannot tell which of the columns {listed(names)} are the "
                    "ends of the edges. Name them with --source and --target."
                )
            return True
        tiny = len(first) < 3 and not looks_numeric(first).any()
        scarce = second.nunique() < min(first.nunique(), third.nunique()) + tiny
        words = not third.str.match(r"\W*\d").any()  # and no weights or dates
        bare = words and not table.has_header and len(table.names) == 3
        if are_alike(first, third) or (bare and scarce):
            raise _question(table.origin, TRIPLES)
    check_first_columns(head, names)
    return False


def _matrix_verdict(grid: Grid, has_end_names: bool) -> bool | None:
    """Return whether a grid is a matrix, or None if it could as well be edges."""
    mirrored = set(grid.rows or ()) == set(grid.columns or ())
    repeats = any(names and len(set(names)) < len(names) for names in (grid.rows, grid.columns))
    if repeats or (has_end_names and not mirrored):
        return False
    if grid.names_recur and not has_end_names:
        return True  # and any cell that is no number is then an error
    try:
        values = grid.values()
    except InputError:
        return False
    ticked = any(grid.cells.text(name).str.match("[A-Za-z]").any() for name in grid.cells.names[:2])
    if ticked and not (grid.blank_corner or mirrored):
        return False  # words such as x and y are likelier ids
    return (_square_verdict if grid.has_one_side else _two_sided_verdict)(grid, values)


def _square_verdict(grid: Grid, values: NDArray[Any]) -> bool | None:
    """Return whether a square of numbers is a matrix, or None if it could as well be edges."""
    mirrored = grid.rows and grid.columns and set(grid.rows) == set(grid.columns)
    if mirrored and (len(values) > 3 or not is_count(grid.rows or [])):
        return True
    binary, symmetric = np.isin(values, (0, 1)).all(), np.array_equal(values, values.T)
    hollow = not values.diagonal().any()
    if len(values) < 3:
        return None if hollow and grid.rows and not is_count(grid.rows) else False
    ends = values[:, :2]
    if grid.rows and not is_count(grid.rows):  # as edges, these names would be the sources
        return True if binary or (symmetric and hollow) else None if hollow or symmetric else False
    whole = (ends % 1 == 0).all()
    fits_edges = (
        whole and (ends[:, 0] != ends[:, 1]).all() and len(np.unique(ends, axis=0)) == len(ends)
    )
    if not fits_edges and (binary or not whole or (symmetric and hollow)):
        return True
    return (
        None if binary or symmetric or hollow or (len(values) > 4 and not grid.columns) else False
    )


def _two_sided_verdict(grid: Grid, values: NDArray[Any]) -> bool | None:
    """Return whether rows and columns are different nodes, or None if it could as well be edges."""
    binary, zeros = np.isin(values, (0, 1)).all(), values == 0
    if not (grid.rows and grid.columns):
        return (
            None if binary and zeros[:, 2 - bool(grid.rows) :].any() and len(values) > 2 else False
        )
    numbered = all(name.isdigit() for name in grid.rows)
    if binary and (not numbered or values.shape[1] > 2) and (grid.blank_corner or zeros.any()):
        return True
    if grid.blank_corner and not numbered:
        return True if zeros.mean() >= 0.2 else None
    return (
        None if values.shape[1] > 2 and min(zeros.mean(), *zeros[:, :2].mean(0)) >= 0.3 else False
    )


def _question(origin: str, layout: str) -> InputError:
    return InputError(
        f"{origin} could be {_DESCRIPTIONS[layout]}, or an edge list. Say --layout {layout} or "
        f"--layout {EDGES}."
    )
