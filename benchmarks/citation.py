"""Cora, Citeseer and Pubmed on their public splits: the paper's Table 2, and an ablation.

python benchmarks/citation.py [table2] [ablation] [splits]
    [--graphs cora,pubmed] [--methods REGEX] [--full]

--full makes the paper's 100 runs of everything.
"""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import common
import experiments
import numpy as np
import semi_supervised
import shallow
import torch
from comparison_networks import ChebNet, MoNet
from experiments import NetworkMethod, cell, grid, repeated

from disen_dgl import fit, load

GRAPHS = ("cora", "citeseer", "pubmed")
FULL_RUNS, SPLITS = 100, 3
PAPER = {
    "DisenGCN": (83.7, 73.4, 80.5),
    "MLP": (55.1, 46.5, 71.4),
    "Label propagation": (68.0, 45.3, 63.0),
    "DeepWalk": (67.2, 43.2, 65.3),
    "ChebNet": (81.2, 69.8, 74.4),
    "GCN": (81.5, 70.3, 79.0),
    "MoNet": (81.7, "none", 78.8),
    "GAT": (83.0, 72.5, 79.0),
    "ManiReg": (59.5, 60.1, 70.7),
    "SemiEmb": (59.0, 59.6, 71.1),
    "ICA": (75.1, 69.1, 73.9),
    "Planetoid": (75.7, 64.7, 77.2),
}
FASTER = {"feature_norm": "l2", "learning_rate": 0.02, "patience": 20}
PATIENT = {"patience": 50, "stop_on": "score"}  # for MoNet and ChebNet, which start slowly
WIDER = {"channel_width": 64}


def searched(published: dict[str, Any], **changes: Any) -> NetworkMethod:
    """Return a baseline's published settings, and three with unit rows and a faster pace."""
    faster = grid(FASTER | published | changes, weight_decay=(5e-4, 2e-3, 8e-3))
    return NetworkMethod([published, *faster])


# Each with its number of runs.
METHODS = {
    "DisenGCN, `best`": (NetworkMethod([{"recipe": "best"}]), 5),
    "DisenGCN, `best` with no blend": (NetworkMethod([{"recipe": "best", "blend": False}]), 20),
    "DisenGCN, `--model disengcn`": (NetworkMethod(), 20),
    "DisenGCN, `paper`": (NetworkMethod([{"recipe": "paper"}]), 5),
    "DisenGCN, `authors`": (NetworkMethod([{"recipe": "authors"}]), 3),
    "GAT": (searched({"model": "gat"}), 3),
    "GCN": (searched({"model": "gcn"}, **WIDER), 5),
    "MoNet": (searched({"model": MoNet.traits.name, "recipe": "gcn", **PATIENT}), 3),
    "ChebNet": (searched({"model": ChebNet.traits.name, "recipe": "gcn", **PATIENT}), 3),
    "MLP": (searched({"model": "mlp"}, **WIDER), 5),
    "Label propagation": (shallow.LabelPropagation(), 1),
    "DeepWalk": (shallow.DEEPWALK, 1),
    "Planetoid": (semi_supervised.Planetoid(), 3),
    "ICA": (semi_supervised.ICA(), 1),
    "ManiReg": (semi_supervised.ManiReg(), 1),
    "SemiEmb": (semi_supervised.SemiEmb(), 3),
}
ABLATION = {
    "`best`": {},
    "Uniform edge probabilities (`tau=1e6`), which is GCN's propagation": {"tau": 1e6},
    "Routing in every layer": {"route_every": 1},
    "Seven iterations, as in the paper": {"iterations": 7},
    "No node dropout": {"node_dropout": 0},
    "No consistency loss": {"consistency": 0},
    "No principal components": {"components": 0},
}


def table2(graphs: str, methods: str, full: bool) -> None:
    """Test accuracy, with the paper's in brackets."""
    loaded = {GRAPHS.index(name): load(name) for name in graphs.split(",")}
    common.print_header("Method", "Runs", *(GRAPHS[place].title() for place in loaded))
    for name, (method, runs) in METHODS.items():
        if re.search(methods, name):
            runs, theirs = FULL_RUNS if full else runs, PAPER[name.partition(",")[0]]
            ours = {at: cell(repeated(method, d, runs), "accuracy") for at, d in loaded.items()}
            common.print_row(name, runs, *(f"{ours[at]} ({theirs[at]})" for at in loaded))


def ablation(graphs: str, methods: str, full: bool) -> None:
    """Cora's recipe, with one thing changed in each row."""
    common.print_header("On Cora", "Validation", "Test")
    cora = load("cora")
    for name, change in ABLATION.items():
        runs = repeated(NetworkMethod([change]), cora, FULL_RUNS if full else 5)
        common.print_row(name, cell(runs, "valid"), cell(runs, "accuracy"))


def random_split(data: Any, seed: int) -> Any:
    """Draw as many training nodes of each class, and validation and test nodes, as there were."""
    labelled = np.flatnonzero(data.labels >= 0)
    order = torch.from_numpy(np.random.default_rng(seed).permutation(labelled))
    sizes = data.labels[data.train_nodes].bincount().tolist()
    train = torch.cat([order[data.labels[order] == own][:size] for own, size in enumerate(sizes)])
    rest, count = order[~torch.isin(order, train)], len(data.valid_nodes)
    test = rest[count : count + len(data.test_nodes)]
    return replace(data, train_nodes=train, valid_nodes=rest[:count], test_nodes=test)


def on_split(name: str, seed: int) -> list[float | None]:
    data = random_split(load(name), seed)
    blended = fit(data, seed, blend=True)
    alone = blended.model.without_blend().evaluate(data).test
    return [alone, blended.test, fit(data, seed, recipe="default").test]


def splits(graphs: str, methods: str, full: bool) -> None:
    """Test accuracy on random splits of the public ones' sizes, with one run on each."""
    common.print_header("Graph", "The network of `best`", "The same, blended", "`default`")
    seeds = range(1000, 1000 + (FULL_RUNS if full else SPLITS))
    for name in graphs.split(","):
        found = [experiments.kept([name, seed], partial(on_split, name, seed)) for seed in seeds]
        common.print_row(name.title(), *map(common.percent, zip(*found, strict=True)))


def main() -> None:
    common.run_parts(
        __doc__, (table2, ablation, splits), graphs=",".join(GRAPHS), methods="", full=False
    )


if __name__ == "__main__":
    main()
