"""``tune``: a search for settings, which sees validation scores only."""

import logging
import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
import torch
from optuna.trial import FrozenTrial, TrialState

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.fitting.fit import carry_out
from disen_dgl.fitting.planning import Plan, asked_task, plan_for
from disen_dgl.nodes.blend.blending import why_no_blend
from disen_dgl.selection import spaces
from disen_dgl.selection.study import Study, quiet_optuna, stored_job
from disen_dgl.training import devices
from disen_dgl.training.jobs import as_when_stored, candidates_in, continued, identity_of
from disen_dgl.training.loop import Epoch
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.settings.recipes import DEFAULT, PAPER, write_recipe
from disen_dgl.training.task import Task

_FINALISTS = 3
_REPORTS = 20  # to the pruner, in a run of all its epochs
_FIRST_SEED = 2**20  # far from those that users report test scores for
_log = logging.getLogger(__name__)


class Trial(NamedTuple):
    """``state`` is ``complete``, ``pruned`` or ``failed``. A failed one has an ``error``."""

    number: int
    settings: Settings
    state: str
    valid: float | None
    error: str | None


class Finalist(NamedTuple):
    """``valid`` is the mean over fresh seeds. The starting recipe has no ``trial``."""

    trial: int | None
    settings: Settings
    valid: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Tuned:
    """What ``tune`` returns. The finalists come best first.

    Attributes:
        untuned: The mean score of the default on the same fresh seeds, where it blends several
            networks. A recipe holds one, so the best may fall short of this.
    """

    metric: str
    trials: tuple[Trial, ...]
    finalists: tuple[Finalist, ...]
    untuned: float | None

    @property
    def settings(self) -> Settings:
        return self.finalists[0].settings

    @property
    def valid(self) -> float:
        return self.finalists[0].valid

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the best settings as a recipe."""
        about = f"Tuned in {len(self.trials)} trials: validation {self.metric} {self.valid:.4f}."
        write_recipe(self.settings, about, Path(path).expanduser(), overwrite)

    def __repr__(self) -> str:
        return f"Tuned({self.metric}: valid={self.valid:.4f}, trials={len(self.trials)})"


def tune(
    data: GraphData,
    study: str | os.PathLike[str],
    *,
    trials: int = 50,
    space: str = "wide",
    reruns: int = 3,
    seed: int = 0,
    recipe: str | os.PathLike[str] | None = None,
    device: devices.DeviceName = None,
    **settings: Any,
) -> Tuned:
    """Search for settings with Optuna. No test node or link is scored.

    The best three trials and the starting recipe are then run on fresh seeds, and the best
    mean wins, so that a lucky seed does not. Progress goes to the logger ``disen_dgl``.

    Args:
        data: What :func:`load` returns.
        study: A folder that keeps the trials. The same call goes on from it, and several
            processes may make that call at once.
        trials: How many the study is to have in all.
        space: ``"wide"``, or ``"paper"`` for the paper's architecture and ranges.
        reruns: The fresh seeds of each finalist.
        seed: Decides the trials' settings and seeds.
        recipe: Gives the settings that are not searched. By default ``paper`` for DisenGCN in
            that space, and otherwise what :func:`fit` would take.
        device: As for :func:`fit`.
        **settings: Held fixed: ``model="gcn"``, ``layers=2``, ...

    Returns:
        The best ``settings`` and their ``valid`` score, which ``save`` writes as a recipe;
        all ``trials`` and ``finalists``; and the ``untuned`` default's score.

    Example:
        >>> import tempfile
        >>> from disen_dgl import load
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tuned = tune(load("karate"), folder, trials=2, reruns=1, model="gcn", epochs=5)
        >>> len(tuned.trials), tuned.settings.epochs
        (2, 5)
    """
    if not isinstance(data, GraphData):
        raise InputError(f"tune takes a whole graph, from load, not a {type(data).__name__}.")
    check_counts(trials=trials, reruns=reruns)
    check_counts(0, seed=seed)
    check_choice("space", space, spaces.SPACES)
    device = devices.choose_device(device)
    folder = Path(study).expanduser()
    stored = stored_job(folder)
    data = as_when_stored(data, stored)
    task = asked_task(with_fields(data, test_nodes=data.test_nodes[:0]), recipe, settings)
    if space == "paper" and recipe is None and settings.get("model", "disengcn") == "disengcn":
        recipe = task.recipe or PAPER
    plan, fixed = plan_for(task, recipe, settings, device), sorted(settings)
    about = {"space": space, "seed": int(seed), "fixed": fixed}
    job = continued(stored, identity_of(data, [plan.candidates], plan.stated, **about))
    (starts,) = candidates_in(job)
    task.leave_test_unscored()
    if len({each.channels for each in starts}) > 1:
        raise InputError("Give one number of channels, or none to have them searched.")
    if not task.validates:
        raise InputError(f"Tuning needs validation nodes, and {data.name} has too few labels.")
    start = starts[0]
    ranges = spaces.searched(space, start, task, fixed)
    if not ranges:
        raise InputError("Every setting of this space is held fixed, so there is nothing to tune.")
    settings_of = partial(spaces.drawn_settings, space, start, fixed, data.multilabel)
    score = partial(_validation_score, task, device)

    def run(trial: optuna.Trial, number: int) -> float:
        return score([settings_of(trial.params)], [seed, 0, number], _pruning(trial, start.epochs))

    def rerun(*own: Settings) -> float | None:
        attempts = (partial(_unless_it_fails, score, own, [seed, 1, n]) for n in range(reruns))
        scores = [kept.rerun(own, n, attempt) for n, attempt in enumerate(attempts)]
        return None if None in scores else statistics.fmean(each or 0 for each in scores)

    with quiet_optuna():
        kept = Study(folder, job, first_pruned_epoch=start.epochs // 5)
        for number, ended in kept.work(trials, ranges, run):
            _log.info(_progress(_trial(number, ended, settings_of), trials))
        tried = [_trial(*each, settings_of) for each in sorted(kept.ended().items())]
        finalists = _finalists(tried, starts, rerun)
        untuned = rerun(*starts) if starts[1:] and start.blend and not why_no_blend(task) else None
    if untuned is not None and untuned > finalists[0].valid:
        _log.warning("No recipe validates as well as the default. Keep that, or run more trials.")
    return Tuned(
        metric=task.metric(start), trials=tuple(tried), finalists=finalists, untuned=untuned
    )


def _validation_score(
    task: Task,
    device: torch.device,
    candidates: Sequence[Settings],
    key: list[int],
    on_epoch: Callable[[Epoch], None] | None = None,
) -> float:
    seed = int(np.random.default_rng(key).integers(_FIRST_SEED, 2**31))
    plan = Plan(DEFAULT, list(candidates), task)
    valid = carry_out([plan], range(seed, seed + 1), device, on_epoch).valid
    assert valid is not None
    return valid


def _unless_it_fails(score: Callable[..., float], *arguments: Any) -> float | None:
    try:
        return score(*arguments)
    except InputError as error:
        _log.info("A finalist failed, and is dropped. %s", error)
        return None


def _pruning(trial: optuna.Trial, epochs: int) -> Callable[[Epoch], None]:
    """Return a callback that ends a poor trial. Of several restarts, it judges the first."""
    scores: list[float] = []

    def judge(epoch: Epoch) -> None:
        scores.append(epoch.valid_score)
        if epoch.number == len(scores) and not epoch.number % max(epochs // _REPORTS, 1):
            trial.report(max(scores), epoch.number)
            if trial.should_prune():
                raise optuna.TrialPruned

    return judge


def _trial(number: int, ended: FrozenTrial, settings_of: Callable[[Any], Settings]) -> Trial:
    state = "failed" if ended.state == TrialState.FAIL else ended.state.name.lower()
    error = ended.user_attrs.get("error")
    return Trial(number + 1, settings_of(ended.params), state, ended.value, error)


def _progress(trial: Trial, trials: int) -> str:
    outcome = trial.error or f"validation {trial.valid:.4f}"
    return f"Trial {trial.number} of {trials}, {trial.state}: {outcome}"


def _finalists(
    tried: list[Trial], starts: list[Settings], rerun: Callable[[Settings], float | None]
) -> tuple[Finalist, ...]:
    complete = [each for each in tried if each.state == "complete"]
    if not complete:
        raise InputError(f"All {len(tried)} trial(s) failed. The last one: {tried[-1].error}")
    best = sorted(complete, key=lambda each: each.valid or 0, reverse=True)[:_FINALISTS]
    entries: list[tuple[int | None, Settings]] = [(None, each) for each in starts]
    finalists = []
    _log.info("Running the best trials and the starting recipe on fresh seeds.")
    for number, settings in entries + [(each.number, each.settings) for each in best]:
        if (mean := rerun(settings)) is not None:
            finalists.append(Finalist(number, replace(settings, backend="auto"), mean))
    if not finalists:
        raise InputError("Every finalist failed on a fresh seed. Run more --trials.")
    return tuple(sorted(finalists, key=lambda each: each.valid, reverse=True))
