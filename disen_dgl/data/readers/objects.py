"""networkx and DGL graphs."""

from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl._dgl import Graph, unrestricted
from disen_dgl.data.feature_files import checked_matrix
from disen_dgl.data.ids import checked_ids, numbered_ids
from disen_dgl.data.labels import labels_from_array
from disen_dgl.data.raw import Options, RawGraph
from disen_dgl.data.readers.edge_list import WEIGHT_NAMES, read_weights, weight_column
from disen_dgl.data.splits import split_from_masks
from disen_dgl.data.table import Table, from_frame, listed
from disen_dgl.errors import InputError


def from_networkx(
    graph: nx.Graph,
    options: Options,
    origin: str = "the networkx graph",
    weight_names: tuple[str, ...] = WEIGHT_NAMES,
) -> RawGraph:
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
    raw = RawGraph(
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


def from_dgl(graph: Graph, options: Options) -> RawGraph:
    """It honours ``feat``, ``label`` and the ``*_mask``s, and the edges' ``weight``."""
    origin = "the DGL graph"
    if not graph.is_homogeneous:
        raise InputError("The graph has several types. Flatten it with dgl.to_homogeneous.")
    sources, targets = (ends.cpu().numpy() for ends in unrestricted(graph).edges())
    fields = {name: _array(values) for name, values in graph.ndata.items()}
    feat = fields.pop("feat", None)
    labels = fields.pop(options.label[0] if options.label else "label", None)
    masks = [fields.pop(f"{part}_mask", None) for part in ("train", "val", "valid", "test")]
    masks[1:3] = [masks[2] if masks[1] is None else masks[1]]
    unused = [name for name in fields if not name.startswith("_")]
    raw = RawGraph(
        origin=origin,
        ids=numbered_ids(graph.num_nodes()),
        sources=sources,
        targets=targets,
        matrix=None if feat is None else checked_matrix(feat, origin),
        labels=None if labels is None else labels_from_array(labels, origin),
        columns={"label": options.label[0]} if options.label and labels is not None else {},
        split=split_from_masks(masks, origin),
        notes=(f"{origin}: node data not used: {listed(unused)}.",) if unused else (),
    )
    scalars = {
        name: _array(values).ravel()
        for name, values in graph.edata.items()
        if values.numel() == len(sources) and not name.startswith("_")
    }
    edges = from_frame(pd.DataFrame(scalars), origin)
    return _with_weights(raw, replace(edges, unit="edge"), options, WEIGHT_NAMES)


def _array(values: Tensor) -> Any:
    values = values.detach().cpu()
    if values.layout == torch.strided:
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    entries = values.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return sparse.csr_array((entries.values().numpy(), places), tuple(entries.shape))


def _attributes(records: list[dict[Any, Any]], graph: nx.Graph, unit: str, origin: str) -> Table:
    defaults = graph.graph.get(f"{unit}_default", {})  # GraphML's
    frame = pd.DataFrame([{**defaults, **record} for record in records], dtype=object)
    return replace(from_frame(frame, origin), unit=unit)


def _with_weights(
    raw: RawGraph, edges: Table, options: Options, usual: tuple[str, ...]
) -> RawGraph:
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
