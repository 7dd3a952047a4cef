"""``compare``: our network and the baselines on the same splits, and what the differences mean."""

import logging
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.models.trained import outputs_of
from disen_dgl.nn.registry import NETWORKS
from disen_dgl.training import devices
from disen_dgl.training.fitting import carry_out, splits_of
from disen_dgl.training.loop import Epoch
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.settings.resolution import DEFAULT, resolve
from disen_dgl.training.tasks.node_task import NodeTask
from disen_dgl.tuning.simple_baselines import BASELINES

OURS, UNIFORM, WITHOUT_GRAPH = "residual", "residual-sage", "residual-mlp"
USUAL_MODELS = (OURS, UNIFORM, "residual-gcn", "residual-gat", WITHOUT_GRAPH, *BASELINES)
_RESAMPLES, _MOST_RESAMPLED = 40, 5000
_log = logging.getLogger(__name__)


class Row(NamedTuple):
    """One model's mean scores, and its seconds for all runs. One that failed has an ``error``."""

    model: str
    valid: float | None
    test: float | None
    test_std: float | None
    seconds: float
    error: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    """What ``compare`` returns.

    Attributes:
        best: The model with the best validation score.
        findings: Sentences on which differences are more than noise.
    """

    metric: str
    best: str
    models: tuple[Row, ...]
    findings: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """Return a row for each model."""
        return pd.DataFrame(self.models).set_index("model")


@dataclass(frozen=True, eq=False)
class _Split:
    task: NodeTask
    data: GraphData
    settings: Settings

    def score(self, outputs: Tensor, nodes: Tensor) -> float:
        score = self.task.scores()[self.task.metric(self.settings)]
        return score(*self.task.comparable(outputs, nodes))

    def resampled_scores(self, test_outputs: Tensor, number: int) -> list[float]:
        """Return the scores on bootstrap samples of the test nodes, which all models share."""
        nodes, scores = self.data.test_nodes, []
        size = (_RESAMPLES, min(len(nodes), _MOST_RESAMPLED))
        whole = self.score(test_outputs, nodes)
        for rows in torch.from_numpy(np.random.default_rng(number).integers(len(nodes), size=size)):
            try:
                found = self.score(test_outputs[rows], nodes[rows])
            except InputError:  # a ranking score, on a sample of one class
                found = whole
            scores.append(whole + (found - whole) * (len(rows) / len(nodes)) ** 0.5)
        return scores


@dataclass(eq=False)
class _Runs:
    """One model's."""

    valid: list[float] = field(default_factory=list)
    test: list[float] = field(default_factory=list)
    resampled: list[list[float]] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def spread(self) -> float:
        return statistics.stdev(self.test) if len(self.test) > 1 else 0.0


def compare(
    data: GraphData,
    seed: int = 0,
    *,
    runs: int | None = None,
    folds: int | None = None,
    models: str | Sequence[str] | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    device: devices.DeviceName = None,
    **settings: Any,
) -> Comparison:
    """Train our network and the baselines on the same splits, each with the recipe ``default``.

    A model that fails gets a row with its error. Progress goes to the logger ``disen_dgl``.

    Args:
        data: What :func:`load` returns.
        seed, folds, on_epoch, device: As for :func:`fit`.
        runs: The seeds for each model and split. By default 3, or with ``folds`` 1.
        models: Any values of the setting ``model``, ``label-propagation`` and ``trees``.
        **settings: For all networks: ``metric="roc_auc"``, ``epochs=50``, ...

    Returns:
        A row for each of the ``models``, the ``best`` of them, and ``findings`` in words.

    Example:
        >>> from disen_dgl import load
        >>> found = compare(load("karate"), runs=1, models="label-propagation,mlp", epochs=1)
        >>> found.best, list(found.table().index)
        ('label-propagation', ['label-propagation', 'mlp'])
    """
    if not isinstance(data, GraphData):
        raise InputError(f"compare takes a whole graph, from load, not a {type(data).__name__}.")
    runs = (1 if folds else 3) if runs is None else runs
    check_counts(runs=runs)
    check_counts(0, seed=seed)
    names = list(dict.fromkeys(_names(models, settings)))
    device, seeds = devices.choose_device(device), range(seed, seed + runs)
    splits = [_checked_split(each, settings, device) for each in splits_of(data, folds)]
    rows, finished = [], dict[str, _Runs]()
    for place, name in enumerate(names, 1):
        _log.info("Training %s (%d of %d).", name, place, len(names))
        own = _Runs()
        try:
            for number, split in enumerate(splits):
                _add_runs(own, name, split, number, seeds, settings, device, on_epoch)
        except Exception as error:  # whatever went wrong with this model, the others may work
            rows.append(
                Row(name, None, None, None, own.seconds, str(error) or type(error).__name__)
            )
            continue
        finished[name] = own
        means = statistics.fmean(own.valid), statistics.fmean(own.test)
        rows.append(Row(name, *means, own.spread, own.seconds))
    if not finished:
        raise InputError(f"Every model failed. The first: {rows[0].error}")
    best = max(finished, key=lambda name: statistics.fmean(finished[name].valid))
    findings = _findings(finished, best, data.adjacency_features, len(splits))
    metric = splits[0].task.metric(splits[0].settings)
    return Comparison(metric=metric, best=best, models=tuple(rows), findings=findings)


def _names(models: str | Sequence[str] | None, settings: dict[str, Any]) -> Sequence[str]:
    if "model" in settings:
        raise InputError("compare trains several models: list them with --models.")
    names = models.replace(",", " ").split() if isinstance(models, str) else models
    for name in names or ():
        check_choice("model", name, [*NETWORKS, *BASELINES])
    return names or USUAL_MODELS


def _checked_split(data: Any, settings: dict[str, Any], device: torch.device) -> _Split:
    # With labels=True, a graph that has none gets the error that says how to name them.
    plan = resolve(data, DEFAULT, {"labels": True, **settings}, device, warn=False)
    if not isinstance(plan.task, NodeTask):
        raise InputError("compare scores predictions of labels. Leave out --no-labels.")
    if not (len(data.valid_nodes) and len(data.test_nodes)):
        raise InputError(f"Comparing needs validation and test nodes, and {data.name} has too few.")
    return _Split(plan.task, data, plan.candidates[0])


def _add_runs(
    runs: _Runs,
    name: str,
    split: _Split,
    number: int,
    seeds: range,
    settings: dict[str, Any],
    device: torch.device,
    on_epoch: Callable[[Epoch], None] | None,
) -> None:
    data, started = split.data, time.perf_counter()
    if name in BASELINES:
        found = [_best_choice(name, split, seed) for seed in seeds]
        runs.seconds += time.perf_counter() - started
    else:
        plan = resolve(data, DEFAULT, {**settings, "model": name}, device, warn=name == OURS)
        result = carry_out([plan], seeds, device, on_epoch)
        runs.seconds += result.seconds
        found = [
            (run.valid or 0, outputs_of(run.model, data, data.test_nodes, device))
            for run in result.runs
        ]
    for valid, test_outputs in found:
        runs.valid.append(valid)
        runs.test.append(split.score(test_outputs, data.test_nodes))
        runs.resampled.append(split.resampled_scores(test_outputs, number))


def _best_choice(name: str, split: _Split, seed: int) -> tuple[float, Tensor]:
    """Return the validation score and the test outputs of a simple baseline's best settings."""
    task, data = split.task, split.data

    def judged(means: Any) -> tuple[float, Tensor]:
        valid, test = (
            task.outputs_from(torch.from_numpy(means)[nodes].float())
            for nodes in (data.valid_nodes, data.test_nodes)
        )
        return split.score(valid, data.valid_nodes), test

    return max(map(judged, BASELINES[name](task, data, seed)), key=lambda pair: pair[0])


def _gap(one: _Runs, other: _Runs, splits: int) -> tuple[float, float]:
    """Return the difference of the test scores, and twice its standard error."""
    differences = np.subtract(one.test, other.test)
    of_nodes = np.subtract(one.resampled, other.resampled).mean(0).var(ddof=1)
    of_runs = differences.var(ddof=1) / len(differences) if len(differences) > 1 else 0
    # The spread between folds already holds that of their nodes.
    variance = max(of_nodes, of_runs) if splits > 1 else of_nodes + of_runs
    return float(differences.mean()), 2 * float(variance) ** 0.5


def _findings(runs: dict[str, _Runs], best: str, featureless: bool, splits: int) -> tuple[str, ...]:
    def side(one: str, other: str) -> int:
        gap, noise = _gap(runs[one], runs[other], splits)
        return int(np.sign(gap)) if abs(gap) > noise else 0

    by_side = {s: [n for n in runs if n != best and side(best, n) == s] for s in (1, 0, -1)}
    found = [f"{best} has the best validation score."]
    relations = {1: "is clearly ahead of", 0: "is within the noise of", -1: "is clearly behind"}
    for each, names in by_side.items():
        found += [f"On the test nodes it {relations[each]} {', '.join(names)}."] * bool(names)
    if OURS in runs and UNIFORM in runs:
        effect = {1: "clearly better than", 0: "within the noise of", -1: "clearly worse than"}
        found.append(f"Routing is {effect[side(OURS, UNIFORM)]} a plain mean ({UNIFORM}).")
    with_graph = [name for name in runs if name not in (WITHOUT_GRAPH, "mlp")]
    if WITHOUT_GRAPH in runs and with_graph and not featureless:
        top = max(with_graph, key=lambda name: statistics.fmean(runs[name].valid))
        gain = _gap(runs[top], runs[WITHOUT_GRAPH], splits)[0]
        found.append(
            f"The graph adds {gain:.4f} to what the features alone give ({WITHOUT_GRAPH})."
            if side(top, WITHOUT_GRAPH) > 0
            else f"The graph adds nothing clear to what the features alone give ({WITHOUT_GRAPH})."
        )
    return tuple(found)
