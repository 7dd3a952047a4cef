"""``compare``: our network and the baselines on the same splits, and what the differences mean."""

import logging
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from disen_dgl.data.container import GraphData
from disen_dgl.displayed import Displayed
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.fitting.fit import carry_out, splits_of
from disen_dgl.fitting.planning import Plan, plan_for, resolve, with_one_metric
from disen_dgl.links.comparing import ComparedLinks
from disen_dgl.links.task import MissingLinks
from disen_dgl.models.comparing import ComparedSplit
from disen_dgl.nn.registry import networks_in
from disen_dgl.nodes.comparing import ComparedNodes
from disen_dgl.nodes.task import NodeTask
from disen_dgl.training import devices
from disen_dgl.training.loop import Epoch
from disen_dgl.training.settings.recipes import DEFAULT

WITHOUT_GRAPH = ("residual-mlp", "linear")
_COMPARED: dict[type, type[ComparedSplit]] = {NodeTask: ComparedNodes, MissingLinks: ComparedLinks}
_log = logging.getLogger(__name__)


class Row(NamedTuple):
    """One model's mean scores, and its seconds for all runs.

    A single run has no ``test_std``, and a model that failed has an ``error``.
    """

    model: str
    valid: float | None
    test: float | None
    test_std: float | None
    seconds: float
    error: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison(Displayed):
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


@dataclass(eq=False)
class _Runs:
    """One model's."""

    valid: list[float] = field(default_factory=list)
    test: list[float] = field(default_factory=list)
    resampled: list[list[float]] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.test) if len(self.test) > 1 else None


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
        models: ``default``, which is what :func:`fit` trains; any value of the setting ``model``,
            alone; ``linear``, ``linear-graph``, ``label-propagation`` and ``trees``. For
            links: ``links``, ``links-uniform``, ``links-gcn``, ``common-neighbours``,
            ``resource-allocation``, ``adamic-adar`` and ``trees``.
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
    if "model" in settings:
        raise InputError("compare trains several models: list them with --models.")
    device, seeds = devices.choose_device(device), range(seed, seed + runs)
    # With labels=True, a graph that has none gets the error that says how to name them.
    about = (DEFAULT, {"labels": True, **settings}, device)
    plans = [resolve(each, *about, warn=False) for each in splits_of(data, folds, settings)]
    splits = [_compared(plan, number) for number, plan in enumerate(with_one_metric(plans))]
    names = _names(models, splits[0])
    rows, finished = [], dict[str, _Runs]()
    for place, name in enumerate(names, 1):
        _log.info("Training %s (%d of %d).", name, place, len(names))
        own = _Runs()
        try:
            for split in splits:
                _add_runs(own, name, split, seeds, settings, device, on_epoch)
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
    findings = _findings(finished, best, splits)
    return Comparison(metric=splits[0].metric, best=best, models=tuple(rows), findings=findings)


def _names(models: str | Sequence[str] | None, split: ComparedSplit) -> list[str]:
    names = models.replace(",", " ").split() if isinstance(models, str) else models
    blend = [DEFAULT] if split.blends else []
    for name in names or ():
        check_choice("model", name, [*blend, *networks_in(split.task.family), *split.baselines])
    return list(dict.fromkeys(names or (*blend, *split.networks, *split.baselines)))


def _compared(plan: Plan, number: int) -> ComparedSplit:
    candidates, task = plan.candidates, plan.task
    for kind, split in _COMPARED.items():
        if isinstance(task, kind):
            return split(task, task.metric(candidates[0]), number)
    raise InputError(
        "compare scores predictions of labels or links, so leave out --no-labels. Named reasons "
        "are scored by disen train: for the same without routing, give it --model hints-uniform."
    )


def _add_runs(
    runs: _Runs,
    name: str,
    split: ComparedSplit,
    seeds: range,
    settings: dict[str, Any],
    device: torch.device,
    on_epoch: Callable[[Epoch], None] | None,
) -> None:
    if name in split.baselines:
        started = time.perf_counter()
        found = [split.of_baseline(name, seed) for seed in seeds]
        runs.seconds += time.perf_counter() - started
    else:
        own, ours = settings, name == (DEFAULT if split.blends else split.networks[0])
        if name != DEFAULT:
            own = ({"blend": False} if split.blends else {}) | settings | {"model": name}
        plan = plan_for(split.task, DEFAULT, own, device, warn=ours)
        candidates = [replace(each, metric=split.metric) for each in plan.candidates]
        result = carry_out([Plan(DEFAULT, candidates, split.task)], seeds, device, on_epoch)
        runs.seconds += result.seconds
        found = [split.of_model(run.model, device) for run in result.runs]
    for valid, test, resampled in found:
        runs.valid.append(valid)
        runs.test.append(test)
        runs.resampled.append(resampled)


def _gap(one: _Runs, other: _Runs, splits: int) -> tuple[float, float]:
    """Return the difference of the test scores, and twice its standard error."""
    differences = np.subtract(one.test, other.test)
    of_nodes = np.subtract(one.resampled, other.resampled).mean(0).var(ddof=1)
    of_runs = differences.var(ddof=1) / len(differences) if len(differences) > 1 else 0
    # The spread between folds already holds that of their nodes.
    variance = max(of_nodes, of_runs) if splits > 1 else of_nodes + of_runs
    return float(differences.mean()), 2 * float(variance) ** 0.5


def _findings(runs: dict[str, _Runs], best: str, splits: list[ComparedSplit]) -> tuple[str, ...]:
    count, featureless = len(splits), splits[0].task.data.adjacency_features
    (ours, uniform, *_), unit = splits[0].networks, splits[0].unit

    def side(one: str, other: str) -> int:
        gap, noise = _gap(runs[one], runs[other], count)
        return int(np.sign(gap)) if abs(gap) > noise else 0

    by_side = {s: [n for n in runs if n != best and side(best, n) == s] for s in (1, 0, -1)}
    found = [f"{best} has the best validation score."] if len(runs) > 1 else []
    relations = {1: "is clearly ahead of", 0: "is within the noise of", -1: "is clearly behind"}
    for each, names in by_side.items():
        if names:
            found.append(f"On the test {unit} it {relations[each]} {', '.join(names)}.")
    if ours in runs and uniform in runs:
        effect = {1: "clearly better than", 0: "within the noise of", -1: "clearly worse than"}
        other = f"{splits[0].without_routing} ({uniform})"
        found.append(f"Routing is {effect[side(ours, uniform)]} {other}.")
    # Only a model that has the features too can show what the graph adds to them.
    # A blend cannot, as it also gains from being several models.
    others = (*WITHOUT_GRAPH, "mlp", "label-propagation", DEFAULT)
    groups = [n for n in runs if n not in others], [n for n in runs if n in WITHOUT_GRAPH]
    if all(groups) and not featureless:
        top, alone = (max(each, key=lambda n: statistics.fmean(runs[n].valid)) for each in groups)
        gain = _gap(runs[top], runs[alone], count)[0]
        found.append(
            f"The graph adds {gain:.4f} to what the features alone give ({alone})."
            if side(top, alone) > 0
            else f"The graph adds nothing clear to what the features alone give ({alone})."
        )
    return tuple(found)
