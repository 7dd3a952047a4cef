import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse

from disen_dgl import InputError, spectral


@pytest.fixture(scope="module")
def s():
    return spectral.normalized_adjacency(nx.powerlaw_cluster_graph(600, 2, 0.5, seed=0))


def test_a_mix_of_two_eigenvectors(s):
    values, vectors = np.linalg.eigh(s.toarray())
    low = np.abs(values + 0.1).argmin()
    signal = vectors[:, -1] + 2 * vectors[:, low]
    assert spectral.rayleigh_quotient(s, signal) == pytest.approx(0.2 + 0.8 * values[low])
    expected = [0.2, 0, 0, 0, 0, 0.8, 0, 0, 0, 0]
    for method, tolerance in (("exact", 1e-12), ("polynomial", 1e-3)):
        assert spectral.band_energy(s, signal, method=method) == pytest.approx(
            expected, abs=tolerance
        )


@pytest.mark.parametrize("columns", [3, 500])
def test_polynomial_method_agrees_with_the_exact_one(s, columns):
    signal = s @ np.random.default_rng(0).normal(size=(600, columns)) + 0.1
    exact, fast = (spectral.band_energy(s, signal, method=each) for each in ("exact", "polynomial"))
    assert fast == pytest.approx(exact, abs=0.015)
    assert fast.sum() == pytest.approx(1)


def test_density_of_eigenvalues(s):
    counts, _ = np.histogram(1 - np.linalg.eigvalsh(s.toarray()).clip(max=1), 7, (0, 2))
    assert spectral.eigenvalue_density(s, 7) == pytest.approx(counts / 600)
    assert spectral.eigenvalue_density(s, 7, method="polynomial") == pytest.approx(
        counts / 600, abs=0.015
    )


@pytest.mark.parametrize("method", ["exact", "polynomial"])
def test_eigenvalue_on_a_bands_edge_is_shared(method):
    triangle = spectral.normalized_adjacency(nx.cycle_graph(3))  # 1, 0, 0
    assert spectral.eigenvalue_density(triangle, 2, method=method) == pytest.approx(
        [2 / 3, 1 / 3], abs=1e-4
    )


def test_every_kind_of_signal(s):
    dense = np.random.default_rng(0).poisson(0.3, (600, 4)).astype(float)
    expected = np.trace(dense.T @ s @ dense) / np.square(dense).sum()
    tensor = torch.tensor(dense, dtype=torch.float32)
    for signal in (dense, sparse.csr_matrix(dense), tensor.to_sparse(), tensor.requires_grad_()):
        assert spectral.rayleigh_quotient(s, signal) == pytest.approx(expected)


@pytest.mark.parametrize("signal", [np.zeros(600), np.ones(599), np.full(600, np.nan)])
def test_bad_signal(s, signal):
    with pytest.raises(InputError, match="signal"):
        spectral.band_energy(s, signal)


def test_profile_leaves_out_what_tells_no_nodes_apart():
    analysis = spectral.analyze(nx.circular_ladder_graph(12), k=4)
    _, vectors = np.linalg.eigh(analysis.S.toarray())
    profile = analysis.profile(100 + analysis.fiedler.vector + 3 * vectors[:, 0])
    assert (profile.fiedler_share, profile.leading_share) == pytest.approx((0.1, 0.1))
    assert profile.frequency == pytest.approx(0.1 * analysis.gap + 0.9 * 1.5)
    assert analysis.profile(np.full(24, 7.0)) is None
