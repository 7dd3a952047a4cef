"""Settings and weights that stored models, checkpoints, recipes and studies call otherwise."""

from collections.abc import Mapping
from typing import Any


def migrated_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings that any release stored, under today's names."""
    values = dict(stored)
    if values.pop("diffusion", False) is True and values.get("model", "disengcn") == "disengcn":
        values["model"] = "diffusion"
    if "input_pace" in values:
        values["input_lr_scale"] = values.pop("input_pace")
    return values


def migrated_weight_name(stored: str) -> str:
    return stored.replace(".hears.", ".aggregation.").replace(".heard.", ".neighbours.")
