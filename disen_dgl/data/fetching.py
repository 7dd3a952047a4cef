"""Finds a benchmark's files: in the data folder, in the cache, or by downloading them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pooch

from disen_dgl.errors import InputError


@dataclass(frozen=True)
class RemoteFile:
    path: str  # below the data folder, and below the cache
    url: str
    sha256: str


def fetch(files: Sequence[RemoteFile], data_dir: str | os.PathLike[str] | None) -> list[Path]:
    """The files' paths. Nothing in the data folder is ever written or replaced."""
    data_dir = data_dir or os.environ.get("DISEN_DATA")
    if data_dir:
        folder = Path(data_dir).expanduser()
        if not folder.is_dir():
            raise InputError(
                f"The data folder {folder} does not exist. Check --data-dir or DISEN_DATA."
            )
        nested = [folder / file.path for file in files]
        for paths in (nested, [folder / path.name for path in nested]):
            missing = [path for path in paths if not path.is_file()]
            if not missing:
                return paths
            if len(missing) < len(paths):
                raise InputError(f"{missing[0]} is missing. Get it, or use another data folder.")
    return [_download(file) for file in files]


def _download(file: RemoteFile) -> Path:
    target = Path(pooch.os_cache("disen_dgl"), file.path)
    remedy = f"Try again, or save it as {file.path} in a folder and name that with --data-dir."
    try:
        # pooch moves a download into place only once its checksum is right.
        pooch.retrieve(
            file.url, f"sha256:{file.sha256}", target.name, target.parent, progressbar=True
        )
    except ValueError as error:
        raise InputError(f"The download of {file.url} has the wrong checksum. {remedy}") from error
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise InputError(
            f"Cannot download {file.url} to {target.parent} ({cause}). {remedy}"
        ) from error
    return target
