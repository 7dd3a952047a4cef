"""What the scorer is told of a pair, against literal counts."""

import itertools

import networkx as nx
import numpy as np
import pytest
import torch

from disen_dgl import load
from disen_dgl.links import candidates, negatives, paths
from disen_dgl.links.networks import RoutingScorer
from disen_dgl.links.scoring import measured
from disen_dgl.links.task import MissingLinks
from disen_dgl.nn.network import Sizes
from disen_dgl.training.settings.groups import Settings


def task_on(graph, **reading):
    return MissingLinks(load(graph, task="links", **reading))


@pytest.fixture(scope="module")
def task():
    return task_on(nx.powerlaw_cluster_graph(40, 3, 0.5, seed=0))


def as_networkx(links):
    graph = nx.empty_graph(links.nodes)
    graph.add_edges_from(links.pairs.T.tolist())
    return graph


def unlinked_pairs(graph):
    return np.array([each for each in itertools.combinations(graph, 2) if each not in graph.edges])


def test_heuristics_are_those_of_networkx(task):
    graph = as_networkx(task.visible.links)
    pairs = unlinked_pairs(graph)
    found = task.visible.inputs(np.ascontiguousarray(pairs.T)).heuristics
    common = [len({*nx.common_neighbors(graph, u, v)}) for u, v in pairs]
    resource, adamic = (
        [each[2] for each in index(graph, pairs.tolist())]
        for index in (nx.resource_allocation_index, nx.adamic_adar_index)
    )
    np.testing.assert_allclose(found[:, :3].T, [common, resource, adamic], rtol=1e-5)


def test_longer_paths_and_triangles_are_counted(task):
    links = task.visible.links
    matrix, pairs = nx.to_numpy_array(as_networkx(links)), unlinked_pairs(as_networkx(links)).T
    found = paths.paths_between(links, np.ascontiguousarray(pairs))
    for sums, power in zip(found.longer.T, (0, 0.5, 1), strict=True):
        step = matrix / matrix.sum(0).clip(1) ** power
        np.testing.assert_allclose(sums, (step @ step @ matrix)[tuple(pairs)], rtol=1e-5)
    route = np.vstack([pairs[0], found.inner, pairs[1]])[:, found.longer[:, 0] > 0]
    assert matrix[route[:-1], route[1:]].all()
    closed = (matrix @ matrix)[links.owners, links.neighbours.indices]
    np.testing.assert_array_equal(paths.triangles(links), closed)


def test_a_hub_counts_as_a_common_neighbour_but_not_on_longer_paths():
    graph = nx.star_graph(2 * paths.HUB)
    graph.add_edges_from([(1, 2), (2, 5000), (5000, 5001)])
    links = task_on(graph).links
    pairs = np.array([[1, 2001, 2002, 0], [3, 3, 0, 2002]])
    found = paths.paths_between(links, pairs)
    assert found.common.tolist() == [1, 0, 0, 0]
    assert found.longer[:, 0].tolist() == [0, 0, 1, 1]
    assert found.inner[:, 2:].T.tolist() == [[2001, 2], [2, 2001]]


@pytest.mark.parametrize("directed", [False, True])
def test_negative_samples_come_as_often_as_the_prior_says(directed):
    task = task_on(nx.gnm_random_graph(14, 30, seed=1, directed=directed), directed=directed)
    graph, links, count = task.visible, task.visible.links, 200_000
    drawn = negatives.for_training(links, links, graph.allowed, count, np.random.default_rng(0))
    keys, times = np.unique(links.keys_of(drawn), return_counts=True)
    hidden = len(links) * negatives.HIDDEN_SHARE / (1 - negatives.HIDDEN_SHARE)
    prior = graph.inputs(links.pairs_of(keys)).prior.exp()
    np.testing.assert_allclose(times / count * hidden, prior, rtol=0.08)


def test_hard_pairs_are_the_unlinked_ones_two_steps_apart(task):
    links, graph = task.visible.links, as_networkx(task.visible.links)
    about = (links, task.links, task.visible.allowed, 2, 10**6, np.random.default_rng(0))
    others = unlinked_pairs(as_networkx(task.links))
    near = [[u, v] for u, v in others.tolist() if {*nx.common_neighbors(graph, u, v)}]
    assert sorted(np.sort(negatives.near_pairs(*about), 0).T.tolist()) == near


def test_common_neighbours_are_counted_for_each_factor(task):
    settings = Settings(model="links", channels=3, channel_width=2, tau=0.5)
    network = RoutingScorer(settings, Sizes(1, 1, 0, task.target.details["sizes"])).eval()
    for weights in network.strength.parameters():
        torch.nn.init.zeros_(weights)
    graph, seen = as_networkx(task.visible.links), []
    network.head.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    pairs, z = task.visible.inputs(task.test.pairs), network.encode(task.visible.nodes).detach()
    network.logits(z, pairs)

    def p(u, w):
        return (torch.cosine_similarity(z[u].view(3, 2), z[w].view(3, 2)) / 0.5).softmax(0)

    counts = [
        sum((9 * p(u, w) * p(v, w) for w in nx.common_neighbors(graph, u, v)), torch.zeros(3))
        for u, v in task.test.pairs.T
    ]
    found = seen[0][:, pairs.features.shape[1] + 6 :][:, :3].expm1()
    assert found.sum() > 0
    torch.testing.assert_close(found, torch.stack(counts), atol=1e-4, rtol=1e-4)


def test_candidates_are_near_and_bounded_at_a_hub():
    graph = nx.star_graph(3000)
    graph.add_edges_from([(1, 3001), (3001, 3002)])
    links = task_on(graph).links
    found = paths.likely_partners(links, np.arange(links.nodes), np.ones((1, 1), bool), 6)
    assert np.bincount(found[0]).max() == 6
    assert not (links.has(found) | (found[0] == found[1])).any()
    assert {1, 0} == set(found[1, found[0] == 3002])


def test_halving_finds_most_nearest_nodes(monkeypatch):
    monkeypatch.setattr(candidates, "_PRODUCTS_AT_ONCE", 10_000)
    monkeypatch.setattr(candidates, "_SMALLEST_CELL", 100)
    vectors, nodes = torch.nn.functional.normalize(torch.randn(1000, 3)), np.arange(1000)
    found = np.hstack([*candidates._nearest(vectors, nodes, nodes, 2)])
    nearest = (vectors @ vectors.T).topk(2).indices[:, 1].numpy()
    assert found.shape[1] == 2000
    assert np.sum(nearest[found[0]] == found[1]) > 800


def test_measures_break_ties_evenly():
    links, others = np.array([100.0, 90.0, 0.0]), np.arange(100.0)
    assert measured("hits_at_10", links, others) == pytest.approx(1.5 / 3)
    ranks = np.array([1, 1, 10, 11, 100, 101])
    assert measured("mrr", links, others) == pytest.approx(np.mean(1 / ranks))
    assert measured("average_precision", links, others) == pytest.approx((1 + 2 / 12 + 3 / 103) / 3)
