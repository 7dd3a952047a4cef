"""Training on all threads against one, on an idle machine and beside a job on each core.

python benchmarks/busy_cores.py [--graphs cora,pubmed] [--rounds 3] [--epochs 10] [--spins 0,1000]

--spins lists values of GOMP_SPINCOUNT: unless given, the package's and OpenMP's own.
"""

import contextlib
import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from unittest import mock

import common
import torch

from disen_dgl import fit, load
from disen_dgl.data.container import GraphData

MODELS = ("disengcn", "residual")
OPENMP_SPINS = "300000"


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
    fit(data, model=model, epochs=epochs, patience=epochs, blend=False)


def ratios(name: str, models: tuple[str, ...], rounds: int, epochs: int) -> list[list[str]]:
    """Return for each model the time on all threads over that on one: idle, and beside jobs."""
    data, cores = load(name), len(os.sched_getaffinity(0))
    rows = {model: [model] for model in models}
    for jobs, model in itertools.product((0, cores), models):
        job = partial(train, data, model, epochs)
        with other_jobs(jobs):
            found = common.side_by_side(
                {"one": partial(job, 1), "all": partial(job, cores)}, rounds
            )
        rows[model].append(f"{found['all'] / found['one']:.2f}")
    return list(rows.values())


def training(graphs: str, rounds: int, epochs: int, spins: str) -> None:
    common.print_header("Graph", "Spins", "Model", "Idle", "Beside a job on each core")
    for name, count in itertools.product(graphs.split(","), spins.split(",")):
        with mock.patch.dict(os.environ, GOMP_SPINCOUNT=count):
            for row in common.in_new_process(ratios, name, MODELS, rounds, epochs):
                common.print_row(name, count, *row)


def main() -> None:
    spins = f"{os.environ.get('GOMP_SPINCOUNT', 0)},{OPENMP_SPINS}"
    common.run_parts(__doc__, (training,), graphs="cora", rounds=3, epochs=10, spins=spins)


if __name__ == "__main__":
    main()
