"""The recipe ``default``: settings chosen from a graph's size, features and training labels."""

from typing import Any

import torch

from disen_dgl.data.container import GraphData
from disen_dgl.data.labels import UNLABELLED

_SPARSE_DEGREE, _DENSE_DEGREE = 12, 20
_MANY_FEATURES = 100
_FEW_LABELS = 0.1  # of the nodes
_UNLIKE = 0.25
_EDGES_TO_JUDGE = 100
_RARE = 0.25  # of a class's even share


def default_settings(data: GraphData, model: str) -> dict[str, Any]:
    """A baseline gets the same preprocessing, width and training, so that they compare."""
    labels = data.labels[data.train_nodes]
    wide = data.num_features >= _MANY_FEATURES
    # Rows of words or links differ in length for reasons that say little of a class.
    counts = wide and (data.features.is_sparse or bool(data.features.min() >= 0))
    values: dict[str, Any] = {
        "model": model,
        "channels": 4,
        "channel_width": 32,
        "feature_norm": "l2" if counts else "none",
        "input_dropout": 0.4 if wide else 0.0,
        "class_balance": 0.5 if not data.multilabel and _has_rare_class(labels) else 0.0,
        "learning_rate": 0.02,
        "weight_decay": 0.0001,
        "epochs": 300,
        "patience": 40,
        "stop_on": "loss",
        "layers": 2,
        "dropout": 0.5,
    }
    if model == "disengcn":
        values.update(_network(data))
    return values


def _network(data: GraphData) -> dict[str, Any]:
    nodes = data.graph.num_nodes()
    degree = data.graph.num_edges() / nodes
    # Routing drowns a node's own features, which matter where its neighbours are unlike it,
    # and are lost where they are many. Elsewhere a path around routing only overfits.
    unlike = data.multilabel or _adjusted_homophily(data) < _UNLIKE
    few_labels = len(data.train_nodes) < _FEW_LABELS * nodes
    if unlike or degree >= _DENSE_DEGREE:
        return {"layers": 2, "skip": unlike or not few_labels, "dropout": 0.3}
    # Depth carries labels further, where they or the edges are few.
    layers = 2 if degree >= _SPARSE_DEGREE else 3
    return {"layers": 2 * layers if few_labels else layers, "dropout": 0.3}


def _adjusted_homophily(data: GraphData) -> float:
    """Of the edges between training nodes: 0 if they ignore classes, 1 if all lie within one."""
    known = torch.full_like(data.labels, UNLABELLED)
    known[data.train_nodes] = data.labels[data.train_nodes]
    ends = known[torch.stack(data.graph.edges())]
    ends = ends[:, (ends != UNLABELLED).all(0)]
    chance = float((torch.bincount(ends.ravel()) / max(ends.numel(), 1)).square().sum())
    if ends.shape[1] < _EDGES_TO_JUDGE or chance == 1:
        return 1
    return (float((ends[0] == ends[1]).float().mean()) - chance) / (1 - chance)


def _has_rare_class(labels: torch.Tensor) -> bool:
    sizes = torch.bincount(labels)
    sizes = sizes[sizes > 0].float()
    return bool(sizes.min() < _RARE * sizes.mean())
