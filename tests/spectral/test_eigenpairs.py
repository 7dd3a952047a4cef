import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from disen_dgl import InputError, load, spectral
from disen_dgl.spectral import eigenpairs, lanczos, shift_invert


def leading(graph, k, self_loops=True):
    return spectral.leading_eigenpairs(spectral.normalized_adjacency(graph, self_loops), k)


def assert_agrees_with_dense(s, k):
    pairs = spectral.leading_eigenpairs(s, k)
    np.testing.assert_allclose(pairs.values, np.linalg.eigvalsh(s.toarray())[::-1][:k], atol=1e-8)
    np.testing.assert_allclose(s @ pairs.vectors, pairs.vectors * pairs.values, atol=1e-8)
    np.testing.assert_allclose(pairs.vectors.T @ pairs.vectors, np.eye(k), atol=1e-8)
    assert np.all(np.diff(pairs.values) <= 0)
    return pairs


@pytest.mark.parametrize(
    ("graph", "self_loops", "expected"),
    [
        (nx.Graph(nx.karate_club_graph().edges()), True, [1, 0.8961, 0.7741, 0.7011]),
        (nx.disjoint_union_all([nx.cycle_graph(3)] * 2), True, [1, 1, 0, 0, 0, 0]),
        (nx.disjoint_union_all(map(nx.path_graph, range(30, 40))), True, [1] * 10),
        (nx.cycle_graph(6), True, [1, 2 / 3, 2 / 3]),
        (nx.barbell_graph(3, 0), True, [1, 0.8604]),
        (nx.barbell_graph(3, 0), False, [1, 0.7953]),
        (nx.complete_bipartite_graph(3, 3), True, [1, 0.25]),
        (nx.path_graph(2), True, [1, 0]),
        (nx.disjoint_union(nx.empty_graph(2), nx.path_graph(2)), False, [1, 0, 0, -1]),
    ],
)
def test_known_spectra(graph, self_loops, expected):
    assert leading(graph, len(expected), self_loops).values == pytest.approx(expected, abs=5e-5)


def test_long_path():
    values = leading(nx.path_graph(2000), 5, self_loops=False).values
    assert values == pytest.approx(np.cos(np.pi * np.arange(5) / 1999), abs=1e-12)


def with_twins(size):
    """Equal tails on one node: each of their eigenvalues comes many times."""
    graph = nx.gnm_random_graph(5 * size, 15 * size, seed=size)
    for twin in range(size):
        nx.add_path(graph, [0, *((twin, step) for step in range(4))])
    return graph


RICH_IN_REPEATS = [
    lambda size: nx.grid_2d_graph(size, size),
    lambda size: nx.grid_2d_graph(size, size, periodic=True),
    lambda size: nx.balanced_tree(2 + size % 3, 4),
    lambda size: nx.hypercube_graph(4 + size % 4),
    lambda size: nx.star_graph(10 * size),
    lambda size: nx.complete_graph(5 * size),
    lambda size: nx.complete_bipartite_graph(3 * size, 4 * size),
    lambda size: nx.ring_of_cliques(size, 6),
    lambda size: nx.windmill_graph(size, 7),
    lambda size: nx.cycle_graph(12 * size),
    lambda size: nx.empty_graph(size // 4),
    with_twins,
]


@pytest.fixture(scope="class")
def sparse_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(eigenpairs, "DENSE_NODES", 12)
        patch.setattr(shift_invert, "further_pairs", lambda *_: None)
        yield


@pytest.mark.usefixtures("sparse_path")
class TestSparsePath:
    @settings(max_examples=60)
    @given(
        st.lists(st.tuples(st.sampled_from(RICH_IN_REPEATS), st.integers(6, 16)), max_size=2),
        st.sampled_from(RICH_IN_REPEATS[:-2]),
        st.integers(1, 20),
        st.booleans(),
    )
    def test_agrees_with_dense(self, parts, main, k, self_loops):
        graph = nx.disjoint_union_all([main(14), *(make(size) for make, size in parts)])
        assert_agrees_with_dense(spectral.normalized_adjacency(graph, self_loops), k)

    def test_repeats_are_found_by_the_search(self, monkeypatch):
        s = spectral.normalized_adjacency(with_twins(30))
        values = assert_agrees_with_dense(s, 25).values
        assert np.ptp(values[3:]) < 1e-9
        monkeypatch.setattr(lanczos, "_count_displaced", lambda *_: 0)
        assert spectral.leading_eigenpairs(s, 25).values[-1] < values[-1] - 0.01

    @pytest.mark.parametrize("self_loops", [False, True])
    def test_weighted(self, self_loops):
        links = sparse.random(200, 200, 0.03, random_state=0)
        assert_agrees_with_dense(spectral.normalized_adjacency(links + links.T, self_loops), 8)

    def test_same_vectors_on_every_run(self):
        first, again = (leading(nx.grid_2d_graph(15, 15), 9).vectors for _ in range(2))
        assert np.array_equal(first, again)

    def test_no_convergence_is_an_error(self, monkeypatch):
        monkeypatch.setattr(lanczos, "_RESTARTS", 1)
        with pytest.raises(spectral.ConvergenceError, match="did not converge"):
            leading(nx.path_graph(5000), 4)

    def test_loose_answer_is_an_error(self, monkeypatch):
        monkeypatch.setattr(lanczos, "_TOLERANCE", 0.1)
        with pytest.raises(spectral.ConvergenceError):
            leading(nx.path_graph(2000), 4)


THIN = {
    "star": nx.star_graph(450),
    "wheel": nx.wheel_graph(450),
    "cycle": nx.cycle_graph(450),
    "windmill": nx.windmill_graph(150, 4),
    "balanced tree": nx.balanced_tree(4, 5).subgraph(range(600)),
    "tree with hubs": nx.barabasi_albert_graph(450, 1, seed=0),
    "joined wheels": nx.compose(
        nx.disjoint_union_all([nx.wheel_graph(150)] * 3), nx.cycle_graph([0, 150, 300])
    ),
    "ladder": nx.circular_ladder_graph(220),
}


@pytest.mark.parametrize("self_loops", [False, True])
@pytest.mark.parametrize("shape", THIN)
def test_thin_graphs_need_no_lanczos(monkeypatch, shape, self_loops):
    monkeypatch.delattr(lanczos, "further_pairs")
    assert_agrees_with_dense(spectral.normalized_adjacency(THIN[shape], self_loops), 16)


def test_thin_graph_whose_pivots_nearly_vanish():
    """Rounding can then spoil their count, and Lanczos takes over."""
    graph = nx.complete_bipartite_graph(3, 450)
    assert_agrees_with_dense(spectral.normalized_adjacency(graph, self_loops=False), 16)


def test_thin_graph_with_uneven_weights():
    weights = 10 ** np.random.default_rng(0).uniform(-2, 2, 499)
    links = sparse.diags([weights, weights], [-1, 1])
    assert_agrees_with_dense(spectral.normalized_adjacency(links), 16)


def test_pivots_notice_a_missed_eigenvalue():
    s = spectral.normalized_adjacency(nx.cycle_graph(20))
    values = np.linalg.eigvalsh(s.toarray())[::-1][1:6]  # two equal pairs, and one more
    shift = (values[3] + values[4]) / 2
    assert shift_invert._solver_above(s, shift, values) is not None
    assert shift_invert._solver_above(s, shift, values[1:]) is None


def test_graph_that_would_fill_in_is_left_to_lanczos():
    s = spectral.normalized_adjacency(nx.random_regular_graph(4, 2000, seed=0))
    assert shift_invert.further_pairs(s, np.full(2000, 2000**-0.5), 3) is None


def test_both_paths_give_the_same_signs(monkeypatch):
    dense = leading(nx.path_graph(300), 6).vectors
    monkeypatch.setattr(eigenpairs, "DENSE_NODES", 12)
    np.testing.assert_allclose(leading(nx.path_graph(300), 6).vectors, dense, atol=1e-7)


def test_cora(data_dir):
    s = spectral.normalized_adjacency(load("cora", data_dir=data_dir))
    assert np.sum(assert_agrees_with_dense(s, 100).values == 1) == 78
    fiedler = spectral.fiedler(s)
    assert (len(fiedler.nodes), fiedler.localization, fiedler.fringe) == (2485, 18, True)


@pytest.mark.parametrize("k", [0, 7, 2.5])
def test_bad_k(k):
    with pytest.raises(InputError, match=r"^k "):
        leading(nx.cycle_graph(6), k)


@pytest.mark.parametrize(
    "make", [nx.adjacency_matrix, spectral.normalized_laplacian, lambda graph: graph]
)
def test_other_matrices_are_refused(make):
    with pytest.raises(InputError, match="normalized_adjacency"):
        spectral.leading_eigenpairs(make(nx.path_graph(5)), 2)


def test_localization():
    vectors = np.column_stack([np.ones(100), np.eye(100)[7], np.arange(100) < 10])
    assert spectral.localization(vectors).tolist() == [90, 1, 9]
