"""A deep network of residual blocks that aggregate messages by routing, and its baselines.

With ``z = dropout(relu(batch_norm(h)))``, each block computes::

    h = h + z @ W_own + aggregate(z) @ W_neighbours + log(1 + degree) * w_degree

Unlike DisenGCN's layer, it keeps the node apart from its neighbours and does not normalise what
its neighbours send. So it can count them, and can learn that linked nodes differ.
"""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.nn.aggregation import (
    Attention,
    ColumnRouting,
    Mean,
    Routing,
    Symmetric,
    in_degrees,
    of_destinations,
)
from disen_dgl.nn.dropout import dropout, prepared
from disen_dgl.nn.graph_inputs import inputs_of, needed_inputs
from disen_dgl.nn.linear_path import LinearPath, Reduced
from disen_dgl.nn.network import (
    IN_DEGREES,
    USUAL_SETTINGS,
    Computation,
    Network,
    Sizes,
    Step,
    Traits,
    first_edge_probabilities,
    row_by_row,
)
from disen_dgl.nn.normalization import BatchNorm
from disen_dgl.nn.projection import Projection
from disen_dgl.nn.registry import register_network
from disen_dgl.nn.settings import BlockSettings, NetworkSettings, names_of
from disen_dgl.routing.checks import checked_graph
from disen_dgl.routing.compiling import eager
from disen_dgl.routing.memory import kept_on

_USUAL_LOG_DEGREE = 2
_LABEL_SPREAD, _FIRST_GAIN = 0.2, 0.3
_ADAM_BETAS = (0.9, 0.97)  # an epoch is often one step, so 0.999 would forget nothing
_BASELINE_TRAITS = Traits(
    "residual-sage",
    USUAL_SETTINGS | {*names_of(BlockSettings), "backend", "sample_correction"} - {"route_every"},
    needs_degrees=True,
    floats_per_node=10,
    default_rule="residual",
)


class _Activation(nn.Module):
    """Batch normalisation, ReLU and dropout."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        width, self.rate = settings.channels * settings.channel_width, settings.dropout
        self.norm = BatchNorm(width) if settings.batch_norm else nn.Identity()

    def forward(self, rows: Tensor) -> Tensor:
        return dropout(self.norm(rows).relu(), self.rate, self.training)


class _Block(nn.Module):
    """Without ``aggregation``, a block works row by row."""

    def __init__(self, settings: NetworkSettings, aggregation: nn.Module | None) -> None:
        super().__init__()
        width = settings.channels * settings.channel_width
        self.activation, self.aggregation, self.smoothing = (
            _Activation(settings),
            aggregation,
            settings.smoothing,
        )
        self.own = nn.Linear(width, width)
        self.neighbours = nn.Linear(width, width, bias=False) if aggregation else None
        self.degree = nn.Parameter(torch.zeros(1, width)) if aggregation else None
        for weights in self.matrices() if settings.smoothing else ():
            nn.init.zeros_(weights)

    def matrices(self) -> list[nn.Parameter]:
        return [*self.own.parameters(), *(self.neighbours.parameters() if self.neighbours else ())]

    def forward(self, graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
        z = self.activation(rows)
        if self.aggregation is None or self.neighbours is None or self.degree is None:
            change, messages = self.own(z), z
        else:
            messages, rows = self.aggregation(graph, z, weight), of_destinations(graph, rows)
            degrees = of_destinations(graph, _log_degrees(graph, rows))
            change = self.own(of_destinations(graph, z))
            change.addmm_(messages, self.neighbours.weight.T).addmm_(degrees, self.degree)
        result: Tensor = (change.add_(messages) if self.smoothing else change).add_(rows)
        return result


@register_network
class ResidualSAGE(Network):
    """The blocks with GraphSAGE's mean. Its subclasses differ only in how they aggregate."""

    traits = _BASELINE_TRAITS
    aggregation_class: ClassVar[type[Mean] | None] = Mean

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        width, self._settings = settings.channels * settings.channel_width, settings
        self.dropout, self.input_dropout = settings.dropout, settings.input_dropout
        self.feature_norm = settings.feature_norm
        self._edge_features = sizes.edge_features if settings.edge_columns else 0
        self.linear = None
        if settings.ridge and settings.use_features:
            self.linear = LinearPath(sizes.features, sizes.outputs, sizes.narrow_features)
        inputs = self.linear.width if self.linear else sizes.features
        self.projection = Projection(inputs if settings.use_features else 1, width)
        self.projection.weight.data *= settings.input_lr_scale**2
        self.summaries = self.labels = None
        if self._edge_features and self.aggregation_class:
            self.summaries = Projection(sizes.edge_summaries, width, bias=False)
            nn.init.zeros_(self.summaries.weight)
        if settings.known_labels and self.aggregation_class:
            self.labels = Projection(sizes.outputs, width)  # its bias says that there is a label
            self.labels.weight.data.normal_(std=_LABEL_SPREAD)
        self.degree = None
        if settings.degree_scale and self.aggregation_class:
            self.degree = nn.Parameter(settings.degree_scale * torch.randn(1, width))
        blocks = (_Block(settings, self._aggregation(depth)) for depth in range(settings.layers))
        self.layers = nn.ModuleList(blocks)
        self.activation, self.classifier = _Activation(settings), nn.Linear(width, sizes.outputs)
        if self.linear:
            self._start_from_scores(sizes.outputs)

    def computation(self) -> Computation:
        blocks = map(self._block_step, range(len(self.layers)))
        head = map(row_by_row, (self.activation, self.classifier))
        return Computation(
            [row_by_row(self._project), *blocks, *head],
            embedding_steps=len(self.layers) + 2,
            embedding_channels=self._settings.channels if self.traits.routes else 1,
        )

    def start_at(self, outputs: Tensor) -> None:
        self.classifier.bias.data.copy_(outputs)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        settings, inputs = self._settings, self.projection.weight
        matrices = [each for block in self._blocks for each in block.matrices()]
        taken = {inputs, *matrices}
        pace = learning_rate * settings.input_lr_scale
        groups: list[dict[str, Any]] = [
            {"params": [inputs], "lr": pace, "weight_decay": settings.input_decay},
            {"params": matrices, "weight_decay": settings.block_decay},
            {"params": [each for each in self.parameters() if each not in taken]},
        ]
        return [{**group, "betas": _ADAM_BETAS} for group in groups]

    @property
    def _blocks(self) -> list[_Block]:
        return cast(list[_Block], list(self.layers))

    def _aggregation(self, depth: int) -> nn.Module | None:
        return self.aggregation_class(self._settings) if self.aggregation_class else None

    def _start_from_scores(self, outputs: int) -> None:
        """Read each output along its score's direction, so that scores are passed on at first."""
        directions = self.projection.weight.data[:outputs]
        self.classifier.weight.data.copy_(_FIRST_GAIN * directions)
        if self.labels:  # a label starts as a sure score
            self.labels.weight.data.copy_(directions)

    def _project(self, feat: Tensor | Reduced) -> Tensor:
        if isinstance(feat, Reduced):
            feat = feat.rows
        elif not self._settings.use_features:
            feat = self.projection.weight.new_zeros(len(feat), 1)
        elif self.linear:
            feat = self.linear(feat)
        inputs = prepared(cast(Tensor, feat), self.feature_norm, self.input_dropout, self.training)
        rows: Tensor = self.projection(inputs)
        return rows

    def _with_graph_inputs(self, graph: Graph, rows: Tensor) -> Tensor:
        """Add what the projection cannot see, as it has no graph."""
        if self.degree is not None:
            rows = rows.addmm(_log_degrees(graph, rows), self.degree)
        if self.summaries:
            rows = rows + self.summaries(needed_inputs(graph).edge_summaries())
        if self.labels and (inputs := inputs_of(graph)) and (shown := inputs.labels()):
            rows = rows.index_add(0, shown.nodes, self.labels(shown.values).to(rows.dtype))
        return rows

    def _block_step(self, depth: int) -> Step:
        block = self._blocks[depth]
        if block.aggregation is None:
            return row_by_row(partial(block, None, weight=None))

        def inputs(graph: Graph, rows: Tensor) -> Tensor:
            return rows if depth else self._with_graph_inputs(graph, rows)

        def apply(graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
            graph = checked_graph(graph, rows)
            weight = None if weight is None else weight.view(-1)
            result: Tensor = block(graph, inputs(graph, rows), weight)
            return result

        def probabilities(graph: Graph, rows: Tensor, weight: Tensor | None) -> Tensor:
            graph = checked_graph(graph, rows)
            z = block.activation(inputs(graph, rows))
            return cast(Routing, block.aggregation).edge_probabilities(graph, z)

        return Step(apply, True, probabilities if isinstance(block.aggregation, Routing) else None)


@register_network
class ResidualRouting(ResidualSAGE):
    """Every ``route_every``-th block routes, and those between take the plain mean."""

    traits = replace(
        _BASELINE_TRAITS,
        name="residual",
        settings=_BASELINE_TRAITS.settings | {"tau", "route_every"},
        routes=True,
        floats_per_edge=1,
        has_heads=True,
    )

    def edge_probabilities(
        self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return each edge's distribution over the first block's channels: (edges, K), by id."""
        return cast(Tensor, first_edge_probabilities(self, graph, feat, edge_weight))

    def _aggregation(self, depth: int) -> nn.Module:
        if depth % self._settings.route_every:
            return Mean(self._settings)
        if self._edge_features:
            return ColumnRouting(self._settings, self._edge_features)
        return Routing(self._settings)


@register_network
class ResidualGCN(ResidualSAGE):
    traits = replace(_BASELINE_TRAITS, name="residual-gcn")
    aggregation_class = Symmetric


@register_network
class ResidualGAT(ResidualSAGE):
    traits = replace(_BASELINE_TRAITS, name="residual-gat", has_heads=True, floats_per_edge=6)
    aggregation_class = Attention


@register_network
class ResidualMLP(ResidualSAGE):
    traits = replace(
        _BASELINE_TRAITS,
        name="residual-mlp",
        settings=_BASELINE_TRAITS.settings
        - {"backend", "sample_correction", "edge_weights", "degree_scale"}
        - {"edge_columns", "known_labels"},
        uses_edges=False,
        needs_degrees=False,
    )
    aggregation_class = None


@eager
def _log_degrees(graph: Graph, like: Tensor) -> Tensor:
    """Return the sources' degrees in the whole graph, as a column on a logarithmic scale."""
    degrees = graph.srcdata[IN_DEGREES] if graph.is_block else in_degrees(graph)
    return kept_on(like.device, degrees).to(like).log1p()[:, None] - _USUAL_LOG_DEGREE
