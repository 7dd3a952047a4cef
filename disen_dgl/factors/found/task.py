"""Learning from links alone, judged by the likelihood of links that are held out."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.missing_labels import check_labels_not_forgotten, no_labels_error
from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.building import without_features
from disen_dgl.errors import InputError
from disen_dgl.factors.found import link_loss
from disen_dgl.factors.found.anchors import Anchors, recurring_anchors
from disen_dgl.links.splits import HeldOut, hold_out
from disen_dgl.models.inference import EmbeddingModel
from disen_dgl.nn.network import Network
from disen_dgl.nn.registry import traits_of
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.loop import Validation
from disen_dgl.training.settings.explaining import explaining_settings
from disen_dgl.training.settings.groups import (
    BATCH_SETTINGS,
    CLASS_SETTINGS,
    NODE_SETTINGS,
    Settings,
)
from disen_dgl.training.task import Objective, OwnBatches, Target, Task, TestScores

_TARGET = Target("link_likelihood", outputs=1)
_WEAK_FEATURES = 0.25  # in nats for each validation link


class LinkLikelihood(Task):
    """Only the first projection is trained. The network's classifier is left as it starts."""

    name = keyword = _TARGET.task
    uses_labels = False
    recipe = "explain"
    default_model = "disengcn"
    ignored_settings = (
        *("readout", "own_layers", "readout_gain", "skip", "dropout", "metric"),
        *CLASS_SETTINGS,
        *NODE_SETTINGS,
        *BATCH_SETTINGS,
        "sample_correction",
    )
    unscored_settings = ("layers", "projection", "iterations")

    def check(self, overrides: Mapping[str, Any]) -> None:
        asked_for = overrides.get("labels") is False or overrides.get("task") == self.keyword
        if not asked_for and not self.data.class_names:
            traits = traits_of(overrides.get("model", Settings.model))
            if "link_loss" not in traits.settings or overrides.keys() & {"labels", "metric"}:
                raise no_labels_error(self.data)
            check_labels_not_forgotten(self.data)

    @property
    def training_graph(self) -> Data:
        return self._held_out.rest

    @property
    def own_batches(self) -> OwnBatches:
        ends = 2 * link_loss.LINKS_PER_BATCH
        return OwnBatches(-(-self.data.num_edges // ends), min(len(self.data.ids), ends))

    @property
    def target(self) -> Target:
        return _TARGET

    def default_settings(
        self, model: str, given: Mapping[str, Any], shared: bool
    ) -> list[dict[str, Any]]:
        return [explaining_settings(self.data, labels=False)]

    def metric(self, settings: Settings) -> str:
        return self.name

    def second_try(self, valid: float | None) -> Data | None:
        """The factors are made of the features, so poor ones hide what the edges would show."""
        data = self.data
        if not isinstance(data, GraphData) or data.types or data.adjacency_features:
            return None
        return without_features(data) if (valid or 0) < _WEAK_FEATURES else None

    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> Objective:
        sampler: link_loss.LinkSampler | None
        if seed is not None and (anchors := self._anchors(access.settings)):
            sampler = link_loss.LinkSampler(access, torch.from_numpy(anchors(seed)), anchored=True)
        else:
            sampler = link_loss.sampler_for(self.training_graph, access, seed)
        assert sampler  # there are links, and the settings refuse this task without a link loss
        return _LinkObjective(self._held_out, sampler)

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        return ["That is in nats for each held-out link, beyond what degrees alone foretell."]

    @functools.cached_property
    def _anchors(self) -> Callable[[Settings], Anchors | None]:
        """Chooses once for all runs with the same settings. A single run has none to agree with."""
        held_out = self._held_out
        return functools.cache(
            lambda own: recurring_anchors(held_out, own) if own.restarts > 1 else None
        )

    @functools.cached_property
    def _held_out(self) -> HeldOut:
        if not isinstance(self.data, GraphData):
            raise InputError("Training on a partition needs labels.")
        return hold_out(self.data)


@dataclass(eq=False)
class _LinkObjective:
    held_out: HeldOut
    sampler: link_loss.LinkSampler
    trains_all_weights: bool = False

    def batches(self, seed: int, epoch: int) -> Iterator[link_loss.LinkBatch]:
        access, size = self.sampler.access, link_loss.LINKS_PER_BATCH
        count = -(-access.num_edges // (size * (1 + access.symmetric) * access.group.size))
        return (self.sampler.draw([seed, epoch, number], size) for number in range(count))

    def loss(self, network: Network, batch: link_loss.LinkBatch, average: Any = None) -> Tensor:
        return batch.loss(network, self.sampler.access.settings)

    def validate(self, network: Network) -> Validation:
        likelihood = self.sampler.likelihood(network, self.held_out.valid)
        # The likelihood alone may peak before the channels have followed their anchors.
        astray = self.sampler.anchor_loss(network, self.held_out.valid)
        return Validation(likelihood, astray - likelihood)

    def finish(self, network: Network) -> tuple[Target, TestScores]:
        likelihood = self.sampler.likelihood(network, self.held_out.test)
        return _TARGET, TestScores({_TARGET.task: likelihood}, {}, None)


class FoundFactorModel(EmbeddingModel):
    """What ``fit`` trains without labels."""

    purpose = "was trained without labels"
