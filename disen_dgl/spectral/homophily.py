"""Whether labels follow the graph: how alike they are one and two steps apart."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.spectral.chance import DRAWS, beats_chance
from disen_dgl.spectral.matrices import Floats, Matrix

# Shuffles are costly in a huge graph, where a correlation worth telling is hardly ever chance.
_SHUFFLED_VALUES, _FEWEST_SHUFFLES = 200_000_000, 19


class Likeness(NamedTuple):
    """How alike the labels of some pairs of nodes are.

    Attributes:
        support: The links between labelled nodes or, for two steps, the nodes between such.
        observed: The mean dot product of a pair's labels. For classes, the share that are equal.
        chance: What that would be if the same ends were paired at random.
        correlation: 0 by chance, and 1 if all pairs are equal. For classes and one step, this
            is Newman's assortativity, also known as adjusted homophily.
    """

    support: int
    observed: float
    chance: float
    correlation: float


def neighbour_likeness(links: Matrix, labels: Matrix, known: NDArray[Any]) -> Likeness | None:
    """Compare the two ends of each link. Returns None if no labels at such ends differ.

    Args:
        links: Symmetric, of ones, and without self-loops.
        labels: A row for each node, which is zero where it is not ``known``.
    """
    ends = known * (links @ known.astype(float))
    return _likeness(int(ends.sum()) // 2, (labels * (links @ labels)).sum(), ends, labels)


def two_step_likeness(links: Matrix, labels: Matrix, known: NDArray[Any]) -> Likeness | None:
    """Compare nodes with a common neighbour, which counts by its links and not by its pairs."""
    around, sums = links @ known.astype(float), links @ labels
    between = around > 1
    products = (sums * sums).sum(axis=1) - links @ (labels * labels).sum(axis=1)
    total = np.sum(products[between] / (around[between] - 1))
    return _likeness(int(between.sum()), total, known * (links @ between.astype(float)), labels)


def likeness_beats_chance(
    measure: Callable[..., Likeness | None], links: Matrix, labels: Matrix, known: NDArray[Any]
) -> bool:
    """Compare one of the two measures above with what it gives for shuffled labels."""
    nodes, rows = np.flatnonzero(known), np.arange(len(known))

    def correlation(labels: Matrix) -> float:
        likeness = measure(links, labels, known)
        return likeness.correlation if likeness else 0

    def draw(random: np.random.Generator) -> float:
        rows[nodes] = random.permutation(nodes)
        return correlation(labels[rows])

    affordable = _SHUFFLED_VALUES * len(nodes) // (links.nnz * labels.nnz)
    return beats_chance(correlation(labels), draw, min(max(affordable, _FEWEST_SHUFFLES), DRAWS))


def unweighted_links(s: Matrix) -> Matrix:
    """Return the graph of S as a matrix of ones, without self-loops."""
    upper = sparse.csr_array(sparse.triu(s, 1) != 0, dtype=np.float32)
    return upper + upper.T


def _likeness(support: int, products: float, ends: Floats, labels: Matrix) -> Likeness | None:
    """``ends`` says how often each node is in a pair, and ``products`` sums over the pairs."""
    if not support:
        return None
    shares = ends / ends.sum()
    observed, chance = float(products / ends.sum()), float(np.square(labels.T @ shares).sum())
    variance = float(shares @ (labels * labels).sum(axis=1)) - chance
    if variance < 1e-12:
        return None
    return Likeness(support, observed, chance, (observed - chance) / variance)
