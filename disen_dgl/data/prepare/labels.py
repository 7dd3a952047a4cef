"""Reads labels from columns of text or from arrays."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data import limits
from disen_dgl.data.options import CLASSIFY, REGRESS, Options, flag_with
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, Split
from disen_dgl.data.tables.numbers import (
    MISSING,
    NO,
    PLAIN_NUMBER,
    YES,
    are_numbers,
    as_number_names,
    is_missing,
    read_numbers,
    sorted_names,
)
from disen_dgl.data.tables.table import Table, as_text, listed, spelling_warning
from disen_dgl.data.tables.vectors import number_lists
from disen_dgl.errors import InputError

_LABEL_NAMES = ("label", "labels", "class")
_MARKERS = ("-1", "-99", "-999", "unknown", "unlabelled", "unlabeled", "missing")
_FEW_NODES = 20  # with no more, each may well have a class of its own
_FEWEST_PER_VALUE = 5  # nodes, on average, for numbers to be taken as classes
_MANY_NUMBERS = 60  # as classes


def label_columns(table: Table, options: Options) -> list[str]:
    if options.label:
        return [table.column(name, "--label") for name in options.label]
    if not table.has_header and len(table.names) == 1:
        usual: Sequence[str | None] = table.names
    else:
        usual = [options.resolved.label, *_LABEL_NAMES]
    ignored = table.find_all(options.resolved.ignore)
    found = (table.find([name]) for name in usual)
    # Gephi's Label is a node's title.
    usable = [name for name in found if name and name not in ignored]
    numbers = options.task == REGRESS
    return [name for name in usable if numbers or _holds_classes(table.text(name))][:1]


def labels_from_columns(
    table: Table, names: Sequence[str], held_out: NDArray[Any], task: str | None
) -> tuple[Labels, list[str]]:
    """Return the labels, and notes. The ``held_out`` rows do not affect how a column is read."""
    if task == REGRESS:
        if len(names) > 1:
            raise InputError("--task regress predicts one column. Give --label once.")
        values = read_numbers(table, names[0], "--task regress needs numbers.")
        return Labels(np.array(values), ()), []
    if len(names) > 1:
        return _from_indicators(table, names), []
    lists = number_lists(table, names[0])
    if lists and lists.are_indicators():
        note = f"Column {names[0]!r} has a 0 or 1 for each of {lists.width} classes."
        return labels_from_array(np.nan_to_num(lists.matrix()), table.origin), [note]
    cells = table.text(names[0])
    known = cells.iloc[np.setdiff1d(np.arange(len(cells)), held_out)]
    if are_numbers(known):
        cells = as_number_names(cells)
        filled = known[~is_missing(known)]
        _check_not_a_quantity(f"Column {names[0]!r} of {table.origin}", filled, task)
    separator = _list_separator(known.unique().tolist())
    if not separator and (known != "").sum() > _FEW_NODES and not _repeats(known):
        raise InputError(
            f"Column {names[0]!r} of {table.origin} differs for most nodes, so it holds no "
            f"classes. Give --label one of {listed(table.names, 40)}."
        )
    if not separator:
        labels = _single(cells, table.origin)
        return labels, _class_warnings(names[0], labels.names)
    labels = _from_lists(cells, separator, table.origin)
    note = f"Column {names[0]!r} has several labels a node, split at {separator!r}."
    return labels, [note, *_class_warnings(names[0], labels.names)]


def labels_from_array(values: Any, origin: str, task: str | None = CLASSIFY) -> Labels:
    """Read class numbers, negative or NaN for none, or a 0/1 matrix with a column a class.

    For a regression it is one number a node, and only NaN is none.
    """
    if task == REGRESS:
        values = values.toarray() if sparse.issparse(values) else values
        if values.dtype.kind not in "biuf" or values.size != len(values) or np.isinf(values).any():
            raise InputError(f"--task regress needs one finite number for each node of {origin}.")
        return Labels(np.ravel(values).astype(np.float64), ())
    if values.ndim == 2 and values.shape[1] > 1:
        _check_size(origin, values.shape[1], values.shape[0])
        members = (values.toarray() if sparse.issparse(values) else values) > 0
        names = tuple(map(str, range(members.shape[1])))
        if members.sum(axis=1).max(initial=0) > 1:
            return Labels(members, names)
        return Labels(np.where(members.any(axis=1), members.argmax(axis=1), UNLABELLED), names)
    values = np.ravel(values.toarray() if sparse.issparse(values) else values)
    if values.dtype.kind in "iuf":
        _check_not_a_quantity(f"The label of {origin}", pd.Series(values).dropna(), task)
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    cells = as_text(distinct)
    cells = cells.mask(distinct < 0, "") if values.dtype.kind in "if" else cells
    return _single(cells.take(codes), origin)


def labelled(values: NDArray[Any]) -> NDArray[np.bool_]:
    if values.dtype.kind == "f":
        return np.asarray(~np.isnan(values))
    return np.asarray(values.any(axis=1) if values.ndim == 2 else values != UNLABELLED)


def with_test_classes_last(labels: Labels, split: Split) -> Labels:
    """Number the classes that only test nodes have last, so that a model can leave them out."""
    values, names = labels
    if not names:
        return labels
    seen = values[np.concatenate([split.train, split.valid])]
    known = seen.any(axis=0) if values.ndim == 2 else np.isin(np.arange(len(names)), seen)
    order = np.argsort(~known, kind="stable")
    moved = values[:, order] if values.ndim == 2 else np.append(order.argsort(), UNLABELLED)[values]
    return Labels(np.ascontiguousarray(moved), tuple(names[place] for place in order))


def marker_warnings(
    column: str, names: Iterable[str], what: str, meaning: str = "unknown"
) -> list[str]:
    """Warn of categories such as ``NA`` and -1, which may stand for none."""
    return [
        f"Warning: {name!r} counts as a {what}. If it means {meaning}, pass "
        f"{flag_with('missing', f'{column}={name}')}."
        for name in names
        if name.lower() in (*MISSING, *_MARKERS)
    ]


def _check_not_a_quantity(subject: str, numbers: pd.Series, task: str | None) -> None:
    """Refuse numbers as classes if they have many values, each on few nodes."""
    distinct = numbers.nunique()
    if task is None and distinct > _FEW_NODES and len(numbers) < _FEWEST_PER_VALUE * distinct:
        other = "; for classes after all, --task classify" if distinct <= len(numbers) / 2 else ""
        raise InputError(
            f"{subject} has {distinct:,} different numbers, so it holds no classes. To predict "
            f"the number, pass --task regress{other}."
        )


def _single(cells: pd.Series, origin: str) -> Labels:
    names = _class_names(cells.unique().tolist(), origin, len(cells))
    return Labels(pd.Index(names, cells.dtype).get_indexer(cells).astype(np.int64), names)


def _from_lists(cells: pd.Series, separator: str, origin: str) -> Labels:
    codes, distinct = cells.factorize()
    parts = [_parts(cell, separator) for cell in distinct]
    names = _class_names([part for cell in parts for part in cell], origin, len(cells))
    places = {name: place for place, name in enumerate(names)}
    members = np.zeros((len(distinct), len(names)), bool)
    for row, cell in enumerate(parts):
        members[row, [places[part] for part in cell]] = True
    return Labels(members[codes], names)


def _from_indicators(table: Table, names: Sequence[str]) -> Labels:
    columns = [table.text(name).str.lower() for name in names]
    for name, cells in zip(names, columns, strict=True):
        other = ~cells.isin([*YES, *NO, ""])
        if other.any():
            raise table.error(other, f"with several --label columns, {name!r} must be 0 or 1.")
    return Labels(np.column_stack([cells.isin(YES) for cells in columns]), tuple(names))


def _list_separator(distinct: list[str]) -> str | None:
    """Return the mark between several labels: one that cuts off a part that other cells have."""
    for mark in ";|,":
        if any(mark in cell for cell in distinct):
            counts = Counter(part for cell in distinct for part in _parts(cell, mark))
            # "Paris, Texas" and "Austin, Texas" are classes, so a comma needs a part alone.
            alone = {part for cell in distinct if mark not in cell for part in _parts(cell, mark)}
            if any(n > 1 and (mark != "," or part in alone) for part, n in counts.items()):
                return mark
    return None


def _parts(cell: str, separator: str) -> set[str]:
    listing = cell.startswith("[") and cell.endswith("]")  # as Python prints a list
    parts = (cell[1:-1] if listing else cell).split(separator)
    return {part.strip(" '\"" if listing else None) for part in parts} - {""}


def _class_names(values: list[str], origin: str, nodes: int) -> tuple[str, ...]:
    _check_size(origin, len(set(values) - {""}), nodes)
    return sorted_names(values)


def _check_size(origin: str, classes: int, nodes: int) -> None:
    limits.check_limit(f"classes in {origin}", classes, limits.CLASSES)
    limits.check_limit(f"nodes x classes in {origin}", classes * nodes, limits.LABEL_CELLS)


def _holds_classes(cells: pd.Series) -> bool:
    return _repeats(cells) or _list_separator(cells.unique().tolist()) is not None


def _repeats(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    return 0 < int(filled.nunique()) <= max(len(filled) / 2, min(len(filled) - 1, _FEW_NODES), 2)


def _class_warnings(column: str, classes: tuple[str, ...]) -> list[str]:
    many_numbers = len(classes) > _MANY_NUMBERS and all(
        re.fullmatch(PLAIN_NUMBER, each) for each in classes
    )
    notes = marker_warnings(column, classes, "class", "no label")
    if many_numbers:
        notes.append(
            f"Each number in {column!r} is a class. To predict the number, pass --task regress."
        )
    return notes + spelling_warning("classes", classes)
