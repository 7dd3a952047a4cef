"""Resolves settings once, in one direction: the graph, the recipe, overrides, and then memory."""

import logging
import math
import os
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import torch

from disen_dgl.data.datasets import planted
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.errors import InputError
from disen_dgl.fitting.registry import task_for
from disen_dgl.nn.registry import networks_in, traits_of
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.explaining import explaining_settings
from disen_dgl.training.settings.groups import NETWORK_SETTINGS, Settings, check_names
from disen_dgl.training.settings.memory import suits_full_graph
from disen_dgl.training.settings.parsing import channel_counts
from disen_dgl.training.settings.recipes import (
    BENCHMARK_RECIPES,
    BEST,
    BUNDLED,
    DEFAULT,
    EXPLAIN,
    FANOUT,
    PAPER,
    fanout_for,
    merged,
    read_recipe,
)
from disen_dgl.training.task import Task

Recipe: TypeAlias = str | os.PathLike[str]
Values: TypeAlias = Mapping[str, Any]  # some settings, by name

_NO_LABELS = {"labels": False}
_ASKED_BY = {"nodes": "labels", "pairs": "--task links", "answers": "--factors or --edge-label"}
_log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """What is to be trained. Of several candidates, validation picks one.

    ``stated`` names the settings that the user chose, by a recipe or one by one.
    """

    recipe: str
    candidates: list[Settings]
    task: Task
    stated: Collection[str] = ()


def resolve(
    data: Data,
    recipe: Recipe | None,
    overrides: Values,
    device: torch.device = CPU,
    processes: int = 1,
    warn: bool = True,
) -> Plan:
    """Return the plan for a graph."""
    return plan_for(asked_task(data, recipe, overrides), recipe, overrides, device, processes, warn)


def asked_task(data: Data, recipe: Recipe | None, overrides: Values) -> Task:
    """Return the task that the graph, the recipe and the overrides ask for."""
    check_names(overrides)
    asked = {**_named_recipe(data, recipe), **overrides}
    return task_for(data, asked.get("task", "auto"), asked.get("labels") is not False)


def plan_for(
    task: Task,
    recipe: Recipe | None,
    overrides: Values,
    device: torch.device = CPU,
    processes: int = 1,
    warn: bool = True,
) -> Plan:
    """Return the plan for a task.

    Without a recipe, or with ``best``, a benchmark gets its own and any other graph gets
    ``default``. What a recipe leaves out comes from its baseline's recipe, if it is for one, or
    from ``Settings``. Unless either has a fan-out, a large graph is sampled.
    """
    data = task.data
    shared = processes > 1 or isinstance(data, Parts)
    if isinstance(data, Parts):
        overrides = {"sampler": Settings.sampler, **overrides}
        if overrides["sampler"] == "labor":
            raise InputError("DistDGL has no LABOR sampler. On a partition, leave sampler out.")
    task.check(overrides)
    taken = recipe if recipe and recipe != BEST else _usual_recipe(task, overrides.get("model"))
    starts = _starting_points(task, taken, overrides, shared)
    if not task.uses_labels and not {**starts[0], **overrides}.get("link_loss"):
        raise InputError(
            f"Learning without labels needs the link loss, which the recipe {taken} lacks. "
            "Pass --recipe explain."
        )
    candidates = _with_overrides(starts, {**overrides, **({} if task.uses_labels else _NO_LABELS)})
    _check_network(task, candidates[0].model)
    task.metric(candidates[0])  # which checks it

    own_file = {} if taken in (DEFAULT, EXPLAIN, *BUNDLED, *BENCHMARK_RECIPES) else starts[0]
    if warn:
        changed = [name for name in own_file if own_file[name] != getattr(Settings, name)]
        _warn_of_ignored([*changed, *overrides], candidates, task)
    if task.own_batches:
        steps = task.own_batches.per_epoch if task.own_batches.per_epoch > 1 else 0
    else:
        candidates = _within_memory(task, candidates, starts, overrides, shared, device)
        newly_sampled = candidates[0].fanout and not starts[0].get("fanout")
        nodes = len(data.train_nodes) // processes
        steps = max(-(-nodes // candidates[0].batch_size), 1) if newly_sampled else 0
    if steps:
        candidates = [_for_many_steps(each, steps, {*own_file, *overrides}) for each in candidates]
    stated = {*overrides} if recipe in (None, BEST, DEFAULT) else {*starts[0], *overrides}
    return Plan(str(recipe or taken), candidates, task, stated)


def with_one_metric(plans: list[Plan]) -> list[Plan]:
    """Return the folds' plans so that their scores can be averaged.

    Where the folds would choose different metrics, all take the one that each of them has.
    """
    chosen = {plan.task.metric(plan.candidates[0]) for plan in plans}
    if len(chosen) == 1:
        return plans
    metric = plans[0].task.plain_metric
    return [
        plan._replace(candidates=[replace(each, metric=metric) for each in plan.candidates])
        for plan in plans
    ]


def ignored_settings(settings: Settings, task: Task) -> set[str]:
    """Return the settings that have no effect on this model or this task."""
    return (NETWORK_SETTINGS - traits_of(settings.model).settings) | {*task.ignored_settings}


def _check_network(task: Task, model: str) -> None:
    if (family := traits_of(model).family) != task.family:
        raise InputError(
            f"The task {task.keyword} cannot train the model {model}, which is for "
            f"{_ASKED_BY.get(family, 'another task')}. Leave out --recipe and --model, or choose "
            f"from {', '.join(networks_in(task.family))}."
        )


def _named_recipe(data: Data, recipe: Recipe | None) -> Values:
    """Return a recipe that is a file. Of ``paper`` and ``authors``, a benchmark has its own."""
    if recipe is None or recipe in (DEFAULT, EXPLAIN, BEST):
        return {}
    if recipe in (PAPER, "authors"):
        recipe = BENCHMARK_RECIPES.get(data.provenance.benchmark, {}).get(str(recipe), recipe)
    return read_recipe(recipe)


def _usual_recipe(task: Task, model: str | None) -> str:
    benchmark = task.data.provenance.benchmark
    own = BENCHMARK_RECIPES.get(benchmark, {})
    if task.recipe:
        return task.recipe
    if (model or BEST) in own:
        return own[model or BEST]
    if benchmark in planted.NAMES and "link_loss" in traits_of(model or Settings.model).settings:
        return EXPLAIN
    # The baselines' recipes are for the small graphs that they were published on.
    return model if own and model in BUNDLED else DEFAULT


def _starting_points(task: Task, recipe: Recipe, overrides: Values, shared: bool) -> list[Values]:
    if recipe == EXPLAIN:
        return [explaining_settings(task.data, task.uses_labels)]
    if recipe != DEFAULT:
        return [_named_recipe(task.data, recipe)]
    model = overrides.get("model", task.default_model)
    _check_network(task, model)
    return [{"model": model} | each for each in task.default_settings(model, overrides, shared)]


def _with_overrides(starts: Sequence[Values], overrides: dict[str, Any]) -> list[Settings]:
    """Return a candidate for each number of channels and each starting point."""
    if isinstance(overrides.get("metric"), str):
        overrides["metric"] = overrides["metric"].lower().replace("-", "_")
        if starts[0].get("stop_on") != "both":
            overrides.setdefault("stop_on", "score")
    counts = channel_counts(overrides.pop("channels")) if "channels" in overrides else []
    model = overrides.get("model", starts[0].get("model"))
    usual = read_recipe(model) if model in BUNDLED else {}
    choices = [{"channels": count} for count in counts] or [{}]
    return [merged({**usual, **start}, overrides | each) for each in choices for start in starts]


def _warn_of_ignored(given: list[str], candidates: list[Settings], task: Task) -> None:
    ignored = set.intersection(*(ignored_settings(each, task) for each in candidates))
    for name in (name for name in dict.fromkeys(given) if name in ignored):
        by_task = name in task.ignored_settings
        who = f"task {task.keyword}" if by_task else f"model {candidates[0].model}"
        _log.warning("Warning: the %s ignores the setting %s.", who, name)


def _within_memory(
    task: Task,
    candidates: list[Settings],
    starts: Sequence[Values],
    overrides: Values,
    shared: bool,
    device: torch.device,
) -> list[Settings]:
    """Return the candidates, with a fan-out where the graph or the processes need one."""
    stated = {*starts[0], *overrides}
    if "fanout" in stated:
        if shared and not candidates[0].fanout:
            raise InputError("Several processes share the work by sampling: pass --fanout 15,10,5.")
        return candidates
    if shared or "batch_size" in stated:
        return [_sampled(each, overrides) for each in candidates]
    if all(suits_full_graph(task, each, device) for each in candidates):
        return candidates
    # Trying each candidate would take hours here. DisenGCN needs `skip` if there are features.
    with_skip = [place for place in range(len(starts)) if candidates[place].skip]
    place = with_skip[0] if with_skip and not task.data.adjacency_features else 0
    candidates = [_sampled(each, overrides) for each in candidates[place :: len(starts)]]
    _log.info(
        "%s is too large to train on at once, so its neighbourhoods are sampled: --fanout %s. "
        "--fanout full insists on the whole graph.",
        task.data.name,
        ",".join(map(str, candidates[0].fanout)),
    )
    return candidates


def _sampled(settings: Settings, overrides: Values) -> Settings:
    layers = settings.layers if "layers" in overrides else min(settings.layers, len(FANOUT))
    return replace(settings, layers=layers, fanout=fanout_for(layers))


def _for_many_steps(settings: Settings, steps: int, chosen: Container[str]) -> Settings:
    """Adapt settings that were meant for one step an epoch, except those that the user chose."""
    suited: dict[str, Any] = {
        "learning_rate": settings.learning_rate / min(steps**0.25, 4),
        "epochs": max(math.ceil(settings.epochs / math.sqrt(steps)), 10),
        "consistency_ramp": math.ceil(settings.consistency_ramp / math.sqrt(steps)),
        "patience": max(math.ceil(settings.patience / math.sqrt(steps)), 3),
    }
    return replace(settings, **{name: each for name, each in suited.items() if name not in chosen})
