"""Draws pairs of nodes that are not linked: to train against, and to be scored against."""

import numpy as np
from scipy import sparse

from disen_dgl.links.link_set import Array, LinkSet, Pairs
from disen_dgl.links.paths import HUB

HIDDEN_SHARE = 0.15  # of the training links, in each epoch
# For each hidden link, training draws this many random pairs, and ends of walks of 2 and 3 steps.
_RANDOM, _TWO_STEPS, _THREE_STEPS = DRAWS = 2, 2, 1
_ATTEMPTS = 20
_FEWEST_REACHED, _REACHED_FOR_EACH = 2**21, 10  # the pairs from which near ones are drawn


def for_training(
    visible: LinkSet, known: LinkSet, allowed: Array, count: int, random: np.random.Generator
) -> Pairs:
    """Return the negative samples for ``count`` hidden links, drawn as ``density`` says."""
    drawn = [
        _random_pairs(visible, _RANDOM * count, random),
        _ends_of_walks(visible, 2, _TWO_STEPS * count, random),
        _ends_of_walks(visible, 3, _THREE_STEPS * count, random),
    ]
    return _unlinked(np.hstack(drawn), known, allowed)


def density(links: LinkSet, allowed: Array, pairs: Pairs, two: Array, three: Array) -> Array:
    """Return how often ``for_training`` draws each pair, on average, in an epoch.

    ``two`` and ``three`` are the sums over its walks of 1 over the inner nodes' degrees. A
    classifier of hidden links against these samples, times this, gives the odds of a link.
    """
    types = tuple(links.node_types[pairs])
    walks = len(links) / max(links.neighbours.nnz, 1) * (1 if links.directed else 2)
    drawn = _RANDOM * links.type_densities[types] + walks * (
        _TWO_STEPS * two + _THREE_STEPS * three
    )
    return np.asarray(drawn * allowed[types] * HIDDEN_SHARE / (1 - HIDDEN_SHARE))


def scorable(visible: LinkSet, pairs: Pairs) -> Array:
    """Return which pairs can be scored fairly.

    A node without links may be in the graph only because one of its links is held out, and a link
    whose reverse is visible is half known.
    """
    return np.asarray(visible.degrees[pairs].all(axis=0) & ~visible.has(pairs[::-1]))


def random_pairs(
    visible: LinkSet, known: LinkSet, allowed: Array, count: int, random: np.random.Generator
) -> Pairs:
    """Return unlinked pairs that can be scored. A full graph may give fewer."""
    found = np.empty((2, 0), np.int64)
    for _ in range(_ATTEMPTS):
        if found.shape[1] < count:
            drawn = _unlinked(_random_pairs(known, count + 100, random), known, allowed)
            found = np.hstack([found, drawn[:, scorable(visible, drawn)]])
    return found[:, :count]


def near_pairs(
    visible: LinkSet,
    known: LinkSet,
    allowed: Array,
    steps: int,
    count: int,
    random: np.random.Generator,
) -> Pairs:
    """Return up to ``count`` unlinked pairs that a walk of 2 or 3 steps joins, all equally likely.

    In a large graph they are the pairs of a random part of the nodes.
    """
    matrix = inner = visible.neighbours.astype(bool)
    if steps == 3:
        inner = sparse.diags(visible.degrees <= HUB, dtype=bool) @ matrix
    reach = visible.degrees.astype(float)
    for _ in range(steps - 1):
        reach = matrix @ reach
    enough = _FEWEST_REACHED + _REACHED_FOR_EACH * count
    order = random.permutation(visible.nodes)
    sources = order[: 1 + reach.clip(max=visible.nodes)[order].cumsum().searchsorted(enough)]
    reached = matrix[sources]
    for _ in range(steps - 1):
        reached = reached @ inner
    rows, columns = reached.nonzero()
    pairs = np.stack([sources[rows], columns])
    if not visible.directed:  # each pair once, by the end with the smaller hash
        pairs = pairs[:, np.less(*visible.node_hashes[pairs])]
    pairs = _unlinked(pairs[:, scorable(visible, pairs)], known, allowed)
    return pairs[:, np.sort(random.choice(pairs.shape[1], min(count, pairs.shape[1]), False))]


def _unlinked(pairs: Pairs, known: LinkSet, allowed: Array) -> Pairs:
    pairs = pairs[:, (pairs[0] != pairs[1]) & allowed[tuple(known.node_types[pairs])]]
    return pairs[:, ~known.has(pairs)]


def _random_pairs(links: LinkSet, count: int, random: np.random.Generator) -> Pairs:
    """Replace both ends of random links by random nodes of the same types."""
    types = links.node_types[links.pairs_of(random.choice(links.keys, count))]
    sizes, by_type = np.bincount(links.node_types), links.node_types.argsort(kind="stable")
    return np.asarray(by_type[(sizes.cumsum() - sizes)[types] + random.integers(sizes[types])])


def _ends_of_walks(links: LinkSet, steps: int, count: int, random: np.random.Generator) -> Pairs:
    matrix = links.neighbours
    entries = random.integers(matrix.nnz, size=count)
    start, node = links.owners[entries], matrix.indices[entries]
    kept = np.ones(count, bool)
    for _ in range(steps - 1):
        kept &= (steps == 2) | (links.degrees[node] <= HUB)
        node = matrix.indices[matrix.indptr[node] + random.integers(links.degrees[node])]
    return np.stack([start, node], dtype=np.int64)[:, kept]
