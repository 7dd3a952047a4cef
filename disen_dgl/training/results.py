"""What ``fit`` returns."""

import statistics
from dataclasses import dataclass, field

from torch import nn

from disen_dgl.training.loop import Epoch
from disen_dgl.training.settings import Settings


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One seed's training.

    Attributes:
        model: In evaluation mode, with the weights of ``best_epoch``.
        valid, test: That model's value of the metric.
        scores: All of its test scores, by name.
    """

    seed: int
    model: nn.Module = field(repr=False)
    valid: float
    test: float
    scores: dict[str, float]
    best_epoch: int
    history: tuple[Epoch, ...] = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One or more runs. Scores are fractions, and means over the runs."""

    metric: str
    recipe: str
    backend: str | None  # the one that did the routing; None for a baseline
    settings: Settings
    runs: tuple[Run, ...]
    seconds: float

    @property
    def valid(self) -> float:
        return statistics.fmean(run.valid for run in self.runs)

    @property
    def test(self) -> float:
        return self.scores[self.metric]

    @property
    def test_std(self) -> float:
        """The sample standard deviation over runs; 0 for a single run."""
        return statistics.stdev(run.test for run in self.runs) if len(self.runs) > 1 else 0.0

    @property
    def scores(self) -> dict[str, float]:
        """All test scores, by name."""
        names = self.runs[0].scores
        return {name: statistics.fmean(run.scores[name] for run in self.runs) for name in names}

    @property
    def model(self) -> nn.Module:
        """The model of the run with the best validation score."""
        return self._best.model

    @property
    def history(self) -> tuple[Epoch, ...]:
        """The epochs of the run with the best validation score."""
        return self._best.history

    @property
    def _best(self) -> Run:
        return max(self.runs, key=lambda run: run.valid)

    def __repr__(self) -> str:
        return (
            f"Result({self.metric}: valid={self.valid:.4f}, test={self.test:.4f}, "
            f"runs={len(self.runs)}, recipe={self.recipe!r})"
        )
