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
from disen_dgl.fitting.planning import resolve
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.projection import Projection
from disen_dgl.nn.registry import build_network
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training import loop
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.sampled import SampledBatches
from disen_dgl.training.devices import CPU

SMALL, FULL = 0.1, 1.0  # the stand-in's scales
WAYS = {
    "DisenGCN": {"model": "disengcn"},
    "DisenGCN, seven iterations": {"model": "disengcn", "iterations": 7},
    "DisenGCN, `sampler=neighbour`": {"model": "disengcn", "sampler": "neighbour"},
    "DisenGCN, `--backend dgl`": {"model": "disengcn", "backend": "dgl"},
    "GAT, 8 heads": {"model": "gat"},
    "GraphSAGE": {"model": "sage"},
    "GraphSAGE, `sampler=neighbour`": {"model": "sage", "sampler": "neighbour"},
}


def stand_in(folder: str, scale: float) -> Path:
    """Return the stand-in of this scale, which is written if it is missing."""
    path = Path(folder, f"stand-in-{scale}")
    if not path.exists():
        write_stand_in(path, scale)
    return path


def stepper(data: Any, group: ProcessGroup = ALONE, **overrides: Any) -> Callable[[], float]:
    """Return a function that samples and gathers the next batch, and takes the loop's step."""
    _, (settings, *_), task, _ = resolve(data, None, overrides)
    objective = task.objective(LocalAccess(data, settings, CPU, group), seed=0)
    network = build_network(settings, Sizes(data.num_features, task.target.outputs))
    loss = group.objective(network, objective.loss, all_weights_used=True)
    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)
    batches = (batch for epoch in itertools.count(1) for batch in objective.batches(0, epoch))
    return lambda: loop.step(loss, optimizer, next(batches))


def projecting(data: Any) -> Callable[[], object]:
    """Return what GraphSAGE saves: projecting all of a batch's rows, and the gradient of that."""
    settings = resolve(data, None, WAYS["DisenGCN"]).candidates[0]
    rows = next(sampled_batches(data)).features
    layer = Projection(data.num_features, settings.channels * settings.channel_width)
    upstream = torch.randn(len(rows), layer.weight.shape[1])
    return lambda: layer(rows).backward(upstream)


def sampled_batches(data: Any) -> Any:
    settings = resolve(data, None, WAYS["DisenGCN"]).candidates[0]
    access = LocalAccess(data, settings, CPU)
    return SampledBatches(access, data.train_nodes, data.labels[data.train_nodes]).batches(0, 1)


def sampled_in_an_epoch(data: Any) -> float:
    """Return the feature rows and first-layer edges of an epoch, judged by three batches."""
    settings = resolve(data, None, WAYS["DisenGCN"]).candidates[0]
    batches = itertools.islice(sampled_batches(data), 3)
    size = statistics.fmean(len(each.features) + each.graph[0].num_edges() for each in batches)
    return size * len(data.train_nodes) / settings.batch_size


def step(folder: str, rounds: int) -> None:
    data = load(stand_in(folder, FULL))
    with reusing_memory():
        tasks: dict[str, Any] = {name: stepper(data, **way) for name, way in WAYS.items()}
        seconds = common.side_by_side(tasks | {"The projection alone": projecting(data)}, rounds)
    common.print_header("Model", "A step, s", "Over DisenGCN's")
    for name, each in seconds.items():
        common.print_row(name, f"{each:.2f}", f"{each / seconds['DisenGCN']:.2f}")


def loading(graph: Path) -> tuple[float, float]:
    """Return the seconds that ``load`` takes, and the process's peak in GB."""
    started = time.perf_counter()
    load(graph)
    return time.perf_counter() - started, common.megabytes("VmHWM") / 1000


def epoch_and_prediction(graph: Path, scratch: Path) -> dict[str, float]:
    run, output = common.run_disen, scratch / "labels.csv"
    train = ("train", graph, "--model", "disengcn", "--epochs", 1, "--workers", 1, "--json")
    report, _, training = run(*train, "--out", scratch / "model")
    found = json.loads(report)
    _, predicting, peak = run("predict", scratch / "model", graph, "-o", output)
    return {
        "Nodes predicted": len(output.read_text().splitlines()) - 1,
        "An epoch with validation, s": found["by_run"][0]["epoch_seconds"],
        "`predict`, s": predicting,
        "Peak of `train`, with a worker, GB": training,
        "Peak of `predict`, GB": peak,
        "Test accuracy after that epoch, %": 100 * found["test"],
    }


def measured(graph: Path, scratch: Path) -> dict[str, float]:
    """Return one column of the table of ``whole``."""
    common.use_cache(scratch)
    converting, converting_peak = common.in_new_process(loading, graph)
    opening = common.in_new_process(loading, graph)[0]
    mlp = json.loads(common.run_disen("train", graph, "--model", "mlp", "--json")[0])
    return {
        "Rows and edges sampled in an epoch, millions": sampled_in_an_epoch(load(graph)) / 1e6,
        "Conversion, s": converting,
        "Opening the cache, s": opening,
        "Peak of conversion, GB": converting_peak,
        **epoch_and_prediction(graph, scratch),
        "The MLP's, trained to the end, %": 100 * mlp["test"],
    }


def rounded(figure: float) -> str:
    return f"{figure:,.{0 if figure > 99 else 1 if figure > 1 else 2}f}"


def whole(folder: str, rounds: int) -> None:
    columns = []
    for scale in (SMALL, FULL):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            columns.append(measured(stand_in(folder, scale), Path(scratch)))
    common.print_header("Stand-in", "A tenth", "Full size", "Growth")
    for name, small in columns[0].items():
        large = columns[1][name]
        cells = map(rounded, (small, large))
        common.print_row(name, *cells, "" if "%" in name else f"{large / small:.1f}")


def main() -> None:
    common.run_parts(__doc__, (step, whole), folder=".", rounds=5)


if __name__ == "__main__":
    main()
