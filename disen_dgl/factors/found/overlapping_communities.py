"""Overlapping communities, each of which is one channel's reason for links.

The model is that of Ball, Karrer and Newman (2011): a pair's rate of links is the sum over k of
``strength[u,k] * strength[v,k]``. It is fitted by expectation maximisation.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.adjacency import Adjacency

_STEPS = 200
_MOST_STARTS = 32
_EDGES_FOR_ONE_START = 4_000_000  # small graphs have more local optima, and time for more starts
_FIRST_SPREAD = 0.1  # from a nearly even start, the strongest divisions grow first
_LEAST = 1e-9  # keeps rates above 0


def community_strengths(
    graph: Adjacency, count: int, random: np.random.Generator
) -> NDArray[np.float32]:
    """Return the likeliest strengths, of shape (nodes, count), that several starts reach."""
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
