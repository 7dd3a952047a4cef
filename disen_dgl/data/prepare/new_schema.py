"""Fits the rules by which a graph becomes a model's input, where no model brings its own."""

from dataclasses import replace

import numpy as np

from disen_dgl.data.features.edge_columns import fit_edge_encoding
from disen_dgl.data.features.encoding import fit_encoding
from disen_dgl.data.features.schema import Schema, plain_schema
from disen_dgl.data.features.selection import edge_feature_columns, feature_columns
from disen_dgl.data.features.typed_features import (
    fit_encodings,
    with_links_as_features,
)
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.cleaned import Cleaned
from disen_dgl.data.prepare.edges import (
    typical_weight,
    undirected,
)
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.data.prepare.relations import TypedEdges
from disen_dgl.data.tables.table import listed, spelling_warning
from disen_dgl.errors import InputError


def new_schema(
    parsed: ParsedGraph,
    cleaned: Cleaned,
    directed: bool,
    options: Options,
    taken: dict[str, list[str]],
) -> tuple[Schema, list[str]]:
    if cleaned.typed:
        schema, notes = _typed_schema(parsed, cleaned.typed, options, taken)
    else:
        columns, notes = feature_columns(parsed, options, taken)
        weights = cleaned.edges.weights
        typical = None if weights is None else typical_weight(weights)
        encoding = fit_encoding(columns, parsed.matrix, cleaned.ids)
        schema = plain_schema(encoding, directed, typical, parsed.choices)
    columns, more = edge_feature_columns(parsed, options)
    if not options.earlier_rules and (options.wants_labels or options.wants_links):
        schema = replace(schema, edges=fit_edge_encoding(columns, parsed, cleaned.edges.duplicates))
    if schema.edges.repeats:
        more.append("The rows of a repeated edge are counted, and their columns summarised.")
    if options.text_model and not (schema.text_width or any(each.encoder for each in columns)):
        raise InputError("--text-model finds no column of prose to read. Name one with --text.")
    return schema, notes + more


def _typed_schema(
    parsed: ParsedGraph, typed: TypedEdges, options: Options, taken: dict[str, list[str]]
) -> tuple[Schema, list[str]]:
    nodes, links = typed.types.nodes, undirected(typed.edges.adjacency).matrix(np.float32)
    encodings, notes = fit_encodings(parsed, typed.types, links, options, taken)
    known = labelled(parsed.labels.values) if parsed.labels else np.zeros(len(parsed.ids), bool)
    targets = tuple(name for name, own in nodes.items() if known[own.start : own.stop].any())
    if parsed.labels and not targets:
        raise InputError(f"No node of the types {listed(nodes)} has a label in {parsed.origin}.")
    for name in () if options.earlier_rules else targets:
        encodings[name] = with_links_as_features(encodings, name, parsed.ids, typed.types, links)
    notes += spelling_warning("node types", nodes)
    notes += spelling_warning("relations", (each.name for each in typed.types.relations))
    directed = options.directed and not parsed.undirected
    return Schema(encodings, typed.rules, directed, parsed.choices, True, targets), notes
