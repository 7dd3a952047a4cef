"""The one training loop. Tasks differ only in the objective that they give it."""

import copy
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.distributed.process_group import ALONE, ProcessGroup
from disen_dgl.errors import InputError
from disen_dgl.nn.network import Trainable
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training.settings.groups import Settings

_MANY_WEIGHTS = 10_000_000


class DivergenceError(InputError):
    """The loss is no longer finite. Resuming would fail in the same way."""


class Validation(NamedTuple):
    score: float
    loss: float


class Objective(Protocol):
    """What the loop needs of a task: batches, a loss on each, and a validation."""

    trains_all_weights: bool

    def batches(self, seed: int, epoch: int) -> Iterable[Any]: ...

    def loss(self, network: Any, batch: Any, average: Any = None) -> Tensor:
        """Return a batch's loss. ``average`` has the moving average of the weights, if any."""

    def validate(self, network: Any) -> Validation: ...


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
        restart: Which of its seed's independent attempts it is, from 0.
        best: The best epoch's place in the history.
        state: The weights, the optimiser's and the generators' states after the last epoch.
    """

    history: list[Epoch] = field(default_factory=list)
    best: int = 0
    finished: bool = False
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    state: dict[str, Tensor] = field(default_factory=dict)
    seed: int = 0
    restart: int = 0

    @property
    def own_seed(self) -> int:
        """The seed of its random numbers. A restart's must be no other run's."""
        return derived_seed(self.seed, self.restart) if self.restart else int(self.seed)


def train(
    model: Trainable,
    objective: Objective,
    settings: Settings,
    progress: Progress,
    after_epoch: Callable[[Epoch], None],
    group: ProcessGroup = ALONE,
    to_beat: float = -math.inf,
) -> None:
    """Go on from ``progress``, and add to it, until validation stops improving.

    With ``settings.averaging``, it is the moving average of the weights that is judged and kept.
    ``to_beat`` is the best validation score of the candidates before it.
    """
    optimizer = _optimizer(model, settings)
    average = _MovingAverage(model, settings.averaging) if settings.averaging else None
    kept = average.module if average else model
    loss_of = group.objective(
        model, partial(objective.loss, average=average and kept), objective.trains_all_weights
    )
    if progress.state:
        _restore(progress.state, model, average, optimizer)

    def learn_from(batch: Any) -> float:
        loss = step(loss_of, optimizer, batch)
        if average:  # not by the optimiser's hook, which torch 2.1 drops once anything is compiled
            average.update()
        return loss

    while not progress.finished:
        number, started = len(progress.history) + 1, time.perf_counter()
        if group.size > 1:  # each process has its own dropout, and so no random state to keep
            device = next(model.parameters()).device
            seed_torch(derived_seed(progress.own_seed, number, group.rank), device)
        model.train()
        with reusing_memory():
            batches = objective.batches(progress.own_seed, number)
            steps = map(learn_from, batches)
            losses = [_finite(loss, "training", number, settings) for loss in steps]
        with torch.no_grad():
            own_view = objective.validate(kept.eval())
        # Machines may round differently, but must stop together.
        score, valid_loss = group.run_on_first(partial(Validation, *own_view))
        _finite(valid_loss, "validation", number, settings)
        seconds = time.perf_counter() - started
        epoch = Epoch(progress.seed, number, sum(losses) / len(losses), valid_loss, score, seconds)

        progress.history.append(epoch)
        if number == 1 or merit(epoch, settings) > merit(progress.history[progress.best], settings):
            weights = {name: each.clone() for name, each in kept.state_dict().items()}
            progress.best, progress.best_weights = number - 1, weights
        progress.finished = number == settings.epochs or _should_stop(progress, settings, to_beat)
        progress.state = {} if progress.finished else _state(model, average, optimizer)
        if progress.finished:  # not sooner, since each copy waits for the GPU
            progress.best_weights = {name: x.cpu() for name, x in progress.best_weights.items()}
        after_epoch(epoch)


def step(loss_of: Callable[[Any], Tensor], optimizer: torch.optim.Optimizer, batch: Any) -> float:
    """Move the weights once, and return the batch's loss."""
    loss = loss_of(batch)
    value = loss.item()  # before the backward pass, which a GPU then runs while we sample
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return value


def merit(epoch: Epoch, settings: Settings) -> tuple[float, float]:
    """Return how good an epoch was, to be compared. The loss breaks ties between scores."""
    return (epoch.valid_score if settings.stop_on != "loss" else 0, -epoch.valid_loss)


def _should_stop(progress: Progress, settings: Settings, to_beat: float) -> bool:
    history, patience = progress.history, settings.patience
    stale = len(history) - 1 - progress.best >= patience
    if settings.stop_on != "both" or len(history) <= patience:
        return stale
    # A falling loss keeps a run going past a lucky score.
    lowest = min(history, key=lambda epoch: epoch.valid_loss)
    # A candidate is given up if even its recent pace would not take it into the lead.
    best = history[progress.best].valid_score
    pace = (best - max(epoch.valid_score for epoch in history[:-patience])) / patience
    hopeless = (
        len(history) >= 2 * patience and best + pace * (settings.epochs - len(history)) < to_beat
    )
    return hopeless or (stale and len(history) - lowest.number >= patience)


def derived_seed(*key: int) -> int:
    return int(np.random.default_rng(key).integers(2**62))


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed the CPU and this device alone, which are the generators that ``fit`` restores."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


def _optimizer(model: Trainable, settings: Settings) -> torch.optim.Adam:
    groups, rate = model.parameter_groups(settings.learning_rate), settings.learning_rate
    # The plain one makes several passes over each tensor. Older CPU builds have no other.
    many = sum(map(torch.numel, model.parameters())) > _MANY_WEIGHTS
    fused = (many or len(groups) > 1) and torch.__version__ >= "2.4"
    return torch.optim.Adam(groups, rate, weight_decay=settings.weight_decay, fused=fused or None)


class _MovingAverage:
    """A copy of a model that follows its weights. torch's own waits for a GPU at each step."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.module, self.steps = copy.deepcopy(model).eval(), 0
        self._model, self._decay = model, decay

    @torch.no_grad()
    def update(self) -> None:
        self.steps += 1
        # The first steps get a plain mean, so that the random start leaves no trace.
        share = max(1 - self._decay, 1 / self.steps)
        torch._foreach_lerp_([*self.module.parameters()], [*self._model.parameters()], share)
        for kept, buffer in zip(self.module.buffers(), self._model.buffers(), strict=True):
            kept.copy_(buffer)


def _state(
    model: nn.Module, average: _MovingAverage | None, optimizer: torch.optim.Adam
) -> dict[str, Tensor]:
    """Return what resuming needs. It is not copied, and so holds until the next step."""
    device = next(model.parameters()).device
    state = {f"weights/{name}": each for name, each in model.state_dict().items()}
    if average:
        state.update(
            {f"average/{name}": each for name, each in average.module.state_dict().items()}
        )
    for name, weight in model.named_parameters():
        state.update({f"{key}/{name}": each for key, each in optimizer.state[weight].items()})
    state["random/cpu"] = torch.get_rng_state()
    if device.type == "cuda":
        state["random/cuda"] = torch.cuda.get_rng_state(device)
    return state


def _restore(
    state: dict[str, Tensor],
    model: nn.Module,
    average: _MovingAverage | None,
    optimizer: torch.optim.Adam,
) -> None:
    device = next(model.parameters()).device
    model.load_state_dict({name: state[f"weights/{name}"] for name in model.state_dict()})
    if average:
        means = {name: state[f"average/{name}"] for name in model.state_dict()}
        average.module.load_state_dict(means)
        average.steps = max(int(state[key]) for key in state if key.startswith("step/"))
    names = {weight: name for name, weight in model.named_parameters()}
    in_order = (names[weight] for group in optimizer.param_groups for weight in group["params"])
    moments = {
        place: {key: state[f"{key}/{name}"] for key in ("step", "exp_avg", "exp_avg_sq")}
        for place, name in enumerate(in_order)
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
