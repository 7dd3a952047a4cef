"""What every reader returns: a graph as its file has it, before any cleaning; and parts of one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.choices import Choices
from disen_dgl.data.options import flag_with
from disen_dgl.data.tables.table import Table
from disen_dgl.data.types import Relation, split_typed_ids
from disen_dgl.errors import InputError

UNLABELLED = -1


class Split(NamedTuple):
    train: NDArray[Any]
    valid: NDArray[Any]
    test: NDArray[Any]


class Labels(NamedTuple):
    """Class numbers, with -1 for none, or booleans of shape (nodes, classes)."""

    values: NDArray[Any]
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Dense or SciPy CSR values, with a row for each node."""

    values: Any
    names: tuple[str, ...] | None = None  # of the columns, where a file gives them
    rescale: bool = False  # whether to standardise each column


@dataclass(frozen=True, eq=False)
class ParsedTypes:
    """What a typed graph has beyond a plain one.

    Attributes:
        names: Of the relations. One name may join several pairs of types.
        edge_names: For each edge, an index into ``names``.
        declared: Relations that count even without edges, in the file's order.
        matrices: Features by node type.
    """

    names: tuple[str, ...]
    edge_names: NDArray[Any]
    declared: tuple[Relation, ...] = ()
    matrices: Mapping[str, FeatureMatrix] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class ParsedGraph:
    """A graph as its file has it. Edges may repeat, loop, or be listed in one direction.

    Attributes:
        origin: The file's name, for messages.
        ids: Each node's, as text. A typed graph's are ``typed_ids``, grouped by type.
        undirected: Whether the file itself says so.
        table: The nodes' columns, with a row for each node.
        left_out: The table's columns that must not become features, each with the reason.
        edge_columns: The names of all of the edges' columns.
        edge_table: Those that are not ends, types, weights or ``edge_label``, with a row for each
            edge. They may become features, and what becomes of them is noted then.
        edge_labels, times: For each edge, from the columns ``edge_label`` and ``link_time``.
    """

    origin: str
    ids: pd.Index
    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any] | None = None
    undirected: bool = False
    table: Table | None = None
    matrix: FeatureMatrix | None = None
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    choices: Choices = field(default_factory=Choices)
    edge_columns: tuple[str, ...] = ()
    edge_table: Table | None = None
    edge_labels: Labels | None = None
    times: NDArray[Any] | None = None
    notes: tuple[str, ...] = ()
    types: ParsedTypes | None = None

    @property
    def own_classes(self) -> pd.Categorical | None:
        """The classes that it has apart from its node table, as a benchmark does."""
        labels = self.labels
        if labels is None or not labels.names or labels.values.ndim != 1:
            return None
        return pd.Categorical.from_codes(labels.values, pd.Index(labels.names, object))

    def with_notes(self, *notes: str) -> "ParsedGraph":
        return replace(self, notes=(*self.notes, *notes))

    def with_choices(self, **changes: Any) -> "ParsedGraph":
        return replace(self, choices=self.choices.updated(**changes))


def edges_until(parsed: ParsedGraph, time: float) -> ParsedGraph:
    """Return the graph without the rows of edges that are dated later."""
    return parsed if parsed.times is None else with_edges(parsed, ~(parsed.times > time))


def nodes_until(
    parsed: ParsedGraph, times: NDArray[Any], time: float, needed: NDArray[Any]
) -> tuple[ParsedGraph, NDArray[Any]]:
    """Return the graph without later nodes and edges, and the numbers of the nodes that it keeps.

    A node without a time is there from its first edge on, and the ``needed`` ones always are.
    """
    if parsed.times is not None and (parsed.times > time).all():
        column = parsed.choices.link_time or ""
        raise InputError(
            f"By column {column!r}, all edges of {parsed.origin} are after the training nodes. "
            f"Give both times in one unit, or go without the edges': {flag_with('ignore', column)}."
        )
    early = edges_until(parsed, time)
    later = times > time
    early = with_edges(early, ~(later[early.sources] | later[early.targets]))
    kept = times <= time
    kept[early.sources] = kept[early.targets] = kept[needed] = True
    numbers = kept.cumsum() - 1
    types = early.types
    if types:
        nodes = split_typed_ids(parsed.ids)[0]
        matrices = {name: _rows(each, kept[nodes[name]]) for name, each in types.matrices.items()}
        types = replace(types, matrices=matrices)
    early = replace(
        early,
        ids=parsed.ids[kept],
        sources=numbers[early.sources],
        targets=numbers[early.targets],
        table=parsed.table and parsed.table.rows(kept),
        matrix=parsed.matrix and _rows(parsed.matrix, kept),
        labels=parsed.labels and parsed.labels._replace(values=parsed.labels.values[kept]),
        splits=(),
        types=types,
    )
    return early, np.flatnonzero(kept)


def _rows(matrix: FeatureMatrix, kept: NDArray[Any]) -> FeatureMatrix:
    return replace(matrix, values=matrix.values[np.flatnonzero(kept)])


def with_edges(parsed: ParsedGraph, kept: NDArray[Any]) -> ParsedGraph:
    return replace(
        parsed,
        edge_table=parsed.edge_table and parsed.edge_table.rows(kept),
        sources=parsed.sources[kept],
        targets=parsed.targets[kept],
        weights=None if parsed.weights is None else parsed.weights[kept],
        times=None if parsed.times is None else parsed.times[kept],
        types=parsed.types and replace(parsed.types, edge_names=parsed.types.edge_names[kept]),
    )
