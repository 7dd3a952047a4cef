"""Chooses, without labels, a division of the links that independent runs will find again.

A channel may hold a whole partition of the nodes, such as all dorms. Where a graph is made of
such partitions, belief propagation finds the same ones each time. On most real graphs it does not:
the communities recur, but any channel may take any of them. Each channel is then given one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.container import GraphData, adjacency_of
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.communities import community_beliefs, room_for_communities
from disen_dgl.training.tasks.overlapping_communities import community_strengths

# From a seed to strengths of shape (nodes, K, communities). The products of two nodes' strengths,
# summed in each channel, say how likely that channel is to be the reason for their link.
Anchors = Callable[[int], NDArray[np.float32]]

_RECURRING = 0.5  # the adjusted Rand index of two runs
_COMPARED_EDGES = 50_000


def recurring_anchors(data: GraphData, settings: Settings) -> Anchors | None:
    """Return the way to anchor runs, or None if the community loss does that, or nothing can."""
    from disen_dgl.training.tasks.belief_propagation import FREE, propagate

    graph, channels = undirected(adjacency_of(data)), settings.channels
    if channels < 2 or not room_for_communities(graph, settings):
        return None
    searched = community_beliefs(data, settings, seed=0)
    assert searched is not None
    counts, free = np.full(channels, searched.shape[2]), np.full(searched.shape[:2], FREE)

    def partitions(seed: int) -> NDArray[np.float32]:
        return propagate(graph, counts, free, np.random.default_rng(seed)).beliefs

    def communities(seed: int) -> NDArray[np.float32]:
        return community_strengths(graph, channels, np.random.default_rng(seed))[:, :, None]

    recurs = _likeness(graph, searched.numpy(), partitions(1))
    if recurs < _RECURRING and recurs < _likeness(graph, communities(0), communities(1)):
        return communities
    return None if settings.guide else partitions


def _likeness(graph: Adjacency, *runs: NDArray[Any]) -> float:
    """Return how alike two runs divide the links among the channels: 0 at chance, and 1 fully."""
    first, second = graph.ends()[:, :: max(graph.num_edges // _COMPARED_EDGES, 1)]
    return float(
        adjusted_rand_score(*((run[first] * run[second]).sum(2).argmax(1) for run in runs))
    )
