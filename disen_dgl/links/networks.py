"""Networks that score pairs of nodes. docs/reference/methods.md describes them.

With z a node's channels, the scorer counts the common neighbours w of u and v for each factor::

    p[u,w,k]     = softmax over k of  unit(z[u,k]) . unit(z[w,k]) / tau
    count[u,v,k] = sum over w of  p[u,w,k] * strength[u,w] * p[v,w,k] * strength[v,w]
"""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.links.evidence import UNEXPLAINED, Reasons, numbered_names
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.nn.dropout import dropout
from disen_dgl.nn.network import Computation, Network, Sizes, Step, Traits, evaluating, row_by_row
from disen_dgl.nn.registry import register_network
from disen_dgl.nn.settings import NetworkSettings

_HIDDEN, _STRENGTHS, _LINK_COLUMNS = 64, 4, 9
_AGREEMENT_WEIGHT = 0.1
_SETTINGS = frozenset({"channels", "channel_width", "dropout", "input_dropout"})


class NodeInputs(NamedTuple):
    """A row for each node, and the SciPy matrix of the visible links."""

    rows: Tensor
    matrix: Any


class PairInputs(NamedTuple):
    """What the visible links say about some pairs.

    Attributes:
        ends: (2, pairs).
        features: (pairs, columns): counts of paths, degrees and similarities.
        prior: The logarithm of how often training draws each pair as a negative sample.
        heuristics: (pairs, 6): common neighbours, resource allocation and Adamic-Adar, and
            then their forms for walks of three steps.
        owners: For each common neighbour, its pair.
        sides: (2, common neighbours): the places in ``links`` of its links to the pair.
        links, link_features: (2, links) and (links, columns).
    """

    ends: Tensor
    features: Tensor
    prior: Tensor
    heuristics: Tensor
    owners: Tensor
    sides: Tensor
    links: Tensor
    link_features: Tensor

    def to(self, device: torch.device) -> "PairInputs":
        return PairInputs(*(each.to(device) for each in self))


Scorer: TypeAlias = Callable[[PairInputs], Array]  # larger is likelier


class PairNetwork(Network):
    """What the scorers share. It keeps how features were reduced, to treat other graphs alike."""

    scale: Tensor
    directions: Tensor
    centre: Tensor

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings = settings
        self.width = settings.channels * settings.channel_width
        features, reduced = sizes.others["own_features"], sizes.others["reduced_features"]
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("directions", torch.zeros(features, reduced))
        self.register_buffer("centre", torch.zeros(reduced))
        self.projection = nn.Linear(sizes.others["node_columns"], self.width)

    def standardise(self, means: Tensor, spreads: Tensor) -> None:
        """Keep the scale of the pairs' features, if the network reads them."""

    def encode(self, nodes: NodeInputs, wanted: Tensor | None = None) -> Tensor:
        """Return the channels of some nodes, or of all, as rows."""
        rows = nodes.rows if wanted is None else nodes.rows.index_select(0, wanted)
        return self._project(rows.to(self.centre.device))

    @abstractmethod
    def logits(self, channels: Tensor, pairs: PairInputs) -> Tensor:
        """Return the log-odds of a hidden link against training's negative samples."""

    def loss(self, channels: Tensor, pairs: PairInputs, is_link: Tensor) -> Tensor:
        logits = self.logits(channels, pairs)
        return nn.functional.binary_cross_entropy_with_logits(logits, is_link.to(logits))

    def log_odds(self, channels: Tensor, pairs: PairInputs) -> Tensor:
        """Return the log-odds of a hidden link against all unlinked pairs."""
        return self.logits(channels, pairs) + pairs.prior

    def scorer(self, nodes: NodeInputs) -> Scorer:
        """Return a function from pairs to their log-odds, as a NumPy array."""
        with evaluating(self):
            channels = self.encode(nodes)

        def scores(pairs: PairInputs) -> Array:
            with evaluating(self):
                return self.log_odds(channels, pairs.to(channels.device)).cpu().numpy()

        return scores

    def reasons(self, nodes: NodeInputs) -> Reasons:
        """Return the factors of any pairs. Without routing, all are unexplained."""

        def certain(pairs: Pairs) -> Array:
            return np.ones((pairs.shape[1], 1))

        return Reasons((UNEXPLAINED,), certain, certain)

    def computation(self) -> Computation:
        return Computation([row_by_row(self._project)], embedding_channels=self.settings.channels)

    def _project(self, rows: Tensor) -> Tensor:
        channels: Tensor = self.projection(
            dropout(rows, self.settings.input_dropout, self.training)
        )
        return channels

    def _products(self, channels: Tensor, pairs: PairInputs) -> Tensor:
        first, second = (channels.index_select(0, ends) for ends in pairs.ends)
        return dropout(first * second, self.settings.dropout, self.training)


@register_network
class UniformScorer(PairNetwork):
    """The scorer with routing switched off: every link belongs to all factors alike."""

    traits = Traits("links-uniform", _SETTINGS, family="pairs")
    means: Tensor
    spreads: Tensor

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        columns = sizes.others["pair_columns"]
        self.register_buffer("means", torch.zeros(columns))
        self.register_buffer("spreads", torch.ones(columns))
        self.strength = _perceptron(
            _LINK_COLUMNS + sizes.others.get("edge_columns", 0), 16, _STRENGTHS
        )
        inputs = columns + self.width + 2 * settings.channels + 1 + _STRENGTHS
        self.head = _perceptron(inputs, _HIDDEN, _HIDDEN, 1)
        # Untrained, it ranks by the prior, which is much like resource allocation.
        nn.init.zeros_(self.head.get_parameter("4.weight"))

    def standardise(self, means: Tensor, spreads: Tensor) -> None:
        self.means.copy_(means)
        self.spreads.copy_(spreads)

    def probabilities(self, channels: Tensor, pairs: Tensor) -> Tensor:
        """Return each pair's distribution over the factors."""
        count = self.settings.channels
        return channels.new_full((pairs.shape[1], count), 1 / count)

    def logits(self, channels: Tensor, pairs: PairInputs) -> Tensor:
        count = self.settings.channels
        strengths = self.strength(pairs.link_features).clamp(max=5).exp()
        routed = count * self.probabilities(channels, pairs.links) * strengths[:, :1]
        first, second = (torch.cat([routed, strengths], 1).index_select(0, s) for s in pairs.sides)
        sums = first.new_zeros(len(pairs.prior), first.shape[1])
        sums = sums.index_add(0, pairs.owners, first * second)
        own = self.probabilities(channels, pairs.ends)
        through_own = (own * sums[:, :count]).sum(1, keepdim=True)
        parts = [
            ((pairs.features - self.means) / self.spreads).clamp(-8, 8),
            self._products(channels, pairs),
            *(sums.log1p(), through_own.log1p(), own),
        ]
        logits: Tensor = self.head(torch.cat(parts, 1))[:, 0]
        return logits


@register_network
class RoutingScorer(UniformScorer):
    traits = replace(
        UniformScorer.traits,
        name="links",
        settings=_SETTINGS | {"tau"},
        routes=True,
        has_heads=True,
    )

    def probabilities(self, channels: Tensor, pairs: Tensor) -> Tensor:
        if len(channels) > pairs.numel():  # as when all nodes are encoded, and few are asked for
            channels = channels.index_select(0, pairs.flatten())
            pairs = torch.arange(pairs.numel(), device=pairs.device).view(2, -1)
        units = nn.functional.normalize(channels.unflatten(1, (self.settings.channels, -1)), dim=2)
        first, second = (units.index_select(0, ends) for ends in pairs)
        # A softmax over a short last dimension is several times slower.
        return ((first * second).sum(2).T.contiguous() / self.settings.tau).softmax(0).T

    def reasons(self, nodes: NodeInputs) -> Reasons:
        with evaluating(self):
            channels = self.encode(nodes)

        def of_pairs(pairs: Pairs) -> Array:
            ends = torch.from_numpy(pairs).to(channels.device)
            return self.probabilities(channels, ends).cpu().numpy()

        return Reasons(numbered_names(self.settings.channels), of_pairs)

    def loss(self, channels: Tensor, pairs: PairInputs, is_link: Tensor) -> Tensor:
        agreement = self._agreement(channels, pairs, is_link)
        return super().loss(channels, pairs, is_link) - _AGREEMENT_WEIGHT * agreement

    def _agreement(self, channels: Tensor, pairs: PairInputs, is_link: Tensor) -> Tensor:
        """Return the mutual information between a link's factor and those of its triangles.

        It is largest if the links of a triangle share a factor, and the factors share the links
        evenly. The scores alone would let one factor take them all.
        """
        own = self.probabilities(channels, pairs.ends)
        of_links = is_link[pairs.owners]
        around = self.probabilities(channels, pairs.links[:, pairs.sides[:, of_links].flatten()])
        # A link in no triangle is compared with itself.
        around = (1e-3 * own).index_add(0, pairs.owners[of_links].repeat(2), around)
        joint = own[is_link].T @ nn.functional.normalize(around[is_link], 1) + 1e-6
        joint = joint / joint.sum()
        return (joint * (joint / joint.sum(0) / joint.sum(1, keepdim=True)).log()).sum()

    def computation(self) -> Computation:
        def of_edges(graph: Graph, channels: Tensor, _weight: Tensor | None) -> Tensor:
            # A block's destinations come first among its sources, so one table serves both.
            return self.probabilities(
                channels, torch.stack(graph.edges()).to(channels.device).long()
            )

        routing = Step(lambda graph, rows, _: rows[: graph.num_dst_nodes()], True, of_edges)
        plain = super().computation()
        return replace(plain, steps=[*plain.steps, routing], embedding_steps=1)


@register_network
class GCNScorer(PairNetwork):
    """The baseline: two GCN layers over the same node inputs, and a perceptron on products."""

    traits = Traits("links-gcn", _SETTINGS, family="pairs")

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.layers = nn.ModuleList(nn.Linear(self.width, self.width) for _ in range(2))
        self.head = _perceptron(self.width, _HIDDEN, _HIDDEN, 1)

    def encode(self, nodes: NodeInputs, wanted: Tensor | None = None) -> Tensor:
        rows = super().encode(nodes)
        starts, ends = (
            torch.from_numpy(each).to(rows.device, torch.int64)
            for each in (nodes.matrix.indptr, nodes.matrix.indices)
        )
        roots = (starts.diff() + 1.0).rsqrt()[:, None]
        for layer in self.layers:
            sent = roots * layer(rows.relu())
            rows = rows + roots * (sent + _NeighbourSum.apply(sent, starts[:-1], ends))
        return rows if wanted is None else rows.index_select(0, wanted.to(rows.device))

    def logits(self, channels: Tensor, pairs: PairInputs) -> Tensor:
        logits: Tensor = self.head(self._products(channels, pairs))[:, 0]
        return logits

    def log_odds(self, channels: Tensor, pairs: PairInputs) -> Tensor:
        return self.logits(channels, pairs)  # the prior would hand it the counts of paths


class _NeighbourSum(torch.autograd.Function):
    """The product with a symmetric matrix of ones, which is also its own backward pass."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        ctx.save_for_backward(starts, ends)
        return nn.functional.embedding_bag(ends, rows.detach(), starts, mode="sum")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _NeighbourSum.apply(grad.contiguous(), *ctx.saved_tensors), None, None


def _perceptron(*widths: int) -> nn.Sequential:
    layers = (nn.Linear(*pair) for pair in itertools.pairwise(widths))
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.SiLU())][:-1])
