"""How the kernel's functions are compiled and cached."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.codegen import get_host_cpu_features
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parent.parent / "spec.py"]
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]

# Kernels allocate nothing, so they can do without reference counts on their arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def register_lanes() -> int:
    """Return how many floats fit in a vector register of the CPU that Numba compiles for."""
    asked = numba.config.CPU_FEATURES
    features = (get_host_cpu_features() if asked is None else asked).split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


def inline(function: _Function) -> _Function:
    """Compile a small function into each compiled function that calls it."""
    compile_inline = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast(_Function, compile_inline(function))


def step(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, without the GIL, and keep it on disk."""
    # Numba notices changes to a function's own file only, not to those it calls into.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba tries the install, then the user's cache folder, and raises if both are read-only.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(_Function, compiled)


class _Announcer(event.Listener):
    """Says when a kernel's long compilation starts. One that is found on disk makes no event."""

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.endswith("_passes") and function.__qualname__.endswith(_DIGEST):
            _announce(function.__module__.rpartition(".")[2].removesuffix("_passes"))

    def on_end(self, ended: Any) -> None:
        pass


@functools.cache
def _announce(operator: str) -> None:
    logging.getLogger(__name__).info(
        "Compiling the CPU kernel of %s. This takes some seconds, and is kept for later runs.",
        operator,
    )


event.register("numba:compile", _Announcer())
