"""Tables that commands write, and the nodes that they are asked for."""

import io
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from disen_dgl.cli.options import printable, say
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from disen_dgl.data.tables.writing import Frames

# Control characters but tab and line feed, and those that reverse the direction of text.
_CONTROL = re.compile("[\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f\\u202a-\\u202e\\u2066-\\u2069]")


class _Printable(io.StringIO):
    """Standard output for a table, whose cells must not be able to command a terminal."""

    def write(self, text: str) -> int:
        return sys.stdout.buffer.write(
            _CONTROL.sub(lambda found: printable(found[0]), text).encode()
        )


def check_outputs(
    table: Path | None, page: Path | None, overwrite: bool, as_table: bool = True
) -> None:
    from disen_dgl.data.tables.writing import check_table_destination
    from disen_dgl.io.writing import check_file_destination

    if table:
        (check_table_destination if as_table else check_file_destination)(table, overwrite)
    if page:
        check_file_destination(page, overwrite)
    if table and page and table.resolve() == page.resolve():
        raise InputError("-o and --report name the same file.")


def write_page(page: str, path: Path) -> None:
    from disen_dgl.io.writing import replacing

    with replacing(path) as file:
        file.write(page.encode())
    say([f"Wrote {path}."])


def write_output(frames: "Frames", path: Path | None, raw: bool, overwrite: bool) -> None:
    """Write a table to a file, or as CSV to standard output."""
    from disen_dgl.data.tables.writing import write_csv, write_table

    say(getattr(frames, "attrs", {}).pop("notes", ()))
    if path:
        rows, guarded = write_table(frames, path, raw, overwrite)
        say([f"Wrote {rows:,} rows to {path}."])
    else:
        shown = sys.stdout.isatty() or not raw
        guarded = write_csv(frames, _Printable() if shown else sys.stdout.buffer, raw).guarded
    if guarded:
        say(
            [
                f"{guarded:,} cell(s) that a spreadsheet would run as formulas begin with an added "
                "apostrophe. disen reads them back as they were; --raw leaves it out."
            ]
        )


def chosen_ids(only: list[str] | None, file: Path | None) -> list[str] | None:
    from disen_dgl.io.files import open_file

    if file is None:
        return only
    lines = (line.strip() for line in open_file(file).text().splitlines())
    return [*(only or []), *filter(None, lines)]
