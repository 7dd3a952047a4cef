"""``fit``: from a graph to trained models and their scores."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from disen_dgl.data.container import GraphData
from disen_dgl.data.options import LINKS
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare import folds as folding
from disen_dgl.distributed.process_group import ALONE, ProcessGroup, current_group, own_device
from disen_dgl.errors import InputError, check_counts
from disen_dgl.fitting.planning import Plan, plan_for, resolve, with_one_metric
from disen_dgl.fitting.registry import task_for
from disen_dgl.fitting.results import Candidate, Result, Run, best_run
from disen_dgl.fitting.runs import Trainer
from disen_dgl.models.model import TrainedModel
from disen_dgl.training import devices, loop
from disen_dgl.training.checkpoints import Checkpoint, stored_job
from disen_dgl.training.jobs import as_when_stored, candidates_in, continued, identity_of
from disen_dgl.training.settings.memory import check_fits
from disen_dgl.training.task import Task

_IF_THE_GPU_IS_FULL = "Sample the graph with --fanout 15,10,5, or lower --batch-size or --fanout."
_log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during ``fit``. ``model`` is the best so far, or None before any validation."""

    def __init__(self, model: TrainedModel | None) -> None:
        super().__init__()
        self.model = model


def fit(
    data: Data,
    seed: int = 0,
    *,
    runs: int = 1,
    folds: int | None = None,
    recipe: str | os.PathLike[str] | None = None,
    on_epoch: Callable[[loop.Epoch], None] | None = None,
    device: devices.DeviceName = None,
    workers: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    distributed: bool = False,
    **settings: Any,
) -> Result:
    """Train a model of the nodes' classes or values, stopping early on the validation nodes.

    With ``task="links"`` it learns to find missing links, and is scored on links that it holds
    out. Without labels, or with ``labels=False``, it learns factors from the links alone, and its
    metric is the likelihood of links that it holds out.

    Test labels only score the finished models, which are returned on the CPU. torch's random
    state is left as it was. Notes go to the logger ``disen_dgl``, at the level INFO. After
    Ctrl-C, the ``KeyboardInterrupt`` has the best model so far, or None, as ``model``.

    Args:
        data: What :func:`load` returns.
        seed: The first run's seed. Each further run takes the next.
        runs: How many models to train.
        folds: Cross-validate: in place of the graph's split, do the runs on each of this many
            folds of the labelled nodes. Scores are then means over them all.
        recipe: A bundled recipe's name or a TOML file. By default, a benchmark's own, and
            for any other graph ``default``, which is chosen from the graph. It tries two
            networks with the first seed, and goes on with the one that validates better.
        on_epoch: Called after each epoch with its row of the history.
        device: ``"cpu"`` (the default), ``"cuda"``, ``"cuda:N"`` or ``"auto"``.
        workers: Processes that sample batches. They change no result.
        checkpoint: A file that keeps the progress. It is yours to delete.
        resume: Go on from that file, if it exists.
        overwrite: Start afresh although it exists. It is replaced after the first epoch.
        distributed: Train one model with all processes of ``torch.distributed``'s default
            group, each of which makes this call. Each takes ``batch_size`` nodes a step.
        **settings: Override the recipe: ``model="gcn"``, ``fanout=(15, 10, 5)``, ...
            ``channels`` may list several, of which validation picks one.

    Returns:
        The scores, as ``valid``, ``test`` and ``test_std``; the best run's ``model`` and
        ``history``; the ``settings`` that were used; and each of the ``runs``.

    Example:
        >>> from disen_dgl import load
        >>> result = fit(load("karate"), recipe="paper", epochs=30)
        >>> result.metric, result.test > result.baseline
        ('accuracy', True)
    """
    if not isinstance(data, GraphData | Parts):
        raise InputError(f"fit takes what load returns, not a {type(data).__name__}.")
    check_counts(runs=runs)
    check_counts(0, seed=seed, workers=workers)
    if seed + runs > 2**32:
        raise InputError(f"Seeds must be below 2**32, not {seed + runs - 1}.")
    if resume and checkpoint is None:
        raise InputError("To resume, name the checkpoint: with the command, by --out.")
    if workers and isinstance(data, Parts):
        raise InputError("Training on a partition takes no --workers.")
    device = devices.choose_device(own_device(device) if distributed else device)
    group = current_group(device) if distributed else ALONE
    path = None if checkpoint is None else Path(checkpoint).expanduser()
    stored = group.run_on_first(lambda: stored_job(path)) if path and resume else None
    data = as_when_stored(data, stored)

    def plans_for(graph: Data, warn: bool = False) -> list[Plan]:
        splits = enumerate(splits_of(graph, folds, settings))
        about = (recipe, settings, device, group.size)
        return with_one_metric([resolve(each, *about, warn and not n) for n, each in splits])

    plans, kept = plans_for(data, warn=True), None
    if path:
        counts = {"seed": int(seed), "runs": int(runs), "processes": group.size, "folds": folds}
        asked = partial(identity_of, data, [each.candidates for each in plans], plans[0].stated)
        job = group.run_on_first(lambda: continued(stored, asked(**counts)))
        kept = group.run_on_first(lambda: Checkpoint(path, job, resume, overwrite))
        pairs = zip(plans, candidates_in(job), strict=True)
        plans = [plan._replace(candidates=candidates) for plan, candidates in pairs]
    companion = _trained_companion(plans[0].task, seed)
    train = partial(carry_out, seeds=range(seed, seed + runs), device=device, on_epoch=on_epoch)
    train = partial(train, group=group, workers=workers, checkpoint=kept)
    result = train(plans)
    if (other := plans[0].task.second_try(result.valid)) is not None:
        _log.info("The features say little of the links, so the edges alone are tried too.")
        tries = (result, train(plans_for(other)))
        best = max(tries, key=lambda each: each.valid or 0)
        _log.info("The model %s the features.", "uses" if best is result else "goes without")
        result = replace(best, seconds=sum(each.seconds for each in tries))
    for run in result.runs if companion else ():
        run.model.companion = companion
    return result


def _trained_companion(task: Task, seed: int) -> TrainedModel | None:
    """Return the model that names the task's reasons, if it takes one and the graph has hints."""
    other = task_for(task.data, task.companion) if task.companion else None
    if other is None or not other.suits(task.data):
        return None
    plan = plan_for(other, None, {"task": other.keyword})
    model: TrainedModel = carry_out([plan], range(seed, seed + 1), devices.CPU).model
    for line in other.findings_in_words(model.description.target):
        _log.info(line)
    return model


def splits_of(data: Data, folds: int | None, settings: Mapping[str, Any]) -> Iterable[Data]:
    """Return the graph as it is, or with each of its folds."""
    if folds is None:
        return [data]
    if not isinstance(data, GraphData):
        raise InputError("A partition has one split, and cannot be cross-validated.")
    if data.predicts_links or settings.get("task") == LINKS:
        return folding.link_folds(data, folds)
    return folding.folds(data, folds)


def carry_out(
    plans: Sequence[Plan],
    seeds: range,
    device: torch.device,
    on_epoch: Callable[[loop.Epoch], None] | None = None,
    group: ProcessGroup = ALONE,
    workers: int = 0,
    checkpoint: Checkpoint | None = None,
) -> Result:
    """Train by plans whose settings are already resolved, one for each split."""
    first = plans[0]
    for candidate in first.candidates:
        devices.backend_on(device, candidate)
        if isinstance(first.task.data, GraphData):
            check_fits(first.task, candidate, device)
    started, runs, tried = time.perf_counter(), list[Run](), list[Candidate]()
    slots = iter(checkpoint.next_slot if checkpoint else loop.Progress, None)

    def after_epoch(epoch: loop.Epoch) -> None:
        if checkpoint and group.rank == 0:
            checkpoint.save_if_due()
        if on_epoch:
            on_epoch(epoch)

    for plan in plans:
        trainer = Trainer(plan.task, group, device, workers, slots, after_epoch)
        try:
            with (
                torch.random.fork_rng([] if device == devices.CPU else [device]),
                torch.enable_grad(),
                devices.explaining_full_gpu(_IF_THE_GPU_IS_FULL),
            ):
                finished, candidates = trainer.run(plan.candidates, seeds)
        except KeyboardInterrupt:
            raise Interrupted(trainer.best_so_far()) from None
        runs += finished
        tried = tried or candidates
    best = best_run(runs).model
    return Result(
        metric=best.scores["metric"],
        recipe=first.recipe,
        backend=devices.backend_on(device, best.settings),
        settings=best.settings,
        runs=tuple(runs),
        seconds=time.perf_counter() - started,
        candidates=tuple(tried),
    )
