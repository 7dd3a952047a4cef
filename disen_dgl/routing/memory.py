"""Large buffers on the CPU, and copies to a GPU."""

import contextlib
import functools
import math
import weakref
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

LARGE = 2**22  # floats; the allocator itself reuses smaller buffers
_CACHE_LINE = 16
_HEADROOM = 1.1  # the next batch may be a little larger; untouched pages cost nothing
_MOST_SPARE = 8
_COPIES = WeakIdKeyDictionary()
_SPARE: ContextVar[list[NDArray[np.float32]] | None] = ContextVar("spare", default=None)


def large_empty(*shape: int) -> Tensor:
    """Allocate a float32 tensor that is aligned to a cache line.

    NumPy, unlike torch, asks for huge pages. Small ones cost more to touch than to compute with.
    """
    size, spare = math.prod(shape) + _CACHE_LINE, _SPARE.get()
    if spare is None or size < LARGE:
        return torch.from_numpy(_aligned(np.empty(size, np.float32), shape))
    fitting = [place for place, each in enumerate(spare) if size <= len(each) <= 2 * size]
    if fitting:
        buffer = spare.pop(min(fitting, key=lambda place: len(spare[place])))
    else:
        del spare[:-_MOST_SPARE]  # sizes that no longer occur must not pile up
        buffer = np.empty(int(size * _HEADROOM), np.float32)
    values = _aligned(buffer, shape)
    weakref.finalize(values, spare.append, buffer)
    return torch.from_numpy(values)


@contextlib.contextmanager
def reusing_memory() -> Iterator[None]:
    """Let ``large_empty`` reuse freed buffers in this context, which saves their page faults."""
    spare: list[NDArray[np.float32]] = []
    token = _SPARE.set(spare)
    try:
        yield
    finally:
        _SPARE.reset(token)
        spare.clear()  # a buffer that is still in use keeps the list alive


def _aligned(buffer: NDArray[np.float32], shape: tuple[int, ...]) -> NDArray[np.float32]:
    skip = -(buffer.ctypes.data // buffer.itemsize) % _CACHE_LINE
    return buffer[skip : skip + math.prod(shape)].reshape(shape)


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor. A copy to a GPU is pinned, and overlaps the kernels that are queued."""
    if device.type != "cuda" or tensor.device.type != "cpu" or tensor.layout != torch.strided:
        return tensor.to(device)
    copying, computing = _copy_stream(device), torch.cuda.current_stream(device)
    with torch.cuda.stream(copying):
        moved = tensor.contiguous().pin_memory().to(device, non_blocking=True)
    computing.wait_stream(copying)
    moved.record_stream(computing)
    return moved


def kept_on(device: torch.device, tensor: Tensor) -> Tensor:
    """Return a constant tensor on the device. The copy lasts until the tensor goes or changes."""
    if tensor.device == device or tensor.is_inference():
        return tensor.to(device)
    state, copy = _COPIES.get(tensor, (None, tensor))
    if state != (device, tensor._version):
        with torch.inference_mode(False):
            copy = to_device(tensor, device)
        _COPIES[tensor] = (device, tensor._version), copy
    kept: Tensor = copy
    return kept


@functools.cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
