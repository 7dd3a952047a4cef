"""Batches of nodes: the only way in which a task on nodes sees the graph."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.nn.graph_inputs import ShownLabels, with_inputs
from disen_dgl.nn.linear_path import Reduced
from disen_dgl.nn.network import Network, evaluating
from disen_dgl.nn.normalization import measuring_statistics
from disen_dgl.training.batching.graph_access import reads_edge_columns
from disen_dgl.training.batching.known_labels import FOLDS, Hiding, kept_labels
from disen_dgl.training.batching.local_access import LocalAccess


@dataclass(frozen=True, eq=False)
class Batch:
    """A network's inputs, which rows of its output count, and the targets of those rows alone."""

    graph: Graph | Sequence[Graph]
    features: Tensor | Reduced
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

    def teacher_outputs(self, network: Network, batch: Batch) -> Tensor:
        """Return all of a batch's outputs without dropout, for a network's next step."""
        with evaluating(network), measuring_statistics(network):
            return batch.all_outputs(network)


@dataclass(frozen=True, eq=False)
class _WholeInputs:
    features: Tensor | None
    summaries: Tensor | None
    shown: ShownLabels | None

    def edge_features(self) -> Tensor:
        assert self.features is not None
        return self.features

    def edge_summaries(self) -> Tensor:
        assert self.summaries is not None
        return self.summaries

    def labels(self) -> ShownLabels | None:
        return self.shown


class FullGraph(BatchSource):
    """The whole graph as one batch. ``targets`` are those of its training nodes."""

    def __init__(self, access: LocalAccess, targets: Tensor, hiding: Hiding) -> None:
        data, device, labels = access.data, access.device, hiding.labels
        weight = data.edge_weight if access.settings.edge_weights else None
        nodes = data.train_nodes.to(device)
        tables: tuple[Tensor | None, Tensor | None] = (None, None)
        if reads_edge_columns(access.settings, data.schema):
            tables = (access.edge_table.to(device), access.edge_summaries.to(device))
        self._inputs = _WholeInputs(
            *tables, None if labels is None else ShownLabels(nodes, labels.to(device))
        )
        self.batch = Batch(
            with_inputs(access.whole_graph, self._inputs),
            features := data.features.to(device),
            None if weight is None else weight.to(device),
            nodes,
            targets.to(device),
        )
        self._hiding, self._nodes = hiding, nodes
        self._features_for = functools.cache(partial(hiding.features, features))
        self._validated: Tensor | None = None

    def batches(self, seed: int, epoch: int) -> list[Batch]:
        """Where labels must be hidden, the epochs take the folds in turn."""
        whole, inputs, nodes = self.batch, self._inputs, self._nodes
        folds = self._hiding.folds(len(nodes), [seed, epoch // FOLDS])
        number = epoch % len(folds)
        hidden = folds[number].to(nodes.device)
        if inputs.shown:
            rest = kept_labels(len(nodes), [seed, epoch]).to(nodes.device)
            rest.index_fill_(0, hidden, False)
            inputs = replace(inputs, shown=ShownLabels(*(each[rest] for each in inputs.shown)))
        graph, features = with_inputs(whole.graph, inputs), self._features_for(number)
        return [Batch(graph, features, whole.edge_weight, nodes[hidden], whole.targets[hidden])]

    def outputs(self, network: Network, nodes: Tensor) -> Tensor:
        outputs = self.batch.all_outputs(network)
        return outputs[nodes.to(outputs.device)].cpu()

    def validation_outputs(self, network: Network, nodes: Tensor) -> Tensor:
        with measuring_statistics(network):
            self._validated = self.batch.all_outputs(network)
        return self._validated[nodes.to(self._validated.device)].cpu()

    def teacher_outputs(self, network: Network, batch: Batch) -> Tensor:
        # An epoch is one step, so the weights have not moved since they were validated.
        known, self._validated = self._validated, None
        hides = self._hiding.labels is not None or self._hiding.paths  # which validation does not
        return super().teacher_outputs(network, batch) if known is None or hides else known
