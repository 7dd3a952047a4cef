"""Counts the short paths between pairs of nodes, and finds the nodes that such paths reach."""

from typing import NamedTuple

import numpy as np

from disen_dgl.graph_ops import common_neighbours, compiled
from disen_dgl.links.link_set import INCOMING, Array, LinkSet, Pairs

# Paths of three steps through a node with more neighbours say little, and would cost the most.
HUB = 1000
_MOST_STEPS = 20_000  # about, in each stage of the search for one node's candidates


class Paths(NamedTuple):
    """The paths between some pairs.

    Attributes:
        common: How many neighbours each pair has in common.
        sides: For each of those, pair after pair, its entries in the rows of the pair's two nodes.
        longer: (pairs, 3): the walks of three steps, each divided by the product of the degrees
            of its two inner nodes to the power 0, 1/2 and 1.
        inner: (2, pairs): the inner nodes of one such walk, where there is any.
    """

    common: Array
    sides: Array
    longer: Array
    inner: Array


def paths_between(links: LinkSet, pairs: Pairs) -> Paths:
    """Return the paths. A pair costs as many steps as its second node has neighbours.

    A pair's own link is part of no path.
    """
    degrees = links.degrees[pairs]
    graph = (links.neighbours.indptr, links.neighbours.indices)
    flipped = (degrees[1] > HUB) & (degrees[1] > degrees[0])
    first, second = np.where(flipped, pairs[::-1], pairs)
    order = first.argsort(kind="stable")
    common = common_neighbours(links.neighbours, pairs)
    sides, longer, inner = _follow_paths(
        *graph, first, second, order, np.append(0, common.cumsum()), links.has(pairs)
    )
    if flipped.any():
        sides = np.where(flipped.repeat(common), sides[::-1], sides)
        inner = np.where(flipped, inner[::-1], inner)
    return Paths(common, sides, longer, inner)


def triangles(links: LinkSet) -> Array:
    """Return how many neighbours the two nodes of each entry of ``neighbours`` have in common."""
    ends = np.stack([links.owners, links.neighbours.indices])
    # Each link is counted once, in the row of its end of higher degree, so the pairs come sorted.
    own, other = links.degrees[ends]
    once = (own > other) | ((own == other) & (ends[0] < ends[1]))
    counts = np.zeros(len(once), np.float32)
    counts[once] = common_neighbours(links.neighbours, ends.compress(once, axis=1))
    return np.asarray(counts + links.matrix(counts).T.tocsr().data)


def likely_partners(links: LinkSet, nodes: Array, allowed: Array, count: int) -> Pairs:
    """Return up to ``count`` unlinked nodes for each, which short walks from it reach most.

    ``allowed`` says which node types may link to which. Walks of two and of three steps each
    get half of the places, and those that one kind leaves go to the other.
    """
    matrix = links.neighbours
    blocks = matrix.data != INCOMING if links.directed else np.ones(matrix.nnz, bool)
    graph = (matrix.indptr, matrix.indices, blocks, links.node_types, allowed)
    found = _walk(*graph, nodes, count)
    rows, places = np.nonzero(found >= 0)
    return np.stack([nodes[rows], found[rows, places]])


@compiled
def _follow_paths(
    starts: Array,
    ends: Array,
    first: Array,
    second: Array,
    order: Array,
    places: Array,
    linked: Array,
) -> tuple[Array, Array, Array]:
    sides = np.empty((2, places[-1]), np.int64)
    longer = np.zeros((len(first), 3), np.float32)
    inner = np.zeros((2, len(first)), np.int64)
    # Each node has one row, and so costs one fetch from memory: the search that reached it; its
    # entry in the start's row, plus 1; a node on the way; and the sums of that search's walks.
    marks = np.zeros((len(starts), 8), np.int32)
    sums = marks.view(np.float32)[:, 3:]
    mark, start, avoided = 0, -1, -1
    for pair in order:
        other_end = second[pair] if linked[pair] else -1
        if first[pair] != start or other_end != avoided:
            mark, start, avoided = mark + 1, first[pair], other_end
            for entry in range(starts[start], starts[start + 1]):
                middle = ends[entry]
                if middle == avoided:
                    continue
                marks[middle, 1] = entry + 1
                degree = starts[middle + 1] - starts[middle]
                root = np.float32(degree**-0.5)
                for onward in range(starts[middle], starts[middle + 1] if degree <= HUB else 0):
                    node = ends[onward]
                    kept = np.float32(marks[node, 0] == mark)
                    marks[node, 0], marks[node, 2] = mark, middle
                    sums[node, 0] = kept * sums[node, 0] + 1
                    sums[node, 1] = kept * sums[node, 1] + root
                    sums[node, 2] = kept * sums[node, 2] + root * root
        place = places[pair]
        for entry in range(starts[second[pair]], starts[second[pair] + 1]):
            node = ends[entry]
            if starts[start] < marks[node, 1] <= starts[start + 1]:
                sides[0, place], sides[1, place] = marks[node, 1] - 1, entry
                place += 1
            if marks[node, 0] != mark or (node == start and avoided >= 0):
                continue
            degree = starts[node + 1] - starts[node]
            if degree <= HUB:
                longer[pair, 0] += sums[node, 0]
                longer[pair, 1] += sums[node, 1] / np.sqrt(np.float32(degree))
                longer[pair, 2] += sums[node, 2] / degree
                inner[0, pair], inner[1, pair] = marks[node, 2], node
    return sides, longer, inner


@compiled
def _step(
    starts: Array, ends: Array, nodes: Array, amounts: Array, totals: Array, reached: Array
) -> tuple[Array, Array]:
    """Share each amount among its node's neighbours. Return who got any, and how much."""
    count = steps = 0
    for place in np.argsort(-amounts / (starts[nodes + 1] - starts[nodes])):
        start, stop = starts[nodes[place]], starts[nodes[place] + 1]
        stride = 1 + (stop - start - 1) // HUB
        for entry in range(start + place % stride, stop, stride):
            reached[count] = ends[entry]
            count += totals[ends[entry]] == 0
            totals[ends[entry]] += amounts[place] / (stop - start)
            steps += 1
        if steps > _MOST_STEPS:
            break
    found = reached[:count].copy()
    got = totals[found]
    totals[found] = 0
    return found, got


@compiled
def _walk(
    starts: Array,
    ends: Array,
    blocks: Array,
    types: Array,
    allowed: Array,
    nodes: Array,
    count: int,
) -> Array:
    found = np.full((len(nodes), count), -1, np.int64)
    totals, taken = np.zeros(len(starts), np.float32), np.zeros(len(starts), np.bool_)
    reached = np.empty(len(starts), ends.dtype)
    for row, node in enumerate(nodes):
        own = ends[starts[node] : starts[node + 1]]
        linked = own[blocks[starts[node] : starts[node + 1]]]
        taken[linked], taken[node] = True, True
        near, shares = _step(starts, ends, own, np.ones(len(own), np.float32), totals, reached)
        by_share = np.argsort(-shares)
        best = by_share[: 2 * count]
        far, far_shares = _step(starts, ends, near[best], shares[best], totals, reached)
        ranked = (near[by_share], far[np.argsort(-far_shares)], near[by_share], own)
        filled = 0
        for kind, limit in enumerate((count // 2, count, count, count)):
            for other in ranked[kind]:
                if filled >= limit:
                    break
                if not taken[other] and allowed[types[node], types[other]]:
                    found[row, filled], taken[other] = other, True
                    filled += 1
        taken[linked], taken[node], taken[found[row, :filled]] = False, False, False
    return found
