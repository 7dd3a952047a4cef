"""Reads a table that is a matrix, with or without names beside and above its numbers."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.prepare.ids import check_spellings, checked_ids, numbered_ids
from disen_dgl.data.readers.edge_attributes import counts_rows
from disen_dgl.data.tables import numbers
from disen_dgl.data.tables.table import ROW_NAMES, Table, as_text, listed
from disen_dgl.errors import InputError

_TICKS = (*numbers.YES, "x")


class Grid(NamedTuple):
    """A table seen as a matrix: its cells, and the names of their rows and columns, if any."""

    cells: Table
    rows: list[str]
    columns: list[str]
    blank_corner: bool

    @property
    def has_one_side(self) -> bool:
        """Whether the rows and the columns may be the same nodes."""
        alike = not self.columns or set(self.rows) == set(self.columns) or counts_rows(self.rows)
        return alike and len(self.cells.frame) == len(self.cells.names)

    @property
    def names_recur(self) -> bool:
        """Whether most names above the columns are also beside the rows, and are not numbers."""
        rows, columns = ({name.lower() for name in each} for each in (self.rows, self.columns))
        shared = sum(not name.isdigit() for name in rows & columns)
        fewest = max(len(columns) / 2, 1 if self.blank_corner else 2)
        return shared > fewest and len(rows) < 2 * len(columns)

    def values(self) -> NDArray[Any]:
        """Return the cells as numbers, with 0 for a blank one."""
        return np.asarray(np.nan_to_num(np.column_stack(list(map(self._column, self.cells.names)))))

    def _column(self, name: str) -> NDArray[Any]:
        remedy = "A matrix holds numbers. If this is an edge list, pass --layout edges."
        try:
            return numbers.read_numbers(self.cells, name, remedy)
        except InputError:
            cells = self.cells.text(name).str.lower()
            words = (*_TICKS, *numbers.NO, *numbers.MISSING)
            if not (self.rows and self.columns and cells.isin(words).all()):
                raise
            return np.asarray(cells.isin(_TICKS), float)


def as_grid(table: Table) -> Grid:
    """Part a table's names from its numbers. It need not be known whether it has a header."""
    top = as_text(table.names if table.has_header else table.frame.iloc[0].to_numpy())
    below = table if table.has_header else table.rows(slice(1, None))
    side = below.text(table.names[0])
    blank_corner = top[0] in ("", *ROW_NAMES)
    mirrored = not numbers.is_number(top[0]) and sorted(top[1:]) == sorted(side.iloc[: len(top)])
    has_side = blank_corner or mirrored or _has_words(side)
    counted = len(side) == len(top) and counts_rows(top)
    has_top = table.has_header or blank_corner or mirrored or counted or _has_words(top[1:])
    cells = below if has_top else table
    rows = cells.text(table.names[0]).tolist() if has_side else []
    cells = cells.without(table.names[:has_side])
    columns = list(top)[has_side:] if has_top else []
    if columns and not columns[-1] and (cells.text(cells.names[-1]) == "").all():
        cells = cells.without(cells.names[-1:])
        columns = columns[:-1]
    if rows and columns and numbers.TOTAL.fullmatch(rows[-1]):
        cells = cells.rows(slice(-1)).with_note(f"skipped the row {rows.pop()!r}.")
    if rows and columns and numbers.TOTAL.fullmatch(columns[-1]):
        cells = cells.without(cells.names[-1:]).with_note(f"skipped the column {columns.pop()!r}.")
    return Grid(cells, rows, columns, blank_corner)


def is_matrix(table: Table, has_end_names: bool) -> bool | None:
    """Return whether a table is a matrix, or None if it could as well be edges."""
    if len(table.names) < 3 or len(table.frame) < 2:
        return False
    if has_end_names and len(table.frame) != len(table.names) - 1:
        return False
    grid = as_grid(table.rows(slice(max(len(table.names) + 2, 1000))))
    mirrored = bool(grid.rows) and set(grid.rows) == set(grid.columns)
    distinct = all(len(set(names)) == len(names) for names in (grid.rows, grid.columns))
    if has_end_names and not mirrored:
        return False
    if distinct and grid.names_recur and not has_end_names:
        return True  # and any cell that is no number is then an error
    first_two = [grid.cells.text(name) for name in grid.cells.names[:2]]
    # Words such as x and y are likelier ids than ticks.
    words = any(each.str.match("[A-Za-z]").any() for each in first_two)
    if distinct and (grid.blank_corner or mirrored or not words):
        with contextlib.suppress(InputError):
            if (verdict := _verdict(grid, grid.values(), mirrored)) is not False:
                return verdict
    # As edges, the rows of a damaged or an unnamed matrix would mostly join the node 0.
    zeros = np.mean([each.str.fullmatch(r"0(?:\.0*)?") for each in first_two])
    return None if len(grid.cells.names) > 3 and zeros > 1 / 2 else False


def _verdict(grid: Grid, values: NDArray[Any], mirrored: bool) -> bool | None:
    binary = np.isin(values, (0, 1)).all()
    zeros = values == 0
    named = not counts_rows(grid.rows)
    if mirrored and (named or len(values) > 3):
        return True
    if grid.has_one_side:
        symmetric = np.array_equal(values, values.T)
        hollow = zeros.diagonal().all()
        if len(values) < 3:
            return None if hollow and named else False
        ends = values[:, :2]
        fractions = (ends % 1 != 0).any() and not named
        fractions &= symmetric or hollow or (values % 1 != 0).any(axis=0).all()
        flawed = (ends[:, 0] == ends[:, 1]).any() or len(np.unique(ends, axis=0)) < len(ends)
        if fractions or ((named or flawed) and (binary or (symmetric and hollow))):
            return True
        bare = len(values) > 4 and not (grid.columns or named)
        return None if binary or symmetric or hollow or bare else False
    if not (grid.rows and grid.columns):
        unnamed = zeros[:, 2 - bool(grid.rows) :].any() and len(values) > 2
        return None if binary and unnamed else False
    words = not all(map(str.isdigit, grid.rows))
    if binary and (words or values.shape[1] > 2) and (grid.blank_corner or zeros.any()):
        return True
    if grid.blank_corner and words:
        return True if zeros.any(axis=1).mean() > 1 / 2 else None
    return False


def edge_rows(grid: Grid) -> tuple[Table, bool]:
    """Return a row for each edge and each node, and whether the two sides need keeping apart."""
    values = grid.values()
    origin = grid.cells.origin
    given = [grid.rows, grid.columns]
    if grid.has_one_side and set(grid.rows) != set(grid.columns):
        # R calls the columns of counted rows V1, V2, ..., or puts an X before a number.
        made_up = [name.lstrip("VX") for name in grid.columns] == grid.rows
        given = [grid.rows if made_up else grid.columns or grid.rows] * 2
    rows, columns = (
        checked_ids(names, origin) if names else numbered_ids(count)
        for names, count in zip(given, values.shape, strict=True)
    )
    sides = (rows.difference(columns), columns.difference(rows))
    shared = rows.intersection(columns)
    if grid.names_recur:
        check_spellings(sides[0], "the rows", sides[1], f"the columns of {origin}", any_case=True)
    sources, targets = values.nonzero()
    lines = grid.cells.frame.index
    edges = pd.DataFrame({"row": rows[sources], "column": columns[targets]}, lines[sources])
    if not np.isin(values, (0, 1)).all():
        edges["weight"] = values[sources, targets]
    lone = [{"row": rows, "column": ""}, {"row": "", "column": columns}]
    table = replace(grid.cells, frame=pd.concat([edges, *map(pd.DataFrame, lone)]))
    if not any(map(len, sides)):
        return table, False
    if len(shared) and not shared.str.isdigit().all():
        alone = listed(sides[0].append(sides[1]))
        return table.with_note(f"some nodes have only a row or a column: {alone}."), False
    return table.with_note("its rows and its columns are two sides of the graph."), len(shared) > 0


def _has_words(cells: pd.Series) -> bool:
    head = cells.iloc[:1000]
    return not (numbers.looks_numeric(head) | numbers.is_missing(head)).all()
