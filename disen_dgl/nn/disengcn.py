"""The DisenGCN network."""

import functools
import inspect
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError, check_counts
from disen_dgl.nn.conv import DisenConv, Projected
from disen_dgl.nn.dropout import drop_rows, dropout, prepared
from disen_dgl.nn.features import normalize_rows
from disen_dgl.nn.network import (
    USUAL_SETTINGS,
    Computation,
    Network,
    Sizes,
    Step,
    Traits,
    row_by_row,
)
from disen_dgl.nn.projection import ComponentProjection, Projection
from disen_dgl.nn.registry import register_network
from disen_dgl.nn.settings import InputSettings, NetworkSettings, RoutingSettings, names_of
from disen_dgl.routing.checks import checked_graph, graph_first
from disen_dgl.routing.torch_ops import unit

_PROJECTION, _FIRST_LAYER = 1, 2  # places among the steps


@register_network
class DisenGCN(Network):
    """DisenConv layers, each followed by dropout, and then a linear classifier.

    Args:
        in_feats: The input's width.
        num_classes: The number of logits.
        num_channels: K in the first layer.
        channel_feats: The width of one channel, in every layer.
        num_layers: The number of DisenConv layers.
        projection: ``"every"`` gives each layer weights, as in the paper. ``"first"``
            projects once and then only routes, as the authors' code does on citation graphs.
        channel_decrease: How many channels each layer has fewer than the one before, down
            to one. It needs ``projection="every"``.
        readout: Classify from the ``"last"`` layer, from all of them (``"concat"``), or from
            their ``"mean"``, in which a narrower layer's missing channels count as zeros.
        skip: Also classify from the first projection before routing, so that a node with
            many neighbours keeps its own features.
        dropout: The rate after each layer.
        input_dropout: The rate on the input features.
        feature_norm: Scale each input row to length 1 in ``"l1"`` or ``"l2"``, or ``"none"``.
        iterations, tau, backend: As for :func:`route`.
        num_relations, unit_output: As for :class:`DisenConv`.
        own_layers: In the ``"mean"``, a node's own channels before any routing count as this
            many layers.
        readout_gain: Multiplies what the classifier reads. Its weights can then stay smaller,
            so weight decay holds them back less than it does the projection's.
        components: Directions in the input, of shape (in_feats, count), along which the first
            layer learns faster. ``fit`` uses principal components. A count alone makes room
            for the directions of a ``state_dict``.
        node_dropout: The rate at which a node's whole projection is dropped.

    Example:
        >>> from disen_dgl import load
        >>> club = load("karate")
        >>> network = DisenGCN(club.num_features, club.num_classes, num_channels=4)
        >>> network(club.graph, club.features).shape
        torch.Size([34, 2])
    """

    traits = Traits(
        "disengcn",
        USUAL_SETTINGS
        | {*names_of(RoutingSettings, InputSettings)}
        | {"link_loss", "guide", "sample_correction"},
        routes=True,
        has_heads=True,
        default_rule="disengcn",
    )
    layer_class: ClassVar[type[DisenConv]] = DisenConv

    def __init__(
        self,
        in_feats: int,
        num_classes: int,
        num_channels: int = 8,
        channel_feats: int = 8,
        num_layers: int = 2,
        *,
        projection: str = "first",
        channel_decrease: int = 0,
        readout: str = "last",
        skip: bool = False,
        dropout: float = 0.5,
        input_dropout: float = 0.0,
        feature_norm: str = "none",
        iterations: int = 7,
        tau: float = 1.0,
        backend: str = "auto",
        num_relations: int = 0,
        unit_output: bool = True,
        own_layers: int = 0,
        readout_gain: float = 1.0,
        components: Tensor | int = 0,
        node_dropout: float = 0.0,
    ) -> None:
        directions = components if isinstance(components, Tensor) else None
        components = components if directions is None else directions.shape[-1]
        check = NetworkSettings.check_values
        check(projection=projection, channel_decrease=channel_decrease, components=components)
        check(readout=readout, own_layers=own_layers, readout_gain=readout_gain)
        check(dropout=dropout, input_dropout=input_dropout, node_dropout=node_dropout)
        check(feature_norm=feature_norm, iterations=iterations, tau=tau, backend=backend)
        check_counts(num_classes=num_classes, num_channels=num_channels)
        check_counts(channel_feats=channel_feats, num_layers=num_layers)
        if channel_decrease and projection == "first":
            raise InputError("channel_decrease needs weights in each layer: projection='every'.")
        if directions is not None and directions.shape != (in_feats, components):
            raise InputError(f"components must have the shape ({in_feats}, count).")
        super().__init__()
        self.readout, self.dropout, self.input_dropout = readout, dropout, input_dropout
        self.feature_norm, self.skip = feature_norm, skip
        self.own_layers = own_layers if readout == "mean" else 0
        self.readout_gain = readout_gain
        self.node_dropout = node_dropout

        self.layers = nn.ModuleList()
        widths = [in_feats]
        for depth in range(num_layers):
            channels = max(num_channels - depth * channel_decrease, 1)
            widths.append(channels * channel_feats)
            layer = self.layer_class(
                widths[-2],
                widths[-1],
                channels,
                iterations,
                tau,
                weight=depth == 0 or projection == "every",
                backend=backend,
                num_relations=num_relations,
                unit_output=unit_output,
            )
            layer._warns_of_self_loops = depth == 0  # once for the network is enough
            self.layers.append(layer)
        read = {"concat": widths[1:], "mean": widths[1:2], "last": widths[-1:]}[readout]
        self.classifier = Projection(sum(read) + widths[1] * skip, num_classes)
        if components:
            first = self._convs[0].fc = ComponentProjection(in_feats, widths[1], int(components))
            first.directions += 0 if directions is None else directions.detach()

    @classmethod
    def from_settings(cls, settings: NetworkSettings, sizes: Sizes) -> "DisenGCN":
        keywords = {*inspect.signature(DisenGCN).parameters, *inspect.signature(cls).parameters}
        return cls(
            sizes.features,
            sizes.outputs,
            settings.channels,
            settings.channel_width,
            settings.layers,
            num_relations=sizes.relations,
            **{name: value for name, value in asdict(settings).items() if name in keywords},
        )

    def forward(self, graph: Any, feat: Tensor, edge_weight: Any = None) -> Tensor:
        graph, feat = graph_first(graph, feat)
        first = graph[0] if isinstance(graph, list | tuple) and graph else graph
        self._convs[0]._warn_of_self_loops(checked_graph(first, feat))
        return super().forward(graph, feat, edge_weight)

    def edge_probabilities(
        self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return each edge's distribution over the first layer's channels: (edges, K), by id."""
        scaled = normalize_rows(feat, self.feature_norm)
        return self._convs[0].edge_probabilities(graph, scaled, edge_weight)

    def computation(self) -> Computation:
        layers = map(self._routing_step, range(len(self.layers)))
        steps = [row_by_row(self._prepare), row_by_row(self._project), *layers]
        own = [_PROJECTION] if self.skip or self.own_layers else []
        earlier_layers = [] if self.readout == "last" else range(_FIRST_LAYER, len(steps) - 1)
        return Computation(
            steps,
            also_read=[*own, *earlier_layers],
            read_out=self._logits,
            embedding_channels=self._convs[-1].num_channels,
            routing_input=lambda feat: self._in_channels(self._project(self._prepare(feat))),
        )

    @property
    def _convs(self) -> list[DisenConv]:
        return cast(list[DisenConv], list(self.layers))

    def _prepare(self, feat: Tensor) -> Tensor:
        return prepared(feat, self.feature_norm, self.input_dropout, self.training)

    def _project(self, feat: Tensor) -> Tensor:
        projected = self._convs[0]._channels(feat, self._convs[0].fc).flatten(1)
        return drop_rows(projected, self.node_dropout, self.training)

    def _in_channels(self, projected: Tensor) -> Tensor:
        return torch.unflatten(projected, 1, (self._convs[0].num_channels, -1))

    def _dropout(self, rows: Tensor) -> Tensor:
        return dropout(rows, self.dropout, self.training)

    def _routing_step(self, depth: int) -> Step:
        layer = self._convs[depth]

        def inputs(rows: Tensor) -> Tensor | Projected:
            return rows if depth else Projected(self._in_channels(rows))

        return Step(
            lambda graph, rows, weight: self._dropout(layer(graph, inputs(rows), weight)),
            edge_probabilities=lambda graph, rows, weight: layer.edge_probabilities(
                graph, inputs(rows), weight
            ),
            on_all_rows=lambda rows: layer._router(inputs(rows)),
        )

    def _logits(self, rows_by_step: Mapping[int, Tensor]) -> Tensor:
        own = rows_by_step.get(_PROJECTION)
        parts = [rows for step, rows in rows_by_step.items() if step >= _FIRST_LAYER]
        if self.readout == "mean":
            parts = self._mean_of_layers(parts, own)
        if own is not None and self.skip:
            parts = [self._dropout(own.relu()), *parts]
        hidden = (torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]) * self.readout_gain
        if len(rows_by_step) > 1 or not self.computation().also_read:
            logits: Tensor = self.classifier(hidden)
            return logits
        # One step's term of the sum: its rows meet their own part of the classifier's weights.
        depth, widths = min(rows_by_step) - _FIRST_LAYER, [each.out_feats for each in self._convs]
        start = widths[0] if self.skip and own is None else 0
        start += sum(widths[: max(depth, 0)]) if self.readout == "concat" else 0
        weight = self.classifier.weight[start : start + hidden.shape[1]]
        bias = self.classifier.bias if depth == len(widths) - 1 else None
        return nn.functional.linear(hidden, weight.T, bias)

    def _mean_of_layers(self, layers: list[Tensor], own: Tensor | None) -> list[Tensor]:
        """Return the layers' and the projection's share of the mean, as a list of one or none."""
        count = len(self.layers) + self.own_layers
        terms = [functools.reduce(_add_narrower, layers) / count] if layers else []
        if own is not None and self.own_layers:
            terms.append(self._dropout(self._own_channels(own) * (self.own_layers / count)))
        return [functools.reduce(torch.add, terms)] if terms else []

    def _own_channels(self, projected: Tensor) -> Tensor:
        """Return a node's projection on the scale of a layer's output."""
        return unit(self._in_channels(projected.relu())).flatten(1)


def _add_narrower(total: Tensor, rows: Tensor) -> Tensor:
    missing = total.shape[1] - rows.shape[1]
    return total + (nn.functional.pad(rows, (0, missing)) if missing else rows)
