"""Reads a graph for a model: with the columns, features and weights of its training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from disen_dgl.data import loading
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.options import DECLARED, MODEL_OPTIONS, Options, options_from
from disen_dgl.data.parsed_graph import UNLABELLED, Labels
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare.building import recode
from disen_dgl.data.prepare.targets import known_labels
from disen_dgl.data.tables.table import as_text, listed
from disen_dgl.errors import InputError, check_choice


def read_for_model(
    schema: Schema, graph: Any, label_inputs: str | None = None, /, **reading: Any
) -> GraphData:
    """Return the graph, with features and weights made as they were in training.

    Args:
        label_inputs: The ``task`` of a model that takes known labels as inputs. The graph then
            has any labels that are where training's were, but no split.
    """
    for name in reading:
        check_choice("argument", name, MODEL_OPTIONS)
    options = _like_training(
        schema,
        use_weights=schema.weighted,
        task=label_inputs,
        labels_are_inputs=bool(label_inputs),
        **reading,
    )
    if not isinstance(graph, GraphData):
        return _logged(loading.read(graph, options, schema))
    if any(value is not None for value in reading.values()):
        raise InputError("This graph is already loaded: give its files' options to load.")
    data = _logged(recode(graph, schema))
    if not label_inputs or graph.schema.choices.label_columns == schema.choices.label_columns:
        return data
    found = known_labels(graph.provenance.parsed(), options)
    values, names = found or Labels(np.full(len(data.ids), UNLABELLED), ())
    return with_fields(data, labels=values, class_names=names)


def read_with_labels(schema: Schema, graph: Any, **reading: Any) -> GraphData:
    """Do the same, with the graph's labels and split. It takes all of ``load``'s keywords."""
    if isinstance(graph, GraphData):
        return read_for_model(schema, graph, **reading)
    for name in reading:
        check_choice("argument", name, DECLARED)
    reading = {"label": schema.choices.label_columns, **reading}
    options = _like_training(schema, use_weights=schema.weighted, keep_labels=True, **reading)
    return _logged(loading.read(graph, options, schema))


def load_like_training(schema: Schema, graph: Any, **reading: Any) -> GraphData:
    """Do what ``load`` does, with features of the graph's own, but try training's columns first."""
    return loading.read(graph, _like_training(schema, **reading))


def _like_training(schema: Schema, **keywords: Any) -> Options:
    keywords = {"directed": schema.directed, **keywords}
    return options_from(remembered=schema.choices, typed=schema.typed, **keywords)


def checked_partition(schema: Schema, parts: Parts) -> Parts:
    own = parts.schema
    same_edges = own.edges == schema.edges or not schema.edges.width
    if (own.encodings, own.rules) != (schema.encodings, schema.rules) or not same_edges:
        raise InputError("The partition's features or weights are not those of the model's.")
    return parts


def chosen_nodes(data: Data, only: Any, types: Sequence[str] = ()) -> Tensor:
    """Return the numbers of the nodes with the ids ``only``, or of all, within some node types."""
    nodes = data.listing.numpy() if isinstance(data, Parts) else np.arange(len(data.ids))
    if data.types and types:
        nodes = nodes[data.types.names_of(nodes).isin(types)]
        if not len(nodes):
            raise InputError(f"{data.name} has no node of the labelled type {listed(types)}.")
    if only is None:
        return torch.from_numpy(nodes)
    only = only.tolist() if hasattr(only, "tolist") else only
    wanted = as_text(pd.Series([only] if isinstance(only, str | int) else list(only), None, object))
    nodes = nodes[data.ids.isin(wanted)[nodes]]  # far quicker than indexing all ids
    rows, unknown = data.ids[nodes].get_indexer_non_unique(pd.Index(wanted))
    if len(unknown):
        raise InputError(f"{data.name} has no node {listed(wanted.iloc[unknown])}.")
    return torch.from_numpy(nodes[rows])


def by_id(frame: pd.DataFrame, data: Data, nodes: Tensor) -> pd.DataFrame:
    """Return a table of some nodes, keyed by their ids. On a partition it may have no rows."""
    rows = nodes.numpy()[: len(frame)]
    frame.index = data.ids[rows].rename("id")
    if data.types:
        frame.insert(0, "type", data.types.names_of(rows))
    frame.attrs["notes"] = data.notes
    return frame


def _logged(data: GraphData) -> GraphData:
    loading.log_notes(data.notes)
    return data
