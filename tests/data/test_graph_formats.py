import networkx as nx
import numpy as np
import pytest
import scipy.io
import torch
from graphs import features, labels, notes, pairs
from scipy import sparse

from disen_dgl import InputError, load, summarize
from disen_dgl._dgl import dgl

PATH = sparse.csr_array([[0, 2.0, 0], [2, 0, 3], [0, 3, 1]])
PATH_PAIRS = {("0", "1"): 2, ("1", "2"): 3}


@pytest.fixture
def multigraph():
    graph = nx.MultiGraph(
        [("007", "é", {"weight": 2}), ("007", "é", {"weight": 3}), ("é", "c"), ("c", "c")]
    )
    nx.set_node_attributes(graph, {"007": "x", "é": "y"}, "team")
    nx.set_node_attributes(graph, {"007": 1.5, "é": 2.5, "c": 3.5}, "size")
    return graph


@pytest.mark.parametrize("suffix", [None, "graphml", "gml"])
def test_networkx_and_its_formats(multigraph, tmp_path, suffix):
    source = tmp_path / f"graph.{suffix}" if suffix else multigraph
    if suffix:
        getattr(nx, f"write_{suffix}")(multigraph, source)
    data = load(source, label="team")
    assert pairs(data) == {("007", "é"): 5, ("c", "é"): 1}
    assert (data.duplicates, data.self_loops) == (1, 1)
    assert labels(data) == {"007": "x", "é": "y", "c": None}
    assert [np.sign(features(data)[node][0]) for node in ("007", "é", "c")] == [-1, 0, 1]


def test_graphml_defaults_and_mixed_directions(write):
    text = """<graphml><key id="w" for="edge" attr.name="weight" attr.type="double">
        <default>4</default></key><graph edgedefault="undirected"><node id="a"/><node id="b"/>
        <edge source="a" target="b" directed="true"/>
        <edge source="b" target="c"><data key="w">2</data></edge></graph></graphml>"""
    assert pairs(load(write("g.graphml", text))) == {("a", "b"): 4, ("b", "c"): 2}
    with pytest.raises(InputError, match="entities"):
        load(write("h.graphml", '<!DOCTYPE a [<!ENTITY b "c">]>' + text))


def test_gml_with_repeats_and_without_labels(write):
    text = (
        'Creator "graph [ x"\ngraph [ node [ id 5 ] node [ id 9 ]'
        + " edge [ source 5 target 9 value 2 ]" * 2
    )
    assert pairs(load(write("g.gml", text + "]"))) == {("5", "9"): 4}


def test_matrices(tmp_path):
    scipy.io.mmwrite(tmp_path / "g.mtx", PATH, symmetry="symmetric")
    assert pairs(load(tmp_path / "g.mtx")) == {("1", "2"): 2, ("2", "3"): 3}
    sparse.save_npz(tmp_path / "g.npz", PATH.tocoo())
    scipy.io.savemat(tmp_path / "plain.mat", {"Links": PATH.toarray()})
    scipy.io.savemat(tmp_path / "suite.mat", {"Problem": {"name": "x", "A": PATH}})
    for source in (PATH, *(tmp_path / name for name in ("g.npz", "plain.mat", "suite.mat"))):
        data = load(source)
        assert (pairs(data), data.self_loops, data.duplicates) == (PATH_PAIRS, 1, 0)


def test_matrices_with_features_and_labels(tmp_path):
    x = np.array([[1.0, 2], [3, 4], [5, 6]])
    scipy.io.savemat(tmp_path / "g.mat", {"Network": PATH, "Attributes": x, "Label": [7, 9, 7]})
    parts = {f"adj_{part}": getattr(PATH, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(tmp_path / "g.npz", **parts, attr_matrix=x, labels=[0, 1, 0], class_names=["7", "9"])
    for name in ("g.mat", "g.npz"):
        data = load(tmp_path / name)
        assert (data.features.tolist(), list(labels(data).values())) == (
            x.tolist(),
            ["7", "9", "7"],
        )


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("2000000000 2000000000 1", "Too many nodes"),
        ("3 3 2000000000", "more than it can hold"),
        ("3 3 2", "Cannot read"),
        ("3 4 1", "no square matrix"),
    ],
)
def test_matrix_market_with_wrong_sizes(write, size, message):
    with pytest.raises(InputError, match=message):
        load(write("g.mtx", f"%%MatrixMarket matrix coordinate pattern general\n{size}\n1 2\n"))


def test_npz_is_checked_and_never_unpickled(tmp_path):
    parts = {"data": [1.0], "indptr": [0, 1, 1], "shape": [2, 2]}
    np.savez(tmp_path / "a.npz", **parts, indices=[99])
    np.savez(tmp_path / "b.npz", **parts, indices=np.array([1], object))
    for name, message in (("a.npz", "must be < 2"), ("b.npz", "allow_pickle")):
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


def test_cites_with_content(write):
    write("x.content", "b\t0\t1\tsea\na\t1\t1\tsky\n")
    data = load(write("x.cites", "a\tb\na\tgone\n"), directed=True)
    assert pairs(data).keys() == {("b", "a"), ("gone", "a")}
    assert features(data) == {"a": [1, 1], "b": [0, 1], "gone": [0, 0]}
    assert labels(data) == {"a": "sky", "b": "sea", "gone": None}
    assert "'gone'" in notes(data)


def test_dgl_graph():
    graph = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 3]), idtype=torch.int32)
    graph.ndata["feat"], graph.ndata["label"] = (
        torch.randn(4, 3),
        torch.tensor([[1], [0], [1], [-1]]),
    )
    graph.edata["weight"] = torch.tensor([1.0, 2, 3, 4])
    for part, mask in zip(("train", "val", "test"), torch.eye(4).bool()[[2, 0, 1]], strict=True):
        graph.ndata[f"{part}_mask"] = mask
    data = load(graph)
    assert torch.equal(data.features, graph.ndata["feat"])
    assert list(labels(data).values()) == ["1", "0", "1", None]
    assert [int(part) for part in (data.train_nodes, data.valid_nodes, data.test_nodes)] == [
        2,
        0,
        1,
    ]
    assert list(pairs(data).values()) == [1, 2, 3]
    graph.ndata["test_mask"][2] = True
    with pytest.raises(InputError, match="overlap, first at node 2"):
        load(graph)


PUBLIC = [
    ("got-edges.csv", {"nodes": "got-nodes.csv"}, (107, 352, 0, 0)),
    ("got-network.graphml", {}, (107, 352, 0, 0)),
    (
        "political-books-edges.csv",
        {"nodes": "political-books-nodes.csv", "label": "political_ideology"},
        (105, 441, 0, 3),
    ),
    (
        "facebook_edges.csv",
        {"nodes": "facebook_target.csv", "features": "facebook.json", "label": "page_type"},
        (22470, 170823, 4714, 4),
    ),
    ("email-Eu-core.txt", {"nodes": "email-Eu-core-department-labels.txt"}, (1005, 16064, 0, 42)),
    ("CA-GrQc.txt", {}, (5242, 14484, 0, 0)),
    ("out.moreno_lesmis", {}, (77, 254, 0, 0)),
    ("out.sociopatterns-infectious", {}, (410, 2765, 0, 0)),
    ("football.gml", {"label": "value"}, (115, 613, 0, 12)),
    ("soc-dolphins.mtx", {}, (62, 159, 0, 0)),
    ("cora.tgz", {}, (2708, 5278, 1433, 7)),
    ("../gnn_benchmark/amazon-photo.zip", {}, (7650, 119081, 745, 8)),
    (
        "ENGB_edges.csv",
        {"nodes": "ENGB_target.csv", "features": "ENGB.json", "id": "new_id", "label": "mature"},
        (7126, 35324, 2545 + 4, 2),
    ),
    ("../heterophilous/minesweeper.npz", {"fold": 9}, (10000, 39402, 7, 2)),
    ("../heterophilous/actor.npz", {}, (7600, 26659, 932, 5)),
    ("../heterophilous/squirrel_filtered.npz", {}, (2223, 46998, 2089, 5)),
    ("../heterophilous/texas.npz", {}, (183, 279, 1703, 5)),
]


@pytest.mark.parametrize(("name", "options", "counts"), PUBLIC, ids=[row[0] for row in PUBLIC])
def test_public_files(data_dir, monkeypatch, name, options, counts):
    monkeypatch.chdir(data_dir / "user_files")
    summary = summarize(load(name, **options))
    assert tuple(summary[key] for key in ("nodes", "edges", "features", "classes")) == counts


LAYERS = {"relation": 1, "source": 2, "target": 3}


@pytest.mark.parametrize(
    ("name", "options", "linked", "edges"),
    [
        ("colleges/Reed98.mat", {"label": "dorm"}, 962, 18812),
        ("colleges/JohnsHopkins55.mat", {}, 5180, 186586),
        ("multiplex_aarhus/CS-Aarhus_multiplex.edges", LAYERS, 61, 353),
        ("relations/arxiv_netscience_multiplex.edges", LAYERS, 14065, 35175),
        ("relations/gatne_amazon_train.txt", LAYERS, 10099, 112784),
        (
            "relations/routes.dat",
            {"source": 3, "target": 5, "nodes": "relations/airports.dat", "id": 5, "label": 4},
            3425,
            19256,
        ),
    ],
)
def test_public_graphs_with_reasons(data_dir, monkeypatch, name, options, linked, edges):
    monkeypatch.chdir(data_dir)
    counts = summarize(load(name, **options))
    assert (counts["nodes"] - counts["isolated"], counts["edges"]) == (linked, edges)
    if "source" in options:
        ends = f"--source {options['source']} --target {options['target']}, or else"
        with pytest.raises(InputError, match=ends):
            load(name)


def test_hecos_acm(data_dir):
    data = load(data_dir / "acm_heco")
    assert (len(data.types.nodes["p"]), data.num_classes) == (4019, 3)
    assert data.schema.encodings["p"].width == 1902
