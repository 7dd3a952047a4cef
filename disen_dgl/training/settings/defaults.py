"""The recipes ``default`` and ``explain``, which are chosen from the graph."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

import torch

from disen_dgl.data.container import provenance_of
from disen_dgl.data.datasets import planted
from disen_dgl.data.partitions import Data, has_count_features
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.link_likelihood import LINKS_A_BATCH

FANOUT = (15, 10, 5)
_QUICKLY_GUIDED_EDGES = 400_000
_ENOUGH_TO_JUDGE = 90
_FEW_NEIGHBOURS = 12
_MANY_FEATURES = 100
_FEW_LABELS = 0.1  # of the nodes
_RARE = 0.25  # of a class's even share


def default_settings(data: Data, model: str) -> list[dict[str, Any]]:
    """The candidates. A baseline gets the same preprocessing, width and training."""
    labels = data.labels[data.train_nodes]
    wide = data.num_features >= _MANY_FEATURES
    # Rows of words or links differ in length for reasons that say little of a class.
    counts = wide and has_count_features(data)
    values: dict[str, Any] = {
        "model": model,
        "channels": 4,
        "channel_width": 32,
        "feature_norm": "l2" if counts else "none",
        "input_dropout": 0.4 if wide else 0.0,
        "class_balance": 0.5 if not data.multilabel and _has_rare_class(labels) else 0.0,
        "learning_rate": 0.02,
        "weight_decay": 0.0001,
        "epochs": 200,
        "patience": 30,
        "stop_on": "loss",
        "layers": 2,
        "dropout": 0.5,
    }
    if model == "disengcn":
        # Depth carries labels further, where they or the edges are few.
        nodes = len(data.ids)
        layers = 3 if data.num_edges < _FEW_NEIGHBOURS * nodes else 2
        values.update(layers=layers * (2 if len(labels) < _FEW_LABELS * nodes else 1), dropout=0.3)
        # Routing can drown a node's own features, and a path around it can overfit badly.
        # No count that we tried tells which, so validation decides.
        return [{**values, "skip": False}, {**values, "skip": True, "layers": 2}]
    return [values]


def explaining_settings(data: Data, labels: bool) -> dict[str, Any]:
    """With the link loss. Adjacency rows can follow the guide wherever it points; others cannot."""
    bare = data.adjacency_features
    return {
        "channels": planted.NAMES.get(provenance_of(data).benchmark or "", 4),
        "channel_width": 32,
        "layers": 1 if bare or not labels else 2,
        "skip": labels,
        "tau": 0.25,
        "link_loss": 1.0,
        "guide": 5.0 if bare else 0.0,
        "restarts": 3,
        "feature_norm": "l2" if bare else default_settings(data, "disengcn")[0]["feature_norm"],
        "dropout": 0.0 if bare else 0.3,
        "input_dropout": 0.1 if bare else 0.2,
        "learning_rate": 0.05,
        "weight_decay": 0.0 if bare else 0.0001,
        "epochs": 150,
        "patience": 30,
        "stop_on": "loss",
    }


def may_explain(data: Data, model: str, overrides: Container[str]) -> bool:
    """Whether ``default`` also tries ``explain``: where that is quick, and has a chance to win.

    It wins ties, which say little unless the validation nodes are many.
    """
    free = not any(name in overrides for name in ("link_loss", "guide", "fanout", "batch_size"))
    small = 0 < data.num_edges <= _QUICKLY_GUIDED_EDGES
    judged = len(data.valid_nodes) >= _ENOUGH_TO_JUDGE
    return model == "disengcn" and data.adjacency_features and free and small and judged


def for_links(settings: Settings, data: Data, chosen: Container[str]) -> Settings:
    """Without labels, a large graph's epoch has many batches, and so fewer epochs do."""
    steps = -(-data.num_edges // (2 * LINKS_A_BATCH))
    return _fewer_epochs(settings, steps, chosen) if steps > 1 else settings


def fanout_for(layers: int, fanout: tuple[int, ...] = FANOUT) -> tuple[int, ...]:
    """A fan-out's first numbers; further layers get its last."""
    return (fanout + fanout[-1:] * layers)[:layers]


def for_many_steps(settings: Settings, train_nodes: int, chosen: Container[str]) -> Settings:
    """Settings that were meant for one step an epoch, but for those that the user chose."""
    steps = max(-(-train_nodes // settings.batch_size), 1)
    return _fewer_epochs(settings, steps, chosen)


def _fewer_epochs(settings: Settings, steps: int, chosen: Container[str]) -> Settings:
    suited: dict[str, Any] = {
        "learning_rate": settings.learning_rate / min(steps**0.25, 4),
        "epochs": max(math.ceil(settings.epochs / math.sqrt(steps)), 10),
        "consistency_ramp": math.ceil(settings.consistency_ramp / math.sqrt(steps)),
        "patience": max(math.ceil(settings.patience / math.sqrt(steps)), 3),
    }
    return replace(settings, **{name: each for name, each in suited.items() if name not in chosen})


def _has_rare_class(labels: torch.Tensor) -> bool:
    sizes = torch.bincount(labels)
    sizes = sizes[sizes > 0].float()
    return len(sizes) > 0 and bool(sizes.min() < _RARE * sizes.mean())
