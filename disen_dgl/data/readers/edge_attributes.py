"""Finds the weights among the edges' columns or attributes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.options import Options, flag_with
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.edge_hints import (
    hint_cells,
    hint_columns,
    joined_hints,
    time_notes,
    times_beside_nodes,
)
from disen_dgl.data.tables.numbers import NumberFormat, read_numbers
from disen_dgl.data.tables.table import Table, from_frame

WEIGHT_NAMES = ("weight", "weights", "edge weight")


def weight_column(table: Table, options: Options, usual: Sequence[str]) -> str | None:
    found = table.chosen(options, "weight", usual)
    if options.weight or not found:
        return found
    blank = table.text(found).iloc[:1].eq("").all() and table.text(found).eq("").all()
    ignored = any(table.find([name]) == found for name in options.ignore)
    return found if options.use_weights and not (blank or ignored) else None


def read_weights(table: Table, name: str, written: NumberFormat = None) -> NDArray[Any]:
    remedy = f"Mend it, or go without weights: {flag_with('ignore', name)}."
    weights = read_numbers(table, name, remedy, written)
    for problem, rows in (("missing", np.isnan(weights)), ("negative", weights < 0)):
        if rows.any():
            raise table.error(rows, f"the weight in column {name!r} is {problem}. {remedy}")
    return weights


def with_edge_attributes(
    parsed: ParsedGraph,
    attributes: pd.DataFrame,
    options: Options,
    usual: Sequence[str] = WEIGHT_NAMES,
) -> ParsedGraph:
    """Return the graph with the weights and hints among its edges' attributes, and notes."""
    edges = replace(from_frame(attributes, parsed.origin), unit="edge")
    hints = hint_columns(edges, options) if edges.names else {}
    name = weight_column(edges.without(hints.values()), options, usual)
    unused = [other for other in edges.names if other not in (name, *hints.values())]
    hints |= times_beside_nodes(edges, unused, options)
    others = [each for each in edges.names if each not in (name, hints.get("edge_label"))]
    unused = [other for other in unused if other not in hints.values()]
    parsed = replace(
        parsed,
        columns={**parsed.columns, **hints},
        edge_columns=tuple(edges.names),
        edge_table=replace(edges, frame=edges.frame[others]) if others else None,
        notes=(*parsed.notes, *time_notes(edges, unused, options)),
        **joined_hints([hint_cells(edges, hints)]),
    )
    if name is None:
        return parsed
    # Graph formats leave out a weight of 1.
    absent = edges.frame[name].isna() & (edges.frame[name].dtype == object)
    edges = replace(edges, frame=edges.frame[[name]].mask(absent, 1, axis=0))
    ones = f", 1 on {absent.sum():,} edges" if absent.any() else ""
    return replace(
        parsed,
        weights=read_weights(edges, name),
        columns={**parsed.columns, "weight": name},
        notes=(*parsed.notes, f"{parsed.origin}: weight {name!r}{ones}."),
    )
