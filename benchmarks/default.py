"""The default beside the baselines, on real graphs. Each cell is what ``compare`` would give.

python benchmarks/default.py [measure] [scores] [calibration]
    [--graphs REGEX] [--models A,B] [--runs 1]

``measure`` runs what has not been run yet, and the other parts print all that has. A graph with
splits of its own gets one run on each of the first. Any other gets one split, and as many seeds.
"""

import contextlib
import logging
import os
import re
import statistics
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import common
import experiments
import numpy as np
import torch

from disen_dgl import fit, load
from disen_dgl.fitting.registry import task_for
from disen_dgl.nodes.comparing import ComparedNodes
from disen_dgl.training.settings.groups import Settings

OURS = "default"
MODELS = {
    OURS: "Default",
    "residual-sage": "SAGE",
    "residual-gcn": "GCN",
    "residual-gat": "GAT",
    "residual-mlp": "MLP",
    "linear": "Linear",
    "linear-graph": "With graph",
    "label-propagation": "Propagation",
    "trees": "Trees",
}
BINS, ENOUGH_TO_CALIBRATE, MOST_RUNS = 10, 500, 10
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


TABLES = {
    f"`{name}`": {"graph": f"tables/{name}/edges.csv.gz", "nodes": f"tables/{name}/nodes.csv.gz"}
    | how
    for name, how in {
        "abstracts": {"label": "field"},
        "films": {"label": "gender", "metric": "roc_auc"},
        "houses": {"label": "price", "task": "regress"},
        "words": {"label": "category"},
        "arxiv": {"label": "subject"},
        "debian": {"label": "section"},
    }.items()
}
GRAPHS = CLASSES | VALUES | TABLES
# The blend was designed without these.
HELD_APART = (
    *("actor", "IMDB", "ACM of HeCo", "Amazon Photo", "Facebook pages", "Johns Hopkins, `year`"),
    *("POS", "ENGB, `days`", "`debian`"),
)


def with_paths(how: dict[str, Any]) -> dict[str, Any]:
    """Return one of the graphs above, with its files in the folder ``$DISEN_DATA``."""
    return how | {key: Path(os.environ["DISEN_DATA"], how[key]) for key in _FILES if key in how}


@cache
def load_graph(name: str, fold: int | None = None) -> Any:
    how = with_paths(GRAPHS[name]) | {"fold": fold}
    how.pop("metric", None)
    return load(how.pop("benchmark", None) or how.pop("graph"), **how)


def calibration_error(confidence: Any, right: Any) -> float:
    """Return the expected calibration error, over bins of equal width."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(bins))


def one_run(name: str, model: str, number: int) -> dict[str, Any]:
    how = GRAPHS[name]
    data, seed = load_graph(name, number if "fold" in how else None), number * ("fold" not in how)
    task, metric = task_for(data), how.get("metric", "auto")
    split, started = (
        ComparedNodes(task, task.metric(Settings(metric=metric)), 0),
        time.process_time(),
    )
    if model in split.baselines:
        return split.of_baseline(model, seed)._asdict() | {"seconds": time.process_time() - started}
    named = {} if model == OURS else {"model": model}
    trained = fit(data, seed, recipe="default", metric=metric, **named).model
    found = {"seconds": time.process_time() - started, "blend": trained.blend}
    judged = (
        len(data.valid_nodes) >= ENOUGH_TO_CALIBRATE and data.class_names and not data.multilabel
    )
    if model == OURS and judged:
        outputs = trained.outputs(data, data.test_nodes, shown=data.train_nodes)
        given = task.predictions(outputs, trained.description.target, False)
        right = np.array(data.class_names)[data.labels[data.test_nodes]] == np.array(given["label"])
        confidence = given["confidence"]
        draws = np.random.default_rng(0).random((20, len(right))) < confidence
        found["error"] = calibration_error(confidence, right)
        found["least_error"] = statistics.fmean(calibration_error(confidence, d) for d in draws)
    return split.of_model(trained, torch.device("cpu"))._asdict() | found


def kept_runs(name: str, model: str) -> list[dict[str, Any]]:
    """Return the runs that have been made."""

    def missing() -> None:
        raise LookupError

    runs = []
    with contextlib.suppress(LookupError):
        for number in range(MOST_RUNS):
            runs.append(experiments.kept([name, model, number], missing))
    return runs


def measure(graphs: str, models: str, runs: int) -> None:
    fit(load("karate"), epochs=2)  # so that no graph's time has the kernels' compilation
    for name in (name for name in GRAPHS if re.search(graphs, name)):
        for model in models.split(","):
            for number in range(runs):
                experiments.kept([name, model, number], partial(one_run, name, model, number))


def _mean(runs: list[dict[str, Any]], key: str) -> Any:
    return np.mean([each[key] for each in runs], 0)


def _lead(ours: list[dict[str, Any]], other: list[dict[str, Any]]) -> tuple[float, float]:
    """Return the lead over the runs that both have, and twice its error from the test nodes."""
    ours, other = ours[: len(other)], other[: len(ours)]
    differences = _mean(ours, "resampled") - _mean(other, "resampled")
    return 100 * (_mean(ours, "test") - _mean(other, "test")), 200 * differences.std(ddof=1)


def scores(graphs: str, models: str, runs: int) -> None:
    """Test scores in percent, and the default's lead over whichever baseline tests best."""
    for apart in (False, True):
        titles = (MODELS.get(each, each) for each in models.split(","))
        common.print_header("Held apart" if apart else "Graph", *titles, "Lead", "CPU s")
        leads = []
        for name in GRAPHS:
            found = {model: kept_runs(name, model)[:runs] for model in models.split(",")}
            others = [own for model, own in found.items() if own and model != OURS]
            if re.search(graphs, name) and (name in HELD_APART) == apart and found[OURS] and others:
                lead, noise = min(_lead(found[OURS], own) for own in others)
                leads.append(lead)
                cells = (f"{100 * _mean(own, 'test'):.1f}" if own else "" for own in found.values())
                seconds = f"{_mean(found[OURS], 'seconds'):.0f}"
                common.print_row(name, *cells, f"{lead:+.1f} ± {noise:.1f}", seconds)
        if leads:
            print(f"\nThe mean lead on {len(leads)} graphs is {statistics.fmean(leads):+.2f}.")


def calibration(graphs: str, models: str, runs: int) -> None:
    """The default's calibration error on the test nodes, and what sampling alone would give."""
    common.print_header("Graph", "Error", "If perfectly calibrated")
    for name in (name for name in GRAPHS if re.search(graphs, name)):
        if found := [each for each in kept_runs(name, OURS)[:runs] if "error" in each]:
            common.print_row(name, *(f"{_mean(found, k):.3f}" for k in ("error", "least_error")))


def main() -> None:
    logging.getLogger("disen_dgl").setLevel(logging.ERROR)
    parts = (measure, scores, calibration)
    common.run_parts(__doc__, parts, graphs="", models=",".join(MODELS), runs=1)


if __name__ == "__main__":
    main()
