"""What ``tune`` searches."""

import math
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution as OneOf
from optuna.distributions import FloatDistribution as Floats
from optuna.distributions import IntDistribution as Integers

from disen_dgl.fitting.planning import ignored_settings
from disen_dgl.nn.registry import traits_of
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.task import Task

SPACES = ("wide", "paper")

_PAPER: dict[str, BaseDistribution] = {
    "learning_rate": Floats(math.exp(-8), 1, log=True),
    "weight_decay": Floats(math.exp(-10), 1, log=True),
    "dropout": Floats(0.05, 0.95, step=0.05),
    "layers": Integers(1, 6),
    "channels": Integers(4, 32, step=4),
    "channel_decrease": Integers(0, 8, step=2),
}
_WIDE: dict[str, BaseDistribution] = {
    "learning_rate": Floats(0.002, 0.2, log=True),
    "weight_decay": Floats(1e-6, 0.1, log=True),
    "dropout": Floats(0, 0.8, step=0.1),
    "input_dropout": Floats(0, 0.8, step=0.1),
    "layers": Integers(1, 8, log=True),
    "channels": OneOf((2, 4, 8)),
    "channel_width": OneOf((8, 16, 32)),
    "feature_norm": OneOf(("none", "l2")),
    "components": OneOf((0, 16, 64)),
    "consistency": OneOf((0.0, 0.3, 1.0, 3.0)),
    "averaging": OneOf((0.0, 0.9)),
    "projection": OneOf(("first", "every")),
    "readout": OneOf(("last", "mean", "concat")),
    "skip": OneOf((False, True)),
    "iterations": OneOf((2, 4, 7)),
    "tau": Floats(0.2, 2, log=True),
    "known_labels": OneOf((False, True)),
    "ridge": OneOf((0.0, 0.3, 1.0, 3.0)),
    "smoothing": OneOf((False, True)),
    "batch_norm": OneOf((False, True)),
    "degree_scale": OneOf((0.0, 0.1, 1.0)),
    "input_decay": OneOf((0.0, 0.003, 0.03)),
    "block_decay": OneOf((0.0, 0.1, 10.0)),
}


def searched(
    space: str, start: Settings, task: Task, fixed: Container[str]
) -> dict[str, BaseDistribution]:
    """Return the ranges of the settings that the user left open, and that matter here."""
    idle = [*ignored_settings(start, task), *task.unscored_settings]
    bound = {
        "channels": space == "paper" and not traits_of(start.model).has_heads,
        "layers": start.fanout,
        "ridge": not task.schema.wide_sources,
        "projection": start.channel_decrease,
        "channel_decrease": start.projection == "first",
    }
    idle += [name for name in bound if bound[name]]
    ranges = _PAPER if space == "paper" else _WIDE
    if space == "wide" and traits_of(start.model).default_rule == "residual":
        ranges = ranges | {"layers": Integers(1, 12, log=True)}
    return {name: each for name, each in ranges.items() if name not in idle and name not in fixed}


def drawn_settings(
    space: str, start: Settings, fixed: Container[str], multilabel: bool, drawn: Mapping[str, Any]
) -> Settings:
    """Return a trial's settings, from the values that were drawn for it."""
    values: dict[str, Any] = {
        name: float(f"{each:.3g}") if isinstance(each, float) else each
        for name, each in drawn.items()
    }
    if space == "paper" and "channel_width" not in fixed:
        paper_width = 128 if multilabel else 64
        values["channel_width"] = max(paper_width // values.get("channels", start.channels), 1)
    if space == "paper" and not traits_of(start.model).routes and "input_dropout" not in fixed:
        values["input_dropout"] = values.get("dropout", start.input_dropout)  # as they are defined
    return replace(start, **values)
