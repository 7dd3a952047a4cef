"""Divides a graph's links into those that train, validate and test."""

import numpy as np

from disen_dgl.data.container import GraphData, adjacency_of, link_times, provenance_of
from disen_dgl.errors import InputError
from disen_dgl.links.link_set import Array, LinkSet

TRAIN, VALID, TEST, NEW = range(4)
SPLITS = ("train", "valid", "test", "new")
MOST_SCORED = 20_000  # links of one split
_USUAL_SHARE = 0.1  # for validation, and as much for test
_FEWEST_LINKS = 20


def split_links(data: GraphData, links: LinkSet) -> Array:
    """Return each link's split: the same for every seed and setting, so that scores compare.

    With times, the latest links test. Otherwise the order is that of the links' hashes, and each
    fold tests on the next part of it.
    """
    if len(links) < _FEWEST_LINKS:
        raise InputError(
            f"{data.name} has {len(links)} link(s), and learning to find more needs at least "
            f"{_FEWEST_LINKS}."
        )
    asked, times = provenance_of(data).schema.columns, link_times(data)
    usual = min(_USUAL_SHARE, MOST_SCORED / len(links))
    _, *shares = asked.get("link_shares", (None, usual, usual))
    valid, test = (max(round(share * len(links)), 1) for share in shares)
    if len(links) - valid - test < _FEWEST_LINKS // 2:
        raise InputError("--shares leaves too few links to train on. Raise the first share.")
    order, fold = links.hashes().argsort(), asked.get("link_fold", 0)
    if times is None:
        order = np.roll(order, fold * test)
    elif fold:
        raise InputError("The latest links are one split. Leave out --split-by, or the folds.")
    else:
        earliest = np.full(len(links), np.nan)
        np.fmin.at(
            earliest, links.keys.searchsorted(links.keys_of(adjacency_of(data).ends())), times
        )
        order = order[np.nan_to_num(earliest, nan=-np.inf)[order].argsort(kind="stable")]
    splits = np.full(len(links), TRAIN, np.int8)
    splits[order[-test - valid :]] = VALID
    splits[order[-test:]] = TEST
    return splits
