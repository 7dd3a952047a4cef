"""Writes results: atomically, and over an existing file only when asked."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from disen_dgl.errors import InputError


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
