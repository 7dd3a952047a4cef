"""Finding missing links, with the untuned default.

python benchmarks/missing_links.py [citation] [two_hops] [scale] [--splits 5] [--nodes 1000000]

`citation` has Hits@100 in the published protocol, and `two_hops` the average precision among
all pairs that are two hops apart. `scale` times the commands on planted graphs.
"""

import json
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import common
import million
import numpy as np

from disen_dgl import fit, load
from disen_dgl.links import negatives
from disen_dgl.links.held_out import Scorer, measured
from disen_dgl.training.tasks.missing_links import MissingLinks
from disen_dgl.tuning.link_contest import LinkContest

CITATION = ("cora", "citeseer", "pubmed")
TWO_HOPS = {
    "Reed98": "colleges/Reed98.mat",
    "ENGB": "user_files/ENGB_edges.csv",
    "E-mail": "user_files/email-Eu-core.txt",
    "GrQc": "user_files/CA-GrQc.txt",
}
MODELS = (*LinkContest.networks, *LinkContest.baselines)


def scorers(
    graph: Any, models: list[str], **reading: Any
) -> tuple[MissingLinks, dict[str, Scorer]]:
    """Train the models on one split, as `compare` does."""
    data = load(graph, task="links", **reading)
    task, found = MissingLinks(data), {}
    contest = LinkContest(task, "hard_average_precision", 0)
    for name in models:
        if name in contest.baselines:
            found[name] = contest.baseline(name, seed=0)
        else:
            found[name] = fit(data, model=name).model.network.scorer(task.visible.nodes)
    return task, found


def hits(graph: Any, models: list[str], fold: int) -> dict[str, float]:
    task, trained = scorers(graph, models, shares="70,10,20", fold=fold)
    return {name: task.test.score(each, "hits_at_100") for name, each in trained.items()}


def precision(graph: Any, models: list[str], fold: int) -> dict[str, float]:
    task, trained = scorers(graph, models, fold=fold)
    visible, scores = task.visible, defaultdict(list)
    about = (visible.links, task.links, visible.allowed)
    for pairs in visible.in_chunks(
        negatives.near_pairs(*about, 2, 10**9, np.random.default_rng(0))
    ):
        for name, scorer in trained.items():
            scores[name].append(scorer(pairs))
    links = {name: task.test.ranked(each, hard=True)[0] for name, each in trained.items()}
    return {
        name: measured("average_precision", links[name], np.concatenate(scores[name]))
        for name in trained
    }


def print_table(title: str, graphs: dict[str, Any], score: Any, splits: int, models: str) -> None:
    names = models.split(",")
    common.print_header(title, *(f"`{name}`" for name in names))
    for label, graph in graphs.items():
        folds = [score(graph, names, fold) for fold in range(splits)]
        common.print_row(label, *(common.percent([each[name] for each in folds]) for name in names))


def citation(splits: int, models: str, **_: Any) -> None:
    print_table("Hits@100", {name.title(): name for name in CITATION}, hits, splits, models)


def two_hops(splits: int, models: str, **_: Any) -> None:
    graphs = {name: Path(os.environ["DISEN_DATA"], file) for name, file in TWO_HOPS.items()}
    print_table("Average precision", graphs, precision, splits, models)


def scale(nodes: int, **_: Any) -> None:
    common.print_header("Nodes", "`train`", "`links --each`", "Together", "Average precision")
    for count in (nodes // 10, nodes):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            common.use_cache(folder)
            common.in_new_process(million.write_files, folder, count)
            edges, model = folder / "edges.csv", folder / "model"
            report, *train = common.run_disen(
                "train", edges, "--task", "links", "--out", model, "--json"
            )
            _, *links = common.run_disen("links", model, edges, "--each", "-o", folder / "top.csv")
        both = (train[0] + links[0], max(train[1], links[1]))
        costs = ("{:.0f} s, {:.1f} GB".format(*each) for each in (train, links, both))
        score = json.loads(report)["scores"]["average_precision"]
        common.print_row(f"{count:,}", *costs, common.percent([score]))


def main() -> None:
    parts = (citation, two_hops, scale)
    common.run_parts(__doc__, parts, splits=5, models=",".join(MODELS), nodes=1_000_000)


if __name__ == "__main__":
    main()
