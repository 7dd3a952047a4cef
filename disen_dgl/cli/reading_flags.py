"""Gives commands the flags that say how to read a graph."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from disen_dgl.cli.options import ModelPath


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
