"""Seeded splits, for graphs that come without one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Split(NamedTuple):
    train: NDArray[Any]
    valid: NDArray[Any]
    test: NDArray[Any]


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
