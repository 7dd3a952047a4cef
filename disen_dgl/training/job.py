"""The runs of one ``fit``: each is a task and a feed, put through the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch

from disen_dgl.data.container import GraphData
from disen_dgl.training import loop
from disen_dgl.training.batches import Feed, FullGraph
from disen_dgl.training.checkpoints import Checkpoint
from disen_dgl.training.classification import Classification, TestScores
from disen_dgl.training.models import Network, build_model, with_weights
from disen_dgl.training.results import Run
from disen_dgl.training.sampling import Sampled
from disen_dgl.training.saving import Description
from disen_dgl.training.settings import Settings
from disen_dgl.training.store import LocalStore
from disen_dgl.training.trained import TrainedModel


@dataclass(frozen=True, eq=False)
class _Attempt:
    settings: Settings
    seed: int
    task: Classification
    progress: loop.Progress

    @property
    def best(self) -> loop.Epoch:
        return self.progress.history[self.progress.best]

    @property
    def merit(self) -> tuple[float, float]:
        return loop.merit(self.best, self.settings)


@dataclass(eq=False)
class Job:
    data: GraphData
    device: torch.device
    workers: int
    checkpoint: Checkpoint | None
    on_epoch: Callable[[loop.Epoch], None] | None
    _attempts: list[_Attempt] = field(default_factory=list)

    def run(self, candidates: Sequence[Settings], seeds: Sequence[int]) -> tuple[Run, ...]:
        """The first seed tries each candidate, and the others take the best one."""
        first = max((self._train(each, seeds[0]) for each in candidates), key=lambda a: a.merit)
        attempts = [first, *(self._train(first.settings, seed) for seed in seeds[1:])]
        return tuple(map(self._tested, attempts))

    def best_so_far(self) -> TrainedModel | None:
        validated = [each for each in self._attempts if each.progress.best_weights]
        best = max(validated, key=lambda each: each.merit, default=None)
        return best and self._model(best, TestScores({}, {}, None))

    def _train(self, settings: Settings, seed: int) -> _Attempt:
        kept = self.checkpoint.runs if self.checkpoint else []
        place = len(self._attempts)
        progress = kept[place] if place < len(kept) else loop.Progress()
        kept[place : place + 1] = [progress]
        task = Classification(self.data, settings)
        self._attempts.append(_Attempt(settings, seed, task, progress))
        if not progress.finished:
            torch.default_generator.manual_seed(int(seed))
            if self.device.type == "cuda":
                torch.cuda.default_generators[self.device.index].manual_seed(int(seed))
            network = build_model(settings, self.data.num_features, len(task.classes))
            feed = self._feed(settings)
            loop.train(
                network.to(self.device),
                partial(feed.batches, seed),
                partial(task.loss, network),
                partial(task.validate, network, feed),
                *(settings, seed, progress, self._after_epoch),
            )
        return self._attempts[-1]

    def _feed(self, settings: Settings) -> Feed:
        data = self.data
        if not settings.fanout:
            return FullGraph(data, settings, self.device)
        store = LocalStore(data, settings, self.device)
        return Sampled(store, data.train_nodes, data.labels[data.train_nodes], self.workers)

    def _after_epoch(self, epoch: loop.Epoch) -> None:
        if self.checkpoint:
            self.checkpoint.save_if_due()
        if self.on_epoch:
            self.on_epoch(epoch)

    def _network(self, attempt: _Attempt) -> Network:
        sizes = (self.data.num_features, len(attempt.task.classes))
        return with_weights(attempt.settings, *sizes, attempt.progress.best_weights)

    def _tested(self, attempt: _Attempt) -> Run:
        network = self._network(attempt).to(self.device)
        tested = attempt.task.test(network, self._feed(attempt.settings))
        model = self._model(attempt, tested)
        return Run(
            seed=attempt.seed,
            model=model,
            valid=model.scores["valid"],
            test=tested.scores.get(attempt.task.metric),
            scores=tested.scores,
            recall=tested.recall,
            baseline=tested.baseline,
            best_epoch=attempt.best.number,
            history=tuple(attempt.progress.history),
        )

    def _model(self, attempt: _Attempt, tested: TestScores) -> TrainedModel:
        description = Description(
            settings=attempt.settings,
            schema=self.data._provenance.schema,
            classes=attempt.task.classes,
            multilabel=self.data.multilabel,
            scores={
                "metric": attempt.task.metric,
                "valid": attempt.best.valid_score if len(self.data.valid_nodes) else None,
                "test": tested.scores,
                "seed": int(attempt.seed),
            },
        )
        return TrainedModel(self._network(attempt), description)
