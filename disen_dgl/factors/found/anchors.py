"""Chooses, without labels, a division of the links that independent runs will find again.

A channel may hold a whole partition of the nodes, such as all dorms. Where a graph is made of
such partitions, belief propagation finds the same ones each time. On most real graphs it does not:
the communities recur, but any channel may take any of them. Each channel is then given one.

Belief propagation is tried first, though on such graphs it takes about a quarter of the training
and loses. Communities alone cannot tell the cases apart: where one partition is stronger than the
others they recur too, and hide the rest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.factors.found.communities import community_beliefs, room_for_communities
from disen_dgl.links.splits import HeldOut
from disen_dgl.training.settings.groups import Settings

# From a seed to strengths of shape (nodes, K, communities). The products of two nodes' strengths,
# summed in each channel, say how likely that channel is to be the reason for their link.
Anchors = Callable[[int], NDArray[np.float32]]

_RECURRING = 0.5  # the adjusted Rand index of two runs
_LEAST_SHARE = 0.25  # of an equal part of the links
_COMPARED_EDGES = 50_000
_EDGES_FOR_A_THIRD_RUN = 1_000_000  # on a small graph, one run in ten is merely unlucky

# To fit overlapping communities:
_STEPS = 200
_MOST_STARTS = 32
_EDGES_FOR_ONE_START = 4_000_000  # small graphs have more local optima, and time for more starts
_FIRST_SPREAD = 0.1  # from a nearly even start, the strongest divisions grow first
_LEAST = 1e-9  # keeps rates above 0


def recurring_anchors(held_out: HeldOut, settings: Settings) -> Anchors | None:
    """Return the way to anchor runs, or None if the community loss does that, or nothing can."""
    graph = undirected(held_out.rest.adjacency)
    channels = settings.channels
    if channels < 2 or not room_for_communities(graph, settings):
        return None

    def partitions(seed: int) -> NDArray[np.float32]:
        beliefs = community_beliefs(held_out.rest, settings, seed)
        assert beliefs is not None
        return beliefs.numpy()

    def communities(seed: int) -> NDArray[np.float32]:
        return community_strengths(graph, channels, np.random.default_rng(seed))[:, :, None]

    recurs = _recurrence(graph, partitions)
    if recurs >= _RECURRING:
        return None if settings.guide else partitions
    found = communities(0)
    if not _predicts(found[:, :, 0], held_out.valid.numpy()):
        return None  # anchored to a graph's noise, runs would agree on it
    likeness = _likeness(_overlaps(graph, found), _overlaps(graph, communities(1)))
    return communities if likeness > recurs else None


def _recurrence(graph: Adjacency, partitions: Anchors) -> float:
    """Return how alike the two closest runs are, among those that find several partitions."""
    runs: list[NDArray[Any]] = []
    best = -1.0
    seeds = range(3 if graph.num_edges <= _EDGES_FOR_A_THIRD_RUN else 2)
    for seed in seeds:
        if seed == seeds[-1] and not runs:  # the last would have none to be compared with
            break
        run = _overlaps(graph, partitions(seed))
        if _are_several_partitions(run):
            best = max([best, *(_likeness(run, earlier) for earlier in runs)])
            runs.append(run)
        if best >= _RECURRING:
            break
    return best


def _predicts(strengths: NDArray[Any], pairs: NDArray[Any]) -> bool:
    """Return whether degrees foretell these links better with the communities than without."""
    strengths = strengths.astype(np.float64)
    degrees = strengths @ strengths.sum(axis=0)
    gains = strengths[pairs].prod(axis=0).sum(axis=1) * degrees.sum() / degrees[pairs].prod(axis=0)
    return bool(np.log((1 + gains) / 2).mean() > 0)


def _overlaps(graph: Adjacency, strengths: NDArray[Any]) -> NDArray[Any]:
    """Return, for some edges, how strongly each channel joins their ends."""
    first, second = strengths[graph.ends()[:, :: max(graph.num_edges // _COMPARED_EDGES, 1)]]
    return np.asarray(np.einsum("ekc,ekc->ek", first, second))


def _are_several_partitions(overlaps: NDArray[Any]) -> bool:
    """Return whether a second channel has links that surely lie in its communities alone."""
    sure = overlaps > 0.5
    alone = np.sort(sure[sure.sum(axis=1) == 1].sum(axis=0))
    return bool(alone[-2] > _LEAST_SHARE * len(overlaps) / len(alone))


def _likeness(*overlaps: NDArray[Any]) -> float:
    """Return how alike two runs divide the links among the channels: 0 at chance, and 1 fully."""
    return float(adjusted_rand_score(*(each.argmax(axis=1) for each in overlaps)))


def community_strengths(
    graph: Adjacency, count: int, random: np.random.Generator
) -> NDArray[np.float32]:
    """Return the likeliest strengths, of shape (nodes, count), that several starts reach.

    The model is that of Ball, Karrer and Newman (2011): a pair's rate of links is the sum over k of
    ``strength[u,k] * strength[v,k]``. It is fitted by expectation maximisation.
    """
    starts = int(np.clip(np.sqrt(_EDGES_FOR_ONE_START / graph.num_edges), 1, _MOST_STARTS))
    fits = (_fitted(graph, count, random) for _ in range(starts))
    return max(fits, key=lambda fit: fit[0])[1]


def _fitted(
    graph: Adjacency, count: int, random: np.random.Generator
) -> tuple[float, NDArray[Any]]:
    """Return the edges' mean log rate, and the strengths."""
    weights = graph.matrix(np.float32)
    noise = _FIRST_SPREAD * random.standard_normal((graph.num_nodes, count), np.float32)
    links = np.exp(noise) * graph.degrees[:, None].astype(np.float32)  # by node and community
    for _ in range(_STEPS):
        links = np.maximum(links, _LEAST)
        strengths = links / np.sqrt(links.sum(axis=0))
        own, theirs = strengths.repeat(graph.degrees, axis=0), strengths.take(graph.sources, axis=0)
        weights.data = 1 / np.einsum("ek,ek->e", own, theirs)
        links = strengths * (weights @ strengths)
    return -float(np.log(weights.data).mean(dtype=np.float64)), strengths
