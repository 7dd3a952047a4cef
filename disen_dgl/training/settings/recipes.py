"""Recipes on disk: small TOML files of settings, bundled or a user's own."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from disen_dgl.errors import InputError
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_file_destination, replacing
from disen_dgl.training.renames import migrated_settings
from disen_dgl.training.settings.groups import Settings, check_names
from disen_dgl.training.settings.parsing import parse_fanout

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = StoredFormat("recipe", 2)
FANOUT = (15, 10, 5)
BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("bundled").glob("*.toml"))}
DEFAULT, EXPLAIN, BEST = "default", "explain", "best"  # these depend on the graph
PAPER = "paper"
# Each benchmark's recipe for --recipe best, paper and authors, and for the models that have one.
BENCHMARK_RECIPES: dict[str | None, dict[str, str]] = {
    "cora": {
        **dict.fromkeys((BEST, "diffusion"), "cora-diffusion"),
        "disengcn": "cora",
        PAPER: "cora-paper",
    },
    "citeseer": {
        BEST: "citeseer-blend",
        "disengcn": "citeseer",
        PAPER: "citeseer-paper",
        "authors": "citeseer-authors",
    },
    "pubmed": {
        BEST: "pubmed-blend",
        "diffusion": "pubmed-diffusion",
        "disengcn": "pubmed",
        PAPER: "pubmed-paper",
        "authors": "pubmed-authors",
    },
    **{
        name: {
            **dict.fromkeys((BEST, "residual"), f"{name}-residual"),
            "disengcn": name,
            PAPER: "ppi-paper" if name == "ppi" else "blogcatalog-paper",
            "authors": f"{name}-authors",
        }
        for name in ("blogcatalog", "ppi", "pos")
    },
    "ogbn-products": dict.fromkeys(
        (BEST, "disengcn", "gcn", "gat", "sage", "sgc", "mlp"), "ogbn-products-quick"
    ),
}
_LARGEST_RECIPE = 1_000_000  # bytes


def read_recipe(recipe: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a recipe's settings by name. It is a bundled one, a benchmark's best, or a file."""
    if isinstance(recipe, str) and recipe not in BUNDLED:
        recipe = BENCHMARK_RECIPES.get(recipe, {}).get(BEST, recipe)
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
        FORMAT.check(values.pop("format", 1), "it")
        values = migrated_settings(values)
        check_names(values)
        merged({}, values)
    except UnicodeDecodeError as error:
        raise InputError(f"Recipe {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, OSError) as error:
        raise InputError(f"Recipe {path}: {error}") from error
    return values


def write_recipe(settings: Settings, about: str, path: Path, overwrite: bool) -> None:
    """Write settings as a recipe. A file that says the same stays, as processes may share it."""
    # A batch size alone would ask for sampling.
    left_out = ("backend",) if settings.fanout else ("backend", "fanout", "batch_size")
    values = {"format": FORMAT.newest, **asdict(settings)}
    lines = [f"{name} = {json.dumps(values[name])}" for name in values if name not in left_out]
    content = "\n".join([f"# {about}", *lines, ""]).encode()
    if not (path.is_file() and path.read_bytes() == content):
        check_file_destination(path, overwrite)
        with replacing(path) as file:
            file.write(content)


def merged(own: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    """Return a recipe's settings with overrides. Depth and fan-out follow the one that is given."""
    values = {**own, **overrides}
    fanout = parse_fanout(values.get("fanout", ()))
    if "layers" not in overrides:
        depth = len(fanout or parse_fanout(own.get("fanout", ())))
        values.update({"layers": depth} if depth else {})
    elif fanout and "fanout" not in overrides:
        values["fanout"] = fanout_for(Settings(layers=values["layers"]).layers, fanout)
    return Settings(**values)


def fanout_for(layers: int, fanout: tuple[int, ...] = FANOUT) -> tuple[int, ...]:
    """Return a fan-out's first numbers. Further layers get its last."""
    return (fanout + fanout[-1:] * layers)[:layers]
