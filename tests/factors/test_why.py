import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, factors, fit, load
from disen_dgl.factors.nodes import find_node, node_names

QUICK = {"labels": False, "channels": 2, "epochs": 30, "restarts": 2, "channel_width": 8}


@pytest.fixture(scope="module")
def towns():
    """Edges and nodes of two towns. Two people have one name, and the last has no links."""
    edges = nx.to_pandas_edgelist(nx.planted_partition_graph(2, 40, 0.4, 0.01, seed=0))
    names = [
        "Jon Arryn",
        "Jon Snow",
        "Sam",
        "Sam",
        "Bell\a",
        *(f"P{each}" for each in range(5, 81)),
    ]
    return edges, pd.DataFrame({"id": range(81), "name": names, "town": [*"n" * 40, *"s" * 41]})


@pytest.fixture(scope="module")
def data(towns):
    return load(towns[0], nodes=towns[1])


@pytest.fixture(scope="module")
def model(towns):
    return fit(load(towns[0]), **QUICK).model


def test_reasons_are_the_tables_and_the_evidence_is_true(model, data):
    table, found = factors.explain(model, data).table(), factors.why(model, data, "jon snow")
    graph = nx.from_pandas_edgelist(table, edge_attr=True)
    assert (found.id, found.name, found.prediction) == ("1", "Jon Snow", None)
    assert sorted(found.links.id) == sorted(graph["1"])
    explained = found.links[found.links.reason != "unexplained"]
    assert set(explained.reason) == {"town n"}
    assert explained.probability.is_monotonic_decreasing
    for link in explained[explained.id.astype(int) < 40].itertuples():  # of his own town
        assert link.probability == pytest.approx(max(link.probabilities.values()))
        row = graph["1"][link.id]
        assert link.probability == pytest.approx(row[f"p_{row['factor']}"])
        common = list(nx.common_neighbors(graph, "1", link.id))
        alike = [
            w for w in common if graph["1"][w]["reason"] == graph[link.id][w]["reason"] == "town n"
        ]
        own = [each["reason"] for each in graph[link.id].values()].count("town n")
        assert link.evidence[0] == "same town (n)"
        some = f", {len(alike)}" if len(alike) < len(common) else ""
        words, named = link.evidence[1].split(": ")
        assert words == f"{len(common)} neighbours in common{some} through town n"
        fewest = min(graph.degree[w] for w in alike)
        quietest = np.array([find_node(data, w) for w in alike if graph.degree[w] == fewest])
        assert named.split(", ")[0] in list(node_names(data, quietest))
        assert link.evidence[2].startswith(
            f"{own} of the neighbour's {graph.degree[link.id]} links"
        )


def test_one_link_and_none(model, data):
    other = factors.why(model, data, 1).links.iloc[3]
    assert factors.why(model, data, 1, other.id).links.iloc[0].equals(other.rename(0))
    assert factors.why(model, data, 80).links.empty
    with pytest.raises(InputError, match="'Jon Snow' and 'P80' are not linked"):
        factors.why(model, data, 1, 80)


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ("Jon", "Did you mean 'Jon Snow', 'Jon Arryn'"),
        ("Jon Sonw", "Did you mean 'Jon Snow'"),
        ("Sam", "fits 2 nodes. Give one of '2', '3'"),
        ("(", "Its ids are like '0', '1', '2'"),
        ("", "has no node ''"),
    ],
)
def test_unknown_and_ambiguous_nodes(data, wanted, said):
    with pytest.raises(InputError, match=said):
        find_node(data, wanted)


def test_near_id_is_found_among_many():
    ids = [f"user-{number:05}" for number in range(20_000)]
    with pytest.raises(InputError, match="Did you mean 'user-17345'"):
        find_node(load(pd.DataFrame({"source": ids[:-1], "target": ids[1:]})), "usr-17345")


def test_typed_graph(library):
    data = load(library[0], nodes=library[1])
    model = fit(data, epochs=1).model
    with pytest.raises(InputError, match=r"fits 4 nodes.*'3 \(paper\)'"):
        factors.why(model, data, 3)
    found = factors.why(model, data, "3 (paper)")
    assert found.prediction["label"] == model.predict(data).label["3"]
    assert found.links.name[found.links.relation == "appears_in"].tolist() == ["3 (venue)"]
    assert factors.why(model, data, "3 (venue)").prediction is None


def test_directed_links_of_a_model_with_labels(sample):
    data = load(sample[0], nodes=sample[1], label="team", directed=True)
    model, edges = fit(data, epochs=1).model, pd.read_csv(sample[0], dtype=str)
    found = factors.why(model, data, "0150")
    assert found.prediction == pytest.approx(model.predict(data).loc["0150"].to_dict())
    sent = found.links.id[found.links.direction == "to"]
    assert sorted(sent) == edges.target[edges.source == "0150"].tolist()
    assert set(found.links.reason) == {"unexplained"}
    assert np.isnan(found.links.probability).all()
    assert "--recipe explain" in found.warnings[0]


def test_command(disen, model, data, towns, tmp_path):
    model.save(tmp_path / "model")
    for name, table in zip(("edges.csv", "nodes.csv"), towns, strict=True):
        table.to_csv(tmp_path / name, index=False)
    command = ("why", tmp_path / "model", tmp_path / "edges.csv", "--nodes", tmp_path / "nodes.csv")
    links = factors.why(model, data, 4).links
    printed = json.loads(disen(*command, 4, "--json").stdout)
    assert printed["prediction"] is None
    assert [each["evidence"] for each in printed["links"]] == links.evidence.tolist()
    lines = disen(*command, 4, links.id[0]).stdout.splitlines()
    assert lines[:3] == ["Bell\\x07 [4]", "", "town n: 1 link"]
    assert lines[3].split()[0] == f"{links.probability[0]:.0%}"
    failed = disen(*command, "Jon Sno")
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
