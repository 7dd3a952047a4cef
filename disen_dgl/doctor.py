"""Checks an install. It must work when torch or DGL does not, so it imports them late."""

import importlib
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import disen_dgl
from disen_dgl import _dgl

_DGL_VERSIONS = {(3, 10): "dgl<2", (3, 11): "dgl<2", (3, 12): "dgl>=2.1"}
_MEND_DGL = (
    f"pip install --force-reinstall --no-deps '{_DGL_VERSIONS[sys.version_info[:2]]}'"
    if sys.version_info[:2] in _DGL_VERSIONS
    else "pip uninstall dgl, which has no working wheel for this Python"
)


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    remedy: str | None = None


def diagnose() -> list[Finding]:
    """Check the libraries and devices, and run a tiny forward and backward pass on each backend."""
    upgrade, fix_first = "pip install --upgrade", "fix what fails above, or"
    libgomp = "if libgomp is missing, install it (Debian: apt install libgomp1)"
    numba_remedy = f"{fix_first} {upgrade} numba"
    unfused = "dgl" if _dgl.has_dgl() else "torch"
    return [
        Finding("disen_dgl", True, disen_dgl.__version__),
        Finding("python", True, f"{platform.python_version()} on {platform.platform()}"),
        _examine("numpy", partial(_version, "numpy"), f"{upgrade} numpy numba"),
        _examine("scipy", partial(_version, "scipy"), f"{upgrade} scipy"),
        _examine("sklearn", partial(_version, "sklearn"), f"{upgrade} scikit-learn"),
        _examine("torch", partial(_version, "torch"), f"{upgrade} torch"),
        _examine("numba", partial(_version, "numba"), f"{upgrade} numba"),
        _examine("dgl", _dgl_version, f"{_MEND_DGL}; {libgomp}"),
        _examine("devices", _devices, "fix torch, above"),
        _examine(f"backend {unfused}", partial(_try_backend, unfused), "fix what fails above"),
        _examine("backend numba", partial(_try_backend, "numba"), numba_remedy),
        _examine("gpu", _gpu, "mend the cause named above, or pass --device cpu"),
        _examine("kernel cache", _kernel_cache, "set NUMBA_CACHE_DIR to a writable folder"),
    ]


def _examine(name: str, check: Callable[[], str], remedy: str) -> Finding:
    try:
        return Finding(name, True, check())
    except Exception as error:  # a broken install raises anything
        return Finding(name, False, f"{type(error).__name__}: {error}".splitlines()[0], remedy)


def _version(module: str) -> str:
    return str(importlib.import_module(module).__version__)


def _dgl_version() -> str:
    if not _dgl.has_dgl():
        return (
            "not installed. Sampling, partitions, the dgl backend and the models gcn, gat, sage "
            "and sgc need it, and so Python 3.10 to 3.12. All else runs without"
        )
    version = str(_dgl.require_dgl("Its version").__version__)
    if tuple(map(int, version.split(".")[:2])) < (1, 1):
        raise ImportError(f"DGL {version} is too old")
    if _dgl.graphbolt_error():
        return f"{version}, without GraphBolt: in your scripts, import disen_dgl before dgl"
    return version


def _devices() -> str:
    import torch

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return ", ".join([f"CPU with {torch.get_num_threads()} threads", *gpus])


def _gpu() -> str:
    """Say whether there is a GPU, and whether DGL can use it as well as torch."""
    import torch

    if not torch.cuda.is_available():
        return "none: " + ("torch finds no GPU" if torch.version.cuda else "torch is a CPU build")
    from disen_dgl.routing.backends import kernel_obstacle

    if obstacle := kernel_obstacle("triton", torch.empty(0, 1, 1, device="cuda")):
        raise RuntimeError(f"The GPU kernel cannot run, so routing is slower: {obstacle}")
    if not _dgl.has_cuda():
        return (
            "CUDA torch without a CUDA build of DGL: all models but gcn, gat, sage and sgc run on "
            f"the GPU, and any sampling on the CPU; {_try_backend('triton', 'cuda')}"
        )
    _try_backend("dgl", "cuda")
    return f"a CUDA build of DGL: all models run on the GPU; {_try_backend('triton', 'cuda')}"


def _try_backend(backend: str, device: str = "cpu") -> str:
    import torch

    # Between equal nodes, an edge is shared equally by the two channels. So c = unit(1.5 z),
    # and of a gradient across z, 1 / 1.5 reaches the node itself and half as much its neighbour.
    axes = torch.eye(16, device=device)
    z = axes[0].repeat(2, 2, 1).requires_grad_()
    c = disen_dgl.route(torch.tensor([[0], [1]]), z, iterations=1, backend=backend)
    (grad,) = torch.autograd.grad(c[1, :, 1].sum(), z)
    expected = torch.tensor([1 / 3, 2 / 3], device=device).view(2, 1, 1) * axes[1]
    if not (torch.allclose(c, z, atol=1e-5) and torch.allclose(grad, expected, atol=1e-5)):
        raise ArithmeticError("it runs, but gives wrong values")
    return f"forward and backward are right on the {'CPU' if device == 'cpu' else 'GPU'}"


def _kernel_cache() -> str:
    from disen_dgl.routing.cpu import route_passes as passes

    folder: str | None = passes.forward.stats.cache_path  # type: ignore[attr-defined]
    if folder is None:
        raise PermissionError("no folder is writable, so each process compiles the kernel again")
    return folder
