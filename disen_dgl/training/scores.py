"""Scores of single-label and multi-label predictions, as fractions."""

from collections.abc import Callable
from functools import partial

import torch
from sklearn.metrics import f1_score
from torch import Tensor

Score = Callable[[Tensor, Tensor], float]


def scores_for(multilabel: bool) -> dict[str, Score]:
    """Functions of logits and labels, by name. The first one is the run's metric."""
    if not multilabel:
        return {"accuracy": _accuracy, "macro_f1": partial(_f1, _top_class, "macro")}
    return {
        "micro_f1": partial(_f1, _top_k, "micro"),
        "macro_f1": partial(_f1, _top_k, "macro"),
        "micro_f1_thresholded": partial(_f1, _above_half, "micro"),
        "macro_f1_thresholded": partial(_f1, _above_half, "macro"),
    }


def _accuracy(logits: Tensor, labels: Tensor) -> float:
    return int((logits.argmax(1) == labels).sum()) / len(labels)


def _f1(
    predict: Callable[[Tensor, Tensor], Tensor], average: str, logits: Tensor, labels: Tensor
) -> float:
    predicted = predict(logits, labels).numpy()
    return float(f1_score(labels.numpy(), predicted, average=average, zero_division=0))


def _top_class(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.argmax(1)


def _top_k(logits: Tensor, labels: Tensor) -> Tensor:
    """The literature's protocol: each node gets as many labels as it truly has."""
    ranks = torch.argsort(logits, dim=1, descending=True, stable=True).argsort(dim=1)
    return ranks < labels.sum(1, keepdim=True)


def _above_half(logits: Tensor, labels: Tensor) -> Tensor:
    return logits > 0
