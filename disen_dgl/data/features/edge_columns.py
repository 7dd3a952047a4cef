"""Turns an edge table's columns into features of the linked pairs, as a node table's are turned."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.arrays import selection_matrix
from disen_dgl.data.features.columns import DATE, NUMBER, VECTOR, Column, encode_column, fit_column
from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError

_OFTEN = 0.1  # the share of a bare list's rows that must repeat, for that to be no accident


@dataclass(frozen=True)
class EdgeEncoding:
    """A pair's features are the mean of its rows' features.

    Attributes:
        repeats: Whether the least and the largest of each number follow, and then the logarithm
            of the count of rows.
    """

    columns: tuple[Column, ...] = ()
    repeats: bool = False

    @property
    def width(self) -> int:
        return len(self.are_numbers)

    @property
    def are_numbers(self) -> NDArray[np.bool_]:
        """For each feature, whether it is a quantity, and not the share of a category or a word."""
        of_rows = self.numbers_of_rows
        added = 2 * of_rows.sum() + 1 if self.repeats else 0
        return np.append(of_rows, np.ones(added, bool))

    @property
    def numbers_of_rows(self) -> NDArray[np.bool_]:
        marks = [
            column.kind in (NUMBER, DATE, VECTOR) and place < column.width - column.has_gaps
            for column in self.columns
            for place in range(column.width)
        ]
        return np.array(marks, bool)


class PairFeatures(NamedTuple):
    """A row for each linked pair, in the order of its ``link_keys``."""

    keys: NDArray[np.int64]
    values: sparse.csr_array

    def of(self, keys: NDArray[np.int64]) -> sparse.csr_array:
        """Return the rows of some pairs, with zeros for those that have none."""
        order = keys.argsort()  # in order, a search stays in the cache
        asked, places = keys[order], np.empty_like(order)
        first, stop = (self.keys.searchsorted(asked, side) for side in ("left", "right"))
        places[order] = np.where(first < stop, first, -1)
        return selection_matrix(places, len(self.keys)) @ self.values


def fit_edge_encoding(columns: list[Column], parsed: ParsedGraph, repeats: int) -> EdgeEncoding:
    """Return the rule for some columns of a graph, of whose rows so many repeat an earlier one."""
    least = 1 if columns else max(_OFTEN * len(parsed.sources), 1)
    return EdgeEncoding(tuple(columns), repeats >= least)


def refitted(encoding: EdgeEncoding, parsed: ParsedGraph) -> EdgeEncoding:
    """Return the rule for the same columns, with the scales and categories of other rows."""
    table = parsed.edge_table
    columns = [
        each if each.encoder or not table else fit_column(table, each.name, each.kind)
        for each in encoding.columns
    ]
    return EdgeEncoding(tuple(each for each in columns if each.width), encoding.repeats)


def encode_edges(
    encoding: EdgeEncoding, parsed: ParsedGraph, directed: bool
) -> tuple[PairFeatures | None, list[str]]:
    """Return the features of a graph's linked pairs, if the rule gives any, and notes on them."""
    table = parsed.edge_table
    rows = len(parsed.sources)
    if not (encoding.width and rows):
        return None, []
    lacking = [each.name for each in encoding.columns if not (table and table.find([each.name]))]
    if lacking:
        raise InputError(
            f"The model needs the edge column(s) {listed(lacking)}, which {parsed.origin} lacks. "
            "If they will not be known, train without them: pass --ignore."
        )
    encoded = [encode_column(column, table) for column in encoding.columns] if table else []
    parts = [sparse.csr_array((rows, 0)), *(sparse.csr_array(part) for part, _ in encoded)]
    features = sparse.csr_array(sparse.hstack(parts, "csr", np.float32))
    ends = (parsed.sources, parsed.targets, len(parsed.ids))
    keys, pairs = np.unique(link_keys(*ends, directed), return_inverse=True)
    summaries = [sparse.diags(1 / np.bincount(pairs)) @ sums_by(pairs, len(keys), features)]
    if encoding.repeats:
        numbers = features[:, np.flatnonzero(encoding.numbers_of_rows)].toarray()
        # An undirected pair that is listed both ways has not been listed twice.
        ways = np.bincount(2 * pairs + (parsed.sources < parsed.targets), minlength=2 * len(keys))
        counts = np.log(ways.reshape(-1, 2).max(axis=1, keepdims=True))
        summaries += map(sparse.csr_array, (*extremes_by(pairs, len(keys), numbers), counts))
    values = sparse.csr_array(sparse.hstack(summaries, "csr", np.float32))
    return PairFeatures(keys, values), [note for _, notes in encoded for note in notes]


def sums_by(groups: NDArray[Any], count: int, rows: Any) -> Any:
    """Return the sum of each of ``count`` groups of rows."""
    members = selection_matrix(groups, count).T
    return (members.tocsr() if sparse.issparse(rows) else members) @ rows


def extremes_by(groups: NDArray[Any], count: int, rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Return each group's least and largest value in each column, or 0 if it has no rows."""
    found = [np.full((rows.shape[1], count), np.nan, np.float32) for _ in range(2)]
    for extremes, choose in zip(found, (np.fmin, np.fmax), strict=True):
        for own, column in zip(extremes, rows.T, strict=True):
            choose.at(own, groups, column)
    return [np.nan_to_num(each.T) for each in found]
