import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from literal import assert_near

from disen_dgl import InputError, factors, fit, load
from disen_dgl.factors.found import link_loss
from disen_dgl.factors.found.communities import community_beliefs, label_groups
from disen_dgl.factors.found.link_loss import link_likelihoods
from disen_dgl.links.splits import hold_out
from disen_dgl.training.settings.groups import Settings

QUICK = {"epochs": 40, "restarts": 1, "channel_width": 16}


@pytest.fixture(scope="module")
def graph():
    return factors.planted(3, nodes=300, communities=8, degree=33, seed=7)


def accuracy(graph, model):
    return factors.score(factors.explain(model, graph.data).probabilities, graph.factors).accuracy


@pytest.mark.parametrize("tau", [0.3, 0.01])
def test_link_likelihood_is_the_formula(tau):
    x, pairs, negatives = torch.randn(9, 3, 6), torch.randint(9, (2, 5)), torch.tensor([1, 4, 4, 7])
    z = torch.nn.functional.normalize(x.double().relu(), dim=-1)

    def rate(u, v):
        return ((z[u] * z[v]).sum(1) / tau).exp().sum()

    def usual(u):
        return sum(rate(u, w) for w in negatives) / 4

    expected = [(rate(u, v) / (usual(u) * usual(v)).sqrt()).log() for u, v in pairs.T]
    assert_near(link_likelihoods(x, pairs, negatives, tau), torch.stack(expected))


@pytest.mark.parametrize("directed", [False, True])
def test_held_out_links_are_in_neither_the_edges_nor_the_features(graph, directed):
    edges = pd.DataFrame(graph.edges.T, columns=["source", "target"])
    data = load(edges.assign(weight=edges.source + edges.target + 1), directed=directed)
    held = hold_out(data)
    rest, (u, v) = held.rest, torch.cat([held.valid, held.test], 1)
    assert (
        len(set(zip(u.tolist(), v.tolist(), strict=True))) == len(u) == pytest.approx(400, abs=40)
    )
    assert data.graph.has_edges_between(u, v).all()
    assert rest.graph.num_edges() == data.graph.num_edges() - len(u) * (2 - directed)
    for pair in ((u, v), (v, u)):
        assert not rest.graph.has_edges_between(*pair).any()
        assert not rest.features.to_dense()[pair].any()
    assert torch.equal(rest.edge_weight, data.edge_weight[data.graph.edge_ids(*rest.graph.edges())])


def test_label_groups_are_found_from_the_training_nodes():
    data = load("factors-8")
    assert [list(group) for group in label_groups(data)] == np.arange(128).reshape(8, 16).tolist()


def test_guide_follows_training_labels_and_no_others(graph):
    data, settings = graph.data, Settings(channels=3, channel_width=8)
    beliefs = community_beliefs(data, settings, 0)
    assert (beliefs.argmax(2).numpy() == graph.communities).mean() > 0.97
    hidden = data.labels.index_fill(0, torch.cat([data.valid_nodes, data.test_nodes]), True)
    assert torch.equal(beliefs, community_beliefs(replace(data, labels=hidden), settings, 0))


def test_four_factors_with_labels():
    graph = factors.planted(4, seed=7)
    result = fit(graph.data, recipe="explain", **{**QUICK, "epochs": 70})
    assert result.test > 0.98
    assert accuracy(graph, result.model) > 0.9


@pytest.mark.parametrize("way", [{"fanout": 10, "batch_size": 60}, {"labels": False}])
def test_batches_of_links_find_the_factors_too(graph, monkeypatch, way):
    monkeypatch.setattr(link_loss, "LINKS_PER_BATCH", 250)
    result = fit(graph.data, recipe="explain", channels=3, **{**QUICK, "epochs": 15}, **way)
    assert accuracy(graph, result.model) > 0.82


def test_link_loss_learns_without_the_guide(graph):
    settings = {**QUICK, "epochs": 150, "patience": 150, "learning_rate": 0.2, "guide": 0}
    assert fit(graph.data, labels=False, channels=3, **settings).test > 0.1


def test_edge_list_alone_trains_and_chooses_the_channels(disen, graph, tmp_path):
    pd.DataFrame(graph.edges.T, columns=["source", "target"]).to_csv(
        tmp_path / "e.csv", index=False
    )
    command = ("train", tmp_path / "e.csv", "--epochs", 30, "--set", "restarts=1", "--json")
    report = json.loads(disen(*command, "--channels", "1-3", "--out", tmp_path / "model").stdout)
    likelihoods = [each["valid"] for each in report["candidates"]]
    assert (report["metric"], report["settings"]["channels"]) == ("link_likelihood", 3)
    assert likelihoods == sorted(likelihoods)
    assert report["test"] > 0.4
    assert "without labels" in disen("predict", tmp_path / "model", tmp_path / "e.csv").stderr


def test_default_takes_the_link_loss_where_it_costs_nothing():
    data = factors.planted(2, nodes=460, communities=6, degree=24).data
    result = fit(data, model="disengcn", channels=2, epochs=40, restarts=1)
    assert [bool(each.settings.link_loss) for each in result.candidates] == [False, False, True]
    assert result.settings.link_loss


def test_best_restart_comes_first(graph):
    epochs = []
    # By score, since the validation loss of an anchored run is more than its likelihood.
    settings = {**QUICK, "epochs": 3, "restarts": 3, "guide": 0, "stop_on": "score"}
    result = fit(graph.data, labels=False, on_epoch=epochs.append, **settings)
    assert len({epoch.valid_score for epoch in epochs}) == 9
    assert result.valid == max(epoch.valid_score for epoch in epochs)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"model": "gcn"}, "no labels"), ({"recipe": "cora"}, "link"), ({"channels": "3-2"}, "2-6")],
)
def test_mistakes_without_labels(sample, settings, message):
    with pytest.raises(InputError, match=message):
        fit(load(sample[0]), **settings)
