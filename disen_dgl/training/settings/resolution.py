"""From a recipe, the overrides and the graph to settings."""

import contextlib
import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch

from disen_dgl.data.container import provenance_of
from disen_dgl.data.datasets import ogb_package, planted
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.errors import InputError, check_choice
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.defaults import (
    FANOUT,
    default_settings,
    explaining_settings,
    fanout_for,
    for_links,
    for_many_steps,
    may_explain,
)
from disen_dgl.training.settings.groups import (
    MODELS,
    Settings,
    channel_counts,
)
from disen_dgl.training.settings.memory import suits_full_graph
from disen_dgl.training.settings.recipes import BUNDLED, check_names, merged, read_recipe

DEFAULT, EXPLAIN, BEST = _COMPUTED = ("default", "explain", "best")  # these depend on the graph
PAPER = "paper"
_log = logging.getLogger(__name__)


def resolve(
    data: Data,
    recipe: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any],
    device: torch.device = CPU,
    processes: int = 1,
) -> tuple[str, list[Settings]]:
    """The recipe's name and its settings: several only if ``default`` leaves a choice.

    Without a recipe, a benchmark gets its own, or the baseline's; any other graph gets
    ``default``. ``best`` is the same choice. ``paper`` and ``authors`` are a benchmark's own,
    if it has them. What a recipe leaves out comes from its baseline's recipe, if it is for one,
    or from ``Settings``. Unless either has a fan-out, a large graph is sampled.
    """
    check_names(overrides)
    overrides = dict(overrides)
    if isinstance(overrides.get("metric"), str):
        overrides["metric"] = overrides["metric"].lower().replace("-", "_")
        overrides.setdefault("stop_on", "score")
    model = overrides.get("model", "disengcn")
    check_choice("model", model, MODELS)
    if not data.class_names and model == "disengcn":
        overrides["labels"] = False
    asked = recipe
    recipe = _usual_recipe(data, model, overrides) if recipe in (None, BEST) else recipe
    name = str(recipe if asked is None else asked)
    counts = channel_counts(overrides.pop("channels")) if "channels" in overrides else []
    if recipe == EXPLAIN or (recipe == DEFAULT and overrides.get("labels") is False):
        candidates = [explaining_settings(data, overrides.get("labels") is not False)]
    elif recipe == DEFAULT:
        candidates = default_settings(data, model)
        alone = processes == 1 and not isinstance(data, Parts)
        candidates += [explaining_settings(data, True)] * (
            alone and may_explain(data, model, overrides)
        )
    else:
        own = f"{provenance_of(data).benchmark}-{recipe}" if isinstance(recipe, str) else ""
        candidates = [read_recipe(own if own in BUNDLED else recipe)]
    if not data.class_names and not {**candidates[0], **overrides}.get("link_loss"):
        raise InputError(f"{data.name} has no labels, and the recipe {recipe} no link loss.")
    if "skip" in overrides:
        candidates = [
            each for each in candidates if each.get("skip") == overrides["skip"]
        ] or candidates
    model = overrides.get("model", candidates[0].get("model", "disengcn"))
    usual = {} if model == "disengcn" else read_recipe(model)
    choices = [{"channels": count} for count in counts] or [{}]
    resolved = [
        merged({**usual, **one}, overrides | each) for each in choices for one in candidates
    ]
    stated = {*candidates[0], *overrides}
    chosen = overrides if recipe in (*_COMPUTED, *BUNDLED) else stated
    if not resolved[0].labels:  # its batches are of links, and need no neighbours
        return name, [for_links(each, data, chosen) for each in resolved]

    shared = processes > 1 or isinstance(data, Parts)
    if "fanout" not in stated and (shared or "batch_size" in stated):
        resolved = [_sampled(each, overrides) for each in resolved]
    elif "fanout" not in stated and not all(suits_full_graph(data, s, device) for s in resolved):
        # Trying each candidate would take hours here. The second is the one with `skip`.
        place = min(not data.adjacency_features, len(candidates) - 1)
        resolved = [_sampled(each, overrides) for each in resolved[place :: len(candidates)]]
        _log.info(
            "%s is too large to train on at once, so its neighbourhoods are sampled: --fanout %s. "
            "--fanout full insists on the whole graph.",
            data.name,
            ",".join(map(str, resolved[0].fanout)),
        )
    if shared and not resolved[0].fanout:
        raise InputError("Several processes share the work by sampling: pass --fanout 15,10,5.")
    if resolved[0].fanout and not candidates[0].get("fanout"):
        nodes = len(data.train_nodes) // processes
        resolved = [for_many_steps(each, nodes, chosen) for each in resolved]
    return name, resolved


def _usual_recipe(data: Data, model: str, overrides: Mapping[str, Any]) -> str:
    benchmark = provenance_of(data).benchmark
    if overrides.get("labels") is False or (benchmark in planted.NAMES and model == "disengcn"):
        return EXPLAIN
    if benchmark is None or benchmark not in BUNDLED:
        return DEFAULT
    # The baselines' own recipes are for small citation graphs.
    return benchmark if model == "disengcn" or benchmark in ogb_package.NAMES else model


def _sampled(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    layers = settings.layers if "layers" in overrides else min(settings.layers, len(FANOUT))
    return replace(settings, layers=layers, fanout=fanout_for(layers))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Settings from texts such as ``dropout=0.4``."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"Write a setting as NAME=VALUE, not as {assignment!r}.")
        values[name.replace("-", "_")] = _parse_value(text)
    check_names(values)
    return values


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)
