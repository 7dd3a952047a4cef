"""Sampled training on the stand-in for ogbn-products, which this script writes into FOLDER.

python benchmarks/products.py [step] [whole] --folder FOLDER

`step` times one training step of each model. `whole` goes from OGB's layout to predictions for
every node, at a tenth of the size and at full size, with the command.
"""

import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import torch

from disen_dgl import load, write_stand_in
from disen_dgl.distributed.process_group import ALONE, ProcessGroup
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training import loop
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.sampled import SampledBatches
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.resolution import resolve
from disen_dgl.training.tasks.single_label import SingleLabel

WAYS = {
    "DisenGCN": {},
    "DisenGCN, `--backend dgl`": {"backend": "dgl"},
    "GAT, 8 heads": {"model": "gat"},
    "GraphSAGE": {"model": "sage"},
}


def stand_in(folder: str, scale: float) -> Path:
    path = Path(folder, f"stand-in-{scale}")
    if not path.exists():
        write_stand_in(path, scale)
    return path


def feed_of(data: Any, team: ProcessGroup = ALONE, **overrides: Any) -> SampledBatches:
    store = LocalAccess(data, resolve(data, None, overrides)[1][0], CPU, team)
    return SampledBatches(store, data.train_nodes, data.labels[data.train_nodes])


def stepper(data: Any, team: ProcessGroup = ALONE, **overrides: Any) -> Callable[[], float]:
    """Each call samples and gathers the next batch, and takes the loop's step on it."""
    feed = feed_of(data, team, **overrides)
    settings, batches = feed.access.settings, feed.batches(seed=0, epoch=1)
    network = build_network(settings, Sizes(data.num_features, data.num_classes))
    objective = team.objective(network, SingleLabel(data).objective(feed.access).loss, True)
    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)
    return lambda: loop.step(objective, optimizer, next(batches))


def step(folder: str, rounds: int) -> None:
    data = load(stand_in(folder, 1.0))
    with reusing_memory():
        seconds = common.side_by_side({n: stepper(data, **way) for n, way in WAYS.items()}, rounds)
    common.print_header("Model", "A step, s", "Over DisenGCN's")
    for name, each in seconds.items():
        common.print_row(name, f"{each:.2f}", f"{each / seconds['DisenGCN']:.2f}")


def loading(graph: Path) -> tuple[float, float]:
    """Seconds, and the process's peak in GB."""
    started = time.perf_counter()
    load(graph)
    return time.perf_counter() - started, common.megabytes("VmHWM") / 1000


def measured(graph: Path, scratch: Path) -> dict[str, float]:
    common.use_cache(scratch)
    converting, converting_peak = common.in_new_process(loading, graph)
    opening, data = common.in_new_process(loading, graph)[0], load(graph)
    batches = itertools.islice(feed_of(data).batches(0, 1), 3)
    work = statistics.fmean(len(b.features) + b.graph[0].num_edges() for b in batches)

    train = ("train", graph, "--epochs", 1, "--workers", 1, "--json")
    report, _, training = common.run_disen(*train, "--out", scratch / "model")
    ours, output = json.loads(report), scratch / "labels.csv"
    _, predicting, peak = common.run_disen("predict", scratch / "model", graph, "-o", output)
    mlp = json.loads(common.run_disen("train", graph, "--model", "mlp", "--json")[0])
    return {
        "Nodes predicted": len(output.read_text().splitlines()) - 1,
        "Rows and edges sampled in an epoch, millions": work * len(data.train_nodes) / 1024 / 1e6,
        "Conversion, s": converting,
        "Opening the cache, s": opening,
        "An epoch with validation, s": ours["by_run"][0]["epoch_seconds"],
        "`predict`, s": predicting,
        "Peak of conversion, GB": converting_peak,
        "Peak of `train`, with a worker, GB": training,
        "Peak of `predict`, GB": peak,
        "Test accuracy after that epoch, %": 100 * ours["test"],
        "The MLP's, trained to the end, %": 100 * mlp["test"],
    }


def whole(folder: str, rounds: int) -> None:
    columns = []
    for scale in (0.1, 1.0):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            columns.append(measured(stand_in(folder, scale), Path(scratch)))
    common.print_header("Stand-in", "A tenth", "Full size", "Growth")
    for name, small in columns[0].items():
        large = columns[1][name]
        cells = (f"{each:,.{0 if each > 99 else 1 if each > 1 else 2}f}" for each in (small, large))
        common.print_row(name, *cells, "" if "%" in name else f"{large / small:.1f}")


if __name__ == "__main__":
    common.run_parts(__doc__, (step, whole), folder=".", rounds=5)
