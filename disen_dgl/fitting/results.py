"""What ``fit`` returns."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from disen_dgl.displayed import Displayed
from disen_dgl.training.loop import Epoch
from disen_dgl.training.settings.groups import Settings, additions


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One seed's training.

    Attributes:
        model: In evaluation mode, with the weights of ``best_epoch``.
        valid, test: That model's value of the metric, or None without such nodes.
        scores: All of its test scores, by name.
        recall: The share of each class's test nodes that it finds.
        baseline: The metric's test value for a constant: the commonest class, or the mean.
    """

    seed: int
    model: Any = field(repr=False)
    valid: float | None
    test: float | None
    scores: dict[str, float]
    recall: dict[str, float]
    baseline: float | None
    best_epoch: int
    history: tuple[Epoch, ...] = field(repr=False)


class Candidate(NamedTuple):
    """Settings that the first seed tried, and their best validation score."""

    settings: Settings
    valid: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Displayed):
    """One or more runs. Scores are fractions, and means over the runs."""

    metric: str
    recipe: str
    backend: str | None  # the one that did the routing; None for a baseline
    settings: Settings
    runs: tuple[Run, ...]
    seconds: float
    candidates: tuple[Candidate, ...] = ()

    @property
    def additions(self) -> list[str]:
        """What the recipe adds to the method as published."""
        return additions(self.settings)

    @property
    def valid(self) -> float | None:
        values = [run.valid for run in self.runs if run.valid is not None]
        return statistics.fmean(values) if values else None

    @property
    def test(self) -> float | None:
        return self.scores.get(self.metric)

    @property
    def test_std(self) -> float:
        """The sample standard deviation over runs; 0 for a single run."""
        values = [run.test for run in self.runs if run.test is not None]
        return statistics.stdev(values) if len(values) > 1 else 0.0

    @property
    def scores(self) -> dict[str, float]:
        """The test scores that every run has, by name."""
        means = _means([run.scores for run in self.runs])
        shared = set.intersection(*({*run.scores} for run in self.runs if run.scores), {*means})
        return {name: score for name, score in means.items() if name in shared}

    @property
    def recall(self) -> dict[str, float]:
        """By class, on the test nodes."""
        return _means([run.recall for run in self.runs])

    @property
    def baseline(self) -> float | None:
        """The metric's test value for a constant: the commonest class, or the mean."""
        values = [run.baseline for run in self.runs if run.baseline is not None]
        return statistics.mean(values) if values else None

    @property
    def model(self) -> Any:
        """The model of the run with the best validation score."""
        return best_run(self.runs).model

    @property
    def history(self) -> tuple[Epoch, ...]:
        """The epochs of the run with the best validation score."""
        return best_run(self.runs).history

    def __repr__(self) -> str:
        valid, test = (None if each is None else round(each, 4) for each in (self.valid, self.test))
        return f"Result({self.metric}: {valid=}, {test=}, runs={len(self.runs)})"


def best_run(runs: Sequence[Run]) -> Run:
    return max(runs, key=lambda run: run.valid or 0)


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    """Return each name's mean over the rows that have it: a fold may lack a class."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: statistics.fmean(row[name] for row in rows if name in row) for name in names}
