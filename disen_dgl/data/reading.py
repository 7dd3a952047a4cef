"""What all readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from disen_dgl.errors import InputError


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # parsers of binary formats raise almost any type
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"Cannot read {path}: {cause}. If it is cut short or damaged, get a new copy."
        ) from error
