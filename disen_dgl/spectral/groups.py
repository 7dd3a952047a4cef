"""How many groups a graph has, and which, when nobody has given their number."""

import networkx as nx
import numpy as np

from disen_dgl.spectral.chance import beats_chance, rewired
from disen_dgl.spectral.matrices import Matrix
from disen_dgl.spectral.partitions import Groups, numbered

GROUPED_EDGES = 100_000  # networkx takes too long beyond this
# Rules of thumb for the modularity: in all, beyond that of two sides, and beyond that of chance.
_LEAST, _BEYOND_SIDES, _BEYOND_CHANCE = 0.3, 0.1, 0.05
# The modularity of a large random graph hardly varies, so it takes fewer draws.
_REWIRED_LINKS, _MOST_DRAWS = 20_000, 99


def groups_in(links: Matrix, sides: Groups) -> Groups | None:
    """Return a connected graph's groups, the largest first, if they beat chance and two sides.

    They are found by Louvain's method. Plain modularity merges small groups, so it is run again
    at the resolution that the first groups imply (Newman 2016).
    """
    if links.nnz > 2 * GROUPED_EDGES:
        return None
    groups = _louvain(links)
    inside, expected = shares_inside(links, groups)
    if inside - expected < max(_LEAST, _modularity(links, sides) + _BEYOND_SIDES):
        return None

    def draw(random: np.random.Generator) -> float:
        other = rewired(links, random, links.shape[0])
        return _modularity(other, _louvain(other)) if other.nnz else 0.0

    draws = int(np.clip(2 * _REWIRED_LINKS // links.nnz, 2, _MOST_DRAWS))
    if not beats_chance(inside - expected - _BEYOND_CHANCE, draw, draws):
        return None
    within, between = inside / expected, max(1 - inside, 1e-12) / (1 - expected)
    return _louvain(links, (within - between) / np.log(within / between))


def shares_inside(links: Matrix, groups: Groups) -> tuple[float, float]:
    """Return the share of the weight that stays within groups, and what the degrees alone imply."""
    numbers, entries = numbered(groups, links.shape[0]), links.tocoo()
    inside = entries.data[numbers[entries.row] == numbers[entries.col]].sum() / links.sum()
    volumes = np.bincount(numbers, links.sum(axis=1)) / links.sum()
    return float(inside), float(volumes @ volumes)


def _modularity(links: Matrix, groups: Groups) -> float:
    inside, expected = shares_inside(links, groups)
    return inside - expected


def _louvain(links: Matrix, resolution: float = 1) -> Groups:
    graph = nx.from_scipy_sparse_array(links)
    found = nx.community.louvain_communities(graph, resolution=resolution, threshold=1e-4, seed=0)
    return sorted((np.array(sorted(each)) for each in found), key=len, reverse=True)
