"""Finds a split in a node table: one column that names the parts, or a mask for each part."""

import re
from collections import defaultdict

import numpy as np

from disen_dgl.data.options import Options, flag_with
from disen_dgl.data.parsed_graph import Split
from disen_dgl.data.prepare.splits import PART_NAMES
from disen_dgl.data.tables.numbers import MISSING, NO, YES, plain_numbers
from disen_dgl.data.tables.table import Table, listed, name_key

_NO_PART = ("unlabelled", "unlabeled", "predict", *MISSING)
_PART_OF = {name: part for part, names in PART_NAMES.items() for name in names}
_MASK = re.compile(rf"(?:is|in|mask)?({'|'.join(_PART_OF)})(?:masks?|set)?(\d*)")
_CELLS_TO_TRY = 20


def splits_in_table(table: Table, options: Options) -> tuple[tuple[Split, ...], list[str]]:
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
        return tuple(_from_column(table, name) for name in named), named + mask_names
    return tuple(_from_masks(table, group) for group in masks), mask_names + named


def _names_parts(table: Table, name: str) -> bool:
    """Return whether a column of any name says train, and also valid or test, and nothing else."""
    if plain_numbers(table, name):
        return False
    column, allowed = table.frame[name], {*_PART_OF, *_NO_PART, "<na>"}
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


def _from_column(table: Table, name: str) -> Split:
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


def _from_masks(table: Table, names: dict[str, str]) -> Split:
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
