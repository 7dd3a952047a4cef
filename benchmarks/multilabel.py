"""BlogCatalog, PPI and POS: the paper's Figure 2, and the recipes.

python benchmarks/multilabel.py [figure2] [recipes] [absent_classes] [--graphs ppi,pos]
    [--methods REGEX] [--full]

--full makes the paper's 30 runs, at each share from 10% to 90%. Run r has the split of seed r.
"""

import re
from dataclasses import replace
from typing import Any

import common
import experiments
import numpy as np
import shallow
import torch
from experiments import Method, NetworkMethod, cell, chosen, grid, mean
from matplotlib.figure import Figure

from disen_dgl import load
from disen_dgl.data.prepare.splits import random_split

# The paper has a plot only. These are the micro-F1 and macro-F1 at 80% of the authors' code.
AUTHORS = {"blogcatalog": (41.9, 29.2), "ppi": (26.1, 22.1), "pos": (54.8, 33.1)}
# The p and q that Grover and Leskovec (2016) found best.
WALKS = {"blogcatalog": (0.25, 0.25), "ppi": (4, 1), "pos": (4, 0.5)}
F1 = (
    "micro_f1_known_count",
    "macro_f1_known_count",
    "micro_f1_thresholded",
    "macro_f1_thresholded",
)
TRAINING = {
    "channels": 8, "channel_width": 16, "feature_norm": "l2",
    "dropout": 0.2, "input_dropout": 0.3, "learning_rate": 0.03, "epochs": 150, "patience": 20,
    "stop_on": "score", "class_balance": 0.5, "averaging": 0.8,
}  # fmt: skip


def methods_for(graph: str) -> dict[str, Method]:
    decays = (1e-4, 1e-3)
    return {
        "DisenGCN": NetworkMethod(),
        "GCN": NetworkMethod(
            grid({"model": "gcn", "edge_weights": False, **TRAINING}, weight_decay=decays)
        ),
        "GAT": NetworkMethod(grid({"model": "gat", **TRAINING}, weight_decay=decays)),
        "DeepWalk": shallow.DEEPWALK,
        "node2vec": shallow.node2vec(*WALKS[graph]),
        "LINE": shallow.LINE,
    }


def split(data: Any, percent: int, seed: int) -> Any:
    """Return the graph with a random split, in which this share of the nodes trains."""
    parts = map(torch.from_numpy, random_split(np.zeros(len(data.ids)), percent / 100, seed))
    return replace(
        data, **dict(zip(("train_nodes", "valid_nodes", "test_nodes"), parts, strict=True))
    )


def measured(
    method: Method, data: Any, percent: int, full: bool, runs: int = 1
) -> list[experiments.Scores]:
    """Return each run's scores. Unless ``full``, a network's search is made once, at 50%."""
    searched_at = 50 if isinstance(method, NetworkMethod) and not full else percent
    choice = chosen(method, split(data, searched_at, 0), seed=0)
    return [method(split(data, percent, s), s, **choice) for s in range(30 if full else runs)]


def figure2(graphs: str, methods: str, full: bool) -> None:
    """Cells are micro-F1 / macro-F1."""
    shares, names = range(10, 100, 10) if full else (10, 50, 80), graphs.split(",")
    figure = Figure(figsize=(4 * len(names), 6), layout="constrained")
    columns = figure.subplots(2, len(names), squeeze=False, sharex=True).T
    common.print_header("Graph", "Method", *(f"{s}%" for s in shares), "80%, thresholded")
    for graph, axes in zip(names, columns, strict=True):
        data = load(graph)
        for name, method in methods_for(graph).items():
            if not re.search(methods, name):
                continue
            found = {share: measured(method, data, share, full) for share in shares}
            pairs = [*((runs, F1[:2]) for runs in found.values()), (found[80], F1[2:])]
            cells = (" / ".join(cell(runs, key) for key in keys) for runs, keys in pairs)
            common.print_row(f"`{graph}`", name, *cells)
            for axis, key in zip(axes, F1, strict=False):
                axis.plot(shares, [mean(runs, key) for runs in found.values()], "o-", label=name)
        for axis, key, theirs in zip(axes, F1, AUTHORS[graph], strict=False):
            axis.plot(80, theirs, "k*", markersize=12, label="The authors' figure")
            axis.set(title=f"{graph}: {key[:5]}-F1", xlabel="Training nodes, %")
    figure.legend(*columns[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    experiments.save_figure(figure, "figure2.png")


def recipes(graphs: str, methods: str, full: bool) -> None:
    """Micro-F1 / macro-F1 at 80%. The first run has the split of `figure2`."""
    common.print_header("Graph", "Recipe", "Runs", "Ours", "First run", "The authors' figures")
    for graph in graphs.split(","):
        ways = {
            "`best`": ({"recipe": "best"}, 5),
            "`best`, uniform": ({"recipe": f"{graph}-residual", "model": "residual-sage"}, 5),
            "`--model disengcn`": ({"model": "disengcn"}, 5),
            "`authors`": ({"recipe": "authors"}, 1),
            "`paper`": ({"recipe": "paper"}, 1),
        }
        for name, (choice, count) in ways.items():
            if re.search(methods, name):
                runs = measured(NetworkMethod([choice]), load(graph), 80, full, count)
                ours = (" / ".join(cell(each, key) for key in F1[:2]) for each in (runs, runs[:1]))
                theirs = " / ".join(map(str, AUTHORS[graph]))
                common.print_row(f"`{graph}`", name, len(runs), *ours, theirs)


def absent_classes(graphs: str, methods: str, full: bool) -> None:
    """Macro-F1 of `best` at 80%, by what a class counts for if no test node has it."""
    common.print_header("Graph", "Classes", "Absent", "As 0", "Left out", "As 1")
    for graph in graphs.split(","):
        data, method = load(graph), NetworkMethod([{"recipe": "best"}])
        macro = np.array([run[F1[1]] for run in measured(method, data, 80, full, 5)])
        tested = (data.labels[split(data, 80, seed).test_nodes] for seed in range(len(macro)))
        absent = np.array([float((labels.sum(0) == 0).float().mean()) for labels in tested])
        scores = map(common.percent, (macro, macro / (1 - absent), macro + absent))
        classes = data.num_classes
        common.print_row(f"`{graph}`", classes, f"{classes * absent.mean():.1f}", *scores)


def main() -> None:
    parts = (figure2, recipes, absent_classes)
    common.run_parts(__doc__, parts, graphs=",".join(AUTHORS), methods="", full=False)


if __name__ == "__main__":
    main()
