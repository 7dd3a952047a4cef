"""DisenGCN, R-GCN and a GAT for each relation, on HGB's ACM and IMDB.

python benchmarks/typed_graphs.py [accuracy] [epochs] [--runs 5] [--names ACM,IMDB]

All three get the same features, loss, loop and early stopping, and a search over the same
four settings on the validation nodes, with seed 0.
"""

import itertools
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import common
import numpy as np
from comparison_networks import register_relational_gat, register_rgcn

from disen_dgl import fit, load
from disen_dgl.fitting.planning import ignored_settings
from disen_dgl.fitting.registry import task_for
from disen_dgl.training.settings.groups import Settings

COMMON = Settings(
    channels=8, channel_width=8, feature_norm="l2", skip=True, dropout=0.5, input_dropout=0.2,
    averaging=0.8, epochs=150, patience=10, stop_on="loss",
)  # fmt: skip
SEARCH = [
    replace(COMMON, layers=layers, learning_rate=rate, weight_decay=rate / 10)
    for layers, rate in itertools.product((2, 3), (0.01, 0.03))
]
F1 = ("micro_f1", "macro_f1")
THRESHOLDED = tuple(f"{name}_thresholded" for name in F1)
# From a graph to the value of the setting ``model``.
MODELS = {"DisenGCN": lambda _: "disengcn", "R-GCN": register_rgcn, "GAT": register_relational_gat}


def graphs(names: str) -> dict[str, Any]:
    return {
        name: load(Path(os.environ["DISEN_DATA"], f"hgb/{name}.zip")) for name in names.split(",")
    }


def f1_names(data: Any) -> list[str]:
    return [name + "_known_count" if data.multilabel else name for name in F1]


def trained(name: str, data: Any, settings: Settings, seed: int = 0, runs: int = 1) -> Any:
    """Fit one of the ``MODELS`` with every setting that it uses, so that no recipe adds any."""
    settings = replace(settings, model=MODELS[name](data))
    settings = replace(settings, metric=f1_names(data)[0])
    ignored = ignored_settings(settings, task_for(data))
    used = {key: value for key, value in asdict(settings).items() if key not in ignored}
    return fit(data, seed, runs=runs, **used)


def accuracy(runs: int, names: str) -> None:
    common.print_header(
        "Graph",
        "Model",
        "Layers, learning rate",
        "Validation",
        "Micro-F1",
        "Macro-F1",
        "Thresholded",
    )
    for graph, data in graphs(names).items():
        for name in MODELS:
            tried = {settings: trained(name, data, settings) for settings in SEARCH}
            best = max(tried, key=lambda settings: tried[settings].valid)
            further = trained(name, data, best, 1, runs - 1).runs if runs > 1 else ()
            found = [*tried[best].runs, *further]
            common.print_row(
                *(graph, name, f"{best.layers}, {best.learning_rate}"),
                common.percent([run.valid for run in found]),
                *(common.percent([run.scores[key] for run in found]) for key in f1_names(data)),
                " / ".join(
                    common.percent([run.scores[key] for run in found])
                    for key in THRESHOLDED * data.multilabel
                ),
            )


def epochs(runs: int, names: str) -> None:
    """The time of an epoch with its validation, at two layers. Each fit's first is a warm-up."""
    common.print_header("Graph", *(f"{name}, ms" for name in MODELS))
    for graph, data in graphs(names).items():
        seconds: dict[str, list[float]] = {name: [] for name in MODELS}
        for _, name in itertools.product(range(runs), MODELS):
            history = trained(name, data, replace(SEARCH[0], epochs=3)).history
            seconds[name] += [epoch.seconds for epoch in history[1:]]
        common.print_row(graph, *(f"{1000 * np.median(each):.0f}" for each in seconds.values()))


def main() -> None:
    common.run_parts(__doc__, (accuracy, epochs), runs=5, names="ACM,IMDB")


if __name__ == "__main__":
    main()
