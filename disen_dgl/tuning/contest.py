"""What ``compare`` asks of each kind of task: its contestants, and their scores on one split."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch

from disen_dgl.training.results import Run
from disen_dgl.training.tasks.task import Task

RESAMPLES, MOST_RESAMPLED = 40, 5000


class Outcome(NamedTuple):
    """``resampled`` has the test scores on bootstrap samples, which all models share."""

    valid: float
    test: float
    resampled: list[float]


@dataclass(frozen=True, eq=False)
class Contest(ABC):
    """One split of a graph.

    Attributes:
        number: Its place among the splits, which seeds the bootstrap.
        unit: What is tested on, in the plural.
        networks: Those that are usually compared: ours, ours without routing, and others.
        without_routing: What the second has in place of routing, in words.
        baselines: The models that are no networks.
    """

    task: Task
    metric: str
    number: int

    unit: ClassVar[str]
    networks: ClassVar[tuple[str, ...]]
    without_routing: ClassVar[str]
    baselines: ClassVar[tuple[str, ...]]

    @abstractmethod
    def of_run(self, run: Run, device: torch.device) -> Outcome:
        """Score a trained network."""

    @abstractmethod
    def of_baseline(self, name: str, seed: int) -> Outcome:
        """Score a baseline, with those of its settings that validate best."""
