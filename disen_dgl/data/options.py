"""Declares each option for reading a graph once: for ``load``, a model's methods and the flags.

A command's ``--help`` imports this module, so it must not import torch or pandas.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin


class Kind(NamedTuple):
    """The type of an option as a keyword and as a flag, and its placeholder in ``--help``."""

    keyword_type: Any
    flag_type: Any
    placeholder: str | None = None


_COLUMN = Kind(str | None, str, "COLUMN")
_COLUMNS = Kind(str | Sequence[str] | None, list[str], "COLUMN")
Column = Annotated[str | None, _COLUMN]
Columns = Annotated[tuple[str, ...], _COLUMNS]
File = Annotated[Any, Kind(Any, Path)]
Folder = Annotated[Any, Kind(str | os.PathLike[str] | None, Path)]
YesOrNo = Annotated[bool | None, Kind(bool | None, bool)]
Switch = Annotated[bool, Kind(bool, bool)]


@dataclass(frozen=True, kw_only=True)
class _FileOptions:
    """Where a graph's parts are. That may differ between training and prediction."""

    nodes: Annotated[File, "A table with a row for each node."] = None
    features: Annotated[File, "An array of features, or a .npy, .npz or .json file."] = None
    id: Annotated[Column, "The node table's ids."] = None
    source: Annotated[Column, "The edges' sources."] = None
    target: Annotated[Column, "The edges' targets."] = None
    weight: Annotated[Column, "The edges' weights."] = None
    source_type: Annotated[Column, "The types of the edges' sources."] = None
    target_type: Annotated[Column, "The types of the edges' targets."] = None
    relation: Annotated[Column, "The edges' relations."] = None
    node_type: Annotated[Column, "The node table's types."] = None
    header: Annotated[YesOrNo, "Whether the edge list's first row is a header."] = None
    data_dir: Annotated[Folder, "Where to look for benchmarks. Default: $DISEN_DATA."] = None


@dataclass(frozen=True, kw_only=True)
class Options(_FileOptions):
    """``load``'s keywords, and what a trained model adds to them."""

    label: Annotated[Columns, "The classes, or one of several labels that are 0 or 1."] = ()
    split: Annotated[Column, "The node column that says train, valid or test."] = None
    ignore: Annotated[Columns, "A column of the nodes or edges to leave out."] = ()
    categorical: Annotated[Columns, "A node column to take as categories."] = ()
    directed: Annotated[Switch, "Keep edges one-way: a node learns from their sources."] = False

    # The columns that the model was trained with, by option. They are tried before usual names.
    remembered: Mapping[str, str] = field(default_factory=dict)
    use_weights: bool = True
    typed: bool | None = None  # whether the model was trained on a graph with types


#: The kind and the help text of each of ``load``'s keywords.
DECLARED: dict[str, tuple[Kind, str]] = {
    each.name: get_args(each.type)[1:]
    for each in fields(Options)
    if get_origin(each.type) is Annotated
}
#: The keywords that a model's methods accept. The model remembers the others from training.
MODEL_OPTIONS = tuple(each.name for each in fields(_FileOptions))
#: Those of them that name a column.
COLUMN_OPTIONS = tuple(name for name in MODEL_OPTIONS if DECLARED[name][0] is _COLUMN)


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def options_from(**arguments: Any) -> Options:
    """Return keywords as ``Options``, with columns named by text, since a caller may count them."""
    for name, value in arguments.items():
        kind = DECLARED[name][0] if name in DECLARED else None
        if kind is _COLUMNS:
            many = [value] if isinstance(value, str | int) else [] if value is None else value
            arguments[name] = tuple(map(str, many))
        elif kind is _COLUMN and value is not None:
            arguments[name] = str(value)
    return Options(**arguments)
