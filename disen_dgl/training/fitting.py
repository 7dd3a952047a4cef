"""``fit``: from a graph to trained models and their scores."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from disen_dgl.data.container import GraphData
from disen_dgl.data.table import listed
from disen_dgl.errors import InputError, check_counts
from disen_dgl.routing.frontend import choose_backend
from disen_dgl.training import loop
from disen_dgl.training.batches import full_graph_batches
from disen_dgl.training.classification import Classification
from disen_dgl.training.models import build_model
from disen_dgl.training.recipes import resolve
from disen_dgl.training.results import Result, Run
from disen_dgl.training.saving import Description
from disen_dgl.training.settings import Settings
from disen_dgl.training.trained import TrainedModel


def fit(
    data: GraphData,
    seed: int = 0,
    *,
    runs: int = 1,
    recipe: str | os.PathLike[str] | None = None,
    on_epoch: Callable[[loop.Epoch], None] | None = None,
    **settings: Any,
) -> Result:
    """Train a node classifier, stopping early on the validation nodes.

    Test labels are used once, to score the finished model. torch's random state is left
    as it was.

    Args:
        data: What :func:`load` returns.
        seed: The first run's seed. Each further run takes the next.
        runs: How many models to train.
        recipe: A bundled recipe's name or a TOML file. By default, a benchmark's own, and
            for any other graph ``default``, which is chosen from the graph. It tries two
            networks with the first seed, and goes on with the one that validates better.
        on_epoch: Called after each epoch with its row of the history.
        **settings: Override the recipe: ``model="gcn"``, ``channels=4``, ``epochs=50``, ...
    """
    if not isinstance(data, GraphData):
        raise InputError(f"fit takes what load returns, not a {type(data).__name__}.")
    check_counts(runs=runs)
    check_counts(0, seed=seed)
    if seed + runs > 2**32:
        raise InputError(f"Seeds must be below 2**32, not {seed + runs - 1}.")
    _check_labels(data)
    recipe_name, candidates = resolve(data, recipe, settings)
    routes = candidates[0].model == "disengcn"
    backend = choose_backend(candidates[0].backend, data.features) if routes else None

    started = time.perf_counter()
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        trials = [_run(data, each, seed, on_epoch) for each in candidates]
        first = max(
            trials, key=lambda run: loop.merit(run.history[run.best_epoch - 1], candidates[0])
        )
        resolved = first.model.settings
        finished = (
            first,
            *(_run(data, resolved, seed + more, on_epoch) for more in range(1, runs)),
        )
    return Result(
        metric=first.model.scores["metric"],
        recipe=recipe_name,
        backend=backend,
        settings=resolved,
        runs=finished,
        seconds=time.perf_counter() - started,
    )


def _check_labels(data: GraphData) -> None:
    if not data.class_names:
        table = data._provenance.attributes().table
        remedy = "Pass --nodes and --label"
        if table and table.names:
            remedy = f"Name their column with --label: one of {listed(table.names, 40)}"
        raise InputError(f"{data.name} has no labels. {remedy}.")
    if not len(data.train_nodes):
        raise InputError(f"The split of {data.name} has no labelled training nodes.")
    if len(data.labels[torch.cat([data.train_nodes, data.valid_nodes])].unique()) < 2:
        raise InputError(f"The training nodes of {data.name} have one class, and need two.")


def _run(
    data: GraphData,
    settings: Settings,
    seed: int,
    on_epoch: Callable[[loop.Epoch], None] | None,
) -> Run:
    task = Classification(data, settings)
    train, valid, test = full_graph_batches(data, settings)
    torch.default_generator.manual_seed(int(seed))
    network = build_model(settings, data.num_features, len(task.classes))
    validate = partial(task.validate, batch=valid)
    history, best = loop.train(
        network, lambda _: [train], task.loss, validate, settings, seed, on_epoch
    )
    tested = task.test(network, test)
    valid_score = best.valid_score if len(data.valid_nodes) else None
    description = Description(
        settings=settings,
        schema=data._provenance.schema,
        classes=task.classes,
        multilabel=data.multilabel,
        scores={
            "metric": task.metric,
            "valid": valid_score,
            "test": tested.scores,
            "seed": int(seed),
        },
    )
    return Run(
        seed=seed,
        model=TrainedModel(network, description),
        valid=valid_score,
        test=tested.scores.get(task.metric),
        scores=tested.scores,
        recall=tested.recall,
        baseline=tested.baseline,
        best_epoch=best.number,
        history=tuple(history),
    )
