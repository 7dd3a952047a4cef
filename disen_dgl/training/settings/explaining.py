"""The recipe ``explain``, which any task that has the link loss can take."""

from typing import Any

from disen_dgl.data.datasets import planted
from disen_dgl.data.partitions import Data

MANY_FEATURES = 100


def explaining_settings(data: Data, labels: bool) -> dict[str, Any]:
    """Return the recipe ``explain``, which has the link loss."""
    # Adjacency rows can point at any community that they are taught. Other features cannot.
    featureless = data.adjacency_features
    return {
        "channels": planted.NAMES.get(data.provenance.benchmark or "", 4),
        "channel_width": 32,
        "layers": 1 if featureless or not labels else 2,
        "skip": labels,
        "tau": 0.25,
        "link_loss": 1.0,
        "guide": 5.0 if featureless else 0.0,
        "restarts": 3,
        "feature_norm": "l2" if featureless else suitable_norm(data),
        "dropout": 0.0 if featureless else 0.3,
        "input_dropout": 0.1 if featureless else 0.2,
        "learning_rate": 0.05,
        "weight_decay": 0.0 if featureless else 0.0001,
        "epochs": 150,
        "patience": 30,
        "stop_on": "loss",
    }


def suitable_norm(data: Data) -> str:
    # Rows of words or links differ in length for reasons that say little of a class.
    return "l2" if data.num_features >= MANY_FEATURES and data.has_count_features else "none"
