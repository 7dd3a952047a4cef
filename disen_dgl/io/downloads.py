"""Finds data files: in the user's data folder, in the cache, or by downloading them."""

import logging
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeAlias

import filelock
import pooch

from disen_dgl.errors import InputError
from disen_dgl.io import limits

DataDir: TypeAlias = str | os.PathLike[str] | None
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RemoteFile:
    path: str  # below the data folder, and below the cache
    url: str
    sha256: str


def cache_folder() -> Path:
    return Path(pooch.os_cache("disen_dgl"))


def fetch(files: Sequence[RemoteFile], data_dir: DataDir) -> list[Path]:
    """Return the files' paths. Nothing in the data folder is ever written or replaced."""
    for folder in _data_folders(data_dir):
        nested = [folder / file.path for file in files]
        for paths in (nested, [folder / path.name for path in nested]):
            missing = [path for path in paths if not path.is_file()]
            if not missing:
                return paths
            if len(missing) < len(paths):
                raise InputError(f"{missing[0]} is missing. Get it, or use another data folder.")
    return [_download(file) for file in files]


def fetch_folder(name: str, url: str, data_dir: DataDir) -> Path:
    """Return a folder that comes as a zip archive. It is called ``name``, or as the archive is.

    ``dataset`` is where the ``ogb`` package puts its downloads.
    """
    names = (name, PurePosixPath(url).stem)
    target = cache_folder() / name
    for root in _data_folders(data_dir):
        places = [root / within / each for within in ("", "ogb", "dataset") for each in names]
        # ogb's own loaders, given the folder ``products``, make ``products/ogbn_products``.
        places = [*(each / name for each in places), *places]
        for place in [*places, root] if root.name in names else places:
            if place.is_dir():
                return place
    if Path("dataset", name).is_dir():
        return Path("dataset", name)
    with _downloading(url, name, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(target.with_suffix(".lock")):
            if not target.is_dir():
                _unpack(url, names[1], target)
    return target


def _unpack(url: str, inner: str, target: Path) -> None:
    """Download and unpack an archive. No checksum is published, but zip's own finds damage."""
    draft = target.with_suffix(".part")
    shutil.rmtree(draft, ignore_errors=True)  # what a killed download left
    draft.mkdir()
    try:
        _log.info("Downloading %s to %s.", url, target)
        pooch.HTTPDownloader(progressbar=True)(url, str(draft / "zip"), None)
        with zipfile.ZipFile(draft / "zip") as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            limits.check_unpacked(url, unpacked, (draft / "zip").stat().st_size)
            archive.extractall(draft / "unpacked")
        (draft / "unpacked" / inner).rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _data_folders(data_dir: DataDir) -> list[Path]:
    """Return the data folder in a list, which is empty if none was named."""
    data_dir = data_dir or os.environ.get("DISEN_DATA")
    folders = [Path(data_dir).expanduser()] if data_dir else []
    if not all(map(Path.is_dir, folders)):
        raise InputError(
            f"The data folder {folders[0]} does not exist. Check --data-dir or DISEN_DATA."
        )
    return folders


def _download(file: RemoteFile) -> Path:
    target = cache_folder() / file.path
    with _downloading(file.url, file.path, target):
        # pooch moves a download into place only once its checksum is right.
        pooch.retrieve(
            file.url, f"sha256:{file.sha256}", target.name, target.parent, progressbar=True
        )
    return target


@contextmanager
def _downloading(url: str, path: str, target: Path) -> Iterator[None]:
    remedy = f"Try again, or save it as {path} in a folder and name that with --data-dir."
    try:
        yield
    except InputError:
        raise
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"The download of {url} has the wrong checksum. {remedy}") from error
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise InputError(f"Cannot download {url} to {target.parent} ({cause}). {remedy}") from error
