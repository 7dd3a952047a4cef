"""Arguments that several commands take."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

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
Device = Annotated[str | None, typer.Option(help="cpu (the default), cuda, cuda:N or auto.")]
Only = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this node. Repeatable.")]
OnlyFile = Annotated[Path | None, typer.Option(help="Only the nodes of a file, one id a line.")]


def _column(about: str, repeatable: bool = False) -> Any:
    kind = list[str] | None if repeatable else str | None
    return Annotated[kind, typer.Option(metavar="COLUMN", help=about + " Repeatable." * repeatable)]


# load's arguments. A model remembers how its graph was read, and takes only the first group.
_WHERE = {
    "nodes": Annotated[Path | None, typer.Option(help="A table with a row for each node.")],
    "features": Annotated[Path | None, typer.Option(help="A .npy, .npz or .json file.")],
    "id": _column("The node table's ids."),
    "source": _column("The edges' sources."),
    "target": _column("The edges' targets."),
    "weight": _column("The edges' weights."),
    "source_type": _column("The types of the edges' sources."),
    "target_type": _column("The types of the edges' targets."),
    "relation": _column("The edges' relations."),
    "node_type": _column("The node table's types."),
    "header": Annotated[bool | None, typer.Option(help="Whether the edges' first row is one.")],
    "data_dir": Annotated[
        Path | None, typer.Option(help="Where to look for benchmarks. Default: $DISEN_DATA.")
    ],
}
_HOW = {
    "label": _column("The classes, or one of several labels.", repeatable=True),
    "split": _column("Holds train, valid or test."),
    "ignore": _column("Do not use it.", repeatable=True),
    "categorical": _column("Take it as categories.", repeatable=True),
    "directed": Annotated[bool | None, typer.Option("--directed", help="Keep edges one-way.")],
}


def reads_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command ``load``'s arguments as flags. It gets those given as ``reading``."""
    own = inspect.signature(command).parameters
    flags = _WHERE if own.get("model") and own["model"].annotation is ModelPath else _WHERE | _HOW

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in flags}
        command(
            reading={name: each for name, each in given.items() if each is not None}, **arguments
        )

    kind = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, kind, default=None, annotation=flags[name]) for name in flags]
    kept = [parameter for name, parameter in own.items() if name != "reading"]
    with_flags.__signature__ = inspect.Signature([*kept, *added])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in (*kept, *added)}
    return with_flags


class Voice:
    """Of several processes, all but the first keep quiet."""

    quiet = False


def say(notes: Iterable[str]) -> None:
    """On standard error. A file's control characters must not reach the terminal."""
    for note in () if Voice.quiet else notes:
        print(printable(note), file=sys.stderr)


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
