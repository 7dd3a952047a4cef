"""What the tasks with named reasons share: they learn to weigh evidence on hints that are hidden.

The hints are hidden fold by fold, and the evidence for them is gathered from the others.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData, provenance_of
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError, check_choice
from disen_dgl.links.descriptors import content_of, fit_basis, own_features
from disen_dgl.links.evidence import Reasons
from disen_dgl.links.link_set import Array, LinkSet, link_set
from disen_dgl.nn.evidence import HEADS, EvidenceScorer
from disen_dgl.nn.network import Network
from disen_dgl.nn.registry import NETWORKS
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.loop import Validation
from disen_dgl.training.settings.groups import (
    BATCH_SETTINGS,
    CLASS_SETTINGS,
    CONSISTENCY_SETTINGS,
    Settings,
)
from disen_dgl.training.tasks.task import Objective, OwnBatches, Target, Task, TestScores

UNEXPLAINED, NONE_OF_THESE = "unexplained", "none of these"
SCORED_IN_TRAINING = (
    "Named reasons are scored by disen train, on hints that it holds out. "
    "For the same without routing, give it --model hints-uniform."
)
FEWEST_HINTS = 2 * HEADS
_MOST_HIDDEN = 5000  # hints, which are plenty for so few weights


class Question(NamedTuple):
    """Hidden hints: their candidates' measures, the right candidate, and the hint's own code."""

    measures: Tensor
    answers: Tensor
    codes: Tensor


class HintedGraph(NamedTuple):
    """A graph as these tasks read it. ``features`` are reduced, in rows of about unit length."""

    data: GraphData
    links: LinkSet
    features: Array


class Trained(NamedTuple):
    network: EvidenceScorer
    target: Target


class HintedTask(Task):
    """A task whose factors the user names.

    Attributes:
        hint: What names them, as an ``Explanation`` says it.
        feature_width: To how many directions the nodes' features are reduced.
        prior_weight: For how many hints the untrained network's answer counts.
    """

    keyword = "reasons"
    recipe = "default"
    networks = ("hints", "hints-uniform")
    ignored_settings = (*CLASS_SETTINGS, *CONSISTENCY_SETTINGS, *BATCH_SETTINGS)
    hint: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    feature_width: ClassVar[int]
    prior_weight: ClassVar[float]

    @property
    @abstractmethod
    def hints(self) -> Array:
        """The hints as the network keeps them."""

    @abstractmethod
    def questions(self, routed: bool) -> list[Question]:
        """Hide the hints fold by fold, and return their evidence."""

    @abstractmethod
    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> dict[str, Any]:
        """Return what to tell the user of each name, given the answers to held-out questions."""

    @classmethod
    @abstractmethod
    def reasons(cls, graph: HintedGraph, trained: Trained) -> Reasons:
        """Return the reasons for any pairs of a graph's nodes."""

    @staticmethod
    def chosen(logits: Tensor) -> Tensor:
        """Return the candidate that is given as each row's answer."""
        return logits.argmax(1)

    @classmethod
    def filled_in(
        cls, graph: HintedGraph, trained: Trained, nodes: Array, probabilities: bool
    ) -> dict[str, Any]:
        """Return the columns of ``predict``'s table."""
        raise InputError("This model names links, and not nodes. Run disen explain.")

    @classmethod
    def predictions(cls, outputs: Tensor, target: Target, probabilities: bool) -> dict[str, Any]:
        raise NotImplementedError("The network has no outputs for nodes: see filled_in.")

    @classmethod
    def read(cls, data: Data, schema: Schema) -> HintedGraph:
        if not isinstance(data, GraphData):
            raise InputError("Named reasons need the whole graph, and not a partition.")
        features, links = own_features(data), link_set(data, schema)
        reduced = content_of(features, fit_basis(features, cls.feature_width)).reduced
        reduced = reduced / max(float(np.linalg.norm(reduced)) / len(reduced) ** 0.5, 1e-9)
        return HintedGraph(data, links, reduced)

    @functools.cached_property
    def graph(self) -> HintedGraph:
        return self.read(self.data, provenance_of(self.data).schema)

    @property
    def own_batches(self) -> OwnBatches:
        return OwnBatches(1, _MOST_HIDDEN)

    def suggested_settings(self) -> dict[str, Any]:
        hidden = min(len(self.hints) / self.target.outputs, _MOST_HIDDEN)
        return {"weight_decay": round(self.prior_weight / hidden, 6)}

    def metric(self, settings: Settings) -> str:
        check_choice("metric", settings.metric, ["auto", *self.metrics])
        return self.metrics[0] if settings.metric == "auto" else settings.metric

    def prepare(self, network: Network) -> None:
        scorer = cast(EvidenceScorer, network)
        scorer.hints.copy_(torch.from_numpy(self.hints))
        for place, question in enumerate(self._questions(scorer.routed)):
            scorer.standardise(place, question.measures)

    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> Objective:
        routed = cast(type[EvidenceScorer], NETWORKS[access.settings.model]).routed
        return _Objective(self, self._questions(routed), self.metric(access.settings))

    @functools.cached_property
    def _questions(self) -> Callable[[bool], list[Question]]:
        return functools.cache(self.questions)


def hidden_folds(ordered: Array, count: int) -> Iterator[Array]:
    """Deal things into folds, and yield those until enough have been hidden."""
    left = _MOST_HIDDEN
    for fold in range(min(count, len(ordered))):
        if left > 0:
            own = ordered[fold::count]
            yield own[:: -(-len(own) // _MOST_HIDDEN)]
            left -= len(own)


def joined(pieces: Sequence[tuple[Array, Array, Array]]) -> Question:
    """Return the folds' measures, answers and codes as one question."""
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


_TEST, _VALID = 0, 1  # a row's role for a head; it trains in any other


@dataclass(eq=False)
class _Objective:
    """Each hidden hint tests one head, validates another, and trains the rest."""

    task: HintedTask
    questions: list[Question]
    metric: str
    trains_all_weights: bool = True

    def batches(self, seed: int, epoch: int) -> list[list[Question]]:
        return [self.questions]

    def loss(self, network: EvidenceScorer, batch: list[Question], average: Any = None) -> Tensor:
        losses = []
        for place, (measures, answers, _) in enumerate(batch):
            logits = network.logits(place, measures)
            targets = answers[:, None].expand(-1, HEADS).to(logits.device)
            each = nn.functional.cross_entropy(logits, targets, reduction="none")
            losses.append(HEADS * each[_roles(each) > _VALID].mean())
        return torch.stack(losses).sum()

    def validate(self, network: EvidenceScorer) -> Validation:
        logits = self._held_out(network, _VALID)
        pairs = zip(logits, self.questions, strict=True)
        losses = [nn.functional.cross_entropy(own, each.answers).item() for own, each in pairs]
        scores = self._scores([self.task.chosen(each) for each in logits])
        return Validation(scores[self.metric], float(np.mean(losses)))

    def finish(self, network: Network) -> tuple[Target, TestScores]:
        logits = self._held_out(cast(EvidenceScorer, network), _TEST)
        given, target = [self.task.chosen(each) for each in logits], self.task.target
        findings = self.task.findings(self.questions, given)
        scores = self._scores(given)
        recall = {name: each["accuracy"] for name, each in findings.items()}
        constant = [
            1 / len(each.codes.unique())
            if self.metric == "balanced_accuracy"
            else float(each.codes.bincount().max() / len(each.codes))
            for each in self.questions
        ]
        return replace(target, details={**target.details, "factors": findings}), TestScores(
            {name: scores[name] for name in self.task.metrics}, recall, float(np.mean(constant))
        )

    @torch.no_grad()
    def _held_out(self, network: EvidenceScorer, role: int) -> list[Tensor]:
        logits = (network.logits(place, each.measures) for place, each in enumerate(self.questions))
        return [each.transpose(1, 2)[_roles(each) == role].cpu() for each in logits]

    def _scores(self, given: Sequence[Tensor]) -> dict[str, float]:
        pairs = list(zip(self.questions, given, strict=True))
        right = [(each.answers == own).double().mean().item() for each, own in pairs]
        balanced = [np.mean(list(recalls(*pair).values())) for pair in pairs]
        return {"accuracy": float(np.mean(right)), "balanced_accuracy": float(np.mean(balanced))}


def _roles(rows: Tensor) -> Tensor:
    return ((torch.arange(len(rows))[:, None] + torch.arange(HEADS)) % HEADS).to(rows.device)
