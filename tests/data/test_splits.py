from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from graphs import labels

from disen_dgl import InputError, load
from disen_dgl.data.prepare.folds import folds
from disen_dgl.data.prepare.splits import random_split


def test_split_is_stratified_complete_and_trains_on_a_class_of_one():
    labels = np.repeat([0, 1, 2], [100, 10, 1])
    split = random_split(labels, 0.6)
    counts = [np.bincount(labels[part], minlength=3).tolist() for part in split]
    assert counts == [[60, 6, 1], [20, 2, 0], [20, 2, 0]]
    assert sorted(np.concatenate(split)) == list(range(111))


def test_overlapping_split_is_refused():
    data = load("karate")
    with pytest.raises(InputError, match="must not overlap"):
        replace(data, test_nodes=data.train_nodes[:2])


def test_unlabelled_node_in_a_split_is_refused():
    data = load("karate")
    with pytest.raises(InputError, match=r"Node 3 .* has no label"):
        replace(data, labels=data.labels.index_fill(0, torch.tensor([3]), -1))


def chain(options, **columns):
    """A path of 100 nodes, in two classes of 80 and 20."""
    edges = pd.DataFrame({"source": range(99), "target": range(1, 100)})
    nodes = pd.DataFrame({"id": range(100), "label": list("xxxxy") * 20, **columns})
    return load(edges, nodes=nodes, **options)


def parts(data):
    return [part.tolist() for part in (data.train_nodes, data.valid_nodes, data.test_nodes)]


@pytest.mark.parametrize("shares", ["70,10,20", (0.7, 0.1, 0.2), "70%, 10%, 20%"])
def test_shares_hold(shares):
    sizes = [len(part) for part in parts(chain({"shares": shares}))]
    assert sizes == pytest.approx([70, 10, 20], abs=5)
    assert parts(chain({"shares": "60,20,20"})) == parts(chain({}))


@pytest.mark.parametrize("way", [{}, {"shares": "50,10,40"}, {"folds": 4, "fold": 2}, "given"])
def test_a_node_keeps_its_part_as_labels_and_nodes_are_added(way):
    def split_of(count, labelled):
        nodes = pd.DataFrame({"id": range(count), "label": np.resize(list("xxyz"), count)})
        nodes["label"] = nodes.label.where(nodes.index % 10 < labelled)
        if way == "given":
            nodes["split"] = np.resize(["train", "train", "test"], count)
        data = load(None, nodes=nodes, **({} if way == "given" else way))
        return {(id, n) for n, part in enumerate(parts(data)) for id in data.ids[part]}

    assert split_of(700, 5) < split_of(700, 6) < split_of(1500, 10)


def test_each_class_trains_and_no_fold_is_empty():
    for first in range(0, 200, 10):
        nodes = pd.DataFrame({"id": range(first, first + 10), "label": list("xxxxxxxxxy")})
        data = load(None, nodes=nodes)
        assert data.labels[data.train_nodes].unique().tolist() == [0, 1]
        assert all(len(each.test_nodes) for each in folds(data, 10))


def test_folds_test_each_node_once():
    data = chain({})
    turns = folds(data, 5)
    assert sorted(node for each in turns for node in parts(each)[2]) == list(range(100))
    for each in turns:
        assert [len(part) for part in parts(each)] == pytest.approx([60, 20, 20], abs=12)
        assert (len(set().union(*parts(each))), labels(each)) == (100, labels(data))
    assert parts(chain({"folds": 5, "fold": 3})) == parts(turns[3])


@pytest.mark.parametrize(
    "times", [np.arange(100)[::-1] // 10, pd.date_range("2020-01-01", periods=10).repeat(10)[::-1]]
)
def test_split_by_time_keeps_one_time_together(times):
    data = chain({"split_by": "when", "shares": "72,17,11"}, when=times)
    assert parts(data) == [list(range(30, 100)), list(range(10, 30)), list(range(10))]
    assert data.adjacency_features


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": "70,20"}, "add up to 1 or 100"),
        ({"shares": "70,20,20"}, "add up to 1 or 100"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 3, "fold": 3}, "from 0 to 2"),
        ({"folds": 101}, "too few"),
        ({"fold": 1}, "pass --folds 5"),
        ({"folds": 3, "shares": "60,20,20"}, "not both"),
        ({"split_by": "when"}, "3 different times"),
    ],
)
def test_split_that_cannot_be_made(options, message):
    with pytest.raises(InputError, match=message):
        chain(options, when=[1, 2] * 50)
