"""The link loss's batches, and training without labels, by held-out link likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.prepare.held_out import HeldOut
from disen_dgl.nn.disengcn import DisenGCN
from disen_dgl.nn.losses import guide_loss, link_likelihoods
from disen_dgl.nn.registry import evaluating
from disen_dgl.training.batching.graph_access import Store
from disen_dgl.training.loop import TestScores, Validation
from disen_dgl.training.settings.groups import Settings

METRIC = "link_likelihood"
LINKS_A_BATCH = 2**16
_STRANGERS, _STRANGERS_TO_JUDGE = 64, 256


@dataclass(frozen=True, eq=False)
class Links:
    """Some nodes' features, and as places among those: linked pairs, and random strangers."""

    features: Tensor
    pairs: Tensor
    weights: Tensor | None
    strangers: Tensor
    guide: Tensor | None

    def loss(self, model: DisenGCN, settings: Settings) -> Tensor:
        projected = model._projected(self.features)
        likelihoods = link_likelihoods(projected, self.pairs, self.strangers, settings.tau)
        weights = torch.ones_like(likelihoods) if self.weights is None else self.weights
        loss = -(likelihoods * weights).sum() / weights.sum().clamp_min(1e-12)
        if self.guide is not None:
            loss = loss + settings.guide * guide_loss(projected, self.guide)
        return settings.link_loss * loss


@dataclass(frozen=True, eq=False)
class LinkSource:
    """Strangers are the ends of random edges, so that a degree alone explains no link."""

    store: Store
    guide: Tensor | None = None

    def draw(self, key: list[int], count: int = LINKS_A_BATCH) -> Links:
        """Every link if there are no more than ``count``, or else that many random ones."""
        random, store = np.random.default_rng([*key, self.store.team.rank]), self.store
        whole = store.num_edges <= count * (1 + store.symmetric)
        edges = torch.arange(store.num_edges) if whole else self._edges(random, count)
        pairs, weights = store.ends(edges), store.weights(edges)
        if whole and store.symmetric:
            once = pairs[0] < pairs[1]
            pairs, weights = pairs[:, once], None if weights is None else weights[once]
        return self._links(pairs, weights, self._strangers(random, _STRANGERS))

    def likelihood(self, model: DisenGCN, pairs: Tensor) -> float:
        links = self._links(
            pairs, None, self._strangers(np.random.default_rng(0), _STRANGERS_TO_JUDGE)
        )
        with evaluating(model):
            projected, tau = model._projected(links.features), self.store.settings.tau
            return float(link_likelihoods(projected, links.pairs, links.strangers, tau).mean())

    def _edges(self, random: np.random.Generator, count: int) -> Tensor:
        return torch.from_numpy(np.sort(random.integers(self.store.num_edges, size=count)))

    def _strangers(self, random: np.random.Generator, count: int) -> Tensor:
        ends = self.store.ends(self._edges(random, count))
        return ends[torch.arange(count) % 2, torch.arange(count)]

    def _links(self, pairs: Tensor, weights: Tensor | None, strangers: Tensor) -> Links:
        store, guide = self.store, self.guide
        if pairs.numel() >= 2 * store.num_nodes and isinstance(store.features, Tensor):
            features = store.features.to(store.device)  # nearly all are needed
        else:
            nodes, places = torch.cat([pairs.ravel(), strangers]).unique(return_inverse=True)
            pairs, strangers = places[: pairs.numel()].view(2, -1), places[pairs.numel() :]
            features = store.rows(store.features, nodes)
            guide = None if guide is None else guide[nodes]
        pairs, strangers = pairs.to(store.device), strangers.to(store.device)
        weights, guide = (
            None if each is None else each.to(store.device) for each in (weights, guide)
        )
        return Links(features, pairs, weights, strangers, guide)


class LinkTask:
    """Learning from links alone. The network's classifier is left as it starts."""

    metric = METRIC
    classes: tuple[str, ...] = ()
    validates = True

    def __init__(self, held_out: HeldOut, source: LinkSource) -> None:
        self._held_out, self._source = held_out, source

    def batches(self, seed: int, epoch: int) -> Iterator[Links]:
        store = self._source.store
        count = -(-store.num_edges // (LINKS_A_BATCH * (1 + store.symmetric) * store.team.size))
        return (self._source.draw([seed, epoch, number]) for number in range(count))

    def loss(self, model: nn.Module, batch: Links, average: object = None) -> Tensor:
        assert isinstance(model, DisenGCN)
        return batch.loss(model, self._source.store.settings)

    def validate(self, model: nn.Module) -> Validation:
        assert isinstance(model, DisenGCN)
        likelihood = self._source.likelihood(model, self._held_out.valid)
        return Validation(likelihood, -likelihood)

    def test(self, model: nn.Module) -> TestScores:
        assert isinstance(model, DisenGCN)
        return TestScores({METRIC: self._source.likelihood(model, self._held_out.test)}, {}, None)
