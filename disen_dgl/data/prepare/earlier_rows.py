"""Takes the rows of nodes and edges that are later than some time out of a parsed graph."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.options import flag_with
from disen_dgl.data.parsed_graph import FeatureMatrix, ParsedGraph
from disen_dgl.data.types import split_typed_ids
from disen_dgl.errors import InputError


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
    early, later = edges_until(parsed, time), times > time
    early = with_edges(early, ~(later[early.sources] | later[early.targets]))
    kept = times <= time
    kept[early.sources] = kept[early.targets] = kept[needed] = True
    numbers, types = kept.cumsum() - 1, early.types
    if types:
        nodes = split_typed_ids(parsed.ids)[0]
        matrices = {name: _rows(each, kept[nodes[name]]) for name, each in types.matrices.items()}
        types = replace(types, matrices=matrices)
    early = replace(
        early,
        ids=parsed.ids[kept],
        sources=numbers[early.sources],
        targets=numbers[early.targets],
        table=parsed.table and replace(parsed.table, frame=parsed.table.frame[kept]),
        matrix=parsed.matrix and _rows(parsed.matrix, kept),
        labels=parsed.labels and parsed.labels._replace(values=parsed.labels.values[kept]),
        splits=(),
        types=types,
    )
    return early, np.flatnonzero(kept)


def _rows(matrix: FeatureMatrix, kept: NDArray[Any]) -> FeatureMatrix:
    return replace(matrix, values=matrix.values[np.flatnonzero(kept)])


def with_edges(parsed: ParsedGraph, kept: NDArray[Any]) -> ParsedGraph:
    table = parsed.edge_table
    return replace(
        parsed,
        edge_table=table and replace(table, frame=table.frame[kept]),
        sources=parsed.sources[kept],
        targets=parsed.targets[kept],
        weights=None if parsed.weights is None else parsed.weights[kept],
        times=None if parsed.times is None else parsed.times[kept],
        types=parsed.types and replace(parsed.types, edge_names=parsed.types.edge_names[kept]),
    )
