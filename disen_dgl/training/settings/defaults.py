"""The recipes ``default`` and ``explain``, which are chosen from the graph."""

from collections.abc import Container
from typing import Any

from disen_dgl.data.container import provenance_of
from disen_dgl.data.datasets import planted
from disen_dgl.data.partitions import Data, has_count_features
from disen_dgl.nn.registry import traits_of
from disen_dgl.training.tasks.task import Task

_FEW_EDGES_FOR_COMMUNITIES = 400_000  # up to here, finding them is quick
_ENOUGH_TO_JUDGE = 90  # validation nodes
_FEW_NEIGHBOURS = 12
_MANY_FEATURES = 100
_FEW_LABELS = 0.1  # of the nodes


def default_settings(task: Task, model: str) -> list[dict[str, Any]]:
    """Return the candidates. A baseline gets the same preprocessing, width and training."""
    data = task.data
    values: dict[str, Any] = {
        "model": model,
        "channels": 4,
        "channel_width": 32,
        "feature_norm": _feature_norm(data),
        "input_dropout": 0.4 if data.num_features >= _MANY_FEATURES else 0.0,
        "learning_rate": 0.02,
        "weight_decay": 0.0001,
        "epochs": 200,
        "patience": 30,
        "stop_on": "loss",
        "layers": 2,
        "dropout": 0.5,
        **task.suggested_settings(),
    }
    if not traits_of(model).routes:
        return [values]
    # Depth carries labels further, where they or the edges are few.
    nodes = len(data.ids)
    layers = 3 if data.num_edges < _FEW_NEIGHBOURS * nodes else 2
    layers *= 2 if len(data.train_nodes) < _FEW_LABELS * nodes else 1
    values.update(layers=layers, dropout=0.3)
    # Routing can drown a node's own features, and a path around it can overfit badly.
    # No count that we tried tells which, so validation decides.
    return [{**values, "skip": False}, {**values, "skip": True, "layers": 2}]


def explaining_settings(data: Data, labels: bool) -> dict[str, Any]:
    """Return the recipe ``explain``, which has the link loss."""
    # Adjacency rows can point at any community that they are taught. Other features cannot.
    featureless = data.adjacency_features
    return {
        "channels": planted.NAMES.get(provenance_of(data).benchmark or "", 4),
        "channel_width": 32,
        "layers": 1 if featureless or not labels else 2,
        "skip": labels,
        "tau": 0.25,
        "link_loss": 1.0,
        "guide": 5.0 if featureless else 0.0,
        "restarts": 3,
        "feature_norm": "l2" if featureless else _feature_norm(data),
        "dropout": 0.0 if featureless else 0.3,
        "input_dropout": 0.1 if featureless else 0.2,
        "learning_rate": 0.05,
        "weight_decay": 0.0 if featureless else 0.0001,
        "epochs": 150,
        "patience": 30,
        "stop_on": "loss",
    }


def may_explain(data: Data, model: str, overrides: Container[str]) -> bool:
    """Return whether ``default`` also tries ``explain``: where that is quick, and may win.

    It wins ties, which say little unless the validation nodes are many.
    """
    free = not any(name in overrides for name in ("link_loss", "guide", "fanout", "batch_size"))
    small = 0 < data.num_edges <= _FEW_EDGES_FOR_COMMUNITIES
    judged = len(data.valid_nodes) >= _ENOUGH_TO_JUDGE
    return traits_of(model).routes and data.adjacency_features and free and small and judged


def _feature_norm(data: Data) -> str:
    # Rows of words or links differ in length for reasons that say little of a class.
    return "l2" if data.num_features >= _MANY_FEATURES and has_count_features(data) else "none"
