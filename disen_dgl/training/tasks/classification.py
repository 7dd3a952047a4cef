"""What the two kinds of classification share."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor, nn

from disen_dgl.data.tables.table import as_text
from disen_dgl.errors import InputError
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.missing_labels import no_labels_error
from disen_dgl.training.tasks.node_task import NodeTask
from disen_dgl.training.tasks.task import Target, TestScores

_SHARPENING_TEMPERATURE = 0.5
_CLASSES_SHOWN = 50


class Classification(NodeTask):
    """The network's outputs are logits, of the classes up to the last that training knows."""

    keyword = "classify"
    ignored_settings: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    @abstractmethod
    def probabilities(logits: Tensor) -> Tensor: ...

    @staticmethod
    @abstractmethod
    def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return a node's mean loss. The targets are labels or probabilities."""

    @staticmethod
    @abstractmethod
    def members(labels: Tensor, classes: int) -> Tensor:
        """Return which classes each node has, as booleans of shape (nodes, classes)."""

    @staticmethod
    @abstractmethod
    def given(logits: Tensor) -> Tensor:
        """Return which classes each node is given, in the same form."""

    @abstractmethod
    def rarity(self) -> Tensor:
        """Return how much more each class would weigh if the training nodes were balanced."""

    @abstractmethod
    def constant_logits(self) -> Tensor:
        """Return the logits of a model that knows only how common each class is."""

    @abstractmethod
    def last_class(self, labels: Tensor) -> int: ...

    @classmethod
    @abstractmethod
    def labels_of(cls, logits: Tensor, names: Any) -> tuple[Any, Any]:
        """Return each node's predicted label as text, and the confidence in it."""

    def check(self, overrides: Mapping[str, Any]) -> None:
        if not self.data.class_names:
            raise no_labels_error(self.data)
        if not len(self.data.train_nodes):
            raise InputError(f"The split of {self.data.name} has no labelled training nodes.")
        if len(self._known_labels().unique()) < 2:
            raise InputError(
                f"The training nodes of {self.data.name} have one class, and need two."
            )

    @functools.cached_property
    def target(self) -> Target:
        classes = self.data.class_names[: self.last_class(self._known_labels()) + 1]
        return Target(self.name, len(classes), classes)

    def loss(self, outputs: Tensor, targets: Tensor, settings: Settings) -> Tensor:
        weights = None
        if settings.class_balance:
            weights = (self._rarity**settings.class_balance).to(outputs.device)
        return self.cross_entropy(outputs, targets, weights)

    def consistency_loss(self, noisy: Tensor, calm: Tensor, settings: Settings) -> Tensor:
        both = self.probabilities(torch.stack([noisy, calm / _SHARPENING_TEMPERATURE]))
        found, sharpened = both
        if settings.consistency_measure == "squared":
            return torch.square(found - sharpened).sum(1).mean()
        return self.cross_entropy(noisy, sharpened)

    def test_scores(self, outputs: Tensor, settings: Settings) -> TestScores:
        names, labels = self.data.class_names, self.data.labels[self.data.test_nodes]
        logits = nn.functional.pad(outputs, (0, len(names) - outputs.shape[1]), value=-torch.inf)
        constant = self.constant_logits().expand(len(labels), -1)
        return TestScores(
            self.reported_scores(logits, labels, settings),
            {names[place]: recall for place, recall in self.recalls(logits, labels).items()},
            self.scores()[self.metric(settings)](constant, labels),
        )

    @classmethod
    def recalls(cls, logits: Tensor, labels: Tensor) -> dict[int, float]:
        """Return, for each class that occurs, the share of its nodes that are given it."""
        members = cls.members(labels, logits.shape[1])
        sizes, hits = members.sum(0).tolist(), (members & cls.given(logits)).sum(0).tolist()
        return {place: hits[place] / size for place, size in enumerate(sizes) if size}

    @classmethod
    def predictions(cls, outputs: Tensor, target: Target, probabilities: bool) -> dict[str, Any]:
        labels, confidence = cls.labels_of(outputs, np.array(target.classes, dtype=object))
        columns = {"label": as_text(labels).array, "confidence": confidence}
        if probabilities:
            by_class = zip(target.classes, cls.probabilities(outputs).numpy().T, strict=True)
            columns |= {f"p_{name}": column for name, column in by_class}
        return columns

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        if tested.baseline is None:
            return ["There are no labelled test nodes."]
        recalls = sorted(tested.recall.items(), key=lambda pair: pair[1])
        return [
            f"always naming the commonest class: {metric} {tested.baseline:.4f}",
            "test recall" + ", lowest classes" * (len(recalls) > _CLASSES_SHOWN) + ":",
            *(f"  {recall:.4f}  {name}" for name, recall in recalls[:_CLASSES_SHOWN]),
        ]

    def training_shares(self) -> Tensor:
        """Return the share of the training nodes that has each of the graph's classes."""
        labels = self.data.labels[self.data.train_nodes]
        return self.members(labels, len(self.data.class_names)).float().mean(0)

    @functools.cached_property
    def _rarity(self) -> Tensor:
        return self.rarity()

    def _known_labels(self) -> Tensor:
        return self.data.labels[torch.cat([self.data.train_nodes, self.data.valid_nodes])]


def f1(predicted: Tensor, labels: Tensor, average: str) -> float:
    return float(f1_score(labels.numpy(), predicted.numpy(), average=average, zero_division=0))


def classes_to_rank(members: Tensor) -> Tensor:
    """Return the classes that some nodes have and others lack."""
    sizes = members.sum(0)
    classes = ((sizes > 0) & (sizes < len(members))).nonzero()[:, 0]
    if not len(classes):
        raise InputError("This metric needs two classes among the validation and the test nodes.")
    return classes


def mean_ranking(
    score: Callable[..., float], logits: Tensor, members: Tensor, classes: Tensor
) -> float:
    """Return the mean of a ranking score over some classes, each against the rest."""
    heights = logits.clamp_min(-1e30).numpy()
    return float(np.mean([score(members[:, c].numpy(), heights[:, c]) for c in classes.tolist()]))
