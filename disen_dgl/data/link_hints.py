"""What a user says about a graph's links, beyond listing them: their reasons and their times."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class EdgeExamples(NamedTuple):
    """The links that ``edge_label`` names. One that has two names is two examples.

    Attributes:
        ends: Node numbers, (2, examples), sorted. In an undirected graph the smaller is first.
        codes: For each example, an index into ``names``.
    """

    ends: NDArray[np.int64]
    codes: NDArray[np.int64]
    names: tuple[str, ...]


class LinkTimes(NamedTuple):
    """Each link's earliest time, by its sorted ``link_keys``."""

    keys: NDArray[np.int64]
    times: NDArray[np.float64]

    def of(self, keys: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the times of some links, with NaN for those that have none."""
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.times[places], np.nan)


@dataclass(frozen=True, eq=False)
class Hints:
    """What ``factors``, ``edge_label``, ``split_by`` and the task ``links`` gave, if asked for.

    Attributes:
        sides: Which nodes are listed as targets, if none is listed as a source too.
    """

    factors: pd.DataFrame | None = None
    examples: EdgeExamples | None = None
    times: LinkTimes | None = None
    node_times: NDArray[np.float64] | None = None
    sides: NDArray[np.bool_] | None = None


def link_hashes(ends: NDArray[np.uint64], directed: bool) -> NDArray[np.uint64]:
    """Return a number for each link, from the hashes of its ends' ids, which are two rows."""
    first, second = ends if directed else np.sort(ends, axis=0)
    return np.asarray(pd.util.hash_array(pd.util.hash_array(first) ^ second))


def link_keys(
    sources: NDArray[Any], targets: NDArray[Any], nodes: int, directed: bool
) -> NDArray[np.int64]:
    """Return a number for each edge, which both directions of an undirected link share."""
    if not directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    return np.asarray(sources.astype(np.int64) * nodes + targets)
