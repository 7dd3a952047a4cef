"""Chooses the columns of the nodes and of the edges that become features."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.features import columns
from disen_dgl.data.features.columns import (
    CATEGORY,
    DATE,
    INDICES,
    NUMBER,
    SENTENCES,
    VECTOR,
    WORDS,
    Column,
)
from disen_dgl.data.features.text import find_encoder, is_prose
from disen_dgl.data.options import Options, flag_of, flag_with
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tables.numbers import ISO_DATE, TIME_NAME, read_numbers, units_of
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.errors import InputError

_DESCRIPTIONS = {
    NUMBER: "numbers, scaled",
    DATE: "dates, as scaled days",
    CATEGORY: "categories",
    VECTOR: "vectors",
    INDICES: "lists of feature numbers",
    WORDS: "text, as TF-IDF",
    SENTENCES: "text, by the text model",
}
_FREE_TEXT = "names or free text"
_MANY_VALUES = 200  # beyond which prose that repeats is still prose, and no category
_LEAK_ERRORS = 0.02  # of those that always guessing the largest class, or the mean, makes
_FEWEST_TO_JUDGE = 20


def feature_columns(
    parsed: ParsedGraph, options: Options, taken: dict[str, list[str]]
) -> tuple[list[Column], list[str]]:
    """Return the rules for the node columns not yet ``taken``, and a note on each column's use."""
    _check_names(parsed, options)
    if (table := parsed.table) is None:
        return [], []
    reserved = {name for names in taken.values() for name in names}
    fitted, uses = _fitted(table.without(reserved), dict(parsed.left_out), options)
    ids = {"id": [parsed.choices.id]} if parsed.choices.id else {}
    parts = [f"{use} {listed(names)}" for use, names in {**ids, **taken}.items()]
    return fitted, [f"{table.origin}: {'; '.join(parts + uses)}."]


def edge_feature_columns(parsed: ParsedGraph, options: Options) -> tuple[list[Column], list[str]]:
    """Return the rules for the edges' columns, and a note on each column's use."""
    if (table := parsed.edge_table) is None:
        return [], []
    # Seconds since 1970 would pass for serial numbers.
    times = (name for name in table.names if TIME_NAME.fullmatch(name_key(name)))
    kinds = {name: NUMBER for name in times if columns.kind_of(table, name) == "identifiers"}
    if time := parsed.choices.link_time:  # later values would lie outside all of training's
        kinds[time] = "the time of the split"
    if not (options.wants_labels or options.wants_links):
        kinds = dict.fromkeys(table.names, "reasons are named without edge columns")
    # A malformed column that nobody asked for must not keep a graph from being read.
    faults: list[str] = []
    fitted, uses = _fitted(table, kinds, options, faults.append)
    notes = [f"{table.origin}, edge columns: {'; '.join(uses)}."] if uses else []
    return fitted, [*notes, *(f"Warning: {each} That column is not used." for each in faults)]


def _check_names(parsed: ParsedGraph, options: Options) -> None:
    names = [*(parsed.table.names if parsed.table else ()), *parsed.edge_columns]
    for option in ("ignore", "categorical", "text"):
        for name in getattr(options, option):
            if name_key(name) not in map(name_key, names):
                raise InputError(
                    f"There is no column {name!r} for {flag_of(option)}, only {listed(names, 40)}."
                    + ("" if parsed.table else " For a column of a node table, pass --nodes too.")
                )


def _fitted(
    table: Table,
    kinds: dict[str, str],
    options: Options,
    on_fault: Callable[[str], None] | None = None,
) -> tuple[list[Column], list[str]]:
    """Return the rules for a table's columns, some of whose ``kinds`` are known, and their uses."""
    asked = {
        CATEGORY: options.categorical,
        WORDS: options.text,
        "--ignore": options.resolved.ignore,
    }
    kinds |= {table.find([name]) or "": kind for kind, names in asked.items() for name in names}
    fitted = []
    by_kind = defaultdict(list)
    for name in sorted(table.names, key=lambda name: (name_key(name), name)):
        kind = kinds.get(name) or _kind_of(table, name, options)
        if kind == WORDS and options.text_model:
            kind = SENTENCES
            fitted.append(Column(name, kind, encoder=find_encoder(options.text_model)))
        elif kind in _DESCRIPTIONS:
            try:
                fitted.append(columns.fit_column(table, name, kind, options.earlier_rules))
            except InputError as error:
                if on_fault is None:
                    raise
                on_fault(str(error))
                continue
            kind = kind if fitted[-1].width else "no value repeats"
        if kind != "empty" or not name.startswith("column "):
            by_kind[_DESCRIPTIONS.get(kind, f"not used ({kind})")].append(name)
    uses = [f"{kind}: {listed(names)}" for kind, names in by_kind.items()]
    return [each for each in fitted if each.width], uses


def _kind_of(table: Table, name: str, options: Options) -> str:
    kind = columns.kind_of(table, name)
    if options.earlier_rules:
        return _earlier_kind(table.text(name), kind)
    free = kind == _FREE_TEXT or (kind == CATEGORY and table.frame[name].nunique() > _MANY_VALUES)
    if free and is_prose(name, table.text(name)):
        return WORDS
    return "names or short text, unless --text asks" if kind == _FREE_TEXT else kind


def _earlier_kind(cells: pd.Series, kind: str) -> str:
    """A job of format 1 began without text, amounts with units, or dates in another order."""
    with_units = kind == NUMBER and units_of(cells)
    other_order = kind == DATE and not cells.str.fullmatch(ISO_DATE).any()
    return "not read when the job began" if with_units or other_order else kind


def leak_warnings(table: Table, fitted: list[Column], labels: Any, rows: NDArray[Any]) -> list[str]:
    """Warn of each column that alone tells the labels or values of ``rows``."""
    if len(rows) < _FEWEST_TO_JUDGE:
        return []
    # Shuffled, so that rows that come grouped by class do not look alike.
    rows = np.random.RandomState(0).permutation(rows)
    targets = labels[rows]
    if targets.ndim == 2:
        targets = np.unique(targets, axis=0, return_inverse=True)[1].ravel()
    tells = _tells_values if targets.dtype.kind == "f" else _tells_classes
    return [
        f"Warning: column {column.name!r} alone gives the label away. If it will not be known "
        f"for new nodes, it is a leak: pass {flag_with('ignore', column.name)}."
        for column in fitted
        if column.kind in (NUMBER, CATEGORY)
        and tells(column, _as_numbers(table, column)[rows], targets)
    ]


def _as_numbers(table: Table, column: Column) -> NDArray[Any]:
    if column.kind == NUMBER:
        return read_numbers(table, column.name, "", column.number_format)
    return np.asarray(table.text(column.name).factorize()[0])


def _tells_values(column: Column, values: NDArray[Any], targets: NDArray[Any]) -> bool:
    """Return whether, sorted by the column, each node has nearly the previous one's target."""
    ranks = pd.Series(targets).rank().to_numpy()
    order = values.argsort(kind="stable")[: np.sum(~np.isnan(values))]
    steps = np.diff(ranks[order])
    if column.kind == CATEGORY:
        steps = steps[np.diff(values[order]) == 0]
    enough = len(steps) >= len(targets) / 2
    return bool(enough and np.square(steps).mean() / 2 < _LEAK_ERRORS * ranks.var())


def _tells_classes(column: Column, values: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Return whether, sorted by the column, few nodes differ in class from the previous one."""
    sizes = np.bincount(classes)
    kinds = int(np.count_nonzero(sizes))
    needed = kinds if column.kind == NUMBER else len(np.unique(values))
    changes = 1 + int(np.count_nonzero(np.diff(classes[values.argsort(kind="stable")])))
    changes -= min(needed, len(classes) // 10 + kinds)
    return bool(max(changes, 0) / 2 < _LEAK_ERRORS * (len(classes) - sizes.max()))
