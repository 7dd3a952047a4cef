"""What ``compare`` asks of each kind of task: its models, and their scores on one split."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from disen_dgl.training.task import Task

RESAMPLES = 40
MOST_RESAMPLED = 5000
LEAVES = (6, 31)  # the sizes of tree that are tried


class Outcome(NamedTuple):
    """``resampled`` has the test scores on bootstrap samples, which all models share."""

    valid: float
    test: float
    resampled: list[float]


@dataclass(frozen=True, eq=False)
class ComparedSplit(ABC):
    """One split of a graph.

    Attributes:
        number: Its place among the splits, which seeds the bootstrap.
        unit: What is tested on, in the plural.
        networks: Those that are usually compared: ours, ours without routing, and others.
        without_routing: What the second has in place of routing, in words.
        baselines: The models that are no networks.
        blends: Whether ``train`` makes a blend, which is then compared as ``default``.
    """

    task: Task
    metric: str
    number: int

    unit: ClassVar[str]
    networks: ClassVar[tuple[str, ...]]
    without_routing: ClassVar[str]
    baselines: ClassVar[tuple[str, ...]]
    blends: ClassVar[bool] = False

    @abstractmethod
    def of_model(self, model: Any, device: torch.device) -> Outcome:
        """Score a trained network."""

    @abstractmethod
    def of_baseline(self, name: str, seed: int) -> Outcome:
        """Score a baseline, with those of its settings that validate best."""


def grown(kind: Any, train: Any, valid: Any, grow: dict[str, int]) -> Any:
    """Return trees that grew until the validation nodes' loss stopped falling."""
    smallest_leaf = int(np.clip(len(train[0]) // 50, 2, 20))
    trees = kind(
        max_iter=500, early_stopping=True, l2_regularization=1.0, max_features=0.3,
        min_samples_leaf=smallest_leaf, max_bins=63, **grow,
    )  # fmt: skip
    return trees.fit(train[0], train[1].numpy(), X_val=valid[0], y_val=valid[1].numpy())
