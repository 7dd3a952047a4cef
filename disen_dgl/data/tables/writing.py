"""Writes tables as CSV, TSV or Parquet, and keeps text from running as a formula, reversibly."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from disen_dgl.data.tables.numbers import PLAIN_NUMBER
from disen_dgl.data.tables.table import PARQUET_SUFFIXES, as_text
from disen_dgl.errors import InputError
from disen_dgl.io.writing import check_file_destination, replacing

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]  # a table, whole or in pieces
# Apostrophes count too, so that a cell that already begins with one gets another.
_FORMULA = r"'*[\s]*[=+\-@]|'*[\t\r]"


class Written(NamedTuple):
    rows: int
    guarded: int  # cells


def check_table_destination(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, *PARQUET_SUFFIXES):
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")
    check_file_destination(path, overwrite)


def write_table(frames: Frames, path: Path, raw: bool = False, overwrite: bool = False) -> Written:
    """Write a table and its index."""
    check_table_destination(path, overwrite)
    with replacing(path) as file:
        if path.suffix.lower() not in PARQUET_SUFFIXES:
            return write_csv(frames, file, raw, _SEPARATORS[path.suffix.lower()])
        tables = (pa.Table.from_pandas(each, preserve_index=False) for each in _pieces(frames))
        first = next(tables)
        rows = 0
        with pq.ParquetWriter(file, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
                rows += len(table)
    return Written(rows, 0)


def write_csv(frames: Frames, file: IO[Any], raw: bool, separator: str = ",") -> Written:
    """Write CSV. Unless ``raw``, text that a spreadsheet would run gets a leading apostrophe."""
    rows = count = 0
    for place, frame in enumerate(_pieces(frames)):
        for name in [] if raw else frame.select_dtypes(exclude="number"):
            cells = as_text(frame[name])
            frame[name] = guarded(cells)
            count += int((frame[name] != cells).sum())
        for name in frame.select_dtypes(["float32", "float64"]):
            frame[name] = _floats_as_text(frame[name])
        names = as_text(frame.columns)
        header = names if raw else guarded(names)
        count += 0 if place else int((header != names).sum())
        frame.to_csv(
            file, sep=separator, index=False, header=not place and [*header], lineterminator="\n"
        )
        rows += len(frame)
    return Written(rows, count)


def _floats_as_text(values: pd.Series) -> Any:
    """Arrow finds the shortest digits far faster than pandas. A whole number keeps its point."""
    text = pa.array(values).cast(pa.string())
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pd.arrays.ArrowStringArray(
        pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    )


def _pieces(frames: Frames) -> Iterator[pd.DataFrame]:
    return (
        each.reset_index() for each in ([frames] if isinstance(frames, pd.DataFrame) else frames)
    )


def guarded(cells: pd.Series) -> pd.Series:
    return cells.mask(_needs_guard(cells), "'" + cells)


def unguarded(cells: pd.Series) -> pd.Series:
    rest = cells.str[1:]
    return cells.mask(cells.str.startswith("'") & _needs_guard(rest), rest)


def _needs_guard(cells: pd.Series) -> pd.Series:
    # pandas matches cell by cell, so each test takes only the cells that passed the one before.
    found = ~cells.str[:1].str.isalnum()
    found[found] = cells[found].str.match(f"(?:{_FORMULA})")
    found[found] = ~cells[found].str.fullmatch(PLAIN_NUMBER)
    return found
