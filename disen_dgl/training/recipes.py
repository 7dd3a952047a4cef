"""Recipes: small TOML files of settings, bundled or a user's own."""

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from disen_dgl.data.container import GraphData
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.training.defaults import default_settings
from disen_dgl.training.settings import MODELS, SETTING_NAMES, Settings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
DEFAULT = "default"
_LARGEST_RECIPE = 1_000_000  # bytes
_BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("bundled").glob("*.toml"))}


def resolve(
    data: GraphData, recipe: str | os.PathLike[str] | None, overrides: Mapping[str, Any]
) -> tuple[str, list[Settings]]:
    """The recipe's name and its settings: several only if ``default`` leaves a choice.

    Without a recipe, a benchmark gets its own, or the baseline's; any other graph gets
    ``default``. What a recipe leaves out comes from its baseline's recipe, if it is for
    one, or from ``Settings``.
    """
    _check_names(overrides)
    overrides = dict(overrides)
    if isinstance(overrides.get("metric"), str):
        overrides["metric"] = overrides["metric"].lower().replace("-", "_")
        overrides.setdefault("stop_on", "score")
    model = overrides.get("model", "disengcn")
    check_choice("model", model, MODELS)
    if recipe is None:
        benchmark = data._provenance.benchmark
        recipe = (
            DEFAULT if benchmark not in _BUNDLED else benchmark if model == "disengcn" else model
        )
    candidates = default_settings(data, model) if recipe == DEFAULT else [_read(_locate(recipe))]
    if "skip" in overrides:
        candidates = [
            each for each in candidates if each.get("skip") == overrides["skip"]
        ] or candidates
    model = overrides.get("model", candidates[0].get("model", "disengcn"))
    usual = {} if model == "disengcn" else _read(_BUNDLED[model])
    return str(recipe), [Settings(**{**usual, **own, **overrides}) for own in candidates]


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
            f"{DEFAULT}, {', '.join(_BUNDLED)}."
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
        Settings(**values)
    except UnicodeDecodeError as error:
        raise InputError(f"Recipe {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, OSError) as error:
        raise InputError(f"Recipe {path}: {error}") from error
    return values


def _check_names(values: Mapping[str, Any]) -> None:
    for name in values:
        check_choice("setting", name, SETTING_NAMES)
