"""Builds the container from what a reader found, by new rules or by a trained model's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.container import SPLIT_FIELDS, GraphData, Provenance, with_fields
from disen_dgl.data.features.edge_columns import encode_edges
from disen_dgl.data.features.encoding import Encoding, adjacency_rows, encode
from disen_dgl.data.features.schema import NODE, Schema
from disen_dgl.data.features.selection import leak_warnings
from disen_dgl.data.features.typed_features import encode_types
from disen_dgl.data.options import LINKS, Options
from disen_dgl.data.parsed_graph import Labels, ParsedGraph, Split, nodes_until
from disen_dgl.data.prepare.cleaned import Cleaned, cleaned_graph, new_schema, weights_for_model
from disen_dgl.data.prepare.edges import check_weights, undirected
from disen_dgl.data.prepare.folds import with_fold
from disen_dgl.data.prepare.hints import find_factors, find_hints, with_choices_of_hints
from disen_dgl.data.prepare.ids import look_alikes
from disen_dgl.data.prepare.relations import with_relations_declared
from disen_dgl.data.prepare.targets import (
    known_labels,
    labels_and_split,
    node_times,
    reserved_columns,
    with_labels,
)
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.data.types import Types, split_typed_ids
from disen_dgl.errors import InputError


def build(
    name: str, parsed: ParsedGraph, options: Options, schema: Schema | None = None
) -> GraphData:
    """Clean a parsed graph, and make its features and weights: by ``schema``, if one is given."""
    if not len(parsed.ids):
        raise InputError(f"{parsed.origin} is empty: it has no nodes.")
    if schema and schema.typed != bool(parsed.types):
        raise _mismatch(parsed.origin, schema)
    check_weights(parsed)
    if schema and options.text_model:
        schema = schema.with_encoder_at(options.text_model)
    directed = options.directed and not parsed.undirected
    hints, notes_on_hints = find_hints(parsed, options, directed)
    parsed = with_choices_of_hints(replace(parsed, edge_labels=None), hints, options)
    parsed = _with_ids_as_text(parsed, options)

    own_labels = parsed.labels
    label_inputs = known_labels(parsed, options) if options.labels_are_inputs else None
    if options.wants_labels and (options.keep_labels or not schema):
        parsed, taken = with_labels(parsed, options)
    else:
        taken = {} if schema else reserved_columns(parsed, options)
        parsed = replace(parsed, labels=None, splits=())
    hints = replace(hints, node_times=node_times(parsed, options))
    labels, split, notes_on_split = labels_and_split(parsed, options, hints.node_times)
    labels = label_inputs or labels

    notes = []
    if options.directed and not directed:
        notes.append(f"{parsed.origin} says that it is undirected.")
    if schema:
        cleaned = cleaned_graph(parsed, directed, schema)
    else:
        schema, cleaned, more = _fitted(parsed, directed, options, taken, hints.node_times, split)
        notes += more
        notes_on_split += _leaks(parsed, schema, labels, split)
    ids, edges, types = cleaned.ids, cleaned.edges, cleaned.types
    schema = schema if types else replace(schema, directed=directed)
    weight, more = cleaned.model_weights(schema)
    if edges.adjacency.num_edges:
        notes += more
    pairs, more = encode_edges(schema.edges, parsed, directed)
    notes += more
    # The rows of edges are needed again for a model's own rules, and to go back in time.
    if not (types or parsed.edge_table or edges.duplicates or hints.times or options.split_by):
        no_edges = np.empty(0, np.int64)
        parsed = replace(parsed, sources=no_edges, targets=no_edges, weights=None, times=None)

    features, notes_on_features = _features(schema, lambda: parsed, types, ids, edges.adjacency)
    notes = [*parsed.notes, *look_alikes(parsed.ids), *edges.notes, *notes, *notes_on_split]
    parsed = replace(parsed, labels=parsed.labels or own_labels)  # to describe the graph by
    arrays: dict[str, Any] = {"features": features, "labels": labels.values, "edge_weight": weight}
    arrays.update(zip(SPLIT_FIELDS, (part.astype(np.int64) for part in split), strict=True))
    data = GraphData(
        name=name,
        ids=ids,
        adjacency=edges.adjacency,
        class_names=labels.names,
        self_loops=edges.self_loops,
        duplicates=edges.duplicates,
        notes=(*notes, *notes_on_hints, *notes_on_features),
        types=types,
        provenance=Provenance(
            schema, partial(_itself, parsed), edges.weights, hints=hints, pair_features=pairs
        ),
        **arrays,
    )
    if options.folds and options.wants_labels:
        return with_fold(data, options.folds, options.fold or 0)
    return data


def _fitted(
    parsed: ParsedGraph,
    directed: bool,
    options: Options,
    taken: dict[str, list[str]],
    times: NDArray[Any] | None,
    split: Split,
) -> tuple[Schema, Cleaned, list[str]]:
    """Return new rules, the cleaned graph, and notes. Nothing after training's time shapes them."""
    if times is None or options.earlier_rules:
        cleaned = cleaned_graph(parsed, directed)
        schema, notes = new_schema(parsed, cleaned, directed, options, taken)
        return schema, cleaned, notes
    last = times[split.train].max()
    early = nodes_until(with_relations_declared(parsed), times, last, split.train)[0]
    schema, notes = new_schema(early, cleaned_graph(early, directed), directed, options, taken)
    return schema, cleaned_graph(parsed, directed, schema), notes


def _leaks(parsed: ParsedGraph, schema: Schema, labels: Labels, split: Split) -> list[str]:
    if not (parsed.table and parsed.labels):
        return []
    kinds = schema.labelled or schema.encodings
    columns = {each.name: each for kind in kinds for each in schema.encodings[kind].columns}
    known = np.concatenate([split.train, split.valid])
    return leak_warnings(parsed.table, [*columns.values()], labels.values, known)


def recode(data: GraphData, schema: Schema) -> GraphData:
    """Return a loaded graph with its features and weights made again by a model's rules."""
    own = data.provenance
    if own.schema.typed != schema.typed:
        raise _mismatch(data.name, schema)
    if own.schema.directed and not schema.directed:
        raise InputError("The model was trained on an undirected graph, but this one is directed.")
    options = Options(directed=schema.directed, remembered=schema.choices)
    if schema.choices.factors not in ((), own.schema.choices.factors):
        factors = find_factors(own.parsed(), options)[0]
        own = replace(own, hints=replace(own.hints, factors=factors))
    same_features = list(own.schema.encodings.items()) == list(schema.encodings.items())
    same_edges = (own.schema.rules, own.schema.edges) == (schema.rules, schema.edges)
    if schema.typed and not (same_features and same_edges):
        again = build(data.name, own.parsed(), options, schema)
        hinted = replace(again.provenance, hints=own.hints)
        return with_fields(
            again, labels=data.labels, class_names=data.class_names, provenance=hinted
        )
    features = data.features
    weight = data.edge_weight
    notes: list[str] = []
    if not same_features:
        features, notes = _features(
            schema, lambda: _with_ids_as_text(own.parsed(), options), None, data.ids, data.adjacency
        )
    if own.schema.edges != schema.edges:
        pairs, more = encode_edges(schema.edges, own.parsed(), own.schema.directed)
        own = replace(own, pair_features=pairs)
        notes += more
    if own.schema.rules != schema.rules:
        weight, notes_on_weights = weights_for_model(own.weights, schema)
        notes += notes_on_weights
    provenance = replace(own, schema=replace(schema, directed=own.schema.directed))
    return with_fields(
        data, features=features, edge_weight=weight, notes=tuple(notes), provenance=provenance
    )


def with_adjacency(data: GraphData, adjacency: Adjacency) -> GraphData:
    """Return the graph with other edges. Features that are adjacency rows follow them."""
    own, features = data.provenance, data.features
    if any(each.neighbours is not None for each in own.schema.encodings.values()):
        features = _features(own.schema, own.parsed, data.types, data.ids, adjacency)[0]
    return with_fields(data, adjacency=adjacency, features=features)


def without_features(data: GraphData) -> GraphData:
    """Return a graph without types as if it had come with edges alone."""
    encoding = Encoding(neighbours=tuple(data.ids.tolist()))
    return recode(data, replace(data.schema, encodings={NODE: encoding}))


def _with_ids_as_text(parsed: ParsedGraph, options: Options) -> ParsedGraph:
    """Return the graph with its ids as a node column too, if ``--text`` names them, or did."""
    own = name_key(parsed.choices.id or "id")
    asked = (name for name in options.text if name_key(name) == own)
    name = next(asked, options.resolved.ids_as_text)
    if name is None or (parsed.table and parsed.table.find([name])):
        return parsed
    table = parsed.table or Table(pd.DataFrame(index=range(len(parsed.ids))), parsed.origin)
    ids = split_typed_ids(parsed.ids)[1] if parsed.types else parsed.ids
    return replace(parsed, table=table.with_columns({name: ids.array})).with_choices(
        ids_as_text=name
    )


def _features(
    schema: Schema,
    parsed: Callable[[], ParsedGraph],
    types: Types | None,
    ids: pd.Index,
    adjacency: Adjacency,
) -> tuple[Any, list[str]]:
    """Return the features, and notes. ``parsed`` may read files, so it is called only if needed."""
    if types:
        return encode_types(schema, parsed(), types, undirected(adjacency).matrix(np.float32))
    if schema.encoding.neighbours is not None:
        # Models of named reasons and of missing links read the links themselves.
        choices = schema.choices
        needed = not (choices.factors or choices.edge_label or choices.task == LINKS)
        links = undirected(adjacency).matrix(np.float32)
        return adjacency_rows(schema.encoding.neighbours, ids, links, needed)
    found = parsed()
    return encode(schema.encoding, found.table, found.matrix)


def _itself(parsed: ParsedGraph) -> ParsedGraph:
    """Return the argument. Unlike a lambda, a partial of this can be pickled."""
    return parsed


def _mismatch(name: str, schema: Schema) -> InputError:
    if schema.typed:
        return InputError(
            f"The model needs the node types {listed(schema.encodings)}: {name} has none."
        )
    return InputError(f"The model was trained on a graph without types, but {name} has them.")
