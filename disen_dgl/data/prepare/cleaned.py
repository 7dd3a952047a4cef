"""A graph's cleaned edges, with or without types, and the rules that are fitted to them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data import limits
from disen_dgl.data.features.edge_columns import fit_edge_encoding
from disen_dgl.data.features.encoding import fit_encoding
from disen_dgl.data.features.schema import Schema, plain_schema
from disen_dgl.data.features.selection import edge_feature_columns, feature_columns
from disen_dgl.data.features.typed_features import fit_encodings, with_links_as_features
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.edges import (
    Edges,
    clean_edges,
    scaled_weights,
    typical_weight,
    undirected,
)
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.data.prepare.relations import TypedEdges, clean_relations
from disen_dgl.data.tables.table import listed, spelling_warning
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


def new_schema(
    parsed: ParsedGraph,
    cleaned: Cleaned,
    directed: bool,
    options: Options,
    taken: dict[str, list[str]],
) -> tuple[Schema, list[str]]:
    if cleaned.typed:
        schema, notes = _typed_schema(parsed, cleaned.typed, directed, options, taken)
    else:
        columns, notes = feature_columns(parsed, options, taken)
        weights = cleaned.edges.weights
        typical = None if weights is None else typical_weight(weights)
        encoding = fit_encoding(columns, parsed.matrix, cleaned.ids)
        schema = plain_schema(encoding, directed, typical, parsed.choices)
    if options.earlier_rules:  # such a job began without edge columns or a text model
        return schema, notes
    columns, more = edge_feature_columns(parsed, options)
    if options.wants_labels or options.wants_links:
        schema = replace(schema, edges=fit_edge_encoding(columns, parsed, cleaned.edges.duplicates))
    if schema.edges.repeats:
        more.append("The rows of a repeated edge are counted, and their columns summarised.")
    if options.text_model and not (schema.text_width or any(each.encoder for each in columns)):
        raise InputError("--text-model finds no column of prose to read. Name one with --text.")
    return schema, notes + more


def _typed_schema(
    parsed: ParsedGraph,
    typed: TypedEdges,
    directed: bool,
    options: Options,
    taken: dict[str, list[str]],
) -> tuple[Schema, list[str]]:
    nodes = typed.types.nodes
    links = undirected(typed.edges.adjacency).matrix(np.float32)
    encodings, notes = fit_encodings(parsed, typed.types, links, options, taken)
    known = labelled(parsed.labels.values) if parsed.labels else np.zeros(len(parsed.ids), bool)
    targets = tuple(name for name, own in nodes.items() if known[own.start : own.stop].any())
    if parsed.labels and not targets:
        raise InputError(f"No node of the types {listed(nodes)} has a label in {parsed.origin}.")
    for name in () if options.earlier_rules else targets:
        encodings[name] = with_links_as_features(
            encodings, name, parsed.ids, typed.types, links, options
        )
    notes += spelling_warning("node types", nodes)
    notes += spelling_warning("relations", (each.name for each in typed.types.relations))
    return Schema(encodings, typed.rules, directed, parsed.choices, True, targets), notes
