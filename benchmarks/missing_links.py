"""Finding missing links, with the default.

python benchmarks/missing_links.py [proposals] [citation] [two_hops] [reasons] [scale]
    [--splits 5] [--graphs REGEX] [--models links,trees] [--nodes 1000000]

`proposals` hides links, and counts those that `links --top` finds. `citation` has Hits@100 in the
published protocol and as `train` prints it, and `two_hops` the average precision among all pairs
that are two hops apart. These keep their runs, so a stopped one goes on. `reasons` scores the
reasons that hidden links are given. `scale` times the commands on planted graphs.
"""

import functools
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import common
import experiments
import million
import named_reasons
import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from disen_dgl import factors, fit, load
from disen_dgl.links import negatives
from disen_dgl.links.comparing import ComparedLinks
from disen_dgl.links.networks import PairInputs, Scorer
from disen_dgl.links.scoring import measured
from disen_dgl.links.task import MissingLinks

CITATION = ("cora", "citeseer", "pubmed")
TWO_HOPS = {
    "Reed98": "colleges/Reed98.mat",
    "ENGB": "user_files/ENGB_edges.csv",
    "E-mail": "user_files/email-Eu-core.txt",
    "GrQc": "user_files/CA-GrQc.txt",
}
PROPOSALS = {
    "Friends": str(Path(__file__).parents[1] / "data" / "friends.csv"),
    "E-mail": TWO_HOPS["E-mail"],
    "Thrones": "user_files/got-edges.csv",
    "Cora": "cora",
    "Reed98": TWO_HOPS["Reed98"],
}
TOPS = (100, 1000)
HIDDEN_SHARE, GROUP = 0.1, 50
MODELS = (*ComparedLinks.networks, *ComparedLinks.baselines)


@functools.lru_cache(maxsize=1)
def split_of(graph: str, fold: int, shares: str | None = None) -> MissingLinks:
    return MissingLinks(load(graph, task="links", fold=fold, shares=shares))


def trained(task: MissingLinks, model: str, metric: str) -> Scorer:
    """Train a model as `compare` does."""
    if model in ComparedLinks.baselines:
        return ComparedLinks(task, metric, 0).baseline(model, seed=0)
    return fit(task.data, model=model).model.network.scorer(task.visible.nodes)


def finds(graph: Any, draw: int, **settings: Any) -> list[float]:
    """Hide links. Return for each top our finds, their scores' sum, and the baseline's."""
    data = load(graph)
    ends, weights = data.adjacency.ends(), data.provenance.weights
    edges = pd.DataFrame({"source": ends[0], "target": ends[1], "weight": weights})
    edges = edges[edges.source < edges.target].dropna(axis=1)
    hidden = np.random.default_rng(draw).random(len(edges)) < negatives.HIDDEN_SHARE
    features = None if data.adjacency_features else data.features.to_dense().numpy()
    nodes = None if features is None else pd.DataFrame({"id": range(len(features))})
    shown = load(edges[~hidden], nodes=nodes, features=features, task="links")
    proposed = fit(shown, draw, **settings).model.links(shown, top=max(TOPS))

    size, pairs = len(data.ids), edges[["source", "target"]].to_numpy().T
    links, lacking = np.zeros((2, size, size))
    links[tuple(pairs[:, ~hidden])], lacking[tuple(pairs[:, hidden])] = 1, 1
    links, lacking = links + links.T, lacking + lacking.T
    allocation = np.triu(links / links.sum(axis=0).clip(1) @ links * (1 - links), 1)
    theirs = lacking.ravel()[np.argsort(-allocation, axis=None, kind="stable")]
    ours = lacking[proposed.source.astype(int), proposed.target.astype(int)]
    return [float(each[:top].sum()) for top in TOPS for each in (ours, proposed.score, theirs)]


def proposals(splits: int, graphs: str, **_: Any) -> None:
    kinds = ("found", "sum of scores", "resource allocation")
    common.print_header("Graph", *(f"Top {top:,}: {kind}" for top in TOPS for kind in kinds))
    for name in filter(re.compile(graphs).search, PROPOSALS):
        path = PROPOSALS[name]
        graph = path if path in CITATION else Path(os.environ.get("DISEN_DATA", ""), path)
        draws = (functools.partial(finds, graph, draw) for draw in range(splits))
        found = [experiments.kept(["proposals", name, n], each) for n, each in enumerate(draws)]
        cells = (f"{each.mean():.0f} ± {each.std():.0f}" for each in np.transpose(found))
        common.print_row(name, *cells)


def hits(graph: str, model: str, fold: int) -> list[float]:
    """Return Hits@100 of all test links, as published, and of those that `train` scores.

    The first includes links to a node that has no other, which betrays that one is held out. And
    it counts a tie as a miss.
    """
    task = split_of(graph, fold, "70,10,20")
    scorer, links = trained(task, model, "hits_at_100"), task.test.hidden
    about = (task.links, task.links, task.visible.allowed, len(links), np.random.default_rng(0))
    own, others = (
        np.concatenate([*map(scorer, task.visible.in_chunks(pairs))])
        for pairs in (links.pairs, negatives.random_pairs(*about))
    )
    return [float(np.mean(own > np.sort(others)[-100])), task.test.score(scorer, "hits_at_100")]


@functools.lru_cache(maxsize=1)
def two_hop_pairs(task: MissingLinks) -> list[PairInputs]:
    visible, random = task.visible, np.random.default_rng(0)
    pairs = negatives.near_pairs(visible.links, task.test.known, visible.allowed, 2, 10**9, random)
    return list(visible.in_chunks(pairs))


def precision(graph: str, model: str, fold: int) -> float:
    task = split_of(graph, fold)
    scorer = trained(task, model, "hard_average_precision")
    others = np.concatenate([*map(scorer, two_hop_pairs(task))])
    return measured("average_precision", task.test.ranked(scorer, hard=True)[0], others)


def print_table(
    title: str, paths: dict[str, str], score: Any, splits: int, graphs: str, models: str, **_: Any
) -> None:
    names = models.split(",")
    common.print_header(title, *(f"`{name}`" for name in names))
    for label in filter(re.compile(graphs).search, paths):
        runs = [(paths[label], name, fold) for fold in range(splits) for name in names]
        found = [experiments.kept([title, *run], functools.partial(score, *run)) for run in runs]
        by_model = np.reshape(found, (splits, len(names), -1)).transpose(1, 2, 0)
        common.print_row(label, *(" / ".join(map(common.percent, each)) for each in by_model))


def citation(**flags: Any) -> None:
    print_table("Hits@100", {name.title(): name for name in CITATION}, hits, **flags)


def two_hops(**flags: Any) -> None:
    paths = {name: str(Path(os.environ["DISEN_DATA"], file)) for name, file in TWO_HOPS.items()}
    print_table("Average precision", paths, precision, **flags)


def reason_scores(edges: pd.DataFrame, draw: int) -> list[float]:
    """Hide a tenth of the links. Return the balanced accuracy of their reasons, and of the rest."""
    examples, scored = named_reasons.draw_examples(edges, draw)
    hidden = np.random.default_rng(draw).random(len(edges)) < HIDDEN_SHARE
    hidden[examples] = False
    nodes = pd.DataFrame({"id": range(edges.target.max() + 1)})
    shown = named_reasons.with_examples(edges, examples)[~hidden]
    data = load(shown, nodes=nodes, edge_label="kind", task="links")
    model = fit(data, draw, epochs=1).model  # the reasons do not depend on the scorer
    lacking, visible = edges[hidden & scored], edges[~hidden & scored]
    found = factors.explain(model, data)
    given = (
        model.links(data, pairs=lacking[["source", "target"]]).reason,
        np.array(found.names)[named_reasons.in_order(found, visible).argmax(axis=1)],
    )
    true = ("relation " + each.true.astype(str) for each in (lacking, visible))
    return list(map(balanced_accuracy_score, true, given))


def reasons(splits: int, graphs: str, **_: Any) -> None:
    common.print_header("Reasons, balanced accuracy", "Hidden links", "Visible links")
    for name in filter(re.compile(graphs).search, named_reasons.RELATIONS):
        edges = named_reasons.relation_graph(name)
        draws = [reason_scores(edges, draw) for draw in range(splits)]
        common.print_row(name, *map(common.percent, np.transpose(draws)))


def write_groups(folder: Path, nodes: int) -> None:
    """Each node is in two groups of 50. Links join two members of a group: five for each node."""
    random, parts = np.random.default_rng(0), []
    for _ in range(2):
        first = random.integers(nodes, size=3 * nodes)
        second = first - first % GROUP + (first + random.integers(1, GROUP, len(first))) % GROUP
        parts.append(np.sort(random.permutation(nodes)[np.stack([first, second])], axis=0))
    edges = pd.DataFrame(np.hstack(parts).T, columns=["source", "target"]).drop_duplicates()
    edges = edges.sample(5 * nodes, random_state=random, ignore_index=True)
    million.write_tables(folder, {"edges": edges})


def scale(nodes: int, **_: Any) -> None:
    common.print_header("Nodes", "`train`", "`links --each`", "Together", "Average precision")
    for count in (nodes // 10, nodes):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            common.use_cache(folder)
            common.in_new_process(write_groups, folder, count)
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
    flags = {"splits": 5, "graphs": "", "models": ",".join(MODELS), "nodes": 1_000_000}
    common.run_parts(__doc__, (proposals, citation, two_hops, reasons, scale), **flags)


if __name__ == "__main__":
    main()
