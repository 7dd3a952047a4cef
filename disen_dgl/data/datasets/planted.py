"""Graphs with known factors: the generator of Ma et al. (2019), section 4.4."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data import limits
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import Labels, ParsedGraph
from disen_dgl.data.prepare.building import build
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.data.prepare.splits import TRAIN_SHARE, random_split
from disen_dgl.errors import InputError, check_counts

NAMES = {f"factors-{count}": count for count in range(4, 17, 2)}
DRAWN = "planted"  # the benchmark that any other graph of the generator counts as
_STRAY_EDGES = 0.03  # a node's, in each factor: the paper's q = 3e-5 among 1,000 nodes


@dataclass(frozen=True, eq=False)
class Planted:
    """A graph, and apart from it the truth, which is for scoring only.

    Attributes:
        data: Its labels are the communities: label ``2.5`` is community 5 of factor 2.
        communities: (nodes, factors).
        edges: Each linked pair once, as two rows, in the order of an ``Explanation``.
        factors: (edges, factors), whether a factor's community made the edge. A few edges have
            several, and stray ones have none.
    """

    data: GraphData
    communities: NDArray[np.int64]
    edges: NDArray[np.int64]
    factors: NDArray[np.bool_]


def planted(
    factors: int, nodes: int = 1000, communities: int = 16, degree: float = 40, seed: int = 0
) -> Planted:
    """Generate the union of random graphs, each with equally large communities of its own.

    Args:
        factors: How many graphs to join.
        nodes: Time and memory are linear in the edges, and in nodes x labels.
        communities: How many each factor has.
        degree: The mean degree of the union.
        seed: The same one gives the same graph.

    Returns:
        The graph, with the communities and each edge's factors for scoring.

    Example:
        >>> planted(2, nodes=200, communities=4, degree=10).data
        GraphData('factors-2', nodes=200, features=200, classes=8)
    """
    parsed, members, made = _draw(factors, nodes, communities, degree, seed)
    data = build(f"factors-{factors}", parsed, Options())
    data = with_fields(data, provenance=replace(data.provenance, benchmark=DRAWN))
    return Planted(data, members, np.stack([parsed.sources, parsed.targets]), made)


def read_planted(name: str) -> ParsedGraph:
    return _draw(NAMES[name], 1000, 16, 40, 0)[0]


def _draw(
    factors: int, nodes: int, communities: int, degree: float, seed: int
) -> tuple[ParsedGraph, NDArray[Any], NDArray[Any]]:
    check_counts(factors=factors, communities=communities)
    check_counts(2 * communities, nodes=nodes)
    check_counts(0, seed=seed)
    limits.check_limit("nodes x labels", nodes * factors * communities, limits.LABEL_CELLS)
    stray, mates = _STRAY_EDGES / nodes, (nodes / communities - 1) / (nodes - 1)
    in_one_factor = 1 - max(1 - degree / (nodes - 1), 0) ** (1 / factors)
    within = (in_one_factor - stray * (1 - mates)) / mates
    if not 0 < within <= 1:
        raise InputError(
            f"Communities of {nodes // communities} nodes cannot give degree {degree}."
        )

    random = np.random.RandomState(seed)  # its stream is the same under every NumPy release
    members = np.empty((nodes, factors), np.int64)
    keys = []
    size = -(-nodes // communities)
    for factor in range(factors):
        order = random.permutation(nodes)
        members[order, factor] = np.arange(nodes) % communities
        first, rank = np.divmod(_successes(nodes * size, within, random), size)
        second = rank * communities + first % communities
        kept = (first < second) & (second < nodes)
        ends = np.sort([order[first[kept]], order[second[kept]]], axis=0)
        keys.append(ends[0] * nodes + ends[1])
    strays = _successes(nodes * nodes, stray * factors, random)
    pairs = np.sort(np.concatenate([*keys, strays[strays // nodes < strays % nodes]]))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    made = np.zeros((len(pairs), factors), bool)
    for factor, own in enumerate(keys):
        made[pairs.searchsorted(np.sort(own)), factor] = True

    names = tuple(f"{factor}.{each}" for factor, each in np.ndindex(factors, communities))
    labels = (members[:, :, None] == np.arange(communities)).reshape(nodes, -1)
    sources, targets = np.divmod(pairs, nodes)
    parsed = ParsedGraph(
        origin=f"factors-{factors}",
        ids=numbered_ids(nodes),
        sources=sources,
        targets=targets,
        undirected=True,
        labels=Labels(labels, names),
        splits=(random_split(np.zeros(nodes), TRAIN_SHARE),),
    )
    return parsed, members, made


def _successes(trials: int, chance: float, random: np.random.RandomState) -> NDArray[np.int64]:
    """Return which of many coin tosses succeed, by drawing the gaps between successes."""
    places = np.array([-1])
    enough = math.ceil(1.01 * trials * chance) + 100
    while places[-1] < trials:
        places = np.append(places, places[-1] + random.geometric(chance, enough).cumsum())
    return places[1 : places.searchsorted(trials)]
