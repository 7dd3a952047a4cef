"""From beliefs about the nodes' columns to the reasons for their links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from disen_dgl.factors.named.column_measures import CodedColumn, matches
from disen_dgl.links.link_set import Array, LinkSet, Pairs

_STANDARD_ERRORS = 1.645  # one-sided, at 95%
_BY_LUCK, _LEAST_SHARE = 0.02, 0.01
_SUREST = 0.99  # so that the odds of a known match stay finite


class Sharing(NamedTuple):
    """How often linked nodes share a column's value.

    Attributes:
        links: How many links have a known value at both ends.
        rate: The share of those whose ends have the same.
        chance: What that share would be if their ends were paired at random.
    """

    links: int
    rate: float
    chance: float

    @property
    def beyond_chance(self) -> float:
        """The share of the links that the column explains."""
        return max(self.rate - self.chance, 0.0)

    @property
    def is_clear(self) -> bool:
        """Whether it explains some of the links, and more than luck would."""
        by_luck = bdtrc(round(self.rate * self.links) - 1, self.links, self.chance)
        return bool(by_luck < _BY_LUCK and self.least_rate - self.chance >= _LEAST_SHARE)

    @property
    def least_rate(self) -> float:
        """The rate, less what luck could have added to it."""
        error = (self.chance * (1 - self.chance) / max(self.links, 1)) ** 0.5
        return max(self.rate - _STANDARD_ERRORS * error, self.chance)


def sharing_of(links: LinkSet, column: CodedColumn) -> Sharing:
    """Measure it on the links whose ends both have a known value."""
    ends = column.codes[links.pairs]
    ends = ends[:, (ends >= 0).all(axis=0)]
    if not ends.size:
        return Sharing(0, 0.0, 0.0)
    shares = np.bincount(ends.ravel()) / ends.size
    return Sharing(ends.shape[1], float((ends[0] == ends[1]).mean()), float(shares @ shares))


def worth_of_values(column: CodedColumn, sharing: Sharing) -> Array:
    """Return how far a shared value is a reason, from 0 to 1.

    It is 1 if links have it twice as often as chance does. A value that most nodes have cannot
    reach that, and neither can one of a column that has nothing to do with the links.
    """
    ratio = _odds(sharing.least_rate) / _odds(sharing.chance)
    lift = ratio / (1 + column.shares * (ratio - 1))
    return np.asarray((lift - 1).clip(0, 1), np.float32)


def reasons_for(
    pairs: Pairs,
    beliefs: Sequence[sparse.csr_array],
    worths: Sequence[Array],
    sharings: Sequence[Sharing],
) -> Array:
    """Return each pair's probability for each column, and last for none of them.

    The last is the probability that the pair shares no value that is a reason. The rest goes to the
    columns by how much the pair raises the odds of a match over those of any link. So a column
    that few links share is not drowned by one that many do.
    """
    shared = np.column_stack([matches(*each, pairs) for each in zip(beliefs, worths, strict=True)])
    none = (1 - shared).clip(0).prod(axis=1, keepdims=True)
    usual = np.array([_odds(each.rate) for each in sharings], np.float32)
    support = shared / (1 - shared.clip(max=_SUREST)) / usual
    return np.hstack([(1 - none) * support / support.sum(axis=1, keepdims=True).clip(1e-30), none])


def _odds(probability: float) -> float:
    return (probability + 1e-4) / (1 - probability + 1e-4)
