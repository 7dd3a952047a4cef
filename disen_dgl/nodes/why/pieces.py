"""A piece of a graph as plain arrays, which are quick to copy and change, and how one is cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.adjacency import adjacency_from_ends
from disen_dgl.data.container import SPLIT_FIELDS, GraphData, with_fields
from disen_dgl.data.features.edge_columns import PairFeatures
from disen_dgl.data.link_hints import Hints, link_keys
from disen_dgl.data.parsed_graph import UNLABELLED
from disen_dgl.data.tensors import array_of
from disen_dgl.data.types import TYPE_MARK

Array: TypeAlias = NDArray[Any]

_EDGES_A_ROW, _FEATURES_A_ROW = 16, 200  # so many take a model about as long as one node
_SAMPLED_PAIRS = 2000
_GOES_ON = 0.7  # the chance that a walk takes another step
_ENOUGH_STEPS = 5  # to rank the nodes, where not all can be kept
_WALKED_EDGES = 10  # in a step, for each row of the piece


@dataclass(frozen=True, eq=False)
class Piece:
    """Nodes of ``data`` and edges among them. A node may occur several times.

    Attributes:
        nodes, edges: Their numbers in ``data``.
        ends: The edges' sources and destinations, as places in ``nodes``.
        weights, pairs: Each edge's weight and the features of its columns, or None. A typed graph's
            weights are not yet divided among a relation's edges.
    """

    data: GraphData
    nodes: Array
    edges: Array
    ends: Array
    features: Any
    labels: Array
    weights: Any
    pairs: Any

    @classmethod
    def of(cls, data: GraphData, nodes: Array) -> "Piece":
        """Return some distinct nodes, in their order, with all the edges among them."""
        adjacency, count = data.adjacency, len(data.ids)
        places = np.full(count, -1)
        places[nodes] = np.arange(len(nodes))
        owners, entries = _runs(adjacency.starts, nodes)
        sources = adjacency.sources[entries]
        edges = entries if adjacency.edge_ids is None else adjacency.edge_ids[entries]
        weights, pairs = array_of(data, "edge_weight"), data.provenance.pair_features
        if weights is not None:
            weights = weights[edges] * _group_sizes(data, edges, owners)
        inside = places[sources] >= 0
        ends = np.stack([places[sources[inside]], owners[inside]])
        return cls(
            data,
            nodes,
            edges[inside],
            ends,
            array_of(data, "features")[nodes],
            array_of(data, "labels")[nodes],
            None if weights is None else weights[inside],
            pairs and pairs.of(link_keys(nodes[ends[0]], nodes[ends[1]], count, data.directed)),
        )

    def take(self, nodes: Array | slice, edges: Array, ends: Array) -> "Piece":
        """Return some of its nodes and edges, by their places, with new ends."""
        return Piece(
            self.data,
            self.nodes[nodes],
            self.edges[edges],
            ends,
            self.features[nodes],
            self.labels[nodes],
            None if self.weights is None else self.weights[edges],
            None if self.pairs is None else self.pairs[edges],
        )

    def among(self, nodes: Array) -> "Piece":
        """Return some of its nodes, in their order, with the edges among them."""
        places = np.full(len(self.nodes), -1)
        places[nodes] = np.arange(len(nodes))
        edges = np.flatnonzero((places[self.ends] >= 0).all(0))
        return self.take(nodes, edges, places[self.ends[:, edges]])

    def copies(self, count: int) -> "Piece":
        """Return so many of it, side by side and not linked."""
        size, edges = len(self.nodes), len(self.edges)
        ends = np.tile(self.ends, count) + size * np.arange(count).repeat(edges)
        return self.take(np.tile(np.arange(size), count), np.tile(np.arange(edges), count), ends)

    def without_edges(self, gone: Array) -> "Piece":
        """Return it without the edges of a mask. Features that are adjacency rows lose them too."""
        if not gone.any():
            return self
        left = self.take(slice(None), np.flatnonzero(~gone), self.ends[:, ~gone])
        ends = np.hstack([self.ends[:, gone], self.ends[::-1, gone]])
        links, places, values = self.link_features(ends)
        return left.plus(ends[0, links], places, -values)

    def with_usual_links(self, edges: Array) -> "Piece":
        """Return it with the most typical weight and columns on the edges of a mask."""
        if not edges.any():
            return self
        weights, pairs = self.weights, self.pairs
        if pairs is not None and (known := self.data.provenance.pair_features):
            # A real link's, since no model has seen the mean of several kinds.
            some = known.values[:: known.values.shape[0] // _SAMPLED_PAIRS + 1]
            usual = some[[np.argmin(some.power(2).sum(1) - 2 * (some @ some.mean(0)))]]
            rows = np.where(edges, len(edges), np.arange(len(edges)))
            pairs = sparse.csr_array(sparse.vstack([pairs, usual]))[rows]
        return replace(
            self, pairs=pairs, weights=None if weights is None else np.where(edges, 1, weights)
        )

    def plus(self, nodes: Array, places: Array, steps: Array) -> "Piece":
        """Return it with steps added to some nodes' features."""
        if not len(steps):
            return self
        change = sparse.csr_array((steps.astype(np.float32), (nodes, places)), self.features.shape)
        return replace(self, features=self.features + change)

    def without_labels(self, nodes: Array) -> "Piece":
        labels = self.labels.copy()
        labels[nodes] = {"f": np.nan, "b": False}.get(labels.dtype.kind, UNLABELLED)
        return replace(self, labels=labels)

    def costs(self) -> Array:
        """Return how long a model takes for its first node, its first two and so on, in rows."""
        edges = np.bincount(self.ends.max(0), minlength=len(self.nodes))
        return np.asarray(np.cumsum(_row_cost(self.features) + edges / _EDGES_A_ROW))

    def graph(self) -> tuple[GraphData, Array]:
        """Return it as a model takes a graph, and each node's number in that."""
        data, count = self.data, len(self.nodes)
        order = self.nodes.argsort(kind="stable") if data.types else np.arange(count)
        numbers = order.argsort()
        sources, destinations = numbers[self.ends]
        types, weights, pairs = data.types, self.weights, None
        if types:  # each type's nodes are consecutive
            bounds = {
                name: self.nodes[order].searchsorted([own.start, own.stop]).tolist()
                for name, own in types.nodes.items()
            }
            relations = array_of(types, "edge_relations")[self.edges]
            ranges = {name: range(*own) for name, own in bounds.items()}
            types = replace(types, nodes=ranges, edge_relations=relations)
        if weights is not None:
            weights = (weights / _group_sizes(data, self.edges, destinations)).astype(np.float32)
        if self.pairs is not None:
            keys = link_keys(sources, destinations, count, data.directed)
            keys, firsts = np.unique(keys, return_index=True)
            pairs = PairFeatures(keys, self.pairs[firsts])
        graph = with_fields(
            data,
            ids=data.ids[self.nodes[order]],
            adjacency=adjacency_from_ends(sources, destinations, count),
            features=self.features[order] if types else self.features,
            labels=self.labels[order],
            edge_weight=weights,
            types=types,
            provenance=replace(data.provenance, weights=None, hints=Hints(), pair_features=pairs),
            **dict.fromkeys(SPLIT_FIELDS, np.empty(0, np.int64)),
        )
        return graph, numbers

    def link_features(self, ends: Array) -> tuple[Array, Array, Array]:
        """Find the features, of adjacency rows, which say that a source is linked to a destination.

        Return which of the ends each belongs to, its place and its value.
        """
        schema, found = self.data.schema, list[tuple[int, int, float]]()
        for kind, span in schema.feature_columns().items():
            if known := schema.encodings[kind].neighbours:
                first, rows = span.stop - len(known), np.unique(ends[0])
                cells = sparse.coo_array(self.features[rows][:, first : span.stop])
                links = zip(ends[0].tolist(), _keys(self.data, self.nodes[ends[1]]), strict=True)
                asked = {link: number for number, link in enumerate(links)}
                entries = zip(rows[cells.row].tolist(), cells.col.tolist(), cells.data, strict=True)
                for row, place, value in entries:
                    if (number := asked.get((row, known[place]))) is not None:
                        found.append((number, first + place, value))
        numbers, places, values = np.reshape(found, (-1, 3)).T
        return numbers.astype(int), places.astype(int), values


class Cutter:
    """Cuts pieces out of one graph, in a time that does not depend on its size."""

    def __init__(self, data: GraphData, hops: int) -> None:
        self._data, self._steps = data, hops + 1  # one more gives the last nodes their degrees
        self._starts, self._others = data.adjacency.starts, data.adjacency.sources
        if data.directed:
            links = data.adjacency.matrix(bool)
            links = links + links.T
            self._starts, self._others = links.indptr, links.indices
        edges = data.num_edges / _EDGES_A_ROW
        self.whole_cost = len(data.ids) * _row_cost(array_of(data, "features")) + edges

    def neighbours(self, node: int) -> Array:
        return np.unique(self._others[self._starts[node] : self._starts[node + 1]])

    def around(self, seeds: Array, rows: float) -> tuple[Piece, bool]:
        """Return a piece that costs so many rows, and whether it has all that the seeds depend on.

        The seeds come first, then their neighbours, and then the others by personalised PageRank.
        """
        nodes, mass, whole = seeds, np.ones(len(seeds)), True
        visits: list[tuple[Array, Array]] = []
        for step in range(self._steps):
            degrees = self._starts[nodes + 1] - self._starts[nodes]
            shares = _GOES_ON * mass / degrees.clip(1)
            order = np.argsort(-shares, kind="stable")
            walked = order[degrees[order].cumsum() <= (_WALKED_EDGES * rows if step else np.inf)]
            whole &= len(walked) == len(nodes)
            if not whole and step >= _ENOUGH_STEPS:
                break
            owners, entries = _runs(self._starts, nodes[walked])
            nodes, mass = _totals(self._others[entries], shares[walked][owners])
            visits.append((nodes, mass if step else mass + len(seeds) * self._steps))
        nodes, mass = _totals(*map(np.concatenate, zip(*visits, strict=True)))
        nodes = nodes[np.argsort(-mass, kind="stable")]
        nodes = np.append(seeds, nodes[~np.isin(nodes, seeds)])
        piece = Piece.of(self._data, nodes[: max(int(rows), len(seeds))])
        size = max(int(piece.costs().searchsorted(rows, "right")), len(seeds))
        return piece.among(np.arange(size)), whole and size == len(nodes)


def _keys(data: GraphData, nodes: Array) -> Sequence[str]:
    """Return ``node_keys`` of a few nodes."""
    ids = data.ids[nodes]
    return list(data.types.names_of(nodes) + TYPE_MARK + ids if data.types else ids)


def _runs(starts: Array, nodes: Array) -> tuple[Array, Array]:
    """Return, for each entry of some nodes' lists, its node's place among them, and its own."""
    sizes = starts[nodes + 1] - starts[nodes]
    owners = np.arange(len(nodes)).repeat(sizes)
    return owners, np.arange(len(owners)) + (starts[nodes] - sizes.cumsum() + sizes)[owners]


def _totals(keys: Array, values: Array) -> tuple[Array, Array]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, values, len(distinct))


def _group_sizes(data: GraphData, edges: Array, destinations: Array) -> Any:
    """Return among how many edges each one's weight is divided: those of its relation and node."""
    if not data.types:
        return 1
    relations = array_of(data.types, "edge_relations")[edges]
    groups = destinations * len(data.types.relations) + relations
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return sizes[places]


def _row_cost(features: Any) -> float:
    cells = features.nnz if sparse.issparse(features) else features.size
    return float(1 + cells / features.shape[0] / _FEATURES_A_ROW)
