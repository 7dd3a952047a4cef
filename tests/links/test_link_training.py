"""The task ``links``: no leak, every kind of graph, and evaluate, compare and tune."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, compare, fit, load, load_model, tune
from disen_dgl.links.epochs import Epochs
from disen_dgl.links.splits import TEST, TRAIN, VALID
from disen_dgl.training.tasks.missing_links import MissingLinks


def groups(directed=False):
    return nx.planted_partition_graph(10, 15, 0.5, 0.005, seed=0, directed=directed)


def edge_list(graph):
    return nx.to_pandas_edgelist(graph)


@pytest.fixture(scope="module")
def result():
    return fit(load(edge_list(groups()), task="links"), epochs=25)


@pytest.mark.parametrize("kind", ["undirected", "directed", "typed"])
def test_a_random_graph_scores_at_chance(kind):
    random = np.random.default_rng(0)
    edges = pd.DataFrame(random.integers(500, size=(3000, 2)), columns=["source", "target"])
    edges["weight"] = random.random(3000)
    edges = edges.assign(relation=random.choice(["a", "b"], 3000)) if kind == "typed" else edges
    reading = {"relation": "relation"} if kind == "typed" else {"directed": kind == "directed"}
    data = load(edges, task="links", shares="60,10,30", **reading)
    found = fit(data, epochs=8)
    assert found.scores["average_precision"] == pytest.approx(0.5, abs=0.045)
    assert found.scores["hard_average_precision"] < 2 / 21
    # Nor can the training links be told apart, as they could if they left a trace when hidden.
    assert found.model.evaluate(data).scores["train"]["average_precision"] < 0.6


def test_scored_links_are_in_no_graph_that_scores_them():
    task = MissingLinks(load(edge_list(groups()), task="links"))
    held_out = np.hstack([task.validation.pairs, task.test.pairs])
    for nodes, pairs, is_link in Epochs(task.visible).batches([0], 0):
        assert not nodes.matrix[tuple(np.hstack([held_out, pairs.ends]))].any()
        assert (task.visible.links.has(pairs.ends.numpy()) == is_link.numpy()).all()


def test_held_out_links_do_not_shape_training():
    edges = edge_list(groups()).sample(frac=1, random_state=0).assign(time=lambda e: range(len(e)))
    other = edges.assign(target=edges.target.mask(edges.time >= len(edges) - 5, 0))
    tasks = [MissingLinks(load(e, task="links", split_by="time")) for e in (edges, other)]
    first, second = (next(Epochs(task.visible).batches([0], 0)) for task in tasks)
    assert not np.array_equal(tasks[0].test.pairs, tasks[1].test.pairs)
    assert torch.equal(first.pairs.features, second.pairs.features)
    assert torch.equal(first.nodes.rows, second.nodes.rows)


def test_the_latest_links_are_held_out():
    edges = edge_list(groups()).sample(frac=1, random_state=0).assign(day=lambda e: range(len(e)))
    data = load(edges, task="links", split_by="day", shares="50,20,30")
    task, ends = MissingLinks(data), edges[["source", "target"]].to_numpy().T
    splits = task.splits[task.links.keys.searchsorted(task.links.keys_of(ends))]
    assert (np.diff(splits) >= 0).all()
    assert np.bincount(splits)[[TRAIN, VALID, TEST]] / len(edges) == pytest.approx(
        [0.5, 0.2, 0.3], abs=0.005
    )


def test_folds_test_each_link_once():
    reading = {"task": "links", "shares": "70,10,20"}
    graph = edge_list(nx.gnm_random_graph(40, 100, seed=0))
    tested = [MissingLinks(load(graph, fold=fold, **reading)).splits == TEST for fold in range(5)]
    assert (np.sum(tested, axis=0) == 1).all()
    assert len({run.test for run in fit(load(graph, **reading), folds=2, epochs=1).runs}) == 2


def test_groups_are_found(result):
    assert result.metric == "hard_average_precision"
    assert result.scores["average_precision"] > 0.85
    assert result.baseline == result.scores["resource_allocation_hard_average_precision"]


def test_direction_is_learned():
    edges = edge_list(groups())  # each link goes to the larger number, and ids have an order
    edges = edges[(edges.source % 2 != edges.target % 2)]
    ends = np.where(edges.source % 2, [edges.source, edges.target], [edges.target, edges.source])
    data = load(pd.DataFrame({"source": ends[0], "target": ends[1]}), task="links", directed=True)
    found = fit(data, epochs=25).model.links(data, top=30)
    assert (found.source.astype(int) % 2 == 1).all()
    assert (found.target.astype(int) % 2 == 0).all()


def test_a_two_sided_graph_gets_links_across():
    random = np.random.default_rng(0)
    users = random.integers(120, size=900)
    items = users % 6 + 6 * random.integers(12, size=900)
    data = load(pd.DataFrame({"user": users, "item": items}), task="links", bipartite=True)
    found = fit(data, epochs=15)
    assert found.scores["average_precision"] > 0.8
    assert found.scores["resource_allocation_average_precision"] > 0.8  # in its form for 3 steps
    table = found.model.links(data, top=50)
    assert (table.source_type != table.target_type).all()
    assert (table.source.astype(int) % 6 == table.target.astype(int) % 6).all()
    assert table.evidence.str.contains("paths? of three links").all()
    scored = found.model.links(data, pairs=[(3, 4)])
    assert scored[["source_type", "target_type"]].values.tolist() == [["user", "item"]]


def test_a_typed_graph_gets_links_that_its_relations_allow(library):
    data = load(library[0], nodes=library[1], task="links")
    model = fit(data, epochs=2).model
    table = model.links(data, each=True, top=2)
    assert len(table) == 2 * len(data.ids)
    assert ((table.source_type == "paper") != (table.target_type == "paper")).all()
    with pytest.raises(InputError, match=r"row 1: .* source_type"):
        model.links(data, pairs=[(1, 2)])
    pair = {"source": 1, "target": 2, "source_type": "venue", "target_type": "author"}
    assert model.links(data, pairs=[pair]).score[0] < 1e-9


def test_evaluate_repeats_the_scores_and_tells_new_links_apart(result, tmp_path, disen):
    edges = edge_list(groups())
    result.model.save(tmp_path / "model")
    found = load_model(tmp_path / "model").evaluate(edges.iloc[::-1])
    assert (found.valid, found.test) == pytest.approx((result.valid, result.test))
    assert found.details["resource_allocation"].loc["test", result.metric] == result.baseline
    new = pd.DataFrame({"source": range(10), "target": range(140, 150)})
    pd.concat([edges, new]).to_csv(tmp_path / "grown.csv", index=False)
    command = ("evaluate", tmp_path / "model", tmp_path / "grown.csv")
    report = json.loads(disen(*command, "--json", "-o", tmp_path / "rows.csv").stdout)
    assert report["links"]["new"] == 10
    assert report["scores"]["new"]["mrr"] < report["scores"]["test"]["mrr"] + 0.3
    assert list(pd.read_csv(tmp_path / "rows.csv")) == "source target split score rank".split()  # noqa: SIM905
    assert "By degree, on the new links" in disen(*command).stdout


def test_compare_has_every_baseline(result, monkeypatch):
    monkeypatch.setattr("disen_dgl.tuning.link_contest._MOST_EPOCHS", 3)
    found = compare(load(edge_list(groups()), task="links"), runs=1, epochs=2)
    scores = found.table().test
    assert list(scores.index) == [
        *("links", "links-uniform", "links-gcn", "common-neighbours", "resource-allocation"),
        *("adamic-adar", "trees"),
    ]
    assert scores["resource-allocation"] == result.baseline
    assert (scores > 0.03).all()
    assert "On the test links" in found.findings[1]


def test_tune_scores_no_test_link_and_its_recipe_trains(tmp_path, monkeypatch):
    data = load("karate", task="links")
    with monkeypatch.context() as patch:
        patch.setattr(MissingLinks, "test", None)
        tuned = tune(data, tmp_path / "study", trials=2, reruns=1, epochs=2)
    tuned.save(tmp_path / "best.toml")
    assert fit(data, recipe=tmp_path / "best.toml").settings == tuned.settings


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        (nx.path_graph(5), {}, "needs at least 20"),
        (nx.complete_graph(9), {}, "none is missing"),
        (nx.path_graph(50), {"model": "gcn"}, "choose from links, links-uniform, links-gcn"),
        (nx.path_graph(50), {"metric": "accuracy"}, "Unknown metric"),
        (nx.path_graph(50), {"metric": "hard_mrr"}, "Pass --metric mrr"),
    ],
)
def test_mistakes_name_their_remedy(graph, settings, message):
    with pytest.raises(InputError, match=message):
        fit(load(graph, task="links"), **settings)


def test_a_scorer_is_for_links_alone(people):
    with pytest.raises(InputError, match="is for --task links"):
        fit(people, model="links")
