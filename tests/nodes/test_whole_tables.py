"""Learning from edge columns, known labels and text."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from graphs import signed_tables
from sklearn.linear_model import Ridge

from disen_dgl import factors, fit, load, load_model
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.fitting.registry import task_for
from disen_dgl.nn.aggregation import ColumnRouting
from disen_dgl.nn.graph_inputs import inputs_of
from disen_dgl.nodes import ridge
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.groups import Settings

INFORMED = {"model": "residual", "known_labels": True, "edge_columns": True, "smoothing": True}
INFORMED |= {"channels": 4, "layers": 2, "dropout": 0.1, "learning_rate": 0.03, "ridge": 1.0}


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Trains the one network that reads everything."""
    recipe = tmp_path_factory.mktemp("recipe") / "informed.toml"
    lines = (f"{name} = {json.dumps(value)}" for name, value in INFORMED.items())
    recipe.write_text("\n".join(["format = 1", *lines]))
    return lambda data, **settings: fit(data, recipe=recipe, **{"epochs": 50, **settings})


@pytest.fixture(scope="module")
def signed(train):
    edges, nodes = signed_tables()
    data = load(edges, nodes=nodes, label="team")
    return edges, nodes, data, train(data)


def accuracy(predicted, nodes, ids):
    truth = nodes.set_index(nodes.id.astype(str)).team
    return (predicted.label[ids].to_numpy() == truth[ids].to_numpy()).mean()


def test_routing_by_columns_equals_its_formula():
    data = load(signed_tables(12)[0])
    settings = Settings(model="residual", channels=3, channel_width=4, edge_columns=True)
    access = LocalAccess(data, settings, CPU)
    block, _ = access.block(access.hop(torch.arange(12)))
    features, rows = inputs_of(block).edge_features().to_dense(), torch.randn(12, 12)
    layer, weight = ColumnRouting(settings, features.shape[1]), torch.rand(len(features))
    torch.nn.init.normal_(layer.query.weight)
    keys, queries = rows.view(12, 3, 4), layer.query(rows).view(12, 3, 4)
    sums, totals = torch.zeros(12, 3, 4), torch.full((12, 3, 1), 0.1)
    for edge, (v, u) in enumerate(zip(*block.edges(), strict=True)):
        p = ((keys[v] * queries[u]).sum(1) / 2 + 3 * layer.bias(features[edge][None])[0]).softmax(0)
        sums[u] += weight[edge] * p[:, None] * keys[v]
        totals[u] += weight[edge] * p[:, None]
    torch.testing.assert_close(layer(block, rows, weight), (sums / totals).flatten(1))


def test_a_signed_number_is_learned_far_better_than_by_a_plain_mean(signed, train):
    _, _, data, result = signed
    assert result.test > 0.95
    assert train(data, model="residual-sage").test < 0.85
    assert train(data, fanout=(5, 5), batch_size=64, epochs=12).test > 0.9


def test_the_default_takes_edge_columns_and_labels_with_no_flag(signed):
    result = fit(signed[2], epochs=40)
    assert (result.settings.known_labels, result.settings.edge_columns) == (True, True)
    assert result.test > 0.95


@pytest.mark.parametrize("kind", ["classes", "several", "numbers"])
@pytest.mark.parametrize("sampling", [{}, {"fanout": (4, 4)}])
def test_no_label_outside_training_reaches_it_and_no_node_its_own(train, kind, sampling):
    edges, nodes = signed_tables(120)
    nodes["split"] = np.array(["train", "train", "valid", "test"])[nodes.id % 4]
    values = {"classes": ["a", "b"], "several": ["a;b", "c"], "numbers": [1.5, 7.5]}[kind]
    task = "regress" if kind == "numbers" else None

    def table(flipped):
        return nodes.assign(team=np.array(values)[((nodes.team == "red") ^ flipped).astype(int)])

    usual, tested = (
        train(load(edges, nodes=table(flipped), label="team", task=task), epochs=6, **sampling)
        for flipped in (False, nodes.split == "test")
    )
    assert [each.valid_loss for each in usual.history] == [e.valid_loss for e in tested.history]
    model = usual.model
    assert model.evaluate(edges, nodes=table(False)).test == pytest.approx(usual.test, abs=1e-5)
    assert model.evaluate(edges, nodes=table(nodes.split == "valid")).test == pytest.approx(
        usual.test, abs=1e-5
    )
    for node in (4, 7):
        before, after = (
            model.embed(edges, nodes=table(flipped)) for flipped in (False, nodes.id == node)
        )
        changed = (before != after).any(axis=1)
        assert changed.any()
        assert not changed[str(node)]


def test_new_labels_help_at_once_and_none_are_needed(signed, tmp_path):
    signed[3].model.save(tmp_path / "model")
    model, (edges, nodes) = load_model(tmp_path / "model"), signed_tables(seed=1)
    asked = nodes.id[::2].astype(str)
    half = nodes.assign(team=nodes.team.where(nodes.id % 2 == 1))
    found = model.predict(edges, nodes=half)
    assert accuracy(found, nodes, asked) > 0.9
    assert "300 known label(s)" in found.attrs["notes"][-1]
    for same in (load(edges, nodes=half, label="team"), load(edges, nodes=half, ignore="team")):
        pd.testing.assert_frame_equal(model.predict(same), found)
    some = model.predict(edges, nodes=half, only=["7", "2"])
    pd.testing.assert_frame_equal(some, found.loc[["7", "2"]], atol=1e-5)
    for table in (None, nodes[["id"]], nodes.assign(team="")):
        without = model.predict(edges, nodes=table)
        assert accuracy(without, nodes, asked) < 0.6
        assert "this graph has none" in without.attrs["notes"][-1]


def test_a_model_can_still_be_called_on_a_graph(signed):
    edges, _, data, result = signed
    alone = result.model.without_blend()
    expected = alone.predict(edges, probabilities=True).filter(like="p_").to_numpy()
    found = result.model(data.graph, data.features, data.edge_weight).softmax(1)
    assert found.detach().numpy() == pytest.approx(expected, abs=1e-5)


def test_both_directions_are_told_apart(train):
    random = np.random.default_rng(0)
    ends, values = random.integers(400, size=(2, 1600)), random.normal(size=400)
    sums = [np.bincount(own, values[other], 400) for own, other in (ends, ends[::-1])]
    nodes = pd.DataFrame({"id": range(400), "x": values, "y": sums[0] > sums[1]})
    edges = pd.DataFrame({"source": ends[0], "target": ends[1]})
    data = load(edges, nodes=nodes, label="y", directed=True)
    both_ways = train(data, ridge=0, known_labels=False)
    assert both_ways.test > 0.85 > train(data, ridge=0, edge_columns=False).test
    assert factors.explain(both_ways.model, data).probabilities.shape == (data.num_edges, 4)


def test_explain_describes_factors_by_their_edge_columns(signed, train):
    edges, nodes, data, result = signed
    described = [*describe_factors(factors.explain(result.model, data))]
    said = " ".join(line for each in described for line in each.statements)
    assert "have rating below" in said
    assert "have rating at or above" in said
    kinds = edges.assign(kind=np.where(edges.rating > 0, "likes", "fears"))
    data = load(kinds, nodes=nodes, label="team", ignore="rating")
    found = factors.explain(train(data).model, data)
    assert "kind fears" in found.names
    assert any("the kind 'likes'" in " ".join(e.statements) for e in describe_factors(found))
    assert not any(each.trusted for each in describe_factors(found))


def articles(informative, **columns):
    random = np.random.default_rng(0)
    topics = random.integers(3, size=400)
    own = random.integers(60, size=(400, 4)) + 60 * topics[:, None] * informative
    words = np.hstack([own, random.integers(500, 900, size=(400, 8))])
    nodes = pd.DataFrame({"id": range(400), "topic": np.array(list("abc"))[topics]})
    nodes["text"] = [" ".join(f"w{each}" for each in row) for row in words]
    return load(
        signed_tables(400)[0], nodes=nodes.assign(**columns), label="topic", ignore="rating"
    )


def paths_of(data):
    access = LocalAccess(data, Settings(**INFORMED), CPU)
    task = task_for(data, "auto")
    return task._linear_paths(access), task


def test_the_linear_path_is_ridge_regression_without_each_fold(monkeypatch):
    monkeypatch.setattr(ridge, "_COMPONENTS", 0)
    data = articles(informative=True)
    (whole, others), task = paths_of(data)
    rows, nodes = data.features.to_dense().numpy(), data.train_nodes
    targets, everyone = task.expected_values(nodes).numpy(), np.arange(len(nodes))
    kept = [everyone, *(np.setdiff1d(everyone, fold) for fold in task.fixed_folds)]
    for path, some in zip([whole, *others], kept, strict=True):
        expected = Ridge().fit(rows[nodes[some]], targets[some]).predict(rows)
        expected = 4 * (expected - targets[some].mean(0))
        assert path(data.features).numpy() == pytest.approx(expected, abs=2e-3)


def test_a_second_column_of_noise_does_not_dilute_the_first():
    noise = [
        " ".join(f"n{each}" for each in row)
        for row in np.random.default_rng(1).integers(99, size=(400, 9))
    ]
    alone, beside = (
        paths_of(data)[0].whole(data.features)[data.test_nodes].numpy()
        for data in (articles(True), articles(True, comment=noise))
    )
    assert np.corrcoef(alone.ravel(), beside.ravel())[0, 1] > 0.99


def test_the_baseline_without_the_graph_gets_none_through_its_linear_path():
    data = articles(informative=True)
    other = replace(
        data,
        adjacency=load(signed_tables(400, seed=1)[0], nodes=data.ids.to_frame(name="id")).adjacency,
    )
    first, second = (fit(each, model="residual-mlp", epochs=2) for each in (data, other))
    assert first.history[-1].valid_loss == pytest.approx(second.history[-1].valid_loss, abs=1e-3)
    paths, task = paths_of(data)
    alone = task._linear_paths(LocalAccess(data, Settings(model="residual-mlp", ridge=1), CPU))
    assert not alone.whole.weight.allclose(paths.whole.weight, atol=1e-3)


def test_text_is_learned_and_words_of_noise_are_silenced():
    assert fit(articles(informative=True), epochs=20).test > 0.9
    sizes = [
        paths_of(data)[0].whole(data.features)[data.test_nodes].std()
        for data in map(articles, (False, True))
    ]
    assert sizes[0] < sizes[1] / 5
