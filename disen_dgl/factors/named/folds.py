"""Hides the hints in turn, so that none has any part in the answer that it is tested on.

Each head of the network is tested on one fold. The measures that it learns from must lack that
fold as well as the hints that it is asked about: two neighbours that agree by chance would
otherwise teach the pattern, and then confirm it.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from disen_dgl.data.link_hints import link_hashes
from disen_dgl.data.prepare.splits import positions_of
from disen_dgl.factors.named.networks import HEADS
from disen_dgl.links.link_set import Array, LinkSet, Pairs

TEST, VALID, TRAIN, UNUSED = range(4)  # what a hidden hint is to a head
MOST_HIDDEN = 5000  # hints, which are plenty for so few weights
_PLENTY = 2000  # hints, of which a fifth is enough for all five folds, hidden at once
_CROWDED, _BY_CHANCE = 0.3, 1e-4  # the share of a node's links that are named; its probability


class Hiding(NamedTuple):
    """The hints that are hidden together, and for each hint, its role for each head."""

    hidden: Array
    roles: Array


def hidings(hashes: Array, groups: Sequence[Array], tests_only: bool = False) -> Iterator[Hiding]:
    """Yield the ways to hide hints. Those with one hash share a fold, whatever their values.

    Args:
        groups: Masks of the hints of each question.
    """
    fewest = min(map(np.count_nonzero, groups))
    share = min(1 / HEADS, MOST_HIDDEN / fewest) if fewest >= _PLENTY else 1
    positions, hashes = np.ones(len(hashes)), pd.util.hash_array(hashes)
    for group in sorted(groups, key=np.count_nonzero, reverse=True):
        distinct, places = np.unique(hashes[group], return_inverse=True)
        positions[group] = positions_of(distinct, np.arange(HEADS) / HEADS)[places]
    folds = (positions / share * HEADS).astype(int)
    roles = ((folds[:, None] - np.arange(HEADS)) % HEADS).clip(max=TRAIN)
    if share < 1:
        yield Hiding(folds < HEADS, roles)
        return
    for size in (1,) if tests_only else (1, 2):
        for some in itertools.combinations(range(HEADS), size):
            used = np.isin(np.arange(HEADS), some) & ((roles == TEST) == (size == 1))
            yield Hiding(np.isin(folds, some), np.where(used, roles, UNUSED))


def example_groups(links: LinkSet, ends: Pairs) -> Array:
    """Return a hash for each example: its link's, or that of an end which is crowded with examples.

    Someone who names the first rows of a file names all links of a few nodes. Each then has others
    beside it that give its name away, as the unnamed links have not.
    """
    distinct = links.pairs_of(np.unique(links.keys_of(ends)))
    named, degrees = (
        np.bincount(each.ravel(), None, links.nodes) for each in (distinct, links.pairs)
    )
    chance = bdtrc(named - 1, degrees, min(distinct.shape[1] / max(len(links), 1), 1))
    crowded = (named >= _CROWDED * degrees) & (chance < _BY_CHANCE)
    owners = np.where(np.less(*(named * crowded)[ends]), ends[1], ends[0])
    of_links = link_hashes(links.node_hashes[ends], directed=False)
    return np.where(crowded[owners], links.node_hashes[owners], of_links)
