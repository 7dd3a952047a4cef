"""Gives each column of a node table its role: label, split, feature, or none."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.features import columns
from disen_dgl.data.features.columns import CATEGORY, DATE, NUMBER, Column
from disen_dgl.data.parsed_graph import Options, ParsedGraph
from disen_dgl.data.prepare.labels import label_columns, labels_from_columns
from disen_dgl.data.prepare.splits import split_from_column
from disen_dgl.data.tables.numbers import read_numbers
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.errors import InputError

_SPLIT_NAMES = ("split",)
_DESCRIPTIONS = {NUMBER: "numbers, scaled", DATE: "dates, as scaled days", CATEGORY: "categories"}
_GIVEAWAY_ERRORS = 0.02  # of those that always guessing the largest class makes
_FEWEST_TO_JUDGE = 20


def with_labels(raw: ParsedGraph, options: Options) -> tuple[ParsedGraph, dict[str, list[str]]]:
    """The graph with its table's labels and split, and the columns that those took."""
    table = raw.table
    if table is None:
        if options.split or (options.label and "label" not in raw.columns):
            flag = "--split" if options.split else "--label"
            raise InputError(f"{flag} names a column of a node table: pass --nodes too.")
        return raw, {}
    taken: dict[str, list[str]] = {}
    split = table.column(options.split, "--split") if options.split else table.find(_SPLIT_NAMES)
    overridden = [
        table.find([name]) for name in (*options.ignore, *options.categorical, *options.label)
    ]
    if split and (options.split or split not in overridden):
        taken["split"] = [split]
        raw = replace(raw, split=split_from_column(table, split))
    names = label_columns(table, options)
    if names:
        taken["label"] = names
        held_out = raw.split.test if raw.split else np.empty(0, int)
        labels, notes = labels_from_columns(table, names, held_out)
        used = {**raw.columns, "label": names[0]} if len(names) == 1 else raw.columns
        raw = replace(raw, labels=labels, columns=used, notes=(*raw.notes, *notes))
    return raw, taken


def feature_columns(
    raw: ParsedGraph, options: Options, taken: dict[str, list[str]]
) -> tuple[list[Column], list[str]]:
    """The other columns' encodings, and a note that says what each column was used as."""
    table = raw.table
    known = {name_key(name) for name in (*raw.edge_columns, *(table.names if table else ()))}
    for name in options.ignore:
        if name_key(name) not in known:
            choices = listed([*(table.names if table else ()), *raw.edge_columns], 40)
            raise InputError(f"There is no column {name!r} for --ignore, only {choices}.")
    if table is None:
        if options.categorical:
            raise InputError("--categorical names a column of a node table: pass --nodes too.")
        return [], []
    kinds = {table.column(name, "--categorical"): CATEGORY for name in options.categorical}
    kinds.update({table.find([name]) or "": "--ignore" for name in options.ignore})
    reserved = {name for names in taken.values() for name in names}
    fitted, by_kind = [], defaultdict(list)
    for name in sorted(set(table.names) - reserved, key=name_key):
        kind = kinds.get(name) or columns.kind_of(table, name)
        if kind in _DESCRIPTIONS:
            fitted.append(columns.fit_column(table, name, kind))
        if kind != "empty" or not name.startswith("column "):
            by_kind[_DESCRIPTIONS.get(kind, f"not used ({kind})")].append(name)
    roles = {"id": [raw.columns["id"]]} if "id" in raw.columns else {}
    parts = [f"{role} {listed(names)}" for role, names in {**roles, **taken}.items()]
    parts += [f"{kind}: {listed(names)}" for kind, names in by_kind.items()]
    return [each for each in fitted if each.width], [f"{table.origin}: {'; '.join(parts)}."]


def giveaways(table: Table, fitted: list[Column], labels: Any, rows: NDArray[Any]) -> list[str]:
    """Warnings for columns that alone tell the labels of ``rows``, each judged by the others."""
    classes = labels[rows]
    if classes.ndim == 2:
        classes = np.unique(classes, axis=0, return_inverse=True)[1].ravel()
    if len(rows) < _FEWEST_TO_JUDGE:
        return []
    allowed = _GIVEAWAY_ERRORS * (len(rows) - np.bincount(classes).max())
    return [
        f"Warning: column {column.name!r} alone gives the label away. If it will not be known "
        f"for new nodes, pass --ignore {column.name}."
        for column in fitted
        if column.kind != DATE and _errors(table, column, classes, rows) < allowed
    ]


def _errors(table: Table, column: Column, classes: NDArray[Any], rows: NDArray[Any]) -> float:
    """How often a node's class differs from that of the node before it, sorted by the column."""
    if column.kind == NUMBER:
        values = np.nan_to_num(read_numbers(table, column.name, ""), nan=np.inf)[rows]
    else:
        values = table.text(column.name).iloc[rows].factorize()[0]
    # Shuffled first, so that rows that come grouped by class do not look alike.
    shuffled = np.random.RandomState(0).permutation(len(rows))
    ordered = pd.Series(classes[shuffled][values[shuffled].argsort(kind="stable")])
    needed = ordered.nunique() if column.kind == NUMBER else len(np.unique(values))
    changes = int((ordered.diff() != 0).sum()) - min(needed, len(rows) // 10 + ordered.nunique())
    return max(changes, 0) / 2
