"""Test scores of the bundled recipes, and the time of an epoch on both backends.

python benchmarks/training.py scores cora citeseer [--models disengcn gcn] [--runs 10]
python benchmarks/training.py epochs cora citeseer
"""

import argparse
import statistics

import common

from disen_dgl import fit, load


def scores(options: argparse.Namespace) -> None:
    common.print_header("Graph", "Model", "Runs", "Metric", "Validation", "Test", "Test macro-F1")
    for name in options.graphs:
        data = load(name)
        for model in options.models:
            result = fit(data, runs=options.runs, model=model)
            common.print_row(
                *(name, model, options.runs, result.metric, f"{result.valid * 100:.1f}"),
                f"{result.test * 100:.1f} ± {result.test_std * 100:.1f}",
                f"{result.scores['macro_f1'] * 100:.1f}",
            )


def epochs(options: argparse.Namespace) -> None:
    """An epoch is a training step and a validation pass. Each fit's first is a warm-up."""
    common.print_header("Graph", "Fused, ms", "DGL, ms", "DGL / fused")
    for name in options.graphs:
        data = load(name)
        seconds: dict[str, list[float]] = {"numba": [], "dgl": []}
        for _ in range(options.rounds):
            for backend, times in seconds.items():
                history = fit(data, backend=backend, epochs=4).history
                times += [epoch.seconds for epoch in history[1:]]
        fused, stock = map(statistics.median, seconds.values())
        common.print_row(
            name, f"{fused * 1000:,.0f}", f"{stock * 1000:,.0f}", f"{stock / fused:.1f}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, epochs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--models", nargs="+", default=["disengcn", "gcn"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    common.print_machine("torch", "dgl", "numba")
    parts[options.part](options)
