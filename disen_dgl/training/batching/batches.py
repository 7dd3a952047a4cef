"""Batches: the only way in which training and evaluation see the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.data.container import GraphData
from disen_dgl.nn.registry import Network
from disen_dgl.training.devices import graph_on
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.link_likelihood import Links


@dataclass(frozen=True, eq=False)
class Batch:
    """A model's inputs, which rows of its output count, and the labels of those rows alone."""

    graph: Graph | Sequence[Graph]
    features: Tensor
    edge_weight: Tensor | Sequence[Tensor | None] | None
    rows: Tensor | slice
    labels: Tensor
    links: Links | None = None
    share: float = 1.0  # its loss's weight, where processes' batches differ in size
    ramp: float = 1.0  # how much of the consistency loss applies yet

    def all_logits(self, model: nn.Module) -> Tensor:
        logits: Tensor = model(self.graph, self.features, self.edge_weight)
        return logits


class Feed(Protocol):
    def batches(self, seed: int, epoch: int) -> Iterable[Batch]:
        """An epoch's, of the training nodes."""

    def logits(self, model: Network, nodes: Tensor) -> Tensor:
        """Exact ones, on the CPU."""


class FullGraph:
    """The whole graph as one batch."""

    def __init__(self, data: GraphData, settings: Settings, device: torch.device) -> None:
        weight = data.edge_weight if settings.edge_weights else None
        self._batch = Batch(
            graph_on(device, data.graph),
            data.features.to(device),
            None if weight is None else weight.to(device),
            data.train_nodes.to(device),
            data.labels[data.train_nodes].to(device),
        )

    def batches(self, seed: int, epoch: int) -> list[Batch]:
        return [self._batch]

    def logits(self, model: Network, nodes: Tensor) -> Tensor:
        logits = self._batch.all_logits(model)
        return logits[nodes.to(logits.device)].cpu()
