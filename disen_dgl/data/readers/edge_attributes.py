"""Gives each of the edges' columns its part: the weight, a name, a time, or a column to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from disen_dgl.data.options import COMMA, Options, flag_of, flag_with
from disen_dgl.data.parsed_graph import Labels, ParsedGraph
from disen_dgl.data.readers import column_names
from disen_dgl.data.readers.column_names import WEIGHT_NAMES
from disen_dgl.data.tables.numbers import (
    ANY_DATE,
    TIME_NAME,
    as_categorical,
    looks_numeric,
    numbers_and_format,
    read_times,
)
from disen_dgl.data.tables.table import Table, from_frame, listed, name_key
from disen_dgl.errors import InputError

_FLAGS = {"edge_label": "--edge-label", "link_time": "--split-by"}
_ENDS = ("source", "target")
_OTHER_USES = (*_ENDS, "weight", "relation", "source_type", "target_type")
_UNIX_TIMES = (1e8, 1e19)  # in any unit from seconds to nanoseconds
_DIRECTIONS = ("directed", "undirected", "mixed", "mutual", "")
_FEW_ROWS, _ROWS_TO_JUDGE = 3, 1000


def hint_columns(table: Table, options: Options) -> dict[str, str]:
    """Return the columns ``edge_label`` and ``link_time``, if asked for or a model's."""
    columns = {}
    for use, flag in _FLAGS.items():
        if asked := options.edge_hints.get(use):
            columns[use] = table.column(asked, flag)
        elif table.has_header or len(table.names) > 2:  # or else both columns are ends
            found = table.find([getattr(options.resolved, use)])
            columns |= {use: found} if found else {}
    others = {flag_of(each): getattr(options, each) for each in _OTHER_USES}
    for use, name in columns.items():
        for flag, other in others.items():
            if table.find([other]) == name:
                raise InputError(f"{_FLAGS[use]} and {flag} both name column {name!r}. Drop one.")
        others[_FLAGS[use]] = name
    return columns


def array_columns(arrays: Mapping[str, Any], edges: int, options: Options) -> pd.DataFrame:
    """Return arrays with a row for each edge as columns: ``edge_attr[0]``, ``edge_attr[1]``, ..."""
    resolved = options.resolved
    named = (resolved.weight, resolved.edge_label, resolved.link_time, options.split_by)
    frames = [pd.DataFrame(index=pd.RangeIndex(edges))]
    for name, array in arrays.items():
        width = math.prod(array.shape[1:])
        single = width == 1 and (name != "edge_attr" or name in named)
        names = [name] if single else [f"{name}[{place}]" for place in range(width)]
        frames.append(pd.DataFrame(array.reshape(edges, width), columns=names))
    return pd.concat(frames, axis=1)


def with_edge_attributes(
    parsed: ParsedGraph,
    attributes: pd.DataFrame,
    options: Options,
    usual: Sequence[str] = WEIGHT_NAMES,
    drawing: Sequence[str] = (),
) -> ParsedGraph:
    """Return the graph with the attributes that a graph format or an object gives its edges."""
    table = replace(from_frame(attributes, parsed.origin), unit="edge")
    hints = hint_columns(table, options) if table.names else {}
    return with_edge_columns(parsed, table, options, hints, usual, drawing)


def with_edge_columns(
    parsed: ParsedGraph,
    table: Table,
    options: Options,
    taken: Mapping[str, str],
    usual: Sequence[str] = WEIGHT_NAMES,
    drawing: Sequence[str] = (),
) -> ParsedGraph:
    """Return the graph with what a table says of each edge, beyond the columns already taken."""
    table = replace(table.with_notation(options), notes=())
    used = dict(taken)
    rest = table.without({name for use, name in taken.items() if use != "node_type"})
    weights = None
    written = None
    notes: list[str] = []
    if name := _weight_column(rest, options, usual):
        weights, written, notes = _weights(rest, name, options)
    if name and weights is not None:
        used["weight"] = name
        rest = rest.without([name])
    if options.split_by and not options.wants_links:
        used |= _times_beside_nodes(rest, options)
    elif options.wants_links and not (options.split_by or options.for_model):
        for name in _time_columns(rest, options)[:1]:
            flag = flag_with("split_by", name)
            notes.append(
                f"column {name!r} looks like time. To test on the latest links, pass {flag}."
            )
    if used:
        notes.insert(0, ", ".join(f"{use} {name!r}" for use, name in used.items()) + ".")
    label, time = used.get("edge_label"), used.get("link_time")
    # A model knows which columns it takes, and a few rows of one might pass for row numbers.
    idle = [] if options.for_model else _about_no_edge(rest, [taken.get(end, "") for end in _ENDS])
    wanted = (time, *table.find_all(options.categorical))
    if idle := [name for name in rest.names if name in (*idle, *drawing) and name not in wanted]:
        notes.append(f"not used, as they say nothing of an edge itself: {listed(idle)}.")
    kept = [name for name in table.names if name not in idle and name in (*rest.names, time)]
    labels = as_categorical(table.text(label)) if label else None
    return replace(
        parsed,
        weights=weights,
        choices=parsed.choices.updated(**used, weight_format=COMMA if written == COMMA else None),
        edge_columns=tuple(table.names),
        edge_table=replace(table, frame=table.frame[kept]) if kept else None,
        edge_labels=None if labels is None else Labels(labels.codes, tuple(labels.categories)),
        times=read_times(table, time) if time else None,
        notes=(*parsed.notes, *(f"{table.origin}: {note}" for note in notes)),
    )


def _weight_column(table: Table, options: Options, usual: Sequence[str]) -> str | None:
    if not table.has_header and "3" in table.names:
        third = table.rows(slice(_ROWS_TO_JUDGE)).text("3")
        if looks_numeric(third).sum() >= len(third) / 2 and not are_unix_times(third):
            usual = ["3"]
    found = table.chosen(options, "weight", usual)
    if options.weight or not found:
        return found
    blank = table.rows(slice(1)).text(found).eq("").all() and table.text(found).eq("").all()
    ignored = found in table.find_all(options.ignore)
    return found if options.use_weights and not (blank or ignored) else None


def _weights(table: Table, name: str, options: Options) -> tuple[Any, str | None, list[str]]:
    """Return the weights, their format and notes. Signed ones are none, unless asked for."""
    remedy = f"Mend it, or go without weights: {flag_with('ignore', name)}."
    written = options.resolved.weight_format
    notes = []
    weights, mark = numbers_and_format(table, name, remedy, written)
    if (weights < 0).any() and not options.resolved.weight:
        return None, None, [f"{name!r} has negative values, so it is not used as a weight."]
    # Graph formats leave out a weight of 1.
    if table.unit == "edge" and table.frame[name].dtype == object:
        absent = table.frame[name].isna().to_numpy()
        weights = np.where(absent, 1, weights)
        if absent.any():
            notes.append(f"{absent.sum():,} edge(s) without a weight have 1.")
    for problem, rows in (("missing", np.isnan(weights)), ("negative", weights < 0)):
        if rows.any():
            raise table.error(rows, f"the weight in column {name!r} is {problem}. {remedy}")
    return weights, written or mark, notes


def _about_no_edge(table: Table, ends: Sequence[str]) -> list[str]:
    """Return the edges' ids and row numbers, Gephi's ``Type``, and what only describes an end."""
    found = list(column_names.bookkeeping(table))
    first = table.rows(slice(_ROWS_TO_JUDGE))
    for name in (each for each in table.names if table.frame[each].dtype.kind != "f"):
        cells = first.text(name)
        key = name_key(name)
        # Among few rows, a column may count by chance.
        counts = len(cells) > _FEW_ROWS and counts_rows(cells) and not TIME_NAME.fullmatch(key)
        direction = key == "type" and cells.str.lower().isin(_DIRECTIONS).all()
        ids = column_names.is_row_id(name) and cells.is_unique
        if counts or direction or ids or column_names.describes(name, filter(None, ends)):
            found.append(name)
    return found


def counts_rows(cells: Sequence[str] | pd.Series) -> bool:
    """Return whether cells only count, from 0 or from 1."""
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def are_unix_times(cells: pd.Series) -> bool:
    sample = cells.iloc[:_ROWS_TO_JUDGE]
    return bool(pd.to_numeric(sample, errors="coerce").fillna(0).between(*_UNIX_TIMES).all())


def _times_beside_nodes(table: Table, options: Options) -> dict[str, str]:
    """Return the column ``link_time``, if the edges have one and the nodes are split by time."""
    same = table.find([options.split_by])
    found = [same] if same else _time_columns(table, options)
    if len(found) > 1:
        raise InputError(
            f"{table.origin}: the columns {listed(found)} look like time. Leave out all but the "
            f"one that says when an edge came about, as with {flag_with('ignore', found[-1])}."
        )
    return {"link_time": found[0]} if found else {}


def _time_columns(table: Table, options: Options) -> list[str]:
    found = []
    for name in table.without(table.find_all(options.ignore)).names:
        cells = table.rows(slice(_ROWS_TO_JUDGE)).text(name)
        cells = cells[cells != ""]
        named = TIME_NAME.fullmatch(name_key(name)) and looks_numeric(cells).all()
        if len(cells) and (named or are_unix_times(cells) or cells.str.fullmatch(ANY_DATE).all()):
            found.append(name)
    return found
