"""Large buffers on the CPU, and copies to a GPU."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

_CACHE_LINE = 16  # floats


def large_empty(*shape: int) -> Tensor:
    """float32, aligned to a cache line. NumPy, unlike torch, asks for huge pages.

    Touching fresh memory in small pages takes longer than a matrix product that fills it.
    """
    size = math.prod(shape)
    buffer = np.empty(size + _CACHE_LINE, np.float32)
    skip = -(buffer.ctypes.data // buffer.itemsize) % _CACHE_LINE
    return torch.from_numpy(buffer[skip : skip + size].reshape(shape))


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """To a GPU, the copy is pinned, and runs beside the kernels that are already queued."""
    if device.type != "cuda" or tensor.device.type != "cpu" or tensor.layout != torch.strided:
        return tensor.to(device)
    copying, computing = _copy_stream(device), torch.cuda.current_stream(device)
    with torch.cuda.stream(copying):
        moved = tensor.contiguous().pin_memory().to(device, non_blocking=True)
    computing.wait_stream(copying)
    moved.record_stream(computing)
    return moved


@functools.cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
