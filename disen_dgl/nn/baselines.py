"""GCN, GAT, GraphSAGE, SGC and an MLP, from DGL's layers, called as DisenGCN is.

Their graphs come without self-loops, so the models that need them add them. Products
with weights go through ``Projection``, so that sparse features stay sparse.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.nn.features import Projection, dropout, first_rows, normalize_rows
from disen_dgl.nn.steps import Step, row_by_row

BASELINES = ("gcn", "gat", "sage", "sgc", "mlp")
# On a block, GCN and SGC need its sources' degrees in the whole graph, under this name.
DEGREES = "degrees"


class Baseline(nn.Module):
    """``layers`` layers of one kind, the last of which gives the logits.

    Hidden layers are ``heads * head_feats`` wide; only GAT tells the two apart.
    SGC has one projection and ``layers`` rounds of propagation.
    """

    def __init__(
        self,
        kind: str,
        in_feats: int,
        num_classes: int,
        heads: int,
        head_feats: int,
        layers: int,
        dropout: float,
        input_dropout: float,
        feature_norm: str,
    ) -> None:
        super().__init__()
        self.dropout, self.input_dropout, self.feature_norm = dropout, input_dropout, feature_norm
        self.activation: Callable[[Tensor], Tensor] = (
            nn.functional.elu if kind == "gat" else nn.functional.relu
        )
        widths = list(
            itertools.pairwise([in_feats, *[heads * head_feats] * (layers - 1), num_classes])
        )
        stack: Sequence[nn.Module]
        if kind == "gat":
            head_counts = [*[heads] * (layers - 1), 1]
            stack = [_Attention(*w, h, dropout) for w, h in zip(widths, head_counts, strict=True)]
        elif kind == "sage":
            stack = [_MeanAggregation(*pair) for pair in widths]
        elif kind == "sgc":
            stack = [_Propagation(in_feats, num_classes, hops=layers)]
        else:
            stack = [_Propagation(*pair, hops={"gcn": 1, "mlp": 0}[kind]) for pair in widths]
        self.layers = nn.ModuleList(stack)

    def forward(self, graph: Any, feat: Tensor, edge_weight: Any = None) -> Tensor:
        """On a graph, or on a list of blocks and one of their weights: a block for each hop."""
        return self._output(len(self.layers), graph, feat, edge_weight)

    def embed(self, graph: Any, feat: Tensor, edge_weight: Any = None) -> Tensor:
        """The last hidden layer, or the logits if there is none, as one channel."""
        return self._output(max(len(self.layers) - 1, 1), graph, feat, edge_weight)[:, None]

    def _steps(self, embedding: bool = False) -> list[Step]:
        """For the logits, or for what ``embed`` gives."""
        layers = max(len(self.layers) - 1, 1) if embedding else len(self.layers)
        *steps, last = self._layer_steps(layers)
        return [*steps, replace(last, output=lambda rows: rows[:, None] if embedding else rows)]

    def _output(self, layers: int, graph: Any, hidden: Tensor, weight: Any) -> Tensor:
        graphs, weights = (
            iter(each) if isinstance(each, list | tuple) else itertools.repeat(each)
            for each in (graph, weight)
        )
        for step in self._layer_steps(layers):
            edges = (next(graphs), next(weights)) if step.crosses_edges else (None, None)
            hidden = step.apply(edges[0], hidden, edges[1])
        return hidden

    def _layer_steps(self, layers: int) -> Iterator[Step]:
        for depth, layer in enumerate(itertools.islice(self.layers, layers)):
            prepare = self._between_layers if depth else self._before_layers
            if isinstance(layer, _Propagation):
                yield from layer.steps(prepare)
            else:
                yield Step(partial(_prepared, prepare, layer))

    def _before_layers(self, feat: Tensor) -> Tensor:
        return dropout(normalize_rows(feat, self.feature_norm), self.input_dropout, self.training)

    def _between_layers(self, hidden: Tensor) -> Tensor:
        return dropout(self.activation(hidden), self.dropout, self.training)


def _prepared(
    prepare: Callable[[Tensor], Tensor], layer: Any, graph: Graph, rows: Tensor, weight: Any
) -> Tensor:
    hidden: Tensor = layer(graph, prepare(rows), weight)
    return hidden


class _Propagation(nn.Module):
    """``S^hops @ feat @ weight + bias``."""

    def __init__(self, in_feats: int, out_feats: int, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.fc = Projection(in_feats, out_feats, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_feats))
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
        looped, conv, entries = _with_self_loops(graph), self.conv, None
        if weight is not None or graph.is_block:
            # GraphConv's own normalisation counts the edges that it sees, and not their weights.
            entries = hidden.new_ones(looped.num_edges())
            entries[: graph.num_edges()] = 1 if weight is None else weight
            if graph.is_block:
                sent, received = graph.srcdata[DEGREES].rsqrt().T.contiguous()
            else:
                sent = received = dgl.ops.copy_e_sum(looped, entries).rsqrt()
            scale = dgl.ops.u_mul_v(looped, sent, received[: graph.num_dst_nodes()])
            conv, entries = self.weighted_conv, entries * scale
        propagated: Tensor = conv(looped, hidden, edge_weight=entries)
        return propagated


class _Attention(nn.Module):
    """GAT learns its own edge weights, and ignores the graph's."""

    def __init__(self, in_feats: int, out_feats: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.conv = dgl.nn.GATConv(in_feats, out_feats // heads, heads, attn_drop=dropout)
        self.conv.fc = Projection(in_feats, out_feats, bias=False)

    def forward(self, graph: Graph, feat: Tensor, weight: Tensor | None) -> Tensor:
        heads: Tensor = self.conv(_with_self_loops(graph), _sliceable(graph, feat))
        return heads.flatten(1)


class _MeanAggregation(nn.Module):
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


def _sliceable(graph: Graph, feat: Tensor) -> Any:
    """On a block, DGL's layers slice the destinations off, which fails on sparse features."""
    needs_pair = graph.is_block and feat.layout != torch.strided
    return (feat, first_rows(feat, graph.num_dst_nodes())) if needs_pair else feat


def _with_self_loops(graph: Graph) -> Graph:
    """The graph's edges, then a loop at each destination."""

    def build() -> Graph:
        edges = tuple(torch.cat([ends, graph.dstnodes()]) for ends in graph.edges())
        if graph.is_block:
            return dgl.create_block(edges, graph.num_src_nodes(), graph.num_dst_nodes())
        return dgl.graph(edges, num_nodes=graph.num_nodes())

    return cached_on(graph, "with self-loops", build)
