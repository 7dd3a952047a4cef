"""A graph's counts, as ``disen info`` shows them."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from disen_dgl.data.container import GraphData
from disen_dgl.data.labels import labelled


def summarize(data: GraphData) -> dict[str, Any]:
    """Counts of nodes, edges, features and classes, the class balance, and the homophily.

    ``edges`` counts distinct undirected pairs. ``homophily`` is the share of those between
    labelled nodes whose ends share a class, or None if there are none.
    """
    nodes, labels = data.graph.num_nodes(), data.labels.numpy()
    ends = tuple(ids.numpy() for ids in data.graph.edges())
    links = sparse.csr_array((np.ones(len(ends[0]), bool), ends), (nodes, nodes))
    links = links + links.T if data.directed else links
    pairs, known = sparse.triu(links), labelled(labels)
    judged = known[pairs.row] & known[pairs.col]
    first, second = labels[pairs.row[judged]], labels[pairs.col[judged]]
    alike = (first & second).any(axis=1) if data.multilabel else first == second
    sizes = labels.sum(0) if data.multilabel else np.bincount(labels[known], None, data.num_classes)
    return {
        "name": data.name,
        "nodes": nodes,
        "edges": pairs.nnz,
        "directed": data.directed,
        "weighted": data.edge_weight is not None,
        "features": 0 if data.adjacency_features else data.num_features,
        "classes": data.num_classes,
        "multilabel": data.multilabel,
        "components": int(connected_components(links, directed=False)[0]),
        "isolated": int(np.sum(np.diff(links.indptr) == 0)),
        "self_loops": data.self_loops,
        "duplicates": data.duplicates,
        "unlabelled": int(np.sum(~known)),
        "train_nodes": len(data.train_nodes),
        "valid_nodes": len(data.valid_nodes),
        "test_nodes": len(data.test_nodes),
        "homophily": float(alike.mean()) if len(alike) else None,
        "class_sizes": dict(zip(data.class_names, sizes.tolist(), strict=True)),
    }
