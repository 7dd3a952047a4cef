"""Describes a pair of nodes by the shape of the graph around it, wherever in the graph it is."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from disen_dgl.links.link_set import Array, LinkSet, Pairs
from disen_dgl.links.paths import common_neighbours

_SKETCH_WIDTH, _SKETCH_STEPS = 32, (2, 4, 10)  # the steps between one table and the next
_PAIRS_AT_ONCE = 200_000


class LinkShapes:
    """Degrees, common neighbours and closeness of a pair, and their means around its ends."""

    def __init__(self, links: LinkSet) -> None:
        self._links, self._degrees = links, links.degrees.clip(1).astype(np.float32)
        matrix = links.neighbours
        ones = np.ones(matrix.nnz, np.float32)
        adjacency = sparse.csr_array((ones, matrix.indices, matrix.indptr), matrix.shape)
        self._sketches = self._spread_signs(adjacency)
        pairs, degrees = links.pairs, self._degrees[:, None]
        closeness = self._closeness(pairs)
        sums = [np.bincount(pairs.ravel(), np.tile(each, 2), links.nodes) for each in closeness.T]
        self._own = np.column_stack([np.log(degrees), np.transpose(sums) / degrees]).astype("f")
        near = adjacency @ self._own / degrees
        far = adjacency @ (adjacency @ near / degrees) / degrees
        components = connected_components(adjacency, directed=False)[1]
        sizes = np.log(np.bincount(components)[components], dtype=np.float32)
        self._around = np.column_stack([near, far, sizes])

    def of(self, pairs: Pairs) -> Array:
        """Return a row for each pair. Unless the graph is directed, its ends' order is ignored."""
        links = self._links
        first, second = self._own[pairs]
        columns = [self._closeness(pairs), self._around[pairs].sum(axis=0)]
        if links.directed:
            columns += [first, second, links.has(pairs[::-1])]
        else:
            order = np.sign(second[:, :1] - first[:, :1])  # the end of lower degree comes first
            mean, half = (first + second) / 2, order * (second - first) / 2
            columns += [mean - half, mean + half]
        if links.weights is not None and len(links):
            places = links.keys.searchsorted(links.keys_of(pairs)).clip(max=len(links) - 1)
            weights = np.where(links.has(pairs), links.weights[places], links.weights.mean())
            columns.append(np.log(weights.clip(1e-6)))
        return np.column_stack(columns).astype(np.float32)

    def _closeness(self, pairs: Pairs) -> Array:
        common, degrees = common_neighbours(self._links, pairs), self._degrees[pairs]
        found = np.empty((pairs.shape[1], 3 + len(self._sketches)), np.float32)
        found[:, :3] = np.column_stack([np.log1p(common), *(common / np.sort(degrees, axis=0))])
        for start in range(0, len(found), _PAIRS_AT_ONCE):
            piece = slice(start, start + _PAIRS_AT_ONCE)
            for place, sketch in enumerate(self._sketches, 3):
                found[piece, place] = np.log(
                    1.001 - np.einsum("pw,pw->p", *sketch[pairs[:, piece]])
                )
        return found

    def _spread_signs(self, adjacency: sparse.csr_array) -> list[Array]:
        """Return random vectors after ever more smoothing, so that nearby nodes' grow alike."""
        hashes = self._links.node_hashes.view(np.uint8).reshape(-1, 8)
        rows = 2 * np.unpackbits(hashes, axis=1, count=_SKETCH_WIDTH).astype(np.float32) - 1
        roots, tables = self._degrees[:, None] ** -0.5, []
        for steps in _SKETCH_STEPS:
            for _ in range(steps):
                rows = (rows + roots * (adjacency @ (roots * rows))) / 2
            tables.append(normalize(rows))
        return tables
