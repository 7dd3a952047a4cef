"""Splits: seeded ones, and those that come with the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.parsed_graph import Split
from disen_dgl.data.tables.numbers import is_missing
from disen_dgl.data.tables.table import Table
from disen_dgl.errors import InputError

TRAIN_SHARE = 0.6
_TRAIN_SHARE_OF_GIVEN = 0.75
_PART_NAMES = (
    ("train", "training"),
    ("valid", "val", "validation", "dev"),
    ("test", "testing"),
)
_NO_PART = ("unlabelled", "unlabeled", "predict")


def random_split(strata: NDArray[Any], train_share: float, seed: int = 0) -> Split:
    """Train on a share of each stratum, and halve the rest into validation and test.

    Unlike scikit-learn's, it takes a stratum of any size: one of a single node trains.
    """
    # RandomState's stream is frozen, so a split is the same under every NumPy release.
    order = np.random.RandomState(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    ranks = np.arange(len(order)) - np.repeat(starts, sizes)
    trains = ranks < np.repeat(np.maximum(np.round(sizes * train_share), 1), sizes)
    rest = order[~trains]
    return Split(np.sort(order[trains]), np.sort(rest[::2]), np.sort(rest[1::2]))


def stratified_split(labels: NDArray[Any], nodes: NDArray[Any], train_share: float) -> Split:
    """Split some nodes within each class. A node with several labels counts for its rarest."""
    strata = labels[nodes]
    if strata.ndim == 2:
        strata = strata[:, strata.sum(axis=0).argsort(kind="stable")].argmax(axis=1)
    return Split(*(nodes[part] for part in random_split(strata, train_share)))


def completed(split: Split, labels: NDArray[Any], usable: NDArray[Any]) -> tuple[Split, list[str]]:
    """Return a given split without unlabelled nodes and with validation nodes, and notes."""
    train, valid, test = (part[usable[part]] for part in split)
    dropped = sum(map(len, split)) - len(train) - len(valid) - len(test)
    notes = [f"{dropped:,} node(s) of the split have no label, and are left out."] * bool(dropped)
    if len(train) and not len(valid):
        train, *rest = stratified_split(labels, train, _TRAIN_SHARE_OF_GIVEN)
        valid = np.sort(np.concatenate(rest))
        notes.append(f"The split has no validation nodes, so {len(valid):,} training nodes serve.")
    return Split(train, valid, test), notes


def split_from_column(table: Table, name: str) -> Split:
    cells = table.text(name).str.lower()
    parts = [cells.isin(names).to_numpy() for names in _PART_NAMES]
    unknown = ~(np.any(parts, axis=0) | is_missing(cells) | cells.isin(_NO_PART))
    if unknown.any():
        raise table.error(
            unknown,
            f"{table.text(name)[unknown].iloc[0][:40]!r} in the split column {name!r} is not "
            f"train, valid, test or blank. If that column is no split, pass --ignore {name}.",
        )
    return Split(*map(np.flatnonzero, parts))


def split_from_masks(masks: Sequence[NDArray[Any] | None], origin: str) -> Split | None:
    given = [mask for mask in masks if mask is not None]
    if not given:
        return None
    if any(mask.size != len(mask) or not np.isin(mask, (0, 1)).all() for mask in given):
        raise InputError(f"{origin}: each mask must have one true or false for each node.")
    shared = np.flatnonzero(np.sum([mask.ravel() != 0 for mask in given], axis=0) > 1)
    if len(shared):
        raise InputError(f"{origin}: the masks overlap, first at node {shared[0]}.")
    return Split(*(np.flatnonzero([] if mask is None else mask) for mask in masks))
