"""``fit``: from a graph to trained models and their scores."""

import os
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.errors import InputError, check_counts
from disen_dgl.nn.losses import classification_loss
from disen_dgl.routing.frontend import choose_backend
from disen_dgl.training import loop
from disen_dgl.training.batches import Batch, full_graph_batches
from disen_dgl.training.models import build_model
from disen_dgl.training.recipes import resolve
from disen_dgl.training.results import Result, Run
from disen_dgl.training.scores import scores_for
from disen_dgl.training.settings import Settings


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
        recipe: A bundled recipe's name or a TOML file. By default, the benchmark's own.
        on_epoch: Called after each epoch with its row of the history.
        **settings: Override the recipe: ``model="gcn"``, ``channels=4``, ``epochs=50``, ...
    """
    if not isinstance(data, GraphData):
        raise InputError(f"fit takes what load returns, not a {type(data).__name__}.")
    check_counts(runs=runs)
    check_counts(0, seed=seed)
    if seed + runs > 2**32:
        raise InputError(f"Seeds must be below 2**32, not {seed + runs - 1}.")
    if not all(map(len, (data.train_nodes, data.valid_nodes, data.test_nodes))):
        raise InputError(
            f"{data.name} needs training, validation and test nodes: one set is empty."
        )
    recipe_name, resolved = resolve(data.name, recipe, settings)
    routes = resolved.model == "disengcn"
    backend = choose_backend(resolved.backend, data.features) if routes else None

    started = time.perf_counter()
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        finished = tuple(_run(data, resolved, seed + index, on_epoch) for index in range(runs))
    return Result(
        metric=next(iter(finished[0].scores)),
        recipe=recipe_name,
        backend=backend,
        settings=resolved,
        runs=finished,
        seconds=time.perf_counter() - started,
    )


def _run(
    data: GraphData, settings: Settings, seed: int, on_epoch: Callable[[loop.Epoch], None] | None
) -> Run:
    train, valid, test = full_graph_batches(data, settings)
    scores = scores_for(data.multilabel)
    metric = next(iter(scores))

    def validate(model: nn.Module) -> loop.Validation:
        logits = valid.logits(model)
        loss = classification_loss(logits, valid.labels).item()
        return loop.Validation(scores[metric](logits, valid.labels), loss)

    torch.default_generator.manual_seed(int(seed))
    model = build_model(settings, data.num_features, data.num_classes)
    history, best = loop.train(model, lambda _: [train], _loss, validate, settings, seed, on_epoch)
    with torch.no_grad():
        logits = test.logits(model)
    test_scores = {name: score(logits, test.labels) for name, score in scores.items()}
    return Run(
        seed=seed,
        model=model,
        valid=best.valid_score,
        test=test_scores[metric],
        scores=test_scores,
        best_epoch=best.number,
        history=tuple(history),
    )


def _loss(model: nn.Module, batch: Batch) -> Tensor:
    return classification_loss(batch.logits(model), batch.labels)
