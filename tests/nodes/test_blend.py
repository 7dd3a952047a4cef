"""The blend's members against literal references, and what the whole must keep to."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge as ReferenceRidge

from disen_dgl import InputError, compare, fit, graph_ops, load, load_model
from disen_dgl.data import edge_inputs
from disen_dgl.fitting.registry import task_for
from disen_dgl.nodes import defaults
from disen_dgl.nodes.blend import blending
from disen_dgl.nodes.blend.graph import Matrices
from disen_dgl.nodes.blend.learners import Examples, Trees
from disen_dgl.nodes.blend.linear import Components, Ridge, SelfTrained
from disen_dgl.nodes.blend.members import KINDS, _spread, fit_members
from disen_dgl.nodes.model import NETWORKS
from disen_dgl.nodes.weighing import fitted_weights
from disen_dgl.training.batching.known_labels import KnownLabels
from disen_dgl.training.settings.groups import Settings

QUICK = {"epochs": 8, "layers": 1}
NODES = 1200


def ring(count=NODES, seed=0):
    """The label hangs on a threshold of x, and on a wave that only the neighbours' labels show."""
    random, ids = np.random.default_rng(seed), np.arange(count)
    x, wave = random.normal(size=count), np.sin(ids / 12)
    value = 2 * (abs(x) > 0.7) + 1.5 * wave + 0.3 * random.normal(size=count)
    edges = pd.DataFrame({"source": np.tile(ids, 2), "target": np.r_[ids + 1, ids + 2] % count})
    kinds = np.array(["low", "middle", "high"])[np.digitize(value, [0.3, 1.8])]
    return edges, pd.DataFrame({"id": ids, "x": x.round(3), "kind": kinds})


@pytest.fixture(scope="module")
def trained():
    """A blend that keeps every member with any weight, so that all of them are tested."""
    edges, nodes = ring()
    data = load(edges, nodes=nodes, label="kind")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blending, "_EVENNESS", 1e3)
        patch.setattr(blending, "_LEAST_SHARE", 0)
        return edges, nodes, data, fit(data, **QUICK)


@pytest.fixture
def small():
    random = np.random.default_rng(0)
    links = np.triu(random.random((30, 30)) < 0.15, 1) * random.uniform(1, 2, (30, 30))
    links = (links + links.T).astype(np.float32)
    features = random.normal(size=(30, 2)).astype(np.float32)
    return Matrices(features, sparse.csr_array(links), np.empty((30, 0))), links


def symmetric(links):
    scale = np.where(links.sum(1) > 0, links.sum(1), 1) ** -0.5
    return scale[:, None] * links * scale


@pytest.mark.parametrize("hops", [0, 2])
def test_ridge_is_that_of_the_propagated_features(small, hops):
    (graph, links), nodes = small, np.arange(20)
    values = np.random.default_rng(1).normal(size=(20, 3)).astype(np.float32)
    step = 1.5 * symmetric(links + np.eye(30))
    table = np.hstack(
        [np.linalg.matrix_power(step, hop) @ graph.features for hop in range(hops + 1)]
    )
    expected = ReferenceRidge(2.0).fit(table[nodes], values).predict(table)
    for rows in (graph.features, sparse.csr_array(graph.features)):
        found = Ridge.fitted(graph, rows, nodes, values, hops, 2.0).means(graph, rows)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_components_are_those_of_the_diffused_features(small):
    graph, links = small
    step = symmetric(links + np.eye(30))
    diffused = (np.eye(30) + step + step @ step) @ graph.features
    expected = np.linalg.svd(diffused - diffused.mean(0))[2].T
    found = Components.fitted(graph, graph.features).directions
    np.testing.assert_allclose(abs(found), abs(expected), atol=1e-4)


def test_labels_spread_by_powers_of_the_step(small):
    (graph, links), labelled, prior = small, np.arange(8), np.float32([0.5])
    values = np.linspace(0, 1, 8, dtype=np.float32)[:, None]
    reach = sum(np.linalg.matrix_power(0.8 * symmetric(links), hop) for hop in range(1, 9))[:, :8]
    expected = (reach @ values + 1e-3 * prior) / (reach.sum(1, keepdims=True) + 1e-3)
    found = _spread(graph, labelled, values, prior, np.arange(30)).means[-1]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_own_guesses_move_the_border_to_where_nodes_are_few():
    random, classes = np.random.default_rng(0), np.arange(2000) % 2
    rows = random.normal(0, 0.15, (2000, 30)).astype(np.float32)
    rows[:, 0] += 0.7 * classes - 0.35
    values = np.eye(2, dtype=np.float32)[classes[:4]]
    without, guessing = (
        (
            SelfTrained.fitted(rows, np.arange(4), values, each).means(rows).argmax(1) == classes
        ).mean()
        for each in (False, True)
    )
    assert guessing > 0.98 > without + 0.02


@pytest.mark.parametrize("seen", [(0, 1, 3), (1, 2)])
def test_trees_as_arrays_give_what_scikit_learn_does(seen, monkeypatch):
    random, grown, real_fit = np.random.default_rng(0), [], HistGradientBoostingClassifier.fit
    rows = random.normal(size=(300, 3)).astype(np.float32)
    classes = np.array(seen)[(2 * rows[:, 0] + rows[:, 1]).astype(int) % len(seen)]
    monkeypatch.setattr(
        HistGradientBoostingClassifier,
        "fit",
        lambda self, *given, **more: grown.append(self) or real_fit(self, *given, **more),
    )
    values = np.eye(4, dtype=np.float32)[classes]
    trees = Trees.fitted(
        Examples(rows[:200], values[:200]), Examples(rows[200:], values[200:]), True
    )
    stages = list(grown[0].staged_predict_proba(rows))
    expected = stages[grown[0].validation_score_.argmax() - 1]
    found = torch.from_numpy(trees.predict(rows))[:, list(seen)].softmax(1)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(InputError, match="damaged"):
        trees._replace(children=0 * trees.children).predict(rows)


def test_weights_find_the_true_mixture_and_leave_noise_out(trained):
    torch.manual_seed(0)
    outputs = torch.randn(3, 20_000, 3)
    logits = 2 * outputs[0] + 0.5 * outputs[1] + torch.tensor([0.5, 0, -0.5])
    values = torch.distributions.OneHotCategorical(logits=logits).sample()
    weights, bias = fitted_weights(task_for(trained[2]).surprise, outputs, values, 0, 6, 2)
    assert weights.tolist() == pytest.approx([2, 0.5, 0], abs=0.06)
    assert bias.tolist() == pytest.approx([0.5, 0, -0.5], abs=0.06)


def test_blend_beats_its_network_and_is_what_was_scored(trained, tmp_path):
    edges, nodes, data, result = trained
    assert result.model.blend.keys() >= {*NETWORKS, "trees", "perceptron", "propagation"}
    assert sum(result.model.blend.values()) == pytest.approx(1)
    assert result.test > result.model.without_blend().evaluate(data).test + 0.1
    result.model.save(tmp_path)
    opened = load_model(tmp_path)
    scored = opened.evaluate(edges, nodes=nodes)
    assert (scored.valid, scored.test) == (result.valid, result.test)
    asked = {"probabilities": True}
    assert opened.predict(edges, nodes=nodes, **asked).equals(result.model.predict(data, **asked))


def test_no_node_sees_its_own_label(trained):
    edges, nodes, _, result = trained
    changed = nodes.assign(
        kind=nodes.kind.where(nodes.id != 7, "high" if nodes.kind[7] != "high" else "low")
    )
    before, after = (
        result.model.predict(edges, nodes=each, probabilities=True).filter(like="p_")
        for each in (nodes, changed)
    )
    assert after.iloc[7].equals(before.iloc[7])
    assert not after.iloc[5:10].equals(before.iloc[5:10])


def test_a_prediction_needs_only_the_nodes_within_its_hops(trained):
    edges, nodes, _, result = trained
    model = result.model
    assert model.hops == max(kind.hops for kind in KINDS.values())
    near = nodes[abs(nodes.id - 600) <= 2 * (model.hops + 1)]  # a hop spans two ids
    within = edges[edges.source.isin(near.id) & edges.target.isin(near.id)]
    whole, piece = (
        model.predict(links, nodes=table, only=["600"], probabilities=True, as_is=True)
        for links, table in ((edges, nodes), (within, near))
    )
    np.testing.assert_allclose(piece.filter(like="p_"), whole.filter(like="p_"), atol=1e-4)


def test_a_few_nodes_get_the_same_answers_from_their_neighbourhood(trained, monkeypatch):
    _, _, data, result = trained
    everyone, rows, product = result.model.predict(data, probabilities=True), [], graph_ops.product
    monkeypatch.setattr(graph_ops, "product", lambda a, b: rows.append(a.shape[0]) or product(a, b))
    few = result.model.predict(data, only=["600", "7", "601"], probabilities=True)
    pd.testing.assert_frame_equal(few, everyone.loc[few.index], atol=1e-5)
    assert 0 < max(rows) < NODES / 10


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("typed", [False, True])
def test_a_few_nodes_need_only_the_columns_of_nearby_edges(directed, typed, monkeypatch):
    (edges, nodes), random = ring(), np.random.default_rng(0)
    edges["weight"], edges["gap"] = random.lognormal(size=len(edges)), nodes.x[edges.target].array
    if typed:
        edges["relation"], nodes["type"] = random.choice(["owns", "owes"], len(edges)), "firm"
    monkeypatch.setattr(blending, "_EVENNESS", 1e3)
    monkeypatch.setattr(blending, "_LEAST_SHARE", 0)
    data = load(edges, nodes=nodes, label="kind", directed=directed)
    model = fit(data, epochs=4, layers=2).model
    everyone, counts, summaries = (
        model.predict(data, probabilities=True),
        [],
        edge_inputs._summaries,
    )
    monkeypatch.setattr(
        edge_inputs, "_summaries", lambda *x: counts.append(len(x[0])) or summaries(*x)
    )
    few = model.predict(data, only=["600", "7", "601"], probabilities=True)
    pd.testing.assert_frame_equal(few, everyone.loc[few.index], atol=1e-5)
    assert 0 < min(counts) < NODES / 10


def test_it_predicts_another_graph_with_labels_or_without(trained):
    edges, nodes = ring(seed=1)
    nodes["id"], edges = nodes.id + NODES, edges + NODES
    with_labels, without = (
        (trained[3].model.predict(edges, nodes=each).label.to_numpy() == nodes.kind).mean()
        for each in (nodes, nodes.drop(columns="kind"))
    )
    assert with_labels > 0.75
    assert without > 0.45  # x alone allows about a half


def test_stacked_members_learn_nothing_from_random_labels():
    edges, nodes = ring()
    nodes["kind"] = np.random.default_rng(0).permutation(nodes.kind)
    data = load(edges, nodes=nodes, label="kind")
    task = task_for(data)
    members = fit_members(task, Settings(known_labels=True))
    known = KnownLabels.of(NODES, data.train_nodes, task.expected_values(data.train_nodes))
    outputs = members.on(data, data.test_nodes).outputs(["trees"], known)["trees"]
    assert outputs.softmax(1).max() < 0.6  # a leak of its own label would make it sure


def test_probabilities_hold_after_class_weights_which_still_decide():
    random, count = np.random.default_rng(0), 6000
    x = random.normal(size=count)
    truth = 1 / (1 + np.exp(3.5 - 1.5 * x))
    kinds = np.where(random.random(count) < truth, "rare", "usual")
    edges = pd.DataFrame(random.integers(count, size=(count, 2)))
    data = load(edges, nodes=pd.DataFrame({"x": x, "label": kinds}))
    for more in ({"model": "mlp", "epochs": 40}, {"epochs": 5}):
        result = fit(data, class_balance=1.0, layers=1, **more)
        found = result.model.predict(data, probabilities=True)
        assert abs(found.p_rare.to_numpy() - truth).mean() < 0.02
        given = found[found.label == "rare"]
        assert given.confidence.equals(given.p_rare)
        assert given.confidence.mean() < 0.3
        assert result.recall["rare"] > 0.5


def test_a_large_graph_without_features_gets_no_weights_for_each_node(monkeypatch):
    edges, nodes = ring()
    monkeypatch.setattr(defaults, "_MANY_NODES", 1000)
    nodes["kind"] = nodes.id // 40 % 3
    result = fit(load(edges, nodes=nodes[["id", "kind"]], label="kind"), epochs=3)
    learned = {**result.model.state_dict(), **result.model.arrays}
    assert not any(NODES in each.shape for each in learned.values())
    assert result.test > 0.9


def test_linear_baselines_differ_by_the_graph(trained):
    table = compare(trained[2], runs=1, models="linear,linear-graph").table()
    assert table.test["linear-graph"] > table.test["linear"] + 0.05


def test_train_says_what_it_tries_and_what_it_chose(disen, sample):
    done = disen("train", sample[0], "--nodes", sample[1], "--label", "team", "--epochs", 3)
    assert "Network 1 of 2: residual, 3 layer(s) of 4 channel(s), which reads known" in done.stderr
    shares = done.stdout.partition("The model is a blend, weighed on the validation nodes:\n")[2]
    assert sum(int(line.split("%")[0]) for line in shares.splitlines()) == pytest.approx(100, abs=3)
