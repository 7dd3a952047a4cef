"""The part of a graph that a page holds. Its limits keep the page under 10 MB for any graph."""

import colorsys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from disen_dgl.data.container import GraphData
from disen_dgl.factors.descriptions import node_names

# Listed nodes can be searched for, and the first of them are also drawn.
LISTED_NODES, LISTED_EDGES = 30_000, 190_000
DRAWN_NODES, DRAWN_EDGES = 3000, 40_000
_NAME_LENGTH = 100
_BYTES_OF_NAMES = 1_500_000

GREY = "#9aa0a6"
# The first six are Okabe and Ito's, which most people with a colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a3d9a", "#8c6d31")
_GOLDEN_TURN = 0.381966


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some nodes that lie close together, or all, with every link among them.

    Attributes:
        nodes: Their numbers in the graph. The first ``drawn`` of them are drawn.
        rows: The links' places among the graph's.
        ends: The links' ends, as places in ``nodes``.
        for_script: What ``explorer.js`` takes.
    """

    nodes: NDArray[Any]
    drawn: int
    rows: NDArray[Any]
    ends: NDArray[Any]
    for_script: dict[str, Any]


def excerpt(data: GraphData, links: NDArray[Any], groups: NDArray[Any] | None = None) -> Excerpt:
    """Take the nodes around a well-linked one, or around one in each of the nodes' groups."""
    degrees = np.bincount(links.ravel(), minlength=len(data.ids))
    order = _nearest_first(links, degrees, np.zeros_like(degrees) if groups is None else groups)
    places = order.argsort()
    last_ends = np.maximum(places[links[0]], places[links[1]])
    links_so_far = np.bincount(last_ends, minlength=len(order)).cumsum()

    order = order[: min(LISTED_NODES, links_so_far.searchsorted(LISTED_EDGES, "right"))]
    names = [shortened(name) for name in node_names(data, order)]
    ids = [shortened(id) for id in data.ids[order]]
    ids = ["" if id == name else id for id, name in zip(ids, names, strict=True)]
    sizes = np.cumsum([_bytes(name + id) for name, id in zip(names, ids, strict=True)])
    listed = int(sizes.searchsorted(_BYTES_OF_NAMES, "right"))
    drawn = min(listed, DRAWN_NODES, int(links_so_far.searchsorted(DRAWN_EDGES, "right")))

    rows = np.flatnonzero(last_ends < listed)
    nodes, ends = order[:listed], places[links[:, rows]]
    for_script = {
        "names": names[:listed],
        "ids": ids[:listed],
        "degrees": degrees[nodes].tolist(),
        "sources": ends[0].tolist(),
        "targets": ends[1].tolist(),
        "drawn": drawn,
        "total": len(degrees),
    }
    return Excerpt(nodes, drawn, rows, ends, for_script)


def shortened(text: str, length: int = _NAME_LENGTH) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def colour(number: int) -> str:
    """Return the colour of a factor, a side or a class."""
    if number < len(_COLOURS):
        return _COLOURS[number]
    shade = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, 0.35 + number % 3 / 10, 0.65)
    return "#" + "".join(f"{round(255 * part):02x}" for part in shade)


def _nearest_first(
    links: NDArray[Any], degrees: NDArray[Any], groups: NDArray[Any]
) -> NDArray[Any]:
    """Order all nodes by a breadth-first search from each group but -1, and the rest by degree."""
    count, by_degree = len(degrees), np.argsort(-degrees, kind="stable")
    starts = []
    for group in np.unique(groups[groups >= 0]):
        members = by_degree[(groups[by_degree] == group) & (degrees[by_degree] > 0)]
        # The best linked of all may have so many neighbours that only a star would show.
        starts.append(members[len(members) // 100])
    # An added node, linked to all starts, makes one search of them.
    ends = np.hstack([links, np.array([[count] * len(starts), starts])])
    matrix = sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (count + 1, count + 1))
    near = breadth_first_order(matrix, count, directed=False, return_predecessors=False)[1:]
    return np.append(near, by_degree[~np.isin(by_degree, near)])


def _bytes(text: str) -> int:
    """Return the most that a text can take in a page, where an escape has six characters."""
    escaped = sum(each in "<>&'\"\\" or each < " " for each in text)
    return len(text.encode()) + 5 * escaped
