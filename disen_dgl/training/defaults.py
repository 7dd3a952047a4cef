"""The recipe ``default``: settings chosen from a graph's size, features and training labels."""

from typing import Any

import torch

from disen_dgl.data.container import GraphData
from disen_dgl.data.labels import UNLABELLED

_CHANNELS, _CHANNEL_WIDTH = 4, 32
_FEW_LABELS = 0.1  # of the nodes
_UNLIKE = 0.25
_EDGES_TO_JUDGE = 100
_RARE = 0.25  # of a class's even share


def default_settings(data: GraphData, model: str) -> dict[str, Any]:
    """A baseline gets the same preprocessing, width and training, so that they compare."""
    sparse = data.features.is_sparse
    wide = data.num_features >= 100
    values: dict[str, Any] = {
        "model": model,
        "channels": _CHANNELS,
        "channel_width": _CHANNEL_WIDTH,
        "feature_norm": "l2" if sparse and wide else "none",
        "input_dropout": 0.4 if wide else 0.0,
        "class_balance": 0.5 if _has_rare_class(data) else 0.0,
        "learning_rate": 0.02,
        "weight_decay": 0.0001,
        "epochs": 500,
        "patience": 50,
        "stop_on": "loss",
        "layers": 2,
        "dropout": 0.5,
    }
    if model == "disengcn":
        # Where neighbours say little of a node's class, routing would drown its own features.
        # Elsewhere it does better without them, and with few labels, deeper.
        unlike = data.multilabel or _adjusted_homophily(data) < _UNLIKE
        few = len(data.train_nodes) < _FEW_LABELS * data.graph.num_nodes()
        values.update(layers=6 if few and not unlike else 2, skip=unlike, dropout=0.3)
    return values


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


def _has_rare_class(data: GraphData) -> bool:
    labels = data.labels[data.train_nodes]
    if data.multilabel:
        return False
    sizes = torch.bincount(labels)
    sizes = sizes[sizes > 0].float()
    return bool(sizes.min() < _RARE * sizes.mean())
