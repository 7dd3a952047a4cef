"""A graph's counts, as ``disen info`` shows them."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from disen_dgl.data.container import SPLIT_FIELDS, GraphData
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.data.profile import edge_counts
from disen_dgl.data.tensors import array_of

_ROWS_AT_ONCE = 50_000


def summarize(data: GraphData) -> dict[str, Any]:
    """Count a graph's nodes, edges, features and classes.

    Args:
        data: What ``load`` returns.

    Returns:
        What ``disen info --json`` prints. ``edges`` counts distinct undirected pairs.
        ``homophily`` is the share of edges between labelled nodes that lie within a class.

    Example:
        >>> from disen_dgl import load
        >>> summarize(load("karate"))["class_sizes"]
        {'Mr. Hi': 17, 'Officer': 17}
    """
    adjacency = undirected(data.adjacency)
    labels = array_of(data, "labels")
    nodes = adjacency.num_nodes
    known = labelled(labels) & bool(data.class_names)
    links = adjacency.matrix(bool)
    judged = 0
    alike = 0
    for start in range(0, nodes, _ROWS_AT_ONCE):
        pairs = links[start : start + _ROWS_AT_ONCE].tocoo()
        kept = known[pairs.row + start] & known[pairs.col]
        first, second = labels[pairs.row[kept] + start], labels[pairs.col[kept]]
        alike += int(((first & second).any(axis=1) if data.multilabel else first == second).sum())
        judged += len(first)
    # Being symmetric, its strong components are the weak ones, and need no transpose.
    components = connected_components(links, connection="strong")[0]
    sizes = (
        labels.sum(0)
        if data.multilabel
        else np.bincount(labels[known].astype(int), None, data.num_classes)
    )
    counts = {
        "name": data.name,
        "nodes": nodes,
        "edges": adjacency.num_edges // 2,
        "directed": data.directed,
        "weighted": data.provenance.weights is not None,
        "features": 0 if data.adjacency_features else data.num_features,
        "classes": data.num_classes,
        "multilabel": data.multilabel,
        "components": int(components),
        "isolated": int(np.sum(adjacency.degrees == 0)),
        "self_loops": data.self_loops,
        "duplicates": data.duplicates,
        "unlabelled": int(np.sum(~labelled(labels))),
        **{name: len(array_of(data, name)) for name in SPLIT_FIELDS},
        "homophily": alike / judged if judged else None,
        "class_sizes": dict(zip(data.class_names, sizes.tolist(), strict=True)),
    }
    if types := data.types:
        counts["node_types"] = {name: len(own) for name, own in types.nodes.items()}
        counts["relations"] = dict(zip(map(str, types.relations), edge_counts(data), strict=True))
    return counts
