"""A graph as it was at some time, so that what came later cannot reach training."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.data.container import SPLIT_FIELDS, GraphData, with_fields
from disen_dgl.data.features.edge_columns import encode_edges
from disen_dgl.data.parsed_graph import ParsedGraph, edges_until, nodes_until
from disen_dgl.data.prepare.building import with_adjacency
from disen_dgl.data.prepare.cleaned import cleaned_graph
from disen_dgl.data.tensors import array_of


def with_edges_until(data: GraphData, time: float) -> GraphData:
    """Return a graph whose edges have times as its earlier rows made it, with their weights."""
    return _with_edges_of(data, edges_until(data.provenance.parsed(), time))


def as_of(data: GraphData, nodes: NDArray[Any]) -> GraphData:
    """Return a graph that is split by time as it was when the last of these nodes came."""
    own = data.provenance
    if (times := own.hints.node_times) is None or own.schema.earlier_rules:
        return data
    early, kept = nodes_until(own.parsed(), times, np.nanmax(times[nodes]), nodes)
    parts = (array_of(data, name) for name in SPLIT_FIELDS)
    split = (kept.searchsorted(part[np.isin(part, kept)]) for part in parts)
    fields = {name: array_of(data, name)[kept] for name in ("features", "labels")}
    fields.update(zip(SPLIT_FIELDS, split, strict=True))
    return _with_edges_of(with_fields(data, **fields), early)


def _with_edges_of(data: GraphData, parsed: ParsedGraph) -> GraphData:
    own = data.provenance
    cleaned = cleaned_graph(parsed, data.directed, own.schema)
    pairs = encode_edges(own.schema.edges, parsed, data.directed)[0]
    own = replace(own, parsed=lambda: parsed, weights=cleaned.edges.weights, pair_features=pairs)
    fields = {"ids": cleaned.ids, "types": cleaned.types, "provenance": own}
    changed = with_fields(data, edge_weight=cleaned.model_weights(own.schema)[0], **fields)
    return with_adjacency(changed, cleaned.edges.adjacency)
