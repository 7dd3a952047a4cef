"""Which backend can take a job, and what keeps the others from it."""

import functools
import importlib
import logging
import math
import os
import shutil
import sysconfig
from pathlib import Path
from types import ModuleType

import torch
from packaging.version import Version
from torch import Tensor

from disen_dgl._dgl import CUDA_DGL_INSTALL, has_cuda, has_dgl, require_dgl
from disen_dgl.errors import InputError, check_choice
from disen_dgl.routing.compiling import eager, tracing

_PACKAGES = {"numba": "cpu", "triton": "gpu"}
_OLDEST_TRITON = "3.6"
_OLDEST_GPU = (8, 0)  # the first that Triton supports
_LARGEST_GPU_ROW = 2**16  # a program holds at least one row in its registers
_log = logging.getLogger(__name__)


def module_of(backend: str, name: str) -> ModuleType:
    """Import one of a backend's modules. This waits for its first use: Triton may be absent."""
    return importlib.import_module(f"{__package__}.{_PACKAGES[backend]}.{name}")


def check_backend(backend: str) -> None:
    check_choice("backend", backend, ("auto", "dgl", "numba", "torch", "triton"))


def choose_backend(backend: str, z: Tensor, *others: Tensor) -> str:
    """Return the backend for these tensors. One that was named but cannot take them is an error."""
    check_backend(backend)
    if backend == "dgl":
        require_dgl_on(z.device, "The dgl backend", "Use backend 'auto'")
    if backend in ("dgl", "torch"):
        return backend
    kernel = backend if backend != "auto" else "triton" if z.is_cuda else "numba"
    obstacle = kernel_obstacle(kernel, z, *others)
    if obstacle and backend != "auto":
        raise InputError(f"The {kernel} backend cannot run: {obstacle}. Or use backend 'auto'.")
    if not obstacle:
        return kernel
    return "dgl" if _dgl_runs_on(z.device) else "torch"


def kernel_obstacle(kernel: str, *tensors: Tensor) -> str | None:
    """Return why ``numba`` or ``triton`` cannot take these tensors, or None if it can."""
    for z in tensors:
        if obstacle := (_unfit_for_triton if kernel == "triton" else _unfit_for_numba)(z):
            return obstacle
    if tracing():  # the operator asks again when it runs
        return None
    return _triton_problem(tensors[0].device) if kernel == "triton" else _numba_problem()


@eager
def require_dgl_on(device: torch.device, what: str, otherwise: str) -> None:
    """Refuse ``what`` unless DGL's operators run on the device."""
    require_dgl(what)
    if not _dgl_runs_on(device):
        raise InputError(
            f"{what} needs a CUDA build of DGL on {device}. {otherwise}, or: {CUDA_DGL_INSTALL}"
        )


@eager
def _dgl_runs_on(device: torch.device) -> bool:
    return has_dgl() if device.type == "cpu" else device.type == "cuda" and has_cuda()


def _unfit_for_numba(z: Tensor) -> str | None:
    if z.device.type != "cpu" or z.dtype != torch.float32:
        return f"it takes float32 on the CPU, not {z.dtype} on {z.device}"
    return None


def _unfit_for_triton(z: Tensor) -> str | None:
    if z.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        return f"it takes float32 and 16-bit floats, not {z.dtype}"
    if z.shape[1] * z.shape[2] <= _LARGEST_GPU_ROW // 4:  # so a trace need not fix the sizes
        return None
    if math.prod(1 << (size - 1).bit_length() for size in z.shape[1:]) > _LARGEST_GPU_ROW:
        return f"K x d, each rounded up to a power of two, is over {_LARGEST_GPU_ROW:,}"
    return None


@functools.cache
def _numba_problem() -> str | None:
    try:
        if importlib.import_module("numba").config.DISABLE_JIT:
            return "NUMBA_DISABLE_JIT is set"
        module_of("numba", "route")
    except (ImportError, AttributeError) as error:  # the kernel uses private names, which may move
        problem = f"Numba is absent, or of a version that it cannot use ({error})"
        _log.warning("The CPU kernel cannot run, so routing is many times slower: %s.", problem)
        return problem
    return None


@functools.cache
def _triton_problem(device: torch.device) -> str | None:
    problem = _triton_install_problem()
    if problem is None and not module_of("triton", "launch").INTERPRETED:
        if device.type != "cuda":
            return f"it takes tensors on a GPU (--device cuda), not on {device}"
        problem = _gpu_problem(device)
    if problem and device.type == "cuda":
        _log.warning("The GPU kernel cannot run, so routing is slower: %s.", problem)
    return problem


def _triton_install_problem() -> str | None:
    remedy = f"pip install 'triton>={_OLDEST_TRITON}'"
    try:
        version = importlib.import_module("triton").__version__
    except ImportError as error:
        return f"Triton does not import ({error}); {remedy}"
    if Version(version) < Version(_OLDEST_TRITON):
        return f"Triton {version} is too old; {remedy}"
    return None


def _gpu_problem(device: torch.device) -> str | None:
    """Launch a small kernel. Triton builds its own driver module in C when it first does so."""
    major, minor = torch.cuda.get_device_capability(device)
    if (major, minor) < _OLDEST_GPU:
        return f"it needs a GPU of compute capability 8.0 or more, not {major}.{minor}"
    try:
        module_of("triton", "launch").try_launching(device)
    except Exception as error:  # the compilers, the linker and the driver each raise their own
        if "out of memory" in str(error).lower():
            raise
        if not any(map(shutil.which, os.environ.get("CC", "gcc clang").split())):
            return "Triton needs a C compiler; install gcc (Debian: apt install gcc), or set CC"
        if not Path(sysconfig.get_path("include"), "Python.h").exists():
            return "Triton needs Python's headers; install them (Debian: apt install python3-dev)"
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        return f"Triton fails on this GPU ({cause}); update Triton and NVIDIA's driver"
    return None
