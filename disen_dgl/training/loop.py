"""The one training loop. Kinds of training differ in its batches, objective and evaluator."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from disen_dgl.errors import InputError
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training.settings.groups import Settings

_Batch = TypeVar("_Batch")
_MANY_WEIGHTS = 10_000_000


class DivergenceError(InputError):
    """The same settings would fail again, so there is nothing to resume."""


class Validation(NamedTuple):
    score: float
    loss: float


class TestScores(NamedTuple):
    scores: dict[str, float]
    recall: dict[str, float]
    baseline: float | None


@dataclass(frozen=True)
class Epoch:
    """One row of a run's history. Epochs count from 1, and their time includes validation."""

    seed: int
    number: int
    train_loss: float
    valid_loss: float
    valid_score: float
    seconds: float


@dataclass(eq=False)
class Progress:
    """A run so far: all that is needed to go on with it, or to take its best model.

    Attributes:
        best: The best epoch's place in the history.
        state: The weights, the optimiser's and the generators' states after the last epoch.
    """

    history: list[Epoch] = field(default_factory=list)
    best: int = 0
    finished: bool = False
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    state: dict[str, Tensor] = field(default_factory=dict)


def train(
    model: nn.Module,
    batches: Callable[[int], Iterable[_Batch]],
    objective: Callable[[_Batch], Tensor],
    evaluator: Callable[[], Validation],
    settings: Settings,
    seed: int,
    progress: Progress,
    after_epoch: Callable[[Epoch], None],
    average: nn.Module | None = None,
) -> None:
    """Go on from ``progress``, and add to it, until validation stops improving.

    ``batches`` gives an epoch's batches from its number. With ``settings.averaging``, ``average``
    is a copy of the model that follows its weights. It is what the evaluator judges, and is kept.
    """
    optimizer = _optimizer(model, settings)
    kept = average or model
    if progress.state:
        _restore(progress.state, model, average, optimizer)
    if average:
        optimizer.register_step_post_hook(
            lambda *_: _follow(average, model, optimizer, settings.averaging)
        )
    while not progress.finished:
        number, started = len(progress.history) + 1, time.perf_counter()
        model.train()
        with reusing_memory():
            steps = map(partial(step, objective, optimizer), batches(number))
            losses = [_finite(loss, "training", number, settings) for loss in steps]
        model.eval()
        with torch.no_grad():
            score, valid_loss = evaluator()
        _finite(valid_loss, "validation", number, settings)
        seconds = time.perf_counter() - started
        epoch = Epoch(seed, number, sum(losses) / len(losses), valid_loss, score, seconds)

        progress.history.append(epoch)
        if number == 1 or merit(epoch, settings) > merit(progress.history[progress.best], settings):
            weights = {name: each.to("cpu", copy=True) for name, each in kept.state_dict().items()}
            progress.best, progress.best_weights = number - 1, weights
        stale = number - 1 - progress.best >= settings.patience
        progress.finished = stale or number == settings.epochs
        progress.state = {} if progress.finished else _state(model, average, optimizer)
        after_epoch(epoch)


def step(
    objective: Callable[[_Batch], Tensor], optimizer: torch.optim.Optimizer, batch: _Batch
) -> float:
    loss = objective(batch)
    value = loss.item()  # before the backward pass, which a GPU then runs while we sample
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return value


def merit(epoch: Epoch, settings: Settings) -> tuple[float, float]:
    """Larger is better. The loss breaks ties between scores, which are common."""
    return (epoch.valid_score if settings.stop_on == "score" else 0, -epoch.valid_loss)


def _optimizer(model: nn.Module, settings: Settings) -> torch.optim.Adam:
    weights = list(model.parameters())
    # The plain one makes several passes over the weights. Older CPU builds have no other.
    fused = sum(map(torch.numel, weights)) > _MANY_WEIGHTS and torch.__version__ >= "2.4"
    return torch.optim.Adam(
        weights, settings.learning_rate, weight_decay=settings.weight_decay, fused=fused or None
    )


@torch.no_grad()
def _follow(
    average: nn.Module, model: nn.Module, optimizer: torch.optim.Adam, decay: float
) -> None:
    """The first steps get a plain mean, so that the random start leaves no trace."""
    for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
        steps = float(optimizer.state[weight].get("step", 1))
        mean.lerp_(weight, max(1 - decay, 1 / steps))


def _state(
    model: nn.Module, average: nn.Module | None, optimizer: torch.optim.Adam
) -> dict[str, Tensor]:
    """Not copied: it holds until the next step."""
    device = next(model.parameters()).device
    state = {f"weights/{name}": each for name, each in model.state_dict().items()}
    if average:
        state.update({f"average/{name}": each for name, each in average.state_dict().items()})
    for name, weight in model.named_parameters():
        state.update({f"{key}/{name}": each for key, each in optimizer.state[weight].items()})
    state["random/cpu"] = torch.get_rng_state()
    if device.type == "cuda":
        state["random/cuda"] = torch.cuda.get_rng_state(device)
    return state


def _restore(
    state: dict[str, Tensor],
    model: nn.Module,
    average: nn.Module | None,
    optimizer: torch.optim.Adam,
) -> None:
    device = next(model.parameters()).device
    model.load_state_dict({name: state[f"weights/{name}"] for name in model.state_dict()})
    if average:
        average.load_state_dict({name: state[f"average/{name}"] for name in model.state_dict()})
    moments = {
        place: {key: state[f"{key}/{name}"] for key in ("step", "exp_avg", "exp_avg_sq")}
        for place, (name, _) in enumerate(model.named_parameters())
        if f"step/{name}" in state
    }
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    torch.set_rng_state(state["random/cpu"])
    if device.type == "cuda" and "random/cuda" in state:
        torch.cuda.set_rng_state(state["random/cuda"], device)


def _finite(loss: float, kind: str, epoch: int, settings: Settings) -> float:
    if not math.isfinite(loss):
        raise DivergenceError(
            f"The {kind} loss became {'NaN' if math.isnan(loss) else 'infinite'} in epoch {epoch}. "
            f"Lower learning_rate (now {settings.learning_rate:g}), "
            "and check that the features are finite."
        )
    return loss
