"""What a network that reads edge columns is given: both ways of each edge, and their features."""

import weakref
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.adjacency import adjacency_from_ends
from disen_dgl.data.arrays import selection_matrix
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.features.edge_columns import extremes_by, sums_by
from disen_dgl.data.features.encoding import as_features
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.tensors import array_of, to_tensor

_STATISTICS = 4  # of a number over a node's edges: mean, spread, least and largest
_KNOWN: "weakref.WeakKeyDictionary[GraphData, EdgeInputs]" = weakref.WeakKeyDictionary()


class EdgeInputs(NamedTuple):
    """The tensors are sparse where most values are 0.

    Attributes:
        graph: If it is directed, its edges are followed by their reverses.
        features: By edge id: its columns, its weight and its relation, as far as it has them.
            The reverses have theirs in further columns, and so are told apart.
        summaries: For each node, of its edges' features: counts, and statistics of the numbers.
    """

    graph: GraphData
    features: Any
    summaries: Any


def edge_input_widths(schema: Schema) -> tuple[int, int]:
    """Return those of the features and the summaries. They are 0 if all edges are alike."""
    numbers = _are_numbers(schema)
    ways = 1 + schema.directed
    return ways * len(numbers), ways * (len(numbers) + (_STATISTICS - 1) * int(numbers.sum()))


def edge_inputs(data: GraphData) -> EdgeInputs:
    """Return those of a graph. They are worked out once, for all of its runs."""
    if data not in _KNOWN:
        _KNOWN[data] = _edge_inputs(data)
    return _KNOWN[data]


def with_edges_near(data: GraphData, nodes: NDArray[Any], hops: int) -> GraphData:
    """Return the graph with only the edges at nodes within some hops, if those are few.

    Such nodes' inputs are the same as before, and far quicker to work out than all nodes'.
    """
    ends, near = data.adjacency.ends(), np.zeros(len(data.ids), bool)
    near[nodes] = True
    # A typed edge's weight also depends on the other edges of its destination.
    for _ in range(hops + 1 + bool(data.types)):
        kept = np.flatnonzero(near[ends[0]] | near[ends[1]])
        if 2 * len(kept) >= data.num_edges:
            return data
        near[ends[:, kept]] = True
    weights, types = array_of(data, "edge_weight"), data.types
    return with_fields(
        data,
        adjacency=adjacency_from_ends(ends[0, kept], ends[1, kept], len(data.ids)),
        edge_weight=None if weights is None else weights[kept],
        types=types and replace(types, edge_relations=array_of(types, "edge_relations")[kept]),
    )


def _edge_inputs(data: GraphData) -> EdgeInputs:
    schema = data.schema
    nodes = len(data.ids)
    sources, targets = ends = data.adjacency.ends()
    weights = _weights(data, targets)
    features = _features(data, ends, weights)
    owners = (targets, sources) if schema.directed else (targets,)
    summaries = [
        part for each in owners for part in _summaries(each, nodes, features, _are_numbers(schema))
    ]
    graph = with_fields(data, edge_weight=weights)
    if schema.directed:
        features = sparse.block_diag([features, features], "csr")
        both = adjacency_from_ends(np.append(sources, targets), np.append(targets, sources), nodes)
        weights = None if weights is None else np.tile(weights, 2)
        graph = with_fields(data, adjacency=both, edge_weight=weights, types=None)
    return EdgeInputs(graph, to_tensor(as_features([features])), to_tensor(as_features(summaries)))


def _are_numbers(schema: Schema) -> NDArray[np.bool_]:
    others = len(schema.relations) + schema.directed
    marks = (schema.edges.are_numbers, np.ones(int(schema.weighted), bool), np.zeros(others, bool))
    return np.concatenate(marks)


def _weights(data: GraphData, targets: NDArray[Any]) -> Any:
    """Return the scaled weights. Routing by relation has no need of each relation's equal share."""
    weights = array_of(data, "edge_weight")
    schema = data.schema
    if not data.types or weights is None:
        return weights
    if not schema.weighted:
        return None
    groups = targets * len(schema.relations) + array_of(data.types, "edge_relations")
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return (weights * sizes[places]).astype(np.float32)


def _features(data: GraphData, ends: NDArray[Any], weights: Any) -> sparse.csr_array:
    own = data.provenance
    count = ends.shape[1]
    parts = [sparse.csr_array((count, own.schema.edges.width))]
    if own.pair_features:
        parts = [own.pair_features.of(link_keys(ends[0], ends[1], len(data.ids), data.directed))]
    if own.schema.weighted:  # the typical weight is 1
        parts.append(np.zeros((count, 1)) if weights is None else weights[:, None] - 1)
    if data.types:
        relations = array_of(data.types, "edge_relations")
        parts.append(selection_matrix(relations, len(own.schema.relations)))
    if data.directed:
        parts.append(np.ones((count, 1)))
    return sparse.csr_array(sparse.hstack([*map(sparse.csr_array, parts)], "csr", np.float32))


def _summaries(
    owners: NDArray[Any], nodes: int, features: sparse.csr_array, are_numbers: NDArray[np.bool_]
) -> list[Any]:
    sums = sums_by(owners, nodes, features[:, np.flatnonzero(~are_numbers)])
    counts = sums.sign().multiply(abs(sums).log1p())  # a sentence's vector has negative entries
    numbers = features[:, np.flatnonzero(are_numbers)].toarray()
    degrees = np.bincount(owners, minlength=nodes).clip(1)[:, None]
    means = sums_by(owners, nodes, numbers) / degrees
    spreads = np.sqrt(sums_by(owners, nodes, np.square(numbers - means[owners])) / degrees)
    return [counts, means, spreads, *extremes_by(owners, nodes, numbers)]
