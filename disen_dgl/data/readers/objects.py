"""networkx and DGL graphs."""

from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from disen_dgl._dgl import Graph, unrestricted
from disen_dgl.data.arrays import from_tensor
from disen_dgl.data.parsed_graph import Options, ParsedGraph
from disen_dgl.data.prepare.ids import checked_ids, numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.prepare.splits import split_from_masks
from disen_dgl.data.readers.edge_list import WEIGHT_NAMES, read_weights, weight_column
from disen_dgl.data.readers.feature_files import checked_matrix
from disen_dgl.data.readers.typed import EdgePart, NodePart, typed_graph
from disen_dgl.data.tables.table import Table, from_frame, listed
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError


def from_networkx(
    graph: nx.Graph,
    options: Options,
    origin: str = "the networkx graph",
    weight_names: tuple[str, ...] = WEIGHT_NAMES,
) -> ParsedGraph:
    """Node attributes are the node table, except for a vector under ``feat``."""
    places = {node: place for place, node in enumerate(graph)}
    links = list(graph.edges(data=True))
    nodes = _attributes([data for _, data in graph.nodes(data=True)], graph, "node", origin)
    edges = _attributes([data for *_, data in links], graph, "edge", origin)
    ids, matrix = pd.Series(list(graph), dtype=object), None
    columns = {}
    if options.id and options.nodes is None:
        columns["id"] = nodes.column(options.id, "--id")
    elif remembered := options.nodes is None and nodes.find([options.remembered.get("id")]):
        columns["id"] = remembered
    if columns:
        ids = nodes.text(columns["id"])
        nodes = replace(nodes, frame=nodes.frame.drop(columns=columns["id"]))
    if "feat" in nodes.names and np.ndim(nodes.frame["feat"].iloc[0]):
        matrix = checked_matrix(np.stack(nodes.frame["feat"].tolist()), origin)
        nodes = replace(nodes, frame=nodes.frame.drop(columns="feat"))
    raw = ParsedGraph(
        origin=origin,
        ids=checked_ids(ids, origin),
        sources=np.array([places[source] for source, *_ in links], np.int64),
        targets=np.array([places[target] for _, target, _ in links], np.int64),
        undirected=not graph.is_directed(),
        table=nodes if nodes.names else None,
        matrix=matrix,
        columns=columns,
    )
    return _with_weights(raw, edges, options, weight_names)


def from_dgl(graph: Graph, options: Options) -> ParsedGraph:
    """It honours ``feat``, ``label`` and the ``*_mask``s, and the edges' ``weight``."""
    origin, graph = "the DGL graph", unrestricted(graph)
    if graph.is_block:
        raise InputError("Cannot load a block. Give the whole graph.")
    read = {name: _dgl_nodes(graph, name, options, origin) for name in graph.ntypes}
    nodes = {name: part for name, (part, _) in read.items()}
    unused = sorted({field for _, fields in read.values() for field in fields})
    found = {Relation(*each): _dgl_edges(graph, each, options) for each in graph.canonical_etypes}
    if graph.is_homogeneous:
        (part,), (raw,) = nodes.values(), found.values()
        raw = replace(raw, **part._asdict())
    else:
        weighted = [each for each in found.values() if "weight" in each.columns]
        parts = {r: EdgePart(each.sources, each.targets, each.weights) for r, each in found.items()}
        notes = dict.fromkeys(note for each in found.values() for note in each.notes)
        raw = replace(
            typed_graph(origin, nodes, parts),
            columns=weighted[0].columns if weighted else {},
            edge_columns=tuple(name for each in found.values() for name in each.edge_columns),
            notes=tuple(notes),
        )
        if options.label and raw.labels is None:
            raise InputError(f"None of the node types {listed(nodes)} has {options.label[0]!r}.")
    label = {"label": options.label[0]} if options.label and raw.labels else {}
    note = [f"{origin}: node data not used: {listed(unused)}."] * bool(unused)
    return replace(raw, columns={**raw.columns, **label}, notes=(*note, *raw.notes))


def _dgl_nodes(
    graph: Graph, kind: str, options: Options, origin: str
) -> tuple[NodePart, list[str]]:
    """With the names of the fields that are not used."""
    fields = {name: from_tensor(values) for name, values in graph.nodes[kind].data.items()}
    feat = fields.pop("feat", None)
    labels = fields.pop(options.label[0] if options.label else "label", None)
    masks = [fields.pop(f"{part}_mask", None) for part in ("train", "val", "valid", "test")]
    masks[1:3] = [masks[2] if masks[1] is None else masks[1]]
    part = NodePart(
        ids=numbered_ids(graph.num_nodes(kind)),
        matrix=None if feat is None else checked_matrix(feat, origin),
        labels=None if labels is None else labels_from_array(labels, origin),
        split=split_from_masks(masks, origin),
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
    edges = replace(from_frame(pd.DataFrame(scalars), origin), unit="edge")
    if not graph.is_homogeneous and options.weight not in scalars:
        options = replace(options, weight=None)  # another relation may have it
    raw = ParsedGraph(origin=origin, ids=numbered_ids(0), sources=sources, targets=targets)
    return _with_weights(raw, edges, options, WEIGHT_NAMES)


def _attributes(records: list[dict[Any, Any]], graph: nx.Graph, unit: str, origin: str) -> Table:
    defaults = graph.graph.get(f"{unit}_default", {})  # GraphML's
    frame = pd.DataFrame([{**defaults, **record} for record in records], dtype=object)
    return replace(from_frame(frame, origin), unit=unit)


def _with_weights(
    raw: ParsedGraph, edges: Table, options: Options, usual: tuple[str, ...]
) -> ParsedGraph:
    name = weight_column(edges, options, list(usual))
    unused = [other for other in edges.names if other != name]
    notes = [f"{raw.origin}: edge attributes not used: {listed(unused)}."] if unused else []
    raw = replace(raw, edge_columns=tuple(edges.names), notes=(*raw.notes, *notes))
    if name is None:
        return raw
    # Graph formats leave out a weight of 1.
    absent = edges.frame[name].isna() & (edges.frame[name].dtype == object)
    edges = replace(edges, frame=edges.frame[[name]].mask(absent, 1, axis=0))
    note = f"{raw.origin}: weight {name!r}" + f", 1 on {absent.sum():,} edges" * bool(absent.any())
    return replace(
        raw,
        weights=read_weights(edges, name),
        columns={**raw.columns, "weight": name},
        notes=(*raw.notes, f"{note}."),
    )
