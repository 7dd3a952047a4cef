"""Writes results: atomically, and over an existing file only when asked."""

import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from disen_dgl.errors import InputError

_TRIES_TO_LOCK = 40


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a path that may not be written. Call it before long work, too."""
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


@contextmanager
def replacing_path(path: Path, mode_of: Path | None = None) -> Iterator[Path]:
    """Give a path to write to. Once that file is whole, it takes the place of ``path``.

    It gets the permissions of the file that it replaces, or else of ``mode_of``.
    """
    target = path.resolve()  # through a link, not over it
    with _workspace(target, path) as workspace:
        draft = workspace / "draft"
        draft.touch()
        usual = draft.stat().st_mode
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        earlier = next((each for each in (target, mode_of) if each and each.exists()), None)
        draft.chmod(stat.S_IMODE(earlier.stat().st_mode if earlier else usual))
        draft.replace(target)


@contextmanager
def replacing(path: Path, mode_of: Path | None = None) -> Iterator[IO[bytes]]:
    """Do what ``replacing_path`` does, but give the file already open."""
    with replacing_path(path, mode_of) as draft, draft.open("wb") as file:
        yield file


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Give a folder that gets the name ``path`` once it is whole."""
    with _workspace(path, path) as workspace:
        draft = workspace / "draft"
        draft.mkdir()
        yield draft
        draft.rename(path)


@contextmanager
def _workspace(target: Path, shown: Path) -> Iterator[Path]:
    """Give a private folder beside the target, from which renaming is atomic."""
    workspace = target.with_name(f".disen-{uuid.uuid4().hex[:12]}.part")
    try:
        with _as_one_of_the_writers(target.parent):
            try:
                workspace.mkdir(mode=0o700)
                yield workspace
            finally:
                shutil.rmtree(workspace, ignore_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write {shown}: {error.strerror or error}.") from error


@contextmanager
def _as_one_of_the_writers(folder: Path) -> Iterator[None]:
    """Share a lock on the folder. With no other writer, first clear what killed ones have left."""
    with ExitStack() as stack:
        # Where a folder cannot be locked, nothing is cleared.
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for path in filter(is_draft, folder.glob(".disen-*.part")):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            for _ in range(_TRIES_TO_LOCK):  # not for ever: another program may hold the lock
                with suppress(BlockingIOError):
                    fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
        yield


def is_draft(path: Path) -> bool:
    return bool(re.fullmatch(r"\.disen-[0-9a-f]{12}\.part", path.name))
