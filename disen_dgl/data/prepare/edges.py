"""Cleans a graph's edges: the one place where repeats and self-loops go."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.adjacency import Adjacency, adjacency_from_ends, id_type
from disen_dgl.data.options import flag_with
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.blocks import kept_in_place, map_blocks
from disen_dgl.errors import InputError

_HUGE = np.finfo(np.float64).max / 2


@dataclass(frozen=True, eq=False)
class Edges:
    """Cleaned edges, sorted by source and then target. ``notes`` say what was changed."""

    adjacency: Adjacency
    weights: NDArray[np.float64] | None
    self_loops: int
    duplicates: int
    notes: tuple[str, ...]


def clean_edges(parsed: ParsedGraph, directed: bool) -> Edges:
    nodes = len(parsed.ids)
    keys, weights, duplicates = distinct_edges(parsed, slice(None))
    self_loops, notes = report_cleaning(parsed, duplicates)
    if not directed:
        listed_keys, listed_weights = keys, weights
        keys, weights = _both_ways(keys, weights, nodes)
        one_way = len(keys) - len(listed_keys)
        # A file that lists each edge once, or each edge twice, is plainly undirected.
        if 0 < one_way < len(keys) // 2 and not parsed.undirected:
            notes.append(f"{one_way:,} edge(s) are listed one way only, and now go both ways.")
        if weights is not None and (weights[keys.searchsorted(listed_keys)] > listed_weights).any():
            notes.append("Where an edge's two directions differ in weight, the larger counts.")
    adjacency = (
        adjacency_from_ends(*np.divmod(keys, nodes), nodes) if directed else _mirrored(keys, nodes)
    )
    return Edges(adjacency, weights, self_loops, duplicates, tuple(notes))


def distinct_edges(parsed: ParsedGraph, rows: Any) -> tuple[NDArray[Any], Any, int]:
    """Return some rows' edges as sorted ``source * nodes + target``, without self-loops.

    With them come their weights, which add up over repeats, and the number of repeats.
    """
    nodes = len(parsed.ids)
    sources = parsed.sources[rows]
    targets = parsed.targets[rows]
    weights = None if parsed.weights is None else parsed.weights[rows]
    with np.errstate(over="ignore"):  # reported below
        keys, weights = merged(sources.astype(np.int64) * nodes + targets, weights, np.add)
    duplicates = len(sources) - len(keys)
    if len(looped := sources[sources == targets]):
        loops = keys.searchsorted(np.unique(looped).astype(np.int64) * (nodes + 1))
        kept = np.ones(len(keys), bool)
        kept[loops] = False
        keys = kept_in_place(keys, kept)
        weights = None if weights is None else weights[kept]
    if weights is not None and not np.isfinite(weights).all():
        raise InputError(
            f"{parsed.origin}: the weights of a repeated edge add up to more than a number can "
            f"hold. Scale them down, or {_without_weights(parsed)}."
        )
    return keys, weights, duplicates


def check_weights(parsed: ParsedGraph) -> None:
    if parsed.weights is not None and len(parsed.weights) and not parsed.weights.any():
        raise InputError(
            f"{parsed.origin}: every weight is 0, so no edge would count. Mend them, or "
            f"{_without_weights(parsed)}."
        )


def _without_weights(parsed: ParsedGraph) -> str:
    return f"go without weights: {flag_with('ignore', parsed.choices.weight or 'weight')}"


def report_cleaning(parsed: ParsedGraph, duplicates: int) -> tuple[int, list[str]]:
    """Return how many nodes have self-loops, and notes on those and on the repeats."""
    self_loops = len(np.unique(parsed.sources[parsed.sources == parsed.targets]))
    notes = []
    if duplicates:
        added = "" if parsed.weights is None else ", adding up their weights"
        notes.append(f"Merged {duplicates:,} repeated edge(s){added}.")
    if self_loops:
        notes.append(f"Dropped the self-loops of {self_loops:,} node(s).")
    return self_loops, notes


def undirected(adjacency: Adjacency) -> Adjacency:
    """Return each linked pair once in each direction, sorted."""
    if adjacency.edge_ids is None:
        return adjacency
    sources, targets = adjacency.ends()
    nodes = adjacency.num_nodes
    return _mirrored(_both_ways(sources * nodes + targets, None, nodes)[0], nodes)


def typical_weight(weights: NDArray[Any]) -> float:
    """Return the median of the weights above 0."""
    positive = weights[weights > 0]
    if positive.max(initial=0) > _HUGE:  # the mean of the middle two would overflow
        return float(np.median(positive / 2) * 2)
    return float(np.median(positive)) if len(positive) else 1.0


def scaled_weights(weights: NDArray[Any], typical: float) -> NDArray[np.float32]:
    """Scale weights for a model: the typical one to 1, and 1,000 times that to 10."""
    with np.errstate(over="ignore"):
        scaled = np.log2(1 + weights / typical)
    overflowed = np.isinf(scaled)
    scaled[overflowed] = np.log2(weights[overflowed]) - np.log2(typical)
    return np.asarray(scaled, np.float32)


def _both_ways(keys: NDArray[Any], weights: Any, nodes: int) -> tuple[NDArray[Any], Any]:
    """Add each edge's reverse. Where both were listed, the larger weight counts."""
    both = np.empty((2, len(keys)), np.int64)

    def fill(block: slice) -> None:
        sources = keys[block] // nodes
        both[0, block] = keys[block]
        both[1, block] = (keys[block] - sources * nodes) * nodes + sources

    map_blocks(fill, len(keys))
    return merged(both.ravel(), None if weights is None else np.tile(weights, 2), np.maximum)


def merged(keys: NDArray[Any], weights: Any, combine: np.ufunc) -> tuple[NDArray[Any], Any]:
    """Return the distinct keys, sorted, with their weights combined. ``keys`` is overwritten."""
    if weights is None:
        keys.sort()
    else:
        order = keys.argsort()
        keys = keys[order]
        weights = weights[order]
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    combined = None if weights is None else combine.reduceat(weights, first.nonzero()[0])
    return kept_in_place(keys, first), combined


def _mirrored(keys: NDArray[Any], nodes: int) -> Adjacency:
    """Return a symmetric graph's adjacency, whose in-edges are its sorted out-edges."""
    others = np.empty(len(keys), id_type(nodes, len(keys)))

    def fill(block: slice) -> None:  # NumPy's // is several times faster than its %
        others[block] = keys[block] - keys[block] // nodes * nodes

    map_blocks(fill, len(keys))
    return Adjacency(keys.searchsorted(np.arange(nodes + 1) * nodes).astype(others.dtype), others)
