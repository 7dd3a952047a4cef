"""``evaluate``: a model's scores on each split, and where it goes wrong."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve
from torch import Tensor

from disen_dgl.data.container import (
    SPLIT_FIELDS,
    GraphData,
    with_fields,
)
from disen_dgl.data.missing_labels import no_labels_error
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.errors import InputError
from disen_dgl.models.evaluation import Evaluation, by_quantile
from disen_dgl.models.likeness import check_ids, check_like_training
from disen_dgl.models.memberships import nodes_by_split, nodes_that_were_in
from disen_dgl.models.reading import by_id, read_with_labels
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.nodes.why.importance import importances
from disen_dgl.storage.model_files import Description

if TYPE_CHECKING:
    from disen_dgl.nodes.model import NodeModel

_SPLIT_OPTIONS = ("split", "shares", "split_by", "folds", "fold")
_AIMS = (0.5, 0.8, 0.9, 0.95)


def evaluate(
    model: "NodeModel",
    graph: Any,
    reading: dict[str, Any],
    device: torch.device,
    as_is: bool,
    importance: bool,
) -> Evaluation:
    kind, description = model.task, model.description
    asked = reading if isinstance(graph, GraphData) else {**kind.reading, **reading}
    data = read_with_labels(description.schema, graph, **asked)
    if not as_is:
        check_ids(description, data)
        check_like_training(description, data)
    if not description.splits:  # as it was drawn when the model was trained
        data = _with_earlier_split(data)
    data = kind.aligned(data, description.target)
    task = kind(data).with_target(description.target)
    nodes = _labelled_nodes(data)
    splits, notes = _splits(description, data, nodes, reading)
    shown = splits.get("train", nodes[:0])
    outputs = model.outputs(data, nodes, device, shown=shown)
    metric = description.scores["metric"]
    settings = replace(model.settings, metric=metric)

    def scores(some: Tensor) -> dict[str, float]:
        try:
            return task.reported_scores(outputs[torch.searchsorted(nodes, some)], some, settings)
        except InputError:  # a ranking score, on nodes of one class
            return {}

    unseen = tuple(name for name in ("test", "new") if name in splits)
    judged = unseen or tuple(splits)[-1:]
    some = torch.cat([splits[name] for name in judged])
    details = task.diagnostics(outputs[torch.searchsorted(nodes, some)], some)
    details["by_degree"] = _by_degree(data, some, metric, scores)
    if isinstance(task, SingleLabel) and task.target.outputs == 2 and "valid" in splits and unseen:
        chances = torch.zeros(len(data.ids), 2).index_copy_(0, nodes, task.probabilities(outputs))
        details |= _by_threshold(data, chances.numpy(), splits["valid"].numpy(), some.numpy())

    def score(found: Tensor, own: Tensor) -> float:
        try:
            return task.score(task.metric(settings), found, own)
        except InputError:
            return np.nan

    if importance:
        details["importance"] = importances(model, data, some, shown, score, device)
    split_names = np.empty(len(data.ids), object)
    for name, own in splits.items():
        split_names[own.numpy()] = name
    results = {"split": split_names[nodes.numpy()], **task.node_results(outputs, nodes)}
    table = by_id(pd.DataFrame(results), data, nodes)
    table.attrs["notes"] += notes
    by_split = {name: scores(own) for name, own in splits.items()}
    return Evaluation(metric=metric, scores=by_split, judged=judged, details=details, nodes=table)


def _with_earlier_split(data: GraphData) -> GraphData:
    again = data.provenance.by_earlier_rules
    if not again or len((earlier := again(earlier_rules=True)).ids) != len(data.ids):
        return data
    fields = ("labels", "class_names", *SPLIT_FIELDS)
    return with_fields(data, **{name: getattr(earlier, name) for name in fields})


def _labelled_nodes(data: GraphData) -> Tensor:
    known = torch.from_numpy(labelled(data.labels.numpy()))
    # With several labels, a node that a split names may rightly have none.
    nodes = known.index_fill(0, torch.cat([*nodes_by_split(data).values()]), True).nonzero()[:, 0]
    if not len(nodes):
        raise no_labels_error(data)
    return nodes


def _splits(
    description: Description, data: GraphData, nodes: Tensor, reading: Mapping[str, Any]
) -> tuple[dict[str, Tensor], tuple[str, ...]]:
    """Return the nodes of each split that has any, and notes."""
    splits, notes = nodes_by_split(data), list[str]()
    if not description.splits:
        notes.append(
            "Warning: this model is from a release that did not keep its split. The graph's own "
            "is used, which is that of training only if the labels and flags are the same."
        )
    elif any(reading.get(name) is not None for name in _SPLIT_OPTIONS):
        own = nodes_that_were_in(description.splits, data, nodes)
        seen = torch.cat([own["train"], own["valid"]])
        if count := int(torch.isin(splits["test"], seen).sum()):
            notes.append(
                f"Warning: {count:,} test node(s) of this split have the ids of nodes that trained "
                "or validated the model, and are scored as those."
            )
        splits = {name: some[~torch.isin(some, seen)] for name, some in splits.items()}
        splits |= {name: torch.cat([own[name], splits[name]]) for name in ("train", "valid")}
    else:
        splits = nodes_that_were_in(description.splits, data, nodes)
    splits["new"] = nodes[~torch.isin(nodes, torch.cat([*splits.values()]))]
    return {name: own for name, own in splits.items() if len(own)}, tuple(notes)


def _by_threshold(
    data: GraphData, chances: NDArray[Any], valid: NDArray[Any], judged: NDArray[Any]
) -> dict[str, pd.DataFrame]:
    """Choose thresholds for the rarer class on validation, and score them on the judged nodes."""
    labels = data.labels.numpy()
    sizes = [np.sum(labels[valid] == each) for each in (0, 1)]
    if not min(sizes):
        return {}
    rarer = int(sizes[1] <= sizes[0])
    *curve, thresholds = precision_recall_curve(labels[valid] == rarer, chances[valid, rarer])
    precision, recall = (each[:-1] for each in curve)
    aims = {"best F1": np.argmax(precision * recall / (precision + recall).clip(1e-9))}
    aims |= {f"recall {aim:.0%}": np.flatnonzero(recall >= aim)[-1] for aim in _AIMS}
    for aim in _AIMS:
        aims |= {f"precision {aim:.0%}": place for place in np.flatnonzero(precision >= aim)[:1]}
    places = [*aims.values()]
    flagged = chances[judged, rarer] >= thresholds[places, None]
    true = labels[judged] == rarer
    counts, hits = (pd.Series(each.sum(1), [*aims]) for each in (flagged, flagged & true))
    table = {
        "class": data.class_names[rarer],
        "threshold": thresholds[places],
        "valid_precision": precision[places],
        "valid_recall": recall[places],
        "precision": hits / counts,
        "recall": hits / true.sum(),
        "flagged": counts,
    }
    return {"thresholds": pd.DataFrame(table).rename_axis("aim")}


def _by_degree(
    data: GraphData, nodes: Tensor, metric: str, scores: Callable[[Tensor], dict[str, float]]
) -> pd.DataFrame:
    degrees = pd.Series(data.adjacency.degrees[nodes.numpy()])
    groups = by_quantile(pd.Series(nodes.numpy()), degrees, "degree")
    found = groups.agg(lambda own: scores(torch.tensor(own.to_numpy())).get(metric, np.nan))
    return pd.DataFrame({"nodes": groups.size(), metric: found})
