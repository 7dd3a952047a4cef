"""The link loss, which teaches channels to explain links, and the batches that it takes."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.partitions import Data
from disen_dgl.factors.found.communities import community_beliefs
from disen_dgl.nn.network import Network, evaluating
from disen_dgl.routing.torch_ops import unit
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.settings.groups import Settings

LINKS_PER_BATCH = 2**16
_NEGATIVES, _NEGATIVES_TO_SCORE = 64, 256
_COMMUNITY_MARGIN = 0.1  # below 0, so that small errors do not pass the ReLU
_ANCHOR_WEIGHT = 3.0  # beside 1 for the likelihood
_SAFE_EXPONENT = 60  # exp of this is safe in float32


def link_likelihoods(channels: Tensor, pairs: Tensor, negatives: Tensor, tau: float) -> Tensor:
    """Return, for each pair, the log of how much likelier its link is than a negative sample's.

    As in the paper's mixture, a pair's rate is the sum over k of ``exp(z[u,k] . z[v,k] / tau)``.
    Both ends are compared with the negative samples, and the mean counts.

    Args:
        channels: (nodes, K, d), before the ReLU and the normalisation.
        pairs, negatives: Places among the nodes, of shape (2, pairs) and (negatives,).
    """
    z = unit(channels.relu())
    first, second = (z.index_select(0, ends) for ends in pairs)
    linked: Tensor = (torch.linalg.vecdot(first, second) / tau).logsumexp(1)
    scores = z.transpose(0, 1) @ (z[negatives] / tau).permute(1, 2, 0)
    # Scores lie between 0 and 1 / tau, so the slower logsumexp is seldom needed.
    usual = scores.exp().sum((0, 2)).log() if 1 / tau < _SAFE_EXPONENT else scores.logsumexp((0, 2))
    return linked - (usual - math.log(len(negatives)))[pairs].mean(0)


def community_loss(channels: Tensor, beliefs: Tensor) -> Tensor:
    """Return how far each channel is from pointing along the beliefs about its node's community."""
    targets = nn.functional.pad(unit(beliefs), (0, channels.shape[2] - beliefs.shape[2]))
    return torch.square(channels - (targets - _COMMUNITY_MARGIN)).sum((1, 2)).mean()


@dataclass(frozen=True, eq=False)
class LinkBatch:
    """Some nodes' features and beliefs, and linked pairs and negative samples among those nodes."""

    features: Tensor
    pairs: Tensor
    negatives: Tensor
    weights: Tensor | None
    beliefs: Tensor | None
    anchored: bool = False

    def channels(self, network: Network) -> Tensor:
        routing_input = network.computation().routing_input
        assert routing_input  # the settings refuse a link loss for a network without it
        return routing_input(self.features)

    def anchor_loss(self, channels: Tensor, tau: float) -> Tensor:
        """Return the weighted cross-entropy of the beliefs' and the channels' reasons for links."""
        assert self.beliefs is not None
        wanted, found = (
            torch.linalg.vecdot(*(rows.index_select(0, ends) for ends in self.pairs))
            for rows in (self.beliefs, unit(channels.relu()))
        )
        wanted = nn.functional.normalize(wanted, p=1, eps=1e-30)
        return _ANCHOR_WEIGHT * nn.functional.cross_entropy(found / tau, wanted)

    def loss(self, network: Network, settings: Settings) -> Tensor:
        channels = self.channels(network)
        likelihoods = link_likelihoods(channels, self.pairs, self.negatives, settings.tau)
        weights = torch.ones_like(likelihoods) if self.weights is None else self.weights
        loss = -(likelihoods * weights).sum() / weights.sum().clamp_min(1e-12)
        if self.anchored:
            loss = loss + self.anchor_loss(channels, settings.tau)
        elif self.beliefs is not None:
            loss = loss + settings.guide * community_loss(channels, self.beliefs)
        return settings.link_loss * loss


@dataclass(frozen=True, eq=False)
class LinkSampler:
    """Draws links. Negative samples are ends of random edges, so degrees alone explain nothing."""

    access: GraphAccess
    beliefs: Tensor | None = None
    anchored: bool = False  # whether the beliefs teach the links' reasons, rather than the channels

    def draw(self, key: list[int], count: int) -> LinkBatch:
        """Return every link if there are no more than ``count``, or else that many random ones."""
        access = self.access
        random = np.random.default_rng([*key, access.group.rank])
        whole = access.num_edges <= count * (1 + access.symmetric)
        edges = torch.arange(access.num_edges) if whole else self._edges(random, count)
        pairs, weights = access.ends(edges), access.weights(edges)
        if whole and access.symmetric:
            once = pairs[0] < pairs[1]
            pairs, weights = pairs[:, once], None if weights is None else weights[once]
        return self._batch(pairs, weights, self._negatives(random, _NEGATIVES))

    def likelihood(self, network: Network, pairs: Tensor) -> float:
        """Return the pairs' mean log likelihood, always against the same negative samples."""
        negatives = self._negatives(np.random.default_rng(0), _NEGATIVES_TO_SCORE)
        batch = self._batch(pairs, None, negatives)
        tau = self.access.settings.tau
        with evaluating(network):
            channels = batch.channels(network)
            return float(link_likelihoods(channels, batch.pairs, batch.negatives, tau).mean())

    def anchor_loss(self, network: Network, pairs: Tensor) -> float:
        """Return that of the pairs, or 0 without anchors."""
        if not self.anchored:
            return 0
        batch = self._batch(pairs, None, pairs[0, :0])
        with evaluating(network):
            return float(batch.anchor_loss(batch.channels(network), self.access.settings.tau))

    def _edges(self, random: np.random.Generator, count: int) -> Tensor:
        return torch.from_numpy(np.sort(random.integers(self.access.num_edges, size=count)))

    def _negatives(self, random: np.random.Generator, count: int) -> Tensor:
        ends = self.access.ends(self._edges(random, count))
        return ends[torch.arange(count) % 2, torch.arange(count)]

    def _batch(self, pairs: Tensor, weights: Tensor | None, negatives: Tensor) -> LinkBatch:
        access, beliefs, device = self.access, self.beliefs, self.access.device
        if pairs.numel() >= 2 * access.num_nodes and isinstance(access.features, Tensor):
            features = access.features.to(device)  # nearly all are needed
        else:
            nodes, places = torch.cat([pairs.ravel(), negatives]).unique(return_inverse=True)
            pairs, negatives = places[: pairs.numel()].view(2, -1), places[pairs.numel() :]
            features = access.rows(access.features, nodes)
            beliefs = None if beliefs is None else beliefs[nodes]
        weights, beliefs = (
            each if each is None else each.to(device) for each in (weights, beliefs)
        )
        pairs, negatives = pairs.to(device), negatives.to(device)
        return LinkBatch(features, pairs, negatives, weights, beliefs, self.anchored)


def sampler_for(data: Data, access: GraphAccess, seed: int | None) -> LinkSampler | None:
    """Return the sampler if the settings have a link loss. Only training needs the communities."""
    settings = access.settings
    if not (settings.link_loss and access.num_edges):
        return None
    if settings.guide and seed is not None and isinstance(data, GraphData):
        return LinkSampler(access, community_beliefs(data, settings, seed))
    return LinkSampler(access)
