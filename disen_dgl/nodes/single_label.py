"""Classification in which each node has one class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.datasets import ogb_package
from disen_dgl.data.parsed_graph import UNLABELLED
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.nodes.classification import (
    Classification,
    classes_to_rank,
    f1,
    mean_ranking,
)
from disen_dgl.nodes.task import Score

_RARE = 0.25  # of a class's even share
_NEARLY_ALL = 0.85


class SingleLabel(Classification):
    name = "single_label"
    usual_scores = ("accuracy", "macro_f1")

    @classmethod
    def suits(cls, data: Data) -> bool:
        return bool(data.class_names) and not data.multilabel

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    @staticmethod
    def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        return nn.functional.cross_entropy(logits, targets, weights)

    @staticmethod
    def members(labels: Tensor, classes: int) -> Tensor:
        return labels[:, None] == torch.arange(classes)

    @staticmethod
    def given(logits: Tensor) -> Tensor:
        return SingleLabel.members(logits.argmax(1), logits.shape[1])

    @classmethod
    def labels_of(cls, logits: Tensor, probabilities: Tensor, names: Any) -> tuple[Any, Any]:
        given = logits.argmax(1)
        return names[given.numpy()], probabilities.gather(1, given[:, None])[:, 0].numpy()

    def last_class(self, labels: Tensor) -> int:
        return int(labels.max())

    def rarity(self) -> Tensor:
        sizes = self.targets(self.data.train_nodes).bincount(minlength=self.target.outputs)
        return sizes.max() / sizes.clamp_min(1)

    @staticmethod
    def renumbered(data: GraphData, places: Tensor, classes: int) -> Tensor:
        if data.multilabel:
            raise InputError(f"The model gives a node one class, but {data.name} has several.")
        return torch.where(data.labels == UNLABELLED, UNLABELLED, places[data.labels])

    @staticmethod
    def names_of(labels: Tensor, names: Any) -> Any:
        return names[labels.numpy()]

    @staticmethod
    def confusion(true: Tensor, given: Tensor, names: pd.Index) -> pd.DataFrame:
        pairs = true.byte().argmax(1) * len(names) + given.byte().argmax(1)
        counts = pairs.bincount(minlength=len(names) ** 2).view(len(names), -1)
        return pd.DataFrame(counts.numpy(), names.rename("true"), names.rename(None))

    @classmethod
    def outputs_from(cls, means: Tensor) -> Tensor:
        return means.log()

    def suggested_settings(self) -> dict[str, Any]:
        sizes = self.targets(self.data.train_nodes).unique(return_counts=True)[1].float()
        rare = {"class_balance": 0.5} if sizes.min() < _RARE * sizes.mean() else {}
        # Where one class has nearly all nodes, accuracy cannot tell the better epoch.
        return rare | ({"stop_on": "loss"} if sizes.max() > _NEARLY_ALL * sizes.sum() else {})

    def scores(self) -> dict[str, Score]:
        benchmark = self.data.provenance.benchmark or ""
        official = partial(ogb_package.accuracy, benchmark)
        return {
            "accuracy": official if benchmark in ogb_package.NAMES else _accuracy,
            "micro_f1": lambda logits, labels: f1(logits.argmax(1), labels, "micro"),
            "macro_f1": lambda logits, labels: f1(logits.argmax(1), labels, "macro"),
            "roc_auc": partial(_ranking, roc_auc_score),
            "average_precision": partial(_ranking, average_precision_score),
        }


def _accuracy(logits: Tensor, labels: Tensor) -> float:
    return int((logits.argmax(1) == labels).sum()) / len(labels)


def _ranking(score: Callable[..., float], logits: Tensor, labels: Tensor) -> float:
    """Return the mean over the classes. Of two classes, only the rarer one counts."""
    members = SingleLabel.members(labels, logits.shape[1])
    classes = classes_to_rank(members)
    if len(classes) == 2:
        classes = classes[members[:, classes].sum(0).argmin(0, keepdim=True)]
    return mean_ranking(score, nn.functional.log_softmax(logits.double(), 1), members, classes)
