"""The recipe ``default``: settings chosen from a graph's size, features and training labels."""

from typing import Any

import torch

from disen_dgl.data.container import GraphData

_CHANNELS, _CHANNEL_WIDTH = 4, 32
_FEW_LABELS = 0.1  # of the nodes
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
        # With few labels, depth carries them further. With many, a node's own features can
        # be learned as well, which routing would drown among its neighbours'.
        few = len(data.train_nodes) < _FEW_LABELS * data.graph.num_nodes()
        values.update(layers=6 if few else 2, skip=not few, dropout=0.4)
    return values


def _has_rare_class(data: GraphData) -> bool:
    labels = data.labels[data.train_nodes]
    if data.multilabel:
        return False
    sizes = torch.bincount(labels)
    sizes = sizes[sizes > 0].float()
    return bool(sizes.min() < _RARE * sizes.mean())
