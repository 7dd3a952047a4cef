"""Cleans a graph's edges: the one place where repeats and self-loops go."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.adjacency import Adjacency, adjacency_from_ends, id_type
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.errors import InputError


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge ids follow (source, target). ``notes`` say what was changed."""

    adjacency: Adjacency
    weights: NDArray[np.float64] | None
    self_loops: int
    duplicates: int
    notes: tuple[str, ...]


def clean_edges(raw: ParsedGraph, directed: bool) -> Edges:
    nodes, loops = len(raw.ids), raw.sources == raw.targets
    keys, weights = merged(raw.sources.astype(np.int64) * nodes + raw.targets, raw.weights, np.add)
    duplicates, self_loops = len(raw.sources) - len(keys), len(np.unique(raw.sources[loops]))
    if self_loops:
        kept = keys % (nodes + 1) != 0
        keys, weights = keys[kept], None if weights is None else weights[kept]
    if weights is not None and not np.isfinite(weights).all():
        raise InputError(f"{raw.origin}: the weights of a repeated edge add up to infinity.")

    added = ", adding up their weights" * (weights is not None)
    notes = [f"Merged {duplicates:,} repeated edge(s){added}."] * bool(duplicates)
    notes += [f"Dropped the self-loops of {self_loops:,} node(s)."] * bool(self_loops)
    if not directed:
        listed_keys, listed_weights = keys, weights
        keys, weights = _both_ways(keys, weights, nodes)
        one_way = len(keys) - len(listed_keys)
        # A file that lists each edge once, or each edge twice, is plainly undirected.
        if 0 < one_way < len(keys) // 2 and not raw.undirected:
            notes.append(f"{one_way:,} edge(s) are listed one way only, and now go both ways.")
        if weights is not None and (weights[keys.searchsorted(listed_keys)] > listed_weights).any():
            notes.append("Where an edge's two directions differ in weight, the larger counts.")
    adjacency = (
        adjacency_from_ends(*np.divmod(keys, nodes), nodes) if directed else _mirrored(keys, nodes)
    )
    return Edges(adjacency, weights, self_loops, duplicates, tuple(notes))


def undirected(adjacency: Adjacency) -> Adjacency:
    """Each linked pair both ways, once, and sorted."""
    if adjacency.edge_ids is None:
        return adjacency
    (sources, targets), nodes = adjacency.ends(), adjacency.num_nodes
    return _mirrored(_both_ways(sources * nodes + targets, None, nodes)[0], nodes)


def typical_weight(weights: NDArray[Any]) -> float:
    return float(np.median(weights[weights > 0])) if weights.any() else 1.0


def scaled_weights(weights: NDArray[Any], typical: float) -> NDArray[np.float32]:
    """A typical edge counts as much as a node itself, and one 1,000 times heavier, 10 times."""
    return np.asarray(np.log2(1 + weights / typical), np.float32)


def _both_ways(keys: NDArray[Any], weights: Any, nodes: int) -> tuple[NDArray[Any], Any]:
    """An edge listed once each way is no repeat, so those weights do not add up."""
    both = np.empty((2, len(keys)), np.int64)
    np.divmod(keys, nodes, out=(both[0], both[1]))  # in place: these are the largest arrays
    both[1] *= nodes
    both[1] += both[0]
    both[0] = keys
    return merged(both.ravel(), None if weights is None else np.tile(weights, 2), np.maximum)


def merged(keys: NDArray[Any], weights: Any, combine: np.ufunc) -> tuple[NDArray[Any], Any]:
    """It may sort ``keys`` in place."""
    if weights is None:
        keys.sort()
    else:
        order = keys.argsort()
        keys, weights = keys[order], weights[order]
    first = np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return keys[first], None if weights is None else combine.reduceat(weights, first.nonzero()[0])


def _mirrored(keys: NDArray[Any], nodes: int) -> Adjacency:
    """A symmetric graph's out-edges are its in-edges."""
    others = np.empty(len(keys), id_type(nodes, len(keys)))
    np.remainder(keys, nodes, out=others, casting="unsafe")
    return Adjacency(keys.searchsorted(np.arange(nodes + 1) * nodes).astype(others.dtype), others)
