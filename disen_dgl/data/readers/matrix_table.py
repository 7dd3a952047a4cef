"""Reads a table that is a matrix, with or without names beside and above its numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.prepare.ids import checked_ids, numbered_ids
from disen_dgl.data.tables.numbers import is_missing, looks_numeric, read_numbers
from disen_dgl.data.tables.table import ROW_NAMES, Table, as_text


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

    def values(self) -> NDArray[Any]:
        """Return the cells as numbers, with 0 for a blank one."""
        remedy = "A matrix holds numbers. If this is an edge list, pass --layout edges."
        columns = [read_numbers(self.cells, name, remedy) for name in self.cells.names]
        return np.nan_to_num(np.column_stack(columns))


def as_grid(table: Table) -> Grid:
    """Part a table's names from its numbers. It need not be known whether it has a header."""
    top = as_text(table.names if table.has_header else table.frame.iloc[0].to_numpy())
    below = table if table.has_header else replace(table, frame=table.frame.iloc[1:])
    side = below.text(table.names[0])
    blank_corner = top[0] in ("", *ROW_NAMES)
    mirrored = not looks_numeric(top[:1]).all() and sorted(top[1:]) == sorted(side.iloc[: len(top)])
    has_side = blank_corner or mirrored or _has_words(side)
    counted = len(side) == len(top) and is_count(top.tolist())
    has_top = table.has_header or blank_corner or mirrored or counted or _has_words(top[1:])
    body = below if has_top else table
    return Grid(
        cells=body.without(table.names[:has_side]),
        rows=body.text(table.names[0]).tolist() if has_side else None,
        columns=top.tolist()[has_side:] if has_top else None,
        blank_corner=blank_corner,
    )


def is_count(names: list[str]) -> bool:
    """Return whether names only count, from 0 or from 1."""
    return any(all(name == str(n) for n, name in enumerate(names, start)) for start in (0, 1))


def edge_rows(grid: Grid) -> tuple[Table, bool]:
    """Return a row for each edge and each node, and whether the two sides need keeping apart."""
    values, origin = grid.values(), grid.cells.origin
    given = [grid.rows, grid.columns]
    if grid.is_square:  # R calls unnamed columns V1, V2, ..., and puts an X before a number
        stripped = [name.lstrip("VX") for name in grid.columns or ()]
        given[1] = grid.rows if stripped == grid.rows else grid.columns
        given = [given[0] or given[1], given[1] or given[0]]
    rows, columns = (
        checked_ids(names, origin) if names else numbered_ids(count)
        for names, count in zip(given, values.shape, strict=True)
    )
    sources, targets = values.nonzero()
    lines = grid.cells.frame.index
    edges = {
        "source": rows[sources],
        "target": columns[targets],
        "weight": values[sources, targets],
    }
    frame = pd.concat(
        [
            pd.DataFrame(edges, lines[sources]),
            pd.DataFrame({"source": rows, "target": ""}, lines),
            pd.DataFrame({"source": "", "target": columns}, np.zeros(len(columns), int)),
        ]
    )
    if np.isin(values, (0, 1)).all():
        frame = frame.assign(weight=None)
    shared = rows.intersection(columns)
    clash = set(rows) != set(columns) and len(shared) > 0 and bool(shared.str.isdigit().all())
    return replace(grid.cells, frame=frame, has_header=True), clash


def _has_words(cells: pd.Series) -> bool:
    head = cells.iloc[:1000]
    return not (looks_numeric(head) | is_missing(head)).all()
