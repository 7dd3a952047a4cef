"""The sides of a cut, or clusters, against the nodes' classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import random_table

from disen_dgl.spectral.chance import beats_chance
from disen_dgl.spectral.partitions import OUTSIDE

_MOST_OF_A_CLASS = 0.75


@dataclass(frozen=True, eq=False)
class SidesAndClasses:
    """A class *fits* a side if it is the majority there, or has three quarters of its nodes there.

    A node *disagrees* if its class fits some side, but not its own. So a class that is spread
    over all sides has no misplaced nodes: the cut merely says nothing about it.

    Attributes:
        counts, fits: (classes, sides).
        disagrees: For each node of the graph.
    """

    counts: NDArray[Any]
    fits: NDArray[np.bool_]
    disagrees: NDArray[np.bool_]

    @property
    def unplaced(self) -> NDArray[Any]:
        """The classes that have nodes, and fit no side."""
        return np.flatnonzero(self.counts.any(axis=1) & ~self.fits.any(axis=1))

    @property
    def gain(self) -> float:
        """How far the nodes lie where their class fits: 0 as on random sides, and 1 if all do."""
        return _gain(self.counts)

    def beats_chance(self) -> bool:
        """Compare the gain with that of shuffled labels, where classes also find sides to fit."""
        counts = self.counts[self.counts.any(axis=1)][:, self.counts.any(axis=0)]
        if min(counts.shape) == 1:
            return False
        shuffled = random_table(counts.sum(axis=1), counts.sum(axis=0))
        return beats_chance(self.gain, lambda random: _gain(shuffled.rvs(random_state=random)))


def sides_and_classes(sides: NDArray[Any], classes: NDArray[Any]) -> SidesAndClasses | None:
    """Compare each node's side and class number, either of which may be -1 for none."""
    known = (sides != OUTSIDE) & (classes >= 0)
    if not known.any():
        return None
    counts = np.zeros((classes.max() + 1, int(sides.max()) + 1), int)
    np.add.at(counts, (classes[known], sides[known]), 1)
    fits = _fits(counts)
    placed = np.asarray(fits.any(axis=1))[classes]
    return SidesAndClasses(counts, fits, known & placed & ~fits[classes, sides])


def _fits(counts: NDArray[Any]) -> NDArray[np.bool_]:
    majority = 2 * counts > counts.sum(axis=0)
    gathered = counts >= _MOST_OF_A_CLASS * counts.sum(axis=1, keepdims=True)
    fits: NDArray[np.bool_] = (counts > 0) & (majority | gathered)
    return fits


def _gain(counts: NDArray[Any]) -> float:
    fits, total = _fits(counts), counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0))[fits].sum() / total
    return float((counts[fits].sum() - expected) / max(total - expected, 1))
