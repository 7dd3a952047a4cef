"""Training on two processes, and on two hosts, which are network namespaces of this machine.

python benchmarks/distributed.py [throughput] [two_parts] [accuracy] --folder FOLDER

The last two need iproute2, and the right to make namespaces.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import common
import products
import psutil
import torch

from disen_dgl import load
from disen_dgl.distributed.process_group import joining
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training.devices import CPU

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import namespaces

FANOUT = ("--fanout", "15,10,5")
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1"}
STEPS, BATCH_SIZE = 6, 1024
TRAIN = ("-m", "disen_dgl", "train", "--model", "disengcn", "--json")


def run_python(processes: int, *arguments: Any) -> str:
    """Return the output of Python on one thread: under torchrun, unless ``processes`` is 0."""
    torchrun = ("-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node")
    command = [sys.executable, *([*torchrun, processes] if processes else []), *arguments]
    environment = {**ONE_THREAD, "GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.check_output(list(map(str, command)), env=environment, text=True)


def timed_steps(graph: str) -> None:
    """Under torchrun: print the training nodes that all processes take in a second."""
    with joining(CPU, 600) as group, reusing_memory():
        torch.manual_seed(0)
        step = products.stepper(load(graph), group, model="disengcn", batch_size=BATCH_SIZE)
        step()
        seconds = common.side_by_side({"step": step}, STEPS)["step"]
        if group.rank == 0:
            print(BATCH_SIZE * group.size / seconds)


def throughput(folder: str, runs: int) -> None:
    common.print_header("Processes of one thread", "Training nodes a second", "Over one's")
    script, rates = (__file__, "timed_steps", products.stand_in(folder, products.FULL)), []
    for processes in (1, 2):
        rates.append(float(run_python(processes, *script)))
        common.print_row(processes, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.2f}")


def on_two_hosts(*arguments: Any) -> tuple[Any, list[float], list[int]]:
    """Run Python on both hosts. Return its JSON output, and each one's peak GB and bytes sent."""
    command = [sys.executable, *arguments, "--hosts", ",".join(namespaces.ADDRESSES)]
    with namespaces.two_hosts() as starts, tempfile.TemporaryFile("w+") as output:
        hosts = [
            psutil.Popen([*s, *map(str, command)], env=ONE_THREAD, stdout=output) for s in starts
        ]
        peaks, sent = [0.0, 0.0], [0, 0]
        while hosts[0].poll() is None:
            for place, host in enumerate(hosts):
                with contextlib.suppress(psutil.Error, OSError):
                    sizes = (each.memory_full_info().pss for each in (host, *host.children()))
                    peaks[place] = max(peaks[place], sum(sizes) / 1e9)
                    counts = Path(f"/proc/{host.pid}/net/dev").read_text().partition("eth0:")[2]
                    sent[place] = int(counts.split()[8]) if counts else sent[place]
            time.sleep(0.5)
        if any(host.wait() for host in hosts):
            raise subprocess.CalledProcessError(1, command)
        output.seek(0)
        return json.load(output), peaks, sent


def two_parts(folder: str, runs: int) -> None:
    """On a tenth of the stand-in: one epoch, which is validated and then tested."""
    with tempfile.TemporaryDirectory() as scratch:
        parts, graph = Path(scratch, "parts"), products.stand_in(folder, products.SMALL)
        printed, seconds, peak = common.run_disen(
            "partition", graph, "--parts", 2, "--out", parts, "--json"
        )
        found = json.loads(printed)
        print(f"Partitioning: {seconds:.0f} s, {peak:.1f} GB, cut {found['cut']:.1%}")
        _, peaks, sent = on_two_hosts(*TRAIN, parts, "--epochs", 1)
        # With one step that samples almost nothing, what is left is the exact evaluation's.
        least = ("--fanout", "1,1,1", "--batch-size", 10**6, "--epochs", 1)
        evaluating = on_two_hosts(*TRAIN, parts, *least)[2]
    steps = -(-sum(found["train_nodes"]) // (2 * BATCH_SIZE))
    common.print_header("Host", "Nodes", "Peak GB", "MB sent a step", "MB sent to evaluate")
    for host, nodes in enumerate(found["nodes"]):
        a_step, once = (sent[host] - evaluating[host]) / steps / 1e6, evaluating[host] / 2e6
        common.print_row(host, f"{nodes:,}", f"{peaks[host]:.1f}", f"{a_step:.0f}", f"{once:.0f}")


def accuracy(folder: str, runs: int) -> None:
    flags = (*FANOUT, "--recipe=pubmed", "--runs", runs)
    reports = {
        "One process": json.loads(run_python(0, *TRAIN, "pubmed", *flags)),
        "torchrun, two processes": json.loads(run_python(2, *TRAIN, "pubmed", *flags)),
    }
    with tempfile.TemporaryDirectory() as scratch:
        common.run_disen("partition", "pubmed", "--parts", 2, "--out", Path(scratch, "parts"))
        reports["Two parts on two hosts"] = on_two_hosts(*TRAIN, Path(scratch, "parts"), *flags)[0]
    common.print_header("Pubmed", "Test accuracy")
    for name, report in reports.items():
        common.print_row(name, common.percent([run["test"] for run in report["by_run"]]))


def main() -> None:
    if sys.argv[1:2] == ["timed_steps"]:
        timed_steps(sys.argv[2])
    else:
        common.run_parts(__doc__, (throughput, two_parts, accuracy), folder=".", runs=3)


if __name__ == "__main__":
    main()
