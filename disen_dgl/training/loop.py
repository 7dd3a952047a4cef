"""The one training loop. Kinds of training differ in its batches, objective and evaluator."""

import copy
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from disen_dgl.errors import InputError
from disen_dgl.training.settings import Settings

_Batch = TypeVar("_Batch")


class Validation(NamedTuple):
    score: float
    loss: float


@dataclass(frozen=True)
class Epoch:
    """One row of a run's history. Epochs count from 1, and their time includes validation."""

    seed: int
    number: int
    train_loss: float
    valid_loss: float
    valid_score: float
    seconds: float


def train(
    model: nn.Module,
    batches: Callable[[int], Iterable[_Batch]],
    objective: Callable[[nn.Module, _Batch], Tensor],
    evaluator: Callable[[nn.Module], Validation],
    settings: Settings,
    seed: int,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> tuple[list[Epoch], Epoch]:
    """Train until validation stops improving. Returns the history and its best epoch.

    ``batches`` gives an epoch's batches from its number. The model is left with the best
    epoch's weights, in evaluation mode.
    """
    optimizer = torch.optim.Adam(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    history: list[Epoch] = []
    best = 0  # its place in the history
    for number in range(1, settings.epochs + 1):
        started = time.perf_counter()
        model.train()
        losses = []
        for batch in batches(number):
            optimizer.zero_grad()
            loss = objective(model, batch)
            losses.append(_finite(loss.item(), "training", number, settings))
            loss.backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            score, valid_loss = evaluator(model)
        _finite(valid_loss, "validation", number, settings)
        seconds = time.perf_counter() - started
        epoch = Epoch(seed, number, sum(losses) / len(losses), valid_loss, score, seconds)
        history.append(epoch)
        if on_epoch:
            on_epoch(epoch)

        if number == 1 or merit(epoch, settings) > merit(history[best], settings):
            best, best_weights = number - 1, copy.deepcopy(model.state_dict())
        elif number - history[best].number >= settings.patience:
            break
    model.load_state_dict(best_weights)
    model.zero_grad()
    return history, history[best]


def merit(epoch: Epoch, settings: Settings) -> tuple[float, float]:
    """Larger is better. The loss breaks ties between scores, which are common."""
    return (epoch.valid_score if settings.stop_on == "score" else 0, -epoch.valid_loss)


def _finite(loss: float, kind: str, epoch: int, settings: Settings) -> float:
    if not math.isfinite(loss):
        raise InputError(
            f"The {kind} loss became {'NaN' if math.isnan(loss) else 'infinite'} in epoch {epoch}. "
            f"Lower learning_rate (now {settings.learning_rate:g}), "
            "and check that the features are finite."
        )
    return loss
