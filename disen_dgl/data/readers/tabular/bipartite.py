"""Tells when sources and targets are two kinds of node, so that user 1 is not item 1."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import Options
from disen_dgl.data.tables.table import Table, listed
from disen_dgl.data.types import typed_ids
from disen_dgl.errors import InputError

UNNAMED_KINDS = ("left", "right")
# Columns named from two different groups hold different kinds of node.
_GROUPS = [
    "user u customer client member person people student author actor director player patient "
    "doctor employee reviewer viewer buyer shopper visitor reader donor investor voter developer",
    "item i product movie film book song track album article paper post video game app ad sku isbn "
    "asin news document doc recipe anime repo repository question joke",
    "course class subject skill tag topic keyword genre category word term",
    "group club team company organisation organization school business store shop merchant "
    "restaurant hotel venue event project committee",
    "drug compound chemical",
    "disease symptom diagnosis",
    "gene protein",
    "plant",
    "pollinator",
]
_GROUP_OF = {word: number for number, words in enumerate(_GROUPS) for word in words.split()}
# A column with one of these words holds nodes of the same kind as the other column.
_RELATIVE = re.compile(
    r"(?m)friend|source|target|src|dst|dest|from|^to(?:$|_)|start|end|parent|child|follow|manag|boss|"
    r"supervis|mentor|neighbo|contact|partner|other|peer|cit(?:e|ing|at)|ref|repl|relat|similar|"
    r"next|prev|send|receiv|recipient|link"
)
_ID_ENDING = re.compile(r"(?:[\W_]+(?i:id|idx|no|nr|index|key)|(?<=[a-z])(?:Id|ID)|(?i:id))$")
_ID_SPACE = re.compile(r":(?:START_|END_)?ID\((.+)\)")  # as in Neo4j's :START_ID(Person)
_NODES_TO_JUDGE = 20


def kind_named(column: str) -> str:
    """Return the kind of node that a column's name speaks of: ``user`` for ``userId``."""
    if space := _ID_SPACE.search(column):
        return space[1]
    return (_ID_ENDING.sub("", column) or column).lower()


def kinds_of_ends(
    table: Table, columns: Mapping[str, Any], options: Options, ids: pd.Index, ends: NDArray[Any]
) -> tuple[tuple[str, str] | None, list[str]]:
    """Return the kinds of the sources and of the targets if they must be kept apart, and notes."""
    if options.bipartite is False or options.typed is False:
        return None, []
    if kept := options.remembered.get("kinds"):
        return (kept[0], kept[1]), []
    names = (columns["source"], columns["target"])
    first, second = map(kind_named, names)
    related = first in second or second in first or _RELATIVE.search(f"{first}\n{second}")
    named = table.has_header and not related
    kinds = (first, second) if named or all(map(_ID_SPACE.search, names)) else UNNAMED_KINDS
    note = f"{table.origin}: sources and targets are two kinds of node, {listed(kinds)}."
    if options.bipartite:
        return (kinds if first != second else UNNAMED_KINDS), [note]
    if options.typed or first == second or (table.has_header and kinds == UNNAMED_KINDS):
        return None, []

    used = np.zeros((2, len(ids)), bool)
    used[0, ends[0]] = used[1, ends[1]] = True
    shared = ids[used.all(axis=0)]
    if not len(shared):
        return None, []
    groups = [_GROUP_OF.get(kind.lower().removesuffix("s"), _GROUP_OF.get(kind)) for kind in kinds]
    numbers = bool(shared.str.isdigit().all())
    differ = None not in groups and groups[0] != groups[1] and numbers
    if all(map(_ID_SPACE.search, names)) or (differ and kinds != ("u", "i")):
        return kinds, [f"{note} If they are one kind, pass --no-bipartite."]
    question = (
        f"{table.origin}: are {names[0]!r} and {names[1]!r} two kinds of node, each with numbers "
        f"of its own? Both have the id {shared[0]!r}."
    )
    if not numbers or (groups[0] is not None and groups[0] == groups[1]):
        return None, []
    if table.has_header and (all(map(_ID_ENDING.search, names)) or groups != [None, None]):
        if (ends[0] == ends[1]).any():  # a self-loop is rare within one kind
            raise InputError(f"{question} Say --bipartite or --no-bipartite.")
    elif not _are_separate_counts(ids, used):
        return None, []
    return None, [f"Warning: {question} They were read as one kind; for two, pass --bipartite."]


def separated(
    kinds: tuple[str, str], ids: pd.Index, ends: NDArray[Any], present: NDArray[Any] | None
) -> tuple[pd.Index, NDArray[Any]]:
    """Return typed ids for the sources and for the targets, and the ends as indices into those."""
    used = np.zeros((2, len(ids)), bool)
    for side in (0, 1):
        used[side, ends[side] if present is None else ends[side][present[side]]] = True
    numbers = used.cumsum(dtype=ends.dtype).reshape(2, -1) - 1
    parts = [typed_ids(kind, ids[own]) for kind, own in zip(kinds, used, strict=True)]
    return pd.Index(pd.concat(parts)), np.stack([numbers[0][ends[0]], numbers[1][ends[1]]])


def _are_separate_counts(ids: pd.Index, used: NDArray[Any]) -> bool:
    """Return whether each end has every number up to its own largest, and those differ widely."""
    counts = used.sum(axis=1)
    if counts.min() < _NODES_TO_JUDGE or counts.min() > 0.9 * counts.max():
        return False
    if counts.max() < len(ids) or not ids.str.fullmatch("[0-9]{1,9}").all():
        return False
    values = ids.astype(int).to_numpy()
    return all(values[own].max() <= own.sum() for own in used)
