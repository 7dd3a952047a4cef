"""The groups of settings, and the flat object that joins them.

Those that shape a network are in ``nn/settings.py``. docs/reference/settings.md describes each.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real

from disen_dgl.errors import InputError, check_choice
from disen_dgl.io.limits import check_limit
from disen_dgl.nn.registry import traits_of
from disen_dgl.nn.settings import (
    NOT_NEGATIVE,
    POSITIVE,
    RATE,
    NetworkSettings,
    SizeSettings,
    count,
    names_of,
    number,
    one_of,
    setting,
)
from disen_dgl.training.settings.parsing import parse_fanout


@dataclass(frozen=True, kw_only=True)
class OptimiserSettings:
    """How the weights move, and when training stops."""

    learning_rate: float = setting(0.01, POSITIVE)
    weight_decay: float = setting(0.0005, NOT_NEGATIVE)
    epochs: int = setting(200, count())
    patience: int = setting(50, count())
    stop_on: str = setting("score", one_of("score", "loss", "both"))


@dataclass(frozen=True, kw_only=True)
class TaskSettings:
    """What is learned, and how it is judged. The task itself checks ``metric``."""

    task: str = setting("auto")
    metric: str = setting("auto")
    class_balance: float = setting(0.0, number("from 0 to 1", lambda value: 0 <= value <= 1))
    label_smoothing: float = setting(0.0, RATE)
    blend: bool = setting(False)


@dataclass(frozen=True, kw_only=True)
class SmoothingSettings:
    """The consistency loss, and the moving average of the weights that gives it its targets."""

    consistency: float = setting(0.0, NOT_NEGATIVE)
    consistency_measure: str = setting("squared", one_of("squared", "entropy"))
    consistency_temperature: float = setting(0.5, POSITIVE)
    consistency_ramp: int = setting(0, count(0))
    averaging: float = setting(0.0, RATE)


@dataclass(frozen=True, kw_only=True)
class FactorSettings:
    """What makes channels stand for factors. ``guide`` weighs the community loss."""

    labels: bool = setting(True)
    link_loss: float = setting(0.0, NOT_NEGATIVE)
    guide: float = setting(0.0, NOT_NEGATIVE)
    restarts: int = setting(1, count())


@dataclass(frozen=True, kw_only=True)
class SamplingSettings:
    """How neighbourhoods are sampled. Without a fan-out, the whole graph is one batch."""

    fanout: tuple[int, ...] = setting(())
    batch_size: int = setting(1024, count())
    sample_correction: bool = setting(True)
    sampler: str = setting("neighbour", one_of("neighbour", "labor"))


@dataclass(frozen=True, kw_only=True)
class Settings(
    SamplingSettings,
    FactorSettings,
    SmoothingSettings,
    TaskSettings,
    OptimiserSettings,
    NetworkSettings,
):
    """Everything that decides a training run, except the data and the seed.

    A recipe that leaves a setting out gets its default, so these defaults are part of
    the recipe format. To change what users get by default, change the task's ``default_settings``.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _as_type(field.name, getattr(self, field.name), field.type)
            if type(value) is int:
                check_limit(field.name, value, field.metadata["largest"])
            object.__setattr__(self, field.name, value)
        self.check_values(**vars(self))
        traits = traits_of(self.model)
        if self.fanout and len(self.fanout) != self.layers:
            raise InputError(
                f"fanout has {len(self.fanout)} numbers, one for each layer, but layers is "
                f"{self.layers}. Leave layers out."
            )
        if self.link_loss and "link_loss" not in traits.settings:
            raise InputError(f"The model {self.model} has no link loss. Pass --model disengcn.")
        if not self.link_loss and (self.guide or not self.labels):
            raise InputError("The guide, and training without labels, need a link_loss above 0.")


SETTING_NAMES = names_of(Settings)
# Only tasks on nodes use the first two, and only classification the third.
BATCH_SETTINGS = ("fanout", "batch_size", "sampler")
NODE_SETTINGS = ("consistency", "consistency_ramp", "blend")
CLASS_SETTINGS = (
    *("class_balance", "label_smoothing"),
    *("consistency_measure", "consistency_temperature"),
)
# A network's traits say which of these it uses.
NETWORK_SETTINGS = {*names_of(NetworkSettings), "link_loss", "guide", "sample_correction"} - {
    "model"
}


def check_names(names: Iterable[str]) -> None:
    for name in names:
        check_choice("setting", name, SETTING_NAMES)


# The paper searches for these, or leaves them open.
_OPEN_IN_THE_PAPER = {
    *names_of(SizeSettings, OptimiserSettings, SamplingSettings),
    *("channel_decrease", "dropout", "feature_norm", "edge_weights", "backend"),
    *("task", "metric", "labels"),
}
_ADDITIONS = {  # their names, in order. Any other is listed as NAME=VALUE.
    "consistency": "consistency",
    "averaging": "weight averaging",
    "projection": "one projection",
    "readout=mean": "layer averaging",
    "readout=concat": "concatenated layers",
    "own_layers": "own channels",
    "readout_gain": "readout gain",
    "unit_output": "unscaled output",
    "input_dropout": "input dropout",
    "node_dropout": "node dropout",
    "label_smoothing": "label smoothing",
    "components": "principal components",
    "skip": "skip",
    "link_loss": "link loss",
    "guide": "guide",
    "class_balance": "class balance",
    "blend": "blending",
}


def additions(settings: Settings) -> list[str]:
    """Return how the settings differ from the model as the paper prints it.

    Of any other network, only the differences in training count.
    """
    printed, own = Settings(projection="every"), traits_of(settings.model).settings
    unused = NETWORK_SETTINGS - own if "projection" in own else NETWORK_SETTINGS
    idle = {
        **{name: not settings.consistency for name in SETTING_NAMES if "consistency_" in name},
        **dict.fromkeys(("projection", "readout"), settings.layers == 1),
        "own_layers": settings.readout != "mean",
        "component_gain": not settings.components,
    }
    found = []
    for name, value in vars(settings).items():
        counts = name not in _OPEN_IN_THE_PAPER | unused and not idle.get(name)
        if counts and value != getattr(printed, name):
            found.append(name if name in _ADDITIONS else f"{name}={value}")
    named = [words for key, words in _ADDITIONS.items() if key in found]
    return named + [each for each in found if each not in _ADDITIONS]


def network_in_words(settings: Settings) -> str:
    """Return a network's size, and what sets it apart from the other candidates."""
    inputs = {"known labels": settings.known_labels, "edge columns": settings.edge_columns}
    takes_them = "known_labels" in traits_of(settings.model).settings
    read = [name for name, taken in inputs.items() if taken and takes_them]
    size = f"{settings.model}, {settings.layers} layer(s) of {settings.channels} channel(s)"
    return f"{size}, which reads {' and '.join(read)}" if read else size


def _as_type(name: str, value: object, kind: object) -> object:
    """Return the value as a plain Python one, since JSON takes no NumPy numbers."""
    if name == "fanout":
        return parse_fanout(value)
    if kind is bool and not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    if kind is float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise InputError(f"{name} must be a number, not {value!r}.")
        return float(value)
    whole = kind is int and isinstance(value, Integral) and not isinstance(value, bool)
    return int(value) if whole else value  # type: ignore[call-overload]
