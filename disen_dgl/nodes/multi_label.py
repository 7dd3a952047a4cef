"""Classification in which a node may have several classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.datasets import planted
from disen_dgl.data.partitions import Data
from disen_dgl.data.tables.table import LIST_SEPARATOR
from disen_dgl.nodes.classification import (
    Classification,
    classes_to_rank,
    f1,
    mean_ranking,
)
from disen_dgl.nodes.task import Score
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.task import TestScores

_KNOWN_COUNT = "_known_count"
_OF_THE_PAPER = ("blogcatalog", "ppi", "pos", planted.DRAWN, *planted.NAMES)
_RAREST = 1e-4  # the share that a class starts with, at least


class MultiLabel(Classification):
    name = "multi_label"
    usual_scores = ("micro_f1", "macro_f1", "micro_f1_thresholded", "macro_f1_thresholded")

    @classmethod
    def suits(cls, data: Data) -> bool:
        return bool(data.class_names) and data.multilabel

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        return logits.sigmoid()

    @staticmethod
    def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        # Added up over the classes, so that one weight decay suits any number of them.
        loss = nn.functional.binary_cross_entropy_with_logits
        return loss(logits, targets.to(logits.dtype), pos_weight=weights) * targets.shape[1]

    @staticmethod
    def members(labels: Tensor, classes: int) -> Tensor:
        return labels.bool()

    @staticmethod
    def given(logits: Tensor) -> Tensor:
        """Those above one half, or else the likeliest."""
        return (logits > 0).scatter(1, logits.argmax(1, keepdim=True), True)

    @classmethod
    def labels_of(cls, logits: Tensor, probabilities: Tensor, names: Any) -> tuple[Any, Any]:
        given = cls.given(logits)
        return cls.names_of(given, names), probabilities.where(given, 1).amin(1).numpy()

    def last_class(self, labels: Tensor) -> int:
        return int(labels.any(0).nonzero().max())

    def targets(self, nodes: Tensor) -> Tensor:
        return self.data.labels[nodes][:, : self.target.outputs]

    def rarity(self) -> Tensor:
        labels = self.targets(self.data.train_nodes)
        sizes = labels.sum(0).clamp_min(1)
        return ((len(labels) - sizes) / sizes).clamp_min(1)

    @staticmethod
    def renumbered(data: GraphData, places: Tensor, classes: int) -> Tensor:
        own = data.labels if data.multilabel else data.labels[:, None] == torch.arange(len(places))
        return own.new_zeros(len(own), classes).index_copy_(1, places, own)

    @staticmethod
    def names_of(labels: Tensor, names: Any) -> Any:
        return np.array([LIST_SEPARATOR.join(names[row]) for row in labels.numpy()], dtype=object)

    @staticmethod
    def confusion(true: Tensor, given: Tensor, names: pd.Index) -> pd.DataFrame:
        cases = {"found": true & given, "missed": true & ~given, "wrongly_given": given & ~true}
        return pd.DataFrame({name: each.sum(0).numpy() for name, each in cases.items()}, names)

    @classmethod
    def outputs_from(cls, means: Tensor) -> Tensor:
        return means.logit()

    def starting_outputs(self) -> Tensor:
        return self.training_shares()[: self.target.outputs].logit(_RAREST)

    def loss_scale(self) -> float:
        logits = self.starting_outputs()[None]
        return round(float(self.cross_entropy(logits, logits.sigmoid())), 2)

    def scores(self) -> dict[str, Score]:
        return {
            "accuracy": _exact_matches,
            "micro_f1": lambda logits, labels: f1(self.given(logits), labels, "micro"),
            "macro_f1": lambda logits, labels: f1(self.given(logits), labels, "macro"),
            "micro_f1_known_count": lambda logits, labels: _known_count(logits, labels, "micro"),
            "macro_f1_known_count": lambda logits, labels: _known_count(logits, labels, "macro"),
            "micro_f1_thresholded": lambda logits, labels: f1(logits > 0, labels, "micro"),
            "macro_f1_thresholded": lambda logits, labels: f1(logits > 0, labels, "macro"),
            "roc_auc": partial(_ranking, roc_auc_score),
            "average_precision": partial(_ranking, average_precision_score),
        }

    def metric(self, settings: Settings) -> str:
        """A benchmark is judged as the literature does, and so is a job that began that way."""
        own, metric = self.data.provenance, super().metric(settings)
        as_published = own.schema.earlier_rules or (
            own.benchmark in _OF_THE_PAPER and settings.metric == "auto"
        )
        return metric + _KNOWN_COUNT if as_published and metric.endswith("_f1") else metric

    def reported_scores(
        self, outputs: Tensor, nodes: Tensor, settings: Settings
    ) -> dict[str, float]:
        found = super().reported_scores(outputs, nodes, settings)
        if self.metric(settings).endswith(_KNOWN_COUNT):
            pair, scores = self.comparable(outputs, nodes), self.scores()
            found |= {name: scores[name](*pair) for name in scores if name.endswith(_KNOWN_COUNT)}
        return found

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        lines = super().summary(metric, tested)
        if tested.scores and metric.endswith(_KNOWN_COUNT):
            lines.append(
                "As in the literature, known_count is told each node's true number of labels. "
                "micro_f1 and macro_f1 are what predict earns."
            )
        return lines


def _exact_matches(logits: Tensor, labels: Tensor) -> float:
    return int((MultiLabel.given(logits) == labels).all(1).sum()) / len(labels)


def _known_count(logits: Tensor, labels: Tensor, average: str) -> float:
    """Return the F1 if each node is given as many labels as it truly has."""
    ranks = torch.argsort(logits, dim=1, descending=True, stable=True).argsort(dim=1)
    return f1(ranks < labels.sum(1, keepdim=True), labels, average)


def _ranking(score: Callable[..., float], logits: Tensor, labels: Tensor) -> float:
    return mean_ranking(score, logits, labels.bool(), classes_to_rank(labels.bool()))
