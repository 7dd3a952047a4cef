"""The recipe ``default`` for the nodes' classes or values, which is chosen from the graph.

The rules go by counts that any graph has, and by no test label.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from disen_dgl.data.edge_inputs import edge_input_widths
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
_SEVERAL_CLASSES, _MANY_CLASSES = 5, 30
_MANY_NODES = 50_000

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
# For a large graph without features, where adjacency rows would need weights for each node.
_WITHOUT_FEATURES = _INFORMED | {
    "use_features": False,
    "layers": 2,
    "learning_rate": 0.03,
    "averaging": 0.5,
    "epochs": 20,
}


def default_settings(
    task: NodeTask, model: str, given: Mapping[str, Any], shared: bool
) -> list[Values]:
    """Return the networks to train. Ours are blended, and of a baseline's validation picks one."""
    suggested = task.suggested_settings()
    # Among many classes some are always rare, and weighing those up costs accuracy.
    by_accuracy = given.get("metric", "auto") in ("auto", "accuracy")
    if by_accuracy and task.target.outputs > _SEVERAL_CLASSES:
        suggested.pop("class_balance", None)
    if model == task.default_model:
        suggested["blend"] = True
    candidates = [each | suggested for each in _RULES[traits_of(model).default_rule](task, given)]
    if shared or any(name in given for name in ("layers", "fanout", "batch_size")):
        for each in candidates:  # only the full depth is worth routing in some blocks alone
            each.pop("route_every", None)
    if not shared and _may_explain(task, model, given):
        candidates.append(explaining_settings(task.data, labels=True))
    if "skip" in given:
        return [each for each in candidates if each.get("skip") == given["skip"]] or candidates
    return candidates


def _for_residual_blocks(task: NodeTask, given: Mapping[str, Any]) -> list[Values]:
    """Return two networks that err differently: only the first sees labels, if either does."""
    data, schema = task.training_graph, task.schema
    has_tables = schema.text_width or schema.edges.width
    shows = given.get("known_labels", len(data.train_nodes) >= _ENOUGH_TO_SHOW)
    if data.adjacency_features and len(data.ids) > _MANY_NODES and shows:
        candidates = [_WITHOUT_FEATURES]
    else:
        first = _informed(task) if has_tables or shows else _smooth(data)
        candidates = [first, _from_features(task, after_smooth=not first.get("known_labels"))]
    if schema.directed or not any(edge_input_widths(schema)):
        candidates = [each | {"edge_columns": schema.directed} for each in candidates]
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


def _smooth(data: Data) -> Values:
    values = _SCARCE if _has_scarce_labels(data) else _SMOOTH
    if suitable_norm(data) == "l2":
        return values | {"feature_norm": "l2"}
    return values | {"input_dropout": 0.2 * (data.num_features >= MANY_FEATURES)}


def _from_features(task: NodeTask, after_smooth: bool) -> Values:
    """Return the network that sees no labels, nor any edge columns, in case those are noise."""
    data = task.training_graph
    if task.schema.text_width:
        return _DEEP | {"layers": 6, "input_dropout": 0.0, "ridge": 1.0}
    if suitable_norm(data) == "l2":
        leans_on_links = data.adjacency_features or _has_scarce_labels(data)
        return _smooth(data) if leans_on_links and not after_smooth else _CAUTIOUS
    wide = data.num_features >= MANY_FEATURES
    return _DEEP | {
        "layers": 12 if _has_few_neighbours(data) else 6,
        "channel_width": 16 if wide else 8,
        "input_dropout": 0.2 * wide,
    }


def _for_plain_layers(task: NodeTask, given: Mapping[str, Any]) -> list[Values]:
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


def _for_disengcn(task: NodeTask, given: Mapping[str, Any]) -> list[Values]:
    # Depth carries labels further, where they or the edges are few.
    data = task.training_graph
    layers = (3 if _has_few_neighbours(data) else 2) * (1 + _has_few_labels(data))
    values = _for_plain_layers(task, given)[0] | {"layers": layers, "dropout": 0.3}
    # Routing can drown a node's own features, and a path around it can overfit badly.
    # No count that we tried tells which, so validation decides.
    return [values | {"skip": False}, values | {"skip": True, "layers": 2}]


_RULES: dict[str, Callable[[NodeTask, Mapping[str, Any]], list[Values]]] = {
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


def _has_scarce_labels(data: Data) -> bool:
    return _has_few_labels(data) and len(data.train_nodes) < _SCARCE_LABELS


def _has_few_neighbours(data: Data) -> bool:
    return data.num_edges < _FEW_NEIGHBOURS * len(data.ids)
