import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, compare, fit, load
from disen_dgl.fitting.registry import task_for
from disen_dgl.nodes import baselines as simple_baselines

QUICK = {"epochs": 25, "layers": 1}


def two_classes(neighbours_alike, signal, count=600):
    random, classes = np.random.default_rng(0), np.arange(count) % 2
    nodes = pd.DataFrame(random.normal(size=(count, 4)) + signal * classes[:, None])
    ends = random.integers(count, size=(8 * count, 2))
    ends = ends[ends.sum(axis=1) % 2 == 0] if neighbours_alike else ends
    return load(pd.DataFrame(ends), nodes=nodes.assign(label=classes))


def test_rows_are_what_fit_gives(people):
    found = compare(people, 2, runs=2, models=["default", "residual", "gcn"], epochs=3)
    for row in found.models:
        asked = {} if row.model == "default" else {"model": row.model, "blend": False}
        alone = fit(people, 2, runs=2, epochs=3, **asked)
        assert row[1:4] == pytest.approx((alone.valid, alone.test, alone.test_std))
    assert found.best == found.table().valid.idxmax()


@pytest.mark.parametrize(
    ("neighbours_alike", "signal", "verdict", "against_the_mlp"),
    [(True, 0.3, "The graph adds 0.", "ahead of"), (False, 1.5, "adds nothing", "noise of")],
)
def test_says_what_the_graph_adds(neighbours_alike, signal, verdict, against_the_mlp):
    data = two_classes(neighbours_alike, signal)
    findings = compare(data, runs=2, models="residual,residual-mlp", **QUICK).findings
    assert verdict in findings[-1]
    assert against_the_mlp in findings[1]


def test_test_labels_choose_nothing(people):
    labels = people.labels.index_put((people.test_nodes,), torch.tensor(0))
    first, second = (
        compare(data, runs=1, models="label-propagation,trees").table()
        for data in (people, replace(people, labels=labels))
    )
    assert first.valid.equals(second.valid)
    assert (first.test > second.test + 0.2).all()


def test_label_propagation_is_its_formula():
    data = load("karate")
    links = torch.zeros(34, 34).index_put(data.graph.edges(), torch.ones(1))
    step = links / (links.sum(0) * links.sum(1, keepdim=True)).sqrt()
    known = torch.zeros(34, 2).index_put(
        (data.train_nodes, data.labels[data.train_nodes]), torch.ones(1)
    )
    settled = torch.linalg.solve(torch.eye(34) - 0.5 * step, known)
    task = task_for(data)
    found = list(simple_baselines.label_propagation(task, simple_baselines.Snapshots.of(task), 0))
    np.testing.assert_allclose(found[3], settled / settled.sum(1, keepdim=True), atol=1e-5)
    capped = known
    for _ in range(3):
        capped = (0.9 * step @ capped + 0.1 * known).clamp(max=1)
    assert not np.allclose(found[25], found[9])  # the same without the cap
    np.testing.assert_allclose(found[25][:, 0] / found[25][:, 1], capped[:, 0] / capped[:, 1], 1e-4)


@pytest.mark.parametrize("task", ["several labels", "regress"])
def test_trees_see_the_neighbours_mean(task):
    data = two_classes(True, 0.6)
    several = torch.stack([data.labels == 0, data.labels == 1], 1)
    changes = {"labels": data.labels.double(), "class_names": ()}
    data = replace(data, **changes if task == "regress" else {"labels": several})
    scores = compare(data, runs=1, models="trees,label-propagation").table().test
    assert (scores > (0.7 if task == "regress" else 0.85)).all()  # 0.73 from its own alone


def test_folds_test_each_node_once(people):
    result = fit(people, folds=3, recipe="gcn", epochs=5)
    tested = [run.model.evaluate(people).nodes.query("split == 'test'") for run in result.runs]
    assert sorted(pd.concat(tested).index) == list(people.ids[(people.labels >= 0).numpy()])
    assert result.test == pytest.approx(np.mean([each.correct.mean() for each in tested]))
    (row,) = compare(people, folds=3, models="gcn", epochs=5).models
    assert row.test == pytest.approx(fit(people, folds=3, model="gcn", epochs=5).test)


def test_command_keeps_the_other_rows_when_a_model_fails(disen, tmp_path, monkeypatch):
    monkeypatch.setitem(simple_baselines.BASELINES, "trees", lambda *_: 1 / 0)
    command = ("compare", "karate", "--runs", 1, "--epochs", 2, "--set", "layers=1")
    done = disen(*command, "--json", "-o", tmp_path / "rows.csv")
    report, rows = json.loads(done.stdout), pd.read_csv(tmp_path / "rows.csv")
    assert "Training trees (10 of 10)" in done.stderr
    assert [row["error"] for row in report["models"]] == [None] * 9 + ["division by zero"]
    assert list(rows) == ["model", "valid", "test", "test_std", "seconds", "error"]
    assert (report["metric"], report["best"]) == ("accuracy", rows.model[rows.valid.idxmax()])
    assert "failed: division by zero" in disen(*command, "--models", "mlp,trees").stdout


@pytest.mark.parametrize(
    ("way", "message"),
    [({"models": "tres"}, "'trees'"), ({"model": "gcn"}, "--models"), ({"dropout": 2}, "dropout")],
)
def test_mistakes_come_before_any_training(people, way, message):
    with pytest.raises(InputError, match=message):
        compare(people, **way)


def test_no_verdict_and_no_spread_of_what_did_not_run(sample, disen):
    graph = (sample[0], "--nodes", sample[1], "--label", "team", "--runs", 1, "--epochs", 3)
    printed = disen("compare", *graph, "--models", "residual-mlp,label-propagation").stdout
    assert "best validation score" in printed
    assert "The graph adds" not in printed
    assert "0.0000" not in printed
