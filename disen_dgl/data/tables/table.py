"""A table of cells that knows where its rows came from."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from disen_dgl.data import limits
from disen_dgl.data.options import Options, flag_of
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing
from disen_dgl.io.limits import check_unpacked

TEXT = pd.StringDtype("pyarrow")
LIST_SEPARATOR = ";"
PARQUET_SUFFIXES = (".parquet", ".pq")
ROW_NAMES = ("column 1", "Unnamed: 0")  # what becomes of the blank name that pandas and R give them
_LISTED = 8
_EXPORTED_FIELD = re.compile(r"[^:]*:(ID|START_ID|END_ID)(?:\(.*\))?(?:\{.*\})?")
_EXPORTED_TYPE = re.compile(r"(?i):(?:int|long|float|double|string|bool|boolean|date)(?:\[\])?$")


class Line(NamedTuple):
    number: int
    text: str
    filled_cells: int = 0  # none for a comment


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under text names. Without a header, the names are 1, 2, ...

    Attributes:
        frame: Its index holds each row's line or row number; 0 marks a row that we added.
        origin: The file's name, for messages.
        unit: What the index counts.
        above: The lines that were skipped above the table.
    """

    frame: pd.DataFrame
    origin: str
    unit: str = "row"
    has_header: bool = True
    above: tuple[Line, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @functools.cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {key(name): name for key in (plain_name, name_key) for name in reversed(self.names)}

    @functools.cached_property
    def parsed_columns(self) -> dict[str, Any]:
        """A place for parsers to keep what they made of a column."""
        return {}

    def text(self, name: str) -> pd.Series:
        return as_text(self.frame[name])

    def find(self, candidates: Iterable[str | None]) -> str | None:
        """Return the first candidate that names a column, whatever its case or spacing."""
        for candidate in filter(None, candidates):
            if candidate in self.frame.columns:
                return candidate
            if name_key(candidate) in self._names_by_key:
                return self._names_by_key[name_key(candidate)]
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
        """Return the table with names. A blank one becomes ``column 3``, a repeat ``name 2``."""
        distinct: dict[str, None] = {}
        repeats, uses = [], Counter[str]()
        for place, given in enumerate(names, 1):
            name = given or f"column {place}"
            while name in distinct:
                uses[given] += 1
                name = f"{given} {uses[given] + 1}"
            distinct[name] = None
            repeats += [name] if given and name != given else []
        frame = self.frame.set_axis(pd.Index(list(distinct), object), axis=1)
        table = replace(self, frame=frame, has_header=True)
        note = f"columns that repeat a name are called {listed(repeats)}."
        return table.with_note(note) if repeats else table

    def named(self, options: Options, usual: Sequence[str] = ()) -> "Table":
        """Return a node table without a header under the names of ``--node-columns``, if any."""
        names, width = options.node_columns, len(self.names)
        if names and len(names) != width:
            raise InputError(
                f"--node-columns gives {len(names)} names, but {self.origin} has {width} columns."
            )
        for each in (names, options.remembered.get("node_columns", ()), usual):
            if len(each) == width:
                return self.headed(each)
        return self

    def with_first_row_as_header(self) -> "Table":
        return replace(self, frame=self.frame.iloc[1:]).headed(self.frame.iloc[0].tolist())


def from_frame(frame: pd.DataFrame, origin: str) -> Table:
    """Return a DataFrame as a table. An index with a name or of text becomes a column."""
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index):
        frame = frame.reset_index(drop=index.name in frame.columns)
    table = Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), origin)
    return table.headed([str(name).strip() for name in frame.columns])


def unnamed_table(values: Any, origin: str) -> Table:
    """Return a two-dimensional array as a table without a header."""
    rows, width = values.shape
    limits.check_limit(f"columns in {origin}", width, limits.COLUMNS)
    frame = pd.DataFrame(values, pd.RangeIndex(1, rows + 1), positions(width))
    return Table(frame, origin, has_header=False)


def positions(width: int) -> list[str]:
    return [str(place) for place in range(1, width + 1)]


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
        elif pd.api.types.infer_dtype(cells, skipna=False) != "string":
            cells = cells.astype(object).map(cell_text)
    return cells.astype(TEXT).fillna("")


def cell_text(value: Any) -> str:
    if isinstance(value, list | set | np.ndarray):
        return LIST_SEPARATOR.join(sorted(map(cell_text, value)))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def name_key(name: str) -> str:
    return re.sub(r"[\s_.:#%-]+", "", name).casefold() or name


@functools.lru_cache(maxsize=1000)
def plain_name(name: str) -> str:
    """Return ``name_key`` of a column's name without the marks of Neo4j's and Neptune's files."""
    special = _EXPORTED_FIELD.fullmatch(name)
    return name_key(special[1] if special else _EXPORTED_TYPE.sub("", name.removeprefix("~")))


def listed(names: Iterable[object], most: int = _LISTED) -> str:
    shown = [repr(str(name)[:40]) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def spelling_warning(what: str, names: Iterable[str]) -> list[str]:
    """Warn of names that differ only in case, in Unicode form or by a final point."""
    distinct = as_text(list(dict.fromkeys(names)))
    plain = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    alike = distinct[plain.duplicated(keep=False)]
    warning = f"Warning: the {what} {listed(alike)} look alike, but count as different."
    return [warning] * bool(len(alike))
