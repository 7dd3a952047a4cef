"""The runs of one ``fit``: each attempt is a task, put through the loop."""

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from disen_dgl.data.container import GraphData, provenance_of
from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.held_out import HeldOut, hold_out
from disen_dgl.distributed.process_group import Team
from disen_dgl.models.saving import Description
from disen_dgl.models.trained import TrainedModel
from disen_dgl.nn.features import FavouringProjection
from disen_dgl.nn.registry import Network, Sizes, build_model, with_weights
from disen_dgl.training import loop
from disen_dgl.training.batching.batches import Feed, FullGraph
from disen_dgl.training.batching.graph_access import Store
from disen_dgl.training.batching.partitioned_access import store_for
from disen_dgl.training.batching.sampled import Sampled
from disen_dgl.training.checkpoints import Checkpoint
from disen_dgl.training.principal_components import principal_directions
from disen_dgl.training.results import Candidate, Run
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.communities import community_guide
from disen_dgl.training.tasks.link_likelihood import LinkSource, LinkTask
from disen_dgl.training.tasks.node_task import Classification


class Task(Protocol):
    """The loop's batches, objective and evaluator, and the final test."""

    metric: str
    classes: tuple[str, ...]
    validates: bool  # on nodes or links that it does not train on

    def batches(self, seed: int, epoch: int) -> Iterable[Any]: ...
    def loss(self, model: Any, batch: Any, average: Any = None) -> Tensor: ...
    def validate(self, model: Any) -> loop.Validation: ...
    def test(self, model: Any) -> loop.TestScores: ...


@dataclass(frozen=True, eq=False)
class _Attempt:
    settings: Settings
    seed: int
    progress: loop.Progress

    @property
    def best(self) -> loop.Epoch:
        return self.progress.history[self.progress.best]

    @property
    def merit(self) -> tuple[float, float]:
        return loop.merit(self.best, self.settings)


@dataclass(eq=False)
class Job:
    data: Data
    team: Team
    device: torch.device
    workers: int
    checkpoint: Checkpoint | None
    on_epoch: Callable[[loop.Epoch], None] | None
    _attempts: list[_Attempt] = field(default_factory=list)
    _known_directions: dict[tuple[int, str], Tensor] = field(default_factory=dict)

    def run(
        self, candidates: Sequence[Settings], seeds: Sequence[int]
    ) -> tuple[tuple[Run, ...], tuple[Candidate, ...]]:
        """The first seed tries each candidate, and the best one is used from there on."""
        trials = [self._train(each, seeds[0], restart=0) for each in candidates]
        first, runs = _chosen(trials), []
        for seed in seeds:
            attempts = [first] if seed == first.seed else []
            for restart in range(len(attempts), first.settings.restarts):
                attempts.append(self._train(first.settings, seed, restart))
            runs.append(sorted(attempts, key=lambda each: each.merit, reverse=True))
        tried = tuple(Candidate(each.settings, each.best.valid_score) for each in trials)
        return tuple(map(self._tested, runs)), tried

    def best_so_far(self) -> TrainedModel | None:
        validated = [each for each in self._attempts if each.progress.best_weights]
        best = max(validated, key=lambda each: each.merit, default=None)
        return self._model([best], self._task(best.settings), {}) if best else None

    def _train(self, settings: Settings, seed: int, restart: int) -> _Attempt:
        kept = self.checkpoint.runs if self.checkpoint else []
        place = len(self._attempts)
        progress = kept[place] if place < len(kept) else loop.Progress()
        kept[place : place + 1] = [progress]
        self._attempts.append(_Attempt(settings, seed, progress))
        if progress.finished:
            return self._attempts[-1]
        # A restart's seed must be no other run's.
        own = _derived(seed, restart) if restart else int(seed)
        task = self._task(settings, guide_seed=own)
        self._seed(own)
        network = self._untrained(settings, task).to(self.device)

        def batches(epoch: int) -> Iterable[Any]:
            if self.team.size > 1:  # each process has its own dropout, and no state to keep
                self._seed(_derived(own, epoch, self.team.rank))
            return task.batches(own, epoch)

        average = copy.deepcopy(network).eval() if settings.averaging else None
        loss = functools.partial(task.loss, average=average)
        objective = self.team.objective(network, loss, all_weights_used=settings.labels)

        def evaluator() -> loop.Validation:
            # Machines may round differently, but must stop together.
            own_view = task.validate(average or network)
            return self.team.from_first(lambda: own_view)

        loop.train(
            network, batches, objective, evaluator, settings, seed, progress, self._after, average
        )
        return self._attempts[-1]

    def _untrained(self, settings: Settings, task: Task) -> Network:
        network = build_model(settings, *self._sizes(task))
        for part in network.modules():
            if isinstance(part, FavouringProjection):
                part.directions.copy_(settings.component_gain * self._directions(settings))
        return network

    def _directions(self, settings: Settings) -> Tensor:
        key = (settings.components, settings.feature_norm)
        if key not in self._known_directions:
            found = principal_directions(self._store(settings))
            self._known_directions[key] = self.team.from_first(lambda: found)
        return self._known_directions[key]

    def _store(self, settings: Settings) -> Store:
        data = self.data if settings.labels else self._held_out.rest
        return store_for(data, settings, self.device, self.team)

    def _seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    @functools.cached_property
    def _held_out(self) -> HeldOut:
        assert isinstance(self.data, GraphData)  # `fit` has refused a partition
        return hold_out(self.data)

    def _task(self, settings: Settings, guide_seed: int | None = None) -> Task:
        data = self.data if settings.labels else self._held_out.rest
        store, links = self._store(settings), None
        if settings.link_loss and store.num_edges:
            guide = None
            if settings.guide and guide_seed is not None and isinstance(data, GraphData):
                guide = community_guide(data, settings, guide_seed)
            links = LinkSource(store, guide)
        if links and not settings.labels:
            return LinkTask(self._held_out, links)
        feed: Feed = Sampled(store, data.train_nodes, data.labels[data.train_nodes], self.workers)
        if not settings.fanout and isinstance(data, GraphData):
            feed = FullGraph(data, settings, self.device)
        return Classification(data, settings, feed, links)

    def _after(self, epoch: loop.Epoch) -> None:
        if self.checkpoint and self.team.rank == 0:
            self.checkpoint.save_if_due()
        if self.on_epoch:
            self.on_epoch(epoch)

    def _sizes(self, task: Task) -> Sizes:
        relations = len(self.data.types.relations) if self.data.types else 0
        return Sizes(self.data.num_features, len(task.classes), relations)

    def _network(self, attempt: _Attempt, task: Task) -> Network:
        return with_weights(attempt.settings, self._sizes(task), attempt.progress.best_weights)

    def _tested(self, attempts: list[_Attempt]) -> Run:
        best, task = attempts[0], self._task(attempts[0].settings)
        tested = task.test(self._network(best, task).to(self.device))
        model = self._model(attempts, task, tested.scores)
        return Run(
            seed=best.seed,
            model=model,
            valid=model.scores["valid"],
            test=tested.scores.get(task.metric),
            scores=tested.scores,
            recall=tested.recall,
            baseline=tested.baseline,
            best_epoch=best.best.number,
            history=tuple(best.progress.history),
        )

    def _model(self, attempts: list[_Attempt], task: Task, test: dict[str, float]) -> TrainedModel:
        best = attempts[0]
        valid = best.best.valid_score if task.validates else None
        description = Description(
            settings=best.settings,
            schema=provenance_of(self.data).schema,
            classes=task.classes,
            multilabel=self.data.multilabel,
            scores={"metric": task.metric, "valid": valid, "test": test, "seed": int(best.seed)},
        )
        first, *others = (self._network(each, task) for each in attempts)
        return TrainedModel(first, description, others)


def _derived(*key: int) -> int:
    return int(np.random.default_rng(key).integers(2**62))


def _chosen(trials: list[_Attempt]) -> _Attempt:
    """The link loss changes what a validation loss means, and is taken if it costs no score."""
    plain, linking = ([t for t in trials if bool(t.settings.link_loss) == each] for each in (0, 1))
    bests = [max(group, key=lambda each: each.merit) for group in (linking, plain) if group]
    return max(bests, key=lambda each: each.best.valid_score)
