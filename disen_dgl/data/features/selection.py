"""Chooses the columns of a node table that become features."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.features import columns
from disen_dgl.data.features.columns import CATEGORY, DATE, INDICES, NUMBER, VECTOR, Column
from disen_dgl.data.options import Options, flag_with
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tables.numbers import read_numbers
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.errors import InputError

_DESCRIPTIONS = {
    NUMBER: "numbers, scaled",
    DATE: "dates, as scaled days",
    CATEGORY: "categories",
    VECTOR: "vectors",
    INDICES: "lists of feature numbers",
}
_LEAK_ERRORS = 0.02  # of those that always guessing the largest class, or the mean, makes
_FEWEST_TO_JUDGE = 20


def feature_columns(
    parsed: ParsedGraph, options: Options, taken: dict[str, list[str]]
) -> tuple[list[Column], list[str]]:
    """Return the rules for the columns not yet ``taken``, and a note on each column's use."""
    table = parsed.table
    known = {name_key(name) for name in (*parsed.edge_columns, *(table.names if table else ()))}
    for name in options.ignore:
        if name_key(name) not in known:
            choices = listed([*(table.names if table else ()), *parsed.edge_columns], 40)
            raise InputError(f"There is no column {name!r} for --ignore, only {choices}.")
    if table is None:
        if options.categorical:
            raise InputError("--categorical names a column of a node table: pass --nodes too.")
        return [], []
    kinds = dict(parsed.left_out)
    kinds.update({table.column(name, "--categorical"): CATEGORY for name in options.categorical})
    kinds.update({table.find([name]) or "": "--ignore" for name in options.all_ignored})
    reserved = {name for names in taken.values() for name in names}
    fitted, by_kind = [], defaultdict(list)
    for name in sorted(set(table.names) - reserved, key=lambda name: (name_key(name), name)):
        kind = kinds.get(name) or columns.kind_of(table, name)
        if kind in _DESCRIPTIONS:
            fitted.append(columns.fit_column(table, name, kind, options.earlier_rules))
            kind = kind if fitted[-1].width else "no value repeats"
        if kind != "empty" or not name.startswith("column "):
            by_kind[_DESCRIPTIONS.get(kind, f"not used ({kind})")].append(name)
    ids = {"id": [parsed.columns["id"]]} if "id" in parsed.columns else {}
    parts = [f"{use} {listed(names)}" for use, names in {**ids, **taken}.items()]
    parts += [f"{kind}: {listed(names)}" for kind, names in by_kind.items()]
    return [each for each in fitted if each.width], [f"{table.origin}: {'; '.join(parts)}."]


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
