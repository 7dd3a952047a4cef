"""The task ``links``: no leak, every kind of graph, and evaluate, compare and tune."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, compare, fit, load, load_model, tune
from disen_dgl.data.prepare.folds import link_folds
from disen_dgl.links.epochs import Epochs
from disen_dgl.links.splits import TEST, TRAIN, VALID
from disen_dgl.links.task import MissingLinks
from disen_dgl.training.settings.groups import Settings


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
    # A loop or a repeat would change the number of links, and with it the time of the cut.
    last, graph = edges.drop_duplicates("source", keep="last").tail(5), groups()
    stranger = min(set(graph) - {*last.source} - nx.node_boundary(graph, last.source))
    other = edges.assign(target=edges.target.mask(edges.time.isin(last.time), stranger))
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
    graph = edge_list(nx.gnm_random_graph(40, 200, seed=0))
    for reading in ({"shares": "70,10,20"}, {"folds": 5}, {"folds": 3}, {"folds": 60}):
        folds = range(reading.get("folds", 5))
        tasks = (MissingLinks(load(graph, task="links", fold=n, **reading)) for n in folds)
        tested = np.array([task.splits == TEST for task in tasks])
        assert (tested.sum(axis=0) == 1).all()
        assert tested.any(axis=1).all()
    data = load(graph, task="links")
    assert len({run.test for run in fit(data, folds=2, epochs=1).runs}) == 2
    for call, message in (
        (lambda: fit(data, folds=10**6), "too few for 1,000,000 folds"),
        (lambda: load(graph, task="links", folds=5, fold=7), "from 0 to 4"),
        (lambda: fit(load(graph, task="links", fold=10)), "from 0 to 9"),
    ):
        with pytest.raises(InputError, match=message):
            call()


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


def test_evaluate_repeats_the_scores_and_a_link_keeps_its_split(result, tmp_path, disen):
    edges = edge_list(groups())
    result.model.save(tmp_path / "model")
    found = load_model(tmp_path / "model").evaluate(edges.iloc[::-1])
    assert (found.valid, found.test) == pytest.approx((result.valid, result.test))
    assert found.details["resource_allocation"].loc["test", result.metric] == result.baseline
    new = pd.DataFrame({"source": range(70), "target": range(80, 150)})
    pd.concat([edges, new]).to_csv(tmp_path / "grown.csv", index=False)
    command = ("evaluate", tmp_path / "model", tmp_path / "grown.csv")
    assert "By degree, on the test links" in disen(*command, "-o", tmp_path / "rows.csv").stdout
    rows = pd.read_csv(tmp_path / "rows.csv", dtype=str)
    assert list(rows) == "source target split score rank".split()  # noqa: SIM905
    before = found.nodes.reset_index().iloc[:, :3]
    assert {*map(tuple, before.values)} < {*map(tuple, rows.values[:, :3])}


def timed():
    edges = edge_list(groups()).sample(frac=1, random_state=0, ignore_index=True)
    return edges.assign(day=edges.index // 40, weight=1 + edges.index % 3)


def test_links_after_training_are_new(disen, tmp_path):
    edges = timed()
    fit(load(edges[:-50], task="links", split_by="day"), epochs=1).model.save(tmp_path / "model")
    edges.to_csv(tmp_path / "grown.csv", index=False)
    done = disen("evaluate", tmp_path / "model", tmp_path / "grown.csv", "--json")
    assert json.loads(done.stdout)["links"]["new"] == np.sum(edges.day > edges.day[:-50].max())


def test_nothing_after_the_cut_changes_training():
    edges = timed()
    last = edges.day == edges.day.max()
    changed = edges.assign(
        target=edges.target.mask(last, 1000 + edges.index), weight=edges.weight.mask(last, 70)
    )
    repeat = edges[:1].assign(day=edges.day.max(), weight=1000)
    first, second = (
        fit(load(each, task="links", split_by="day"), epochs=2)
        for each in (edges, pd.concat([changed, repeat]))
    )
    for one, other in zip(first.history, second.history, strict=True):
        assert (one.train_loss, one.valid_loss) == (other.train_loss, other.valid_loss)


def test_links_of_one_time_stay_together_and_unseen_ends_are_reported(caplog):
    edges = timed()
    edges["target"] = edges.target.mask(edges.day >= edges.day.max() - 1, 1000 + edges.index)
    task = MissingLinks(load(edges, task="links", split_by="day"))
    pairs = task.data.ids.get_indexer(edges[["source", "target"]].astype(str).values.T.ravel())
    splits = task.splits[task.links.keys.searchsorted(task.links.keys_of(pairs.reshape(2, -1)))]
    assert edges.assign(split=splits).groupby("day").split.nunique().max() == 1
    assert not len(task.test.scorable)
    assert "most test links are unseen" in caplog.text


def test_a_model_holds_nothing_that_grows_with_the_links(tmp_path):
    sizes = []
    for links in (300, 900):
        graph = nx.gnm_random_graph(60, links, seed=0)
        fit(load(graph, task="links"), epochs=1).model.save(tmp_path / str(links))
        (weights,) = (tmp_path / str(links)).glob("*.safetensors")
        sizes.append((weights.stat().st_size, len((tmp_path / f"{links}/model.json").read_text())))
    assert sizes[0] == (sizes[1][0], pytest.approx(sizes[1][1], abs=400))


def test_a_score_that_cannot_fail_is_left_out(disen, write):
    edges = edge_list(nx.gnm_random_graph(200, 800, seed=0))
    data = load(edges, task="links")
    assert {"hits_at_10", "hits_at_100"} & fit(data, epochs=1).scores.keys() == {"hits_at_10"}
    path = write("edges.csv", edges.to_csv(index=False))
    assert "1.0000" not in disen("train", path, "--task", "links", "--epochs", 1).stdout
    with pytest.raises(InputError, match="could hardly fail"):
        fit(data, metric="hits_at_100")


def test_all_folds_have_one_metric():
    data = load(edge_list(nx.gnm_random_graph(200, 1000, seed=0)), task="links")
    alone = [MissingLinks(each).metric(Settings()) for each in link_folds(data, 3)]
    result = fit(data, folds=3, epochs=1)
    assert len(set(alone)) == 2
    assert {run.model.scores["metric"] for run in result.runs} == {"average_precision"}


@pytest.mark.parametrize("form", ["listed", "mixed", "konect", "pajek"])
def test_two_sides_are_found_without_a_flag(form, write):
    random = np.random.default_rng(0)
    left, right = random.integers(1, 31, 150), random.integers(1, 11, 150)
    rows = {
        "listed": [f"cust{a},prod{b}" for a, b in zip(left, right, strict=True)],
        "mixed": [
            f"c{a},p{b}" if a % 2 else f"p{b},c{a}" for a, b in zip(left, right, strict=True)
        ],
        "konect": ["% bip unweighted", *(f"{a} {b}" for a, b in zip(left, right, strict=True))],
        "pajek": ["*Vertices 40 30", "*Edges", *map("{} {}".format, left, right + 30)],
    }[form]
    header = ["source,target"] if form in ("listed", "mixed") else []
    data = load(write("edges.txt", "\n".join([*header, *rows])), task="links")
    found = fit(data, epochs=1).model.links(data, top=10**4)
    sides = (
        found[end].map(lambda id: id[0] if id[0].isalpha() else int(id) > 30)
        for end in ("source", "target")
    )
    assert np.not_equal(*sides).all()
    assert len(found) == len({*left}) * 10 - len({*zip(left, right, strict=True)})


def test_a_link_and_its_reverse_share_a_split():
    edges = edge_list(nx.gnm_random_graph(60, 300, seed=0).to_directed())
    task = MissingLinks(load(edges, task="links", directed=True))
    reverses = task.links.keys.searchsorted(task.links.keys_of(task.links.pairs[::-1]))
    assert np.array_equal(task.splits, task.splits[reverses])


def test_compare_has_every_baseline(result, monkeypatch):
    monkeypatch.setattr("disen_dgl.links.comparing._MOST_EPOCHS", 3)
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
        (nx.gnp_random_graph(300, 0.99, seed=0), {}, "Most pairs of graph are linked"),
        (nx.path_graph(50), {"model": "gcn"}, "choose from links, links-gcn, links-uniform"),
        (nx.path_graph(50), {"metric": "accuracy"}, "Unknown metric"),
        (nx.path_graph(50), {"metric": "hard_mrr"}, "Pass --metric mrr"),
    ],
)
def test_mistakes_name_their_remedy(graph, settings, message):
    with pytest.raises(InputError, match=message):
        fit(load(graph, task="links"), **settings)


def test_a_scorer_is_for_links_alone(people):
    with pytest.raises(InputError, match="model links, which is for --task links"):
        fit(people, model="links")
