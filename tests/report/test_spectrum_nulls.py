"""Data without signal gets no finding. benchmarks/spectrum_nulls.py measures it at length."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from spectrum_nulls import GRAPHS, LABELS, PLANTED, claims

from disen_dgl import spectral
from disen_dgl.spectral.chance import beats_chance, rewired
from disen_dgl.spectral.matrices import adjacency


@pytest.mark.parametrize(
    ("graph", "labels"),
    [
        ("100 nodes, 150 links", "6 rare"),
        ("100 nodes, 60 links", "2 classes"),
        ("100 nodes, skewed degrees", "2 classes, a quarter known"),
        ("100 nodes, a tree with hubs", "20 classes"),
        ("20 nodes, 30 links", "Several to a node"),
        ("20 nodes, 30 links", "Numbers"),
    ],
)
def test_few_findings_are_claimed_of_random_data(graph, labels):
    shares = claims(GRAPHS[graph], LABELS[labels], draws=12)
    assert np.mean(list(shares.values())) <= 0.05


def test_planted_classes_are_claimed():
    assert set(claims(*PLANTED["2 blocks of 15"], draws=1).values()) == {1}


def test_one_draw_may_reach_the_score_but_not_two():
    def beats(*scores):
        draws = iter(scores)
        return beats_chance(1, lambda _: next(draws, 0))

    assert beats(0, 1)
    assert not beats(0, 1, 0, 1)


def test_rewiring_keeps_the_degrees_but_for_self_loops():
    links = adjacency(nx.barabasi_albert_graph(150, 2, seed=0))
    isolated = sparse.csr_array((1000, 1000))  # which must not take the places in the sample
    other = rewired(sparse.block_diag([links, isolated], "csr"), np.random.default_rng(0))
    lost = np.sort(links.sum(axis=1)) - np.sort(other.sum(axis=1))
    assert lost.min() >= 0
    assert lost.sum() < 0.05 * links.nnz


def test_random_features_have_the_profile_given_for_chance():
    spectrum = spectral.analyze(nx.barabasi_albert_graph(300, 2, seed=0))
    features = spectrum.profile(np.random.default_rng(1).normal(size=(300, 40)))
    assert features.frequency == pytest.approx(spectrum.noise.frequency, abs=0.02)
    assert features.leading_share == pytest.approx(spectrum.noise.leading_share, abs=0.01)
