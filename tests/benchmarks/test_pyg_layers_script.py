import pytest

pytest.importorskip("torch_geometric")
import pyg_layers


def test_pyg_layers(tables, monkeypatch):
    brief = {name: (build, (*how[:2], 5)) for name, (build, how) in pyg_layers.MODELS.items()}
    monkeypatch.setattr(pyg_layers, "MODELS", brief)
    (rows,) = tables(lambda: pyg_layers.accuracy(runs=1, graph="karate"))
    assert [row["Model"] for row in rows] == list(brief)
    assert max(float(row["Test"]) for row in rows) > 70
