"""What tasks and models with named reasons share: they learn to answer for hints that are hidden.

The hints are hidden as ``folds.py`` says, and the network's measures are taken from the others.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias, cast

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError, check_choice
from disen_dgl.factors.named.folds import MOST_HIDDEN, TEST, TRAIN, VALID
from disen_dgl.factors.named.networks import HEADS, HintScorer
from disen_dgl.links.descriptors import content_of, fit_basis, own_features
from disen_dgl.links.evidence import UNEXPLAINED, Reasons
from disen_dgl.links.link_set import Array, LinkSet, link_set
from disen_dgl.models.model import TrainedModel
from disen_dgl.nn.registry import NETWORKS
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.loop import Validation
from disen_dgl.training.settings.groups import (
    BATCH_SETTINGS,
    CLASS_SETTINGS,
    NODE_SETTINGS,
    Settings,
)
from disen_dgl.training.task import Objective, OwnBatches, Target, Task, TestScores

Findings: TypeAlias = dict[str, dict[str, Any]]  # by name

NONE_OF_THESE = "none of these"
FEWEST_HINTS = 2 * HEADS
_DEFAULT: dict[str, Any] = {
    "channel_width": 8,
    "learning_rate": 0.03,
    "epochs": 100,
    "patience": 20,
    "stop_on": "loss",
}


class Question(NamedTuple):
    """Hidden hints: their candidates' measures, the right candidate, and each hint's own code,
    its number, and its role for each head."""

    measures: Tensor
    answers: Tensor
    codes: Tensor
    hints: Tensor
    roles: Tensor

    def with_role(self, role: int) -> "Question":
        """Return the rows that have this role for some head."""
        return Question(*(each[(self.roles == role).any(1)] for each in self))


class HintedGraph(NamedTuple):
    """A graph as these tasks read it. ``features`` are reduced, in rows of about unit length."""

    data: GraphData
    links: LinkSet
    features: Array


class HintedTask(Task):
    """A task whose factors the user names.

    Attributes:
        hint: What names them, as an ``Explanation`` says it.
        warning: What to say if none of them can be trusted.
        feature_width: To how many directions the nodes' features are reduced.
        prior_weight: For how many hints the untrained network's answer counts.
    """

    keyword = "reasons"
    recipe = "default"
    family = "answers"
    default_model = "hints"
    ignored_settings = (*CLASS_SETTINGS, *NODE_SETTINGS, *BATCH_SETTINGS)
    hint: ClassVar[str]
    warning: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    feature_width: ClassVar[int]
    prior_weight: ClassVar[float]

    @property
    @abstractmethod
    def hint_count(self) -> int: ...

    @abstractmethod
    def questions(self, routed: bool) -> list[Question]:
        """Hide the hints fold by fold, and return their measures."""

    @abstractmethod
    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> Findings:
        """Return what to tell the user of each name, given the answers to held-out questions."""

    @classmethod
    @abstractmethod
    def verdict(cls, findings: Findings, name: str) -> tuple[bool, str]:
        """Return whether a reason can be trusted, and a sentence that says why."""

    @classmethod
    def warnings(cls, findings: Findings) -> tuple[str, ...]:
        return () if any(cls.verdict(findings, name)[0] for name in findings) else (cls.warning,)

    @staticmethod
    def chosen(logits: Tensor) -> Tensor:
        """Return the candidate that is given as each row's answer."""
        return logits.argmax(1)

    @classmethod
    def read(cls, data: Data, schema: Schema) -> HintedGraph:
        if not isinstance(data, GraphData):
            raise InputError("Named reasons need the whole graph, and not a partition.")
        features = own_features(data)
        reduced = content_of(features, fit_basis(features, cls.feature_width)).reduced
        reduced = reduced / max(float(np.linalg.norm(reduced)) / len(reduced) ** 0.5, 1e-9)
        return HintedGraph(data, link_set(data, schema), reduced)

    @functools.cached_property
    def graph(self) -> HintedGraph:
        return self.read(self.data, self.data.schema)

    @property
    def own_batches(self) -> OwnBatches:
        return OwnBatches(1, MOST_HIDDEN)

    def default_settings(
        self, model: str, given: Mapping[str, Any], shared: bool
    ) -> list[dict[str, Any]]:
        hidden = min(self.hint_count / self.target.outputs, MOST_HIDDEN)
        return [_DEFAULT | {"weight_decay": round(self.prior_weight / hidden, 6)}]

    def metric(self, settings: Settings) -> str:
        check_choice("metric", settings.metric, ["auto", *self.metrics])
        return self.metrics[0] if settings.metric == "auto" else settings.metric

    def prepare(self, network: HintScorer, access: GraphAccess) -> None:
        for place, question in enumerate(self._questions(network.routed)):
            network.standardise(place, question.measures)

    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> Objective:
        routed = cast(type[HintScorer], NETWORKS[access.settings.model]).routed
        return _Objective(self, self._questions(routed), self.metric(access.settings))

    @functools.cached_property
    def _questions(self) -> Callable[[bool], list[Question]]:
        return functools.cache(self.questions)


def joined(pieces: Sequence[tuple[Array, ...]]) -> Question:
    """Return the fields that each hiding gave as one question."""
    return Question(*(torch.from_numpy(np.concatenate(each)) for each in zip(*pieces, strict=True)))


def check_names(names: Sequence[str], what: str) -> None:
    for name in {UNEXPLAINED, NONE_OF_THESE} & {*names}:
        raise InputError(f"The {what} {name!r} has a name that is kept for other links. Rename it.")


def nodes_with_hashes(links: LinkSet, hashes: Array) -> Array:
    """Return the numbers of the nodes whose ids have these hashes, or -1."""
    order = links.node_hashes.view(np.int64).argsort()
    ordered = links.node_hashes.view(np.int64)[order]
    places = ordered.searchsorted(hashes).clip(max=len(order) - 1)
    return np.where(ordered[places] == hashes, order[places], -1)


def recalls(question: Question, given: Tensor) -> Mapping[int, float]:
    """Return, for each code, the share of its hints that got the right answer."""
    right = (given == question.answers).double()
    totals, counts = torch.bincount(question.codes, right), torch.bincount(question.codes)
    return {code: float(totals[code] / counts[code]) for code in counts.nonzero()[:, 0].tolist()}


@torch.no_grad()
def answers_to(
    questions: Sequence[Question], role: int, network: HintScorer, task: HintedTask
) -> list[Tensor]:
    """Return each row's answer, by the one head for which it has this role."""
    return [
        task.chosen(
            network.logits_by((each.roles == role).byte().argmax(1), place, each.measures).cpu()
        )
        for place, each in enumerate(questions)
    ]


@dataclass(eq=False)
class _Objective:
    """Each hidden hint tests one head, validates another, and trains the rest."""

    task: HintedTask
    questions: list[Question]
    metric: str
    trains_all_weights: bool = True

    def batches(self, seed: int, epoch: int) -> list[list[Question]]:
        return [self.questions]

    def loss(self, network: HintScorer, batch: list[Question], average: Any = None) -> Tensor:
        losses = []
        for place, question in enumerate(batch):
            rows, heads = (question.roles == TRAIN).nonzero().T
            logits = network.logits_by(heads, place, question.measures[rows])
            answers = question.answers[rows].to(logits.device)
            losses.append(HEADS * nn.functional.cross_entropy(logits, answers))
        return torch.stack(losses).sum()

    def validate(self, network: HintScorer) -> Validation:
        """The heads share their epoch, so a hint that chose it would have a part in its own test.

        The loss that chooses it is therefore training's. Weight decay is what limits the fit.
        """
        questions = [each.with_role(VALID) for each in self.questions]
        scores = self._scores(questions, answers_to(questions, VALID, network, self.task))
        return Validation(scores[self.metric], self.loss(network, self.questions).item())

    def finish(self, network: HintScorer) -> tuple[Target, TestScores]:
        target = self.task.target
        questions = [each.with_role(TEST) for each in self.questions]
        given = answers_to(questions, TEST, network, self.task)
        findings = self.task.findings(questions, given)
        scores = self._scores(questions, given)
        recall = {name: each["accuracy"] for name, each in findings.items()}
        constant = [
            1 / len(each.codes.unique())
            if self.metric == "balanced_accuracy"
            else float(each.codes.bincount().max() / len(each.codes))
            for each in questions
        ]
        return replace(target, details={**target.details, "factors": findings}), TestScores(
            {name: scores[name] for name in self.task.metrics}, recall, float(np.mean(constant))
        )

    @staticmethod
    def _scores(questions: Sequence[Question], given: Sequence[Tensor]) -> dict[str, float]:
        pairs = list(zip(questions, given, strict=True))
        right = [(each.answers == own).double().mean().item() for each, own in pairs]
        balanced = [np.mean(list(recalls(*pair).values())) for pair in pairs]
        return {"accuracy": float(np.mean(right)), "balanced_accuracy": float(np.mean(balanced))}


class NamedFactorModel(TrainedModel, ABC):
    """A model whose reasons the user named. It has no embedding."""

    task: type[HintedTask]
    network: HintScorer

    @property
    def namer(self) -> "NamedFactorModel":
        return self

    @abstractmethod
    def reasons(self, data: Data) -> Reasons:
        """Return the reasons for any pairs of a graph's nodes."""

    @abstractmethod
    def findings(self, data: Data) -> Findings:
        """Return what a graph shows of each reason, for the verdicts."""

    def _hinted_graph(self, data: Data) -> HintedGraph:
        return self.task.read(data, self.description.schema)
