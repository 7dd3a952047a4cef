"""The processes that train one model together, through ``torch.distributed``."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from disen_dgl.errors import InputError

_LOST = ("gloo", "nccl", "connection", "timed out", "timeout")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Team:
    """All of its processes must make the same calls, in the same order."""

    rank: int = 0
    size: int = 1

    def added_up(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def wait(self) -> None:
        self.added_up(torch.zeros(1))

    def joined(self, rows: Tensor, mine: Tensor) -> Tensor:
        """Every process's rows, each where its mask says."""
        if self.size == 1:
            return rows
        return self.added_up(rows.new_zeros(len(mine), *rows.shape[1:]).index_put_((mine,), rows))

    def gathered(self, rows: Tensor, mine: Tensor) -> Tensor:
        """As ``joined``, but for the first process alone. The others get no rows."""
        if self.size == 1:
            return rows
        parts: list[Any] = [None] * self.size
        dist.gather_object((rows, mine), None if self.rank else parts)
        whole = rows.new_empty(0 if self.rank else len(mine), *rows.shape[1:])
        for own_rows, mask in [] if self.rank else parts:
            whole[mask] = own_rows
        return whole

    def from_first(self, work: Callable[[], _Value]) -> _Value:
        """The first process does the work. All get its result, or its ``InputError``."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        try:
            outcome[0] = None if self.rank else work()
        except InputError as error:
            outcome[0] = error
        dist.broadcast_object_list(outcome)
        if isinstance(outcome[0], InputError):
            raise outcome[0]
        result: _Value = outcome[0]
        return result

    def objective(
        self, network: nn.Module, loss: Callable[[Any, Any], Tensor], all_weights_used: bool
    ) -> Callable[[Any], Tensor]:
        """A loss whose value and gradient are the means over the processes."""
        if self.size == 1:
            return lambda batch: loss(network, batch)
        parallel = DistributedDataParallel(
            _Objective(network, loss), find_unused_parameters=not all_weights_used
        )

        def mean(batch: Any) -> Tensor:
            own: Tensor = parallel(batch)
            # One value for all, so that all stop together if it is not finite.
            return own - own.detach() + self.added_up(own.detach().clone()) / self.size

        return mean


ALONE = Team()


class _Objective(nn.Module):
    """A loss may call its network several times, but DistributedDataParallel needs one call."""

    def __init__(self, network: nn.Module, loss: Callable[[Any, Any], Tensor]) -> None:
        super().__init__()
        self.network, self._loss = network, loss

    def forward(self, batch: Any) -> Tensor:
        return self._loss(self.network, batch)


def current_team() -> Team:
    if not dist.is_initialized():
        raise InputError("Call torch.distributed.init_process_group first, under torchrun.")
    return Team(dist.get_rank(), dist.get_world_size())


def own_device(name: Any) -> Any:
    """By default a GPU if there is one; without a number, that of this process."""
    wants_card = str(name or "auto").lower() in ("auto", "cuda") and torch.cuda.is_available()
    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if wants_card else name


@contextlib.contextmanager
def joining(device: torch.device, timeout: float, **where: Any) -> Iterator[Team]:
    """Makes the default process group: from torchrun's variables, unless told ``where``."""
    if not 1 <= timeout < math.inf:
        raise InputError(f"--timeout must be 1 or more seconds, not {timeout:g}.")
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=timedelta(seconds=timeout), **where)
        yield current_team()
    except RuntimeError as error:  # torch has no one type for these
        if not any(sign in str(error).lower() for sign in _LOST):
            raise
        raise InputError(
            f"Another process has died, or has not answered for {timeout:g} s. "
            "Start all of them again, with --resume."
        ) from error
    dist.destroy_process_group()
