"""A graph's cleaned edges and their weights for a model, whether it has types or not."""

from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data import limits
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.edges import (
    Edges,
    clean_edges,
    scaled_weights,
)
from disen_dgl.data.prepare.relations import TypedEdges, clean_relations
from disen_dgl.data.tables.table import listed
from disen_dgl.data.types import Types, split_typed_ids
from disen_dgl.errors import InputError


class Cleaned(NamedTuple):
    ids: pd.Index
    edges: Edges
    typed: TypedEdges | None = None

    @property
    def types(self) -> Types | None:
        return self.typed.types if self.typed else None

    def model_weights(self, schema: Schema) -> tuple[Any, list[str]]:
        if self.typed:
            return self.typed.model_weights, []
        return weights_for_model(self.edges.weights, schema)


def cleaned_graph(parsed: ParsedGraph, directed: bool, schema: Schema | None = None) -> Cleaned:
    if not parsed.types:
        return Cleaned(parsed.ids, clean_edges(parsed, directed))
    nodes, ids = split_typed_ids(parsed.ids)
    _check_types(parsed.origin, nodes, schema)
    typed = clean_relations(parsed, nodes, directed, schema.rules if schema else None)
    return Cleaned(ids, typed.edges, typed)


def _check_types(origin: str, nodes: dict[str, range], schema: Schema | None) -> None:
    limits.check_limit(f"node types in {origin}", len(nodes), limits.NODE_TYPES)
    if schema and (new := [name for name in nodes if name not in schema.encodings]):
        raise InputError(
            f"{origin} has the node type(s) {listed(new)}, which the model was not trained on. "
            f"It knows {listed(schema.encodings)}."
        )


def weights_for_model(weights: NDArray[Any] | None, schema: Schema) -> tuple[Any, list[str]]:
    typical = schema.rules[0].typical_weight
    if typical is None:
        return None, []
    if weights is None:
        return None, ["Warning: the model was trained with edge weights, and this graph has none."]
    return scaled_weights(weights, typical), []
