"""An edge table's columns: as features of pairs, of edges, and of the nodes at their ends."""

import numpy as np
import pandas as pd
import pytest
from graphs import signed_tables

from disen_dgl import InputError, load
from disen_dgl.data import cache
from disen_dgl.data.edge_inputs import edge_input_widths, edge_inputs
from disen_dgl.data.prepare.snapshots import as_of
from disen_dgl.models.reading import read_for_model

PAYMENTS = pd.DataFrame(
    [
        ("a", "b", -30, "card"),
        ("a", "b", 10, "cash"),
        ("a", "b", 50, "cash"),
        ("b", "c", 20, "card"),
        ("c", "a", 5, "cash"),
    ],
    columns=["source", "target", "amount", "kind"],
)


def by_edge(data):
    inputs = edge_inputs(data)
    ends = (data.ids[each] for each in inputs.graph.adjacency.ends())
    return list(zip(map("".join, zip(*ends, strict=True)), inputs.features.to_dense(), strict=True))


def scaled(data, amounts):
    column = data.schema.edges.columns[0]
    return np.arcsinh((np.array(amounts) - column.centre) / column.spread)


def test_repeated_rows_are_summarised():
    data = load(PAYMENTS)
    rows, amounts = dict(by_edge(data)), scaled(data, [-30, 10, 50])
    expected = [amounts.mean(), 1 / 3, 2 / 3, amounts[0], amounts[2], np.log(3)]
    assert rows["ab"].tolist() == rows["ba"].tolist() == pytest.approx(expected, abs=1e-6)
    (one,) = scaled(data, [20])
    assert rows["cb"].tolist() == pytest.approx([one, 1, 0, one, one, 0], abs=1e-6)
    assert "edge columns: numbers, scaled: 'amount'; categories: 'kind'" in " ".join(data.notes)


def test_a_directed_edge_comes_back_in_columns_of_its_own():
    data = load(PAYMENTS[2:], directed=True, ignore="kind")
    rows, (amount,) = dict(by_edge(data)), scaled(data, [20])
    assert rows["bc"].tolist() == pytest.approx([amount, 1, 0, 0], abs=1e-6)
    assert rows["cb"].tolist() == pytest.approx([0, 0, amount, 1], abs=1e-6)
    assert data.num_edges == 3


@pytest.mark.parametrize("directed", [False, True])
def test_summaries_equal_those_of_each_nodes_rows(directed):
    edges = signed_tables(40)[0].query("source < target").drop_duplicates(["source", "target"])
    data = load(edges, directed=directed)
    inputs, edges = edge_inputs(data), edges.assign(value=scaled(data, edges.rating))
    widths = (inputs.features.shape[1], inputs.summaries.shape[1])
    assert widths == edge_input_widths(data.schema)
    for node, found in zip(data.ids.astype(int), inputs.summaries.to_dense(), strict=True):
        incoming, outgoing = edges.target == node, edges.source == node
        expected = []
        for rows in (incoming, outgoing) if directed else (incoming | outgoing,):
            own = edges.value[rows]
            expected += [np.log1p(len(own))] if directed else []
            expected += [own.mean(), own.std(ddof=0), own.min(), own.max()]
        assert found.tolist() == pytest.approx(np.nan_to_num(expected), abs=1e-5)


def test_neither_the_order_of_rows_nor_of_ends_matters():
    edges = signed_tables(50)[0].query("source < target")
    turned = edges.rename(columns={"source": "target", "target": "source"})[::-1]
    first, second = (edge_inputs(load(each)).features.to_dense() for each in (edges, turned))
    assert first.numpy() == pytest.approx(second.numpy(), abs=1e-6)


def test_ignored_columns_and_a_few_repeats_give_no_features():
    edges = signed_tables(200)[0]
    assert load(edges, ignore="rating").schema.edges.width == 0
    assert load(pd.concat([edges, edges[::2]]), ignore="rating").schema.edges.repeats


def test_seconds_since_1970_are_a_time_and_no_serial_number():
    edges = signed_tables(50)[0].assign(time=lambda own: 1_600_000_000 + 977 * own.index)
    assert [each.kind for each in load(edges).schema.edges.columns] == ["number"] * 2


def test_a_model_reads_other_rows_by_its_own_scale_and_needs_its_columns():
    trained = load(PAYMENTS)
    schema, more = trained.schema, PAYMENTS.assign(amount=PAYMENTS.amount * 2)
    for graph in (more, load(more)):
        found = dict(by_edge(read_for_model(schema, graph)))["bc"][0]
        assert found == pytest.approx(scaled(trained, [40])[0], abs=1e-6)
    with pytest.raises(InputError, match=r"needs the edge column\(s\) 'amount'"):
        read_for_model(schema, PAYMENTS.drop(columns="amount"))


def test_rows_after_the_cut_reach_neither_scale_nor_features():
    edges, nodes = signed_tables(100)
    edges["day"], nodes["day"] = np.arange(len(edges)) % 100, nodes.id

    def for_training(later_rating):
        later = pd.concat([edges, edges.assign(day=90, rating=later_rating)])
        data = load(later, nodes=nodes, label="team", split_by="day")
        inputs = edge_inputs(as_of(data, data.train_nodes.numpy()))
        return inputs.features.to_dense().tolist(), inputs.summaries.to_dense().tolist()

    assert for_training(-1000) == for_training(7)


def test_the_cache_keeps_the_columns(tmp_path, monkeypatch):
    PAYMENTS.to_csv(tmp_path / "payments.csv", index=False)
    expected = edge_inputs(load(tmp_path / "payments.csv")).features
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    for _ in range(2):
        assert edge_inputs(load(tmp_path / "payments.csv")).features.equal(expected)


def test_a_malformed_column_is_reported_and_left_out():
    edges = signed_tables(50)[0].astype({"rating": object})
    edges.loc[3, "rating"] = "ten"
    data = load(edges)
    assert not data.schema.edges.columns
    assert any("'ten' in column 'rating'" in each and "not used" in each for each in data.notes)


def test_a_typed_graph_takes_features_by_type():
    edges = pd.DataFrame({"user_id": [1, 1, 2, 2], "film_id": [1, 2, 2, 3]})
    films, users = np.array([[1.0], [2.0], [6.0]]), pd.DataFrame({"user_id": [2, 1], "age": [9, 5]})

    def of_type(name, **reading):
        found = load(edges, **reading).heterograph().nodes[name].data["feat"]
        return found[:, -1].argsort().tolist()

    assert of_type("film", features=films) == [0, 1, 2]
    assert of_type("film", features={3: [0.5], 1: [2.5], 2: [1.5]}) == [2, 1, 0]
    assert of_type("film", features={"film:2": [-0.5], "film:3": [1.5]}) == [1, 0, 2]
    assert of_type("user", features=films[:2], nodes=users) == [1, 0]
    with pytest.raises(InputError, match="TYPE:ID"):
        load(edges, features={1: [0.5]})
