"""The default beside the baselines, on real graphs. Each row is one ``compare``.

python benchmarks/default.py [classes] [without_labels] [values] [seconds]
    [--graphs REGEX] [--models A,B] [--runs 3]

A graph with splits of its own gets one run on each of the first. Any other gets one split, and
as many seeds.
"""

import os
import re
import statistics
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import common
import experiments

from disen_dgl import compare, load

MODELS = {
    "residual": "Ours",
    "residual-sage": "Uniform (SAGE)",
    "residual-gcn": "GCN",
    "residual-gat": "GAT",
    "residual-mlp": "MLP",
    "label-propagation": "Propagation",
    "trees": "Trees",
}
_FILES = ("graph", "nodes", "features")


def _user_files(edges: str, nodes: str, features: str | None = None, **rest: str) -> dict[str, Any]:
    files = dict(zip(_FILES, (edges, nodes, features), strict=True))
    return {key: f"user_files/{name}" for key, name in files.items() if name} | rest


_ENGB = _user_files("ENGB_edges.csv", "ENGB_target.csv", "ENGB.json", id="new_id")
CLASSES: dict[str, dict[str, Any]] = {
    "minesweeper": {"graph": "heterophilous/minesweeper.npz", "metric": "roc_auc", "fold": 0},
    "squirrel_filtered": {"graph": "heterophilous/squirrel_filtered.npz", "fold": 0},
    "actor": {"graph": "heterophilous/actor.npz", "fold": 0},
    "ENGB, `mature`": _ENGB | {"label": "mature"},
    "ACM": {"graph": "hgb/ACM.zip"},
    "IMDB": {"graph": "hgb/IMDB.zip", "metric": "micro_f1_known_count"},
    "ACM of HeCo": {"graph": "acm_heco"},
    "Cora": {"benchmark": "cora"},
    "Citeseer": {"benchmark": "citeseer"},
    "Pubmed": {"benchmark": "pubmed"},
    "`cora.tgz`": {"graph": "user_files/cora.tgz"},
    "E-mail": _user_files("email-Eu-core.txt", "email-Eu-core-department-labels.txt"),
    "Amazon Photo": {"graph": "gnn_benchmark/amazon-photo.zip"},
    "Facebook pages": _user_files(
        "facebook_edges.csv", "facebook_target.csv", "facebook.json", label="page_type"
    ),
    "Johns Hopkins, `year`": {"graph": "colleges/JohnsHopkins55.mat", "label": "year"},
    "PPI": {"benchmark": "ppi"},
    "POS": {"benchmark": "pos"},
    "BlogCatalog": {"benchmark": "blogcatalog"},
}
VALUES = {
    f"ENGB, `{name}`": _ENGB | {"label": name, "task": "regress"} for name in ("views", "days")
}


def with_paths(how: dict[str, Any]) -> dict[str, Any]:
    """Return one of the graphs above, with its files in the folder ``$DISEN_DATA``."""
    return how | {key: Path(os.environ["DISEN_DATA"], how[key]) for key in _FILES if key in how}


@cache
def load_graph(name: str, fold: int | None = None) -> Any:
    how = with_paths((CLASSES | VALUES)[name]) | {"fold": fold}
    how.pop("metric", None)
    return load(how.pop("benchmark", None) or how.pop("graph"), **how)


def _metric(how: Mapping[str, Any]) -> dict[str, str]:
    return {"metric": how["metric"]} if "metric" in how else {}


def measured(
    name: str, how: Mapping[str, Any], model: str, runs: int, **settings: Any
) -> dict[str, float]:
    """Return a model's mean test score, its standard deviation, and its seconds for all runs."""
    metric = _metric(how) | settings

    def row(fold: int | None, seeds: int) -> list[float]:
        (found,) = compare(load_graph(name, fold), runs=seeds, models=model, **metric).models
        return [found.test, found.test_std, found.seconds]

    splits = [(fold, 1) for fold in range(runs)] if "fold" in how else [(None, runs)]
    rows = [
        experiments.kept([name, model, settings, *each], partial(row, *each)) for each in splits
    ]
    tests, spreads, seconds = zip(*rows, strict=True)
    spread = statistics.stdev(tests) if len(tests) > 1 else spreads[0]
    return {
        "test": 100 * statistics.fmean(tests),
        "spread": 100 * (spread or 0),
        "seconds": sum(seconds),
    }


def table(
    chosen: Mapping[str, Mapping[str, Any]], graphs: str, models: str, runs: int, **settings: Any
) -> None:
    """Print test scores in percent, and the first model's lead over the best of the others."""
    names = models.split(",")
    common.print_header("Graph", *(MODELS.get(each, each) for each in names), "Lead")
    for name, how in chosen.items():
        if re.search(graphs, name):
            ours, *others = found = [
                measured(name, how, model, runs, **settings) for model in names
            ]
            lead = ours["test"] - max((each["test"] for each in others), default=ours["test"])
            cells = (
                ("{test:.1f}" if runs == 1 else "{test:.1f} ± {spread:.1f}").format(**each)
                for each in found
            )
            common.print_row(name, *cells, f"{lead:+.1f}")


def classes(graphs: str, models: str, runs: int) -> None:
    """Accuracy; but ROC AUC on minesweeper, and micro-F1 where a node has several labels."""
    table(CLASSES, graphs, models, runs)


def without_labels(graphs: str, models: str, runs: int) -> None:
    """The same, with no network shown its neighbours' labels."""
    table(CLASSES | VALUES, graphs, models, runs, known_labels=False)


def values(graphs: str, models: str, runs: int) -> None:
    """R2, of the logarithms for the skewed ``views``."""
    table(VALUES, graphs, models, runs)


def seconds(graphs: str, models: str, runs: int) -> None:
    """The time to one result, beside GraphSAGE in the same blocks and in two plain layers."""
    names = ("residual", "residual-sage", "sage")
    common.print_header("Graph", "Ours, s", "Over `residual-sage`", "Over `sage`")
    for name, how in CLASSES.items():
        if re.search(graphs, name):
            data, metric = load_graph(name), _metric(how)
            compare(data, runs=1, models=names, epochs=1)  # compiles the kernels
            ours, *others = compare(data, runs=1, models=names, **metric).models
            ratios = (f"{ours.seconds / each.seconds:.1f}" for each in others)
            common.print_row(name, f"{ours.seconds:.1f}", *ratios)


def main() -> None:
    parts = (classes, without_labels, values, seconds)
    common.run_parts(__doc__, parts, graphs="", models=",".join(MODELS), runs=3)


if __name__ == "__main__":
    main()
