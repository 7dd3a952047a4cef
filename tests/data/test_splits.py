from dataclasses import replace

import numpy as np
import pytest
import torch

from disen_dgl import InputError, load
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
