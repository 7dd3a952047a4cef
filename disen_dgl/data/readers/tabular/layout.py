"""Decides from its cells what a table holds: edges, a matrix, triples or an adjacency list.

Where two readings are plausible it refuses, and names the flags that settle the matter.
"""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import ADJACENCY_LIST, EDGES, MATRIX, TRIPLES, Options
from disen_dgl.data.prepare.ids import are_among
from disen_dgl.data.readers.column_names import names_both_ends
from disen_dgl.data.readers.edge_attributes import counts_rows
from disen_dgl.data.readers.tabular.adjacency_list import has_header, neighbour_rows
from disen_dgl.data.readers.tabular.end_columns import named_ends, possible_ends, question, readings
from disen_dgl.data.readers.tabular.matrix_table import Grid, as_grid
from disen_dgl.data.tables.delimited import Row, Text, header_of
from disen_dgl.data.tables.numbers import ANY_DATE, looks_numeric
from disen_dgl.data.tables.table import Table, plain_name
from disen_dgl.errors import InputError

_DESCRIPTIONS = {
    MATRIX: "a matrix",
    TRIPLES: "triples of subject, relation and object",
    ADJACENCY_LIST: "an adjacency list, with a node and its neighbours in each row",
}
_LIST_SIGN = re.compile(r"[ ,;|]|:$|->")
_TRIPLE_ENDS = (["subject", "object"], ["head", "tail"])
_ROWS_TO_JUDGE = 50_000


def noted(table: Table, layout: str) -> Table:
    return table.with_note(f"read as {_DESCRIPTIONS[layout]}.")


def _is_open(options: Options) -> bool:
    """Return whether the options leave the layout to be found out."""
    return not (options.layout or options.source or options.target or options.weight)


def adjacency_rows(text: Text, suffix: str, options: Options) -> list[Row] | None:
    """Return each row as a node and its neighbours, if the text is an adjacency list."""
    usual = ADJACENCY_LIST if suffix in (".adjlist", ".adj") else None
    if (options.layout or usual) == ADJACENCY_LIST:
        return neighbour_rows(text.rows(), text.separator)
    first = [row.cells for row in text.sample]
    filled = [[cell for cell in cells if cell] for cells in first]
    # The first rows say whether it is worth looking at all of them.
    gaps = any(cells[: len(own)] != own for cells, own in zip(first, filled, strict=True))
    uneven = len(set(map(len, filled))) > 1
    if not (uneven or any(_LIST_SIGN.search(cell) for cells in filled for cell in cells[:2])):
        return None
    if gaps or len({cells[0] for cells in filled}) < len(filled) or options.edge_hints:
        return None
    if not _is_open(options) or header_of(text, partial(names_both_ends, options)):
        return None
    written = text.rows()
    lists = neighbour_rows(written, text.separator)
    verdict = _adjacency_verdict(written, lists)
    if verdict is None:
        first_rows = Table(
            pd.DataFrame(first[:3]).rename(columns=str), text.origin, has_header=False
        )
        raise _question(first_rows, options, ADJACENCY_LIST)
    return lists if verdict else None


def _adjacency_verdict(as_written: list[Row], lists: list[Row]) -> bool | None:
    """Return whether rows list neighbours, or None if they could as well be edges."""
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
    words = not all(map(str.isdigit, later))
    if len(widths) > 1 and heads >= neighbours and (1 in widths or len(widths) > 2 or words):
        return True
    ids = heads.union(*(cells[1:2] for cells in rows))
    headed = len(rows[0]) == max(widths) and all(map(set(rows[0]).isdisjoint, rows[1:]))
    known = 2 * sum(cell in ids for cell in later) >= len(later) > 0
    return None if len(widths) > 1 and known and not headed else False


def is_matrix(table: Table, options: Options) -> bool:
    """Decide for a table whose first row may or may not be a header."""
    if (
        not _is_open(options)
        or options.edge_hints
        or min(len(table.names) - 1, len(table.frame)) < 2
    ):
        return options.layout == MATRIX
    named = bool(named_ends(table, options))
    if named and len(table.frame) != len(table.names) - 1:
        return False
    grid = as_grid(table.rows(slice(max(len(table.names) + 2, 1000))))
    verdict = _matrix_verdict(grid, named)
    if verdict is False and len(table.names) > 3:  # a damaged matrix would give edges from 0 to 0
        cells = grid.cells if grid.blank_corner else table.rows(slice(1000))
        zeros = [cells.text(name).str.fullmatch(r"0(?:\.0*)?") for name in cells.names[:2]]
        verdict = None if np.mean(zeros) > 0.6 else False
    if verdict is None:
        raise _question(table, options, MATRIX)
    return verdict


def is_triples(table: Table, options: Options) -> bool:
    """Decide for a table whose header is known. It may also list as many neighbours in each row."""
    names, named = possible_ends(table, options), named_ends(table, options)
    if not _is_open(options) or len(names) < 3 or not len(table.frame):
        return False
    if named or table.has_header:
        has_relation = table.find(["predicate", "relation"]) is not None
        return has_relation and list(map(plain_name, named)) in _TRIPLE_ENDS
    head = table.rows(slice(_ROWS_TO_JUDGE))
    first, second, third = (head.text(name) for name in names[:3])
    outer = pd.concat([first, third])
    measures = looks_numeric(second) | second.str.fullmatch(ANY_DATE)
    layouts = []
    words = not (measures.any() or are_among(second, outer).any() or options.edge_label)
    if words and (names[0], names[2]) in (found := readings(table, options)):
        few = second.nunique() < outer.nunique()
        if few and found[0] == (names[0], names[2]) and are_among(first, third).any():
            return True
        layouts.append(TRIPLES)
    closed = (are_among(head.text(name), table.text(names[0])).all() for name in names[1:])
    if first.is_unique and (len(names) > 3 or not third.str.isdigit().all()) and all(closed):
        layouts.append(ADJACENCY_LIST)
    if layouts:
        what = f"is it {_DESCRIPTIONS[layouts[0]]}, or which columns are the ends of the edges?"
        raise question(table, options, what, layouts, readings(table, options))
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
    if mirrored and (len(values) > 3 or not counts_rows(grid.rows or [])):
        return True
    binary, symmetric = np.isin(values, (0, 1)).all(), np.array_equal(values, values.T)
    hollow = not values.diagonal().any()
    if len(values) < 3:
        return None if hollow and grid.rows and not counts_rows(grid.rows) else False
    ends = values[:, :2]
    if grid.rows and not counts_rows(grid.rows):  # as edges, these names would be the sources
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
    sparse = zeros.any(axis=1).mean() > 0.5  # as edges, most rows would have the node 0
    if grid.blank_corner and not numbered:
        return True if sparse else None
    return (
        None
        if values.shape[1] > 2
        and sparse
        and zeros[:, :2].any(axis=0).all()
        and zeros[:, :2].any(axis=1).mean() > 0.5
        else False
    )


def _question(table: Table, options: Options, layout: str) -> InputError:
    what = f"it could be {_DESCRIPTIONS[layout]}, or edges between its first two columns."
    return question(table, options, what, (layout, EDGES))
