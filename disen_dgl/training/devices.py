"""Where a network runs, and what may go there with it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import psutil
import torch
from torch import Tensor

from disen_dgl.errors import InputError
from disen_dgl.nn.registry import traits_of
from disen_dgl.routing.backends import choose_backend, require_dgl_on
from disen_dgl.training.settings.groups import Settings

DeviceName: TypeAlias = str | torch.device | None

CPU = torch.device("cpu")
_RESIDENT_SHARE = 0.25  # of a GPU's free memory, for any one array
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def choose_device(name: DeviceName) -> torch.device:
    """Return the device of a name: ``cpu``, ``cuda``, ``cuda:N``, or ``auto`` for any GPU."""
    text = str(name or "cpu").strip().lower()
    if text == "auto":
        text = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = text.partition(":")
    if text == "cpu":
        return CPU
    if kind != "cuda" or not (number.isdecimal() or text == kind):
        raise InputError(f"Unknown device {text!r}. Choose from cpu, cuda, cuda:N or auto.")
    if not torch.cuda.is_available():
        cause = (
            "torch finds no GPU. Install NVIDIA's driver, and check it with nvidia-smi"
            if torch.version.cuda
            else "this torch has no CUDA. Install a build with it (pip install --force-reinstall "
            "torch) on a machine with an NVIDIA GPU"
        )
        raise InputError(f"Cannot use {text}: {cause}, or pass --device cpu.")
    index = int(number) if number else torch.cuda.current_device()
    if index >= torch.cuda.device_count():
        raise InputError(f"There is no {text}: torch finds {torch.cuda.device_count()} GPU(s).")
    return torch.device(kind, index)


def backend_on(device: torch.device, settings: Settings) -> str | None:
    """Return the backend that will route, if any, and refuse what cannot run on the device."""
    backend, traits = None, traits_of(settings.model)
    if "backend" in traits.settings:
        probe = torch.empty(0, settings.channels, settings.channel_width, device=device)
        backend = choose_backend(settings.backend, probe)
    if traits.needs_dgl:
        require_dgl_on(device, f"The model {settings.model}", "Pass --device cpu")
    return backend


def has_room(device: torch.device, size: int) -> bool:
    """Return whether an array may stay on a GPU between batches."""
    return device != CPU and size < _RESIDENT_SHARE * free_memory(device)


def resident(device: torch.device, values: Tensor) -> Tensor:
    """Return the values on the GPU if they may stay there, and otherwise as they are."""
    size = 5 * values.values().nbytes if values.is_sparse else values.nbytes
    return values.to(device) if has_room(device, size) else values


def free_memory(device: torch.device) -> int:
    if device != CPU:
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    limits = [psutil.virtual_memory().available]
    for path in _CGROUP_LIMITS:  # a container's own
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return int(min(limits))


@contextlib.contextmanager
def explaining_full_gpu(remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch, Triton and DGL each raise their own
        if "out of memory" not in str(error).lower():
            raise
        raise InputError(f"The GPU ran out of memory. {remedy}") from error
