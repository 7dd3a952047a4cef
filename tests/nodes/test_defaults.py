"""Training on users' tables with no settings given."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, fit, load
from disen_dgl.fitting.planning import resolve
from disen_dgl.training import loop
from disen_dgl.training.settings.groups import Settings


def test_test_labels_change_no_model(sample):
    edges, people = (pd.read_csv(path, dtype=str) for path in sample)
    people["split"] = np.resize(["train", "train", "valid", "test"], len(people))
    results = []
    for test_labels in (people.team, "another", "design;sales", None):
        table = people.assign(team=people.team.mask(people.split == "test", test_labels))
        data = load(edges, nodes=table, label="team")
        results.append(fit(data, epochs=10))
        found, first = (
            each.model.predict(edges, nodes=people, probabilities=True)
            for each in (results[-1], results[0])
        )
        assert found.equals(first)
    assert [result.test for result in results[1:]] == [0, 0, None]
    assert results[1].recall == {"another": 0}


@pytest.mark.parametrize(
    "small", [{"model": "disengcn", "channel_width": 8}, {"layers": 1}], ids=str
)
def test_finds_a_class_of_two_percent(small):
    random, count = np.random.default_rng(0), 3000
    rare = np.arange(count) < 60
    nodes = pd.DataFrame(random.normal(size=(count, 4)) + 1.3 * rare[:, None])
    nodes["label"] = np.where(rare, "rare", "usual")
    edges = pd.DataFrame(random.integers(count, size=(4 * count, 2)))
    result = fit(load(edges, nodes=nodes), **small)
    assert result.baseline == pytest.approx(0.98, abs=0.005)
    assert result.recall["rare"] >= 0.5
    assert result.recall["usual"] > 0.9


def test_two_labelled_nodes_are_enough(write):
    data = load(write("e", "1 2\n2 3\n"), nodes=write("n", "id,label\n1,a\n2,\n3,b\n"))
    result = fit(data, epochs=20)
    assert (result.valid, result.test) == (None, None)
    assert list(result.model.predict(data).index) == ["1", "2", "3"]


def test_metric_steers_early_stopping(sample):
    data = load(sample[0], nodes=sample[1], label="team")
    result = fit(data, metric="ROC-AUC", epochs=20, blend=False)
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


def test_default_counts_neighbours():
    """The label is whether exactly two neighbours are marked, which no smoothing can tell."""
    random, count = np.random.default_rng(0), 900
    marked, ring = random.random(count) < 0.4, np.arange(count)
    ends = pd.DataFrame(
        {"source": np.tile(ring, 2), "target": np.append(ring + 1, ring + 2) % count}
    )
    two = sum(np.roll(marked, shift).astype(int) for shift in (-2, -1, 1, 2)) == 2
    result = fit(load(ends, nodes=pd.DataFrame({"marked": marked, "label": two})), layers=2)
    assert result.settings.model == "residual"
    assert result.test > 0.98 > 0.7 > result.baseline


@pytest.mark.parametrize(
    ("scores", "losses", "to_beat", "epochs"),
    [
        ([5] + [1] * 19, [1] * 20, 0, 4),  # three epochs without any gain
        ([5] + [1] * 19, [*range(9, 0, -1)] + [1] * 11, 0, 12),  # the loss falls until the ninth
        (range(20), [1] * 20, 19, 20),  # at this pace it draws level
        (range(20), [1] * 20, 19.5, 6),  # and here it cannot
    ],
)
def test_stopping_on_both(scores, losses, to_beat, epochs):
    validations, weight = iter(zip(scores, losses, strict=True)), torch.nn.Linear(1, 1)
    weight.parameter_groups, progress = lambda _: [{"params": [weight.bias]}], loop.Progress()
    objective = SimpleNamespace(
        batches=lambda seed, epoch: [None],
        loss=lambda network, batch, average: network.bias.sum(),
        validate=lambda network: next(validations),
        trains_all_weights=True,
    )
    settings = Settings(stop_on="both", epochs=20, patience=3)
    loop.train(weight, objective, settings, progress, lambda epoch: None, to_beat=to_beat)
    assert len(progress.history) == epochs


def test_a_setting_never_changes_the_network(people, caplog):
    assert {each.model for each in resolve(people, None, {"iterations": 3}).candidates} == {
        "residual"
    }
    assert "the model residual ignores the setting iterations" in caplog.text


@pytest.mark.parametrize(
    ("given", "balance"),
    [({}, 0), ({"metric": "auto"}, 0), ({"metric": "accuracy"}, 0), ({"metric": "macro_f1"}, 0.5)],
)
def test_many_classes_are_weighed_only_if_accuracy_is_not_the_metric(given, balance):
    labels = np.append(np.arange(600) % 6, [6] * 10)
    edges = pd.DataFrame({"source": range(609), "target": range(1, 610)})
    data = load(edges, nodes=pd.DataFrame({"id": range(610), "label": labels}), label="label")
    assert {each.class_balance for each in resolve(data, None, given).candidates} == {balance}
