"""What a user left out, and what one person has, is in no output and no model."""

import json
import logging
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import factors, fit, load, load_model
from disen_dgl.data.node_columns import node_categories
from disen_dgl.models.reading import read_for_model

EDGES = nx.to_pandas_edgelist(nx.planted_partition_graph(3, 30, 0.35, 0.01, seed=0))
SECRETS = ("asthma", "gout", "lupus")
PEOPLE = pd.DataFrame(
    {
        "id": range(90),
        "name": [f"Patient{each}" for each in range(90)],
        "diagnosis": np.repeat(SECRETS, 30),
        "dose": np.repeat([710, 720, 730], 30),
    }
)
IGNORED = ["name", "diagnosis", "dose"]


@pytest.fixture(scope="module")
def model():
    data = load(EDGES, nodes=PEOPLE, ignore=IGNORED)
    return fit(data, channels=3, epochs=30, restarts=2, channel_width=8).model


def test_an_ignored_column_is_in_no_output(model, disen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    EDGES.to_csv("edges.csv", index=False)
    PEOPLE.to_csv("people.csv", index=False)
    graph = ("edges.csv", "--nodes", "people.csv")
    runs = [
        disen("explain", "model", *graph, "--report", "page.html", "-o", "reasons.graphml"),
        disen("why", "model", *graph, "3"),
        disen("spectrum", *graph, "--model", "model", "--report", "spectrum.html"),
    ]
    assert [each.returncode for each in runs] == [0, 0, 0]
    assert "It can be trusted" in runs[0].stdout
    files = [
        (tmp_path / name).read_text() for name in ("page.html", "reasons.graphml", "spectrum.html")
    ]
    written = " ".join([*files, *(each.stdout + each.stderr for each in runs)])
    assert [word for word in (*SECRETS, "Patient", "same dose") if word in written] == []


def test_it_stays_ignored_in_a_graph_that_was_loaded_with_it(model):
    for data in (load(EDGES, nodes=PEOPLE), load(EDGES, nodes=PEOPLE, label="diagnosis")):
        assert factors.explain(model, data).names == ("factor 0", "factor 1", "factor 2")


def test_a_model_of_format_3_shows_only_the_columns_that_it_used(sample):
    schema = load_model(Path(__file__).parent / "format_3/values").description.schema
    people = pd.read_csv(sample[1], dtype=str).assign(diagnosis=np.resize(SECRETS, 300))
    shown = node_categories(read_for_model(schema, sample[0], nodes=people))
    assert "office" in shown
    assert "diagnosis" not in shown


def test_a_value_that_one_node_has_is_pooled_and_not_named(tmp_path):
    jobs = np.resize(["nurse", "clerk"], 90).astype(object)
    jobs[[3, 4]] = "astronaut", "president"
    pay = np.random.default_rng(0).integers(20_000, 50_000, 90)
    pay[:20] += 937_123
    people = pd.DataFrame({"id": range(90), "job": jobs, "pay": pay})
    data = load(EDGES, nodes=people, label="pay", task="regress")
    fit(data, epochs=1).model.save(tmp_path)
    stored = (tmp_path / "model.json").read_text()
    assert json.loads(stored)["node_types"][0]["columns"][0]["categories"] == ["clerk", "nurse"]
    assert [
        each for each in ("astronaut", "president", *map(str, pay)) if f"{each}." in stored
    ] == []
    assert data.features.to_dense()[2:5].tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]


def test_what_is_dropped_is_logged_as_a_warning(caplog, python):
    with caplog.at_level(logging.INFO, "disen_dgl"):
        data = load(EDGES, nodes=PEOPLE)
    assert caplog.messages == list(data.notes)
    warned = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    assert [
        "not used (names or short text, unless --text asks): 'name'" in each for each in warned
    ] == [True]
    table = "pandas.DataFrame({'source': [1], 'target': [2], 'x': ['y']})"
    script = f"import disen_dgl, pandas; disen_dgl.load({table})"
    assert "--text asks): 'x'" in python("-c", script).stderr
