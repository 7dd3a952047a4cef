"""Predicts a number for each node, with an interval.

The network learns the target on a standard scale, which is logarithmic if the target is skewed.
The intervals come from the errors on the validation nodes (split conformal prediction).
"""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import skew
from torch import Tensor, nn

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.missing_labels import no_labels_error
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.models.evaluation import by_quantile
from disen_dgl.nodes.task import NodeTask, Score
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.task import Target, TestScores

COVERAGE = 0.9
_SKEWED = 2  # the skewness from which a logarithmic scale is tried
_SMALL_VALUES = 0.05  # the quantile of the sizes below which that scale is linear
_NORMAL_INTERVAL = (-1.645, 1.645)  # until the validation nodes have given one


class Scale(NamedTuple):
    """From values to what the network learns, and back.

    Attributes:
        unit: None for a linear scale. Otherwise it is ``asinh(value / unit)``: a logarithm that
            also takes zero and negative values.
        farthest: How far from the centre a prediction may lie, in spreads.
    """

    unit: float | None
    centre: float = 0.0
    spread: float = 1.0
    farthest: float | None = None

    @classmethod
    def of(cls, values: Tensor) -> "Scale":
        logarithmic = cls(float(np.quantile(values[values != 0].abs(), _SMALL_VALUES)))
        as_they_are, as_logs = (abs(skew(each)) for each in (values, logarithmic.standard(values)))
        kind = logarithmic if as_they_are > max(_SKEWED, 2 * as_logs) else cls(None)
        bent = kind.standard(values)
        scale = kind._replace(centre=float(bent.mean()), spread=float(bent.std()))
        # Undoing a logarithm would turn a stray output into an absurd value.
        farthest = float(scale.standard(values).abs().max()) + 1 if scale.unit else None
        return scale._replace(farthest=farthest)

    def standard(self, values: Tensor) -> Tensor:
        bent = torch.asinh(values / self.unit) if self.unit else values
        return (bent - self.centre) / self.spread

    def values(self, standard: Tensor, shift: float = 0.0) -> Tensor:
        near = standard.clamp(-self.farthest, self.farthest) if self.farthest else standard
        bent = (near.double() + shift) * self.spread + self.centre
        return torch.sinh(bent) * self.unit if self.unit else bent


class Regression(NodeTask):
    name = keyword = "regress"
    usual_scores = ("r2",)
    recipe, plain_metric = "default", "r2"
    reading: ClassVar[Mapping[str, Any]] = {"task": "regress"}

    @classmethod
    def suits(cls, data: Data) -> bool:
        return data.labels.is_floating_point()

    @classmethod
    def aligned(cls, data: GraphData, target: Target) -> GraphData:
        return with_fields(data, labels=_numbers(data), class_names=())

    def check(self, overrides: Mapping[str, Any]) -> None:
        if len(self._values[self.data.train_nodes].unique()) < 2:
            raise InputError(f"The training nodes of {self.data.name} need two different values.")

    @functools.cached_property
    def target(self) -> Target:
        scale = Scale.of(self._values[self.data.train_nodes])
        known = self._values[torch.cat([self.data.train_nodes, self.data.valid_nodes])]
        bounds = (_rounded(known.min(), ROUND_FLOOR), _rounded(known.max(), ROUND_CEILING))
        details = {"scale": scale._asdict(), "interval": _NORMAL_INTERVAL, "range": bounds}
        return Target(self.name, 1, details=details)

    def targets(self, nodes: Tensor) -> Tensor:
        return self._scale.standard(self._values[nodes, None]).float()

    @classmethod
    def known_values(cls, data: Data, target: Target) -> tuple[Tensor, Tensor]:
        if not (data.class_names or data.labels.is_floating_point()):
            return super().known_values(data, target)
        values = _numbers(data)
        nodes = values.isfinite().nonzero()[:, 0]
        # A slip of the keyboard must not carry its neighbours away.
        near = values[nodes, None].clamp(*target.details["range"])
        return nodes, Scale(**target.details["scale"]).standard(near).float()

    def loss(self, outputs: Tensor, targets: Tensor, settings: Settings) -> Tensor:
        return nn.functional.mse_loss(outputs, targets)

    def scores(self) -> dict[str, Score]:
        scale, bounds = self._scale, self.target.details.get("range", (-math.inf, math.inf))

        def r2(outputs: Tensor, targets: Tensor) -> float:
            true = scale._replace(farthest=None).values(targets)
            return _r2(scale.values(outputs).clamp(*bounds), true)

        def r2_log(outputs: Tensor, targets: Tensor) -> float:
            return _r2(scale.standard(scale.values(outputs).clamp(*bounds)), targets)

        return {"r2": r2, "r2_log": r2_log} if scale.unit else {"r2": r2}

    def metric(self, settings: Settings) -> str:
        """Take ``r2_log`` for a skewed target, whose plain R2 hangs on its few largest values."""
        usual = list(self.scores())[-1]
        return usual if settings.metric == "auto" else super().metric(settings)

    def calibrated(self, validation_outputs: Callable[[], Tensor], settings: Settings) -> Target:
        nodes = self.data.valid_nodes
        errors = (self.targets(nodes) - validation_outputs()).ravel().sort().values.tolist()
        outside = math.floor((len(errors) + 1) * (1 - COVERAGE) / 2 + 1e-9)  # on each side
        if not outside:
            return self.target
        interval = (min(errors[outside - 1], 0), max(errors[-outside], 0))
        return replace(self.target, details={**self.target.details, "interval": interval})

    def reported_scores(
        self, outputs: Tensor, nodes: Tensor, settings: Settings
    ) -> dict[str, float]:
        found, true = self.predictions(outputs, self.target, False), self._values[nodes].numpy()
        scores = super().reported_scores(outputs, nodes, settings)
        return scores | {
            "r2": _r2(torch.from_numpy(found["value"]), self._values[nodes]),
            "mae": float(np.abs(found["value"] - true).mean()),
            "coverage": float(((found["low"] <= true) & (true <= found["high"])).mean()),
        }

    def test_scores(self, outputs: Tensor, settings: Settings) -> TestScores:
        nodes, known = self.data.test_nodes, self._values[self.data.train_nodes]
        scores, metric = self.reported_scores(outputs, nodes, settings), self.metric(settings)
        scores["constant_mae"] = float((self._values[nodes] - known.median()).abs().mean())
        mean = self._scale.standard(known.mean()).item() if metric == "r2" else 0.0
        constant = self.reported_scores(torch.full_like(outputs, mean), nodes, settings)
        return TestScores(scores, {}, constant[metric])

    @classmethod
    def predictions(cls, outputs: Tensor, target: Target, probabilities: bool) -> dict[str, Any]:
        if probabilities:
            raise InputError("A regression has no classes. Leave out --probabilities.")
        scale, (below, above) = Scale(**target.details["scale"]), target.details["interval"]
        shifts = {"value": 0, "low": below, "high": above}
        bounds = target.details.get("range", (-math.inf, math.inf))
        return {
            name: scale.values(outputs[:, 0], shift).numpy().clip(*bounds)
            for name, shift in shifts.items()
        }

    def node_results(self, outputs: Tensor, nodes: Tensor) -> dict[str, Any]:
        true, found = self._values[nodes].numpy(), self.predictions(outputs, self.target, False)
        return {"true": true, **found, "error": found["value"] - true}

    def diagnostics(self, outputs: Tensor, nodes: Tensor) -> dict[str, pd.DataFrame]:
        results = pd.DataFrame(self.node_results(outputs, nodes))
        results["covered"] = results["true"].between(results["low"], results["high"])
        calibration = by_quantile(results, results["value"], "predicted").agg(
            nodes=("true", "size"),
            median_predicted=("value", "median"),
            median_true=("true", "median"),
            coverage=("covered", "mean"),
        )
        return {"calibration": calibration}

    @classmethod
    def summary(cls, metric: str, tested: TestScores) -> list[str]:
        if tested.baseline is None:
            return ["There are no test nodes with a value."]
        skewed = "The target is skewed, so it is learned on a log scale, on which r2_log is the R2."
        return [
            f"always predicting the training nodes' mean: {metric} {tested.baseline:.4f}",
            "mae is the mean absolute error, and constant_mae that of predicting their median.",
            f"coverage is the share of values within their interval, which aims at {COVERAGE:.0%}.",
            *[skewed] * (metric == "r2_log"),
        ]

    @functools.cached_property
    def _values(self) -> Tensor:
        return _numbers(self.data)

    @property
    def _scale(self) -> Scale:
        return Scale(**self.target.details["scale"])


def _numbers(data: Data) -> Tensor:
    """Return each node's value, or NaN. Classes that are all numbers count as those."""
    if data.labels.is_floating_point():
        return data.labels.double()
    if not data.class_names:
        raise no_labels_error(data)
    numbers = pd.to_numeric(pd.Series([*data.class_names, "nan"]), errors="coerce").to_numpy(float)
    if data.multilabel or not np.isfinite(numbers[:-1]).all():
        raise InputError(f"The labels of {data.name} are not numbers. Leave out --task regress.")
    return torch.from_numpy(numbers[data.labels.numpy()])


def _rounded(value: Tensor, way: str) -> float:
    """Return a bound with two digits, so that a model does not hold any node's own value."""
    return float(Context(prec=2, rounding=way).create_decimal(repr(value.item())))


def _r2(predicted: Tensor, true: Tensor) -> float:
    """Return the share of the variance that is explained; 0 if there is none to explain."""
    variance = float(true.double().var(correction=0))
    return 1 - float((predicted.double() - true).square().mean()) / variance if variance else 0.0
