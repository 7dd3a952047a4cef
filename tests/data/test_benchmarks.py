import numpy as np
import pytest
import scipy.io
import torch

from disen_dgl import InputError, load, summarize

KEYS = ("nodes", "edges", "features", "classes")
COUNTS = {
    "cora": ((2708, 5278, 1433, 7), {"components": 78, "train_nodes": 140, "valid_nodes": 500}),
    "citeseer": ((3327, 4552, 3703, 6), {"isolated": 48, "self_loops": 124, "test_nodes": 1000}),
    "pubmed": ((19717, 44324, 500, 3), {"self_loops": 3, "train_nodes": 60}),
    "blogcatalog": ((10312, 333983, 0, 39), {"multilabel": True, "weighted": False}),
    "ppi": ((3890, 37845, 0, 50), {"self_loops": 894, "isolated": 30}),
    "pos": ((4777, 92295, 0, 40), {"weighted": True}),
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts(data_dir, name):
    summary = summarize(load(name, data_dir=data_dir))
    sizes, others = COUNTS[name]
    assert tuple(summary[key] for key in KEYS) == sizes
    assert {key: summary[key] for key in others} == others


def test_citeseers_unlisted_nodes_have_no_label_and_no_features(data_dir):
    data = load("citeseer", data_dir=data_dir)
    unlabelled = data.labels == -1
    assert unlabelled.sum() == 15
    assert not data.features.to_dense()[unlabelled].any()


def test_coras_test_rows_are_at_their_own_nodes(data_dir):
    # Misplaced rows would make a test node's label and words independent of its neighbours'.
    data = load("cora", data_dir=data_dir)
    sources, targets = data.graph.in_edges(data.test_nodes)
    assert (data.labels[sources] == data.labels[targets]).float().mean() > 0.75
    words = data.features.to_dense()
    shared = (words[sources] * words[targets]).sum()
    assert shared > 2 * (words[sources] * words[targets[torch.randperm(len(targets))]]).sum()


def test_pos_has_its_weights_scaled(data_dir):
    data = load("pos", data_dir=data_dir)
    stored = scipy.io.loadmat(data_dir / "multilabel/POS.mat")["network"].toarray()
    weights = stored[tuple(ends.numpy() for ends in data.graph.edges())]
    np.testing.assert_allclose(
        data.edge_weight, np.log2(1 + weights / np.median(weights)), rtol=1e-6
    )


def test_karate_is_unweighted_with_sparse_adjacency_rows():
    data = load("Karate")
    assert (data.graph.num_edges(), data.edge_weight) == (156, None)
    assert data.class_names == ("Mr. Hi", "Officer")
    assert data.features.is_sparse
    assert data.features.to_dense()[11].nonzero().tolist() == [[0]]


def test_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'cora'"):
        load("corra")
