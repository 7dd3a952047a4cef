"""Tables that commands write, and the nodes that they are asked for."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from disen_dgl.cli.options import say
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from disen_dgl.data.tables.writing import Frames


def check_outputs(table: Path | None, page: Path | None, overwrite: bool) -> None:
    from disen_dgl.data.tables.writing import check_table_destination
    from disen_dgl.io.writing import check_file_destination

    if table:
        check_table_destination(table, overwrite)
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
    """To a file, or as CSV to standard output."""
    from disen_dgl.data.tables.writing import write_csv, write_table

    say(getattr(frames, "attrs", {}).pop("notes", ()))
    if path:
        rows, guarded = write_table(frames, path, raw, overwrite)
        say([f"Wrote {rows:,} rows to {path}."])
    else:
        guarded = write_csv(frames, sys.stdout.buffer, raw).guarded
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
