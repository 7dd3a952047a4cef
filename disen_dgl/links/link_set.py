"""A graph's links as plain arrays, from which some are quickly hidden."""

import functools
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from disen_dgl.data.arrays import selection_matrix
from disen_dgl.data.container import GraphData
from disen_dgl.data.features.schema import Schema, relations_of
from disen_dgl.data.link_hints import link_hashes, link_keys
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.graph_ops import Array as Array

Pairs: TypeAlias = NDArray[np.int64]  # node numbers, as two rows

OUTGOING, INCOMING = 1, 2  # the bits of an entry's direction
_MOST_COLUMNS = 16
_CYCLES_TO_JUDGE = 10  # so many are all of even length by chance in one graph of a thousand


@dataclass(frozen=True, eq=False)
class LinkSet:
    """Each linked pair once, whatever its relations. If undirected, the smaller node is first.

    Attributes:
        keys: The links' ``link_keys``, sorted.
        weights: One for each link, or None.
        node_types: Each node's type as a number, or its side in a two-sided graph.
        node_hashes: Of the ids, so that nothing depends on the order of a file's rows.
        columns: What the edge table says of each link, as a few features, or None.
    """

    keys: Array
    weights: Array | None
    directed: bool
    node_types: Array
    node_hashes: Array
    columns: Array | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nodes(self) -> int:
        return len(self.node_types)

    @property
    def pairs(self) -> Pairs:
        return self.pairs_of(self.keys)

    def pairs_of(self, keys: Array) -> Pairs:
        return np.stack(np.divmod(keys, self.nodes))

    def keys_of(self, pairs: Array) -> Array:
        return link_keys(pairs[0], pairs[1], self.nodes, self.directed)

    def places_of(self, pairs: Array) -> Array:
        """Return each pair's place among the links. That of an unlinked pair means nothing."""
        return np.asarray(self.keys.searchsorted(self.keys_of(pairs)).clip(max=len(self) - 1))

    def has(self, pairs: Array) -> Array:
        keys = self.keys_of(pairs)
        if not len(self):
            return np.zeros(len(keys), bool)
        return np.asarray(self.keys[self.keys.searchsorted(keys).clip(max=len(self) - 1)] == keys)

    def where(self, kept: Array) -> "LinkSet":
        weights, columns = (
            None if each is None else each[kept] for each in (self.weights, self.columns)
        )
        return replace(self, keys=self.keys[kept], weights=weights, columns=columns)

    def among(self, kept: Array) -> "LinkSet":
        """Return the links between the nodes of a mask, which are numbered anew."""
        inside = self.where(np.logical_and(*kept[self.pairs]))
        sources, targets = (kept.cumsum() - 1)[inside.pairs]
        return replace(
            inside,
            keys=link_keys(sources, targets, int(kept.sum()), self.directed),
            node_types=self.node_types[kept],
            node_hashes=self.node_hashes[kept],
        )

    def hashes(self, directed: bool = False) -> Array:
        """Return a number for each link that depends only on the ids of its ends."""
        return link_hashes(self.node_hashes[self.pairs], directed).view(np.int64)

    @functools.cached_property
    def neighbours(self) -> sparse.csr_array:
        """A row of sorted entries for each node, with each link at both ends, and its direction."""
        ones = np.ones(len(self), np.int8)
        return self._at_both_ends(OUTGOING * ones, INCOMING * ones)

    def matrix(self, entries: Array | None = None) -> sparse.csr_array:
        """Return ``neighbours`` with other entries, by default ones."""
        pattern = self.neighbours
        entries = np.ones(pattern.nnz, np.float32) if entries is None else entries
        return sparse.csr_array((entries, pattern.indices, pattern.indptr), pattern.shape)

    def random_signs(self, width: int) -> Array:
        """Return up to 64 signs for each node, from its id, so they stay as the graph changes."""
        bits = np.unpackbits(self.node_hashes.view(np.uint8).reshape(-1, 8), axis=1, count=width)
        return 2 * bits.astype(np.float32) - 1

    @functools.cached_property
    def entry_weights(self) -> Array:
        """The weight of each entry of ``neighbours``. The two directions of a link add up."""
        if self.weights is None:
            return np.ones(self.neighbours.nnz, np.float32)
        positive = self.weights.clip(min=1e-6)  # SciPy would drop a zero
        return np.asarray(self._at_both_ends(positive, positive).data)

    @functools.cached_property
    def entry_columns(self) -> Array:
        """The ``columns`` of each entry of ``neighbours``. Two directions have their mean."""
        if self.columns is None:
            return np.empty((self.neighbours.nnz, 0), np.float32)
        keys = link_keys(self.owners, self.neighbours.indices, self.nodes, directed=True)
        sums = np.zeros((len(keys), self.columns.shape[1]), np.float32)
        for first, second in (self.pairs, self.pairs[::-1]):
            sums[keys.searchsorted(link_keys(first, second, self.nodes, directed=True))] += (
                self.columns
            )
        both = (self.neighbours.data == OUTGOING | INCOMING).astype(np.float32)
        return np.asarray(sums / (1 + both[:, None]))

    @functools.cached_property
    def degrees(self) -> Array:
        return np.asarray(np.diff(self.neighbours.indptr))

    @functools.cached_property
    def owners(self) -> Array:
        """The node in whose row each entry of ``neighbours`` is."""
        return np.repeat(np.arange(self.nodes, dtype=np.int32), self.degrees)

    @functools.cached_property
    def type_densities(self) -> Array:
        """For each two node types, about the share of their pairs that are linked."""
        kinds = int(self.node_types.max()) + 1
        types = self.node_types[self.pairs].astype(int)
        counts = np.bincount(types[0] * kinds + types[1], minlength=kinds**2).reshape(kinds, -1)
        sizes = np.bincount(self.node_types).clip(1)
        either_way = counts if self.directed else counts + counts.T
        return np.asarray(either_way.clip(1) / np.outer(sizes, sizes))

    def colouring(self) -> Array | None:
        """Return a side for each node so that every link crosses, if that is no accident."""
        doubled = sparse.bmat([[None, self.neighbours], [self.neighbours, None]])
        count, labels = connected_components(doubled, directed=False)
        own, mirrored = labels.reshape(2, -1)
        cycles = self.neighbours.nnz // 2 - self.nodes + count // 2
        if (own == mirrored).any() or cycles < _CYCLES_TO_JUDGE:
            return None
        return np.asarray(own > mirrored)  # the first node of each component is on one side

    def _at_both_ends(self, forward: Array, backward: Array) -> sparse.csr_array:
        sources, targets = self.pairs.astype(np.int32)
        shape = (self.nodes, self.nodes)
        return sparse.csr_array((forward, (sources, targets)), shape) + sparse.csr_array(
            (backward, (targets, sources)), shape
        )


def link_set(data: GraphData, schema: Schema) -> LinkSet:
    """Return a graph's links, as a model with this schema reads them."""
    nodes = np.arange(len(data.ids))
    node_types = np.zeros(len(nodes), np.int8)
    if data.types:
        node_types = pd.Index(list(schema.encodings)).get_indexer(data.types.names_of(nodes))
    hashes = id_hashes(data.node_keys)
    links = LinkSet(nodes[:0], None, schema.directed, node_types, hashes)
    keys, first = np.unique(links.keys_of(data.adjacency.ends()), return_index=True)
    links = replace(links, keys=keys)
    if width := link_columns_of(schema):
        columns = np.zeros((len(keys), width), np.float32)
        if pairs := data.provenance.pair_features:
            columns = (pairs.of(keys) @ _mixing(schema.edges.are_numbers, width)).toarray()
        links = replace(links, columns=columns)
    # A typed graph's weights are shares of a node's links, which would betray a hidden one.
    if schema.typed or not schema.weighted:
        return links
    given = data.edge_weight
    weights = np.ones(len(keys), np.float32) if given is None else given.numpy()[first]
    return replace(links, weights=weights)


def linked_pairs(data: GraphData) -> LinkSet:
    """Return a graph's links without their directions, weights, columns or the nodes' types."""
    first, second = undirected(data.adjacency).ends()
    keys = link_keys(first, second, len(data.ids), directed=True)[first < second]
    return LinkSet(keys, None, False, np.zeros(len(data.ids), np.int8), id_hashes(data.node_keys))


def link_columns_of(schema: Schema) -> int:
    return min(schema.edges.width, _MOST_COLUMNS)


def _mixing(are_numbers: Array, width: int) -> sparse.csr_array:
    """Return a matrix from edge features to at most ``width``, which many kinds take in turn."""
    numbers = min(int(are_numbers.sum()), width - min(int((~are_numbers).sum()), width // 2))
    of_numbers = (are_numbers.cumsum() - 1) % max(numbers, 1)
    of_others = numbers + ((~are_numbers).cumsum() - 1) % max(width - numbers, 1)
    return selection_matrix(np.where(are_numbers, of_numbers, of_others), width)


def allowed_types(schema: Schema) -> Array:
    """Return whether each node type has a relation to each."""
    linked = {(each.source, each.target) for each in relations_of(schema.rules)}
    return np.array([[(a, b) in linked for b in schema.encodings] for a in schema.encodings])
