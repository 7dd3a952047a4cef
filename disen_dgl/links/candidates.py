"""Finds the pairs that are worth scoring, without going through all pairs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from disen_dgl.data.link_hints import link_keys
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.links.paths import likely_partners
from disen_dgl.links.visible import VisibleGraph

_PRODUCTS_AT_ONCE, _SMALLEST_CELL = 2**24, 2048


def candidates(graph: VisibleGraph, nodes: Array, count: int) -> Pairs:
    """Return about ``count`` unlinked partners for each node, sorted by node.

    Short walks find them. A node for which those give too few, such as one without links, also
    gets the nodes that are most like it, and those with the most links.
    """
    links = graph.links
    found = [likely_partners(links, nodes, graph.allowed, count)]
    needy = nodes[np.bincount(found[0][0], minlength=links.nodes)[nodes] < count]
    for kind in np.unique(links.node_types[needy]):
        sources = needy[links.node_types[needy] == kind]
        targets = np.flatnonzero(graph.allowed[kind, links.node_types])
        popular = targets[np.argsort(-links.degrees[targets], kind="stable")[: count // 2 + 1]]
        found += _nearest(graph.likeness_vectors, sources, targets, count + 1)
        found.append(np.stack([sources.repeat(len(popular)), np.tile(popular, len(sources))]))
    keys = np.sort(
        np.concatenate([link_keys(own, other, links.nodes, True) for own, other in found])
    )
    pairs = links.pairs_of(keys[np.diff(keys, prepend=-1) > 0])
    return pairs[:, (pairs[0] != pairs[1]) & ~links.has(pairs)]


def _nearest(vectors: Tensor, sources: Array, targets: Array, count: int) -> Iterator[Pairs]:
    """Yield each source's nearest targets. Many are first halved by a plane, again and again."""
    if not len(sources) * len(targets):
        return
    rows = vectors[targets]
    if (
        len(sources) * len(targets) > _PRODUCTS_AT_ONCE
        and len(targets) > _SMALLEST_CELL + 2 * count
    ):
        direction = rows[0] - rows[len(rows) // 2]
        heights, order = (rows @ direction).sort(stable=True)
        above = (vectors[sources] @ direction > heights[len(rows) // 2]).numpy()
        for side, half in zip((~above, above), np.array_split(order.numpy(), 2), strict=True):
            yield from _nearest(vectors, sources[side], targets[half], count)
        return
    for some in np.array_split(sources, 1 + len(sources) * len(targets) // _PRODUCTS_AT_ONCE):
        best = torch.topk(vectors[some] @ rows.T, min(count, len(targets))).indices.numpy()
        yield np.stack([some.repeat(best.shape[1]), targets[best.ravel()]])
