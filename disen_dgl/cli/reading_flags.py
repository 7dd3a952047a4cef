"""Gives commands the flags that say how to read a graph."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from disen_dgl.cli.options import ModelPath
from disen_dgl.data.options import DECLARED, MODEL_OPTIONS, Options, flag_of


def reads_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Add ``load``'s keywords to a command as flags. It gets those given as ``reading``.

    A command whose argument is a saved model gets only the flags that a model accepts.
    """
    model = inspect.signature(command).parameters.get("model")
    return _with_flags(
        command, MODEL_OPTIONS if model and model.annotation is ModelPath else DECLARED
    )


def reads_labelled_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags that a model accepts, and those that say where labels and splits are."""
    return _with_flags(command, (*MODEL_OPTIONS, "label", "split", "fold"))


def _with_flags(command: Callable[..., None], names: Collection[str]) -> Callable[..., None]:
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in names}
        reading = {name: value for name, value in given.items() if value is not None}
        command(reading=reading, **arguments)

    parameters = [*(each for name, each in own.items() if name != "reading"), *map(_flag, names)]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def _flag(name: str) -> inspect.Parameter:
    kind, about = DECLARED[name]
    default = getattr(Options, name)
    flag = typer.Option(
        *[flag_of(name)] if default is False else [],  # a switch has no --no- form
        metavar=kind.placeholder,
        help=f"{about} Repeatable." if kind.flag_type == list[str] else about,
        rich_help_panel="Reading the graph",
    )
    annotation: Any = Annotated[kind.flag_type | None, flag]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
