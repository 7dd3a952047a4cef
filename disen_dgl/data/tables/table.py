"""A table of cells that knows where its rows came from."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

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
_EXPORTED_TYPE = re.compile(
    r"(?i):(?:byte|short|int|long|float|double|string|bool|boolean|date|datetime)"
    r"(?:\((?:single|set)\))?(?:\[\])?$"
)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under text names. Without a header, the names are 1, 2, ...

    Attributes:
        frame: Its index holds each row's line or row number; 0 marks a row that we added.
        origin: The file's name, for messages.
        unit: What the index counts.
        above: The line and the cells of each row that was skipped above the table.
        notation, usual_notation: How numbers and dates are written, where the cells leave doubt:
            as the user says, and as a model was told.
    """

    frame: pd.DataFrame
    origin: str
    unit: str = "row"
    has_header: bool = True
    above: tuple[tuple[int, list[str]], ...] = ()
    notes: tuple[str, ...] = ()
    notation: tuple[str, ...] = ()
    usual_notation: tuple[str, ...] = ()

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

    def find_all(self, names: Iterable[str | None]) -> set[str]:
        """Return the columns that any of the names stand for."""
        return {found for name in names if (found := self.find([name]))}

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
        return self.find([getattr(options.resolved, option), *usual])

    def without(self, names: Iterable[str]) -> "Table":
        dropped = list(names)
        return replace(self, frame=self.frame.drop(columns=dropped)) if dropped else self

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Return the table with some columns added or replaced."""
        frame = self.frame.copy(deep=False)
        for name, cells in columns.items():  # assign would refuse a column called self
            frame[name] = cells
        return replace(self, frame=frame)

    def rows(self, kept: Any) -> "Table":
        """Return the rows of a mask or a slice."""
        places = kept if isinstance(kept, slice) else np.asarray(kept, bool)
        return replace(self, frame=self.frame.iloc[places])

    def with_notation(self, options: Options) -> "Table":
        return replace(self, notation=options.notation, usual_notation=options.resolved.notation)

    def with_note(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, f"{self.origin}: {note}"))

    def error(self, rows: Any, problem: str) -> InputError:
        """Return an error that names the first of the rows in a mask."""
        place = self.frame.index[int(np.argmax(rows))]
        return InputError(f"{self.origin}, {self.unit} {place}: {problem}")

    def beginning(self) -> str:
        """Return a sentence that shows the first rows."""
        first = self.rows(slice(3))
        rows = list(zip(*(first.text(name) for name in self.names[:_LISTED]), strict=True))
        rows = [tuple(self.names[:_LISTED]), *rows] if self.has_header else rows
        return f"It begins {' / '.join(','.join(cell[:20] for cell in row) for row in rows)!r}."

    def ids(self, name: str) -> pd.Series:
        ids = self.text(name)
        if (ids == "").any():
            raise self.error(ids == "", f"the id in column {name!r} is blank.")
        return ids

    def headed(self, names: Sequence[str]) -> "Table":
        """Return the table with names. A blank one becomes ``column 3``, a repeat ``name 2``."""
        distinct: dict[str, None] = {}
        repeats = []
        uses = Counter[str]()
        for place, given in enumerate(names, 1):
            name = given or f"column {place}"
            while name in distinct:
                uses[given] += 1
                name = f"{given} {uses[given] + 1}"
            distinct[name] = None
            if given and name != given:
                repeats.append(name)
        frame = self.frame.set_axis(pd.Index(list(distinct), object), axis=1)
        table = replace(self, frame=frame, has_header=True)
        note = f"columns that repeat a name are called {listed(repeats)}."
        return table.with_note(note) if repeats else table

    def named(self, options: Options, usual: Sequence[str] = ()) -> "Table":
        """Return a node table without a header under the names of ``--node-columns``, if any."""
        names = options.node_columns
        width = len(self.names)
        if names and len(names) != width:
            raise InputError(
                f"--node-columns gives {len(names)} names, but {self.origin} has {width} columns."
            )
        for each in (options.resolved.node_columns, usual):
            if len(each) == width:
                return self.headed(each)
        return self

    def with_first_row_as_header(self) -> "Table":
        return self.rows(slice(1, None)).headed(self.frame.iloc[0].tolist())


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


def parquet_parts(folder: Path) -> list[Path]:
    """Return the files of a table that Spark, Dask or Arrow wrote as a folder."""
    files = (*folder.glob("[!._]*"), *folder.glob("*=*/**/[!._]*"))
    return sorted(file for file in files if file.suffix in PARQUET_SUFFIXES and file.is_file())


def read_parquet(source: Source | Path) -> Table:
    """Read a file, or a folder of parts. Subfolders such as ``year=2024`` give a column."""
    if isinstance(source, Path):
        origin = str(source)
        size = sum(part.stat().st_size for part in parquet_parts(source))
        parts: Any = list(map(str, parquet_parts(source)))
    else:
        origin = source.name
        size = len(source.data)
        parts = source.stream()
    with parsing(origin):
        about = list(map(pq.read_metadata, parts if isinstance(parts, list) else [parts]))
        if len({tuple(each.schema.names) for each in about}) > 1:
            raise InputError(f"{origin} holds several tables. Name the file of one.")
        groups = [each.row_group(n) for each in about for n in range(each.num_row_groups)]
        stored = sum(max(g.total_byte_size, 4 * g.num_rows * g.num_columns) for g in groups)
        check_unpacked(origin, stored, size)
        # Integers with gaps would otherwise become floats, which cannot hold long ids.
        frame = pq.read_table(parts).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return from_frame(frame, origin)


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
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return f"{value.to_integral_value():f}"
    if isinstance(value, bytes):  # text, as older writers of Parquet store it, or else a UUID
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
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


def spelling_keys(names: pd.Series) -> pd.Series:
    """Return one key for names that differ only in case, in Unicode form or by a final point."""
    return names.str.normalize("NFKC").str.casefold().str.rstrip(".")


def spelling_warning(what: str, names: Iterable[str]) -> list[str]:
    distinct = as_text(list(dict.fromkeys(names)))
    alike = distinct[spelling_keys(distinct).duplicated(keep=False)]
    if not len(alike):
        return []
    return [f"Warning: the {what} {listed(alike)} look alike, but count as different."]
