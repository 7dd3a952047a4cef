"""What a few example links say about the relation of any pair of nodes.

Each relation is a channel. It is spread from its examples by personalised PageRank, first along
all links, and then along those that this routes to it. Beside that, a pair is compared with the
examples by the graph's shape around it, and by its ends' features.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, normalize

from disen_dgl.data.link_hints import EdgeExamples
from disen_dgl.graph_ops import common_neighbours, normalized_adjacency, spread
from disen_dgl.io.progress import with_progress
from disen_dgl.links.link_set import Array, LinkSet, Pairs

MEASURES = 23  # of each relation
_NEAR, _FAR, _STEPS = 0.5, 0.15, 20  # PageRank's two restart probabilities, and its steps
_LEAST_WEIGHT = 0.02  # of a link, for a relation that it is not routed to
_MOST_COMPARED = 1500  # examples, beyond which a pair is compared with a sample
_SKETCH_WIDTH, _SKETCH_STEPS = 32, (2, 6, 16)
_FLOATS_AT_ONCE, _PAIRS_AT_ONCE = 16_000_000, 200_000

Describe = Callable[[Pairs], Array]


class ExampleMeasures:
    """The measures of any pair's relations, in one graph with some examples.

    Args:
        views: Two ways to describe pairs by rows: by the graph's shape, and by features.
        routed: If false, every relation is spread along all links both times.
    """

    def __init__(
        self, links: LinkSet, views: Sequence[Describe], examples: EdgeExamples, routed: bool
    ) -> None:
        self._links = links
        count = len(examples.names)
        sizes = np.bincount(examples.codes, minlength=count)
        starts = np.zeros((links.nodes, count), np.float32)
        np.add.at(starts, (examples.ends, examples.codes), 0.5 / sizes[examples.codes])
        near, far = (self._page_rank(links.entry_weights, starts, each) for each in (_NEAR, _FAR))
        again = self._routed(_shares(far, 0.001), starts) if routed else far
        # With the higher floor, a node that is far from all examples favours no relation.
        self._shares = [_shares(each, 0.001) for each in (far, near, again)] + [_shares(near, 0.3)]
        self._touched = starts > 0
        self._log_prior = np.log((sizes + 1) / (sizes + 1).sum())
        self._comparisons = [_Comparison(view, examples) for view in views]

    def of(self, pairs: Pairs) -> Iterator[Array]:
        """Yield (pairs, relations, MEASURES) in pieces."""
        width = max(MEASURES * len(self._log_prior), *(each.size for each in self._comparisons))
        size = _FLOATS_AT_ONCE // width
        for start in with_progress(range(0, pairs.shape[1], size), "Judging the links, part"):
            some = pairs[:, start : start + size]
            measures = []
            for shares in self._shares:
                ends = shares[some]
                logs, both = np.log(ends), ends.prod(axis=0)
                measures += [logs.mean(axis=0), logs.min(axis=0), ends.mean(axis=0)]
                measures.append(both / both.sum(axis=1, keepdims=True))
            touched = self._touched[some]
            measures += [touched.all(axis=0), touched.any(axis=0), self._log_prior]
            measures += [scores for each in self._comparisons for scores in each.scores(some)]
            found = np.stack(np.broadcast_arrays(*measures), axis=2, dtype=np.float32)
            yield found - found.mean(axis=1, keepdims=True)

    def _routed(self, shares: Array, starts: Array) -> Array:
        links = self._links
        by_relation = np.ascontiguousarray(shares.T)

        def both(own: Array) -> Array:
            return np.asarray(own[links.owners] * own[links.neighbours.indices])

        total = sum(map(both, by_relation))
        found = []
        for own, start in zip(by_relation, starts.T, strict=True):
            weights = links.entry_weights * (both(own) / total + _LEAST_WEIGHT)
            found.append(self._page_rank(weights, start[:, None], _FAR))
        return np.hstack(found)

    def _page_rank(self, weights: Array, starts: Array, restart: float) -> Array:
        """Return it over what a walk from anywhere gives, so that 1 is usual at any degree."""
        degrees = self._links.matrix(weights).sum(axis=1).clip(1e-9)
        walk = self._links.matrix(weights / degrees[self._links.neighbours.indices])
        (found,) = spread(walk, starts, [min(_STEPS, round(4 / restart))], restart)
        return np.asarray(found / degrees[:, None] * degrees.sum())


class _Comparison:
    """Kernel ridge regression from a description of pairs to their relation, at two widths."""

    def __init__(self, view: Describe, examples: EdgeExamples) -> None:
        chosen = slice(None, None, -(-len(examples.codes) // _MOST_COMPARED))
        rows, codes = view(examples.ends[:, chosen]), examples.codes[chosen]
        self._view = view
        self._relations = len(examples.names)
        self.size = len(codes) if rows.size else 0
        if self.size:
            self._scaler = StandardScaler().fit(rows)
            self._rows = self._scaler.transform(rows)
            targets = np.eye(self._relations)[codes]
            self._duals = [
                linalg.solve(kernel + np.eye(self.size), targets - targets.mean(axis=0)).astype("f")
                for kernel in self._kernels(rows)
            ]

    def scores(self, pairs: Pairs) -> list[Array]:
        if not self.size:
            return [np.zeros(self._relations)] * 2
        kernels = self._kernels(self._view(pairs))
        return [kernel @ duals for kernel, duals in zip(kernels, self._duals, strict=True)]

    def _kernels(self, rows: Array) -> tuple[Array, Array]:
        wide = rbf_kernel(self._scaler.transform(rows), self._rows, gamma=0.5 / rows.shape[1])
        return wide, wide + np.square(np.square(np.square(wide.clip(1e-4))))


def _shares(ranks: Array, floor: float) -> Array:
    return np.asarray((ranks + floor) / (ranks + floor).sum(axis=1, keepdims=True), np.float32)


class LinkShapes:
    """Degrees, common neighbours and closeness of a pair, and their means around its ends."""

    def __init__(self, links: LinkSet) -> None:
        self._links = links
        self._degrees = links.degrees.clip(1).astype(np.float32)
        self._sketches = _sketches(links)
        adjacency = links.matrix()
        pairs = links.pairs
        degrees = self._degrees[:, None]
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
            own = links.weights[links.places_of(pairs)]
            weights = np.where(links.has(pairs), own, links.weights.mean())
            columns.append(np.log(weights.clip(1e-6)))
        return np.column_stack(columns).astype(np.float32)

    def _closeness(self, pairs: Pairs) -> Array:
        common = common_neighbours(self._links.neighbours, pairs)
        degrees = self._degrees[pairs]
        found = np.empty((pairs.shape[1], 3 + len(self._sketches)), np.float32)
        found[:, :3] = np.column_stack([np.log1p(common), *(common / np.sort(degrees, axis=0))])
        for start in range(0, len(found), _PAIRS_AT_ONCE):
            piece = slice(start, start + _PAIRS_AT_ONCE)
            for place, sketch in enumerate(self._sketches, 3):
                found[piece, place] = np.log(
                    1.001 - np.einsum("pw,pw->p", *sketch[pairs[:, piece]])
                )
        return found


def _sketches(links: LinkSet) -> list[Array]:
    """Return random vectors after ever more smoothing, so that nearby nodes' grow alike."""
    lazy = (normalized_adjacency(links.matrix()) + sparse.identity(links.nodes, np.float32)) / 2
    return [*map(normalize, spread(lazy, links.random_signs(_SKETCH_WIDTH), _SKETCH_STEPS))]
