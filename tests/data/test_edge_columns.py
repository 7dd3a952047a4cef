"""Every reader keeps the edges' own columns, with a row for each edge."""

import json
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from graphs import workbook
from scipy import sparse

from disen_dgl import InputError, load
from disen_dgl._dgl import dgl
from disen_dgl.data.options import options_from
from disen_dgl.data.readers.formats import parse

EDGES = [("c", "a", "work", "3"), ("a", "b", "club", "1"), ("c", "a", "home", "2")]
FRAME = pd.DataFrame(EDGES, columns=["source", "target", "kind", "years"])


def rows(graph, **options):
    """Return the names of the edges' columns, and each edge's ends and cells."""
    parsed = parse(graph, options_from(**options))
    names = parsed.edge_table.names if parsed.edge_table else []
    cells = [parsed.edge_table.text(name) for name in names]
    ends = parsed.ids[parsed.sources], parsed.ids[parsed.targets]
    return names, sorted(zip(*ends, *cells, strict=True))


def test_tables_and_graph_formats(tmp_path, write):
    graph = nx.from_pandas_edgelist(FRAME, edge_attr=True, create_using=nx.MultiDiGraph)
    for suffix in ("graphml", "gexf", "gml", "pajek"):
        getattr(nx, f"write_{suffix}")(graph, tmp_path / f"g.{suffix}")
    write("g.json", json.dumps(nx.node_link_data(graph)))
    write("g.xlsx", workbook(Edges=[list(FRAME), *EDGES]))
    FRAME.to_csv(tmp_path / "g.csv")
    arrays = {name: FRAME[name].to_numpy(str) for name in FRAME}
    np.savez(tmp_path / "g.npz", **arrays, ids=list("abcd"))
    for source in (graph, FRAME, *tmp_path.glob("g.*")):
        assert rows(source) == (["kind", "years"], sorted(EDGES)), source


def test_rows_stay_beside_their_edges_when_others_are_skipped(write):
    text = "source,target,kind\n,z,none\nc,a,work\n# so\nNULL,c,none\na,b,club\nTotal,,2\n"
    found = rows(write("e.csv", text), skip_blank_ends=True, missing="NULL")
    assert found == (["kind"], [("a", "b", "club"), ("c", "a", "work")])


def test_columns_that_say_nothing_of_an_edge_are_left_out():
    frame = pd.DataFrame({"a_id": [1, 2, 3, 4], "b_id": 5, "a_name": [*"pqrs"], "no": range(4)})
    frame = frame.assign(Id=[*"wxyz"], Type="Directed", time=range(4), weight=2, kind="x")
    assert rows(frame)[0] == ["time", "kind"]
    assert rows(frame, edge_label="kind", task="links", split_by="time")[0] == ["time"]
    assert rows(frame, categorical="a_name", ignore="weight")[0] == [
        "a_name",
        "time",
        "weight",
        "kind",
    ]


def test_signed_ratings_are_a_column_and_no_weights(write):
    path = write("e.csv", "source,target,weight\na,b,2\nb,c,-1\n")
    assert rows(path) == (["weight"], [("a", "b", "2"), ("b", "c", "-1")])
    assert rows(write("f.csv", "a,b,2\nb,c,-1\n"))[0] == ["3"]
    assert rows(sparse.csr_array([[0, -1], [0, 0]])) == (["weight"], [("0", "1", "-1")])
    assert load(path).edge_weight is None
    with pytest.raises(InputError, match=r"line 3: .* negative"):
        load(path, weight="weight")


def test_relations_of_pajek_and_kinds_of_gexf(write):
    pajek = '*Vertices 2\n*Arcs :1 "likes"\n1 2 1 c Red\n*Arcs :2 "owes"\n2 1\n1: 2 1'
    expected = [("1", "2", "likes"), ("2", "1", "likes"), ("2", "1", "owes")]
    assert rows(write("g.net", pajek)) == (["relation"], expected)
    edge = '<edge source="{}" target="{}" kind="{}"><viz:color hex="#ff0000"/></edge>'
    gexf = (
        '<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz"><graph><nodes>'
        '<node id="1"/><node id="2"/></nodes><edges>{}</edges></graph></gexf>'
    ).format("".join(edge.format(*each) for each in expected))
    assert rows(write("g.gexf", gexf)) == (["kind"], expected)


def test_tensors_of_dgl_and_pyg():
    values = torch.tensor([[1.0, 2], [3, 4]])
    expected = [("0", "1", "3", "4"), ("1", "2", "1", "2")]
    pyg = SimpleNamespace(edge_index=torch.tensor([[1, 0], [2, 1]]), edge_attr=values, num_nodes=3)
    assert rows(pyg) == (["edge_attr[0]", "edge_attr[1]"], expected)
    graph = dgl.graph(([1, 0], [2, 1]))
    graph.edata["feat"] = values
    assert rows(graph) == (["feat[0]", "feat[1]"], expected)
    typed = dgl.heterograph({("a", "owns", "b"): ([0], [0]), ("a", "rates", "b"): ([0, 1], [1, 0])})
    typed.edges["rates"].data.update(stars=torch.tensor([5, 2]), weight=torch.tensor([2.0, 3]))
    assert rows(typed)[1] == [("a\t0", "b\t0", ""), ("a\t0", "b\t1", "5"), ("a\t1", "b\t0", "2")]
    assert parse(typed, options_from()).weights.tolist() == [1, 2, 3]
