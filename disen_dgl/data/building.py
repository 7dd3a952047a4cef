"""From what a reader found to the container."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data import roles, splits
from disen_dgl.data.container import GraphData, Provenance
from disen_dgl.data.edges import clean_edges, scaled_weights, typical_weight
from disen_dgl.data.encoding import Attributes, encode, fit_encoding
from disen_dgl.data.ids import look_alikes
from disen_dgl.data.labels import UNLABELLED, labelled, with_test_classes_last
from disen_dgl.data.raw import Labels, Options, RawGraph, Split
from disen_dgl.data.schema import Schema
from disen_dgl.errors import InputError


@dataclass(frozen=True)
class _Supervision:
    labels: Labels
    split: Split
    notes: list[str]


def build(name: str, raw: RawGraph, options: Options, schema: Schema | None = None) -> GraphData:
    """With a model's ``schema``, features and weights are made by its rules."""
    if not len(raw.ids):
        raise InputError(f"{raw.origin} is empty: it has no nodes.")
    directed = options.directed and not raw.undirected
    edges = clean_edges(raw, directed)
    notes = [f"{raw.origin} says that it is undirected."] * (options.directed and not directed)
    if schema is None:
        raw, taken = roles.with_labels(raw, options)
        supervision = _supervision(raw)
        columns, notes_on_columns = roles.feature_columns(raw, options, taken)
        notes += [*notes_on_columns, *supervision.notes]
        if raw.table and raw.labels:
            known = np.concatenate(supervision.split[:2])
            notes += roles.giveaways(raw.table, columns, supervision.labels.values, known)
        typical = None if edges.weights is None else typical_weight(edges.weights)
        schema = Schema(fit_encoding(columns, raw.matrix, raw.ids), directed, typical, raw.columns)
    else:
        supervision = _supervision(replace(raw, labels=None, split=None))

    attributes = Attributes(raw.table, raw.matrix)
    features, notes_on_features = encode(schema.encoding, attributes, raw.ids, edges.adjacency)
    weight, notes_on_weights = _model_weights(edges.weights, schema)
    train, valid, test = (torch.from_numpy(part).long() for part in supervision.split)
    return GraphData(
        name=name,
        ids=raw.ids,
        graph=edges.adjacency,
        features=features,
        labels=torch.from_numpy(supervision.labels.values),
        class_names=supervision.labels.names,
        train_nodes=train,
        valid_nodes=valid,
        test_nodes=test,
        edge_weight=weight,
        self_loops=edges.self_loops,
        duplicates=edges.duplicates,
        notes=(
            *raw.notes,
            *look_alikes(raw.ids),
            *edges.notes,
            *notes,
            *notes_on_features,
            *notes_on_weights,
        ),
        _provenance=Provenance(
            replace(schema, directed=directed), attributes.itself, edges.weights
        ),
    )


def recode(data: GraphData, schema: Schema) -> GraphData:
    """A loaded graph, with its features and weights made again by a model's rules."""
    own = data._provenance
    if own.schema.directed and not schema.directed:
        raise InputError("The model was trained on an undirected graph, but this one is directed.")
    features, notes = data.features, list[str]()
    if own.schema.encoding != schema.encoding:
        features, notes = encode(schema.encoding, own.attributes(), data.ids, data._adjacency)
    weight = data.edge_weight
    if own.schema.typical_weight != schema.typical_weight:
        weight, notes_on_weights = _model_weights(own.weights, schema)
        notes += notes_on_weights
    provenance = replace(own, schema=replace(schema, directed=own.schema.directed))
    return data._with(
        features=features, edge_weight=weight, notes=tuple(notes), _provenance=provenance
    )


def _supervision(raw: RawGraph) -> _Supervision:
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
    if schema.typical_weight is None:
        return None, []
    if weights is None:
        return None, ["Warning: the model was trained with edge weights, and this graph has none."]
    return torch.from_numpy(scaled_weights(weights, schema.typical_weight)), []
