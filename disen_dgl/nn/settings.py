"""The settings that shape a network, and how any setting declares its check."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias, TypeVar

from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.routing.frontend import check_backend
from disen_dgl.routing.spec import RoutingSpec

Check: TypeAlias = Callable[[str, Any], object]  # takes a setting's name and its value
_Value = TypeVar("_Value")
_LARGEST_NUMBER = 1e30  # so that the optimiser's own factors fit in float32


def setting(default: _Value, check: Check | None = None, largest: int = sys.maxsize) -> _Value:
    """Declare a setting. ``largest`` limits what a recipe or a model's file can ask for."""
    return field(default=default, metadata={"check": check, "largest": largest})


def count(least: int = 1) -> Check:
    return lambda name, value: check_counts(least, **{name: value})


def one_of(*choices: str) -> Check:
    return lambda name, value: check_choice(name, value, choices)


def number(wanted: str, holds: Callable[[float], bool]) -> Check:
    def check(name: str, value: float) -> None:
        if not holds(value):
            raise InputError(f"{name} must be {wanted}, not {value!r}.")

    return check


RATE = number("at least 0 and below 1", lambda value: 0 <= value < 1)
POSITIVE = number("above 0, and at most 1e30", lambda value: 0 < value <= _LARGEST_NUMBER)
NOT_NEGATIVE = number("from 0 to 1e30", lambda value: 0 <= value <= _LARGEST_NUMBER)


@dataclass(frozen=True, kw_only=True)
class SizeSettings:
    """Which network it is, and how large."""

    model: str = setting("disengcn")
    channels: int = setting(8, count(), largest=1024)
    channel_width: int = setting(8, count(), largest=4096)
    layers: int = setting(2, count(), largest=256)


@dataclass(frozen=True, kw_only=True)
class RoutingSettings:
    """How routing layers are stacked and read."""

    projection: str = setting("first", one_of("first", "every"))
    channel_decrease: int = setting(0, count(0))
    readout: str = setting("last", one_of("last", "concat", "mean"))
    own_layers: int = setting(0, count(0))
    readout_gain: float = setting(1.0, POSITIVE)
    skip: bool = setting(False)
    iterations: int = setting(7, count(), largest=1000)
    tau: float = setting(1.0, lambda _, value: RoutingSpec(1, value))
    unit_output: bool = setting(True)
    backend: str = setting("auto", lambda _, value: check_backend(value))


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    """How features and edge weights enter the network, and dropout."""

    feature_norm: str = setting("none", one_of("none", "l1", "l2"))
    components: int = setting(0, count(0), largest=1024)
    component_gain: float = setting(10.0, NOT_NEGATIVE)
    edge_weights: bool = setting(True)
    dropout: float = setting(0.5, RATE)
    input_dropout: float = setting(0.0, RATE)
    node_dropout: float = setting(0.0, RATE)


@dataclass(frozen=True, kw_only=True)
class BlockSettings:
    """What residual blocks read, how they are built, and how each part is held back."""

    edge_columns: bool = setting(False)
    known_labels: bool = setting(False)
    use_features: bool = setting(True)
    ridge: float = setting(0.0, NOT_NEGATIVE)
    route_every: int = setting(1, count())
    batch_norm: bool = setting(True)
    smoothing: bool = setting(False)
    degree_scale: float = setting(0.0, NOT_NEGATIVE)
    input_lr_scale: float = setting(
        1.0, number("above 0, and at most 10", lambda value: 0 < value <= 10)
    )
    input_decay: float = setting(0.0, NOT_NEGATIVE)
    block_decay: float = setting(0.0, NOT_NEGATIVE)


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(BlockSettings, InputSettings, RoutingSettings, SizeSettings):
    """All that a network is built from."""

    @classmethod
    def check_values(cls, **values: Any) -> None:
        """Run the checks of those settings that are given."""
        for each in fields(cls):
            if each.name in values and each.metadata["check"]:
                each.metadata["check"](each.name, values[each.name])


def names_of(*groups: Any) -> Collection[str]:
    """Return the names of the groups' settings."""
    return [each.name for group in groups for each in fields(group)]
