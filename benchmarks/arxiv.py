"""The whole job on ogbn-arxiv's edges, labels and split. Its features are absent.

python benchmarks/arxiv.py [--seconds 240]

Each method runs in a process of its own, from the CSV files. A GraphSAGE trains for --seconds.
"""

import json
import os
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import common
import default
import torch
from torch import Tensor, nn
from torch_geometric.nn import GraphSAGE, LabelPropagation
from torch_geometric.utils import to_torch_csr_tensor

from disen_dgl import load

GRAPH = default.GRAPHS["`arxiv`"]
OURS = {"`disen train`": (), "`disen train --fanout 15,10,5`": ("--fanout", "15,10,5")}
SAGE_SIZES = ((2, 96), (3, 256))  # layers and width: those of our network, and of OGB's example
GOALS = (0.68, 0.70)  # validation accuracies


class Moment(NamedTuple):
    """The seconds since the files were opened, and the accuracies then."""

    seconds: float
    valid: float
    test: float | None = None


def by_command(flags: tuple[str, ...], folder: Path) -> tuple[list[Moment], float, str]:
    """Return the moments, the peak in GB, and what ``predict`` did."""
    files, model, log = default.with_paths(GRAPH), folder / "model", folder / "log"
    graph = (files["graph"], "--nodes", files["nodes"])
    outputs, started = ("--out", model, "--log", log, "--json"), time.time()
    report, seconds, peak = common.run_disen(
        "train", *graph, "--label", files["label"], *flags, *outputs
    )
    moments, clock = [], log.stat().st_mtime - started  # the end of the last epoch
    for epoch in map(json.loads, reversed(log.read_text().splitlines())):
        moments.insert(0, Moment(clock, epoch["valid_score"]))
        clock -= epoch["seconds"]
    final = json.loads(report)
    table, predicting, _ = common.run_disen("predict", model, *graph)
    predicted = f"{len(table.splitlines()) - 1:,} nodes in {predicting:.0f} s"
    return [*moments, Moment(seconds, final["valid"], final["test"])], peak, predicted


def in_pyg(method: Any, *arguments: Any) -> tuple[list[Moment], float]:
    """Return the moments of a method that yields every node's scores, and the peak in GB."""
    started, files = time.perf_counter(), default.with_paths(GRAPH)
    data, moments = load(files.pop("graph"), **files), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that sparse tensors are in beta
        links = to_torch_csr_tensor(torch.from_numpy(data.adjacency.ends()), size=len(data.ids))
        for scores in method(data, links, *arguments):
            right = (scores.argmax(1) == data.labels).float()
            both = (right[each].mean().item() for each in (data.valid_nodes, data.test_nodes))
            moments.append(Moment(time.perf_counter() - started, *both))
    return moments, common.megabytes("VmHWM") / 1000


def label_propagation(data: Any, links: Tensor) -> Any:
    for layers in (2, 3, 5, 10):
        for alpha in (0.5, 0.8, 0.9):
            yield LabelPropagation(layers, alpha)(data.labels.clamp(min=0), links, data.train_nodes)


def graph_sage(data: Any, links: Tensor, layers: int, width: int, seconds: float) -> Any:
    """It gets what ours does: the degrees, and the training labels that a step does not predict."""
    torch.manual_seed(0)
    train, classes, end = data.train_nodes, data.num_classes, time.perf_counter() + seconds
    degrees = torch.from_numpy(data.adjacency.degrees).float().log1p()[:, None] - 2
    network = GraphSAGE(classes + 1, width, layers, classes, dropout=0.1, norm="batch_norm")
    optimizer = torch.optim.Adam(network.parameters(), 0.02)

    def scores(shown: Tensor) -> Tensor:
        labels = torch.zeros(len(degrees), classes)
        labels[shown, data.labels[shown]] = 1
        return network(torch.cat([labels, degrees], 1), links)

    while time.perf_counter() < end:
        network.train()
        for _ in range(4):
            hidden, *shown = train[torch.randperm(len(train))].chunk(4)
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(
                scores(torch.cat(shown))[hidden], data.labels[hidden]
            )
            loss.backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            found = scores(train)
        yield found


def print_method(name: str, moments: list[Moment], peak: float, predicted: str = "") -> None:
    best = max((each for each in moments if each.test is not None), key=lambda each: each.valid)
    reached = (
        next((f"{each.seconds:.0f}" for each in moments if each.valid >= goal), "Never")
        for goal in GOALS
    )
    scores = (f"{100 * each:.1f}" for each in best[1:])
    common.print_row(
        name, *scores, *reached, f"{moments[-1].seconds:.0f}", f"{peak:.1f}", predicted
    )


def whole_job(seconds: float) -> None:
    goals = (f"To {goal:.0%}, s" for goal in GOALS)
    common.print_header("Method", "Validation", "Test", *goals, "In all, s", "Peak GB", "`predict`")
    for name, flags in OURS.items():
        with tempfile.TemporaryDirectory() as folder:
            print_method(name, *by_command(flags, Path(folder)))
    peer = partial(common.in_new_process, in_pyg)
    print_method("Label propagation", *peer(label_propagation))
    for layers, width in SAGE_SIZES:
        print_method(f"GraphSAGE, {layers} x {width}", *peer(graph_sage, layers, width, seconds))


def main() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # for PyG too, as the command has it
    common.run_parts(__doc__, (whole_job,), seconds=240.0)


if __name__ == "__main__":
    main()
