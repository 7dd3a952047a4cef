"""Reads the edge columns that name some of the edges, or say when each came about."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import Options, flag_of, flag_with
from disen_dgl.data.parsed_graph import Labels
from disen_dgl.data.tables.categories import as_categorical
from disen_dgl.data.tables.numbers import ISO_DATE, looks_numeric, read_times
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.errors import InputError

_FLAGS = {"edge_label": "--edge-label", "link_time": "--split-by"}
_OTHER_USES = ("source", "target", "weight", "relation", "source_type", "target_type")
_TIME_NAME = re.compile(r".*(?:time|timestamp|date|year|since|createdat)|ts?|when|created|day")
_UNIX_TIMES = (1e8, 1e19)  # in any unit from seconds to nanoseconds
_ROWS_TO_JUDGE = 1000


def hint_columns(table: Table, options: Options) -> dict[str, str]:
    """Return the columns ``edge_label`` and ``link_time``, if asked for or a model's."""
    columns = {}
    for use, flag in _FLAGS.items():
        if asked := options.edge_hints.get(use):
            columns[use] = table.column(asked, flag)
        elif table.has_header or len(table.names) > 2:  # or else both columns are ends
            found = table.find([options.remembered.get(use)])
            columns |= {use: found} if found else {}
    others = {flag_of(each): getattr(options, each) for each in _OTHER_USES}
    for use, name in columns.items():
        for flag, other in others.items():
            if table.find([other]) == name:
                raise InputError(f"{_FLAGS[use]} and {flag} both name column {name!r}. Drop one.")
        others[_FLAGS[use]] = name
    return columns


def without_hints(table: Table, options: Options) -> Table:
    """Return the columns that may hold the edges' ends, weights and types."""
    return table.without(hint_columns(table, options).values())


def hint_cells(table: Table, columns: Mapping[str, Any]) -> dict[str, Any]:
    """Return the names and the times of a table's edges, which may be one piece of a file."""
    label, time = columns.get("edge_label"), columns.get("link_time")
    return {
        "names": label and table.text(label),
        "times": time and read_times(table, time),
    }


def joined_hints(pieces: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the ``hint_cells`` of all the pieces as fields of a parsed graph."""
    fields: dict[str, Labels | NDArray[Any]] = {}
    if pieces[0]["names"] is not None:
        names = as_categorical(pd.concat([each["names"] for each in pieces]))
        fields["edge_labels"] = Labels(names.codes, tuple(names.categories))
    if pieces[0]["times"] is not None:
        fields["times"] = np.concatenate([each["times"] for each in pieces])
    return fields


def are_unix_times(cells: pd.Series) -> bool:
    sample = cells.iloc[:_ROWS_TO_JUDGE]
    return bool(pd.to_numeric(sample, errors="coerce").fillna(0).between(*_UNIX_TIMES).all())


def times_beside_nodes(table: Table, unused: Sequence[str], options: Options) -> dict[str, str]:
    """Return the column ``link_time``, if the nodes are split by time and the edges have one."""
    if options.wants_links or not options.split_by:
        return {}
    same = table.find([options.split_by])
    found = [same] if same in unused else _time_columns(table, unused, options)
    if len(found) > 1:
        raise InputError(
            f"{table.origin}: the columns {listed(found)} look like time. Leave out all but the "
            f"one that says when an edge came about, as with {flag_with('ignore', str(found[-1]))}."
        )
    return {"link_time": str(found[0])} if found else {}


def time_notes(table: Table, unused: Sequence[str], options: Options) -> list[str]:
    """Point out an unused column that could say which links are the latest."""
    if not options.wants_links or options.split_by or options.remembered:
        return []
    return [
        f"{table.origin}: column {name!r} looks like time. To test on the latest links, "
        f"pass {flag_with('split_by', name)}."
        for name in _time_columns(table, unused, options)[:1]
    ]


def _time_columns(table: Table, names: Sequence[str], options: Options) -> list[str]:
    ignored, found = {table.find([name]) for name in options.ignore}, []
    for name in (each for each in names if each not in ignored):
        cells = table.text(name).iloc[:_ROWS_TO_JUDGE]
        cells = cells[cells != ""]
        named = _TIME_NAME.fullmatch(name_key(name)) and looks_numeric(cells).all()
        if len(cells) and (named or are_unix_times(cells) or cells.str.fullmatch(ISO_DATE).all()):
            found.append(name)
    return found
