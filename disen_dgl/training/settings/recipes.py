"""Recipes on disk: small TOML files of settings, bundled or a user's own."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.io.writing import check_file_destination, replacing
from disen_dgl.training.settings.defaults import fanout_for
from disen_dgl.training.settings.groups import SETTING_NAMES, Settings, parse_fanout

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("bundled").glob("*.toml"))}
_LARGEST_RECIPE = 1_000_000  # bytes


def read_recipe(recipe: str | os.PathLike[str]) -> dict[str, Any]:
    """A bundled one by its name, or a file."""
    bundled = isinstance(recipe, str) and recipe in BUNDLED
    path = BUNDLED[str(recipe)] if bundled else Path(recipe).expanduser()
    if not path.is_file():
        raise InputError(
            f"No recipe {str(recipe)!r}. Give a TOML file, or one of best, default, explain, "
            f"{', '.join(BUNDLED)}."
        )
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
        check_names(values)
        merged({}, values)
    except UnicodeDecodeError as error:
        raise InputError(f"Recipe {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, OSError) as error:
        raise InputError(f"Recipe {path}: {error}") from error
    return values


def write_recipe(settings: Settings, about: str, path: Path, overwrite: bool) -> None:
    """A file that already says the same is left alone: processes may share a study."""
    # A batch size alone would ask for sampling.
    left_out = ("backend", *("fanout", "batch_size") * (not settings.fanout))
    values = {"format": FORMAT, **asdict(settings)}
    lines = [f"{name} = {json.dumps(values[name])}" for name in values if name not in left_out]
    content = "\n".join([f"# {about}", *lines, ""]).encode()
    if not (path.is_file() and path.read_bytes() == content):
        check_file_destination(path, overwrite)
        with replacing(path) as file:
            file.write(content)


def merged(own: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    """Of the depth and the fan-out, an override decides; otherwise the fan-out does."""
    values = {**own, **overrides}
    fanout = parse_fanout(values.get("fanout", ()))
    if "layers" not in overrides:
        depth = len(fanout or parse_fanout(own.get("fanout", ())))
        values.update({"layers": depth} if depth else {})
    elif fanout and "fanout" not in overrides:
        values["fanout"] = fanout_for(Settings(layers=values["layers"]).layers, fanout)
    return Settings(**values)


def check_names(values: Mapping[str, Any]) -> None:
    for name in values:
        check_choice("setting", name, SETTING_NAMES)
