"""Opens users' files, compressed or not, and names them in errors."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import IO, Any

from disen_dgl.errors import InputError
from disen_dgl.io import limits

_COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


@dataclass(frozen=True)
class Source:
    """A file's unpacked bytes. ``name`` is for messages, and ``suffix`` tells the format."""

    name: str
    suffix: str
    data: bytes = field(repr=False)
    file: str = ""  # its own name, without folder or archive
    first_line: int = 1  # above 1 for a later piece of a file

    def stream(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    def recoded(self, encoding: str | None) -> "Source":
        """Return a text file in UTF-8, given its own encoding."""
        try:
            return replace(self, data=self.data.decode(encoding).encode()) if encoding else self
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"Cannot read {self.name} with --encoding {encoding}: {error}."
            ) from error

    def text(self) -> str:
        with parsing(self.name):
            return self.data.decode("utf-8-sig")


@contextmanager
def parsing(name: object) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text. Name its encoding, as in --encoding cp1252 for Windows in "
            "Western Europe and the Americas, or --encoding utf-16."
        ) from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply to read.") from error
    except Exception as error:  # parsers of binary formats raise almost any type
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot read {name}: {cause}. If it is cut short or damaged, get a new copy."
        ) from error


def open_file(path: str | os.PathLike[str]) -> Source:
    return only_source(open_files(path), path)


def only_source(sources: list[Source], path: object) -> Source:
    if len(sources) != 1:
        raise InputError(f"{path} holds {len(sources)} data files. Unpack it and name one.")
    return sources[0]


def open_files(path: str | os.PathLike[str]) -> list[Source]:
    """Return the file itself, or an archive's data files. Nothing is unpacked to disk."""
    name = os.fspath(path)
    file = Path(path).expanduser()
    try:
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {name}: {error.strerror}.") from error
    packed = len(data)
    suffix = file.suffix.lower()
    with parsing(name):
        if suffix in _COMPRESSED:
            data = _decompressed(name, _COMPRESSED[suffix](io.BytesIO(data)), packed)
            suffix = ".tar" if suffix == ".tgz" else PurePath(file.stem).suffix.lower()
        if suffix not in (".zip", ".tar"):
            return [Source(name, suffix, data, file.name)]
        members = _zip_members(name, data) if suffix == ".zip" else _tar_members(name, data, packed)
    return [
        Source(f"{inner.name} in {name}", inner.suffix.lower(), members[inner], inner.name)
        for inner in members
        if not inner.name.lower().startswith((".", "readme", "license"))
    ]


def check_zip(name: str, data: bytes) -> None:
    sizes = (entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
    limits.check_unpacked(name, sum(sizes), len(data))


def check_xml(name: str, data: bytes) -> None:
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise InputError(f"{name} defines XML entities, which could unpack without limit.")


def _decompressed(name: str, stream: IO[bytes], packed: int) -> bytes:
    unpacked = io.BytesIO()
    while unpacked.write(stream.read(1 << 24)):
        limits.check_unpacked(name, unpacked.tell(), packed)
    return unpacked.getvalue()


def _zip_members(name: str, data: bytes) -> dict[PurePath, bytes]:
    check_zip(name, data)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        return {PurePath(entry.filename): archive.read(entry) for entry in files}


def _tar_members(name: str, data: bytes, packed: int) -> dict[PurePath, bytes]:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        files = [entry for entry in archive if entry.isfile()]
        limits.check_unpacked(name, sum(entry.size for entry in files), packed)
        streams = {PurePath(entry.name): archive.extractfile(entry) for entry in files}
        return {inner: stream.read() for inner, stream in streams.items() if stream}
