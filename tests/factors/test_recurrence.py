from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import factors, fit, load
from disen_dgl.factors.found import anchors
from disen_dgl.factors.found.link_loss import LinkBatch
from disen_dgl.factors.found.trust import explained_links
from disen_dgl.factors.patterns import fitting_names

QUICK = {"labels": False, "epochs": 30, "restarts": 2, "channel_width": 8}


def test_strengths_of_cliques_that_share_a_node():
    data = load(nx.windmill_graph(3, 6))
    strengths = anchors.community_strengths(data.adjacency, 3, np.random.default_rng(0))
    # Each community has 30 ends of links, and each of its members 5 of them.
    members = np.vstack([np.ones(3), np.eye(3)[strengths[1::5].argmax(axis=1)].repeat(5, axis=0)])
    assert members.sum(axis=0).tolist() == [6, 6, 6]
    assert strengths == pytest.approx(members * 5 / 30**0.5, abs=1e-3)


def test_anchor_loss_is_the_cross_entropy():
    channels = torch.tensor(
        [[[2.0, 0], [0, 1]], [[1, -1], [3, 0]]]
    )  # the ends' cosines are 1 and 0
    anchors = torch.tensor([[[1.0], [1]], [[3], [1]]])
    expected = -np.log(np.exp([2, 0]) / np.exp([2, 0]).sum()) @ [0.75, 0.25]
    batch = LinkBatch(None, torch.tensor([[0], [1]]), None, None, anchors, anchored=True)
    assert batch.anchor_loss(channels, tau=0.5) == pytest.approx(3 * expected)


def test_two_seeds_give_the_same_reasons_where_there_is_one_partition():
    graph = nx.to_pandas_edgelist(nx.planted_partition_graph(3, 40, 0.3, 0.02, seed=0))
    nodes = pd.DataFrame({"id": range(120), "town": np.repeat([*"abc"], 40)})
    models = [fit(load(graph), seed, channels=3, **QUICK).model for seed in (0, 1)]
    first, second = (factors.explain(each, load(graph, nodes=nodes)) for each in models)
    assert sorted(first.names) == sorted(second.names) == ["town a", "town b", "town c"]
    both = first.explained & second.explained
    assert both.mean() > 0.7
    assert np.mean(first.table().reason[both] == second.table().reason[both]) > 0.95
    assert list(first.table().filter(like="p_")) == ["p_0", "p_1", "p_2"]


def test_factors_are_named_after_columns_that_are_also_features():
    graph = factors.planted(2, nodes=200, communities=8, degree=20)
    nodes = pd.DataFrame(graph.communities, columns=["dorm", "club"]).map("no. {}".format)
    data = load(
        pd.DataFrame(graph.edges.T, columns=["source", "target"]),
        nodes=nodes.reset_index(names="id"),
    )
    table = factors.explain(fit(data, channels=2, **QUICK).model, data).table()
    true = np.where(graph.factors[:, 0], "dorm", "club")
    assert np.mean(table.reason == true) > 0.8


def test_a_link_needs_a_recurring_factor_and_the_runs_votes():
    model = SimpleNamespace(
        settings=SimpleNamespace(link_loss=1, channels=3), description=load("karate")
    )
    agreed = factors.Agreement(0.6, np.array([0.9, 0.6, 0.2]), np.array([1, 1, 0.3, 1, -0.4]))
    assert explained_links(model, np.array([0, 1, 1, 2, 0]), agreed).tolist() == [1, 1, 0, 0, 0]


def test_factors_of_another_graph_explain_nothing():
    graph = nx.Graph(nx.planted_partition_graph(3, 40, 0.3, 0.02, seed=0).edges)
    model = fit(load(graph), channels=3, **QUICK).model
    found = factors.explain(model, nx.gnm_random_graph(120, len(graph.edges), seed=0))
    assert factors.explain(model, graph).explained.mean() > 0.7
    assert not found.explained.any()
    assert "this graph's held-out links" in found.warnings[0]


def test_a_meaningless_column_does_not_hide_communities(tmp_path):
    edges = nx.to_pandas_edgelist(nx.planted_partition_graph(3, 45, 0.3, 0.01, seed=0))
    nodes = pd.DataFrame({"id": range(135), "luck": np.random.default_rng(0).normal(size=135)})
    way = {"channels": 3, **QUICK}
    result = fit(load(edges, nodes=nodes), checkpoint=tmp_path / "kept", **way)
    found = factors.explain(result.model, edges, nodes=nodes)
    assert found.table().equals(factors.explain(fit(load(edges), **way).model, edges).table())
    assert found.explained.mean() > 0.7
    resumed = fit(load(edges, nodes=nodes), checkpoint=tmp_path / "kept", resume=True, **way)
    assert resumed.test == result.test


@pytest.mark.parametrize(("column", "name"), [("room", "room"), ("1", "factor 0")])
def test_only_a_column_that_fits_and_cannot_be_mistaken_names_a_factor(column, name):
    nodes = pd.DataFrame({"id": range(101), column: [f"p{each // 4}" for each in range(101)]})
    edges = np.stack([np.arange(100), np.arange(1, 101)])
    data = load(nx.path_graph(101), nodes=nodes)
    assert fitting_names(data, edges, np.arange(100) % 4 // 3, 2) == (name, "factor 1")


def test_the_users_numbers_take_the_place_of_the_factors_numbers():
    data, p = load(nx.path_graph(2)), np.float32([[0.25, 0.75]])
    given = {"model": None, "data": data, "edges": np.array([[0], [1]]), "probabilities": p}
    found = factors.Explanation(**given, agreement=None, layer=1, hint="examples", names=("1", "2"))
    assert found.table().iloc[0, 2:].to_dict() == {
        "factor": 1,
        "reason": "2",
        "p_1": 0.25,
        "p_2": 0.75,
    }


@pytest.mark.parametrize(("unlucky", "recurs"), [({0}, True), ({1}, True), ({0, 2}, False)])
def test_one_unlucky_run_does_not_hide_planted_partitions(unlucky, recurs):
    graph = factors.planted(2, nodes=200, communities=4, degree=10)

    def partitions(seed):
        beliefs = np.eye(4)[graph.communities]
        return np.random.default_rng(seed).permutation(beliefs) if seed in unlucky else beliefs

    assert (anchors._recurrence(graph.data.adjacency, partitions) > 0.9) == recurs


def test_a_last_run_with_nothing_to_be_compared_with_is_left_out():
    graph, seeds = factors.planted(2, nodes=200, communities=4, degree=10), []

    def undecided(seed):
        seeds.append(seed)
        return np.full((200, 2, 4), 0.25)

    assert anchors._recurrence(graph.data.adjacency, undecided) < 0
    assert seeds == [0, 1]
