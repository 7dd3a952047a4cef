"""Whether chance could give what a graph shows: tests against shuffled labels and links."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from disen_dgl.graph_ops import normalized_adjacency
from disen_dgl.spectral.eigenpairs import fiedler
from disen_dgl.spectral.matrices import Matrix, adjacency
from disen_dgl.spectral.partitions import Cut, LargestComponent

DRAWS = 199
_REWIRED_NODES = 200
_TREE_SCORE = 0.9  # better cuts count as equal, since a tree has one however random it is
_ROUNDING = 1e-9


def beats_chance(
    score: float, draw: Callable[[np.random.Generator], float], draws: int = DRAWS
) -> bool:
    """Return whether at most one of 199 random draws reaches a score, which is p <= 0.01.

    Of fewer draws, none may reach it. They are the same on every run.
    """
    random = np.random.default_rng(0)
    reached = itertools.accumulate(int(draw(random) >= score - _ROUNDING) for _ in range(draws))
    return all(count <= draws // DRAWS for count in reached)


def cut_beats_chance(links: Matrix, cut: Cut, self_loops: bool) -> bool:
    """Compare the cut by the Fiedler vector's signs with those of rewired graphs."""

    def draw(random: np.random.Generator) -> float:
        other = rewired(links, random)
        if not other.nnz:
            return -np.inf
        vector = fiedler(normalized_adjacency(other, self_loops)).vector
        return _cut_score(other, LargestComponent(other).sign_cut(vector))

    return beats_chance(_cut_score(links, cut), draw)


def parts_beat_chance(links: Matrix) -> bool:
    """Compare the share of nodes in the smaller parts with that of rewired graphs."""
    return beats_chance(_parts_score(links), lambda random: _parts_score(rewired(links, random)))


def rewired(links: Matrix, random: np.random.Generator, most: int = _REWIRED_NODES) -> Matrix:
    """Pair the links' ends at random, as in the configuration model. Each keeps one end's weight.

    Of more than ``most`` nodes only a sample is taken. Chance cuts a small graph better than
    a large one, so that errs on the side of finding nothing.
    """
    linked = np.flatnonzero(np.diff(links.indptr))
    rows = links[random.choice(linked, min(len(linked), most), replace=False)]
    size = rows.shape[0]
    pairs = rows.nnz // 2
    owners = np.repeat(np.arange(size), np.diff(rows.indptr))
    first, second = random.permutation(rows.nnz)[: 2 * pairs].reshape(2, pairs)
    one_way = sparse.csr_array((rows.data[first], (owners[first], owners[second])), (size, size))
    return adjacency(one_way + one_way.T)


def _cut_score(links: Matrix, cut: Cut) -> float:
    """Score a cut from 0, if as much weight crosses as the degrees imply, to 1 for equal halves.

    Uneven sides lower the score a little. By conductance alone, a few nodes that hang loose
    in a random graph would rival true halves.
    """
    degrees = links.sum(axis=1)
    lower, upper = (degrees[cut.side == side].sum() for side in (0, 1))
    expected = lower * upper / (lower + upper)
    evenness = 4 * expected / (lower + upper)
    return min(float((1 - cut.weight / expected) * evenness**0.25), _TREE_SCORE)


def _parts_score(links: Matrix) -> float:
    sizes = [len(nodes) for nodes in LargestComponent(links).parts()] if links.nnz else [1]
    return 1 - sizes[0] / sum(sizes)
