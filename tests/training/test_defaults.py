"""Training on users' tables with no settings given."""

import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, fit, load


def test_test_labels_change_no_prediction(sample):
    edges, people = (pd.read_csv(path, dtype=str) for path in sample)
    people["split"] = np.resize(["train", "train", "valid", "test"], len(people))
    results = []
    for test_labels in (people.team, "another", "design;sales", None):
        table = people.assign(team=people.team.mask(people.split == "test", test_labels))
        data = load(edges, nodes=table, label="team")
        results.append(fit(data, epochs=10))
        found = results[-1].model.predict(data, probabilities=True)
        assert found.equals(results[0].model.predict(edges, nodes=people, probabilities=True))
    assert [result.test for result in results[1:]] == [0, 0, None]
    assert results[1].recall == {"another": 0}


def test_finds_a_class_of_two_percent():
    random, count = np.random.default_rng(0), 3000
    rare = np.arange(count) < 60
    nodes = pd.DataFrame(random.normal(size=(count, 4)) + 1.3 * rare[:, None])
    nodes["label"] = np.where(rare, "rare", "usual")
    edges = pd.DataFrame(random.integers(count, size=(4 * count, 2)))
    result = fit(load(edges, nodes=nodes), model="disengcn", channel_width=8)  # narrow, for speed
    assert result.baseline == 0.98
    assert result.recall["rare"] >= 0.5
    assert result.recall["usual"] > 0.9


def test_two_labelled_nodes_are_enough(write):
    data = load(write("e", "1 2\n2 3\n"), nodes=write("n", "id,label\n1,a\n2,\n3,b\n"))
    result = fit(data, epochs=20)
    assert (result.valid, result.test) == (None, None)
    assert list(result.model.predict(data).index) == ["1", "2", "3"]


def test_metric_steers_early_stopping(sample):
    result = fit(load(sample[0], nodes=sample[1], label="team"), metric="ROC-AUC", epochs=20)
    assert (result.metric, result.baseline) == ("roc_auc", 0.5)
    assert result.valid == max(epoch.valid_score for epoch in result.history) > 0.8


def test_without_labels_the_columns_are_listed(sample):
    with pytest.raises(InputError, match=r"no labels.*--label.*'team'"):
        fit(load(sample[0], nodes=sample[1]))


@pytest.mark.parametrize(("neighbours_alike", "signal"), [(False, 2.0), (True, 0.1)])
def test_validation_chooses_the_skip_path(neighbours_alike, signal):
    random, count = np.random.default_rng(0), 400
    classes = np.arange(count) % 2
    nodes = pd.DataFrame(random.normal(size=(count, 20)) + signal * classes[:, None])
    ends = random.integers(count, size=(8 * count, 2))
    ends = ends[ends.sum(axis=1) % 2 == 0] if neighbours_alike else ends
    result = fit(load(pd.DataFrame(ends), nodes=nodes.assign(label=classes)), model="disengcn")
    assert result.settings.skip != neighbours_alike
    assert result.test > 0.85
