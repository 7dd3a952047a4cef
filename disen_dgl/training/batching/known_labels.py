"""The labels that a network is shown as inputs, and how a node is kept from seeing its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from disen_dgl.nn.graph_inputs import ShownLabels
from disen_dgl.nn.linear_path import LinearPath, Reduced
from disen_dgl.nn.registry import traits_of
from disen_dgl.routing.memory import to_device
from disen_dgl.training.settings.groups import Settings

FOLDS = 4  # of the labelled nodes. One is hidden while it is learned or predicted
_STEPS_WITHOUT, _MOST_DROPPED = 0.05, 0.3


def shows_labels(settings: Settings) -> bool:
    return settings.known_labels and "known_labels" in traits_of(settings.model).settings


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """``rows`` has each of a graph's nodes' row in ``values``, or -1 if it has none to show."""

    rows: Tensor
    values: Tensor

    @classmethod
    def of(cls, count: int, nodes: Tensor, values: Tensor) -> "KnownLabels":
        """Return those of a graph of ``count`` nodes."""
        rows = torch.full((count,), -1, dtype=torch.int32)
        return cls(rows.index_copy_(0, nodes, torch.arange(len(nodes), dtype=torch.int32)), values)

    def has(self, nodes: Tensor) -> Tensor:
        return self.rows[nodes] >= 0

    def without(self, nodes: Tensor) -> "KnownLabels":
        return KnownLabels(self.rows.index_fill(0, nodes, -1), self.values)

    def among(self, nodes: Tensor, device: torch.device) -> ShownLabels:
        """Return the labels of some nodes, which are then known by their places among those."""
        rows = self.rows[nodes.cpu()]
        places = (rows >= 0).nonzero()[:, 0]
        return ShownLabels(to_device(places, device), to_device(self.values[rows[places]], device))


def kept_labels(count: int, key: Sequence[int]) -> Tensor:
    """Return which of ``count`` labels a step may show: most of them, but now and then none.

    So a network does not come to depend on how many it is given, nor on being given any.
    """
    random = np.random.default_rng([*key, 1])
    dropped = 1 if random.random() < _STEPS_WITHOUT else _MOST_DROPPED * random.random()
    return torch.from_numpy(random.random(count) >= dropped)


def drawn_folds(count: int, key: Sequence[int], folds: int = FOLDS) -> list[Tensor]:
    """Return the places of ``count`` nodes in random folds, of which none is empty."""
    order = torch.from_numpy(np.random.default_rng(key).permutation(count))
    return [*order.tensor_split(min(folds, count))]


@dataclass(frozen=True, eq=False)
class Hiding:
    """What knows the training labels, and so must not know those that a step learns.

    Attributes:
        labels: A row for each training node, if they are shown to the network.
        paths: If it has a linear path, one that was fitted without each of the ``fixed_folds``.
    """

    labels: Tensor | None = None
    paths: Sequence[LinearPath] = ()
    fixed_folds: Sequence[Tensor] = ()

    def folds(self, count: int, key: Sequence[int]) -> Sequence[Tensor]:
        """Return the parts of ``count`` training nodes that are learned in separate steps."""
        if self.paths:
            return self.fixed_folds
        return [torch.arange(count)] if self.labels is None else drawn_folds(count, key)

    def features(self, features: Tensor, fold: int) -> Tensor | Reduced:
        """Return features as the network is to take them in a step on a fold."""
        return Reduced(self.paths[fold].to(features.device)(features)) if self.paths else features
