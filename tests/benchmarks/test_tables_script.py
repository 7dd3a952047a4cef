"""The benchmark of whole tables, on small ones."""

import pytest
import tables as script
from graphs import signed_tables


@pytest.fixture
def small_tables(monkeypatch, tmp_path):
    edges, nodes = signed_tables(150)
    nodes["about"] = [f"some words about {team} and so on {id_}" for id_, team in nodes.to_numpy()]
    paths = [tmp_path / "edges.csv", tmp_path / "nodes.csv"]
    for frame, path in zip((edges, nodes), paths, strict=True):
        frame.to_csv(path, index=False)
    monkeypatch.setattr(script, "files", lambda name: paths)
    monkeypatch.setattr(script, "TABLES", {"words": {"label": "team"}})
    monkeypatch.setattr(script, "TEXT", {"words": "about"})
    resolve = script.resolve
    monkeypatch.setattr(
        script, "resolve", lambda data, recipe, given: resolve(data, recipe, given | {"epochs": 2})
    )
    yield
    script.table.cache_clear()


@pytest.mark.usefixtures("two_epochs", "small_tables")
def test_tables(tables):
    parts = ("inputs", "routing", "noise")
    inputs, routing, noise = tables(script.main, *parts, "--graphs", "words", "--runs", 1)
    assert inputs[0]["All"] == routing[0]["Routing"]
    assert float(noise[0]["As it is"]) > 90
