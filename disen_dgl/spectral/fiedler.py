"""The Fiedler vector, and whether it is unique and spread over the graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.errors import InputError
from disen_dgl.spectral.eigenpairs import (
    Components,
    Eigenpairs,
    connected_pairs,
    localization,
    restricted,
)
from disen_dgl.spectral.lanczos import SAME_VALUE
from disen_dgl.spectral.matrices import Floats, checked_s

PAIRS_NEEDED = 3  # the third says whether the second is unique
_FRINGE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Fiedler:
    """The second eigenpair of S in the largest component.

    Attributes:
        vector: One entry for each node of the graph: 0 outside that component.
        nodes: The component's nodes.
        unique: If not, the eigenvalue is repeated and the vector is one of many.
        localization: The fewest nodes that hold 90% of its energy.
        fringe: Whether those are under 5% of the component. Its signs may still halve the rest.
    """

    value: float
    vector: Floats
    nodes: NDArray[np.intp]
    unique: bool
    localization: int
    fringe: bool


def fiedler(S: Any) -> Fiedler:
    """Return the Fiedler vector of S's largest component, and whether it can be relied on.

    >>> import networkx as nx
    >>> from disen_dgl.spectral import normalized_adjacency
    >>> fiedler(normalized_adjacency(nx.path_graph(4))).vector.round(2)
    array([ 0.62,  0.35, -0.35, -0.62])
    """
    s = checked_s(S)
    nodes = Components(s).nodes(0)
    return fiedler_from(connected_pairs(restricted(s, nodes), PAIRS_NEEDED), nodes, s.shape[0])


def fiedler_from(pairs: Eigenpairs, nodes: NDArray[np.intp], size: int) -> Fiedler:
    if len(nodes) < 2:
        raise InputError("The graph is empty: without edges it has no Fiedler vector.")
    vector = np.zeros(size)
    vector[nodes] = pairs.vectors[:, 1]
    repeats = np.count_nonzero(np.abs(pairs.values - pairs.values[1]) <= SAME_VALUE)
    spread = int(localization(vector))
    fringe = spread < _FRINGE_SHARE * len(nodes)
    return Fiedler(float(pairs.values[1]), vector, nodes, bool(repeats == 1), spread, fringe)
