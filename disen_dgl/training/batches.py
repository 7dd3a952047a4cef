"""Batches: the only way in which training and evaluation see the data."""

from dataclasses import dataclass, replace

from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.data.container import GraphData
from disen_dgl.training.settings import Settings


@dataclass(frozen=True, eq=False)
class Batch:
    """A model's inputs, which rows of its output count, and the labels of those rows alone."""

    graph: Graph
    features: Tensor
    edge_weight: Tensor | None
    rows: Tensor
    labels: Tensor

    def all_logits(self, model: nn.Module) -> Tensor:
        logits: Tensor = model(self.graph, self.features, self.edge_weight)
        return logits

    def logits(self, model: nn.Module) -> Tensor:
        return self.all_logits(model)[self.rows]


def full_graph_batches(data: GraphData, settings: Settings) -> tuple[Batch, Batch, Batch]:
    """The whole graph as one batch: for training, for validation and for the test.

    With too few labels for validation nodes, the training nodes serve.
    """
    weight = data.edge_weight if settings.edge_weights else None
    train = Batch(
        data.graph, data.features, weight, data.train_nodes, data.labels[data.train_nodes]
    )
    valid, test = (
        replace(train, rows=rows, labels=data.labels[rows])
        for rows in (
            data.valid_nodes if len(data.valid_nodes) else data.train_nodes,
            data.test_nodes,
        )
    )
    return train, valid, test
