"""The ways in which a residual block aggregates its neighbours: by routing, or as baselines do.

Each takes a graph or block, its sources' rows and its edge weights, and gives its destinations'
rows. All of them use the fused operator.
"""

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph, cached_on
from disen_dgl.nn.graph_inputs import needed_inputs
from disen_dgl.nn.network import DEGREES
from disen_dgl.nn.projection import Projection
from disen_dgl.nn.settings import NetworkSettings
from disen_dgl.routing import torch_ops
from disen_dgl.routing.frontend import gather
from disen_dgl.routing.in_edges import edges_on
from disen_dgl.routing.memory import kept_on
from disen_dgl.routing.spec import RoutingSpec

_BIAS_GAIN, _BIAS_SPREAD = 3.0, 0.5  # so that the bias tells edges apart at once, and moves quickly
_EMPTY_CHANNEL = 0.1  # added to a channel's total, so that one with nearly no edges stays near 0
_LARGEST_SCORE = 30  # whose exp is safe to add up in float32


class Mean(nn.Module):
    """GraphSAGE's: the neighbours' mean, which ``Routing`` gives with uniform probabilities."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.backend = settings.backend

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        sums = weighted_sums(graph, rows, weight, self.backend)
        return sums * _one_over(_total_weight(graph, weight, rows))


class Routing(Mean):
    """The mean over neighbours v of ``K * p[v,k] * rows[v,k]``, in each channel k.

    ``p[v,k]`` is the softmax over k of ``rows[v,k] . query[u,k]``. The queries are learned from
    the node's own row, and start at zero: so it starts as the plain mean, and their length is a
    learned temperature.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.channels, width = settings.channels, settings.channels * settings.channel_width
        self.tau = settings.tau * settings.channel_width**0.5
        self.query = nn.Linear(width, width)
        for weights in self.query.parameters():
            nn.init.zeros_(weights)

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        keys, queries = self._keys_and_queries(graph, rows)
        sums: Tensor = gather(graph, keys, queries, keys, self.tau, weight, self.backend)
        return sums.flatten(1) * (self.channels * _one_over(_total_weight(graph, weight, rows)))

    def edge_probabilities(self, graph: Graph, rows: Tensor) -> Tensor:
        keys, queries = self._keys_and_queries(graph, rows)
        spec, bias = RoutingSpec(1, self.tau), self._edge_bias(graph)
        return torch_ops.edge_probabilities(graph, keys, queries, spec, edge_bias=bias)

    def _edge_bias(self, graph: Graph) -> Tensor | None:
        return None

    def _keys_and_queries(self, graph: Graph, rows: Tensor) -> tuple[Tensor, Tensor]:
        queries, shape = self.query(of_destinations(graph, rows)), (self.channels, -1)
        return torch.unflatten(rows, 1, shape), torch.unflatten(queries, 1, shape)


class ColumnRouting(Routing):
    """Routing in which an edge's columns add to its logits, and each channel has its own mean.

    Dividing by the channel's total probability lets a rare kind of edge count beside a common one.
    """

    def __init__(self, settings: NetworkSettings, edge_features: int) -> None:
        super().__init__(settings)
        self.bias = Projection(edge_features, self.channels)
        nn.init.normal_(self.bias.weight, std=_BIAS_SPREAD)

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        keys, queries = self._keys_and_queries(graph, rows)
        values, bias = nn.functional.pad(keys, (0, 1), value=1), self._edge_bias(graph)
        sums = gather(graph, keys, queries, values, self.tau, weight, self.backend, edge_bias=bias)
        means: Tensor = sums[:, :, :-1] / (sums[:, :, -1:] + _EMPTY_CHANNEL)
        return means.flatten(1)

    def _edge_bias(self, graph: Graph) -> Tensor:
        bias: Tensor = self.bias(needed_inputs(graph).edge_features())
        return _BIAS_GAIN * bias


class Symmetric(Mean):
    """GCN's: ``D^-1/2 (A + I) D^-1/2`` times the rows."""

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        sent, received = symmetric_scales(graph, weight, rows)
        scaled = rows * sent
        sums = weighted_sums(graph, scaled, weight, self.backend)
        return (sums + of_destinations(graph, scaled)) * received


class Attention(Mean):
    """GAT's: each of ``channels`` heads has its own columns, and a softmax over in-edges."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        width, self.heads = settings.channels * settings.channel_width, settings.channels
        self.source, self.destination = nn.Linear(width, self.heads), nn.Linear(width, self.heads)

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        sources, destinations = edges_on(rows.device, graph)
        scores = self.source(rows).index_select(0, sources)
        scores = scores + self.destination(rows).index_select(0, destinations)
        shares = nn.functional.leaky_relu(scores, 0.2).clamp(-_LARGEST_SCORE, _LARGEST_SCORE).exp()
        shares = shares if weight is None else shares * weight[:, None]
        heads = zip(rows.chunk(self.heads, 1), shares.T.contiguous(), strict=True)
        return torch.cat([Mean.forward(self, graph, *head) for head in heads], 1)


def weighted_sums(graph: Graph, rows: Tensor, weight: Tensor | None, backend: str) -> Tensor:
    """Return the weighted sum over in-edges, which is gathering with a single channel."""
    keys = rows.new_zeros(len(rows), 1, 1)
    queries = keys[: graph.num_dst_nodes()]
    sums: Tensor = gather(graph, keys, queries, rows[:, None], 1.0, weight, backend)
    return sums[:, 0]


def symmetric_scales(graph: Graph, weight: Tensor | None, like: Tensor) -> tuple[Tensor, Tensor]:
    """Return GCN's ``D^-1/2`` of the sources and of the destinations, as columns.

    A user's own block does not bring the whole graph's degrees, and gets the plain mean instead.
    """
    if graph.is_block and DEGREES in graph.srcdata:
        sent, received = kept_on(like.device, graph.srcdata[DEGREES]).to(like).rsqrt().chunk(2, 1)
        return sent, of_destinations(graph, received)
    totals = _total_weight(graph, weight, like) + 1
    if graph.is_block:
        return totals.new_ones(graph.num_src_nodes(), 1), totals.reciprocal()
    sent = received = totals.rsqrt()
    if weight is None:
        degrees = kept_on(like.device, cached_on(graph, "out-degrees", graph.out_degrees))
        sent = (degrees.to(like)[:, None] + 1).rsqrt()
    return sent, received


def of_destinations(graph: Graph, rows: Tensor) -> Tensor:
    """Return the destinations' rows, which come first among a block's sources."""
    return rows[: graph.num_dst_nodes()] if graph.is_block else rows


def in_degrees(graph: Graph) -> Tensor:
    """Return the destinations' in-degrees. Every block asks, and DGL is slow to count them."""
    degrees: Tensor = cached_on(graph, "in-degrees", graph.in_degrees)
    return degrees


def _total_weight(graph: Graph, weight: Tensor | None, like: Tensor) -> Tensor:
    """Return the weight of each destination's in-edges, as a column."""
    if weight is None:
        return kept_on(like.device, in_degrees(graph)).to(like)[:, None]
    owners = edges_on(weight.device, graph)[1]
    return weight.new_zeros(graph.num_dst_nodes()).scatter_add(0, owners, weight).to(like)[:, None]


def _one_over(totals: Tensor) -> Tensor:
    """Return the reciprocals. A node without in-edges has sums of zero, which stay."""
    return totals.masked_fill(totals == 0, 1).reciprocal()
