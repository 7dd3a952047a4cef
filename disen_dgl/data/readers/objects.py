"""Reads networkx and DGL graphs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from disen_dgl._dgl import Graph, unrestricted
from disen_dgl.data.arrays import checked_matrix, from_tensor
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import checked_ids, numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.prepare.splits import PART_NAMES, splits_from_arrays
from disen_dgl.data.readers.edge_attributes import WEIGHT_NAMES, with_edge_attributes
from disen_dgl.data.readers.typed_parts import EdgePart, NodePart, typed_graph
from disen_dgl.data.tables.table import from_frame, listed
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError


def from_networkx(
    graph: nx.Graph,
    options: Options,
    origin: str = "the networkx graph",
    weight_names: Sequence[str] = WEIGHT_NAMES,
) -> ParsedGraph:
    """Read a networkx graph. Node attributes are the node table, but for a vector ``feat``."""
    places = {node: place for place, node in enumerate(graph)}
    links = list(graph.edges(data=True))
    attributes = _attributes([data for _, data in graph.nodes(data=True)], graph, "node")
    nodes = replace(from_frame(attributes, origin), unit="node")
    edges = _attributes([data for *_, data in links], graph, "edge")
    ids, matrix = pd.Series(list(graph), dtype=object), None
    id_column = nodes.chosen(options, "id") if options.nodes is None else None
    if id_column:
        ids, nodes = nodes.text(id_column), nodes.without([id_column])
    if "feat" in nodes.names and np.ndim(nodes.frame["feat"].iloc[0]):
        matrix = checked_matrix(np.stack(nodes.frame["feat"].tolist()), origin)
        nodes = nodes.without(["feat"])
    parsed = ParsedGraph(
        origin=origin,
        ids=checked_ids(ids, origin),
        sources=np.array([places[source] for source, *_ in links], np.int64),
        targets=np.array([places[target] for _, target, _ in links], np.int64),
        undirected=not graph.is_directed(),
        table=nodes if nodes.names else None,
        matrix=matrix,
        columns={"id": id_column} if id_column else {},
    )
    return with_edge_attributes(parsed, edges, options, weight_names)


def _attributes(records: list[dict[Any, Any]], graph: nx.Graph, unit: str) -> pd.DataFrame:
    """Return a column for each attribute. One that holds others gives ``outer.inner`` columns."""
    defaults = graph.graph.get(f"{unit}_default", {})  # GraphML's and GEXF's
    return pd.DataFrame([dict(_flat({**defaults, **each})) for each in records], dtype=object)


def _flat(record: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def from_dgl(graph: Graph, options: Options) -> ParsedGraph:
    """Read a DGL graph with its ``feat``, ``label``, masks and the edges' ``weight``."""
    origin, graph = "the DGL graph", unrestricted(graph)
    if graph.is_block:
        raise InputError("Cannot load a block. Give the whole graph.")
    read = {name: _dgl_nodes(graph, name, options, origin) for name in graph.ntypes}
    nodes = {name: part for name, (part, _) in read.items()}
    unused = sorted({field for _, fields in read.values() for field in fields})
    found = {Relation(*each): _dgl_edges(graph, each, options) for each in graph.canonical_etypes}
    if graph.is_homogeneous:
        (part,), (parsed,) = nodes.values(), found.values()
        parsed = replace(parsed, **part._asdict())
    else:
        weighted = [each for each in found.values() if "weight" in each.columns]
        parts = {r: EdgePart(each.sources, each.targets, each.weights) for r, each in found.items()}
        notes = dict.fromkeys(note for each in found.values() for note in each.notes)
        parsed = replace(
            typed_graph(origin, nodes, parts),
            columns=weighted[0].columns if weighted else {},
            edge_columns=tuple(name for each in found.values() for name in each.edge_columns),
            notes=tuple(notes),
        )
        if options.label and parsed.labels is None:
            raise InputError(f"None of the node types {listed(nodes)} has {options.label[0]!r}.")
    label = {"label": options.label[0]} if options.label and parsed.labels else {}
    note = [f"{origin}: node data not used: {listed(unused)}."] * bool(unused)
    return replace(parsed, columns={**parsed.columns, **label}, notes=(*note, *parsed.notes))


def _dgl_nodes(
    graph: Graph, kind: str, options: Options, origin: str
) -> tuple[NodePart, list[str]]:
    """Return one type's nodes, and the names of its fields that are not used."""
    fields = {name: from_tensor(values) for name, values in graph.nodes[kind].data.items()}
    feat = fields.pop("feat", None)
    labels = fields.pop(options.label[0] if options.label else "label", None)
    masks = [
        next((fields.pop(key) for name in names if (key := f"{name}_mask") in fields), None)
        for names in PART_NAMES.values()
    ]
    part = NodePart(
        ids=numbered_ids(graph.num_nodes(kind)),
        matrix=None if feat is None else checked_matrix(feat, origin),
        labels=None if labels is None else labels_from_array(labels, origin, options.task),
        splits=splits_from_arrays(masks, graph.num_nodes(kind), origin),
    )
    return part, [name for name in fields if not name.startswith("_")]


def _dgl_edges(graph: Graph, relation: tuple[str, str, str], options: Options) -> ParsedGraph:
    origin = "the DGL graph"
    sources, targets = (ends.cpu().long().numpy() for ends in graph.edges(etype=relation))
    scalars = {
        name: from_tensor(values).ravel()
        for name, values in graph.edges[relation].data.items()
        if values.numel() == len(sources) and not name.startswith("_")
    }
    if not graph.is_homogeneous and options.weight not in scalars:
        options = replace(options, weight=None)  # another relation may have it
    parsed = ParsedGraph(origin=origin, ids=numbered_ids(0), sources=sources, targets=targets)
    parsed = with_edge_attributes(parsed, pd.DataFrame(scalars), options)
    others = [name for name in graph.edges[relation].data if name not in scalars and name[0] != "_"]
    notes = [f"{origin}: edge data not used: {listed(others)}."] * bool(others)
    return replace(parsed, notes=(*parsed.notes, *notes))
