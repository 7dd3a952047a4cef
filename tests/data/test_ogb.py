import gzip
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, fit, load, summarize, write_stand_in
from disen_dgl.data.datasets import ogb_package


@pytest.fixture
def folder(stand_in, tmp_path):
    return shutil.copytree(stand_in, tmp_path / "ogbn_products")


def rewrite(path, change):
    path.write_bytes(gzip.compress(change(gzip.decompress(path.read_bytes()))))


@pytest.mark.parametrize(("name", "directed"), [("ogbn-products", False), ("ogbn-arxiv", True)])
def test_agrees_with_ogbs_own_reader(folder, name, directed):
    if name == "ogbn-arxiv":
        folder = folder.rename(folder.with_name("ogbn_arxiv"))
        (folder / "split/sales_ranking").rename(folder / "split/time")
        shutil.copy(folder / "raw/node-label.csv.gz", folder / "raw/node_year.csv.gz")
    ours = load(name, data_dir=folder.parent, directed=directed)
    theirs = ogb_package.node_prediction().NodePropPredDataset(name, folder.parent)
    graph, labels = theirs[0]
    assert set(map(tuple, torch.stack(ours.graph.edges()).T.tolist())) == {
        (u, v) for u, v in graph["edge_index"].T.tolist() if u != v
    }
    assert np.array_equal(ours.features, graph["node_feat"])
    assert np.array_equal(np.array(ours.class_names, int)[ours.labels], labels[:, 0])
    for part, nodes in theirs.get_idx_split().items():
        assert np.array_equal(getattr(ours, f"{part}_nodes"), nodes)


def test_ogbs_evaluator_scores_and_its_version_check_never_starts(stand_in, monkeypatch):
    evaluator = ogb_package.node_prediction().Evaluator
    assert sys.modules["ogb.version"].check_outdated is None
    monkeypatch.setattr(evaluator, "_eval_acc", lambda *_: {"acc": 0.123})
    assert fit(load(stand_in), model="mlp", epochs=1).test == 0.123


def test_stand_in_is_seeded_skewed_and_called_one(stand_in, tmp_path):
    data = load(stand_in)
    counts = summarize(data)
    assert (counts["nodes"], counts["features"], counts["classes"]) == (1225, 100, 47)
    assert "stand-in" in data.name
    assert data.graph.in_degrees().max() > 5 * data.graph.in_degrees().median()
    for seed in (0, 1):
        write_stand_in(tmp_path / str(seed), 0.0005, seed)
        edges = (each / "raw/edge.csv.gz" for each in (stand_in, tmp_path / str(seed)))
        assert (next(edges).read_bytes() == next(edges).read_bytes()) == (seed == 0)
    with pytest.raises(InputError, match="exists"):
        write_stand_in(tmp_path / "0", 0.0005)


def test_real_labels_and_split_of_arxiv(data_dir, tmp_path):
    folder = tmp_path / "arxiv"
    shutil.copytree(data_dir / "ogb_partial/ogbn_arxiv", folder, copy_function=shutil.copyfile)
    (folder / "raw").chmod(0o700)
    with pytest.raises(InputError, match=r"edge\.csv\.gz is missing"):
        load("ogbn-arxiv", data_dir=tmp_path)
    (folder / "raw/edge.csv.gz").write_bytes(gzip.compress(b"0,1\n" * 1_166_243))
    counts = summarize(load("ogbn-arxiv", data_dir=tmp_path))
    sizes = [counts[key] for key in ("classes", "train_nodes", "valid_nodes", "test_nodes")]
    assert sizes == [40, 90_941, 29_799, 48_603]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("raw/edge", lambda text: text[: text.index(b"\n", 500) + 1], "rows, not 30,930"),
        ("raw/edge", lambda text: text + b"0,1\n", "more than the 30,930"),
        ("raw/edge", lambda text: b"7,1225" + text[text.index(b"\n") :], "line 1: 1225 is no node"),
        ("raw/edge", lambda text: b"7," + text[text.index(b"\n") :], "Cannot read"),
        ("raw/node-feat", lambda text: b"inf" + text[text.index(b",") :], "line 1: a feature"),
        ("raw/num-node-list", lambda text: b"9" * 15, "unpacks to over"),
        ("split/sales_ranking/test", lambda text: text + b"0\n0\n", "listed twice"),
    ],
)
def test_damaged_folder_is_refused(folder, file, change, message):
    rewrite(folder / f"{file}.csv.gz", change)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_data_folder_above_ogbs_own_root(stand_in, tmp_path):
    shutil.copytree(stand_in, tmp_path / "products" / "ogbn_products")
    assert len(load("ogbn-products", data_dir=tmp_path).ids) == len(load(stand_in).ids)


def test_windows_line_ends_and_a_last_blank_line_change_nothing(stand_in, folder):
    for path in folder.rglob("*.gz"):
        rewrite(path, lambda text: text.replace(b"\n", b"\r\n") + b"\r\n")
    assert summarize(load(folder)) == summarize(load(stand_in))


def test_predictions_use_ogbs_node_and_class_numbers(stand_in):
    result = fit(load(stand_in), model="mlp", epochs=3)
    found = result.model.predict(stand_in).label.astype(int).to_numpy()
    truth, test = (
        pd.read_csv(stand_in / f"{name}.csv.gz", header=None)[0].to_numpy()
        for name in ("raw/node-label", "split/sales_ranking/test")
    )
    assert (found == truth)[test].mean() == pytest.approx(result.test)


def test_layouts_of_proteins_and_papers100m(folder):
    (folder / "raw/node-feat.csv.gz").rename(folder / "raw/edge-feat.csv.gz")
    rewrite(folder / "raw/node-label.csv.gz", lambda _: b"1,1,0\n" * 1225)
    data = load(folder)
    assert data.labels.sum(0).tolist() == [1225, 1225, 0]
    assert "not used: 'edge-feat.csv.gz'" in " ".join(data.notes)
    (folder / "raw/edge.csv.gz").rename(folder / "raw/data.npz")
    with pytest.raises(InputError, match="binary layout"):
        load(folder)
