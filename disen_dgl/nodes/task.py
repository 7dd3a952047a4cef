"""What tasks with a target on each node share: their batches, validation and test."""

import copy
import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import pandas as pd
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.snapshots import as_of
from disen_dgl.errors import check_choice
from disen_dgl.factors.found import link_loss
from disen_dgl.nn.linear_path import LinearPath
from disen_dgl.nn.network import Network, evaluating
from disen_dgl.nodes import defaults
from disen_dgl.nodes.ridge import LinearPaths, fit_linear_paths
from disen_dgl.training.batching.batches import Batch, BatchSource, FullGraph
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.batching.known_labels import Hiding, drawn_folds, shows_labels
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.partitioned_access import access_to
from disen_dgl.training.batching.sampled import SampledBatches
from disen_dgl.training.loop import Validation
from disen_dgl.training.settings.groups import CLASS_SETTINGS, Settings
from disen_dgl.training.task import Target, Task, TestScores

Score: TypeAlias = Callable[[Tensor, Tensor], float]  # from outputs and targets

_Self = TypeVar("_Self", bound="NodeTask")
_LEAST_VARIANCE = 1e-6
_LINKS_FOR_EACH_NODE = 8  # for the link loss, in a sampled batch


class NodeTask(Task):
    """A task that predicts something of each node. It needs a loss, scores and predictions.

    Attributes:
        usual_scores: The names of the scores that are reported. The first is the usual metric.
        reading: What ``load`` must be told, to read its targets.
    """

    default_model = "residual"
    usual_scores: ClassVar[tuple[str, ...]]
    ignored_settings: ClassVar[tuple[str, ...]] = CLASS_SETTINGS
    reading: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def aligned(cls, data: GraphData, target: Target) -> GraphData:
        """Return the graph with its labels in a trained model's terms."""
        return data

    def with_target(self: _Self, target: Target) -> _Self:
        """Return the task as a trained model has it."""
        trained = copy.copy(self)
        vars(trained)["target"] = target
        return trained

    def targets(self, nodes: Tensor) -> Tensor:
        """Return what the network is to learn of these nodes."""
        return self.data.labels[nodes]

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor, settings: Settings) -> Tensor:
        """Return the mean loss of some nodes."""

    @abstractmethod
    def scores(self) -> dict[str, Score]:
        """Return every score that can be the metric, by name."""

    @classmethod
    @abstractmethod
    def predictions(cls, outputs: Tensor, target: Target, probabilities: bool) -> dict[str, Any]:
        """Return the columns of ``predict``'s table, from the network's outputs."""

    def default_settings(
        self, model: str, given: Mapping[str, Any], shared: bool
    ) -> list[dict[str, Any]]:
        return defaults.default_settings(self, model, given, shared)

    def suggested_settings(self) -> dict[str, Any]:
        """Return what the recipe ``default`` takes from the training targets."""
        return {}

    def loss_scale(self) -> float:
        """Return about how large the loss is without any features. Weight decay is scaled by it."""
        return 1.0

    def starting_outputs(self) -> Tensor | None:
        """Return the outputs from which an untrained network best starts, if not from zero."""
        return None

    def consistency_loss(self, noisy: Tensor, teacher: Tensor, settings: Settings) -> Tensor:
        """Return how far the outputs under dropout are from those without."""
        return nn.functional.mse_loss(noisy, teacher)

    def surprise(self, outputs: Tensor, values: Tensor) -> Tensor:
        """Return the negative log-likelihood of some nodes' ``expected_values``, in all.

        By default, their errors are normal, with the variance that they show.
        """
        return values.numel() / 2 * ((outputs - values).square().mean() + _LEAST_VARIANCE).log()

    def favour(self, settings: Settings) -> Tensor:
        """Return how far the loss's weights shift each output from its calibrated value."""
        return torch.zeros(self.target.outputs)

    def calibrated(self, validation_outputs: Callable[[], Tensor], settings: Settings) -> Target:
        """Return the target with what it takes from a trained model's validation outputs."""
        return self.target

    @classmethod
    def corrected(cls, outputs: Tensor, target: Target) -> Tensor:
        """Return a model's raw outputs as they are once calibrated."""
        return outputs

    @classmethod
    def favoured(cls, outputs: Tensor, target: Target) -> Tensor:
        """Return calibrated outputs as the model decides by them."""
        return outputs

    def test_scores(self, outputs: Tensor, settings: Settings) -> TestScores:
        """Score the outputs of the test nodes."""
        return TestScores(self.reported_scores(outputs, self.data.test_nodes, settings), {}, None)

    def comparable(self, outputs: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Return any nodes' outputs and targets, as the scores take them."""
        return outputs, self.targets(nodes)

    def score(self, name: str, outputs: Tensor, nodes: Tensor) -> float:
        """Return one score of some nodes' outputs."""
        return self.scores()[name](*self.comparable(outputs, nodes))

    def reported_scores(
        self, outputs: Tensor, nodes: Tensor, settings: Settings
    ) -> dict[str, float]:
        """Return the metric of some nodes' outputs, and then the usual scores."""
        names = dict.fromkeys([self.metric(settings), *self.usual_scores])
        return {name: self.score(name, outputs, nodes) for name in names}

    def node_results(self, outputs: Tensor, nodes: Tensor) -> dict[str, Any]:
        """Return the columns of ``evaluate``'s table."""
        return self.predictions(outputs, self.target, False)

    def diagnostics(self, outputs: Tensor, nodes: Tensor) -> dict[str, pd.DataFrame]:
        """Return tables, by name, that show where the outputs of some nodes go wrong."""
        return {}

    def expected_values(self, nodes: Tensor) -> Tensor:
        """Return the targets as numbers that can be averaged, of the shape of the outputs."""
        return self.targets(nodes).float()

    @classmethod
    def outputs_from(cls, means: Tensor) -> Tensor:
        """Return the outputs that stand for averages of such numbers."""
        return means

    @classmethod
    def cautious_outputs(cls, means: Tensor, prior: Tensor) -> Tensor:
        """Return finite ones, also for estimates that no average could be."""
        return means

    @property
    def validates(self) -> bool:
        return bool(len(self.data.valid_nodes))

    def metric(self, settings: Settings) -> str:
        check_choice("metric", settings.metric, ["auto", *self.scores()])
        return self.usual_scores[0] if settings.metric == "auto" else settings.metric

    def objective(
        self, access: GraphAccess, workers: int = 0, seed: int | None = None
    ) -> "NodeObjective":
        settings, targets = access.settings, self.targets(self.data.train_nodes)
        labels = self.expected_values(self.data.train_nodes) if shows_labels(settings) else None
        hiding = Hiding(labels)
        has_path = settings.ridge and settings.use_features and "ridge" in access.traits.settings
        if seed is not None and has_path:
            hiding = Hiding(labels, self._linear_paths(access).without_fold, self.fixed_folds)

        @functools.cache
        def view_of(data: Data) -> _View:
            own = access
            if data is not self.training_graph:
                own = access_to(data, settings, access.device, access.group)
            if not settings.fanout and isinstance(own, LocalAccess):
                return _View(data, FullGraph(own, targets, hiding))
            return _View(data, SampledBatches(own, data.train_nodes, targets, workers, hiding))

        links = link_loss.sampler_for(self.training_graph, access, seed)
        graphs = (self.training_graph, self.validation_graph, self.data)
        return NodeObjective(self, settings, [*map(view_of, graphs)], links)

    def prepare(self, network: Network, access: GraphAccess) -> None:
        if (outputs := self.starting_outputs()) is not None:
            network.start_at(outputs)
        for part in network.modules():
            if isinstance(part, LinearPath):
                part.load_state_dict(self._linear_paths(access).whole.state_dict())

    def _linear_paths(self, access: GraphAccess) -> LinearPaths:
        """Return those for a penalty and a view of the graph, which all such runs share."""
        settings = access.settings
        both_ways = self.schema.directed and settings.edge_columns
        key = (settings.ridge, access.traits.uses_edges, both_ways)
        if key not in self._fitted_paths:
            nodes, targets = (
                self.training_graph.train_nodes,
                self.expected_values(self.data.train_nodes),
            )
            about = (self.fixed_folds, self.schema)
            self._fitted_paths[key] = fit_linear_paths(access, nodes, targets, *about)
        return self._fitted_paths[key]

    @functools.cached_property
    def _fitted_paths(self) -> dict[tuple[float, bool, bool], LinearPaths]:
        return {}

    @functools.cached_property
    def fixed_folds(self) -> list[Tensor]:
        return drawn_folds(len(self.data.train_nodes), [0])

    @classmethod
    def known_values(cls, data: Data, target: Target) -> tuple[Tensor, Tensor]:
        """Return the nodes that have a label that a model knows, and their ``expected_values``."""
        return torch.empty(0, dtype=torch.int64), torch.empty(0, target.outputs)

    @functools.cached_property
    def training_graph(self) -> Data:
        """The graph, or if it is split by time, as it was when the last training node came."""
        return self._as_of(self.data.train_nodes)

    @functools.cached_property
    def validation_graph(self) -> Data:
        return self._as_of(torch.cat([self.data.train_nodes, self.data.valid_nodes]))

    def _as_of(self, nodes: Tensor) -> Data:
        return as_of(self.data, nodes.numpy()) if isinstance(self.data, GraphData) else self.data


class _View(NamedTuple):
    """A graph, and the batches and outputs on it."""

    data: Data
    source: BatchSource


class _Inputs(NamedTuple):
    """All that one step of training takes."""

    nodes: Batch
    links: link_loss.LinkBatch | None
    ramp: float  # how much of the consistency loss applies yet


class NodeObjective:
    """A task's loss on the training nodes, with the consistency and link losses if they are set."""

    trains_all_weights = True

    def __init__(
        self,
        task: NodeTask,
        settings: Settings,
        views: Sequence[_View],
        links: link_loss.LinkSampler | None,
    ) -> None:
        self._task, self._settings, self._links = task, settings, links
        (_, self._source), self._validation, self._test = views
        self._score = task.scores()[task.metric(settings)]

    def batches(self, seed: int, epoch: int) -> Iterator[_Inputs]:
        settings, numbers = self._settings, itertools.count()
        sampled_links = _LINKS_FOR_EACH_NODE * settings.batch_size
        count = sampled_links if settings.fanout else link_loss.LINKS_PER_BATCH
        ramp = min(epoch / max(settings.consistency_ramp, 1), 1)

        def completed(batch: Batch) -> _Inputs:
            links = self._links.draw([seed, epoch, next(numbers)], count) if self._links else None
            return _Inputs(batch, links, ramp)

        return map(completed, self._source.batches(seed, epoch))

    def loss(self, network: Network, batch: _Inputs, average: Network | None = None) -> Tensor:
        (nodes, links, ramp), task, settings = batch, self._task, self._settings
        outputs = nodes.all_outputs(network)
        loss = task.loss(outputs[nodes.rows], nodes.targets, settings)
        if settings.consistency:
            teacher = self._source.teacher_outputs(average or network, nodes)
            loss = loss + ramp * settings.consistency * task.consistency_loss(
                outputs, teacher, settings
            )
        loss = nodes.share * loss
        return loss + links.loss(network, settings) if links else loss

    def validate(self, network: Network) -> Validation:
        """Score the validation nodes or, with too few labels for any, the training nodes."""
        task, (graph, source) = self._task, self._validation
        part = "valid_nodes" if task.validates else "train_nodes"
        outputs = source.validation_outputs(network, getattr(graph, part))
        targets = task.targets(getattr(task.data, part))
        finite = bool(outputs.isfinite().all())  # the loop reports a loss that is not
        loss = task.loss(outputs, targets, self._settings).item()
        return Validation(self._score(outputs, targets) if finite else 0, loss)

    def finish(self, network: Network) -> tuple[Target, TestScores]:
        (graph, source), nodes = self._validation, self._task.data.test_nodes
        with evaluating(network):
            of_validation = partial(source.outputs, network, graph.valid_nodes)
            task = self._task.with_target(self._task.calibrated(of_validation, self._settings))
            if not len(nodes):
                return task.target, TestScores({}, {}, None)
            outputs = task.corrected(self._test.source.outputs(network, nodes), task.target)
            return task.target, task.test_scores(outputs, self._settings)
