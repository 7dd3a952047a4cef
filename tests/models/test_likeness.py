"""A graph on which the answers would be wrong is refused, and another graph is not."""

import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, fit, load

QUICK = {"recipe": "gcn", "epochs": 10}


@pytest.fixture(scope="module")
def tables(sample):
    edges, people = (
        pd.read_csv(each, dtype={"id": str, "source": str, "target": str}) for each in sample
    )
    return edges, people.assign(remote=people.office == "east", manager=(people.years > 4) * 1)


def trained(edges, people):
    return fit(load(edges, nodes=people, label="team"), **QUICK).model


@pytest.fixture(scope="module")
def model(tables):
    return trained(*tables)


@pytest.mark.parametrize("columns", [slice(None), ["id", "team"]])
@pytest.mark.parametrize("all_rows", [False, True])
def test_new_rows_and_their_edges_alone_are_refused(tables, columns, all_rows):
    edges, people = tables[0], tables[1].loc[:, columns]
    new = edges.source.isin(people.id[250:]) | edges.target.isin(people.id[250:])
    model = trained(edges[~new], people[:250])
    piece = {"nodes": people if all_rows else people[250:], "id": "id"}
    with pytest.raises(InputError, match=r"piece of the graph.*whole graph.*--only.*--as-is"):
        model.predict(edges[new], **piece)
    assert len(model.predict(edges, nodes=people, only=people.id[250:])) == 50
    assert len(model.predict(edges[new], as_is=True, **piece)) > 50


def test_neighbours_without_rows_are_refused(model, tables):
    with pytest.raises(InputError, match="Give every node's row"):
        model.predict(tables[0], nodes=tables[1][:50], id="id")


@pytest.mark.parametrize("prefix", ["", "other"])
def test_a_whole_other_graph_works(model, tables, prefix):
    random, people = np.random.default_rng(0), tables[1][:120]
    people = people.assign(id=prefix + people.id)
    edges = pd.DataFrame(random.choice(people.id, (450, 2)), columns=["source", "target"])
    assert len(model.predict(edges, nodes=people)) == 120


@pytest.mark.parametrize("factor", [100, 0.01])
def test_a_column_in_another_unit_is_refused_unless_confirmed(
    model, tables, factor, disen, tmp_path
):
    model.save(tmp_path / "model")
    tables[0].to_csv(tmp_path / "edges.csv", index=False)
    tables[1].assign(years=tables[1].years * factor).to_csv(tmp_path / "people.csv", index=False)
    graph = (tmp_path / "model", tmp_path / "edges.csv", "--nodes", tmp_path / "people.csv")
    for command in ("predict", "embed", "evaluate"):
        assert "usual size of column 'years'" in disen(command, *graph).stderr
        assert disen(command, *graph, "--as-is").returncode == 0


def test_an_array_or_weights_in_another_unit_are_refused(tables):
    edges, people = tables[0].assign(weight=2), tables[1][["id", "team"]]
    array = np.random.default_rng(0).normal(3, size=(300, 4))
    model = fit(load(edges, nodes=people, features=array, label="team"), **QUICK).model
    with pytest.raises(InputError, match="the array of features is 300, and in training it was 3"):
        model.predict(edges, nodes=people, features=100 * array)
    with pytest.raises(InputError, match="weights is 200, and in training it was 2"):
        model.predict(edges.assign(weight=200), nodes=people, features=array)


def test_categories_that_are_all_spelled_otherwise_are_refused(model, tables):
    with pytest.raises(InputError, match="column 'office' has values that the model knows for 0%"):
        model.predict(tables[0], nodes=tables[1].assign(office=tables[1].office.str[0]))


@pytest.mark.parametrize("words", [(0, 1), ("no", "yes"), ("N", "Y"), (False, True), (0.0, 1.0)])
def test_yes_and_no_may_be_spelled_otherwise(model, tables, words):
    edges, people = tables
    spelled = {name: np.array(words)[people[name] * 1] for name in ("remote", "manager")}
    expected = model.predict(edges, nodes=people)
    pd.testing.assert_frame_equal(model.predict(edges, nodes=people.assign(**spelled)), expected)


@pytest.mark.parametrize("task", [{"label": "team"}, {"task": "links"}])
@pytest.mark.parametrize("spell", [lambda ids: ids.str.lstrip("0"), lambda ids: "p" + ids])
def test_training_nodes_under_other_ids_are_not_scored(tables, spell, task):
    edges, people = tables
    other = edges.assign(source=spell(edges.source), target=spell(edges.target))
    graphs = [(edges, people), (other, people.assign(id=spell(people.id)))]
    for (first, rows), (second, other_rows) in (graphs, graphs[::-1]):
        model = fit(load(first, nodes=rows, **task), epochs=1).model
        with pytest.raises(InputError, match=r"spelled otherwise|with other ids"):
            model.evaluate(second, nodes=other_rows)
