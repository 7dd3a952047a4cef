"""What every task is. The loop, saving, tuning and the command ask it, and never branch on it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

from disen_dgl.data.features.schema import Schema
from disen_dgl.data.partitions import Data
from disen_dgl.training import loop
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.settings.groups import Settings


@dataclass(frozen=True)
class Target:
    """What a saved model keeps of its task, to turn the network's outputs into predictions.

    Attributes:
        task: The task's name.
        outputs: The width of the network's output.
        details: Anything else that the task needs, as values that JSON can hold.
    """

    task: str
    outputs: int
    classes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


class TestScores(NamedTuple):
    """The scores by name, each class's recall, and the metric of a constant prediction."""

    scores: dict[str, float]
    recall: dict[str, float]
    baseline: float | None


class OwnBatches(NamedTuple):
    """The batches of a task that needs no neighbourhoods: how many an epoch has, and how large."""

    per_epoch: int
    nodes: int


class Objective(loop.Objective, Protocol):
    def finish(self, network: Any) -> tuple[Target, TestScores]:
        """Calibrate a trained network, and then score it. Nothing else may see the test set."""


class Task(ABC):
    """One kind of target, on one graph.

    Attributes:
        name: What a saved model knows it by.
        keyword: The value of the setting ``task`` that asks for it. Tasks may share one.
        uses_labels: The value that the setting ``labels`` has.
        recipe: The recipe that it takes unless another is named, or None for the graph's own.
        family: That of the networks that it trains, as their traits have it.
        default_model: The one of them that the recipe ``default`` takes.
        companion: The keyword of a task whose model names this one's reasons. It is trained too,
            if it suits the graph.
        ignored_settings: Those without any effect on it. Giving one gets a warning.
        unscored_settings: Those that shape the model but not its score, and so are not tuned.
        plain_metric: If the metric depends on the split, one that every split has.
    """

    name: ClassVar[str]
    keyword: ClassVar[str]
    uses_labels: ClassVar[bool] = True
    recipe: ClassVar[str | None] = None
    family: ClassVar[str] = "nodes"
    default_model: ClassVar[str]
    companion: ClassVar[str | None] = None
    ignored_settings: ClassVar[tuple[str, ...]] = ()
    unscored_settings: ClassVar[tuple[str, ...]] = ()
    plain_metric: ClassVar[str] = "auto"

    def __init__(self, data: Data) -> None:
        self.data = data

    @classmethod
    def suits(cls, data: Data) -> bool:
        """Return whether the graph has this kind of target."""
        return True

    def check(self, overrides: Mapping[str, Any]) -> None:  # noqa: B027  (most need no check)
        """Refuse a graph that cannot be learned from, with the settings that the user gave."""

    @property
    def schema(self) -> Schema:
        """The rules by which its model reads a graph."""
        return self.data.schema

    @property
    def training_graph(self) -> Data:
        """The graph that training may see."""
        return self.data

    @property
    def validates(self) -> bool:
        """Whether it has nodes or links to validate on that it does not train on."""
        return True

    @property
    def own_batches(self) -> OwnBatches | None:
        return None

    def prepare(self, network: Any, access: GraphAccess) -> None:  # noqa: B027
        """Give an untrained network what it keeps of the graph."""

    def second_try(self, valid: float | None) -> Data | None:
        """Return another form of the graph that is worth training on, after this score."""
        return None

    def leave_test_unscored(self) -> None:  # noqa: B027  (test nodes are taken from the graph)
        """Make ``finish`` skip the test, for tuning."""

    @property
    @abstractmethod
    def target(self) -> Target: ...

    @abstractmethod
    def default_settings(
        self, model: str, given: Mapping[str, Any], shared: bool
    ) -> list[dict[str, Any]]:
        """Return the recipe ``default`` for a network: candidates, of which validation picks one.

        Args:
            given: The user's own settings, which will override these.
            shared: Whether several processes will share the work.
        """

    @abstractmethod
    def metric(self, settings: Settings) -> str:
        """Return the name of the score that is validated. Larger is better."""

    @abstractmethod
    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> Objective:
        """Return the objective for a run's seed, or without a seed one that will only finish."""

    @classmethod
    def listed_scores(cls, metric: str, scores: dict[str, float]) -> dict[str, float]:
        """Return the test scores that ``disen train`` prints a line for."""
        return scores

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        """Return the lines that ``disen train`` prints under the scores."""
        return []

    @classmethod
    def findings_in_words(cls, target: Target) -> list[str]:
        """Return further lines, on what a trained model's target holds."""
        return []
