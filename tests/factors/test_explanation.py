import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from literal import assert_near

from disen_dgl import InputError, factors, fit, load, load_model
from disen_dgl.factors import explanation
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.training.batching import layer_by_layer

QUICK = {"channels": 2, "epochs": 30, "restarts": 2, "channel_width": 8}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("layer", [1, 2])
def test_is_the_layers_own_probabilities_in_chunks(sample, monkeypatch, directed, layer):
    monkeypatch.setattr(layer_by_layer, "_CHUNK_FLOATS", 50_000)
    data = load(sample[0], nodes=sample[1], label="team", directed=directed)
    model = fit(data, model="disengcn", epochs=2, tau=0.2, skip=False).model
    first, second = model.network.layers[:2]
    with torch.no_grad():
        hidden = first(data.graph, data.features)
        p = (first, second)[layer - 1].edge_probabilities(
            data.graph, (data.features, hidden)[layer - 1]
        )
    found = factors.explain(model, data, layer=layer)
    u, v = torch.from_numpy(found.edges)
    back = p[data.graph.edge_ids(*((u, v) if directed else (v, u)))]
    assert len(u) == 1309
    assert_near(torch.from_numpy(found.probabilities), (p[data.graph.edge_ids(u, v)] + back) / 2)


def test_runs_are_saved_and_agree_where_there_are_factors(tmp_path):
    graph = factors.planted(2, nodes=200, communities=8, degree=20)
    model = fit(graph.data, labels=False, **QUICK).model
    model.save(tmp_path)
    found = factors.explain(load_model(tmp_path), graph.data)
    assert found.table().equals(factors.explain(model, graph.data).table())
    assert found.agreement.overall > 0.85
    assert not found.warnings
    matching = factors.score(found.probabilities, graph.factors).matching
    for each in describe_factors(factors.explain(model, graph.data), np.arange(2)):
        assert f"share one of the labels '{matching[each.factor]}.0', " in each.statements[0]
        assert each.trusted


def test_random_graph_is_called_unstable():
    data = load(nx.gnm_random_graph(300, 3000, seed=0))
    found = factors.explain(fit(data, **QUICK).model, data)
    assert abs(found.agreement.overall) < 0.15
    assert any("unstable" in warning for warning in found.warnings)
    assert not found.explained.any()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_command_writes_ids_in_pieces_and_warns(
    disen, people, sample, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(explanation, "_ROWS_AT_ONCE", 500)
    fit(people, model="disengcn", epochs=2).model.save(tmp_path / "model")
    path = tmp_path / f"reasons{suffix}"
    command = ("explain", tmp_path / "model", sample[0], "--nodes", sample[1], "-o", path)
    done = disen(*command, "--json")
    assert "nearly uniform" in done.stderr
    assert "--recipe explain" in json.loads(done.stdout)["warnings"][0]
    ids = {"source": str, "target": str}
    table = pd.read_csv(path, dtype=ids) if suffix == ".csv" else pd.read_parquet(path)
    assert list(table) == ["source", "target", "factor", "p_0", "p_1", "p_2", "p_3", "reason"]
    assert set(table.reason) == {"unexplained"}
    assert table[list(ids)].values.tolist() == pd.read_csv(sample[0], dtype=str).values.tolist()
    assert np.array_equal(table.factor, table.filter(like="p_").values.argmax(1))
    assert "--overwrite" in disen(*command).stderr


def test_what_cannot_be_explained(people):
    with pytest.raises(InputError, match="Only a trained DisenGCN"):
        factors.explain(fit(people, model="gcn", epochs=1).model, people)
    with pytest.raises(InputError, match="no layer 9"):
        factors.explain(fit(people, model="disengcn", epochs=1).model, people, layer=9)
