"""The one settings object. docs/training.md describes each setting."""

import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from disen_dgl.errors import InputError, check_choice, check_counts, check_rates
from disen_dgl.io.limits import check_limit
from disen_dgl.nn.baselines import BASELINES
from disen_dgl.nn.disengcn import PROJECTIONS, READOUTS
from disen_dgl.nn.features import FEATURE_NORMS
from disen_dgl.nn.losses import CONSISTENCY_MEASURES
from disen_dgl.routing.frontend import check_backend
from disen_dgl.routing.spec import RoutingSpec
from disen_dgl.training.tasks.scores import METRICS

ALL_NEIGHBOURS = -1
MODELS = ("disengcn", *BASELINES)
_LARGEST = {
    "channels": 1024,
    "channel_width": 4096,
    "layers": 256,
    "iterations": 1000,
    "components": 1024,
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides a training run, except the data and the seed.

    A recipe that leaves a setting out gets its default, so these defaults are part of
    the recipe format. To change what users get by default, change defaults.py.
    """

    model: str = "disengcn"
    channels: int = 8
    channel_width: int = 8
    layers: int = 2
    projection: str = "first"
    channel_decrease: int = 0
    readout: str = "last"
    own_layers: int = 0
    readout_gain: float = 1.0
    skip: bool = False
    iterations: int = 7
    tau: float = 1.0
    unit_output: bool = True
    backend: str = "auto"

    feature_norm: str = "none"
    components: int = 0
    component_gain: float = 10.0
    edge_weights: bool = True
    dropout: float = 0.5
    input_dropout: float = 0.0

    learning_rate: float = 0.01
    weight_decay: float = 0.0005
    epochs: int = 200
    patience: int = 50
    stop_on: str = "score"
    metric: str = "auto"
    class_balance: float = 0.0
    consistency: float = 0.0
    consistency_measure: str = "squared"
    consistency_ramp: int = 0
    averaging: float = 0.0

    labels: bool = True
    link_loss: float = 0.0
    guide: float = 0.0
    restarts: int = 1

    fanout: tuple[int, ...] = ()
    batch_size: int = 1024
    sample_correction: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is float and (isinstance(value, bool) or not isinstance(value, Real)):
                raise InputError(f"{field.name} must be a number, not {value!r}.")
            if field.type is bool and not isinstance(value, bool):
                raise InputError(f"{field.name} must be true or false, not {value!r}.")
            if field.type is int and isinstance(value, Integral) and not isinstance(value, bool):
                check_limit(field.name, int(value), _LARGEST.get(field.name, sys.maxsize))
                object.__setattr__(self, field.name, int(value))  # JSON takes no NumPy numbers
            if field.type is float:
                object.__setattr__(self, field.name, float(value))
        check_choice("metric", self.metric, METRICS)
        if not 0 <= self.class_balance <= 1:
            raise InputError(f"class_balance must be from 0 to 1, not {self.class_balance!r}.")
        check_choice("model", self.model, MODELS)
        check_choice("projection", self.projection, PROJECTIONS)
        check_choice("readout", self.readout, READOUTS)
        check_choice("feature_norm", self.feature_norm, FEATURE_NORMS)
        check_choice("stop_on", self.stop_on, ("score", "loss"))
        check_choice("consistency_measure", self.consistency_measure, CONSISTENCY_MEASURES)
        check_backend(self.backend)
        check_counts(channels=self.channels, channel_width=self.channel_width, layers=self.layers)
        check_counts(epochs=self.epochs, patience=self.patience, batch_size=self.batch_size)
        object.__setattr__(self, "fanout", parse_fanout(self.fanout))
        if self.fanout and len(self.fanout) != self.layers:
            raise InputError(
                f"fanout has {len(self.fanout)} numbers, one for each layer, but layers is "
                f"{self.layers}. Leave layers out."
            )
        check_counts(restarts=self.restarts)
        if self.link_loss and self.model != "disengcn":
            raise InputError(f"The link loss needs channels, which the model {self.model} lacks.")
        if not self.link_loss and (self.guide or not self.labels):
            raise InputError("The guide, and training without labels, need a link_loss above 0.")
        check_counts(0, channel_decrease=self.channel_decrease, own_layers=self.own_layers)
        check_counts(0, consistency_ramp=self.consistency_ramp, components=self.components)
        check_rates(dropout=self.dropout, input_dropout=self.input_dropout)
        check_rates(averaging=self.averaging)
        RoutingSpec(self.iterations, self.tau)
        for name in ("learning_rate", "readout_gain"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)!r}.")
        for name in ("weight_decay", "consistency", "link_loss", "guide", "component_gain"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)!r}.")


def additions(settings: Settings) -> list[str]:
    """What the settings add to the paper's method, or to a baseline's."""
    used = {"consistency": settings.consistency, "weight averaging": settings.averaging}
    if settings.model == "disengcn":
        used |= {
            "one projection": settings.projection == "first" and settings.layers > 1,
            "layer averaging": settings.readout == "mean" and settings.layers > 1,
            "concatenated layers": settings.readout == "concat" and settings.layers > 1,
            "own channels": settings.readout == "mean" and settings.own_layers,
            "readout gain": settings.readout_gain != 1,
            "unscaled output": not settings.unit_output,
            "input dropout": settings.input_dropout,
            "principal components": settings.components,
            "skip": settings.skip,
            "link loss": settings.link_loss,
            "guide": settings.guide,
        }
    used["class balance"] = settings.class_balance
    return [name for name, value in used.items() if value]


def parse_fanout(value: Any) -> tuple[int, ...]:
    """From numbers, or from text such as ``15,10,5``. ``full`` is no sampling."""
    if isinstance(value, str):
        cells = [] if value.lower() == "full" else re.findall(r"[^\s,\[\]()]+", value) or [""]
        counts = [int(cell) if re.fullmatch(r"-?[0-9]{1,9}", cell) else cell for cell in cells]
    else:
        counts = list(value) if isinstance(value, Iterable) else [value]
    for count in counts:
        whole = isinstance(count, Integral) and not isinstance(count, bool)
        if not whole or not (0 < int(count) < 2**31 or count == ALL_NEIGHBOURS):
            raise InputError(
                f"fanout must list how many neighbours each layer samples, as in 15,10,5, "
                f"with -1 for all; or be 'full'. It is {value!r}."
            )
    return tuple(map(int, counts))


def channel_counts(value: Any) -> list[Any]:
    """From one number, several, or text such as ``2,4,8`` or ``2-6``."""
    if not isinstance(value, str):
        return (list(value) if isinstance(value, Iterable) else [value]) or [value]
    counts: list[Any] = []
    for cell in value.replace(" ", "").split(","):
        found = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", cell)
        own = found and range(int(found[1]), int(found[2] or found[1]) + 1)
        if not own:
            raise InputError(
                f"--channels takes a number, or several as 2,4,8 or 2-6, not {value!r}."
            )
        counts += own
    return list(dict.fromkeys(counts))


SETTING_NAMES = tuple(field.name for field in fields(Settings))
