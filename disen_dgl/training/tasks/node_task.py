"""Node classification for the loop: its objective, its evaluator, and the final test."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from disen_dgl.data.container import provenance_of
from disen_dgl.data.datasets import ogb_package
from disen_dgl.data.partitions import Data
from disen_dgl.nn.disengcn import DisenGCN
from disen_dgl.nn.losses import class_weights, classification_loss, consistency_loss
from disen_dgl.nn.registry import Network, evaluating
from disen_dgl.training.batching.batches import Batch, Feed
from disen_dgl.training.loop import TestScores, Validation
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks import scores
from disen_dgl.training.tasks.link_likelihood import LINKS_A_BATCH, LinkSource

_LINKS_A_NODE = 8  # for the link loss, in a sampled batch


class Classification:
    """The model's classes end with the last that a training or validation node has."""

    def __init__(
        self, data: Data, settings: Settings, feed: Feed, links: LinkSource | None = None
    ) -> None:
        seen = data.labels[torch.cat([data.train_nodes, data.valid_nodes])]
        seen = seen.any(0).nonzero() if data.multilabel else seen
        self.classes = data.class_names[: int(seen.max()) + 1]
        self._data, self._settings, self._feed, self._links = data, settings, feed, links
        self.validates = bool(len(data.valid_nodes))
        self._scores = scores.scores_for(data.multilabel, settings.metric)
        if (benchmark := provenance_of(data).benchmark) in ogb_package.NAMES:
            self._scores["accuracy"] = partial(ogb_package.accuracy, benchmark or "")
        self.metric = next(iter(self._scores))
        self._train_labels = data.labels[data.train_nodes]
        known = self._known(self._train_labels)
        self._weights = class_weights(known, len(self.classes), settings.class_balance)

    def batches(self, seed: int, epoch: int) -> Iterator[Batch]:
        count = (
            _LINKS_A_NODE * self._settings.batch_size if self._settings.fanout else LINKS_A_BATCH
        )
        numbers = itertools.count()
        ramp = min(epoch / max(self._settings.consistency_ramp, 1), 1)

        def completed(batch: Batch) -> Batch:
            links = self._links.draw([seed, epoch, next(numbers)], count) if self._links else None
            return replace(batch, links=links, ramp=ramp)

        return map(completed, self._feed.batches(seed, epoch))

    def loss(self, model: Network, batch: Batch, average: Network | None = None) -> Tensor:
        logits = batch.all_logits(model)
        weights = None if self._weights is None else self._weights.to(logits.device)
        loss = classification_loss(logits[batch.rows], self._known(batch.labels), weights)
        if self._settings.consistency:
            with evaluating(average or model):
                calm = batch.all_logits(average or model)
            measure = self._settings.consistency_measure
            drift = consistency_loss(logits, calm, batch.labels.dim() == 2, measure)
            loss = loss + batch.ramp * self._settings.consistency * drift
        if batch.links and isinstance(model, DisenGCN):
            return batch.share * loss + batch.links.loss(model, self._settings)
        return batch.share * loss

    def validate(self, model: Network) -> Validation:
        """With too few labels for validation nodes, the training nodes serve."""
        data = self._data
        nodes = data.valid_nodes if len(data.valid_nodes) else data.train_nodes
        logits, labels = self._feed.logits(model, nodes), self._known(data.labels[nodes])
        loss = classification_loss(logits, labels, self._weights).item()
        finite = bool(logits.isfinite().all())  # the loop reports a loss that is not
        return Validation(self._scores[self.metric](logits, labels) if finite else 0, loss)

    def test(self, model: Network) -> TestScores:
        names, nodes = self._data.class_names, self._data.test_nodes
        if not len(nodes):
            return TestScores({}, {}, None)
        with evaluating(model):
            logits, labels = self._feed.logits(model, nodes), self._data.labels[nodes]
        logits = nn.functional.pad(logits, (0, len(names) - len(self.classes)), value=-torch.inf)
        majority = scores.majority_logits(self._train_labels, len(names), len(labels))
        return TestScores(
            {name: score(logits, labels) for name, score in self._scores.items()},
            {names[c]: recall for c, recall in scores.class_recalls(logits, labels).items()},
            self._scores[self.metric](majority, labels),
        )

    def _known(self, labels: Tensor) -> Tensor:
        return labels[:, : len(self.classes)] if labels.dim() == 2 else labels
