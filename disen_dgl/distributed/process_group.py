"""The processes that train one model together, through ``torch.distributed``."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

# Imported later, by an optimizer, it would hold the group, whose threads can then abort the exit.
import torch.distributed.nn
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from disen_dgl.errors import InputError

_SIGNS_OF_A_LOST_PROCESS = ("connection", "timed out", "timeout", "broken pipe", "process exited")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among them. All must make the same calls, in the same order.

    Attributes:
        device: Where tensors must go to be exchanged, if the group cannot take them from the CPU.
    """

    rank: int = 0
    size: int = 1
    device: torch.device | None = None

    def summed(self, values: Tensor) -> Tensor:
        self._exchange(dist.all_reduce, values)
        return values

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self._exchange(lambda each: dist.broadcast(each, 0), tensor)

    def _exchange(self, collective: Callable[[Tensor], object], values: Tensor) -> None:
        if self.size > 1:
            sent = values.to(self.device or values.device)
            collective(sent)
            if sent is not values:
                values.copy_(sent)

    def wait(self) -> None:
        self.summed(torch.zeros(1))

    def merged(self, rows: Tensor, mine: Tensor) -> Tensor:
        """Return all processes' rows in one tensor. ``mine`` marks where this one's belong."""
        if self.size == 1:
            return rows
        return self.summed(rows.new_zeros(len(mine), *rows.shape[1:]).index_put_((mine,), rows))

    def merged_on_first(self, rows: Tensor, mine: Tensor) -> Tensor:
        """Like ``merged``, but only the first process gets the rows. The others get none."""
        if self.size == 1:
            return rows
        parts: list[Any] = [None] * self.size
        dist.gather_object((rows, mine), None if self.rank else parts)
        whole = rows.new_empty(0 if self.rank else len(mine), *rows.shape[1:])
        for own_rows, mask in [] if self.rank else parts:
            whole[mask] = own_rows
        return whole

    def run_on_first(self, work: Callable[[], _Value]) -> _Value:
        """Let the first process do the work, and give all its result or its ``InputError``."""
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
        """Return a loss whose value and gradient are the means over the processes."""
        if self.size == 1:
            return lambda batch: loss(network, batch)
        parallel = DistributedDataParallel(
            _Objective(network, loss), find_unused_parameters=not all_weights_used
        )

        def mean(batch: Any) -> Tensor:
            own: Tensor = parallel(batch)
            # One value for all, so that all stop together if it is not finite.
            return own - own.detach() + self.summed(own.detach().clone()) / self.size

        return mean


ALONE = ProcessGroup()


class _Objective(nn.Module):
    """A loss may call its network several times, but DistributedDataParallel needs one call."""

    def __init__(self, network: nn.Module, loss: Callable[[Any, Any], Tensor]) -> None:
        super().__init__()
        self.network, self._loss = network, loss

    def forward(self, batch: Any) -> Tensor:
        return self._loss(self.network, batch)


def current_group(device: torch.device | None = None) -> ProcessGroup:
    """Return the default group. A GPU that is given becomes the current one, as NCCL needs."""
    if not dist.is_initialized():
        raise InputError("Call torch.distributed.init_process_group first, under torchrun.")
    if device is not None and device.type == "cuda":
        torch.cuda.set_device(device)
    place = dist.get_rank(), dist.get_world_size()
    if "cpu:" in dist.get_backend_config():
        return ProcessGroup(*place)
    if device is not None and device.type != "cuda":
        raise InputError("This process group takes only GPUs. Pass device='cuda', or use gloo.")
    return ProcessGroup(*place, torch.device("cuda", torch.cuda.current_device()))


def own_device(name: Any) -> Any:
    """Return the device of this process. For ``cuda`` and ``auto``, that is a GPU of its own."""
    if str(name).lower() not in ("auto", "cuda") or not torch.cuda.is_available():
        return name
    # A GPU that the caller has made current goes before torchrun's numbering.
    return f"cuda:{torch.cuda.current_device() or os.environ.get('LOCAL_RANK', 0)}"


@contextlib.contextmanager
def joining(device: torch.device, timeout: float, **where: Any) -> Iterator[ProcessGroup]:
    """Join the default process group, by torchrun's variables unless ``where`` says how."""
    if not 1 <= timeout < math.inf:
        raise InputError(f"--timeout must be 1 or more seconds, not {timeout:g}.")
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=timedelta(seconds=timeout), **where)
        yield current_group()
    except RuntimeError as error:  # torch has no one type for these
        text = str(error).lower()
        if any(sign in text for sign in _SIGNS_OF_A_LOST_PROCESS):
            raise InputError(
                f"Another process has died, or has not answered for {timeout:g} s. "
                "Start all of them again, with --resume."
            ) from error
        if "nccl" in text or "gloo" in text:
            cause = " ".join(str(error).split())
            raise InputError(f"The processes cannot exchange their tensors: {cause}") from error
        raise
    dist.destroy_process_group()
