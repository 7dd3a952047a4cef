import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from networks import OWN_NETWORKS

from disen_dgl import InputError, fit, load, load_model
from disen_dgl.models.reading import read_for_model
from disen_dgl.storage import model_files as saving

STORED = Path(__file__).with_name("format_1")


@pytest.fixture(scope="module")
def data(sample):
    return load(sample[0], nodes=sample[1], label="team")


@pytest.fixture(scope="module")
def model(data):
    return fit(data, epochs=15, model="disengcn").model


@pytest.fixture
def frames(sample):
    return [pd.read_csv(path, dtype=str) for path in sample]


@pytest.mark.parametrize("kind", OWN_NETWORKS)
def test_saved_model_gives_the_same_bits(data, sample, tmp_path, kind):
    model = fit(data, model=kind, epochs=3).model
    model.save(tmp_path / "model")
    opened = load_model(tmp_path / "model")
    expected = model.predict(data, probabilities=True)
    assert opened.predict(sample[0], nodes=sample[1], probabilities=True).equals(expected)
    assert opened.embed(data).equals(model.embed(data))
    assert (opened.settings, opened.scores) == (model.settings, model.scores)


@pytest.mark.parametrize("name", ["columns", "adjacency"])
def test_format_1_opens_for_good(sample, name):
    """The stored files must never change."""
    expected = pd.read_csv(STORED / f"{name}.csv", dtype={"id": str}, index_col="id")
    found = load_model(STORED / name).predict(sample[0], nodes=sample[1], only=expected.index)
    assert found.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-5)


def test_format_2_opens_for_good(library):
    """The stored files must never change."""
    folder = STORED.with_name("format_2")
    expected = pd.read_csv(folder / "typed.csv")
    found = load_model(folder / "typed").predict(library[0], nodes=library[1]).head(len(expected))
    assert found.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-5)


def test_format_3_opens_for_good(sample):
    """The stored files must never change. They also pin the hashes of the split's ids."""
    folder = STORED.with_name("format_3")
    expected = pd.read_csv(folder / "values.csv", dtype={"id": str}, index_col="id")
    found = load_model(folder / "values").evaluate(sample[0], nodes=sample[1]).nodes.head(12)
    assert found.split.tolist() == expected.split.tolist()
    np.testing.assert_allclose(found[["value", "low", "high"]], expected.iloc[:, 1:], atol=1e-3)


def test_format_3_keeps_its_links_and_hints(sample, tmp_path):
    folder = STORED.with_name("format_3")
    expected, edges = pd.read_csv(folder / "links.csv"), pd.read_csv(sample[0])
    load_model(folder / "links").save(tmp_path)
    for model in map(load_model, (folder / "links", tmp_path)):
        found = model.links(edges, top=8)
        assert found.reason.tolist() == expected.reason.tolist()
        np.testing.assert_allclose(found.score, expected.score, rtol=1e-3)
        grown = pd.concat([edges, pd.DataFrame([[1, 2]], columns=edges.columns[:2])]).fillna(1)
        assert (model.evaluate(grown).nodes.split == "new").sum() == 1


def test_format_4_opens_for_good(sample):
    """The stored files must never change."""
    folder = STORED.with_name("format_4")
    expected = pd.read_csv(folder / "values.csv", dtype={"id": str}, index_col="id")
    found = load_model(folder / "values").evaluate(sample[0], nodes=sample[1]).nodes.head(12)
    assert found.split.tolist() == expected.split.tolist()
    np.testing.assert_allclose(found[["value", "low", "high"]], expected.iloc[:, 1:], atol=1e-3)


def test_a_model_of_whole_tables_opens_for_good():
    """It reads text, edge columns, both directions and labels. The files must never change."""
    folder = STORED.with_name("format_4")
    found = load_model(folder / "tables").predict(folder / "edges.csv", nodes=folder / "nodes.csv")
    expected = pd.read_csv(folder / "tables.csv")
    assert found.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-4)


def test_format_5_opens_for_good():
    """It is a blend, with trees and a perceptron. The files must never change."""
    folder = STORED.with_name("format_5")
    model, expected = load_model(folder / "blend"), pd.read_csv(folder / "blend.csv")
    assert {"trees", "perceptron"} < model.blend.keys()
    found = model.predict(folder / "edges.csv", nodes=folder / "nodes.csv", as_is=True)
    assert found.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=2e-3)


def test_a_model_without_a_split_is_scored_on_that_of_its_release(sample):
    found = load_model(STORED / "columns").evaluate(sample[0], nodes=sample[1])
    assert found.valid == pytest.approx(load_model(STORED / "columns").scores["valid"])


def test_predictions_are_the_networks(model, data):
    p = model(data.graph, data.features).softmax(1).detach()
    found = model.predict(data, probabilities=True)
    assert list(found.index) == list(data.ids)
    assert found.label.tolist() == [data.class_names[place] for place in p.argmax(1)]
    np.testing.assert_array_equal(found.iloc[:, 1:], torch.cat([p.amax(1, True), p], 1))
    channels = model.embed(data).filter(regex="^c1_")
    np.testing.assert_allclose(np.linalg.norm(channels, axis=1), 1, atol=1e-5)


def test_chosen_nodes_come_in_order():
    model = fit(load("karate"), epochs=3).model
    chosen, everyone = model.predict("karate", only=[2, 0, 2]), model.predict("karate")
    # torch may round the last bit differently for another number of rows.
    pd.testing.assert_frame_equal(chosen, everyone.iloc[[2, 0, 2]], rtol=1e-6)
    with pytest.raises(InputError, match="no node '34'"):
        model.predict("karate", only=[2, 34])


def test_new_graph_is_encoded_by_the_saved_rules(model, data, frames):
    edges, people = frames
    extra = {"id": "new", "office": "Moon", "main_tool": "abacus", "years": "1e6"}
    grown = pd.concat([pd.DataFrame([extra]), people.drop(columns="team")]).iloc[:, ::-1]
    grown = grown.rename(columns=str.upper)
    for found in (model.predict(edges, nodes=grown), model.predict(load(edges, nodes=grown))):
        pd.testing.assert_frame_equal(found.drop("new"), model.predict(data), atol=1e-6)
        assert "'Moon'" in " ".join(found.attrs["notes"])
    with pytest.raises(InputError, match=r"needs the node column.*'years'"):
        model.predict(edges, nodes=people.drop(columns="years"))


def test_new_node_is_described_by_its_links_to_known_nodes(frames):
    edges, people = frames
    model = fit(load(edges, nodes=people[["id", "team"]], label="team")).model
    sales = people.id[people.team == "sales"][:8]
    links = pd.DataFrame({"source": "0000", "target": [*sales, "other new"]})
    assert model.predict(pd.concat([links, edges])).label["0000"] == "sales"
    with pytest.raises(InputError, match="has none of those"):
        model.predict("karate")


def test_feature_ids_are_matched_by_name(write):
    edges, nodes = write("e", "a b\nb c\n"), write("n", "a x\nb y\nc x\n")
    words = write("1.json", '{"a": [5, 7], "b": [7], "c": [9]}')
    more = write("2.json", '{"c": [9, 1], "b": [7], "a": [6, 7, 5]}')
    model = fit(load(edges, nodes=nodes, features=words), epochs=3).model
    assert model.predict(edges, features=more).equals(model.predict(edges, features=words))


def test_weights_are_scaled_by_the_saved_rule(frames):
    edges, people = frames
    model = fit(load(edges.assign(w=4), nodes=people, label="team", weight="w"), epochs=1).model
    heavier = read_for_model(model.description.schema, edges.assign(w=12), nodes=people)
    assert heavier.edge_weight.unique().tolist() == [2]


def test_several_labels_are_joined(frames):
    edges, people = frames
    people["team"] = people.office + ";all"
    model = fit(load(edges, nodes=people, label="team"), epochs=40).model
    found = model.predict(edges, nodes=people).label
    assert (found.to_numpy() == ("all;" + people.office).to_numpy()).mean() > 0.95


def test_overwrites_only_when_asked_and_only_its_own_files(model, data, tmp_path, monkeypatch):
    model.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    other = fit(data, epochs=1).model
    with pytest.raises(InputError, match="--overwrite"):
        other.save(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(saving, "_digest", lambda _: 1 / 0)  # a failure between the two files
        with pytest.raises(ZeroDivisionError):
            other.save(tmp_path, overwrite=True)
    assert load_model(tmp_path).scores == model.scores
    other.save(tmp_path, overwrite=True)
    assert load_model(tmp_path).scores == other.scores
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors", ".txt"]


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*.json", lambda data: data[:200], "Cannot read .*model.json"),
        ("*.json", lambda data: data.replace(b'"format": ', b'"format": 9'), "Upgrade"),
        ("*.json", lambda data: data.replace(b"design", b"resign"), "changed after"),
        ("*.safetensors", lambda data: data[:-1] + b"!", "checksum"),
    ],
)
def test_damaged_or_newer_model(model, tmp_path, pattern, damage, message):
    model.save(tmp_path)
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_reformatted_json_still_opens(model, tmp_path):
    model.save(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=8), newline="\r\n")
    assert load_model(tmp_path).class_names == model.class_names
