"""Finds what a model is to learn: the labels, and the split of the labelled nodes."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.options import Options, flag_of, flag_with
from disen_dgl.data.parsed_graph import UNLABELLED, Labels, ParsedGraph, Split
from disen_dgl.data.prepare import splits
from disen_dgl.data.prepare.labels import (
    label_columns,
    labelled,
    labels_from_columns,
    with_test_classes_last,
)
from disen_dgl.data.prepare.splits import PART_NAMES
from disen_dgl.data.tables.numbers import MISSING, NO, YES, plain_numbers, read_times
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.errors import InputError

_EXCLUSIVE = [("split", "shares"), ("split", "split_by"), ("split", "folds")]
_EXCLUSIVE += [("folds", "shares"), ("folds", "split_by")]
_NO_PART = ("unlabelled", "unlabeled", "predict", *MISSING)
_PART_OF = {name: part for part, names in PART_NAMES.items() for name in names}
_MASK = re.compile(rf"(?:is|in|mask)?({'|'.join(_PART_OF)})(?:masks?|set)?(\d*)")
_CELLS_TO_TRY = 20


def with_labels(parsed: ParsedGraph, options: Options) -> tuple[ParsedGraph, dict[str, list[str]]]:
    """Return the graph with its labels and at most one split, and the columns that those took."""
    for first, second in _EXCLUSIVE:
        if getattr(options, first) and getattr(options, second):
            raise InputError(f"Give {flag_of(first)} or {flag_of(second)}, not both.")
    table = parsed.table
    taken: dict[str, list[str]] = {}
    own_label = bool(parsed.labels and parsed.choices.label)  # an array that --label named
    if table is None:
        for name in ("split", "split_by", *(() if own_label else ("label",))):
            if getattr(options, name):
                flag = flag_of(name)
                raise InputError(f"{flag} names a column of a node table: pass --nodes too.")
        return _with_one_split(parsed, options), taken
    found, names = _splits_in_table(table, options)
    if names:
        parsed = replace(parsed, splits=found)
        taken["split"] = names
    if options.split_by:
        taken["time"] = [table.column(options.split_by, "--split-by")]
    parsed = _with_one_split(parsed, options)
    if not own_label and (names := label_columns(table, options)):
        taken["label"] = names
        held_out = parsed.splits[0].test if parsed.splits else np.empty(0, int)
        labels, notes = labels_from_columns(table, names, held_out, options.task)
        used = {"label": names[0]} if len(names) == 1 else {"labels": tuple(names)}
        parsed = replace(parsed, labels=labels).with_choices(**used).with_notes(*notes)
    return parsed, taken


def known_labels(parsed: ParsedGraph, options: Options) -> Labels | None:
    """Return the labels that a graph has in the place where a model's training had them."""
    table = parsed.table
    names = options.resolved.label_columns
    found = [name for each in names if table and (name := table.find([each]))]
    if table and found and len(found) == len(names):
        return labels_from_columns(table, found, np.empty(0, int), options.task)[0]
    return parsed.labels if parsed.choices.label == options.resolved.label else None


def reserved_columns(parsed: ParsedGraph, options: Options) -> dict[str, list[str]]:
    """Return the columns that are no features where no label is predicted: factors and splits."""
    if parsed.table is None:
        return {}
    factors = [name for each in parsed.choices.factors if (name := parsed.table.find([each]))]
    others = parsed.table.without(factors)
    taken = {"factors": factors, "unused split": _splits_in_table(others, options)[1]}
    return {use: names for use, names in taken.items() if names}


def node_times(parsed: ParsedGraph, options: Options) -> NDArray[np.float64] | None:
    """Return the times by which the nodes are split, with NaN where one has none."""
    if not (options.split_by and parsed.labels and parsed.table):
        return None
    return read_times(parsed.table, parsed.table.column(options.split_by, "--split-by"))


def labels_and_split(
    parsed: ParsedGraph, options: Options, times: NDArray[Any] | None
) -> tuple[Labels, Split, list[str]]:
    """Return the labels, the split that came with them or else a new one, and notes."""
    shares = splits.checked_shares(options.shares)
    if parsed.labels is None:
        nobody = np.empty(0, np.int64)
        return Labels(np.full(len(parsed.ids), UNLABELLED), ()), Split(nobody, nobody, nobody), []
    values = parsed.labels.values
    notes: list[str] = []
    nodes = np.flatnonzero(labelled(values))
    ids = None if options.earlier_rules else parsed.ids
    if parsed.splits:
        # With several labels, a node that a split names may rightly have none.
        usable = labelled(values) | (values.ndim == 2 and parsed.table is None)
        split, notes = splits.completed(parsed.splits[0], values, usable, ids)
    elif options.split_by and times is not None:
        split, notes = _split_by_time(parsed, options.split_by, times, nodes, shares)
    else:
        split = splits.split_by_ids(values, nodes, ids, *shares)
    return with_test_classes_last(parsed.labels, split), split, notes


def _with_one_split(parsed: ParsedGraph, options: Options) -> ParsedGraph:
    """Keep the split that ``--fold`` chooses, or none if the options ask for a new one."""
    count = len(parsed.splits)
    number = options.fold or 0
    asked = [flag_of(name) for name in ("shares", "split_by", "folds") if getattr(options, name)]
    if options.fold and not options.folds and (asked or not 0 <= number < count):
        raise InputError(
            f"There is no split {number} for --fold: {parsed.origin} has {count}, counted from 0. "
            f"To draw several, pass --folds {max(number + 1, 5)} alone with it."
        )
    if asked and count:
        return replace(parsed, splits=()).with_notes(
            f"The graph's own split gives way to {asked[0]}."
        )
    if count > 1:
        parsed = parsed.with_notes(
            f"{parsed.origin} has {count} splits, and number {number} is used. --fold takes one "
            f"from 0 to {count - 1}."
        )
    return replace(parsed, splits=parsed.splits[number : number + 1])


def _split_by_time(
    parsed: ParsedGraph,
    column: str,
    times: NDArray[Any],
    nodes: NDArray[Any],
    shares: tuple[float, float],
) -> tuple[Split, list[str]]:
    assert parsed.table is not None
    name = parsed.table.column(column, "--split-by")
    cells = parsed.table.text(name)
    timed = nodes[~np.isnan(times[nodes])]
    part = np.searchsorted(splits.time_cuts(times[timed], *shares, "labelled nodes"), times[timed])
    split = Split(*(timed[part == number] for number in range(3)))
    train, valid = (cells.iloc[own[times[own].argmax()]] for own in split[:2])
    notes = [f"Split by {name!r}: training up to {train}, validation up to {valid}, then test."]
    if len(timed) < len(nodes):
        notes.append(
            f"{len(nodes) - len(timed):,} labelled node(s) have no time, and are left out."
        )
    return split, notes


def _splits_in_table(table: Table, options: Options) -> tuple[tuple[Split, ...], list[str]]:
    """Return the table's splits, and all the columns that hold one, which are no features."""
    other_uses = (*options.ignore, *options.categorical, *options.label)
    free = table.without(table.find_all(other_uses))
    named = [table.column(options.split, "--split")] if options.split else []
    masks = _mask_columns(free)
    mask_names = [name for group in masks for name in group.values()]
    if set(named) & set(mask_names):
        named = []
    elif not named:
        named = [name for name in [free.find(["split"])] if name]
    named += [name for name in free.names if name not in named and _names_parts(table, name)]
    if named and options.split not in mask_names:
        return tuple(_split_from_column(table, name) for name in named), named + mask_names
    return tuple(_split_from_masks(table, group) for group in masks), mask_names + named


def _names_parts(table: Table, name: str) -> bool:
    """Return whether a column of any name says train, and also valid or test, and nothing else."""
    if plain_numbers(table, name):
        return False
    column = table.frame[name]
    allowed = {*_PART_OF, *_NO_PART, "<na>"}
    if any(str(cell).lower() not in allowed for cell in column.iloc[:_CELLS_TO_TRY]):
        return False
    cells = set(table.text(name).str.lower().unique())
    return cells <= allowed and {_PART_OF[cell] for cell in cells & set(_PART_OF)} > {"train"}


def _mask_columns(table: Table) -> list[dict[str, str]]:
    """Return each split's masks by part. Those of several splits end in a number."""
    groups: dict[int, dict[str, str]] = defaultdict(dict)
    for name in table.names:
        found = _MASK.fullmatch(name_key(name))
        if found and (
            "mask" in found[0] or table.text(name).str.lower().isin((*YES, *NO, "")).all()
        ):
            groups[int(found[2] or -1)][_PART_OF[found[1]]] = name
    return [
        group
        for _, group in sorted(groups.items())
        if "train" in group and (len(group) > 1 or "mask" in group["train"].lower())
    ]


def _split_from_column(table: Table, name: str) -> Split:
    cells = table.text(name).str.lower()
    parts = [cells.isin(names).to_numpy() for names in PART_NAMES.values()]
    unknown = ~(np.any(parts, axis=0) | cells.isin(_NO_PART))
    if unknown.any():
        raise table.error(
            unknown,
            f"{table.text(name)[unknown].iloc[0][:40]!r} in the split column {name!r} is not "
            "train, valid, test or blank. If that column is no split, pass "
            f"{flag_with('ignore', name)}.",
        )
    return Split(*map(np.flatnonzero, parts))


def _split_from_masks(table: Table, names: dict[str, str]) -> Split:
    masks = np.zeros((len(PART_NAMES), len(table.frame)), bool)
    for mask, name in zip(masks, map(names.get, PART_NAMES), strict=True):
        if name:
            cells = table.text(name).str.lower()
            if (other := ~cells.isin((*YES, *NO, *MISSING))).any():
                remedy = f"If that column is no mask, pass {flag_with('ignore', name)}."
                raise table.error(other, f"the mask {name!r} is neither true nor false. {remedy}")
            mask[:] = cells.isin(YES)
    if (shared := masks.sum(axis=0) > 1).any():
        raise table.error(shared, f"the masks {listed(names.values())} overlap. Keep one true.")
    return Split(*map(np.flatnonzero, masks))
