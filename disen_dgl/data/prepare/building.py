"""From what a reader found to the container."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.container import GraphData, Provenance, adjacency_of, with_fields
from disen_dgl.data.features.encoding import Attributes, encode, fit_encoding
from disen_dgl.data.features.schema import Schema, plain_schema
from disen_dgl.data.features.typed_features import (
    attributes_by_type,
    check_known_types,
    encode_types,
    fit_encodings,
)
from disen_dgl.data.parsed_graph import Labels, Options, ParsedGraph, Split
from disen_dgl.data.prepare import column_uses, splits
from disen_dgl.data.prepare.edges import Edges, clean_edges, scaled_weights, typical_weight
from disen_dgl.data.prepare.ids import look_alikes
from disen_dgl.data.prepare.labels import UNLABELLED, labelled, with_test_classes_last
from disen_dgl.data.prepare.relations import clean_relations
from disen_dgl.data.tables.table import listed, spelling_warning
from disen_dgl.data.types import Types, split_keys
from disen_dgl.errors import InputError
from disen_dgl.io import limits


@dataclass(frozen=True)
class _Supervision:
    labels: Labels
    split: Split
    notes: list[str]


@dataclass(frozen=True)
class _Inputs:
    """The graph as a model takes it."""

    ids: pd.Index
    edges: Edges
    types: Types | None
    weight: Tensor | None
    schema: Schema
    notes: list[str]


def build(name: str, raw: ParsedGraph, options: Options, schema: Schema | None = None) -> GraphData:
    """With a model's ``schema``, features and weights are made by its rules."""
    if not len(raw.ids):
        raise InputError(f"{raw.origin} is empty: it has no nodes.")
    if schema and schema.typed != bool(raw.types):
        raise _mismatch(raw.origin, schema)
    directed = options.directed and not raw.undirected
    notes = [f"{raw.origin} says that it is undirected."] * (options.directed and not directed)
    raw, taken = (
        (replace(raw, labels=None, split=None), {})
        if schema
        else column_uses.with_labels(raw, options)
    )
    supervision = _supervision(raw)
    inputs = (_typed_inputs if raw.types else _plain_inputs)(raw, options, taken, directed, schema)
    notes += [*inputs.notes, *supervision.notes]
    if raw.table and raw.labels and not raw.types:
        known, columns = np.concatenate(supervision.split[:2]), inputs.schema.encoding.columns
        notes += column_uses.giveaways(raw.table, list(columns), supervision.labels.values, known)

    # A typed graph is read again for a model whose relations differ; a plain one only recoded.
    kept = (
        raw
        if raw.types
        else replace(
            raw, sources=raw.sources[:0].copy(), targets=raw.targets[:0].copy(), weights=None
        )
    )
    features, notes_on_features = _encoded(
        inputs.schema, kept, inputs.types, inputs.ids, inputs.edges.adjacency
    )
    train, valid, test = (torch.from_numpy(part).long() for part in supervision.split)
    return GraphData(
        name=name,
        ids=inputs.ids,
        graph=inputs.edges.adjacency,
        features=features,
        labels=torch.from_numpy(supervision.labels.values),
        class_names=supervision.labels.names,
        train_nodes=train,
        valid_nodes=valid,
        test_nodes=test,
        edge_weight=inputs.weight,
        self_loops=inputs.edges.self_loops,
        duplicates=inputs.edges.duplicates,
        notes=(*raw.notes, *look_alikes(raw.ids), *inputs.edges.notes, *notes, *notes_on_features),
        types=inputs.types,
        _provenance=Provenance(inputs.schema, partial(_itself, kept), inputs.edges.weights),
    )


def recode(data: GraphData, schema: Schema) -> GraphData:
    """A loaded graph, with its features and weights made again by a model's rules."""
    own = data._provenance
    if own.schema.typed != schema.typed:
        raise _mismatch(data.name, schema)
    if own.schema.directed and not schema.directed:
        raise InputError("The model was trained on an undirected graph, but this one is directed.")
    same_features = list(own.schema.encodings.items()) == list(schema.encodings.items())
    if schema.typed and not (same_features and own.schema.rules == schema.rules):
        again = build(data.name, own.raw(), Options(directed=schema.directed), schema)
        return with_fields(again, labels=data.labels, class_names=data.class_names)
    features, weight, notes = data.features, data.edge_weight, list[str]()
    if not same_features:
        features, notes = _encoded(schema, own.raw(), None, data.ids, adjacency_of(data))
    if own.schema.rules != schema.rules:
        weight, notes_on_weights = _model_weights(own.weights, schema)
        notes += notes_on_weights
    provenance = replace(own, schema=replace(schema, directed=own.schema.directed))
    return with_fields(
        data, features=features, edge_weight=weight, notes=tuple(notes), _provenance=provenance
    )


def with_adjacency(data: GraphData, adjacency: Adjacency) -> GraphData:
    """The graph with other edges, and so with other adjacency rows, if it has those."""
    own, features = data._provenance, data.features
    if data.adjacency_features and not data.types:  # that needs nothing from the files
        features = encode(own.schema.encoding, Attributes(), data.ids, adjacency)[0]
    elif any(each.neighbours is not None for each in own.schema.encodings.values()):
        features = _encoded(own.schema, own.raw(), data.types, data.ids, adjacency)[0]
    return with_fields(data, graph=adjacency, features=features)


def _plain_inputs(
    raw: ParsedGraph,
    options: Options,
    taken: dict[str, list[str]],
    directed: bool,
    schema: Schema | None,
) -> _Inputs:
    edges, notes = clean_edges(raw, directed), list[str]()
    if schema is None:
        columns, notes = column_uses.feature_columns(raw, options, taken)
        typical = None if edges.weights is None else typical_weight(edges.weights)
        encoding = fit_encoding(columns, raw.matrix, raw.ids)
        schema = plain_schema(encoding, directed, typical, raw.columns)
    weight, more = _model_weights(edges.weights, schema)
    return _Inputs(raw.ids, edges, None, weight, replace(schema, directed=directed), notes + more)


def _typed_inputs(
    raw: ParsedGraph,
    options: Options,
    taken: dict[str, list[str]],
    directed: bool,
    schema: Schema | None,
) -> _Inputs:
    (nodes, ids), notes = split_keys(raw.ids), list[str]()
    limits.check_limit(f"node types in {raw.origin}", len(nodes), limits.NODE_TYPES)
    if schema:
        check_known_types(raw.origin, nodes, schema.encodings)
    found = clean_relations(raw, nodes, directed, schema.rules if schema else None)
    if schema is None:
        encodings, notes = fit_encodings(raw, found.types, found.edges.adjacency, options, taken)
        known = labelled(raw.labels.values) if raw.labels else np.zeros(len(ids), bool)
        targets = tuple(name for name, own in nodes.items() if known[own.start : own.stop].any())
        if raw.labels and not targets:
            raise InputError(f"No node of the types {listed(nodes)} has a label in {raw.origin}.")
        schema = Schema(encodings, found.rules, directed, raw.columns, True, targets)
        notes += spelling_warning("node types", nodes)
        notes += spelling_warning("relations", (name for _, name, _ in found.types.relations))
    weight = torch.from_numpy(found.model_weights)
    return _Inputs(ids, found.edges, found.types, weight, schema, notes)


def _encoded(
    schema: Schema, raw: ParsedGraph, types: Types | None, ids: pd.Index, adjacency: Adjacency
) -> tuple[Tensor, list[str]]:
    if types is None:
        return encode(schema.encoding, Attributes(raw.table, raw.matrix), ids, adjacency)
    return encode_types(schema, attributes_by_type(raw, types), types, ids, adjacency)


def _itself(raw: ParsedGraph) -> ParsedGraph:
    """Unlike a lambda, this can be pickled."""
    return raw


def _mismatch(name: str, schema: Schema) -> InputError:
    if schema.typed:
        return InputError(
            f"The model needs the node types {listed(schema.encodings)}: {name} has none."
        )
    return InputError(f"The model was trained on a graph without types, but {name} has them.")


def _supervision(raw: ParsedGraph) -> _Supervision:
    if raw.labels is None:
        nobody = np.empty(0, np.int64)
        return _Supervision(Labels(np.full(len(raw.ids), UNLABELLED), ()), Split(*[nobody] * 3), [])
    values, notes = raw.labels.values, list[str]()
    if raw.split is None:
        split = splits.stratified_split(values, labelled(values).nonzero()[0], splits.TRAIN_SHARE)
    else:
        # With several labels, a node that a split names may rightly have none.
        usable = labelled(values) | (values.ndim == 2 and raw.table is None)
        split, notes = splits.completed(raw.split, values, usable)
    return _Supervision(with_test_classes_last(raw.labels, split), split, notes)


def _model_weights(weights: NDArray[Any] | None, schema: Schema) -> tuple[Tensor | None, list[str]]:
    typical = schema.rules[0].typical_weight
    if typical is None:
        return None, []
    if weights is None:
        return None, ["Warning: the model was trained with edge weights, and this graph has none."]
    return torch.from_numpy(scaled_weights(weights, typical)), []
