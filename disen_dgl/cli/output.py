"""Tables that commands write, and the nodes that they are asked for."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from disen_dgl.cli.options import say

if TYPE_CHECKING:
    import pandas as pd


def check_output(path: Path | None, overwrite: bool) -> None:
    from disen_dgl.data.writing import check_table_destination

    if path:
        check_table_destination(path, overwrite)


def write_output(frame: "pd.DataFrame", path: Path | None, raw: bool, overwrite: bool) -> None:
    """To a file, or as CSV to standard output."""
    from disen_dgl.data.writing import write_csv, write_table

    say(frame.attrs.pop("notes", ()))
    if path:
        guarded = write_table(frame, path, raw, overwrite)
        say([f"Wrote {len(frame):,} rows to {path}."])
    else:
        guarded = write_csv(frame, sys.stdout.buffer, raw)
    if guarded:
        say(
            [
                f"{guarded:,} cell(s) that a spreadsheet would run as formulas begin with an added "
                "apostrophe. disen reads them back as they were; --raw leaves it out."
            ]
        )


def chosen_ids(only: list[str] | None, file: Path | None) -> list[str] | None:
    from disen_dgl.data.files import open_file

    if file is None:
        return only
    lines = (line.strip() for line in open_file(file).text().splitlines())
    return [*(only or []), *filter(None, lines)]
