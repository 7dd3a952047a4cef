"""The recipe ``default`` for the nodes' classes or values, which is chosen from the graph.

docs/training.md states the rules. They go by counts that any graph has, and by no test label.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from disen_dgl.data.partitions import Data
from disen_dgl.nn.registry import traits_of
from disen_dgl.training.settings.explaining import MANY_FEATURES, explaining_settings, suitable_norm

if TYPE_CHECKING:
    from disen_dgl.nodes.task import NodeTask

Values: TypeAlias = dict[str, Any]

_FEW_EDGES_FOR_COMMUNITIES = 400_000  # up to here, finding them is quick
_ENOUGH_TO_JUDGE = 90  # validation nodes
_FEW_NEIGHBOURS = 12
_FEW_LABELS = 0.1  # of the nodes
_SCARCE_LABELS = 500
_ENOUGH_TO_SHOW = 50  # training labels
_MANY_CLASSES = 30

_BLOCKS: Values = {
    "channels": 4,
    "channel_width": 8,
    "layers": 3,
    "dropout": 0.5,
    "input_dropout": 0.5,
    "learning_rate": 0.02,
    "weight_decay": 0.0,
    "averaging": 0.8,
    "epochs": 120,
    "patience": 15,
    "stop_on": "both",
}
# For a few informative features: it can count, and reach far.
_DEEP = _BLOCKS | {"layers": 12, "route_every": 3, "dropout": 0.2, "degree_scale": 0.1}
# For many weak features: it learns from the degrees first, and from the features slowly.
_CAUTIOUS = _BLOCKS | {
    "degree_scale": 1.0,
    "learning_rate": 0.01,
    "input_lr_scale": 0.3,
    "input_decay": 0.01,
}
# For linked nodes that are alike: it starts as plain propagation, and is held near that.
_SMOOTH = _BLOCKS | {
    "channel_width": 16,
    "smoothing": True,
    "input_decay": 0.003,
    "block_decay": 0.1,
    "weight_decay": 0.001,
}
# The same for few labels, which batch normalisation would overfit.
_SCARCE = _SMOOTH | {"batch_norm": False, "input_decay": 0.01, "block_decay": 10.0}
# For known labels, edge columns and text: it starts by spreading labels and linear scores.
_INFORMED = _BLOCKS | {
    "channel_width": 16,
    "smoothing": True,
    "known_labels": True,
    "edge_columns": True,
    "dropout": 0.1,
    "input_dropout": 0.0,
    "averaging": 0.9,
    "patience": 20,
}
_INFORMED_SCARCE: Values = {
    "batch_norm": False,
    "dropout": 0.3,
    "learning_rate": 0.01,
    "block_decay": 0.1,
    "weight_decay": 0.01,
}


def default_settings(
    task: NodeTask, model: str, given: Mapping[str, Any], shared: bool
) -> list[Values]:
    """Return the candidates, of which validation picks one."""
    candidates = _RULES[traits_of(model).default_rule](task)
    if given.get("known_labels") is False and not candidates[0].get("known_labels"):
        candidates = [each for each in candidates if not each.get("known_labels")]
    candidates = [each | task.suggested_settings() for each in candidates]
    by_accuracy = given.get("metric", "accuracy") == "accuracy"
    for each in candidates:
        # Among many classes some are always rare, and weighing those up costs accuracy.
        if by_accuracy and each.get("known_labels") and task.target.outputs > _MANY_CLASSES:
            each.pop("class_balance", None)
    if shared or any(name in given for name in ("layers", "fanout", "batch_size")):
        for each in candidates:  # only the full depth is worth routing in some blocks alone
            each.pop("route_every", None)
    if not shared and _may_explain(task, model, given):
        candidates.append(explaining_settings(task.data, labels=True))
    if "skip" in given:
        return [each for each in candidates if each.get("skip") == given["skip"]] or candidates
    return candidates


def _for_residual_blocks(task: NodeTask) -> list[Values]:
    data, schema = task.training_graph, task.schema
    plain = _from_features(task)
    if schema.text_width or schema.edges.width:
        candidates = [_informed(task), *plain]
    elif len(data.train_nodes) >= _ENOUGH_TO_SHOW:
        candidates = [*plain, _informed(task)]
    else:
        candidates = plain
    if schema.edges.width or schema.directed:
        # The last goes without, in case the columns are noise.
        reading = len(candidates) if schema.directed else -1
        candidates[:reading] = [each | {"edge_columns": True} for each in candidates[:reading]]
    decays = ("weight_decay", "input_decay", "block_decay")
    return [
        each | {name: round(each[name] * task.loss_scale(), 6) for name in decays if name in each}
        for each in candidates
    ]


def _informed(task: NodeTask) -> Values:
    data, values = task.training_graph, dict(_INFORMED)
    if task.target.outputs > _MANY_CLASSES:
        values["channel_width"] = 24
    if len(task.schema.narrow_features) < data.num_features:
        values["ridge"] = 1.0
        if len(data.train_nodes) < _SCARCE_LABELS and not task.schema.edges.width:
            return values | _INFORMED_SCARCE
        values["input_dropout"] = 0.2
    if data.adjacency_features and _has_few_neighbours(data):  # so labels must travel far
        values |= {"layers": 6, "channel_width": 16, "input_dropout": 0.5}
    return values


def _from_features(task: NodeTask) -> list[Values]:
    """Return the candidates that see no labels."""
    data = task.training_graph
    if task.schema.text_width:
        return [_DEEP | {"layers": 6, "input_dropout": 0.0, "ridge": 1.0}]
    candidates: list[Values]
    scarce = _has_few_labels(data) and len(data.train_nodes) < _SCARCE_LABELS
    smooth = _SCARCE if scarce else _SMOOTH
    if suitable_norm(data) == "l2":
        unit_rows = {"feature_norm": "l2"}
        candidates = [smooth | unit_rows, _SMOOTH | unit_rows if scarce else _CAUTIOUS]
    else:
        wide = data.num_features >= MANY_FEATURES
        size = {
            "layers": 12 if _has_few_neighbours(data) else 6,
            "channel_width": 16 if wide else 8,
        }
        candidates = [each | {"input_dropout": 0.2 * wide} for each in (_DEEP | size, smooth)]
    return candidates


def _for_plain_layers(task: NodeTask) -> list[Values]:
    return [
        {
            "channels": 4,
            "channel_width": 32,
            "feature_norm": suitable_norm(task.data),
            "input_dropout": 0.4 if task.data.num_features >= MANY_FEATURES else 0.0,
            "learning_rate": 0.02,
            "weight_decay": 0.0001,
            "epochs": 200,
            "patience": 30,
            "stop_on": "loss",
            "layers": 2,
            "dropout": 0.5,
        }
    ]


def _for_disengcn(task: NodeTask) -> list[Values]:
    # Depth carries labels further, where they or the edges are few.
    data = task.training_graph
    layers = (3 if _has_few_neighbours(data) else 2) * (1 + _has_few_labels(data))
    values = _for_plain_layers(task)[0] | {"layers": layers, "dropout": 0.3}
    # Routing can drown a node's own features, and a path around it can overfit badly.
    # No count that we tried tells which, so validation decides.
    return [values | {"skip": False}, values | {"skip": True, "layers": 2}]


_RULES: dict[str, Callable[[NodeTask], list[Values]]] = {
    "residual": _for_residual_blocks,
    "plain": _for_plain_layers,
    "disengcn": _for_disengcn,
}


def _may_explain(task: NodeTask, model: str, given: Container[str]) -> bool:
    """Return whether ``default`` also tries ``explain``: where that is quick, and may win.

    It wins ties, which say little unless the validation nodes are many.
    """
    data = task.data
    free = not any(name in given for name in ("link_loss", "guide", "fanout", "batch_size"))
    small = 0 < data.num_edges <= _FEW_EDGES_FOR_COMMUNITIES
    judged = len(data.valid_nodes) >= _ENOUGH_TO_JUDGE
    return (
        "link_loss" in traits_of(model).settings
        and data.adjacency_features
        and free
        and small
        and judged
    )


def _has_few_labels(data: Data) -> bool:
    return len(data.train_nodes) < _FEW_LABELS * len(data.ids)


def _has_few_neighbours(data: Data) -> bool:
    return data.num_edges < _FEW_NEIGHBOURS * len(data.ids)
