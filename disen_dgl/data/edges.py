"""Cleans a graph's edges: the one place where repeats and self-loops go."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.raw import RawGraph
from disen_dgl.errors import InputError


@dataclass(frozen=True, eq=False)
class Edges:
    """``ends`` has sources and targets as two sorted rows. ``notes`` say what was changed."""

    ends: NDArray[np.int64]
    weights: NDArray[np.float64] | None
    self_loops: int
    duplicates: int
    notes: tuple[str, ...]


def clean_edges(raw: RawGraph, directed: bool) -> Edges:
    nodes, loops = len(raw.ids), raw.sources == raw.targets
    listed = raw.sources.astype(np.int64) * nodes + raw.targets
    keys, weights = _merged(listed, raw.weights, np.add)
    duplicates, self_loops = len(listed) - len(keys), len(np.unique(raw.sources[loops]))
    if self_loops:
        kept = keys % (nodes + 1) != 0
        keys, weights = keys[kept], None if weights is None else weights[kept]
    if weights is not None and not np.isfinite(weights).all():
        raise InputError(f"{raw.origin}: the weights of a repeated edge add up to infinity.")

    added = ", adding up their weights" * (weights is not None)
    notes = [f"Merged {duplicates:,} repeated edge(s){added}."] * bool(duplicates)
    notes += [f"Dropped the self-loops of {self_loops:,} node(s)."] * bool(self_loops)
    if not directed:
        listed_weight = 0 if weights is None else weights.sum()
        one_way = len(keys)
        keys, weights = _both_ways(keys, weights, nodes)
        one_way = len(keys) - one_way
        # A file that lists each edge once, or each edge twice, is plainly undirected.
        if 0 < one_way < len(keys) // 2 and not raw.undirected:
            notes.append(f"{one_way:,} edge(s) are listed one way only, and now go both ways.")
        if weights is not None and not one_way and not np.isclose(weights.sum(), listed_weight):
            notes.append("Where an edge's two directions differ in weight, the larger counts.")
    return Edges(_ends(keys, nodes), weights, self_loops, duplicates, tuple(notes))


def both_ways(ends: NDArray[Any], nodes: int) -> NDArray[np.int64]:
    return _ends(_both_ways(ends[0] * nodes + ends[1], None, nodes)[0], nodes)


def typical_weight(weights: NDArray[Any]) -> float:
    return float(np.median(weights[weights > 0])) if weights.any() else 1.0


def scaled_weights(weights: NDArray[Any], typical: float) -> NDArray[np.float32]:
    """A typical edge counts as much as a node itself, and one 1,000 times heavier, 10 times."""
    return np.asarray(np.log2(1 + weights / typical), np.float32)


def _both_ways(keys: NDArray[Any], weights: Any, nodes: int) -> tuple[NDArray[Any], Any]:
    """An edge listed once each way is no repeat, so those weights do not add up."""
    sources, targets = np.divmod(keys, nodes)
    doubled = None if weights is None else np.tile(weights, 2)
    return _merged(np.concatenate([keys, targets * nodes + sources]), doubled, np.maximum)


def _merged(keys: NDArray[Any], weights: Any, combine: np.ufunc) -> tuple[NDArray[Any], Any]:
    if weights is None:
        keys = np.sort(keys)
    else:
        order = keys.argsort()
        keys, weights = keys[order], weights[order]
    first = np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return keys[first], None if weights is None else combine.reduceat(weights, first.nonzero()[0])


def _ends(keys: NDArray[Any], nodes: int) -> NDArray[np.int64]:
    ends = np.empty((2, len(keys)), np.int64)
    np.divmod(keys, nodes, out=(ends[0], ends[1]))
    return ends
