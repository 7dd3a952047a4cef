"""Measures a model's answer for one node after changes, each made in a copy of its surroundings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from disen_dgl.graph_ops import dense
from disen_dgl.nodes.why.pieces import Array, Piece

Outputs: TypeAlias = Callable[[Piece, Array], Tensor]  # a model's, for some places in a piece

_MOST_FOR_A_HUB = 8  # times the usual rows


class Change(NamedTuple):
    """Nodes are known by their places in the piece, whose first is the one that is explained.

    Attributes:
        cut: The neighbours whose links to it are removed.
        hidden: The nodes whose labels are removed.
        plain: A neighbour whose link gets the usual weight and columns.
        node, places, values: The features that are replaced, and by what.
    """

    cut: Sequence[int] = ()
    hidden: slice = slice(0)
    plain: int | None = None
    node: int = 0
    places: Array = np.empty(0, int)
    values: Array = np.empty(0)


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A node, its ``degree`` neighbours, and then the other nodes, the nearest first.

    Attributes:
        actual: The node's outputs in the whole graph.
        rows: What all the copies for one call of the model may cost.
    """

    piece: Piece
    degree: int
    outputs: Outputs
    actual: Tensor
    rows: float

    def after(self, changes: Sequence[Change]) -> tuple[Tensor, int]:
        """Return the node's outputs after each change, and how many neighbours the copies had.

        The more changes, the smaller the copies. One is left as it is, so that what the cut itself
        does to the outputs can be taken off.
        """
        if not changes:
            return self.actual[:0], self.degree
        costs, count = self.piece.costs(), len(changes) + 1
        rows = np.clip(costs[self.degree] * count, self.rows, _MOST_FOR_A_HUB * self.rows)
        named = max(max(each.node, each.plain or 0) for each in changes)
        size = max(int(costs.searchsorted(rows / count + 1e-6)), named + 1)
        copies = _changed_copies(self.piece.among(np.arange(size)), [Change(), *changes])
        found = self.outputs(copies, size * np.arange(count))
        return self.actual + (found[1:] - found[0]), min(size - 1, self.degree)

    def with_one_link(self) -> Tensor:
        """Return the node's outputs without any link, and then with each link as its only one.

        Each other node stays with the neighbour that it is nearest to, so one copy serves all.
        """
        size = max(int(self.piece.costs().searchsorted(self.rows / 2)), self.degree + 1)
        piece, neighbours = self.piece.among(np.arange(size)), np.arange(1, self.degree + 1)
        own = piece.ends.min(0) == 0
        links = sparse.csr_matrix((np.ones(np.sum(~own)), piece.ends[:, ~own]), (size, size))
        nearest = dijkstra(links, False, neighbours, True, min_only=True)[2]
        edges = np.flatnonzero(own | (nearest[piece.ends[0]] == nearest[piece.ends[1]]))
        ends = piece.ends[:, edges]
        ends = np.where(ends == 0, size - 1 + ends.max(0), ends)
        # Where features are adjacency rows, each copy of the node keeps that of its own link.
        links, places, values = piece.link_features(np.stack([0 * neighbours, neighbours]))
        bare = piece.plus(0 * links, places, -values)
        apart = bare.take(np.append(np.arange(size), 0 * neighbours), edges, ends)
        apart = apart.plus(size + links, places, values)
        return self.outputs(apart, np.append(0, size - 1 + neighbours))

    def with_first(self, neighbours: Array) -> "Surroundings":
        """Return them with these neighbours ahead of the others."""
        order = np.arange(len(self.piece.nodes))
        order = np.concatenate([[0], neighbours, order[1:][~np.isin(order[1:], neighbours)]])
        return replace(self, piece=self.piece.among(order))


def _changed_copies(piece: Piece, changes: Sequence[Change]) -> Piece:
    """Return a copy of the piece for each change, side by side."""
    size, count = len(piece.nodes), len(changes)
    copies = piece.copies(count)
    linked = np.where(piece.ends.min(0) == 0, piece.ends.max(0), -1)
    cut, plain = np.zeros((2, count, len(linked)), bool)
    hidden, rows = np.zeros((count, size), bool), {}
    entries: list[tuple[Array, Array, Array]] = []
    for number, change in enumerate(changes):
        if len(change.cut):
            cut[number] = np.isin(linked, change.cut)
        plain[number] = linked == change.plain
        hidden[number, change.hidden] = True
        if change.node not in rows:
            rows[change.node] = dense(piece.features[[change.node]])[0]
        steps = change.values - rows[change.node][change.places]
        moved = np.flatnonzero(steps)
        row = np.full(len(moved), number * size + change.node)
        entries.append((row, change.places[moved], steps[moved]))
    copies = copies.plus(*map(np.concatenate, zip(*entries, strict=True)))
    copies = copies.without_labels(hidden.ravel())
    return copies.with_usual_links(plain.ravel()).without_edges(cut.ravel())
