"""Tells when sources and targets are two kinds of node, so that user 1 is not item 1."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import Options
from disen_dgl.data.readers import column_names
from disen_dgl.data.readers.column_names import ID_SPACE, kind_named
from disen_dgl.data.tables.table import Table, listed
from disen_dgl.data.types import typed_ids
from disen_dgl.errors import InputError

UNNAMED_KINDS = ("left", "right")
_FEWEST_APART = 10  # ids; chance puts as many beyond the other end's last in one file of 500


def kinds_of_ends(
    table: Table, pair: tuple[str, str], options: Options, ids: pd.Index, ends: NDArray[Any]
) -> tuple[tuple[str, str] | None, list[str]]:
    """Return the kinds of the sources and of the targets if they must be kept apart, and notes."""
    verdict = are_two_kinds(table, pair, options, ids, ends)
    if verdict is None:
        question = (
            f"{table.origin}: are the columns {listed(pair)} two kinds of node, each with numbers "
            "of its own?"
        )
        if options.source and not _named_apart(table, pair):
            return None, [f"Warning: {question} They were read as one; for two, pass --bipartite."]
        shown = table.without(set(table.names) - set(pair)).beginning()
        raise InputError(f"{question} {shown} Say --bipartite or --no-bipartite.")
    if not verdict:
        return None, []
    if kept := options.resolved.kinds:
        return (kept[0], kept[1]), []
    first, second = map(kind_named, pair)
    named = table.has_header and not column_names.are_one_kind(*pair)
    spaces = all(map(ID_SPACE.search, pair)) and first != second
    kinds = (first, second) if named or spaces else UNNAMED_KINDS
    note = f"{table.origin}: sources and targets are two kinds of node, {listed(kinds)}."
    return kinds, [note if options.bipartite else f"{note} If they are one, pass --no-bipartite."]


def are_two_kinds(
    table: Table, pair: tuple[str, str], options: Options, ids: pd.Index, ends: NDArray[Any]
) -> bool | None:
    """Return whether one id in the two columns means two nodes, or None if that is open."""
    if options.bipartite is False or options.typed is False:
        return False
    if options.bipartite or options.resolved.kinds:
        return True
    spaces = all(map(ID_SPACE.search, pair)) and len(set(map(kind_named, pair))) == 2
    one_kind = column_names.has_own_names(table) and column_names.are_one_kind(*pair)
    if options.typed or (one_kind and not spaces):
        return False
    used = _used(ids, ends)
    shared = ids[used.all(axis=0)]
    if not len(shared) or spaces:
        return len(shared) > 0
    if not shared.str.isdigit().all():  # names that both have are the same nodes
        return False
    groups = set(map(column_names.group_named, pair))
    if None not in groups and len(groups) == 2 and tuple(map(kind_named, pair)) != ("u", "i"):
        return True
    return None if _named_apart(table, pair) or _count_apart(ids, used, ends) else False


def separated(
    kinds: tuple[str, str], ids: pd.Index, ends: NDArray[Any]
) -> tuple[pd.Index, NDArray[Any]]:
    """Return typed ids for the sources and for the targets, and the ends as indices into those."""
    used = _used(ids, ends)
    numbers = used.cumsum(dtype=ends.dtype).reshape(2, -1) - 1
    parts = [typed_ids(kind, ids[own]) for kind, own in zip(kinds, used, strict=True)]
    renumbered = np.take_along_axis(numbers, ends, axis=1)
    return pd.Index(pd.concat(parts)), np.where(ends < 0, ends, renumbered)


def _used(ids: pd.Index, ends: NDArray[Any]) -> NDArray[np.bool_]:
    used = np.zeros((2, len(ids) + 1), bool)  # the last place is for blank ends, which are -1
    used[0, ends[0]] = used[1, ends[1]] = True
    return used[:, :-1]


def _named_apart(table: Table, pair: tuple[str, str]) -> bool:
    """Return whether the names are those of two things, such as ``InvoiceId,CustomerId``."""
    groups = set(map(column_names.group_named, pair))
    one_group = None not in groups and len(groups) == 1
    likeness = column_names.end_likeness(*pair)
    return table.has_header and not one_group and likeness in (column_names.KINDS, column_names.IDS)


def _count_apart(ids: pd.Index, used: NDArray[Any], ends: NDArray[Any]) -> bool:
    """Return whether one end's numbers stop well short of the other's, for no plain reason."""
    if not ids.str.fullmatch("[0-9]{1,18}").all():
        return False
    numbers = ids.astype("int64[pyarrow]").to_numpy()
    beyond = np.sum(numbers > min(numbers[own].max() for own in used))
    if beyond < max(_FEWEST_APART, len(ids) / 10):
        return False
    # Many programs write the smaller number first, and a tree's children come after their parents.
    steps = np.diff(numbers[ends[:, (ends >= 0).all(axis=0)]], axis=0)
    return bool(min(np.sum(steps <= 0), np.sum(steps >= 0)) > 1)
