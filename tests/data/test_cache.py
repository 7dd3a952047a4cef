import os
import shutil

import graphs
import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, fit, load
from disen_dgl.data import cache, loading
from disen_dgl.data.node_columns import node_categories
from disen_dgl.data.readers.tabular import edge_list


@pytest.fixture
def files(sample, tmp_path):
    edges = pd.read_csv(sample[0], dtype=str)
    edges.assign(weight=np.arange(len(edges)) % 5 + 1).to_csv(tmp_path / "edges.csv", index=False)
    return tmp_path / "edges.csv", shutil.copy(sample[1], tmp_path)


@pytest.fixture
def conversions(monkeypatch, tmp_path):
    """Every file counts as large. The list gains an item for each conversion."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    done, convert = [], loading._convert
    monkeypatch.setattr(loading, "_convert", lambda *given: done.append(1) or convert(*given))
    return done


def contents(data):
    parts = (data.train_nodes, data.valid_nodes, data.test_nodes, data.edge_weight)
    edges = torch.stack(data.graph.edges())
    described = (graphs.pairs(data), graphs.features(data), graphs.labels(data), data.notes)
    return *described, [each.tolist() for each in (*parts, edges)], edges.dtype


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("with_table", [False, True])
def test_cached_graph_is_the_graph(files, request, directed, with_table):
    reading = {"directed": directed, **({"nodes": files[1], "label": "team"} if with_table else {})}
    plain, conversions = load(files[0], **reading), request.getfixturevalue("conversions")
    for data in (load(files[0], **reading), load(files[0], **reading)):
        assert contents(data) == contents(plain)
        assert isinstance(data.adjacency.sources.base, np.memmap)
        assert data.adjacency.sources.dtype == np.int32
    assert len(conversions) == 1


def test_prediction_shares_the_entry_of_training(files, conversions):
    data = load(files[0], nodes=files[1], label="team")
    model = fit(data, model="gcn", epochs=1).model
    assert model.predict(files[0], nodes=files[1]).equals(model.predict(data))
    assert len(conversions) == 1
    other = load(files[0], nodes=files[1], label="team", ignore="years")
    assert model.predict(other).equals(model.predict(data))


def test_explain_and_evaluate_share_it_unless_they_ask_for_another_split(
    files, conversions, disen, tmp_path
):
    result = fit(load(files[0], nodes=files[1], label="team"), recipe="paper", epochs=2)
    result.model.save(tmp_path / "model")
    assert disen("explain", tmp_path / "model", files[0], "--nodes", files[1]).returncode == 0
    assert result.model.evaluate(files[0], nodes=files[1], importance=False).test == result.test
    assert len(conversions) == 2  # the second for the node columns, which the summary speaks of
    before = len(conversions)
    result.model.evaluate(files[0], nodes=files[1], importance=False, folds=3, fold=0)
    assert len(conversions) > before


def test_edit_that_keeps_size_and_time_is_noticed(files, conversions, tmp_path):
    before, stat = load(files[0]), files[0].stat()
    files[0].write_text(files[0].read_text().replace("0001", "x001"))
    os.utime(files[0], ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert set(load(files[0]).ids) - set(before.ids) == {"x001"}
    assert len(list(tmp_path.rglob("about.json"))) == 1


def test_damaged_or_older_entry_is_rebuilt(files, conversions, tmp_path, monkeypatch):
    expected = contents(load(files[0]))
    (path,) = tmp_path.rglob("sources.npy")
    shutil.copy(path, path.with_name("cut"))
    os.truncate(path.with_name("cut"), 500)
    path.with_name("cut").replace(path)
    assert contents(load(files[0])) == expected
    monkeypatch.setattr(cache, "FORMAT", cache.FORMAT + 1)
    assert contents(load(files[0])) == expected
    assert len(conversions) == 3


def test_edits_in_memory_do_not_reach_the_entry(files, conversions):
    load(files[0]).edge_weight.zero_()
    assert load(files[0]).edge_weight.min() > 0


def test_interrupted_conversion_leaves_no_entry(files, conversions, tmp_path, monkeypatch):
    monkeypatch.setattr(cache.pyarrow.feather, "write_feather", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        load(files[0])
    assert not list(tmp_path.rglob("*.npy"))


def test_works_without_a_cache_folder(files, conversions, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(files[0]))
    assert len(load(files[0]).ids) == 300


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("header", ["source,target,weight\n", "a,b,w\n", ""])
def test_pieces_of_any_size_give_one_graph(write, monkeypatch, size, header):
    rows = [f"n{row * 7 % 31},n{row % 17},{row % 3 + 1}\n" for row in range(30)]
    rows[15:15] = ['"two\nlines",n3,2\n', "# a remark\n", "\n"]
    path = write("edges.csv", "# title\n" + header + "".join(rows))
    whole = contents(load(path, weight="w" if "w\n" in header else None))
    monkeypatch.setattr(edge_list, "_ROWS_AT_ONCE", size)
    assert contents(load(path, weight="w" if "w\n" in header else None)) == whole
    rows[25] = "n1,,3\n"
    with pytest.raises(InputError, match=f"line {28 + bool(header)}: the id"):
        load(write("bad.csv", "# title\n" + header + "".join(rows)))


def test_a_cached_graph_reads_its_files_once_for_their_columns(files, conversions):
    data = load(files[0], nodes=files[1], label="team")
    first, second = node_categories(data), node_categories(data)
    assert "team" in first
    assert first.equals(second)
    assert len(conversions) == 2
