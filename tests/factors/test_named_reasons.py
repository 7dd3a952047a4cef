"""Reasons named after columns or by example, as a user meets them."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, compare, factors, fit, load, load_model, tune
from disen_dgl.cli.saved_model import model_for
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.factors.named.examples import ExampleEdges
from disen_dgl.factors.named.folds import TEST, UNUSED

NODES = 400


@pytest.fixture(scope="module")
def world():
    """People who link within their dorm or their year. The other columns play no part."""
    random = np.random.default_rng(0)
    people = pd.DataFrame({"id": [f"n{each:03}" for each in range(NODES)]})
    for name, size in (("dorm", 10), ("year", 6), ("noise", 8)):
        people[name] = name + pd.Series(random.integers(size, size=NODES)).astype(str)
    people["status"] = np.where(random.random(NODES) < 0.95, "student", "staff")
    ends = np.stack(np.triu_indices(NODES, 1))
    dorm, year = (np.equal(*people[name].to_numpy()[ends]) for name in ("dorm", "year"))
    linked = random.random(len(dorm)) < 0.002 + 0.25 * dorm + 0.15 * year
    true = np.select([dorm & ~year, year & ~dorm], ["dorm", "year"], "")[linked]
    edges = pd.DataFrame(people.id.to_numpy()[ends[:, linked].T], columns=["source", "target"])
    known = random.random(NODES) < 0.4
    shown = people.where(pd.Series(known), axis=0).assign(id=people.id)
    return edges, pd.Series(true, pd.MultiIndex.from_frame(edges)), people.set_index("id"), shown


@pytest.fixture(scope="module")
def by_columns(world):
    data = load(world[0], nodes=world[3], factors="dorm,year,noise,status")
    return data, fit(data)


def test_columns_are_filled_in_with_honest_confidences(world, by_columns):
    (*_, people, shown), (data, result) = world, by_columns
    table, blank = result.model.predict(data), shown.set_index("id").dorm.isna()
    assert list(table.columns[:4]) == ["dorm", "dorm_confidence", "year", "year_confidence"]
    assert table.dorm[~blank].to_dict() == people.dorm[~blank].to_dict()
    assert (table.dorm_confidence[~blank] == 1).all()
    for name, least, most in (("dorm", 0.9, 1), ("year", 0.9, 1), ("noise", 0, 0.22)):
        accuracy = table[name].eq(people[name])[blank].mean()
        assert least <= accuracy <= most
        assert table[f"{name}_confidence"][blank].mean() == pytest.approx(accuracy, abs=0.12)
        assert result.recall[name] == pytest.approx(accuracy, abs=0.1)


def test_links_get_their_true_column_and_idle_columns_get_none(world, by_columns):
    data, result = by_columns
    found = factors.explain(result.model, data)
    table = found.table().set_index(["source", "target"])
    assert found.names == ("dorm", "year", "noise", "status", "none of these")
    assert not found.warnings
    np.testing.assert_allclose(table[[f"p_{name}" for name in found.names]].sum(axis=1), 1, 1e-5)
    true = world[1][world[1] != ""]
    assert (table.reason[true.index].to_numpy() == true).mean() > 0.9
    assert found.shares[2:4].max() < 0.01
    assert table[["p_noise", "p_status"]].mean().max() < 0.02
    assert [each.trusted for each in describe_factors(found)][:4] == [True, True, False, False]


def test_a_saved_model_needs_the_columns_since_it_holds_no_cell(world, by_columns, tmp_path):
    data, result = by_columns
    result.model.save(tmp_path / "model")
    expected = result.model.predict(data, probabilities=True)
    found = load_model(tmp_path / "model").predict(
        world[0][::-1], nodes=world[3], probabilities=True
    )
    pd.testing.assert_frame_equal(found.loc[expected.index], expected, atol=1e-3)
    with pytest.raises(InputError, match="Pass --nodes"):
        result.model.predict(world[0])
    assert "dorm3" not in (tmp_path / "model/model.json").read_text()
    assert not result.model.network.hints.numel()


def test_verdicts_on_columns_are_of_the_graph_that_is_given(world, by_columns):
    edges = world[0].assign(target=np.random.default_rng(0).permutation(world[0].target))
    found = factors.explain(by_columns[1].model, edges, nodes=world[3])
    dorms = world[3].set_index("id").dorm
    first, second = dorms[found.data.ids].to_numpy()[found.edges]
    known = pd.notna(first) & pd.notna(second)
    dorm = next(describe_factors(found))
    assert not dorm.trusted
    assert f"{np.mean(first[known] == second[known]):.0%} of the {known.sum():,} " in dorm.verdict
    assert found.shares[-1] > 0.95


def test_new_values_and_new_nodes_need_no_training(world, by_columns):
    def renamed(table):
        return table.map(lambda cell: f"other {cell}", na_action="ignore")

    data, result = by_columns
    found = result.model.predict(renamed(world[0]), nodes=renamed(world[3]))
    assert list(found.dorm) == list("other " + result.model.predict(data).dorm)
    with pytest.raises(InputError, match="has a known 'dorm'"):
        result.model.predict(renamed(world[0]))


def test_features_fill_in_a_column_that_links_say_nothing_of(world):
    edges, _, people, shown = world
    nodes = shown[["id", "noise"]].assign(twin=people.noise.to_numpy())
    assert fit(load(edges, nodes=nodes, factors="noise")).test > 0.95


def test_what_a_model_of_reasons_cannot_do_is_said(by_columns, tmp_path):
    data, result = by_columns
    result.model.save(tmp_path)
    for call, message in (
        (lambda: model_for("embed", tmp_path), "works with disen predict, explain"),
        (lambda: model_for("evaluate", tmp_path), "works with disen predict, explain"),
        (lambda: factors.explain(result.model, data, layer=2), "no layer 2"),
        (lambda: compare(data), "disen train"),
        (lambda: fit(data, model="gcn"), "cannot train the model gcn"),
        (lambda: fit(load("karate"), model="hints"), "cannot train the model hints"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_tune_takes_hints(by_columns, tmp_path):
    assert tune(by_columns[0], tmp_path / "study", trials=2, reruns=1, epochs=3).valid > 0.5


def with_kinds(edges, true, count, seed=0):
    examples = true[true != ""].groupby(true).sample(count, random_state=seed)
    return edges.assign(kind=examples.reindex(true.index).to_numpy())


@pytest.fixture(scope="module")
def regions():
    """Three dense regions, each with a kind of link of its own, and sparse links between them."""
    graph = nx.planted_partition_graph(3, 100, 0.12, 0.008, seed=0)
    edges = nx.to_pandas_edgelist(graph)
    true = np.where(edges.source // 100 == edges.target // 100, edges.source // 100 + 1, 0)
    edges = edges.astype(str)
    return edges, pd.Series(true.astype(str), pd.MultiIndex.from_frame(edges))


def test_examples_name_the_other_links_as_well_as_is_expected(regions, tmp_path):
    edges, true = regions
    named = with_kinds(edges, true, 30)
    result = fit(load(named, edge_label="kind"))
    result.model.save(tmp_path / "model")
    table = factors.explain(load_model(tmp_path / "model"), named).table()
    table = table.set_index(["source", "target"]).loc[true.index]
    columns, blank = list(table.filter(like="p_")), named.kind.isna().to_numpy()
    assert columns == [f"p_{name}" for name in sorted(set(true))]
    accuracy = (table.reason.to_numpy() == true)[blank].groupby(true).mean().mean()
    assert accuracy > 0.85
    assert result.test == pytest.approx(accuracy, abs=0.08)
    confidence = table[columns].max(axis=1)
    assert confidence[blank].groupby(true).mean().mean() == pytest.approx(accuracy, abs=0.12)
    assert (confidence[~blank] == 1).all()
    assert list(table[columns].idxmax(axis=1)) == list("p_" + table.reason)


def test_random_examples_are_reported_at_chance(regions):
    edges, true = regions
    noise = pd.Series(np.random.default_rng(0).choice(["a", "b"], len(true)), true.index)
    data = load(with_kinds(edges, noise, 150), edge_label="kind")
    result = fit(data)
    found = factors.explain(result.model, data)
    assert result.test == pytest.approx(0.5, abs=0.09)
    assert np.median(found.probabilities.max(axis=1)) < 0.62
    assert not any(each.trusted for each in describe_factors(found))


@pytest.mark.parametrize("directed", [False, True])
def test_examples_use_the_features_of_their_ends(world, directed):
    edges, _, people, _ = world
    first, second = (people.status[edges[end]].to_numpy() for end in ("source", "target"))
    staff = (first == "staff") | ((second == "staff") & (not directed))
    true = pd.Series(np.where(staff, "staff", "peers"), pd.MultiIndex.from_frame(edges))
    nodes, named = people[["status"]].reset_index(), with_kinds(edges, true, 40)
    assert fit(load(named, nodes=nodes, edge_label="kind", directed=directed)).test > 0.95


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        (["a"] * 20, "All examples are 'a'"),
        (["a", "b"] * 3, "Only 6 links are named"),
        (["a", "unexplained"] * 9, "kept for other links"),
        ([f"k{each}" for each in range(201)], "201 names"),
    ],
)
def test_examples_that_cannot_teach_are_refused(regions, kinds, message):
    with pytest.raises(InputError, match=message):
        fit(load(regions[0].assign(kind=pd.Series(kinds)), edge_label="kind"))


def test_a_column_with_too_few_values_is_refused(world):
    with pytest.raises(InputError, match="known for 5 nodes"):
        fit(load(world[0], nodes=world[2][:5].reset_index(), factors="dorm"))


def test_verdicts_on_examples_are_of_the_graph_that_is_given(regions):
    named = with_kinds(*regions, 15)
    model = fit(load(named, edge_label="kind"), epochs=20).model
    shuffled = named.assign(kind=np.random.default_rng(0).permutation(named.kind))
    assert not factors.explain(model, named).warnings
    assert "no better than by chance" in factors.explain(model, shuffled).warnings[0]
    with pytest.raises(InputError, match="holds none of its links"):
        factors.explain(model, regions[0])


def test_examples_from_the_first_rows_of_a_file_are_held_out_by_node(sample, disen, tmp_path):
    edges = pd.read_csv(sample[0].with_name("friends.csv"))
    edges["kind"] = pd.Series(np.array(["one", "two"])[edges.source[:200].factorize()[0] % 2])
    edges.to_csv(tmp_path / "named.csv", index=False)
    printed = disen("train", tmp_path / "named.csv", "--edge-label", "kind", "--epochs", 30).stdout
    assert "held out node by node" in printed
    assert "no better than by chance" in printed
    with pytest.raises(InputError, match="lie at 2 node"):
        fit(load(edges.assign(kind=edges.kind.where(edges.source < "s003")), edge_label="kind"))


def test_no_hint_has_a_part_in_its_own_test(regions):
    named = with_kinds(*regions, 10)
    task = ExampleEdges(data := load(named, edge_label="kind"))
    (question,) = task.questions(routed=True)
    tested = question.hints[question.roles[:, 0] == TEST].numpy()
    codes = data.hints.examples.codes.copy()
    codes[tested] = (codes[tested] + 1) % 4
    changed = data.with_hints(examples=data.hints.examples._replace(codes=codes))
    (other,) = ExampleEdges(changed).questions(routed=True)
    used = question.roles[:, 0] != UNUSED
    assert torch.equal(question.measures[used], other.measures[used])
    assert not torch.equal(question.measures, other.measures)
    assert sorted(question.with_role(TEST).hints.tolist()) == list(range(40))


def test_an_interrupted_model_explains_and_resuming_notices_other_cells(world, tmp_path):
    def stop(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    def graph(nodes):
        return load(world[0], nodes=nodes[["id", "dorm"]], factors="dorm")

    with pytest.raises(KeyboardInterrupt) as stopped:
        fit(graph(world[3]), on_epoch=stop, checkpoint=tmp_path / "kept")
    assert next(describe_factors(factors.explain(stopped.value.model, graph(world[3])))).trusted
    shuffled = graph(world[3].assign(dorm=np.roll(world[3].dorm, 1)))
    with pytest.raises(InputError, match="other data"):
        fit(shuffled, checkpoint=tmp_path / "kept", resume=True)


def test_the_commands(world, disen, tmp_path):
    edges, nodes, model = (tmp_path / name for name in ("edges.csv", "people.csv", "model"))
    world[0].to_csv(edges, index=False)
    world[3][["id", "dorm", "noise"]].to_csv(nodes, index=False)
    training = ("train", edges, "--nodes", nodes, "--factors", "dorm,noise", "--epochs", 5)
    assert "dorm explains 4" in disen(*training, "--out", model).stdout
    found = json.loads(disen(*training, "--json").stdout)["factors"]
    assert found["noise"]["beyond_chance"] < 0.02
    graph = (model, edges, "--nodes", nodes)
    assert disen("predict", *graph).stdout.startswith("id,dorm,dorm_confidence,noise,")
    assert "factor,p_dorm,p_noise,p_none of these,reason\n" in disen("explain", *graph).stdout
