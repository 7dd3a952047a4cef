"""Batches of nodes: the only way in which a task on nodes sees the graph."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.data.container import GraphData
from disen_dgl.nn.network import Network, evaluating
from disen_dgl.nn.normalization import measuring_statistics
from disen_dgl.training.devices import graph_on
from disen_dgl.training.settings.groups import Settings


@dataclass(frozen=True, eq=False)
class Batch:
    """A network's inputs, which rows of its output count, and the targets of those rows alone."""

    graph: Graph | Sequence[Graph]
    features: Tensor
    edge_weight: Tensor | Sequence[Tensor | None] | None
    rows: Tensor | slice
    targets: Tensor
    share: float = 1.0  # its loss's weight, where processes' batches differ in size

    def all_outputs(self, network: nn.Module) -> Tensor:
        outputs: Tensor = network(self.graph, self.features, self.edge_weight)
        return outputs


class BatchSource(ABC):
    @abstractmethod
    def batches(self, seed: int, epoch: int) -> Iterable[Batch]:
        """Return an epoch's batches of the training nodes."""

    @abstractmethod
    def outputs(self, network: Network, nodes: Tensor) -> Tensor:
        """Return the network's exact outputs for any nodes, on the CPU."""

    @abstractmethod
    def validation_outputs(self, network: Network, nodes: Tensor) -> Tensor:
        """Return the same, having measured the statistics of its batch normalisation."""

    def calm_outputs(self, network: Network, batch: Batch) -> Tensor:
        """Return all of a batch's outputs without dropout, for a network's next step."""
        with evaluating(network), measuring_statistics(network):
            return batch.all_outputs(network)


class FullGraph(BatchSource):
    """The whole graph as one batch. ``targets`` are those of its training nodes."""

    def __init__(
        self, data: GraphData, targets: Tensor, settings: Settings, device: torch.device
    ) -> None:
        weight = data.edge_weight if settings.edge_weights else None
        self._batch = Batch(
            graph_on(device, data.graph),
            data.features.to(device),
            None if weight is None else weight.to(device),
            data.train_nodes.to(device),
            targets.to(device),
        )
        self._validated: Tensor | None = None

    def batches(self, seed: int, epoch: int) -> list[Batch]:
        return [self._batch]

    def outputs(self, network: Network, nodes: Tensor) -> Tensor:
        outputs = self._batch.all_outputs(network)
        return outputs[nodes.to(outputs.device)].cpu()

    def validation_outputs(self, network: Network, nodes: Tensor) -> Tensor:
        with measuring_statistics(network):
            self._validated = self._batch.all_outputs(network)
        return self._validated[nodes.to(self._validated.device)].cpu()

    def calm_outputs(self, network: Network, batch: Batch) -> Tensor:
        # An epoch is one step, so the weights have not moved since they were validated.
        known, self._validated = self._validated, None
        return super().calm_outputs(network, batch) if known is None else known
