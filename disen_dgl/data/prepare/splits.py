"""Divides nodes into training, validation and test nodes: by their ids, by time, or as listed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.parsed_graph import Split
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.errors import InputError

TRAIN_SHARE = 0.6
TRAIN_SHARE_OF_GIVEN = 0.75  # of a split's training nodes, when it has none for validation
PART_NAMES = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation", "dev"),
    "test": ("test", "testing"),
}


def checked_shares(shares: Sequence[str]) -> tuple[float, float]:
    """Return the share of nodes that train, and the share of the others that validate."""
    if not shares:
        return TRAIN_SHARE, 0.5
    try:
        train, valid, test = (float(share.removesuffix("%")) for share in shares)
    except ValueError:
        train = valid = test = 0
    total = train + valid + test
    if not (min(train, valid) > 0 and test >= 0 and np.isclose(total, (1, 100), 0.011).any()):
        raise InputError(
            "--shares takes the shares of training, validation and test nodes, which add up to 1 "
            f"or 100, as in --shares 70,15,15. Only the last may be 0. It got {','.join(shares)}."
        )
    return train / total, valid / (valid + test)


def positions_of(hashes: NDArray[Any], bounds: Sequence[float] | NDArray[Any]) -> NDArray[Any]:
    """Return each hash as a number from 0 to 1, to be divided at the ``bounds``.

    A position depends on its own hash alone, so it stays in its part as others are added. Only if
    a part would be empty are they spread evenly instead.
    """
    positions = (hashes.view(np.uint64) >> np.uint64(11)) / 2.0**53
    edges = np.unique(np.clip([0, *bounds, 1], 0, 1))
    if np.histogram(positions, edges)[0].all():
        return np.asarray(positions)
    return np.asarray((positions.argsort().argsort() + 0.5) / max(len(positions), 1))


def split_by_ids(
    labels: NDArray[Any],
    nodes: NDArray[Any],
    ids: pd.Index | None,
    train_share: float,
    valid_share_of_rest: float = 0.5,
) -> Split:
    """Split some nodes by the hashes of their ids. Each class has a node that trains.

    Without ``ids``, the split is stratified, and changes with every label that is added.
    """
    strata = strata_of(labels[nodes])
    if ids is None:
        parts = random_split(strata, train_share, 0, valid_share_of_rest)
        return Split(*(nodes[part] for part in parts))
    bounds = np.array([train_share, train_share + (1 - train_share) * valid_share_of_rest])
    # Hashed again, so that the positions are independent of the folds.
    positions = positions_of(pd.util.hash_array(id_hashes(ids[nodes])), bounds)
    part = bounds.searchsorted(positions, "right")
    order = positions.argsort()
    part[order[np.unique(strata[order], return_index=True)[1]]] = 0
    return Split(*(nodes[part == number] for number in range(3)))


def shuffled_by_stratum(strata: NDArray[Any], seed: int = 0) -> NDArray[Any]:
    """Return an order that groups the strata, and is random within each."""
    # RandomState's stream is frozen, so a split is the same under every NumPy release.
    order = np.random.RandomState(seed).permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def random_split(
    strata: NDArray[Any], train_share: float, seed: int = 0, valid_share_of_rest: float = 0.5
) -> Split:
    """Train on a share of each stratum, and deal the rest out to validation and test.

    Unlike scikit-learn's, it takes a stratum of any size: one of a single node trains.
    """
    order = shuffled_by_stratum(strata, seed)
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    ranks = np.arange(len(order)) - np.repeat(starts, sizes)
    trains = ranks < np.repeat(np.maximum(np.round(sizes * train_share), 1), sizes)
    rest = order[~trains]
    validates = np.diff(np.ceil(np.arange(len(rest) + 1) * valid_share_of_rest)) > 0
    return Split(np.sort(order[trains]), np.sort(rest[validates]), np.sort(rest[~validates]))


def strata_of(labels: NDArray[Any]) -> NDArray[Any]:
    """Return each node's class. A node with several labels counts for its rarest.

    Values to regress on are all one class.
    """
    if labels.ndim == 1:
        return np.zeros(len(labels)) if labels.dtype.kind == "f" else labels
    return np.asarray(labels[:, labels.sum(axis=0).argsort(kind="stable")].argmax(axis=1))


def time_cuts(
    times: NDArray[Any], train_share: float, valid_share_of_rest: float, what: str
) -> tuple[float, float]:
    """Return the last times of training and of validation. What has one time stays together."""
    distinct, sizes = np.unique(times, return_counts=True)
    tests = valid_share_of_rest < 1
    if len(sizes) < 2 + tests:
        raise InputError(f"--split-by needs {2 + tests} different times among the {what}.")
    reached = sizes.cumsum() / len(times)
    valid_end = train_share + (1 - train_share) * valid_share_of_rest
    last_train = min(int(np.abs(reached - train_share).argmin()), len(sizes) - 2 - tests)
    last_valid = np.clip(
        np.abs(reached - valid_end).argmin(), last_train + 1, len(sizes) - 1 - tests
    )
    return float(distinct[last_train]), float(distinct[last_valid])


def completed(
    split: Split, labels: NDArray[Any], usable: NDArray[Any], ids: pd.Index | None
) -> tuple[Split, list[str]]:
    """Return a given split without unlabelled nodes and with validation nodes, and notes."""
    train, valid, test = (part[usable[part]] for part in split)
    notes = []
    if dropped := sum(map(len, split)) - len(train) - len(valid) - len(test):
        notes.append(f"{dropped:,} node(s) of the split have no label, and are left out.")
    if len(train) and not len(valid):
        train, valid, _ = split_by_ids(labels, train, ids, TRAIN_SHARE_OF_GIVEN, 1)
        notes.append(f"The split has no validation nodes, so {len(valid):,} training nodes serve.")
    return Split(train, valid, test), notes


def splits_from_arrays(
    parts: Sequence[Any], nodes: int, origin: str, first_number: int = 0
) -> tuple[Split, ...]:
    """Read the training, validation and test nodes of one split or several.

    A part is None, a mask, or a list of node numbers; or several of those, as rows or columns.
    """
    masks = [None if part is None else _masks(part, nodes, origin, first_number) for part in parts]
    given = [mask for mask in masks if mask is not None]
    count = max(map(len, given), default=0)
    if any(len(mask) not in (1, count) for mask in given):  # one test mask may serve every split
        raise InputError(f"{origin}: the masks hold different numbers of splits.")
    nobody = np.zeros((1, nodes), bool)
    stacked = np.stack([np.broadcast_to(nobody if m is None else m, (count, nodes)) for m in masks])
    shared = np.flatnonzero((stacked.sum(axis=0) > 1).any(axis=0))
    if len(shared):
        raise InputError(f"{origin}: the masks overlap, first at node {shared[0]}.")
    return tuple(Split(*map(np.flatnonzero, stacked[:, number])) for number in range(count))


def _masks(part: Any, nodes: int, origin: str, first_number: int) -> NDArray[Any]:
    """Return a mask for each split, as rows."""
    part = np.atleast_2d(part)
    if part.ndim == 2 and part.dtype.kind in "biuf":
        if nodes in part.shape and np.isin(part, (0, 1)).all():
            return np.asarray(part.T if len(part) == nodes else part, bool)
        numbers = (part.T if part.shape[1] == 1 else part) - first_number
        if part.dtype != bool and np.isin(numbers, np.arange(nodes)).all():
            masks = np.zeros((len(numbers), nodes), bool)
            np.put_along_axis(masks, numbers.astype(int), True, axis=1)
            if masks.sum() == numbers.size:
                return masks
    raise InputError(
        f"{origin}: each mask must have one true or false for each node, or list distinct nodes."
    )
