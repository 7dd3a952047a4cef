"""Declares each option for reading a graph once: for ``load``, a model's methods and the flags.

A command's ``--help`` imports this module, so it must not import torch or pandas.
"""

import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Number
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from disen_dgl.data.choices import Choices
from disen_dgl.errors import InputError, check_choice, check_counts

TASKS = CLASSIFY, REGRESS, LINKS = "classify", "regress", "links"
LAYOUTS = EDGES, MATRIX, TRIPLES, ADJACENCY_LIST = "edges", "matrix", "triples", "adjacency-list"
POINT, COMMA = ".", ","
DAY_FIRST, MONTH_FIRST = "day first", "month first"
_OVERRIDING = (
    *("id", "weight", "source_type", "target_type", "relation", "node_type", "edge_label"),
    *("factors", "key", "node_columns", "missing", "skip_blank_ends", "task"),
)


class Kind(NamedTuple):
    """An option's type as a keyword and as a flag, and how ``Options`` gets its value."""

    keyword_type: Any
    flag_type: Any
    placeholder: str | None = None  # in --help
    convert: Callable[[Any], Any] = lambda value: value


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{key}={each}" for key, each in value.items())
    return (str(value),) if isinstance(value, str | Number) else tuple(map(str, value))


def _comma_list(value: Any) -> tuple[str, ...]:
    return _texts([each.strip() for each in value.split(",")] if isinstance(value, str) else value)


_COLUMN = Kind(str | None, str, "COLUMN", str)
ColumnName = Annotated[str | None, _COLUMN]
ColumnNames = Annotated[
    tuple[str, ...], Kind(str | Sequence[str] | None, list[str], "COLUMN", _texts)
]
Values = Annotated[tuple[str, ...], Kind(Any, list[str], "TEXT", _texts)]
CommaList = Annotated[tuple[str, ...], Kind(str | Sequence[Any] | None, str, "A,B,C", _comma_list)]
Name = Annotated[str | None, Kind(str | None, str, "NAME")]
Mark = Annotated[str | None, Kind(str | None, str, "MARK")]
Count = Annotated[int | None, Kind(int | None, int, "N")]
File = Annotated[Any, Kind(Any, Path)]
Folder = Annotated[Any, Kind(str | os.PathLike[str] | None, Path)]
YesOrNo = Annotated[bool | None, Kind(bool | None, bool)]
Switch = Annotated[bool, Kind(bool, bool)]


@dataclass(frozen=True, kw_only=True)
class _FileOptions:
    """Where a graph's parts are. That may differ between training and prediction."""

    nodes: Annotated[File, "A table with a row for each node."] = None
    features: Annotated[File, "An array of features, or a .npy, .npz or .json file."] = None
    id: Annotated[ColumnName, "The node table's ids."] = None
    source: Annotated[ColumnName, "The edges' sources."] = None
    target: Annotated[ColumnName, "The edges' targets."] = None
    weight: Annotated[ColumnName, "The edges' weights."] = None
    source_type: Annotated[ColumnName, "The types of the edges' sources."] = None
    target_type: Annotated[ColumnName, "The types of the edges' targets."] = None
    relation: Annotated[ColumnName, "The edges' relations."] = None
    node_type: Annotated[ColumnName, "The node table's types, or the one kind that it lists."] = (
        None
    )
    header: Annotated[YesOrNo, "Whether the edge list's first row is a header."] = None
    layout: Annotated[Name, "What a table holds: edges, matrix, triples or adjacency-list."] = None
    bipartite: Annotated[YesOrNo, "Whether sources and targets are two kinds of node."] = None
    encoding: Annotated[Name, "Of text files, such as cp1252 or utf-16. Default: UTF-8."] = None
    skip_blank_ends: Annotated[Switch, "Take a row with a blank end as no edge."] = False
    decimal: Annotated[Mark, "The decimal mark, where 1,500 or 1.500 leaves doubt."] = None
    day_first: Annotated[YesOrNo, "Whether 01/02/2024 is the first of February."] = None
    key: Annotated[Values, "PART=NAME: the array or sheet that holds a part of the graph."] = ()
    node_columns: Annotated[CommaList, "Names for a node table that has no header."] = ()
    missing: Annotated[Values, "VALUE or COLUMN=VALUE: what nodes have for 'unknown'."] = ()
    text_model: Annotated[Name, "A sentence encoder for text, by its hub name or folder."] = None
    data_dir: Annotated[Folder, "Where to look for benchmarks. Default: $DISEN_DATA."] = None


@dataclass(frozen=True, kw_only=True)
class Options(_FileOptions):
    """``load``'s keywords, and what a trained model adds to them."""

    label: Annotated[
        ColumnNames, "The class or value to predict, or one of several 0/1 labels."
    ] = ()
    task: Annotated[Name, "classify; regress, for a number; or links, to find missing ones."] = None
    factors: Annotated[CommaList, "Node columns that may explain links. Cells may be blank."] = ()
    edge_label: Annotated[ColumnName, "The edge column that names the reasons for some links."] = (
        None
    )
    split: Annotated[ColumnName, "The node column that says train, valid or test."] = None
    shares: Annotated[CommaList, "To train, validate and test on. Nodes' default: 60,20,20."] = ()
    split_by: Annotated[ColumnName, "Nodes' or links' times: the latest are tested on."] = None
    folds: Annotated[Count, "Divide the labelled nodes into N folds, and test on one."] = None
    fold: Annotated[Count, "Which fold, or which of a file's own splits, counted from 0."] = None
    ignore: Annotated[ColumnNames, "A column of the nodes or edges to leave out."] = ()
    categorical: Annotated[
        ColumnNames, "A column of the nodes or edges to take as categories."
    ] = ()
    text: Annotated[ColumnNames, "A node column to read as words, even names or the ids."] = ()
    directed: Annotated[Switch, "Keep edges one-way, so that a model tells the ways apart."] = False

    remembered: Choices = field(default_factory=Choices)  # a model's, which ``resolved`` takes in
    use_weights: bool = True
    keep_labels: bool = False  # which a model otherwise does not read
    labels_are_inputs: bool = False  # so it reads any that there are, and no split
    typed: bool | None = None  # whether the model was trained on a graph with types
    # Split and encode as for a checkpoint or study of format 1, which can go on in no other way.
    earlier_rules: bool = False
    all_neighbours: bool = False  # in a typed graph's adjacency rows, as for one of format 2

    def __post_init__(self) -> None:
        if self.layout is not None:
            check_choice("layout", self.layout, LAYOUTS)
        if self.task is not None:
            check_choice("task", self.task, TASKS)
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, (POINT, COMMA))
        check_counts(0, fold=self.fold or 0)
        check_counts(2, folds=2 if self.folds is None else self.folds)
        if self.folds and (self.fold or 0) >= self.folds:
            raise InputError(
                f"With --folds {self.folds}, --fold must be from 0 to {self.folds - 1}, "
                f"not {self.fold}."
            )
        self._check_goal()

    @cached_property
    def resolved(self) -> Choices:
        """What readers go by: the keywords, and a model's choices where those are silent.

        A column that a keyword names must exist, whereas a model's is only tried first. The ends
        are tried as a pair, and the notation only settles doubts, so those stay the model's.
        """
        return self.remembered.updated(
            **{name: getattr(self, name) for name in _OVERRIDING},
            label=self.label[0] if self.label else None,
            ignore=self.ignore + self.remembered.ignore,
            link_folds=self.folds,
            link_fold=self.fold,
        )

    @property
    def for_model(self) -> bool:
        """Whether a trained model reads the graph, and so has settled what is in doubt."""
        return self.typed is not None

    @property
    def notation(self) -> tuple[str, ...]:
        """What ``--decimal`` and ``--day-first`` say."""
        order = {True: DAY_FIRST, False: MONTH_FIRST, None: None}[self.day_first]
        return tuple(filter(None, (self.decimal, order)))

    @property
    def wants_links(self) -> bool:
        return self.resolved.task == LINKS

    @property
    def wants_labels(self) -> bool:
        """Whether the nodes' labels are the thing to learn, and so are looked for."""
        hinted = self.resolved.factors or self.resolved.edge_label
        return bool(self.label) or not (self.wants_links or hinted)

    @property
    def edge_hints(self) -> dict[str, str]:
        """The edge columns that were asked for as ``edge_label`` and as ``link_time``."""
        asked = {"edge_label": self.edge_label, "link_time": self.wants_links and self.split_by}
        return {use: name for use, name in asked.items() if name}

    def _check_goal(self) -> None:
        """Refuse the options for labels beside those for links and their reasons."""
        if self.factors and self.edge_label:
            raise InputError("Give --factors or --edge-label, not both.")
        if "" in self.factors:
            raise InputError("--factors has a blank name. Write it as in --factors dorm,year.")
        goals = [flag_of(name) for name in ("factors", "edge_label") if getattr(self, name)]
        refused = ["label", "split"]
        if self.task == LINKS:
            goals.append(f"--task {LINKS}")
        else:
            refused += ["task", "split_by", "shares", "folds", "fold"]
        for name in refused:
            if goals and getattr(self, name):
                raise InputError(
                    f"With {goals[0]} no label is predicted, so leave out {flag_of(name)}"
                    + (f", or add --task {LINKS}." if name == "split_by" else ".")
                )

    def keys_among(
        self, names: Collection[str], origin: str, parts: Collection[str], only: str | None = None
    ) -> dict[str, str]:
        """Return which of a file's arrays or sheets ``--key`` names, or else the model, by part."""
        given = (each.partition("=") for each in self.resolved.key)
        asked = {part: name for part, _, name in given}
        for part, name in asked.items() if self.key else ():
            check_choice("part for --key", part, parts, "It takes PART=NAME.")
            if name not in names and only in (None, part):
                choices = ", ".join(map(repr, names))
                raise InputError(f"{origin} has no {name!r} for --key, only {choices}.")
        return {part: name for part, name in asked.items() if name in names and part in parts}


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


def flag_with(option: str, value: str) -> str:
    """Return a flag and its value as they must be typed in a shell."""
    return f"{flag_of(option)} {shlex.quote(value)}"


def options_from(**arguments: Any) -> Options:
    """Return keywords as ``Options``, with columns named by text, since a caller may count them."""
    given = {name: value for name, value in arguments.items() if value is not None}
    converted = {name: DECLARED[name][0].convert(given[name]) for name in given.keys() & DECLARED}
    return Options(**given | converted)
