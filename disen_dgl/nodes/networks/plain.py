"""GCN, GAT, GraphSAGE, SGC and an MLP, from DGL's layers, called as DisenGCN is.

Their graphs come without self-loops, so the models that need them add them. Products
with weights go through ``Projection``, so that sparse features stay sparse.
"""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.graph import as_dgl
from disen_dgl.nn.dropout import dropout, prepared
from disen_dgl.nn.features import first_rows
from disen_dgl.nn.network import (
    DEGREES,
    USUAL_SETTINGS,
    Computation,
    Network,
    Sizes,
    Step,
    Traits,
    row_by_row,
)
from disen_dgl.nn.projection import Projection
from disen_dgl.nn.registry import register_network
from disen_dgl.nn.settings import NetworkSettings
from disen_dgl.routing.checks import checked_graph
from disen_dgl.routing.compiling import eager

# These sum over neighbours, so a sample must be scaled up. A mean needs no correction.
_SUMMING_SETTINGS = USUAL_SETTINGS | {"sample_correction"}


class Layer(nn.Module):
    """One layer of a ``Stack``. By default it is one step, which calls ``forward``."""

    def steps(self, prepare: Callable[[Tensor], Tensor]) -> list[Step]:
        def apply(graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
            outputs: Tensor = self(_dgl_graph(graph, rows), prepare(rows), weight)
            return outputs

        return [Step(apply)]


class Stack(Network):
    """Layers of one kind, with an activation and dropout between them. The last gives the outputs.

    Hidden layers are ``channels * channel_width`` wide.
    """

    activation = staticmethod(nn.functional.relu)

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.dropout, self.input_dropout = settings.dropout, settings.input_dropout
        self.feature_norm = settings.feature_norm
        hidden = [settings.channels * settings.channel_width] * (settings.layers - 1)
        widths = list(itertools.pairwise([sizes.features, *hidden, sizes.outputs]))
        self.layers = nn.ModuleList(self.build_layers(settings, widths))

    @abstractmethod
    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        """Return the layers, given each one's input and output width."""

    def computation(self) -> Computation:
        by_layer = [
            cast(Layer, layer).steps(self._between_layers if depth else self._before_layers)
            for depth, layer in enumerate(self.layers)
        ]
        hidden_steps = sum(map(len, by_layer[:-1]))
        return Computation([*itertools.chain(*by_layer)], embedding_steps=hidden_steps or None)

    def _before_layers(self, feat: Tensor) -> Tensor:
        return prepared(feat, self.feature_norm, self.input_dropout, self.training)

    def _between_layers(self, hidden: Tensor) -> Tensor:
        return dropout(self.activation(hidden), self.dropout, self.training)


@register_network
class GCN(Stack):
    traits = Traits("gcn", _SUMMING_SETTINGS, needs_dgl=True, needs_degrees=True)

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        return [_Propagation(*pair, hops=1) for pair in widths]


@register_network
class SGC(Stack):
    """One projection, and ``layers`` rounds of propagation."""

    traits = Traits(
        "sgc",
        _SUMMING_SETTINGS - {"channels", "channel_width", "dropout"},
        needs_dgl=True,
        needs_degrees=True,
    )

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        return [_Propagation(widths[0][0], widths[-1][1], hops=len(widths))]


@register_network
class MLP(Stack):
    traits = Traits("mlp", USUAL_SETTINGS - {"edge_weights"}, uses_edges=False)

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        return [_Propagation(*pair, hops=0) for pair in widths]


@register_network
class GraphSAGE(Stack):
    traits = Traits("sage", needs_dgl=True)

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        return [_MeanAggregation(*pair) for pair in widths]


@register_network
class GAT(Stack):
    """Each hidden layer has ``channels`` heads, and the last layer has one."""

    traits = Traits(
        "gat", USUAL_SETTINGS - {"edge_weights"}, needs_dgl=True, has_heads=True, floats_per_edge=4
    )
    activation = staticmethod(nn.functional.elu)  # type: ignore[assignment]

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        *hidden, last = widths
        layers = [_Attention(*pair, settings.channels, settings.dropout) for pair in hidden]
        return [*layers, _Attention(*last, 1, settings.dropout)]


class _Propagation(Layer):
    """``S^hops @ feat @ weight + bias``."""

    def __init__(self, in_feats: int, out_feats: int, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.fc = Projection(in_feats, out_feats, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_feats))
        if hops:
            self.conv, self.weighted_conv = (
                dgl.nn.GraphConv(out_feats, out_feats, norm, weight=False, bias=False)
                for norm in ("both", "none")
            )

    def steps(self, prepare: Callable[[Tensor], Tensor]) -> list[Step]:
        if not self.hops:
            return [row_by_row(lambda rows: self.fc(prepare(rows)) + self.bias)]
        last = Step(lambda *arguments: self._hop(*arguments) + self.bias)
        first = row_by_row(lambda rows: self.fc(prepare(rows)))
        return [first, *[Step(self._hop)] * (self.hops - 1), last]

    def _hop(self, graph: Graph, hidden: Tensor, weight: Tensor | None) -> Tensor:
        given, graph = graph, _dgl_graph(graph, hidden)
        looped, conv, entries = with_self_loops(graph), self.conv, None
        if weight is not None or graph.is_block:
            # GraphConv's own normalisation counts the edges that it sees, and not their weights.
            entries = hidden.new_ones(looped.num_edges())
            entries[: graph.num_edges()] = 1 if weight is None else weight
            if graph.is_block:
                sent, received = given.srcdata[DEGREES].to(hidden.device).rsqrt().T.contiguous()
            else:
                sent = received = dgl.ops.copy_e_sum(looped, entries).rsqrt()
            scale = dgl.ops.u_mul_v(looped, sent, received[: graph.num_dst_nodes()])
            conv, entries = self.weighted_conv, entries * scale
        propagated: Tensor = conv(looped, hidden, edge_weight=entries)
        return propagated


class _Attention(Layer):
    """GAT learns its own edge weights, and ignores the graph's."""

    def __init__(self, in_feats: int, out_feats: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.conv = dgl.nn.GATConv(in_feats, out_feats // heads, heads, attn_drop=dropout)
        self.conv.fc = Projection(in_feats, out_feats, bias=False)

    def forward(self, graph: Graph, feat: Tensor, weight: Tensor | None) -> Tensor:
        heads: Tensor = self.conv(with_self_loops(graph), _sliceable(graph, feat))
        return heads.flatten(1)


class _MeanAggregation(Layer):
    def __init__(self, in_feats: int, out_feats: int) -> None:
        super().__init__()
        # Unless the input is the wider, SAGEConv passes it as messages, which must be dense.
        self.needs_dense = in_feats <= out_feats
        self.conv = dgl.nn.SAGEConv(in_feats, out_feats, "mean")
        self.conv.fc_self = Projection(in_feats, out_feats)
        self.conv.fc_neigh = Projection(in_feats, out_feats, bias=False)

    def forward(self, graph: Graph, feat: Tensor, weight: Tensor | None) -> Tensor:
        feat = feat.to_dense() if self.needs_dense else feat
        hidden: Tensor = self.conv(graph, _sliceable(graph, feat), edge_weight=weight)
        return hidden


@eager
def _dgl_graph(graph: Graph, rows: Tensor) -> Graph:
    return as_dgl(checked_graph(graph, rows) if isinstance(graph, Tensor) else graph, rows.device)


def _sliceable(graph: Graph, feat: Tensor) -> Any:
    """On a block, DGL's layers slice the destinations off, which fails on sparse features."""
    needs_pair = graph.is_block and feat.layout != torch.strided
    return (feat, first_rows(feat, graph.num_dst_nodes())) if needs_pair else feat


def with_self_loops(graph: Graph) -> Graph:
    """Return the graph's edges, and then a loop at each destination."""

    def build() -> Graph:
        edges = tuple(torch.cat([ends, graph.dstnodes()]) for ends in graph.edges())
        if graph.is_block:
            return dgl.create_block(edges, graph.num_src_nodes(), graph.num_dst_nodes())
        return dgl.graph(edges, num_nodes=graph.num_nodes())

    return cached_on(graph, "with self-loops", build)
