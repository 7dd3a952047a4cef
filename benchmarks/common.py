"""What the benchmarks share: timing side by side, peak memory, and Markdown tables."""

import argparse
import contextlib
import multiprocessing
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import psutil

from disen_dgl._dgl import has_dgl

_Value = TypeVar("_Value")


def run_parts(about: str | None, parts: Sequence[Callable[..., None]], **flags: Any) -> None:
    """Run the parts named on the command line, or all. Each gets the ``flags``."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("parts", nargs="*", default=list(by_name))
    for name, default in flags.items():
        kind = {"action": "store_true"} if default is False else {"type": type(default)}
        parser.add_argument(f"--{name}", default=default, **kind)
    options = vars(parser.parse_args())
    names = options.pop("parts")
    if not set(names) <= set(by_name):
        parser.error(f"The parts are: {', '.join(by_name)}.")
    print_machine("torch", "dgl", "numba", "scipy", "networkx", "scikit-learn")
    for name in names:
        by_name[name](**options)


def in_turns(measures: Mapping[str, Callable[[], _Value]], rounds: int) -> dict[str, list[_Value]]:
    """Return each measure's results. They take turns, so that a slow minute hits all."""
    found = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: [results[name] for results in found] for name in measures}


def side_by_side(tasks: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return each task's median seconds, after a first call that is not timed."""
    for warm_up in tasks.values():
        warm_up()
    seconds = in_turns({name: partial(seconds_of, task) for name, task in tasks.items()}, rounds)
    return {name: statistics.median(values) for name, values in seconds.items()}


def seconds_of(task: Callable[[], object]) -> float:
    started = time.perf_counter()
    task()
    return time.perf_counter() - started


def in_new_process(function: Callable[..., _Value], *arguments: Any) -> _Value:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def use_cache(folder: Path) -> None:
    """Keep converted graphs in this folder. In an empty one, a first reading must convert."""
    os.environ["XDG_CACHE_HOME"] = str(folder)


def run_disen(*arguments: object) -> tuple[str, float, float]:
    """Run the command. Return its output, its seconds, and its and its workers' peak GB."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", "disen_dgl"]
        process = psutil.Popen([*command, *map(str, arguments)], stdout=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError, IndexError):
                # Its own high-water mark misses no moment. A worker adds what it does not share.
                own = megabytes("VmHWM", process.pid) * 1e6
                workers = sum(each.memory_full_info().uss for each in process.children(True))
                peak = max(peak, own, process.memory_info().rss + workers)
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.5)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return output.read(), time.perf_counter() - started, peak / 1e9


def extra_peak_megabytes(task: Callable[[], object]) -> float:
    """Return how far a task raises resident memory. It needs Linux, and a fresh process."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    task()
    return megabytes("VmHWM") - before


def megabytes(field: str, process: object = "self") -> float:
    """Return a memory figure of a Linux process: ``VmRSS`` now, or ``VmHWM`` at its peak."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def percent(values: Sequence[float]) -> str:
    spread = f" ± {100 * statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * statistics.fmean(values):.1f}{spread}"


def print_machine(*packages: str) -> None:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s+: (.*)", info.read_text()) if info.exists() else []
    processor = f"{len(names)} x {names[0]}" if names else platform.machine()
    present = [each for each in packages if each != "dgl" or has_dgl()]
    versions = ", ".join(f"{package} {version(package)}" for package in present)
    print(f"{processor}; Python {platform.python_version()}, {versions}")


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
