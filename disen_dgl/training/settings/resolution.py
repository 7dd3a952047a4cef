"""Resolves settings once, in one direction: the graph, the recipe, overrides, and then memory."""

import logging
import math
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import torch

from disen_dgl.data.container import provenance_of
from disen_dgl.data.datasets import ogb_package, planted
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.errors import InputError
from disen_dgl.nn.registry import traits_of
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.defaults import (
    default_model,
    default_settings,
    explaining_settings,
)
from disen_dgl.training.settings.groups import NETWORK_SETTINGS, Settings, check_names
from disen_dgl.training.settings.memory import suits_full_graph
from disen_dgl.training.settings.parsing import channel_counts
from disen_dgl.training.settings.recipes import (
    BUNDLED,
    FANOUT,
    fanout_for,
    merged,
    newest_recipe,
    read_recipe,
)
from disen_dgl.training.tasks.registry import TASKS, task_for
from disen_dgl.training.tasks.task import Task

Recipe: TypeAlias = str | os.PathLike[str]
Values: TypeAlias = Mapping[str, Any]  # some settings, by name

DEFAULT, EXPLAIN, BEST = _COMPUTED = ("default", "explain", "best")  # these depend on the graph
PAPER = "paper"
_NO_LABELS = {"labels": False}
_log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """What is to be trained. Of several candidates, validation picks one."""

    recipe: str
    candidates: list[Settings]
    task: Task


def resolve(
    data: Data,
    recipe: Recipe | None,
    overrides: Values,
    device: torch.device = CPU,
    processes: int = 1,
    earlier: Values | None = None,
    warn: bool = True,
) -> Plan:
    """Return the plan for a graph.

    Without a recipe, a benchmark gets its own, or the baseline's; any other graph gets
    ``default``. ``best`` is the same choice. ``paper`` and ``authors`` are a benchmark's own,
    if it has them. What a recipe leaves out comes from its baseline's recipe, if it is for one,
    or from ``Settings``. Unless either has a fan-out, a large graph is sampled.

    ``earlier`` has the settings of a checkpoint or study, which goes on with its own network and
    recipe where the usual ones have changed since.
    """
    check_names(overrides)
    shared = processes > 1 or isinstance(data, Parts)
    if isinstance(data, Parts):
        overrides = {"sampler": Settings.sampler, **overrides}
        if overrides["sampler"] == "labor":
            raise InputError("DistDGL has no LABOR sampler. On a partition, leave sampler out.")
    stored = {} if recipe is None or recipe in _COMPUTED else _stored_recipe(data, recipe)
    asked = {**stored, **overrides}
    task = task_for(data, asked.get("task", "auto"), asked.get("labels") is not False)
    task.check(overrides)

    usual_model = next(iter(task.networks), None) or default_model(overrides)
    model = {"model": usual_model, **(earlier or {}), **asked}["model"]
    taken: Recipe = recipe or BEST
    if taken == BEST:
        kept = {name: value for name, value in (earlier or {}).items() if name not in asked}
        taken = _usual_recipe(task, model, "model" in asked, kept)
    starts = [stored] if stored else _starting_points(task, taken, model, overrides, shared)
    if not task.uses_labels and not {**starts[0], **overrides}.get("link_loss"):
        raise InputError(
            f"Learning without labels needs the link loss, which the recipe {taken} lacks. "
            "Pass --recipe explain."
        )
    candidates = _with_overrides(starts, {**overrides, **({} if task.uses_labels else _NO_LABELS)})
    _check_network(task, candidates[0].model)
    task.metric(candidates[0])  # which checks it

    own_file = stored if taken not in BUNDLED else {}
    changed = [name for name in own_file if own_file[name] != getattr(Settings, name)]
    _warn_of_ignored([*changed, *overrides] if warn else [], candidates, task)
    if task.own_batches:
        steps = task.own_batches.per_epoch if task.own_batches.per_epoch > 1 else 0
    else:
        stated = {*starts[0], *overrides}
        candidates = _within_memory(
            task, candidates, len(starts), stated, overrides, shared, device
        )
        newly_sampled = candidates[0].fanout and not starts[0].get("fanout")
        nodes = len(data.train_nodes) // processes
        steps = max(-(-nodes // candidates[0].batch_size), 1) if newly_sampled else 0
    if steps:
        candidates = [_for_many_steps(each, steps, {*own_file, *overrides}) for each in candidates]
    return Plan(str(recipe or taken), candidates, task)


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
    if task.networks and model not in task.networks:
        raise InputError(
            f"The task {task.keyword} cannot train the model {model}. Leave out --recipe and "
            f"--model, or choose from {', '.join(task.networks)}."
        )
    for other in TASKS.values():
        if model in other.networks and not task.networks:
            raise InputError(f"The model {model} is for {other.flag or '--task ' + other.keyword}.")


def _stored_recipe(data: Data, recipe: Recipe) -> Values:
    own = f"{provenance_of(data).benchmark}-{recipe}" if isinstance(recipe, str) else ""
    return read_recipe(own if own in BUNDLED else recipe) or {"model": Settings.model}


def _usual_recipe(task: Task, model: str, model_is_named: bool, earlier: Values) -> str:
    benchmark = provenance_of(task.data).benchmark
    if task.recipe:
        return task.recipe
    if f"{benchmark}-{model}" in BUNDLED:
        return f"{benchmark}-{model}"
    model = model if model_is_named else Settings.model
    if benchmark in planted.NAMES and "link_loss" in traits_of(model).settings:
        return EXPLAIN
    if benchmark is None or benchmark not in BUNDLED:
        return DEFAULT
    plain = traits_of(model).default_rule == "plain"
    if model == Settings.model or (plain and benchmark in ogb_package.NAMES):
        return newest_recipe(benchmark, earlier)
    return model if model in BUNDLED else DEFAULT  # those are for small citation graphs


def _starting_points(
    task: Task, recipe: Recipe, model: str, overrides: Values, shared: bool
) -> list[Values]:
    recipe = task.recipe or recipe if recipe == DEFAULT else recipe
    if recipe == EXPLAIN:
        return [explaining_settings(task.data, task.uses_labels)]
    if recipe != DEFAULT:
        return [read_recipe(recipe)]
    starts: list[Values] = [*default_settings(task, model, overrides, shared)]
    if "skip" in overrides:
        return [each for each in starts if each.get("skip") == overrides["skip"]] or starts
    return starts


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
    starts: int,
    stated: Container[str],
    overrides: Values,
    shared: bool,
    device: torch.device,
) -> list[Settings]:
    """Return the candidates, with a fan-out where the graph or the processes need one."""
    if "fanout" in stated:
        if shared and not candidates[0].fanout:
            raise InputError("Several processes share the work by sampling: pass --fanout 15,10,5.")
        return candidates
    if shared or "batch_size" in stated:
        return [_sampled(each, overrides) for each in candidates]
    if all(suits_full_graph(task, each, device) for each in candidates):
        return candidates
    # Trying each candidate would take hours here. DisenGCN needs `skip` if there are features.
    with_skip = [place for place in range(starts) if candidates[place].skip]
    place = with_skip[0] if with_skip and not task.data.adjacency_features else 0
    candidates = [_sampled(each, overrides) for each in candidates[place::starts]]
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
