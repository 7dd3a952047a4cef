"""Planted graphs: the paper's Table 3, Figure 3 and Figure 4.

python benchmarks/synthetic.py [table3] [figure3] [figure4] [--full]

Run r has the graph of seed r. --full makes 30 runs, as the paper does on multi-label graphs.
"""

from typing import Any

import common
import experiments
import numpy as np
import torch
from experiments import NetworkMethod, cell, chosen, grid, mean
from matplotlib.figure import Figure

from disen_dgl import factors, fit

PAPER = {  # GCN, GAT and DisenGCN
    4: (78.8, 83.8, 93.8), 6: (65.7, 60.9, 74.7), 8: (46.6, 45.9, 54.6), 10: (37.4, 36.7, 44.0),
    12: (24.5, 24.8, 28.2), 14: (18.1, 20.9, 23.6), 16: (16.4, 19.5, 22.0),
}  # fmt: skip
F1 = "micro_f1_known_count"  # the paper's protocol
TRAINING = {
    "recipe": "paper", "channels": 8, "channel_width": 8, "layers": 1, "dropout": 0.05,
    "input_dropout": 0.0, "feature_norm": "none", "learning_rate": 0.1, "epochs": 400,
    "patience": 100,
}  # fmt: skip

# The grids come from a search on the validation nodes of the graph of seed 100.
TWO_LAYERS = {**TRAINING, "model": "gcn", "layers": 2, "learning_rate": 0.05, "epochs": 200}
ONE_LAYER = {**TWO_LAYERS, "layers": 1, "feature_norm": "l2", "learning_rate": 0.2, "patience": 30}
BALANCED = {**TRAINING, "class_balance": 1.0, "epochs": 300, "patience": 40}
ATTENTION = {**BALANCED, "model": "gat", "learning_rate": 0.01, "dropout": 0, "input_dropout": 0.8}
METHODS = {
    "GCN": NetworkMethod(
        grid(ONE_LAYER, weight_decay=(1e-4, 1e-3)) + grid(TWO_LAYERS, weight_decay=[1e-3])
    ),
    "GAT": NetworkMethod(grid(ATTENTION, weight_decay=(3e-3, 1e-2))),
    "DisenGCN as printed": NetworkMethod(
        grid(BALANCED, weight_decay=[5e-4], input_dropout=(0.6, 0.8))
    ),
}
EXPLAINING = {"recipe": "explain", "restarts": 1}


def graph(factor_count: int, seed: int) -> Any:
    return factors.planted(factor_count, seed=seed).data


def searched(name: str, count: int) -> Any:
    """Return a method's best arguments on the first graph with this many factors."""
    return chosen(METHODS[name], graph(count, 0), seed=0)


def measured(count: int, runs: int, **arguments: Any) -> list[experiments.Scores]:
    """Return the scores of each run, on a graph of its own with ``count`` factors."""
    return [NetworkMethod()(graph(count, seed), seed, **arguments) for seed in range(runs)]


def table3(full: bool) -> None:
    """Test micro-F1, with the paper's in brackets."""
    common.print_header("Factors", *METHODS, "DisenGCN, `explain`")
    for count, theirs in PAPER.items():
        plain = (measured(count, 30 if full else 2, **searched(name, count)) for name in METHODS)
        explaining = measured(count, 30 if full else 1, channels=count, **EXPLAINING)
        cells = (f"{cell(runs, F1)} ({at})" for runs, at in zip(plain, theirs, strict=True))
        common.print_row(count, *cells, cell(explaining, F1))


def figure3(full: bool) -> None:
    """Absolute correlations between the hidden units, with eight factors."""
    data, figure = graph(8, 0), Figure(figsize=(12, 4), layout="constrained")
    printed = "DisenGCN as printed"
    ways = {"GCN, two layers": METHODS["GCN"].choices[-1], printed: searched(printed, 8)}
    ways["DisenGCN, explain"] = {"channels": 8, **EXPLAINING}

    def correlations(arguments: Any) -> Any:
        hidden = fit(data, **arguments).model.embed(data).to_numpy(float)
        return torch.corrcoef(torch.tensor(hidden).T).abs().nan_to_num().tolist()

    common.print_header("Model", "Mean within a block", "Between blocks")
    for axis, (name, way) in zip(figure.subplots(1, 3), ways.items(), strict=True):
        matrix = np.array(experiments.kept(["figure3", way], lambda way=way: correlations(way)))
        blocks = np.arange(len(matrix)) * 8 // len(matrix)
        same, itself = np.equal.outer(blocks, blocks), np.eye(len(matrix), dtype=bool)
        common.print_row(name, *(f"{matrix[each].mean():.3f}" for each in (same & ~itself, ~same)))
        image = axis.imshow(matrix, vmin=0, vmax=0.4, cmap="Blues", interpolation="nearest")
        axis.set(title=name, xticks=[], yticks=[])
    figure.colorbar(image, extend="max")
    experiments.save_figure(figure, "figure3.png")


def figure4(full: bool) -> None:
    """Test micro-F1 of one layer of width 64, with eight factors."""
    usual, figure = searched("DisenGCN as printed", 8), Figure((8, 3), layout="constrained")
    sweeps = {
        "channels": {k: {"channels": k, "channel_width": 64 // k} for k in (1, 2, 4, 8, 16, 32)},
        "iterations": {t: {"iterations": t} for t in (1, 2, 3, 5, 7, 10)},
    }
    for axis, (name, sweep) in zip(figure.subplots(1, 2, sharey=True), sweeps.items(), strict=True):
        found = [measured(8, 30 if full else 2, **{**usual, **each}) for each in sweep.values()]
        common.print_header(name.title(), *map(str, sweep))
        common.print_row("Micro-F1", *(cell(runs, F1) for runs in found))
        axis.plot(list(map(str, sweep)), [mean(runs, F1) for runs in found], "o-")
        axis.axhline(PAPER[8][-1], color="grey", linestyle="--", label="The paper's Table 3")
        axis.set(xlabel=name, ylabel="Micro-F1")
    axis.legend()
    experiments.save_figure(figure, "figure4.png")


def main() -> None:
    common.run_parts(__doc__, (table3, figure3, figure4), full=False)


if __name__ == "__main__":
    main()
