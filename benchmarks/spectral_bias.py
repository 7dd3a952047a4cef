"""What GCN, SGC and DisenGCN do with a graph's spectrum.

python benchmarks/spectral_bias.py [alignment] [depth] [channels] [--runs 2]
"""

import itertools
from pathlib import Path
from typing import Any

import common
import numpy as np

from disen_dgl import fit, load, model_spectrum, spectral

MODELS = ("gcn", "sgc", "disengcn")
PLAIN_CORA = Path(__file__).with_name("plain_cora.toml")
UNTRAINED = {"epochs": 1, "learning_rate": 1e-30}  # a step too small to change a weight


def measured(data: Any, spectrum: Any, runs: int, **settings: Any) -> tuple[Any, list[Any]]:
    """Return the result and each run's spectrum. DisenGCN goes without our additions to it."""
    if settings["model"] == "disengcn":
        settings |= {"recipe": PLAIN_CORA if data.name == "cora" else None, "skip": False}
    result = fit(data, runs=runs, **settings)
    return result, [model_spectrum(run.model, data, spectrum) for run in result.runs]


def mean_profile(profiles: list[Any]) -> list[str]:
    """Return a row's cells: the means of the shares and of the frequency."""
    rows = [(p.fiedler_share, p.leading_share, p.bands[0], p.bands[3:].sum()) for p in profiles]
    shares = [f"{100 * share:.1f}" for share in np.mean(rows, axis=0)]
    return [*shares, f"{np.mean([each.frequency for each in profiles]):.3f}"]


def alignment(runs: int) -> None:
    """Every model has two layers, so that each sees the same neighbourhood."""
    common.print_header(
        *("Graph", "Signal", "Fiedler, %", "Leading k, %"),
        *("Frequency < 0.2, %", "> 0.6, %", "Mean frequency"),
    )
    for name, k in (("karate", 4), ("cora", 16)):
        data = load(name)
        spectrum = spectral.analyze(data, k)
        one_hot = np.eye(data.num_classes)[data.labels]
        for what, signal in (("features", data.features.to_dense()), ("labels", one_hot)):
            common.print_row(name, what, *mean_profile([spectrum.profile(signal)]))
        for (state, settings), model in itertools.product(
            {"untrained": UNTRAINED, "trained": {}}.items(), MODELS
        ):
            count = 10 * runs if settings else runs
            _, found = measured(data, spectrum, count, model=model, layers=2, **settings)
            common.print_row(name, f"{model}, {state}", *mean_profile([f.logits for f in found]))


def depth(runs: int) -> None:
    """Each model keeps its recipe, but all get the same time to start learning."""
    data = load("cora")
    spectrum = spectral.analyze(data)
    common.print_header("Layers", *(f"{model}: accuracy, frequency" for model in MODELS))
    for layers in (1, 2, 4, 8, 16):
        cells = []
        for model in MODELS:
            settings = {"model": model, "layers": layers, "epochs": 200, "patience": 50}
            result, found = measured(data, spectrum, runs, **settings)
            frequencies = [each.logits.frequency for each in found if each.logits]
            smoothness = f"{np.mean(frequencies):.3f}" if frequencies else "constant"
            cells.append(f"{100 * result.test:.1f}, {smoothness}")
        common.print_row(layers, *cells)


def channels(runs: int) -> None:
    """How far the graph that each channel routes over is from the whole graph."""
    common.print_header(
        "Graph", "tau", "Test", "Share of edges, %", "Fiedler overlap", "Leading overlap"
    )
    for name, k in (("karate", 4), ("cora", 16)):
        data = load(name)
        spectrum = spectral.analyze(data, k)
        for tau in (1.0, 0.1):
            result, found = measured(data, spectrum, runs, model="disengcn", tau=tau)
            every = [channel for each in found for channel in each.channels]
            values = np.array(
                [(100 * c.share, c.fiedler_overlap, c.leading_overlap) for c in every]
            )
            spans = (f"{column.min():.3g} to {column.max():.3g}" for column in values.T)
            common.print_row(name, tau, f"{100 * result.test:.1f}", *spans)


def main() -> None:
    common.run_parts(__doc__, (alignment, depth, channels), runs=2)


if __name__ == "__main__":
    main()
