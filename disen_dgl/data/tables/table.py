"""A table of cells that knows where its rows came from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from disen_dgl.data.options import Options, flag_of
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing
from disen_dgl.io.limits import check_unpacked

TEXT = pd.StringDtype("pyarrow")
LIST_SEPARATOR = ";"
PARQUET_SUFFIXES = (".parquet", ".pq")
_LISTED = 8


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under text names. Without a header, the names are 1, 2, ...

    Attributes:
        frame: Its index holds each row's line or row number; 0 marks a row that we added.
        origin: The file's name, for messages.
        unit: What the index counts.
        above: The line numbers and text of what was skipped above the table.
    """

    frame: pd.DataFrame
    origin: str
    unit: str = "row"
    has_header: bool = True
    above: tuple[tuple[int, str], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def text(self, name: str) -> pd.Series:
        return as_text(self.frame[name])

    def find(self, candidates: Iterable[str | None]) -> str | None:
        """Return the first candidate that names a column, whatever its case or spacing."""
        by_key: dict[str, str] | None = None
        for candidate in filter(None, candidates):
            if candidate in self.frame.columns:
                return candidate
            by_key = by_key or {name_key(name): name for name in reversed(self.names)}
            if name_key(candidate) in by_key:
                return by_key[name_key(candidate)]
        return None

    def column(self, name: str, flag: str) -> str:
        found = self.find([str(name)])
        if found is None:
            hint = "Its columns are" if self.has_header else "It has no header, so its columns are"
            raise InputError(
                f"{self.origin} has no column {name!r} for {flag}. {hint} {listed(self.names, 40)}."
            )
        return found

    def chosen(self, options: Options, option: str, usual: Iterable[str] = ()) -> str | None:
        """Return the column that an option names, or else the model's, or else a usual one."""
        if name := getattr(options, option):
            return self.column(name, flag_of(option))
        return self.find([options.remembered.get(option), *usual])

    def without(self, names: Iterable[str]) -> "Table":
        return replace(self, frame=self.frame.drop(columns=list(names)))

    def with_note(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, f"{self.origin}: {note}"))

    def error(self, rows: Any, problem: str) -> InputError:
        """Return an error that names the first of the rows in a mask."""
        place = self.frame.index[int(np.argmax(rows))]
        return InputError(f"{self.origin}, {self.unit} {place}: {problem}")

    def ids(self, name: str) -> pd.Series:
        ids = self.text(name)
        if (ids == "").any():
            raise self.error(ids == "", f"the id in column {name!r} is blank.")
        return ids

    def headed(self, names: Sequence[str]) -> "Table":
        frame = self.frame.set_axis(_column_names(names, self.origin), axis=1)
        return replace(self, frame=frame, has_header=True)

    def with_first_row_as_header(self) -> "Table":
        return replace(self, frame=self.frame.iloc[1:]).headed(self.frame.iloc[0].tolist())


def from_frame(frame: pd.DataFrame, origin: str) -> Table:
    """Return a DataFrame as a table. An index with a name or of text becomes a column."""
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index):
        frame = frame.reset_index(drop=index.name in frame.columns)
    table = Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), origin)
    return table.headed([str(name).strip() for name in frame.columns])


def read_parquet(source: Source) -> Table:
    with parsing(source.name):
        file = pq.ParquetFile(source.stream())
        about = file.metadata
        stored = sum(about.row_group(each).total_byte_size for each in range(about.num_row_groups))
        cells = about.num_rows * about.num_columns
        check_unpacked(source.name, max(stored, 4 * cells), len(source.data))
        # Integers with gaps would otherwise become floats, which cannot hold long ids.
        frame = file.read().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return from_frame(frame, source.name)


def as_text(values: Any) -> pd.Series:
    """Return cells as text: blank where missing, and whole numbers without a point."""
    cells = pd.Series(values)
    if cells.dtype != TEXT:
        if pd.api.types.is_integer_dtype(cells):
            text = pd.arrays.ArrowStringArray(pa.array(cells).cast(pa.large_string()))
            cells = pd.Series(text, cells.index)
        else:
            cells = cells.astype(object).map(_cell_text)
    return cells.astype(TEXT).fillna("")


def _cell_text(value: Any) -> str:
    if isinstance(value, list | set | np.ndarray):
        return LIST_SEPARATOR.join(sorted(map(_cell_text, value)))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def name_key(name: str) -> str:
    return re.sub(r"[\s_.:#%-]+", "", name).casefold() or name


def listed(names: Iterable[object], most: int = _LISTED) -> str:
    shown = [repr(str(name)[:40]) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def _column_names(cells: Sequence[str], origin: str) -> pd.Index:
    names = pd.Index([cell or f"column {place}" for place, cell in enumerate(cells, 1)], object)
    if names.has_duplicates:
        raise InputError(f"{origin} has two columns {names[names.duplicated()][0]!r}. Rename one.")
    return names


def spelling_warning(what: str, names: Iterable[str]) -> list[str]:
    """Warn of names that differ only in case, in Unicode form or by a final point."""
    distinct = as_text(list(dict.fromkeys(names)))
    plain = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    alike = distinct[plain.duplicated(keep=False)]
    warning = f"Warning: the {what} {listed(alike)} look alike, but count as different."
    return [warning] * bool(len(alike))
