"""The DisenGCN network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError, check_choice, check_counts, check_rates
from disen_dgl.nn.conv import DisenConv
from disen_dgl.nn.features import FEATURE_NORMS, Projection, dropout, normalize_rows

PROJECTIONS = ("first", "every")
READOUTS = ("last", "concat")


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
        readout: Classify from the ``"last"`` layer, or from all of them (``"concat"``).
        dropout: The rate after each layer.
        input_dropout: The rate on the input features.
        feature_norm: Scale each input row to length 1 in ``"l1"`` or ``"l2"``, or ``"none"``.
        iterations, tau, backend: As for :func:`route`.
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
        dropout: float = 0.5,
        input_dropout: float = 0.0,
        feature_norm: str = "none",
        iterations: int = 7,
        tau: float = 1.0,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        check_counts(num_classes=num_classes, num_channels=num_channels)
        check_counts(channel_feats=channel_feats, num_layers=num_layers)
        check_counts(0, channel_decrease=channel_decrease)
        check_rates(dropout=dropout, input_dropout=input_dropout)
        check_choice("projection", projection, PROJECTIONS)
        check_choice("readout", readout, READOUTS)
        check_choice("feature_norm", feature_norm, FEATURE_NORMS)
        if channel_decrease and projection == "first":
            raise InputError("channel_decrease needs weights in each layer: projection='every'.")
        self.readout, self.dropout, self.input_dropout = readout, dropout, input_dropout
        self.feature_norm = feature_norm

        self.layers = nn.ModuleList()
        widths = [in_feats]
        for depth in range(num_layers):
            channels = max(num_channels - depth * channel_decrease, 1)
            widths.append(channels * channel_feats)
            weight = depth == 0 or projection == "every"
            layer = DisenConv(
                widths[-2], widths[-1], channels, iterations, tau, weight=weight, backend=backend
            )
            layer._warns_of_self_loops = depth == 0  # once for the network is enough
            self.layers.append(layer)
        self.classifier = Projection(
            sum(widths[1:]) if readout == "concat" else widths[-1], num_classes
        )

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
        graphs = self._per_layer(graph, "blocks")
        weights = self._per_layer(edge_weight, "edge weight tensors")
        hidden = dropout(normalize_rows(feat, self.feature_norm), self.input_dropout, self.training)
        outputs = []
        for layer, layer_graph, weight in zip(self.layers, graphs, weights, strict=True):
            hidden = dropout(layer(layer_graph, hidden, weight), self.dropout, self.training)
            if self.readout == "concat":
                outputs.append(hidden)
        if outputs:
            hidden = torch.cat([output[: len(hidden)] for output in outputs], dim=1)
        logits: Tensor = self.classifier(hidden)
        return logits

    def _per_layer(self, value: object, what: str) -> Sequence[object]:
        if not isinstance(value, list | tuple):
            return [value] * len(self.layers)
        if len(value) != len(self.layers):
            raise InputError(f"The network has {len(self.layers)} layers, but {len(value)} {what}.")
        return value
