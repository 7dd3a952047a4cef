import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

from disen_dgl import InputError, fit, load, load_model


@pytest.fixture(scope="module")
def frames(sample):
    return [pd.read_csv(path, dtype=str) for path in sample]


@pytest.fixture(scope="module")
def result(people):
    return fit(people, recipe="gcn", epochs=40)


def test_figures_are_those_of_the_predictions(result, people, frames):
    found = result.model.evaluate(frames[0], nodes=frames[1])
    assert (found.valid, found.test) == (result.valid, result.test)
    assert found.scores["test"] == result.scores
    test = result.model.predict(people).iloc[people.test_nodes]
    true = frames[1].set_index("id").team[test.index].set_axis(test.index)
    assert found.nodes.loc[test.index, "correct"].tolist() == (true == test.label).tolist()
    precision, recall, _, sizes = precision_recall_fscore_support(true, test.label, zero_division=0)
    classes = found.details["classes"].fillna(0)
    np.testing.assert_allclose(classes, np.column_stack([sizes, precision, recall]), 1e-6)
    assert np.array_equal(found.details["confusion"], confusion_matrix(true, test.label))

    calibration, by_degree = found.details["calibration"], found.details["by_degree"]
    assert calibration.mean_confidence.is_monotonic_increasing
    assert np.average(calibration.share_right, weights=calibration.predictions) == found.test
    low, high = map(int, by_degree.index[0].split(" to "))
    degrees = people.graph.in_degrees(people.test_nodes).numpy()
    fewest = (true == test.label)[(low <= degrees) & (degrees <= high)]
    assert by_degree.iloc[0].tolist() == pytest.approx([len(fewest), fewest.mean()])


def test_split_of_training_is_kept_when_labels_come_and_go(frames, tmp_path):
    edges, people = frames
    data = load(edges, nodes=people.assign(team=people.team.mask(people.index < 50)), label="team")
    fit(data, recipe="gcn", epochs=2).model.save(tmp_path)
    later = people.assign(team=people.team.mask(people.index > 280).mask(people.index == 0, "art"))
    found = load_model(tmp_path).evaluate(edges, nodes=later.iloc[::-1])
    splits = found.nodes.split.groupby(found.nodes.split).groups
    assert list(splits["train"]) == [
        id for id in data.ids[data.train_nodes.numpy()] if int(id) <= 281
    ]
    assert set(splits["new"]) == set(people.id[:50][people.team[:50].notna()])
    assert (found.judged, found.details["classes"].recall["art"]) == (("test", "new"), 0)


def test_given_split_counts_for_nodes_that_the_model_has_not_seen(result, frames):
    part = np.resize(["train", "valid", "test"], 300)
    found = result.model.evaluate(frames[0], nodes=frames[1].assign(part=part), split="part")
    own = result.model.evaluate(frames[0], nodes=frames[1]).nodes.split
    expected = own.where(own != "test", pd.Series(part, frames[1].id)[own.index])
    assert found.nodes.split.to_dict() == expected.to_dict()


@pytest.mark.parametrize("asked", [{"shares": "30,20,50"}, {"folds": 4, "fold": 1}])
def test_no_other_split_makes_a_test_node_of_a_training_node(result, frames, asked):
    own = result.model.evaluate(frames[0], nodes=frames[1]).nodes.split
    found = result.model.evaluate(frames[0], nodes=frames[1], **asked).nodes.split
    assert set(own[found.isin(["test", "new"])]) == {"test"}


def test_several_labels(frames):
    edges, people = frames
    people = people.assign(team=people.team + ";" + people.office)
    result = fit(load(edges, nodes=people, label="team"), recipe="gcn", epochs=30)
    found = result.model.evaluate(edges, nodes=people)
    counts = found.details["confusion"].sum()
    f1 = 2 * counts.found / (2 * counts.found + counts.missed + counts.wrongly_given)
    assert (found.test, f1) == pytest.approx((result.test, result.test))
    tested = found.nodes[found.nodes.split == "test"]
    given = result.model.predict(edges, nodes=people).label[tested.index]
    pairs = [({*a.split(";")}, {*b.split(";")}) for a, b in zip(tested.true, given, strict=True)]
    earned = 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
    assert result.test == pytest.approx(earned)
    assert set(found.nodes.true.iloc[5].split(";")) == set(people.team[5].split(";"))


def test_columns_that_training_ignored_are_not_read(frames):
    edges, people = frames
    people = people.assign(
        odd=[*range(299), "many"], a=people.team == "sales", b=people.office == "east"
    )
    data = load(edges, nodes=people, label=["a", "b"], ignore=["odd", "team"])
    result = fit(data, recipe="gcn", epochs=5)
    assert result.model.evaluate(edges, nodes=people).test == result.test


def test_typed_graph(library):
    result = fit(load(library[0], nodes=library[1]), recipe="gcn", epochs=5)
    found = result.model.evaluate(library[0], nodes=library[1])
    assert (found.test, set(found.nodes.type)) == (result.test, {"paper"})


def test_model_of_an_earlier_release_says_that_it_has_no_split(sample, people):
    model = load_model(Path(__file__).parents[1] / "models/format_1/columns")
    found = model.evaluate(sample[0], nodes=sample[1])
    assert "did not keep its split" in found.nodes.attrs["notes"][-1]
    assert found.test == pytest.approx(model.scores["test"]["accuracy"])


def test_mistakes(result, frames):
    edges, people = frames
    with pytest.raises(InputError, match="'team'"):
        result.model.evaluate(edges, nodes=people.drop(columns="team"))
    with pytest.raises(InputError, match=r"but the model's are.*--label"):
        result.model.evaluate(edges, nodes=people, label="office")


def test_command(disen, result, sample, tmp_path):
    result.model.save(tmp_path / "m")
    command = ("evaluate", tmp_path / "m", sample[0], "--nodes", sample[1])
    report = json.loads(disen(*command, "--json", "-o", tmp_path / "each.csv").stdout)
    each = pd.read_csv(tmp_path / "each.csv")
    assert list(each) == ["id", "split", "true", "label", "confidence", "correct"]
    for name, own in each.groupby("split"):
        assert (report[name], report["nodes"][name]) == (own.correct.mean(), len(own))
        macro = f1_score(own.true, own.label, average="macro")
        assert report["scores"][name]["macro_f1"] == pytest.approx(macro)
    assert f"{result.test:.4f}" in disen(*command).stdout
