"""Gives a container's edges as DGL graphs. DGL and torch load only when one is asked for."""

from typing import Any

import numpy as np
from scipy import sparse

from disen_dgl._dgl import ETYPE, NTYPE, Graph, require_dgl
from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.tensors import to_tensor
from disen_dgl.data.types import Types


def flattened_graph(adjacency: Adjacency, types: Types | None) -> Graph:
    """Return one graph of all edges, which marks any types as ``dgl.to_homogeneous`` does."""
    graph = adjacency.graph
    if types and NTYPE not in graph.ndata:
        graph.ndata[NTYPE] = to_tensor(types.codes_of(np.arange(adjacency.num_nodes)))
        graph.edata[ETYPE] = types.edge_relations
    return graph


def heterograph(adjacency: Adjacency, types: Types, schema: Schema, features: Any) -> Graph:
    nodes = types.nodes
    ends = to_tensor(adjacency.ends())
    edges = {}
    for code, (source, name, target) in enumerate(types.relations):
        if source in nodes and target in nodes:
            first, second = ends[:, types.edge_relations == code]
            edges[source, name, target] = first - nodes[source].start, second - nodes[target].start
    graph = require_dgl("A heterograph").heterograph(
        edges, {name: len(each) for name, each in nodes.items()}
    )
    for name, columns in schema.feature_columns().items():
        if name in nodes:
            encoding = schema.encodings[name]
            links = 0 if encoding.is_bare else len(encoding.neighbours or ())
            values = features[
                nodes[name].start : nodes[name].stop, columns.start : columns.stop - links
            ]
            graph.nodes[name].data["feat"] = to_tensor(sparse.csr_array(values).toarray())
    return graph
