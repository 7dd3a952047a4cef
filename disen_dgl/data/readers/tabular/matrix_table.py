"""Reads a table that is a matrix, with or without names beside and above its numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.prepare.ids import check_spellings, checked_ids, numbered_ids
from disen_dgl.data.readers.edge_attributes import counts_rows
from disen_dgl.data.tables.numbers import (
    MISSING,
    NO,
    TOTAL,
    YES,
    is_missing,
    looks_numeric,
    read_numbers,
)
from disen_dgl.data.tables.table import ROW_NAMES, Table, as_text, listed
from disen_dgl.errors import InputError

_TICKS = (*YES, "x")


@dataclass(frozen=True, eq=False)
class Grid:
    """A table seen as a matrix: its cells, and the names of their rows and columns, if any."""

    cells: Table
    rows: list[str] | None
    columns: list[str] | None
    blank_corner: bool

    @property
    def is_square(self) -> bool:
        return bool(len(self.cells.frame) == len(self.cells.names))

    @property
    def has_one_side(self) -> bool:
        """Whether the rows and the columns may be the same nodes."""
        rows, columns = self.rows, self.columns
        alike = not (rows and columns) or set(rows) == set(columns) or counts_rows(rows)
        return self.is_square and alike

    @property
    def names_recur(self) -> bool:
        """Whether most names above the columns are also beside the rows, and are not numbers."""
        rows, columns = (
            {name.lower() for name in each or ()} for each in (self.rows, self.columns)
        )
        shared = [name for name in rows & columns if not name.isdigit()]
        most = len(shared) > max(len(columns) / 2, 2 - self.blank_corner)
        return most and len(rows) < 2 * len(columns)

    def values(self) -> NDArray[Any]:
        """Return the cells as numbers, with 0 for a blank one."""
        remedy = "A matrix holds numbers. If this is an edge list, pass --layout edges."
        columns = [self._column(name, remedy) for name in self.cells.names]
        return np.asarray(np.nan_to_num(np.column_stack(columns)))

    def _column(self, name: str, remedy: str) -> NDArray[Any]:
        try:
            return read_numbers(self.cells, name, remedy)
        except InputError:
            cells = self.cells.text(name).str.lower()
            if not (self.rows and self.columns and cells.isin((*_TICKS, *NO, *MISSING)).all()):
                raise
            return np.asarray(cells.isin(_TICKS), float)


def as_grid(table: Table) -> Grid:
    """Part a table's names from its numbers. It need not be known whether it has a header."""
    top = as_text(table.names if table.has_header else table.frame.iloc[0].to_numpy())
    below = table if table.has_header else table.rows(slice(1, None))
    side = below.text(table.names[0])
    blank_corner = top[0] in ("", *ROW_NAMES)
    mirrored = not looks_numeric(top[:1]).all() and sorted(top[1:]) == sorted(side.iloc[: len(top)])
    has_side = blank_corner or mirrored or _has_words(side)
    counted = len(side) == len(top) and counts_rows(top.tolist())
    has_top = table.has_header or blank_corner or mirrored or counted or _has_words(top[1:])
    body = below if has_top else table
    grid = Grid(
        cells=body.without(table.names[:has_side]),
        rows=body.text(table.names[0]).tolist() if has_side else None,
        columns=top.tolist()[has_side:] if has_top else None,
        blank_corner=blank_corner,
    )
    return _without_margins(grid)


def _without_margins(grid: Grid) -> Grid:
    """Drop a last column that has no name and no cells, and a last row or column of totals."""
    cells, rows, columns = grid.cells, grid.rows, grid.columns
    if columns and not columns[-1] and (cells.text(cells.names[-1]) == "").all():
        cells, columns = cells.without(cells.names[-1:]), columns[:-1]
    if rows and columns and TOTAL.fullmatch(rows[-1]):
        cells, rows = cells.rows(slice(-1)).with_note(f"skipped the row {rows[-1]!r}."), rows[:-1]
    if rows and columns and TOTAL.fullmatch(columns[-1]):
        cells = cells.without(cells.names[-1:]).with_note(f"skipped the column {columns[-1]!r}.")
        columns = columns[:-1]
    return replace(grid, cells=cells, rows=rows, columns=columns)


def edge_rows(grid: Grid) -> tuple[Table, bool]:
    """Return a row for each edge and each node, and whether the two sides need keeping apart."""
    values, origin = grid.values(), grid.cells.origin
    given = [grid.rows, grid.columns]
    if grid.has_one_side and grid.rows and grid.columns and set(grid.rows) != set(grid.columns):
        # The rows are only counted. R calls columns V1, V2, ..., or puts an X before a number.
        made_up = [name.lstrip("VX") for name in grid.columns] == grid.rows
        given = [grid.rows if made_up else grid.columns] * 2
    elif grid.is_square:
        given = [grid.rows or grid.columns, grid.columns or grid.rows]
    rows, columns = (
        checked_ids(names, origin) if names else numbered_ids(count)
        for names, count in zip(given, values.shape, strict=True)
    )
    sides = (rows.difference(columns), columns.difference(rows))
    if grid.names_recur:
        check_spellings(sides[0], "the rows", sides[1], f"the columns of {origin}", any_case=True)
    sources, targets = values.nonzero()
    lines = grid.cells.frame.index
    edges = {
        "row": rows[sources],
        "column": columns[targets],
        "weight": values[sources, targets],
    }
    frame = pd.concat(
        [
            pd.DataFrame(edges, lines[sources]),
            pd.DataFrame({"row": rows, "column": ""}, lines),
            pd.DataFrame({"row": "", "column": columns}, np.zeros(len(columns), int)),
        ]
    )
    if np.isin(values, (0, 1)).all():
        frame = frame.drop(columns="weight")
    table, shared = replace(grid.cells, frame=frame, has_header=True), rows.intersection(columns)
    if not any(map(len, sides)):
        return table, False
    if len(shared) and not shared.str.isdigit().all():
        alone = listed(sides[0].append(sides[1]))
        return table.with_note(f"some nodes have only a row or a column: {alone}."), False
    return table.with_note("its rows and its columns are two sides of the graph."), len(shared) > 0


def _has_words(cells: pd.Series) -> bool:
    head = cells.iloc[:1000]
    return not (looks_numeric(head) | is_missing(head)).all()
