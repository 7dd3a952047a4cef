import networkx as nx
import numpy as np
import pytest

from disen_dgl import InputError, load, spectral


def fiedler_of(graph):
    return spectral.fiedler(spectral.normalized_adjacency(graph))


def test_karates_signs_miss_nodes_2_and_8():
    data = load("karate")
    analysis = spectral.analyze(data)
    side = analysis.cuts["sign"].side
    wrong = (side != side[0]) != data.labels.numpy()
    assert np.flatnonzero(wrong).tolist() == [2, 8]
    assert analysis.agreement(data.labels)["sign"]["matched"] == 32 / 34
    assert (analysis.nodal_domains, analysis.fiedler.unique) == (2, True)
    assert not analysis.fiedler.fringe


def test_repeated_eigenvalue_is_flagged():
    assert not fiedler_of(nx.cycle_graph(6)).unique
    assert not spectral.analyze(nx.cycle_graph(6), k=1).fiedler.unique
    assert fiedler_of(nx.path_graph(2)).unique


def test_largest_component_is_the_one_that_is_cut():
    graph = nx.disjoint_union(nx.path_graph(2), nx.barbell_graph(3, 0))
    fiedler = fiedler_of(graph)
    assert fiedler.value == pytest.approx(0.8604, abs=5e-5)
    for cut in (
        spectral.sign_cut(graph, fiedler.vector),
        spectral.sweep_cut(graph, fiedler.vector),
        spectral.kernighan_lin(graph),
    ):
        assert cut.side.tolist() in ([-1, -1, 1, 1, 1, 0, 0, 0], [-1, -1, 0, 0, 0, 1, 1, 1])
        assert (cut.sizes, cut.weight, cut.conductance) == ((3, 3), 1, 1 / 7)


@pytest.mark.parametrize("seed", range(5))
def test_sweep_finds_the_best_threshold(seed):
    graph, random = (
        nx.connected_watts_strogatz_graph(30, 4, 0.3, seed=seed),
        np.random.default_rng(seed),
    )
    nx.set_edge_attributes(graph, {edge: random.random() for edge in graph.edges}, "weight")
    vector = fiedler_of(graph).vector
    order = np.argsort(
        vector / np.sqrt([1 + degree for _, degree in graph.degree(weight="weight")])
    )
    best = min(nx.conductance(graph, set(order[:size]), weight="weight") for size in range(1, 30))
    assert spectral.sweep_cut(graph, vector).conductance == pytest.approx(best)


def test_kernighan_lin_repeats_for_a_seed():
    graph = nx.connected_watts_strogatz_graph(60, 4, 0.3, seed=0)
    assert len({tuple(spectral.kernighan_lin(graph, seed=3).side) for _ in range(5)}) == 1


def test_kernighan_lin_is_that_of_networkx():
    pytest.importorskip("networkx", "3.6")  # earlier ones break ties otherwise, given a start
    graph = nx.connected_watts_strogatz_graph(60, 4, 0.3, seed=0)
    matrix = nx.to_scipy_sparse_array(graph)
    half, _ = nx.community.kernighan_lin_bisection(nx.from_scipy_sparse_array(matrix), seed=3)
    assert set(np.flatnonzero(spectral.kernighan_lin(matrix, seed=3).side)) == half


def test_clusters_are_the_cliques_from_the_largest():
    sizes = [2, 6, 12, 8, 10]
    graph = nx.disjoint_union_all(map(nx.complete_graph, sizes))
    nx.add_cycle(graph, [2, 8, 20, 28])
    analysis = spectral.analyze(graph, k=3, clusters=4)
    assert analysis.clusters.tolist() == np.repeat([-1, 3, 0, 2, 1], sizes).tolist()
    assert len(analysis.largest.values) == 3
    agreement = analysis.agreement(np.repeat(range(5), sizes))
    assert agreement["clusters"] == {"matched": 1, "adjusted_rand": 1}
    assert spectral.analyze(graph).clusters is None


@pytest.mark.parametrize(
    ("count", "expected"), [(2, [0, 1, 1, -1]), (3, [0, 1, 1, 2]), (4, [0, 1, 2, 3])]
)
def test_separate_parts_are_the_first_clusters(count, expected):
    graph = nx.disjoint_union_all(map(nx.complete_graph, [20, 8, 7, 5, 1]))
    graph.add_edge(20, 28)
    analysis, sizes = spectral.analyze(graph, clusters=count), [20, 8, 7, 5, 1]
    assert analysis.parts.tolist() == np.repeat([0, 1, 1, 2, -1], sizes).tolist()
    assert analysis.clusters.tolist() == np.repeat([*expected, -1], sizes).tolist()


@pytest.mark.parametrize(("clusters", "cause"), [(1, "2 or more"), (7, "at most 6")])
def test_bad_number_of_clusters(clusters, cause):
    with pytest.raises(InputError, match=cause):
        spectral.analyze(nx.cycle_graph(6), clusters=clusters)


def test_nodal_domains_leave_out_zeros():
    domains = spectral.nodal_domains(nx.path_graph(6), [1, 2, 1e-17, 3, -1, -1])
    groups = {tuple(np.flatnonzero(domains == each)) for each in range(3)}
    assert groups == {(0, 1), (3,), (4, 5)}
    assert domains[2] == -1


def test_graph_without_edges():
    for function in (spectral.analyze, fiedler_of):
        with pytest.raises(InputError, match="empty"):
            function(nx.empty_graph(3))
