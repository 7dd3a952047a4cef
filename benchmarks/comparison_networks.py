"""Networks that only the benchmarks use. Once registered, ``fit`` takes their names as ``model``.

They train on the whole graph, and cannot be sampled.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph, dgl
from disen_dgl.data.container import GraphData
from disen_dgl.nn.dropout import dropout, prepared
from disen_dgl.nn.network import USUAL_SETTINGS, Computation, Network, Sizes, Step, Traits
from disen_dgl.nn.projection import Projection
from disen_dgl.nn.registry import register_network
from disen_dgl.nn.settings import NetworkSettings
from disen_dgl.nodes.networks.plain import Layer, Stack, with_self_loops

UNWEIGHTED_SETTINGS = USUAL_SETTINGS - {"edge_weights"}


class ChebyshevLayer(Layer):
    """Polynomials of degree 2. The weights come first, so that sparse features stay sparse."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = dgl.nn.ChebConv(1, 1, 3, activation=None)
        self.conv.linear = nn.Identity()
        self.project = Projection(inputs, 3 * outputs)

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        # Each polynomial is applied to all three projections, and keeps its own.
        products = self.conv(graph, self.project(rows), lambda_max=[2.0]).unflatten(1, (3, 3, -1))
        return products.diagonal(dim1=1, dim2=2).sum(-1)


@register_network
class ChebNet(Stack):
    traits = Traits("chebnet", UNWEIGHTED_SETTINGS)

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        return [ChebyshevLayer(*pair) for pair in widths]


class GaussianMixtureLayer(Layer):
    """Three Gaussian kernels on the ends' degrees, as Monti et al. have for citation graphs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = dgl.nn.GMMConv(inputs, outputs, dim=2, n_kernels=3, aggregator_type="mean")
        self.conv.fc = Projection(inputs, 3 * outputs, bias=False)
        self.coordinates = nn.Sequential(nn.Linear(2, 2), nn.Tanh())

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        looped = with_self_loops(graph)
        by_end = looped.in_degrees().float().rsqrt()[torch.stack(looped.edges(), 1).long()]
        return self.conv(looped, rows, self.coordinates(by_end))


@register_network
class MoNet(Stack):
    traits = Traits("monet", UNWEIGHTED_SETTINGS)

    def build_layers(self, settings: NetworkSettings, widths: list[tuple[int, int]]) -> list[Layer]:
        return [GaussianMixtureLayer(*pair) for pair in widths]


class RelationalLayer(nn.Module):
    """One of DGL's layers for each relation, added up, and a weight for the node itself."""

    def __init__(self, graph: Graph, conv: Callable[[int], nn.Module], width: int) -> None:
        super().__init__()
        self.conv = dgl.nn.HeteroGraphConv({each: conv(width) for each in graph.canonical_etypes})
        self.own = nn.Linear(width, width)

    def forward(self, graph: Graph, counts: dict[str, int], rows: Tensor) -> Tensor:
        """Take and return all nodes' rows, of which each type in turn has ``counts``."""
        found = self.conv(graph, dict(zip(counts, rows.split([*counts.values()]), strict=True)))
        return torch.cat([found[name].flatten(1) for name in counts]) + self.own(rows)


def register_relational(name: str, data: GraphData, conv: Callable[[int], nn.Module]) -> str:
    """Register a network for this typed graph alone, and return its name as a ``model``.

    It has a projection for each type, as DisenGCN has, then ``conv(width)`` for each relation
    in each layer, and then a classifier that also reads the projection.
    """
    heterograph = data.heterograph()
    counts = {node_type: len(nodes) for node_type, nodes in data.types.nodes.items()}

    @register_network
    class Relational(Network):
        traits = Traits(f"{name} for {data.name}", UNWEIGHTED_SETTINGS)

        def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
            super().__init__()
            width, self.settings = settings.channels * settings.channel_width, settings
            self.project = Projection(sizes.features, width)
            self.layers = nn.ModuleList(
                RelationalLayer(heterograph, conv, width) for _ in range(settings.layers)
            )
            self.classify = Projection(2 * width, sizes.outputs)

        def computation(self) -> Computation:
            # DGL's layers need the heterograph, and not the flattened graph that a step gets.
            return Computation([Step(lambda _graph, feat, _weight: self.logits(feat))])

        def logits(self, feat: Tensor) -> Tensor:
            settings, training = self.settings, self.training
            feat = prepared(feat, settings.feature_norm, settings.input_dropout, training)
            own = rows = self.project(feat).relu()
            for layer in self.layers:
                rows = dropout(layer(heterograph, counts, rows).relu(), settings.dropout, training)
            return self.classify(torch.cat([dropout(own, settings.dropout, training), rows], 1))

    return Relational.traits.name


def register_rgcn(data: GraphData) -> str:
    """Register R-GCN for a typed graph: ``fit(data, model=register_rgcn(data))``.

    It is built as in DGL's example for heterographs. On a CPU that is far faster than
    ``RelGraphConv``, which makes a message for each edge.
    """

    def conv(width: int) -> nn.Module:
        return dgl.nn.GraphConv(width, width, "right", allow_zero_in_degree=True)

    return register_relational("r-gcn", data, conv)


def register_relational_gat(data: GraphData) -> str:
    """Register a GAT with eight heads for each relation of a typed graph, and return its name."""

    def conv(width: int) -> nn.Module:
        return dgl.nn.GATConv(width, width // 8, 8, allow_zero_in_degree=True)

    return register_relational("relational gat", data, conv)
