"""Parses cells that hold lists of numbers: arrays, or text such as ``0,1,0`` or ``[.5 2]``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from disen_dgl.data.tables.numbers import PLAIN_NUMBER, is_missing, looks_numeric
from disen_dgl.data.tables.table import TEXT, Table, as_text
from disen_dgl.io.files import parsing

_NUMBERS_AT_ONCE = 200_000
_CELLS_TO_TRY = 100
_MOSTLY = 0.8
# Spelled out, because pandas matches a pattern that has \s one cell at a time.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_CODE = rf"(?:^|[{_SPACES},;|])(?:0[0-9]|\+)"
_TELEPHONE = r"\(?[0-9]{2,}\)?(?: [0-9]{2,})+"
_BETWEEN = f"(?:[{_SPACES}]*[,;|][{_SPACES}]*|[{_SPACES}]+)"
_ENTRY = f"(?:{PLAIN_NUMBER}|nan|NaN)"
_LIST = rf"[\[({{]?[{_SPACES}]*(?:{_ENTRY}(?:{_BETWEEN}{_ENTRY})*)?[{_SPACES},]*[\])}}]?"


@dataclass(frozen=True, eq=False)
class NumberLists:
    """A column's lists, end to end. A missing cell has the length 0."""

    values: NDArray[Any]
    lengths: NDArray[Any]

    @property
    def width(self) -> int:
        """The one length that all lists have, or 0 if they differ."""
        lengths = np.unique(self.lengths[self.lengths > 0])
        return int(lengths[0]) if len(lengths) == 1 else 0

    def are_whole(self) -> bool:
        return bool((self.values % 1 == 0).all())

    def are_indicators(self) -> bool:
        """Return whether the lists are vectors of 0 and 1, and cannot be sets of classes."""
        binary = self.width > 1 and np.isin(self.values, (0, 1)).all()
        return bool(binary and (self.width > 2 or self.values[::2].any()))

    def matrix(self, width: int | None = None) -> NDArray[Any]:
        """Return the lists as rows, with NaN for a missing one."""
        rows = np.full((len(self.lengths), width or self.width), np.nan)
        rows[self.lengths > 0] = self.values.reshape(-1, rows.shape[1])
        return rows

    def rows(self) -> NDArray[Any]:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def texts(self) -> pd.Series:
        return as_text(self.values.astype(np.int64))


def number_lists(table: Table, name: str) -> NumberLists | None:
    """Return a column's lists of numbers, or None if it holds something else."""
    column = table.frame[name]
    if pd.api.types.is_numeric_dtype(column):
        return None
    if not _holds_arrays(column):
        # A look at the first cells saves most columns the full test.
        if not _are_lists(as_text(column.iloc[:_CELLS_TO_TRY])).all():
            return None
        cells = table.text(name)
        cells = cells[~is_missing(cells)]
        if not len(cells) or looks_numeric(cells).mean() >= _MOSTLY or not _are_lists(cells).all():
            return None
        if cells.str.contains(_CODE).any() or cells.str.fullmatch(_TELEPHONE).all():
            return None
    try:
        lists = _flattened(column)
    except (pa.ArrowException, ValueError):  # lists of text, or of lists
        return None
    several = lists.lengths.max(initial=0) > (not _holds_arrays(column))  # (5) is no list
    return lists if several and not np.isinf(lists.values).any() else None


def parse_lists(table: Table, name: str, remedy: str) -> NumberLists:
    """Return a column's lists of numbers. Any other cell is an error."""
    column = table.frame[name]
    if not _holds_arrays(column) and (other := ~_are_lists(table.text(name))).any():
        raise table.error(other, f"column {name!r} must hold a list of numbers. {remedy}")
    with parsing(f"column {name!r} of {table.origin}"):
        return _flattened(column)


def parse_vectors(cells: pd.Series, length: int) -> NDArray[np.float32]:
    """Parse cells that each hold ``length`` numbers between commas. Others raise ValueError."""
    values = np.empty((len(cells), length), np.float32)
    step = max(_NUMBERS_AT_ONCE // length, 1)
    for start in range(0, len(cells), step):
        parts = pc.list_flatten(pc.split_pattern(pa.array(cells.iloc[start : start + step]), ","))
        values[start : start + step] = np.reshape(parts.cast(pa.float64()), (-1, length))
    return values


def _holds_arrays(column: pd.Series) -> bool:
    first = column.dropna().iloc[:1] if column.dtype != TEXT else ()
    return any(isinstance(cell, list | tuple | np.ndarray) for cell in first)


def _are_lists(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_LIST) | is_missing(cells)


def _flattened(column: pd.Series) -> NumberLists:
    if _holds_arrays(column):
        lists = pa.array(column, from_pandas=True)
        if pa.types.is_string(lists.type.value_type):
            raise ValueError("it holds lists of text")
    else:
        cells = as_text(column)
        bare = cells.str.replace(r"[\[\](){},;|]", " ", regex=True).str.strip()
        lists = pc.utf8_split_whitespace(pa.array(bare.mask(is_missing(bare))))
    values = pc.list_flatten(lists).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return NumberLists(values, np.asarray(pc.list_value_length(lists).fill_null(0)))
