"""Arguments that several commands take."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

GraphName = Annotated[
    str,
    typer.Argument(
        metavar="GRAPH", help="A file, a folder, or a name such as karate, cora or ogbn-products."
    ),
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="What train --out saved.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", help="A .csv, .tsv or .parquet file.")
]
Report = Annotated[Path | None, typer.Option(metavar="PAGE", help="An HTML file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already there.")]
Raw = Annotated[
    bool, typer.Option("--raw", help="Do not guard cells that a spreadsheet would run.")
]
AsIs = Annotated[
    bool, typer.Option("--as-is", help="Answer although the graph is unlike that of training.")
]
Device = Annotated[str | None, typer.Option(help="cpu (the default), cuda, cuda:N or auto.")]
Only = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this node. Repeatable.")]
OnlyFile = Annotated[Path | None, typer.Option(help="Only the nodes of a file, one id a line.")]


class Notes:
    """Of several processes, all but the first keep quiet."""

    quiet = False


def say(notes: Iterable[str]) -> None:
    """Print notes on standard error."""
    for note in () if Notes.quiet else notes:
        print(printable(note), file=sys.stderr)


def printable(text: str) -> str:
    """Return the text with its control characters spelled out, so that a terminal shows them."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
