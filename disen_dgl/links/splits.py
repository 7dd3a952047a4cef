"""Divides a graph's links into those that train, validate and test.

The hashes of its ends' ids give each link a position from 0 to 1, and a split is a stretch of
those. So a link keeps its split as the graph grows, and shares it with its reverse. A stored model
finds its held-out links again by the same stretches, which therefore must not move.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from disen_dgl.data.adjacency import Adjacency, adjacency_from_ends
from disen_dgl.data.choices import Choices
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.prepare.building import with_adjacency
from disen_dgl.data.prepare.snapshots import with_edges_until
from disen_dgl.data.prepare.splits import positions_of, time_cuts
from disen_dgl.errors import InputError
from disen_dgl.links.link_set import Array, LinkSet, link_set, linked_pairs

TRAIN, VALID, TEST, NEW = range(4)
SPLITS = ("train", "valid", "test", "new")
MOST_SCORED = 20_000  # links of one split
_USUAL_SHARE = 0.1  # for validation, and as much for test
_FEWEST_LINKS = 20
# To find factors: a larger share would hide faint ones.
_FACTOR_SHARE, _FEWEST_HELD_OUT, _FEWEST_FOR_FACTORS = 0.03, 200, 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Validation and test links, and the graph without them in any direction or relation."""

    rest: GraphData
    valid: Tensor  # (2, pairs)
    test: Tensor


def cuts_in_time(data: GraphData, links: LinkSet, schema: Schema) -> list[float] | None:
    """Return the last times of training, validation and test, if the links have times."""
    if (times := _earliest_times(data, links)) is None:
        return None
    if schema.choices.link_fold or schema.choices.link_folds:
        raise InputError("The latest links are one split. Leave out --split-by, or the folds.")
    valid, test = _shares(schema.choices, len(links))
    cuts = time_cuts(times, 1 - valid - test, valid / (valid + test), "links")
    return [*cuts, float(times.max())]


def split_links(
    data: GraphData, links: LinkSet, schema: Schema, cuts: Sequence[float] | None
) -> Array:
    """Return each link's split: by the ``cuts`` in time, or else by its position.

    Each fold tests on the next stretch of the positions.
    """
    if len(links) < _FEWEST_LINKS:
        raise InputError(
            f"{data.name} has {len(links)} link(s), and learning to find more needs at least "
            f"{_FEWEST_LINKS}."
        )
    asked = schema.choices
    times = _earliest_times(data, links)
    if schema.earlier_rules:
        return _split_by_rank(links, asked, times)
    if cuts:
        if times is None:
            raise InputError(
                f"The model's links were split by the column {asked.link_time!r}, which "
                f"{data.name} lacks."
            )
        return np.searchsorted(cuts, times)
    valid, test = _shares(asked, len(links))
    fold = asked.link_fold or 0
    if (fold + 1) * test > 1 + 1e-9:
        raise InputError(
            f"With {test:.0%} of the links to test on, --fold must be from 0 to "
            f"{int(1 / test + 1e-9) - 1}, not {fold}. For more, pass --folds."
        )
    of_folds = 1 - test * np.arange(1, asked.link_folds or fold + 2)
    bounds = np.append(of_folds, (1 - (fold + 1) * test - valid) % 1).round(12)
    positions = (positions_of(links.hashes(), bounds) + fold * test) % 1
    return np.asarray(np.digitize(positions, [1 - valid - test, 1 - test]))


def hold_out(data: GraphData) -> HeldOut:
    """Set a few links aside to judge factors by: the same ones for every seed and setting."""
    links = linked_pairs(data)
    if len(links) < _FEWEST_FOR_FACTORS:
        raise InputError(
            f"{data.name} has no labels, and {len(links)} link(s) are too few to learn from."
        )
    fewest = min(_FEWEST_HELD_OUT, len(links) / _FEWEST_FOR_FACTORS)
    count = int(np.clip(_FACTOR_SHARE * len(links), fewest, MOST_SCORED))
    if data.provenance.benchmark or data.schema.earlier_rules:  # a benchmark does not grow
        valid, test = np.split(np.random.RandomState(0).permutation(len(links))[: 2 * count], 2)
    else:
        share = count / len(links)
        positions = positions_of(links.hashes(), [share, 1 - share])
        valid, test = np.flatnonzero(positions < share), np.flatnonzero(positions >= 1 - share)
    rest = _without(data, links.where(np.union1d(valid, test)))
    return HeldOut(rest, *(torch.from_numpy(links.where(each).pairs) for each in (valid, test)))


def _without(data: GraphData, hidden: LinkSet) -> GraphData:
    adjacency = data.adjacency
    ends = data.adjacency.ends()
    kept = ~hidden.has(ends)
    sources, targets = ends[0, kept], ends[1, kept]
    if adjacency.edge_ids is None:
        starts = sources.searchsorted(np.arange(hidden.nodes + 1)).astype(adjacency.starts.dtype)
        fewer = Adjacency(starts, adjacency.sources[kept])
    else:
        fewer = adjacency_from_ends(sources, targets, hidden.nodes)
    weight = None if data.edge_weight is None else data.edge_weight[kept]
    types = data.types and replace(data.types, edge_relations=data.types.edge_relations[kept])
    return with_adjacency(with_fields(data, edge_weight=weight, types=types), fewer)


def _shares(asked: Choices, count: int) -> tuple[float, float]:
    """Return the shares of the links that validate, and that test."""
    _, valid, test = asked.link_shares or (0, _USUAL_SHARE, _USUAL_SHARE)
    if folds := asked.link_folds:
        if folds > count:
            raise InputError(f"There are {count:,} links: too few for {folds:,} folds.")
        test = 1 / folds
    if count >= _FEWEST_LINKS and count * (1 - valid - test) < _FEWEST_LINKS // 4:
        raise InputError("--shares leaves too few links to train on. Raise the first share.")
    return valid, test


def _earliest_times(data: GraphData, links: LinkSet) -> Array | None:
    """Return each link's. One without a time counts as the earliest of all."""
    if (times := data.link_times()) is None:
        return None
    earliest = np.full(len(links), np.nan)
    np.fmin.at(earliest, links.places_of(data.adjacency.ends()), times)
    return np.where(np.isnan(earliest), np.nanmin(earliest), earliest)


def _split_by_rank(links: LinkSet, asked: Choices, times: Array | None) -> Array:
    """Return the split of a checkpoint or study of format 1."""
    usual = min(_USUAL_SHARE, MOST_SCORED / len(links))
    _, *shares = asked.link_shares or (0, usual, usual)
    valid, test = (max(round(share * len(links)), 1) for share in shares)
    order = np.roll(links.hashes(links.directed).argsort(), (asked.link_fold or 0) * test)
    if times is not None:
        order = order[times[order].argsort(kind="stable")]
    splits = np.full(len(links), TRAIN, np.int8)
    splits[order[-test - valid :]] = VALID
    splits[order[-test:]] = TEST
    return splits


def training_links(
    data: GraphData, schema: Schema, links: LinkSet, cuts: Sequence[float] | None
) -> LinkSet:
    """Return some links with their weights and columns as of the last time of training."""
    if not cuts or (links.weights is None and links.columns is None) or schema.earlier_rules:
        return links
    early = link_set(with_edges_until(data, cuts[0]), schema)
    early = early.where(early.keys.searchsorted(links.keys))
    return replace(links, weights=early.weights, columns=early.columns)
