import json
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest

from disen_dgl import fit, load
from disen_dgl.factors import explanation
from disen_dgl.report.graph_files import write_graph

READERS = {".graphml": nx.read_graphml, ".gexf": nx.read_gexf}
pytestmark = pytest.mark.parametrize("suffix", READERS)


def test_edges_have_the_columns_of_the_table(explained, town, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(explanation, "_ROWS_AT_ONCE", 100)
    found, path = explained(town, ['a "b"', "<c>\t&"]), tmp_path / f"graph{suffix}"
    write_graph(found, path)
    graph, table = READERS[suffix](path), found.table()
    assert (set(graph), len(graph.edges), graph.is_directed()) == (set(town.ids), len(table), False)
    for row, reason in zip(table.to_dict("records"), found.reasons, strict=True):
        edge = graph.edges[row.pop("source"), row.pop("target")]
        assert {key: edge[key] for key in row} == pytest.approx(row, abs=1e-6)
        assert edge["reason"] == reason


def test_names_directions_and_control_characters(explained, tmp_path, suffix):
    edges = pd.DataFrame({"source": ["1", "2", "3"], "target": ["2", "1", "1"]})
    nodes = pd.DataFrame({"id": ["1", "2", "3"], "name": ["Ann\x07e", "Bo\nb", "Cy"]})
    write_graph(explained(load(edges, nodes=nodes, directed=True)), tmp_path / f"graph{suffix}")
    graph = READERS[suffix](tmp_path / f"graph{suffix}")
    assert dict(graph.nodes(data="label")) == {"1": "Ann\\x07e", "2": "Bo\nb", "3": "Cy"}
    assert set(graph.edges) == {("1", "2"), ("2", "1"), ("3", "1")}


def test_ids_of_different_types_stay_apart(explained, library, tmp_path, suffix):
    write_graph(explained(load(library[0], nodes=library[1])), tmp_path / f"graph{suffix}")
    graph = READERS[suffix](tmp_path / f"graph{suffix}")
    assert (len(graph), graph.nodes["venue:1"]["type"]) == (216, "venue")
    assert graph.edges["paper:7", "venue:1"]["relation"] == "appears_in"


def test_command(disen, tmp_path, suffix):
    fit(load("karate"), recipe="paper", channels=2, epochs=2, backend="dgl").model.save(
        tmp_path / "model"
    )
    command = ("explain", tmp_path / "model", "karate", "-o", tmp_path / f"graph{suffix}")
    shares = json.loads(disen(*command, "--json").stdout)["reasons"]
    given = pd.Series([reason for *_, reason in READERS[suffix](command[-1]).edges(data="reason")])
    assert shares == pytest.approx({name: (given == name).mean() for name in shares})
    assert sum(shares.values()) == pytest.approx(1)
    assert "--overwrite" in disen(*command).stderr
    printed = disen(*command, "--overwrite").stdout
    assert all(f"{name}: {share:.1%} of 78 links" in printed for name, share in shares.items())


def test_ids_that_differ_stay_two_nodes(explained, tmp_path, suffix):
    ids = ["a\x01b", "a\\x01b", "a\\x5cx01b", "a\\b"]
    write_graph(explained(load(nx.cycle_graph(ids))), tmp_path / f"g{suffix}")
    found = READERS[suffix](tmp_path / f"g{suffix}")
    assert (len(found), found.number_of_edges()) == (4, 4)
    assert "a\\b" in found


def test_weights_classes_and_predictions(disen, write, tmp_path, suffix):
    edges = write("e.csv", "source,target,weight\nc,a,2.5\na,b,1e-9\nb,c,4\nd,c,1\n")
    nodes = write("n.csv", "id,label\na,x\nb,y\nc,x\nd,\n")
    model = fit(load(edges, nodes=nodes), recipe="paper", channels=2, epochs=1, backend="dgl").model
    model.save(tmp_path / "model")
    path = tmp_path / f"graph{suffix}"
    assert (
        disen(
            "explain", tmp_path / "model", edges, "--nodes", nodes, "-o", path, "--json"
        ).returncode
        == 0
    )
    graph, predicted = READERS[suffix](path), model.predict(edges, nodes=nodes)
    assert [graph.edges[tuple(pair)]["weight"] for pair in ("ab", "ac", "bc")] == [1e-9, 2.5, 4]
    assert dict(graph.nodes(data="class")) == {"a": "x", "b": "y", "c": "x", "d": None}
    assert dict(graph.nodes(data="predicted")) == predicted.label.to_dict()
    assert dict(graph.nodes(data="confidence")) == pytest.approx(
        predicted.confidence.to_dict(), abs=1e-6
    )


def test_parallel_edges_have_their_kinds(explained, tmp_path, suffix):
    edges = pd.DataFrame({"source": "a", "target": "b", "tie": ["club", "work"], "weight": [2, 3]})
    path = tmp_path / f"graph{suffix}"
    write_graph(explained(load(edges, relation="tie")), path)
    kind = "kind" if suffix == ".gexf" else "label"
    assert [edge.get(kind) for edge in ElementTree.parse(path).iterfind(".//{*}edge")] == [
        "club",
        "work",
    ]
    found = READERS[suffix](path).edges(data=True)
    assert {each["relation"]: each["weight"] for *_, each in found} == {"club": 2, "work": 3}
    write_graph(explained(load(edges, edge_label="tie")), path)
    assert READERS[suffix](path).edges["a", "b"]["known_reason"] == "club;work"


def test_values_of_a_regression(disen, sample, tmp_path, suffix):
    data = load(sample[0], nodes=sample[1], label="years", task="regress")
    fit(data, model="disengcn", epochs=1, backend="dgl").model.save(tmp_path / "model")
    path = tmp_path / f"graph{suffix}"
    disen("explain", tmp_path / "model", sample[0], "--nodes", sample[1], "-o", path, "--json")
    first = READERS[suffix](path).nodes["0001"]
    assert first["value"] == pytest.approx(5.7)
    assert first["low"] <= first["predicted"] <= first["high"]
