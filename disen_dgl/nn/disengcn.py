"""The DisenGCN network."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError, check_choice, check_counts, check_rates
from disen_dgl.nn.conv import DisenConv
from disen_dgl.nn.features import FEATURE_NORMS, Projection, dropout, first_rows, normalize_rows
from disen_dgl.nn.steps import Step, row_by_row
from disen_dgl.routing.checks import checked_graph
from disen_dgl.routing.dgl_ops import unit

PROJECTIONS = ("first", "every")
READOUTS = ("last", "concat", "mean")


class DisenGCN(nn.Module):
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
        num_relations: As for :class:`DisenConv`.
        unit_output: If not, each layer's last iteration leaves its sums unscaled, as in the
            authors' code. That iteration runs in DGL's operators.
        own_layers: In the ``"mean"``, a node's own channels before any routing count as this
            many layers.
        readout_gain: Multiplies what the classifier reads. Its weights can then stay smaller,
            so weight decay holds them back less than it does the projection's.
    """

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
    ) -> None:
        super().__init__()
        check_counts(num_classes=num_classes, num_channels=num_channels)
        check_counts(channel_feats=channel_feats, num_layers=num_layers)
        check_counts(0, channel_decrease=channel_decrease, own_layers=own_layers)
        check_rates(dropout=dropout, input_dropout=input_dropout)
        check_choice("projection", projection, PROJECTIONS)
        check_choice("readout", readout, READOUTS)
        check_choice("feature_norm", feature_norm, FEATURE_NORMS)
        if not 0 < readout_gain < math.inf:
            raise InputError(f"readout_gain must be above 0, not {readout_gain!r}.")
        if channel_decrease and projection == "first":
            raise InputError("channel_decrease needs weights in each layer: projection='every'.")
        self.readout, self.dropout, self.input_dropout = readout, dropout, input_dropout
        self.feature_norm, self.skip = feature_norm, skip
        self.own_layers = own_layers if readout == "mean" else 0
        self.readout_gain = readout_gain

        self.layers = nn.ModuleList()
        widths = [in_feats]
        for depth in range(num_layers):
            channels = max(num_channels - depth * channel_decrease, 1)
            widths.append(channels * channel_feats)
            weight = depth == 0 or projection == "every"
            layer = DisenConv(
                widths[-2],
                widths[-1],
                channels,
                iterations,
                tau,
                weight=weight,
                backend=backend,
                num_relations=num_relations,
            )
            layer._warns_of_self_loops = depth == 0  # once for the network is enough
            layer._unit_output = unit_output
            self.layers.append(layer)
        read = {"concat": widths[1:], "mean": widths[1:2], "last": widths[-1:]}[readout]
        self.classifier = Projection(sum(read) + widths[1] * skip, num_classes)

    def forward(
        self,
        graph: Graph | Sequence[Graph],
        feat: Tensor,
        edge_weight: Tensor | Sequence[Tensor] | None = None,
    ) -> Tensor:
        """Classify a graph's nodes, or the last block's destination nodes.

        Args:
            graph: A DGL graph, or one block for each layer.
            feat: Dense or sparse, of shape (nodes, in_feats); for blocks, the first one's sources.
            edge_weight: Of shape (edges,); for blocks, one such tensor for each.

        Returns:
            Logits of shape (nodes, num_classes).
        """
        own, inputs = self._rows(graph, feat, edge_weight)
        if self.readout == "mean":
            inputs = [_sum(inputs) / (len(inputs) + self.own_layers)]
        if own is not None and self.own_layers:
            unrouted = dropout(self._own_part(own), self.dropout, self.training)
            inputs = [inputs[0] + unrouted]
        if own is not None and self.skip:
            inputs = [dropout(own.relu(), self.dropout, self.training), *inputs]
        hidden = inputs[-1]
        if len(inputs) > 1:
            hidden = torch.cat([each[: len(hidden)] for each in inputs], dim=1)
        logits: Tensor = self.classifier(hidden * self.readout_gain)
        return logits

    def embed(
        self,
        graph: Graph | Sequence[Graph],
        feat: Tensor,
        edge_weight: Tensor | Sequence[Tensor] | None = None,
    ) -> Tensor:
        """The last layer's channels, of shape (nodes, K, d), for the arguments of ``forward``."""
        last = self._rows(graph, feat, edge_weight)[1][-1]
        return torch.unflatten(last, 1, (self._convs[-1].num_channels, -1))

    def edge_probabilities(
        self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Each edge's distribution over the first layer's channels: (edges, K), by edge id."""
        scaled = normalize_rows(feat, self.feature_norm)
        return self._convs[0].edge_probabilities(graph, scaled, edge_weight)

    @property
    def _convs(self) -> list[DisenConv]:
        return cast(list[DisenConv], list(self.layers))

    def _projected(self, feat: Tensor) -> Tensor:
        """The first layer's channels, before its ReLU and normalisation: (nodes, K, d)."""
        inputs = dropout(normalize_rows(feat, self.feature_norm), self.input_dropout, self.training)
        return self._convs[0]._channels(inputs, self._convs[0].fc, 0)

    def _layer_probabilities(
        self, depth: int, block: Graph, rows: Tensor, weight: Tensor | None
    ) -> Tensor:
        """From the rows that the steps before that layer's give."""
        layer = self._convs[depth]
        if depth:
            return layer.edge_probabilities(block, rows, weight)
        return layer._probabilities(block, rows.unflatten(1, (layer.num_channels, -1)), weight)

    def _steps(self, embedding: bool = False) -> list[Step]:
        """For the logits, or for what ``embed`` gives."""
        first, *others = self._convs
        channels = (first.num_channels, -1)

        def project(feat: Tensor) -> Tensor:
            return self._projected(feat).flatten(1)

        def route(block: Graph, z: Tensor, weight: Tensor | None) -> Tensor:
            return first._route(block, z.unflatten(1, channels), weight).flatten(1)

        outputs: list[Any] = [None] * (1 + len(self.layers))
        if embedding:
            outputs[-1] = partial(torch.unflatten, dim=1, sizes=(self._convs[-1].num_channels, -1))
        else:
            for step, weight in self._classifier_weights().items():
                bias = self.classifier.bias if step == len(self.layers) else None
                outputs[step] = partial(nn.functional.linear, weight=weight.T, bias=bias)
            outputs[0] = self._own_logits if self.skip or self.own_layers else None
        hops_in_order: list[Any] = [route, *others]
        applied = zip(hops_in_order, outputs[1:], strict=True)
        return [row_by_row(project, outputs[0]), *(Step(each, True, out) for each, out in applied)]

    def _own_part(self, own: Tensor) -> Tensor:
        """What the first projection adds to the mean of the layers."""
        channels = unit(own.relu().unflatten(1, (self._convs[0].num_channels, -1))).flatten(1)
        return channels * (self.own_layers / (len(self.layers) + self.own_layers))

    def _own_logits(self, own: Tensor) -> Tensor:
        parts = [own.relu()] * self.skip + ([self._own_part(own)] if self.own_layers else [])
        rows = torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]
        return rows @ (self.classifier.weight[: rows.shape[1]] * self.readout_gain)

    def _classifier_weights(self) -> dict[int, Tensor]:
        """By the layer whose rows they multiply, counted from 1."""
        widths, depth = [each.out_feats for each in self._convs], len(self.layers)
        weight = self.classifier.weight[widths[0] * self.skip :] * self.readout_gain
        if self.readout == "concat":
            return dict(enumerate(weight.split(widths), 1))
        if self.readout == "mean":
            weight = weight / (depth + self.own_layers)
            return {step: weight[:width] for step, width in enumerate(widths, 1)}
        return {depth: weight}

    def _rows(
        self, graph: object, feat: Tensor, edge_weight: object
    ) -> tuple[Tensor | None, list[Tensor]]:
        """What the classifier reads: maybe the first projection, and the layers' outputs."""
        graphs = self._per_layer(graph, "blocks")
        weights = self._per_layer(edge_weight, "edge weight tensors")
        inputs = dropout(normalize_rows(feat, self.feature_norm), self.input_dropout, self.training)
        hidden, own = inputs, None
        outputs: list[Tensor] = []
        for layer, layer_graph, weight in zip(self._convs, graphs, weights, strict=True):
            if (self.skip or self.own_layers) and not outputs:  # so as to project only once
                layer_graph = checked_graph(layer_graph)
                z = cast(Tensor, layer._project(layer_graph, hidden))
                own, hidden = z.flatten(1), layer._route(layer_graph, z, weight).flatten(1)
                wanted = checked_graph(graphs[-1]).num_dst_nodes()
                if wanted < len(own):  # a slice's gradient would be as large as all of z
                    own = layer._channels(first_rows(inputs, wanted), layer.fc, 0).flatten(1)
            else:
                hidden = layer(layer_graph, hidden, weight)
            hidden = dropout(hidden, self.dropout, self.training)
            outputs = [*outputs, hidden] if self.readout != "last" else [hidden]
        return own, outputs

    def _per_layer(self, value: object, what: str) -> Sequence[Any]:
        if not isinstance(value, list | tuple):
            return [value] * len(self.layers)
        if len(value) != len(self.layers):
            raise InputError(f"The network has {len(self.layers)} layers, but {len(value)} {what}.")
        return value


def _sum(layers: list[Tensor]) -> Tensor:
    nodes, width = len(layers[-1]), layers[0].shape[1]
    total = layers[0][:nodes]
    for rows in layers[1:]:
        missing = width - rows.shape[1]
        total = total + (nn.functional.pad(rows[:nodes], (0, missing)) if missing else rows[:nodes])
    return total
