"""Training on all threads against one, on an idle machine and beside a job on each core.

python benchmarks/busy_cores.py [--graphs cora,pubmed] [--rounds 3] [--epochs 10] [--spinning]

"Spinning" has all threads too, but leaves OpenMP as it is by default. Beside other jobs that takes
minutes, so there it is timed once, and only with --spinning.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import common
import torch

from disen_dgl import fit, load
from disen_dgl.data.container import GraphData
from disen_dgl.routing import busy_cores

MODELS = ("disengcn", "residual")


@contextlib.contextmanager
def other_jobs(count: int) -> Iterator[None]:
    while_we_live = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"
    jobs = [subprocess.Popen([sys.executable, "-c", while_we_live]) for _ in range(count)]
    try:
        yield
    finally:
        for job in jobs:
            job.kill()
            job.wait()


def train(data: GraphData, model: str, epochs: int, threads: int) -> None:
    torch.set_num_threads(threads)
    fit(data, model=model, epochs=epochs, patience=epochs)


def train_spinning(*arguments: Any) -> None:
    with mock.patch.object(busy_cores, "seconds_without_a_core", return_value=0):
        train(*arguments)


def training(graphs: str, rounds: int, epochs: int, spinning: bool) -> None:
    threads, cores = torch.get_num_threads(), len(os.sched_getaffinity(0))
    common.print_header(
        "Other jobs", "Graph", "Model", "One thread, s", "All over one", "Spinning over one"
    )
    for jobs, name, model in itertools.product((0, cores), graphs.split(","), MODELS):
        job = (load(name), model, epochs)
        tasks = {"one": partial(train, *job, 1), "all": partial(train, *job, threads)}
        spin = partial(train_spinning, *job, threads)
        with other_jobs(jobs):
            found = common.side_by_side(tasks if jobs else {**tasks, "spin": spin}, rounds)
            if jobs and spinning:
                time.sleep(busy_cores.CALM_SECONDS)
                found["spin"] = timeit.timeit(spin, number=1)
        ratios = (
            f"{found[way] / found['one']:.2f}" if way in found else "" for way in ("all", "spin")
        )
        common.print_row(jobs, name, model, f"{found['one']:.2f}", *ratios)


def main() -> None:
    common.run_parts(
        __doc__, (training,), graphs="factors-4,cora", rounds=3, epochs=10, spinning=False
    )


if __name__ == "__main__":
    main()
