"""The one container for a graph and what is known of its nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError

UNLABELLED = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphData:
    """A cleaned graph with its features, labels and split. ``load`` returns one.

    Attributes:
        name: A benchmark's name, which also selects its recipe.
        graph: A DGL graph with each edge in both directions, and no repeats or self-loops.
        features: (nodes, features), float32, dense or sparse.
        labels: Class numbers of shape (nodes,), with -1 where there is none, or booleans
            of shape (nodes, classes) where a node may have several.
        class_names: One for each class.
        train_nodes, valid_nodes, test_nodes: The split, as node numbers.
        edge_weight: (edges,), scaled to a mean of 1, or None.
        adjacency_features: Whether the features are adjacency rows, for want of others.
        self_loops: How many nodes had a self-loop, now dropped.
        duplicates: How many rows repeated an earlier (source, target), now merged.
    """

    name: str
    graph: Graph
    features: Tensor
    labels: Tensor
    class_names: tuple[str, ...]
    train_nodes: Tensor
    valid_nodes: Tensor
    test_nodes: Tensor
    edge_weight: Tensor | None = None
    adjacency_features: bool = False
    self_loops: int = 0
    duplicates: int = 0

    def __post_init__(self) -> None:
        nodes = self.graph.num_nodes()
        for what, rows in (("features", self.features), ("labels", self.labels)):
            if len(rows) != nodes:
                raise InputError(f"{self.name} has {nodes} nodes, but {what} for {len(rows)}.")
        self._check_split()

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def multilabel(self) -> bool:
        return self.labels.dim() == 2

    def __repr__(self) -> str:
        return (
            f"GraphData({self.name!r}, nodes={self.graph.num_nodes()}, "
            f"features={self.num_features}, classes={self.num_classes})"
        )

    def _check_split(self) -> None:
        parts = (self.train_nodes, self.valid_nodes, self.test_nodes)
        if any(part.dtype != torch.int64 or part.dim() != 1 for part in parts):
            raise InputError("A split lists node numbers as int64; for a mask use nonzero().")
        used, counts = torch.cat(parts).unique(return_counts=True)
        faults = {
            "is not in the graph": (used < 0) | (used >= len(self.labels)),
            "is listed twice: training, validation and test nodes must not overlap": counts > 1,
            "has no label": torch.isin(used, (self.labels == UNLABELLED).nonzero()[:, 0]),
        }
        for fault, found in faults.items():
            if found.any():
                raise InputError(f"Node {used[found][0]} of the split of {self.name} {fault}.")
