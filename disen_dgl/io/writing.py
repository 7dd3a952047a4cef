"""Writes results: atomically, and over an existing file only when asked."""

import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from disen_dgl.data.tables.formulas import guarded
from disen_dgl.data.tables.table import PARQUET_SUFFIXES, as_text
from disen_dgl.errors import InputError

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]  # a table, whole or in pieces


class Written(NamedTuple):
    rows: int
    guarded: int  # cells


def check_destination(path: Path, overwrite: bool) -> None:
    """Called before long work too, so that it is not wasted."""
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {path.parent} is no folder that you can write to.")


def check_new_folder(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists. Choose another name, or delete it.")
    check_destination(path, overwrite=False)


def check_file_destination(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device.")
    check_destination(path, overwrite)


def check_table_destination(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, *PARQUET_SUFFIXES):
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")
    check_file_destination(path, overwrite)


def beside(path: Path) -> Path:
    """An unused name in the same folder, from which renaming is atomic."""
    return path.with_name(f".disen-{uuid.uuid4().hex[:12]}.part")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of ``path`` once it is whole."""
    target = path.resolve()  # through a link, not over it
    draft = beside(target)
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder that gets the name ``path`` once it is whole."""
    draft = beside(path)
    try:
        draft.mkdir()
        yield draft
        draft.rename(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_table(frames: Frames, path: Path, raw: bool = False, overwrite: bool = False) -> Written:
    """Write a table and its index."""
    check_table_destination(path, overwrite)
    with replacing(path) as file:
        if path.suffix.lower() not in PARQUET_SUFFIXES:
            return write_csv(frames, file, raw, _SEPARATORS[path.suffix.lower()])
        tables = (pa.Table.from_pandas(each, preserve_index=False) for each in _pieces(frames))
        first, rows = next(tables), 0
        with pq.ParquetWriter(file, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
                rows += len(table)
    return Written(rows, 0)


def write_csv(frames: Frames, file: IO[bytes], raw: bool, separator: str = ",") -> Written:
    """Unless ``raw``, text that a spreadsheet would run gets an apostrophe before it."""
    rows = count = 0
    for place, frame in enumerate(_pieces(frames)):
        for name in [] if raw else frame.select_dtypes(exclude="number"):
            cells = as_text(frame[name])
            frame[name] = guarded(cells)
            count += int((frame[name] != cells).sum())
        frame.to_csv(file, sep=separator, index=False, header=not place, lineterminator="\n")
        rows += len(frame)
    return Written(rows, count)


def _pieces(frames: Frames) -> Iterator[pd.DataFrame]:
    return (
        each.reset_index() for each in ([frames] if isinstance(frames, pd.DataFrame) else frames)
    )
