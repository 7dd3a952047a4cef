"""Scores of single-label and multi-label predictions, as fractions."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from torch import Tensor, nn

from disen_dgl.errors import InputError

Score = Callable[[Tensor, Tensor], float]

METRICS = ("auto", "accuracy", "micro_f1", "macro_f1", "roc_auc", "average_precision")


def scores_for(multilabel: bool, metric: str = "auto") -> dict[str, Score]:
    """Functions of logits and labels, by name: first the run's metric, then the usual ones."""
    predict = _top_k if multilabel else _top_class
    every: dict[str, Score] = {
        "accuracy": _accuracy,
        "micro_f1": partial(_f1, predict, "micro"),
        "macro_f1": partial(_f1, predict, "macro"),
        "micro_f1_thresholded": partial(_f1, _above_half, "micro"),
        "macro_f1_thresholded": partial(_f1, _above_half, "macro"),
        "roc_auc": partial(_ranking, roc_auc_score),
        "average_precision": partial(_ranking, average_precision_score),
    }
    usual = [name for name in every if "f1" in name] if multilabel else ["accuracy", "macro_f1"]
    return {name: every[name] for name in [*[metric] * (metric != "auto"), *usual]}


def class_recalls(logits: Tensor, labels: Tensor) -> dict[int, float]:
    """For each class that occurs: the share of its nodes that are given it."""
    if labels.dim() == 2:
        sizes, hits = labels.sum(0), (labels & _above_half(logits, labels)).sum(0)
    else:
        right = labels[logits.argmax(1) == labels]
        sizes, hits = (each.bincount(minlength=logits.shape[1]) for each in (labels, right))
    return {place: int(hits[place]) / size for place, size in enumerate(sizes.tolist()) if size}


def majority_logits(train_labels: Tensor, classes: int, nodes: int) -> Tensor:
    """What a model that knows only how common each class is would say."""
    shares = _members(train_labels, classes).float().mean(0)
    return (shares.logit() if train_labels.dim() == 2 else shares.log()).expand(nodes, -1)


def _members(labels: Tensor, classes: int) -> Tensor:
    return labels.bool() if labels.dim() == 2 else labels[:, None] == torch.arange(classes)


def _accuracy(logits: Tensor, labels: Tensor) -> float:
    """With several labels, all of a node's must be right."""
    if labels.dim() == 2:
        return int((_above_half(logits, labels) == labels).all(1).sum()) / len(labels)
    return int((logits.argmax(1) == labels).sum()) / len(labels)


def _f1(
    predict: Callable[[Tensor, Tensor], Tensor], average: str, logits: Tensor, labels: Tensor
) -> float:
    predicted = predict(logits, labels).numpy()
    return float(f1_score(labels.numpy(), predicted, average=average, zero_division=0))


def _ranking(score: Callable[..., float], logits: Tensor, labels: Tensor) -> float:
    """The mean over classes, each against the rest. Of two classes, the rarer one's."""
    members = _members(labels, logits.shape[1])
    sizes = members.sum(0)
    judged = ((sizes > 0) & (sizes < len(labels))).nonzero()[:, 0]
    if not len(judged):
        raise InputError("This metric needs two classes among the validation and the test nodes.")
    if labels.dim() == 1:
        logits = nn.functional.log_softmax(logits.double(), 1)
        judged = judged[sizes[judged].argmin(0, keepdim=True)] if len(judged) == 2 else judged
    heights = logits.clamp_min(-1e30).numpy()
    return float(np.mean([score(members[:, c].numpy(), heights[:, c]) for c in judged.tolist()]))


def _top_class(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.argmax(1)


def _top_k(logits: Tensor, labels: Tensor) -> Tensor:
    """The literature's protocol: each node gets as many labels as it truly has."""
    ranks = torch.argsort(logits, dim=1, descending=True, stable=True).argsort(dim=1)
    return ranks < labels.sum(1, keepdim=True)


def _above_half(logits: Tensor, labels: Tensor) -> Tensor:
    return logits > 0
