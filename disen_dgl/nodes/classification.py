"""What the two kinds of classification share."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.metrics import f1_score
from torch import Tensor, nn

from disen_dgl.data.arrays import selection_matrix
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.missing_labels import no_labels_error
from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.data.tables.table import as_text, listed
from disen_dgl.errors import InputError
from disen_dgl.models.evaluation import by_quantile
from disen_dgl.nodes.task import NodeTask
from disen_dgl.nodes.weighing import fitted_weights
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.task import Target, TestScores

_CLASSES_SHOWN = 50
_ENOUGH_TO_CALIBRATE = 20  # validation nodes
_HOTTEST = 100.0  # so that even outputs that say nothing keep their order
_PRIOR_SHARE, _LEAST_SHARE = 0.1, 0.001


class Classification(NodeTask):
    """The network's outputs are logits, of the classes up to the last that training knows."""

    keyword = "classify"
    reading: ClassVar[Mapping[str, Any]] = {"task": "classify"}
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

    @staticmethod
    @abstractmethod
    def renumbered(data: GraphData, places: Tensor, classes: int) -> Tensor:
        """Return the graph's labels, with each of its classes moved to its place among more."""

    @staticmethod
    @abstractmethod
    def names_of(labels: Tensor, names: Any) -> Any:
        """Return each node's labels as text."""

    @staticmethod
    @abstractmethod
    def confusion(true: Tensor, given: Tensor, names: pd.Index) -> pd.DataFrame:
        """Return the counts of each true class, as a row, against what was given."""

    @abstractmethod
    def last_class(self, labels: Tensor) -> int: ...

    @classmethod
    @abstractmethod
    def labels_of(cls, logits: Tensor, probabilities: Tensor, names: Any) -> tuple[Any, Any]:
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
        loss = self.cross_entropy(outputs, targets, weights)
        if settings.label_smoothing:
            undecided = self.cross_entropy(outputs, self.probabilities(torch.zeros_like(outputs)))
            return loss.lerp(undecided, settings.label_smoothing)
        return loss

    def surprise(self, outputs: Tensor, values: Tensor) -> Tensor:
        # As in Platt's scaling, n nodes that are all right do not show a certainty beyond 1 - 1/n.
        even = self.probabilities(torch.zeros_like(outputs))
        return len(values) * self.cross_entropy(outputs, values.lerp(even, 2 / (len(values) + 2)))

    def favour(self, settings: Settings) -> Tensor:
        return settings.class_balance * self._rarity.log()

    def calibrated(self, validation_outputs: Callable[[], Tensor], settings: Settings) -> Target:
        """Find a temperature, and how much of the class weights the outputs have taken on."""
        if len(self.data.valid_nodes) < _ENOUGH_TO_CALIBRATE:
            return self.target
        outputs, favour = validation_outputs(), self.favour(settings)
        parts = torch.stack([outputs, -favour.expand_as(outputs)])
        values = self.expected_values(self.data.valid_nodes)
        scale, taken = fitted_weights(self.surprise, parts, values)[0].tolist()
        details: dict[str, Any] = {"temperature": 1 / max(scale, 1 / _HOTTEST)}
        if settings.class_balance:
            details["favour"] = (taken * favour).tolist()
        return replace(self.target, details=details)

    @classmethod
    def corrected(cls, outputs: Tensor, target: Target) -> Tensor:
        favour = outputs.new_tensor(target.details.get("favour", 0))
        return outputs.div(target.details.get("temperature", 1)) - favour

    @classmethod
    def favoured(cls, outputs: Tensor, target: Target) -> Tensor:
        """Class weights leave the probabilities, but still decide which label is given."""
        return outputs + outputs.new_tensor(target.details.get("favour", 0))

    @classmethod
    def cautious_outputs(cls, means: Tensor, prior: Tensor) -> Tensor:
        shares = means.clamp(0, 1).lerp(prior, _PRIOR_SHARE)
        return cls.outputs_from(shares * (1 - 2 * _LEAST_SHARE) + _LEAST_SHARE)

    def consistency_loss(self, noisy: Tensor, teacher: Tensor, settings: Settings) -> Tensor:
        both = self.probabilities(torch.stack([noisy, teacher / settings.consistency_temperature]))
        found, sharpened = both
        if settings.consistency_measure == "squared":
            return torch.square(found - sharpened).sum(1).mean()
        return self.cross_entropy(noisy, sharpened)

    @classmethod
    def aligned(cls, data: GraphData, target: Target) -> GraphData:
        if not data.class_names:
            raise no_labels_error(data)
        names = pd.Index([*target.classes, *data.class_names]).unique()
        places = torch.from_numpy(names.get_indexer(pd.Index(data.class_names)))
        if target.classes and int(places.min()) >= len(target.classes):
            raise InputError(
                f"The labels of {data.name} are {listed(data.class_names)}, but the model's are "
                f"{listed(target.classes)}. Name their column with --label."
            )
        labels = cls.renumbered(data, places, len(names))
        return with_fields(data, labels=labels, class_names=tuple(names))

    def comparable(self, outputs: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
        unknown = len(self.data.class_names) - outputs.shape[1]  # classes that it can never give
        logits = self.favoured(outputs, self.target)
        return nn.functional.pad(logits, (0, unknown), value=-torch.inf), self.data.labels[nodes]

    def test_scores(self, outputs: Tensor, settings: Settings) -> TestScores:
        names, nodes = self.data.class_names, self.data.test_nodes
        logits, labels = self.comparable(outputs, nodes)
        constant = self.outputs_from(self.training_shares()).expand(len(labels), -1)
        return TestScores(
            self.reported_scores(outputs, nodes, settings),
            {names[place]: recall for place, recall in self.recalls(logits, labels).items()},
            self.scores()[self.metric(settings)](constant, labels),
        )

    def expected_values(self, nodes: Tensor) -> Tensor:
        return self.members(self.targets(nodes), self.target.outputs).float()

    @classmethod
    def known_values(cls, data: Data, target: Target) -> tuple[Tensor, Tensor]:
        if not data.class_names:
            return super().known_values(data, target)
        labels = data.labels.numpy()
        nodes = np.flatnonzero(labelled(labels))
        own = (
            labels[nodes]
            if data.multilabel
            else selection_matrix(labels[nodes], len(data.class_names))
        )
        places = pd.Index(target.classes).get_indexer(pd.Index(data.class_names))
        values = sparse.csr_array(own) @ selection_matrix(places, target.outputs)
        kept = np.diff(values.indptr) > 0
        return torch.from_numpy(nodes[kept]), torch.from_numpy(values[kept].toarray()).float()

    def node_results(self, outputs: Tensor, nodes: Tensor) -> dict[str, Any]:
        names, found = np.array(self.data.class_names, object), super().node_results(outputs, nodes)
        true = as_text(self.names_of(self.data.labels[nodes], names)).array
        return {"true": true, **found, "correct": np.asarray(true == found["label"])}

    def diagnostics(self, outputs: Tensor, nodes: Tensor) -> dict[str, pd.DataFrame]:
        logits, labels = self.comparable(outputs, nodes)
        true, given = self.members(labels, logits.shape[1]), self.given(logits)
        names = pd.Index(self.data.class_names, name="class")
        hits, sizes, claims = (each.sum(0) for each in (true & given, true, given))
        classes = {"nodes": sizes, "precision": hits / claims, "recall": hits / sizes}
        occurs = ((sizes + claims) > 0).numpy()
        # Only the classes that are given have a confidence to judge.
        of_given = self.probabilities(outputs)[given[:, : outputs.shape[1]]]
        confidence = pd.Series(of_given.double().numpy().round(3))
        claimed = pd.DataFrame({"confidence": confidence, "right": true[given].numpy()})
        calibration = by_quantile(claimed, confidence, "confidence").agg(
            predictions=("right", "size"),
            mean_confidence=("confidence", "mean"),
            share_right=("right", "mean"),
        )
        return {
            "classes": pd.DataFrame({k: v.numpy() for k, v in classes.items()}, names)[occurs],
            "confusion": self.confusion(true[:, occurs], given[:, occurs], names[occurs]),
            "calibration": calibration,
        }

    @classmethod
    def recalls(cls, logits: Tensor, labels: Tensor) -> dict[int, float]:
        """Return, for each class that occurs, the share of its nodes that are given it."""
        members = cls.members(labels, logits.shape[1])
        sizes, hits = members.sum(0).tolist(), (members & cls.given(logits)).sum(0).tolist()
        return {place: hits[place] / size for place, size in enumerate(sizes) if size}

    @classmethod
    def predictions(cls, outputs: Tensor, target: Target, probabilities: bool) -> dict[str, Any]:
        shares, names = cls.probabilities(outputs), np.array(target.classes, dtype=object)
        labels, confidence = cls.labels_of(cls.favoured(outputs, target), shares, names)
        columns = {"label": as_text(labels).array, "confidence": confidence}
        if probabilities:
            by_class = zip(target.classes, shares.numpy().T, strict=True)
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
