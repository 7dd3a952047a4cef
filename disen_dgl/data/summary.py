"""A graph's counts, as ``disen info`` shows them."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from disen_dgl.data.container import GraphData


def summarize(data: GraphData) -> dict[str, Any]:
    nodes = data.graph.num_nodes()
    sources, targets = (ends.numpy() for ends in data.graph.edges())
    adjacency = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), (nodes, nodes))
    return {
        "name": data.name,
        "nodes": nodes,
        "edges": len(sources) // 2,
        "weighted": data.edge_weight is not None,
        "features": 0 if data.adjacency_features else data.num_features,
        "classes": data.num_classes,
        "multilabel": data.multilabel,
        "components": int(connected_components(adjacency, directed=False)[0]),
        "isolated": int((data.graph.in_degrees() == 0).sum()),
        "self_loops": data.self_loops,
        "duplicates": data.duplicates,
        "train_nodes": len(data.train_nodes),
        "valid_nodes": len(data.valid_nodes),
        "test_nodes": len(data.test_nodes),
    }
