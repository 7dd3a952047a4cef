"""Runs the parts of a kernel on torch's own threads.

After each torch operation its OpenMP workers spin for a while. A second pool, such as
Numba's, would have to fight them for the cores, so the kernel borrows those workers.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# GNU's entry point for `#pragma omp parallel`, which LLVM's and Intel's runtimes export too.
_omp_parallel: Any = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
if _omp_parallel is not None:
    _omp_parallel.argtypes = (_Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
    _omp_parallel.restype = None


def run_parts(task: Callable[[int], None], parts: int) -> None:
    """Call ``task`` for each part, at once. The task must release the GIL to gain."""
    if parts == 1:
        task(0)
    elif _omp_parallel is None:
        with ThreadPoolExecutor(parts) as pool:
            list(pool.map(task, range(parts)))
    else:
        _run_on_openmp(task, parts)


def _run_on_openmp(task: Callable[[int], None], parts: int) -> None:
    waiting = iter(range(parts))  # shared, since OpenMP may grant fewer threads than asked
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for part in waiting:
                task(part)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)

    _omp_parallel(_Task(lambda _: work()), None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
