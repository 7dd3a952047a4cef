"""Recipes: small TOML files of settings, bundled or a user's own."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from disen_dgl.data import ogb_package, planted
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.training.defaults import (
    FANOUT,
    default_settings,
    explaining_settings,
    fanout_for,
    for_links,
    for_many_steps,
    may_explain,
)
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings import (
    MODELS,
    SETTING_NAMES,
    Settings,
    channel_counts,
    parse_fanout,
)
from disen_dgl.training.sizing import suits_full_graph

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
DEFAULT, EXPLAIN = _COMPUTED = ("default", "explain")  # these depend on the graph
_LARGEST_RECIPE = 1_000_000  # bytes
_BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("bundled").glob("*.toml"))}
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
    ``default``. What a recipe leaves out comes from its baseline's recipe, if it is for
    one, or from ``Settings``. Unless either has a fan-out, a large graph is sampled.
    """
    _check_names(overrides)
    overrides = dict(overrides)
    if isinstance(overrides.get("metric"), str):
        overrides["metric"] = overrides["metric"].lower().replace("-", "_")
        overrides.setdefault("stop_on", "score")
    model = overrides.get("model", "disengcn")
    check_choice("model", model, MODELS)
    if not data.class_names and model == "disengcn":
        overrides["labels"] = False
    recipe = _usual_recipe(data, model, overrides) if recipe is None else recipe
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
        candidates = [_read(_locate(recipe))]
    if not data.class_names and not {**candidates[0], **overrides}.get("link_loss"):
        raise InputError(f"{data.name} has no labels, and the recipe {recipe} no link loss.")
    if "skip" in overrides:
        candidates = [
            each for each in candidates if each.get("skip") == overrides["skip"]
        ] or candidates
    model = overrides.get("model", candidates[0].get("model", "disengcn"))
    usual = {} if model == "disengcn" else _read(_BUNDLED[model])
    choices = [{"channels": count} for count in counts] or [{}]
    resolved = [
        _merged({**usual, **own}, overrides | each) for each in choices for own in candidates
    ]
    stated = {*candidates[0], *overrides}
    chosen = overrides if recipe in (*_COMPUTED, *_BUNDLED) else stated
    if not resolved[0].labels:  # its batches are of links, and need no neighbours
        return str(recipe), [for_links(each, data, chosen) for each in resolved]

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
    return str(recipe), resolved


def _usual_recipe(data: Data, model: str, overrides: Mapping[str, Any]) -> str:
    benchmark = data._provenance.benchmark
    if overrides.get("labels") is False or (benchmark in planted.NAMES and model == "disengcn"):
        return EXPLAIN
    if benchmark is None or benchmark not in _BUNDLED:
        return DEFAULT
    # The baselines' own recipes are for small citation graphs.
    return benchmark if model == "disengcn" or benchmark in ogb_package.NAMES else model


def _merged(own: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    """Of the depth and the fan-out, an override decides; otherwise the fan-out does."""
    values = {**own, **overrides}
    fanout = parse_fanout(values.get("fanout", ()))
    if "layers" not in overrides:
        depth = len(fanout or parse_fanout(own.get("fanout", ())))
        values.update({"layers": depth} if depth else {})
    elif fanout and "fanout" not in overrides:
        values["fanout"] = fanout_for(Settings(layers=values["layers"]).layers, fanout)
    return Settings(**values)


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
    _check_names(values)
    return values


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _locate(recipe: str | os.PathLike[str]) -> Path:
    if isinstance(recipe, str) and recipe in _BUNDLED:
        return _BUNDLED[recipe]
    path = Path(recipe).expanduser()
    if not path.is_file():
        raise InputError(
            f"No recipe {str(recipe)!r}. Give a TOML file, or one of "
            f"{', '.join([*_COMPUTED, *_BUNDLED])}."
        )
    return path


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_RECIPE:
            raise InputError("it is over 1 MB, so it is no recipe.")
        values: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not values:
            raise InputError("it is empty.")
        version = values.pop("format", 1)
        check_counts(format=version)
        if version != FORMAT:
            raise InputError(f"it has format {version!r}, not {FORMAT}. Upgrade disen_dgl.")
        _check_names(values)
        _merged({}, values)
    except UnicodeDecodeError as error:
        raise InputError(f"Recipe {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, OSError) as error:
        raise InputError(f"Recipe {path}: {error}") from error
    return values


def _check_names(values: Mapping[str, Any]) -> None:
    for name in values:
        check_choice("setting", name, SETTING_NAMES)
