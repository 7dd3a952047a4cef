"""GCN, GAT, GraphSAGE, SGC and an MLP, from DGL's layers, called as DisenGCN is.

Their graphs come without self-loops, so the models that need them add them. Products
with weights go through ``Projection``, so that sparse features stay sparse.
"""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.nn.features import Projection, dropout, normalize_rows

BASELINES = ("gcn", "gat", "sage", "sgc", "mlp")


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

    def forward(self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self._output(len(self.layers), graph, feat, edge_weight)

    def embed(self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """The last hidden layer, or the logits if there is none, as one channel."""
        return self._output(max(len(self.layers) - 1, 1), graph, feat, edge_weight)[:, None]

    def _output(self, layers: int, graph: Graph, feat: Tensor, weight: Tensor | None) -> Tensor:
        hidden = dropout(normalize_rows(feat, self.feature_norm), self.input_dropout, self.training)
        for depth, layer in enumerate(itertools.islice(self.layers, layers)):
            if depth:
                hidden = dropout(self.activation(hidden), self.dropout, self.training)
            hidden = layer(graph, hidden, weight)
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

    def forward(self, graph: Graph, feat: Tensor, weight: Tensor | None) -> Tensor:
        hidden: Tensor = self.fc(feat)
        if self.hops:
            looped, conv, entries = _with_self_loops(graph), self.conv, None
            if weight is not None:
                # GraphConv's own normalisation counts edges and ignores their weights.
                entries = torch.cat([weight, weight.new_ones(graph.num_nodes())])
                scale = dgl.ops.copy_e_sum(looped, entries).rsqrt()
                conv, entries = self.weighted_conv, entries * dgl.ops.u_mul_v(looped, scale, scale)
            for _ in range(self.hops):
                hidden = conv(looped, hidden, edge_weight=entries)
        return hidden + self.bias


class _Attention(nn.Module):
    """GAT learns its own edge weights, and ignores the graph's."""

    def __init__(self, in_feats: int, out_feats: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.conv = dgl.nn.GATConv(in_feats, out_feats // heads, heads, attn_drop=dropout)
        self.conv.fc = Projection(in_feats, out_feats, bias=False)

    def forward(self, graph: Graph, feat: Tensor, weight: Tensor | None) -> Tensor:
        heads: Tensor = self.conv(_with_self_loops(graph), feat)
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
        hidden: Tensor = self.conv(graph, feat, edge_weight=weight)
        return hidden


def _with_self_loops(graph: Graph) -> Graph:
    """The graph's edges, then a loop at each node."""

    def build() -> Graph:
        edges = tuple(torch.cat([ends, graph.nodes()]) for ends in graph.edges())
        return dgl.graph(edges, num_nodes=graph.num_nodes())

    return cached_on(graph, "with self-loops", build)
