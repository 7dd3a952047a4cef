"""The part of a graph that a page holds. Its limits keep the page under 10 MB for any graph."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from disen_dgl.data.container import GraphData
from disen_dgl.data.node_columns import name_column, shown_table
from disen_dgl.data.types import TYPE_MARK
from disen_dgl.factors.nodes import node_names

# Listed nodes can be searched for, and the first of them are also drawn.
LISTED_NODES, LISTED_EDGES = 30_000, 170_000
DRAWN_NODES, DRAWN_EDGES = 3000, 40_000
_NAME_LENGTH = 100
_BYTES_OF_NAMES = 1_500_000
# Groups are listed, and the first of them are also drawn.
_LISTED_GROUPS, _DRAWN_GROUPS = 200, 12
_TWO_NAMES = 17  # the most characters in which a group is called after two of its nodes
SHORT_NAME = 40  # of a group, a class or a value

GREY = "#9aa3ad"
# The first six are Okabe and Ito's, which most people with a colour blindness can tell apart.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#6a3d9a", "#7a4b22", "#a5c422", "#b3123f", "#14284b", "#e8d33f"),
    *("#f03fd0", "#2fe0c8", "#3d6b1f", "#ffa99a"),
)
_GOLDEN_TURN = 0.381966


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some nodes that lie close together, or all, with every link among them.

    Attributes:
        nodes: Their numbers in the graph. The first ``drawn`` of them are drawn.
        rows: The links' places among the graph's.
        ends: The links' ends, as places in ``nodes``.
        for_script: What ``graph.js`` takes.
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
    sizes = np.cumsum([bytes_of(name + id) for name, id in zip(names, ids, strict=True)])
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


def grouping(
    data: GraphData,
    shown: Excerpt,
    links: NDArray[Any],
    groups: NDArray[Any],
    describe: Callable[[int, str], dict[str, str]],
    kinds: NDArray[Any] | None = None,
) -> dict[str, Any]:
    """Return the largest groups of the whole graph, and the links between them, for ``graph.js``.

    Args:
        groups: Each node's group, or -1.
        describe: Gives a ``title`` and ``about``, from a group and its best linked nodes' names.
        kinds: A number for each link, by which the links are counted apart.
    """
    sizes = np.bincount(groups[groups >= 0])
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _LISTED_GROUPS)]
    ranks = np.full(len(sizes) + 1, -1)
    ranks[largest] = np.arange(len(largest))
    ranks = ranks[groups]

    # All that is not drawn counts as one more group.
    ends = np.where(ranks < 0, _DRAWN_GROUPS, ranks.clip(max=_DRAWN_GROUPS))[links]
    kinds = np.zeros(links.shape[1], int) if kinds is None else kinds
    shape = (_DRAWN_GROUPS + 1, _DRAWN_GROUPS + 1, int(kinds.max(initial=0)) + 1)
    counts = np.bincount(np.ravel_multi_index((ends.min(axis=0), ends.max(axis=0), kinds), shape))
    ties = np.column_stack([*np.unravel_index(np.flatnonzero(counts), shape), counts[counts > 0]])

    by_degree = np.argsort(-np.bincount(links.ravel(), minlength=len(groups)), kind="stable")
    hubs = pd.Series(by_degree).groupby(ranks[by_degree]).head(2).to_numpy()
    names = pd.Series(node_names(data, hubs)).groupby(ranks[hubs]).agg(_first_names)
    return {
        "of": ranks[shown.nodes].tolist(),
        "groups": [
            describe(group, shortened(names[rank], SHORT_NAME)) | {"nodes": int(sizes[group])}
            for rank, group in enumerate(largest.tolist())
        ],
        "count": int(np.count_nonzero(sizes)),
        "tied": _DRAWN_GROUPS,
        "ties": ties.tolist(),
    }


def _first_names(names: pd.Series) -> str:
    both = ", ".join(names)
    return both if len(both) <= _TWO_NAMES else str(names.iloc[0])


def node_numbers(data: GraphData, ids: Any, types: Any = None) -> NDArray[Any]:
    """Return the numbers of the nodes in a table, which in a typed graph gives their types too."""
    keys = np.asarray(types, object) + TYPE_MARK + np.asarray(ids, object) if data.types else ids
    return np.asarray(data.node_keys.get_indexer(keys))


def name_columns(data: GraphData) -> list[str]:
    """Return the column that the nodes' names come from, if there is one."""
    own = data.provenance
    table = shown_table(own.parsed(), own.schema)
    return [column] if table is not None and (column := name_column(table)) else []


def label_column(data: GraphData) -> str:
    return str(data.schema.choices.label or "label")


def is_word(text: str) -> bool:
    """Return whether a text has a letter. A bare number makes a poor title."""
    return any(each.isalpha() for each in text)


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


def bytes_of(text: str) -> int:
    """Return the most that a text can take in a page, where an escape has six characters."""
    escaped = sum(each in "<>&'\"\\" or each < " " for each in text)
    return len(text.encode()) + 5 * escaped
