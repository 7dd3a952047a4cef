import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch
from literal import assert_near

from disen_dgl import InputError, factors, fit, load, load_model, summarize
from disen_dgl._dgl import dgl
from disen_dgl.data import cache
from disen_dgl.data.datasets import ogb_package
from disen_dgl.data.features import typed_features
from disen_dgl.training import jobs
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.sampled import SampledBatches
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.groups import Settings

HGB = {
    "node.dat": "0\tA\t0\t1,0\n1\tB b\t0\t0,2\n2\tC\t0\t3,3\n3\tx\t1\n4\ty\t1\n",
    "link.dat": "0\t3\t0\t1\n1\t4\t0\t1\n3\t0\t1\t1\n4\t1\t1\t1\n0\t2\t2\t1\n",
    "label.dat": "0\tA\t0\t1\n1\tB b\t0\t0\n",
    "label.dat.test": "2\tC\t0\t1\n",
}


def triples(data):
    sources, targets = (data.ids[ends.numpy()] for ends in data.graph.edges())
    names = (data.types.relations[code] for code in data.graph.edata[dgl.ETYPE])
    return set(zip(sources, map(str, names), targets, strict=True))


def test_same_id_under_two_types_is_two_nodes_and_reverses_are_added(library):
    data = load(library[0], nodes=library[1])
    counts = summarize(data)
    assert counts["node_types"] == {"author": 40, "keyword": 50, "paper": 120, "venue": 6}
    assert {
        ("7", "paper appears_in venue", "1"),
        ("1", "venue rev_appears_in paper", "7"),
    } < triples(data)
    assert len(load(library[0], nodes=library[1], directed=True).types.relations) == 3
    graph = data.heterograph()
    assert graph.ndata["feat"]["venue"].tolist() == np.eye(3)[[0, 1, 2] * 2].tolist()
    assert graph.ndata["feat"]["author"].sum() == counts["relations"]["author writes paper"]
    shares = dgl.ops.copy_e_sum(data.graph, data.edge_weight)[list(data.types.nodes["paper"])]
    assert_near(shares, torch.full((120,), 3.0))


def test_row_order_and_where_the_types_stand_change_nothing(library):
    edges, nodes = library
    edges = edges.assign(source=edges.source_type + edges.source.astype(str))
    edges = edges.assign(target=edges.target_type + edges.target.astype(str))
    nodes = nodes.assign(id=nodes.type + nodes.id.astype(str))
    named = {"source_type": "a", "target_type": "b", "relation": "c"}
    first, *others = (
        load(edges, nodes=nodes),
        load(edges.iloc[::-1, ::-1], nodes=nodes.iloc[::-1]),
        load(edges.drop(columns=["source_type", "target_type"]), nodes=nodes),
        load(edges, nodes=nodes.drop(columns="type")),
        load(edges.rename(columns=named), nodes=nodes, **named),
    )
    for other in others:
        assert triples(other) == triples(first)
        assert torch.equal(other.features.to_dense(), first.features.to_dense())


def test_listed_reverses_are_recognised():
    rows = [("a", "b", "likes"), ("b", "a", "likes"), ("a", "c", "owns"), ("c", "a", "is_of")]
    data = load(pd.DataFrame(rows, columns=["source", "target", "kind"]), relation="kind")
    assert triples(data) == {(u, f"node {name} node", v) for u, v, name in rows}


def test_type_or_relation_column_alone_leaves_a_graph_plain(sample):
    edges, people = (pd.read_csv(path, dtype=str) for path in sample)
    assert load(edges.assign(relation="knows"), nodes=people).types is None
    assert load(edges, nodes=people.assign(type="person")).types is None


@pytest.mark.parametrize(
    ("name", "counts"), [("ACM", (10_942, 273_903, 3, 8)), ("IMDB", (21_420, 43_321, 5, 6))]
)
def test_hgb(data_dir, name, counts):
    found = summarize(load(data_dir / f"hgb/{name}.zip"))
    assert (found["nodes"], found["edges"], found["classes"], len(found["relations"])) == counts
    assert found["test_nodes"] == {"ACM": 1059, "IMDB": 1601}[name]


def test_hgb_folder(write, tmp_path):
    for name, text in HGB.items():
        write(name, text.replace("\n", "\r\n"))
    data = load(tmp_path)
    assert {("0", "0 0 1", "3"), ("3", "1 1 0", "0"), ("2", "0 rev_2 0", "0")} < triples(data)
    assert data.heterograph().ndata["feat"]["0"].tolist() == [[1, 0], [0, 2], [3, 3]]
    assert (data.labels.tolist(), data.test_nodes.tolist()) == ([1, 0, 1, -1, -1], [2])
    write("link.dat", "0\t9\t0\t1\n")
    with pytest.raises(InputError, match=r"row 1: node\.dat has no node 9"):
        load(tmp_path)


def test_hgb_with_the_tables_of_freebase(write, tmp_path):
    about = (
        "node.dat\n\nTYPE\tMEANING\n0\t\tBOOK\n1\t\tFILM\n\n-----\nlink.dat\n\n"
        "LINK\tSTART\tEND\tMEANING\n0\t\t0\t\t1\tBOOK-to-FILM\n\n"
        "label.dat\n\nTYPE\tCLASS\tMEANING\n0\t\t0\t\tplay\n0\t\t1\t\tnovel\n"
    )
    for name, text in {**HGB, "info.dat": about}.items():
        write(name, text)
    data = load(tmp_path)
    assert ("0", "BOOK BOOK-to-FILM FILM", "3") in triples(data)
    assert data.class_names == ("play", "novel")


def test_ogbn_mag_agrees_with_ogbs_own_reader(tmp_path):
    files = {
        "raw/num-node-dict": "paper,author\n4,2",
        "raw/triplet-type-list": "author,writes,paper\npaper,cites,paper",
        "raw/nodetype-has-label": "paper,author\nTrue,False",
        "raw/node-feat/paper/node-feat": "0.5,1\n2,3\n4,5\n6,7",
        "raw/node-label/paper/node-label": "1\n0\n1\n0",
        "raw/relations/author___writes___paper/edge": "0,1\n1,3\n1,0",
        "raw/relations/author___writes___paper/num-edge-list": "3",
        "raw/relations/paper___cites___paper/edge": "2,0",
        "raw/relations/paper___cites___paper/num-edge-list": "1",
        "split/time/nodetype-has-split": "paper,author\nTrue,False",
        **{
            f"split/time/paper/{n}": ids
            for n, ids in (("train", "0\n1"), ("valid", "3"), ("test", "2"))
        },
    }
    folder = tmp_path / "ogbn_mag"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(f"{text}\n".encode()))
    (folder / "processed").mkdir()
    (folder / "RELEASE_v2.txt").touch()
    theirs = ogb_package.node_prediction().NodePropPredDataset("ogbn-mag", tmp_path)
    data = load("ogbn-mag", data_dir=tmp_path)
    ours, papers = data.heterograph(), data.types.nodes["paper"]
    for relation, edges in theirs.graph["edge_index_dict"].items():
        assert np.stack(ours.edges(etype=relation)).T.tolist() == sorted(edges.T.tolist())
    assert np.array_equal(ours.ndata["feat"]["paper"], theirs.graph["node_feat_dict"]["paper"])
    assert np.array_equal(data.labels[list(papers)], theirs.labels["paper"][:, 0])
    assert np.array_equal(data.valid_nodes - papers.start, theirs.get_idx_split()["valid"]["paper"])
    assert len(fit(data, epochs=2).model.predict("ogbn-mag", data_dir=tmp_path)) == 4


def test_dgl_heterograph_with_an_empty_relation_trains_every_type():
    edges = {
        ("author", "writes", "paper"): ([0, 1, 1], [0, 1, 3]),
        ("paper", "cites", "paper"): ([], []),
    }
    graph = dgl.heterograph(edges)
    graph.nodes["paper"].data.update(feat=torch.randn(4, 3), label=torch.tensor([0, 1, 0, 1]))
    data = load(graph, directed=True)
    assert summarize(data)["relations"] == {"author writes paper": 3, "paper cites paper": 0}
    embedded = fit(data, layers=2, epochs=2).model.embed(graph)
    assert embedded.type.tolist() == ["author"] * 2 + ["paper"] * 4


def test_each_relation_is_sampled_on_its_own_and_keeps_its_weight(library):
    data = load(library[0], nodes=library[1])
    store = LocalAccess(data, Settings(layers=1, fanout=(1,)), CPU)
    (batch,) = SampledBatches(store, data.train_nodes, data.train_nodes).batches(0, 1)
    (block,), (weight,) = batch.graph, batch.edge_weight
    assert block.edata[dgl.ETYPE].bincount().unique().tolist() == [0, len(data.train_nodes)]
    assert_near(weight, torch.ones(3 * len(data.train_nodes)))


@pytest.mark.parametrize("fanout", ["full", "3,3"])
def test_every_command(disen, library, tmp_path, monkeypatch, fanout):
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    for name, table in zip(("edges", "nodes"), library, strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    monkeypatch.chdir(tmp_path)
    graph = ("edges.csv", "--nodes", "nodes.csv")
    assert "120  paper appears_in venue" in disen("info", *graph).stdout
    options = ("--fanout", fanout, "--epochs", 25, "--model=disengcn", "--set=skip=true", "--json")
    assert json.loads(disen("train", *graph, *options, "--out", "model").stdout)["test"] > 0.85
    for command in ("predict", "embed", "explain"):
        done = disen(command, "model", *graph, "-o", f"{command}.csv")
        assert done.returncode == 0, done.stderr
    assert "%  author writes paper" in done.stdout
    disen("explain", "model", *graph, "--report", "page.html")
    assert "<td>author writes paper" in (tmp_path / "page.html").read_text()
    labels, reasons = pd.read_csv("predict.csv").sort_values("id"), pd.read_csv("explain.csv")
    assert list(labels) == ["id", "type", "label", "confidence"]
    assert (labels.label.to_numpy() == library[1].label[:120]).mean() > 0.9
    assert len(pd.read_csv("embed.csv")) == 216
    columns = list(library[0])
    assert set(map(tuple, reasons[columns].values)) == set(map(tuple, library[0].values))


def test_other_graph_at_prediction(library, tmp_path):
    edges, nodes = library
    data = load(edges, nodes=nodes)
    fit(data, epochs=5, model="disengcn", skip=True).model.save(tmp_path)
    model = load_model(tmp_path)
    with torch.no_grad():
        logits = model(data.graph, data.features, data.edge_weight)[list(data.types.nodes["paper"])]
    assert_near(torch.tensor(model.predict(data).confidence.to_numpy()), logits.softmax(1).amax(1))
    assert model.embed(data, only=[45, 5]).type.tolist() == ["keyword", "paper", *data.types.nodes]

    fewer = edges[edges.relation != "has"], nodes[nodes.type != "keyword"]
    found = model.predict(fewer[0], nodes=fewer[1])
    assert "lacks the model's relation(s) 'paper has keyword'" in " ".join(found.attrs["notes"])
    assert found.equals(model.predict(load(fewer[0], nodes=fewer[1])))
    for changed, message in (
        (edges.replace("writes", "reviews"), "relation.*'author reviews paper'"),
        (edges.replace("keyword", "topic"), "node type.*'topic'"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(changed, nodes=nodes)
    with pytest.raises(InputError, match="needs the node types"):
        model.predict("karate")


def test_mistakes_are_named(library):
    edges, nodes = library
    unlabelled = load(edges, nodes=nodes.drop(columns="label"))
    with pytest.raises(InputError, match="no labels on any of its types, 'author'"):
        fit(unlabelled)
    model = fit(unlabelled, labels=False, epochs=2, restarts=1).model
    assert factors.explain(model, unlabelled).by_relation().sum(axis=1).tolist() == pytest.approx(
        [1] * 3
    )
    with pytest.raises(InputError, match=r"node '0' has the types 'paper', 'venue'"):
        load(edges.drop(columns=["source_type", "target_type"]), nodes=nodes)
    with pytest.raises(InputError, match="row 1: the type in column 'source_type' is blank"):
        load(edges.replace("paper", ""))


@pytest.mark.parametrize(
    ("column", "spelling", "warning"),
    [
        ("source_type", "Paper", "node types 'Paper', 'paper' look alike"),
        ("relation", "appears_in.", "Warning: the relations 'appears_in', "),
    ],
)
def test_misspelt_type_or_relation_gets_a_warning(library, column, spelling, warning):
    edges, nodes = library
    assert not any("look alike" in note for note in load(edges, nodes=nodes).notes)
    edges = edges.reset_index(drop=True)
    edges.loc[0, column] = spelling
    assert any(warning in note for note in load(edges, nodes=nodes).notes)


def test_adjacency_rows_are_bounded_and_an_earlier_job_keeps_all(library, monkeypatch):
    whole = load(library[0], nodes=library[1])
    monkeypatch.setattr(typed_features, "_MOST_NEIGHBOURS", 10)
    data = load(library[0], nodes=library[1])
    kept = {name: each.neighbours for name, each in data.schema.encodings.items()}
    assert [len(kept[name]) for name in ("author", "keyword", "paper")] == [10, 10, 10]
    links = library[0].query("relation == 'has'").drop_duplicates().source.value_counts()
    assert (
        links[[int(each.split()[-1]) for each in kept["keyword"]]].min() == links.nlargest(10).min()
    )
    assert "cover the 10 most linked" in " ".join(data.notes)
    stored = jobs.identity_of(whole, [[]], [])
    assert jobs.as_when_stored(data, stored).num_features == whole.num_features > data.num_features
