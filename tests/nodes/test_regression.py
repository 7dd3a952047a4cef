import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import mean_absolute_error, r2_score

from disen_dgl import InputError, compare, fit, load, load_model, summarize
from disen_dgl.data.prepare.folds import folds
from disen_dgl.nodes.regression import Regression, Scale
from disen_dgl.training.settings.groups import Settings

NODES = 1500
QUICK = {"layers": 1, "epochs": 40, "dropout": 0.0, "learning_rate": 0.05}


@pytest.fixture(scope="module")
def tables():
    """A node's ``size`` is its own x plus its neighbours' mean, with noise. ``views`` is skewed."""
    random = np.random.default_rng(0)
    x, ring = random.normal(size=NODES), np.arange(NODES)
    size = x + (np.roll(x, 1) + np.roll(x, -1)) + 0.3 * random.normal(size=NODES)
    nodes = pd.DataFrame({"id": ring, "x": x, "size": size.round(4), "views": np.exp(9 + size)})
    nodes.loc[:9, ["size", "views"]] = np.nan
    nodes.loc[10, "size"] = -1  # which among classes would stand for no label
    return pd.DataFrame({"source": ring, "target": np.roll(ring, 1)}), nodes


def loaded(tables, label):
    other = {"size": "views", "views": "size"}[label]
    return load(tables[0], nodes=tables[1], label=label, ignore=other, task="regress")


@pytest.mark.parametrize(("label", "metric"), [("size", "r2"), ("views", "r2_log")])
def test_scores_and_intervals_are_those_of_the_predictions(tables, tmp_path, label, metric):
    data = loaded(tables, label)
    result = fit(data, **QUICK)
    result.model.save(tmp_path)
    shown = tables[1][["id", "x"]].assign(**{label: tables[1][label].iloc[data.train_nodes]})
    found = load_model(tmp_path).predict(tables[0], nodes=shown)
    assert (list(found), len(found), result.metric) == (["value", "low", "high"], NODES, metric)
    found, true = found.iloc[data.test_nodes], tables[1][label].to_numpy()[data.test_nodes]
    median = tables[1][label].iloc[data.train_nodes].median()
    expected = {
        "r2": r2_score(true, found.value),
        "mae": mean_absolute_error(true, found.value),
        "coverage": ((found.low <= true) & (true <= found.high)).mean(),
        "constant_mae": np.abs(true - median).mean(),
    }
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert result.test > 0.9  # a node's own x explains a third
    assert result.baseline == pytest.approx(0, abs=0.02)
    assert result.scores["coverage"] == pytest.approx(0.9, abs=0.05)


def test_blank_is_unlabelled_and_minus_one_is_a_value(tables):
    data = loaded(tables, "size")
    in_splits = torch.cat([data.train_nodes, data.valid_nodes, data.test_nodes]).sort().values
    assert in_splits.tolist() == list(range(10, NODES))
    assert [summarize(data)[key] for key in ("unlabelled", "classes")] == [10, 0]


def test_test_values_steer_nothing(tables):
    edges, nodes = tables
    nodes = nodes.assign(split=np.resize(["train", "train", "valid", "test"], NODES))
    wild = nodes.assign(size=nodes["size"].mask(nodes.split == "test", 1e9))
    first, second = (
        fit(loaded((edges, each), "size"), layers=1, epochs=3).model.predict(edges, nodes=nodes)
        for each in (nodes, wild)
    )
    assert first.equals(second)


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_scale_takes_zeros_and_either_sign_and_goes_back(sign):
    values = sign * (torch.randn(500).double() * 2).exp().floor()
    scale = Scale.of(values)
    assert scale.unit == 1
    torch.testing.assert_close(scale.values(scale.standard(values)), values)
    assert scale.values(torch.tensor([1e4, -1e4])).abs().max() < 10 * values.abs().max()


def test_few_whole_numbers_may_be_asked_for_after_loading(tables):
    nodes = tables[1].assign(size=tables[1]["size"].round().clip(-2, 2))[["id", "x", "size"]]
    data = load(tables[0], nodes=nodes, label="size")
    assert (data.num_classes, fit(data, task="regress", **QUICK).test > 0.8) == (5, True)


def test_words_are_refused(people, sample):
    with pytest.raises(InputError, match="not numbers"):
        fit(people, task="regress")
    with pytest.raises(InputError, match=r"people\.csv.*'team'"):
        load(sample[0], nodes=sample[1], label="team", task="regress")


def test_commands(disen, tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("edges", "nodes"), tables, strict=True):
        table.to_csv(f"{name}.csv", index=False)
    graph = ("edges.csv", "--nodes", "nodes.csv")
    train = ("train", *graph, "--label", "size", "--ignore", "views", "--epochs", 3, "--out", "m")
    assert "--task regress" in disen(*train).stderr
    trained = json.loads(disen(*train, "--task", "regress", "--fanout", 2, "--json").stdout)
    evaluated = json.loads(disen("evaluate", "m", *graph, "--json", "-o", "each.csv").stdout)
    assert evaluated["test"] == pytest.approx(trained["test"], abs=1e-5)
    each = pd.read_csv("each.csv")
    assert list(each) == ["id", "split", "true", "value", "low", "high", "error"]
    assert each.error.tolist() == pytest.approx(
        (each.value - tables[1]["size"][10:].array).tolist()
    )
    assert disen("predict", "m", *graph).stdout.startswith("id,value,low,high\n")


@pytest.mark.parametrize("kind", ["counts", "shares"])
def test_values_and_intervals_stay_within_the_targets_range(kind):
    random = np.random.default_rng(0)
    values = random.poisson(0.8, 300) if kind == "counts" else random.beta(0.4, 0.4, 300)
    nodes = pd.DataFrame({"id": range(300), "x": values + random.normal(size=300), "y": values})
    data = load(None, nodes=nodes, label="y", task="regress")
    found = fit(data, model="mlp", epochs=20).model.predict(data).to_numpy()
    assert 0 <= found.min() < 0.01
    assert found.max() <= np.ceil(values.max())


def test_a_column_that_tells_the_value_is_named_as_a_leak():
    random = np.random.default_rng(0)
    pay = random.lognormal(size=200)
    columns = {"yearly": 12 * pay, "inverse": 1 / pay, "hint": pay + random.normal(size=200)}
    nodes = pd.DataFrame({"id": range(200), "pay": pay, **columns})
    notes = load(None, nodes=nodes, label="pay", task="regress").notes
    assert [each.split("'")[1] for each in notes if "a leak" in each] == ["inverse", "yearly"]


def test_folds_that_differ_in_skew_share_one_metric():
    values = np.random.default_rng(2).lognormal(0, 0.7, 200)
    data = load(
        None,
        nodes=pd.DataFrame({"id": range(200), "x": values % 1, "y": values}),
        label="y",
        task="regress",
    )
    assert {Regression(each).metric(Settings()) for each in folds(data, 5)} == {"r2", "r2_log"}
    result = fit(data, folds=5, model="mlp", epochs=1)
    assert {run.model.scores["metric"] for run in result.runs} == {result.metric} == {"r2"}
    assert "r2_log" not in result.scores
    compared = compare(data, folds=5, models="mlp", epochs=1)
    assert compared.models[0].test == pytest.approx(result.test, abs=1e-6)
