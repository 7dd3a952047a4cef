"""The shared operations, against dense arithmetic and scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.feature_extraction.text import TfidfTransformer

from disen_dgl import graph_ops


@pytest.fixture
def weights():
    """A symmetric matrix in which node 0 has no links."""
    random = np.random.default_rng(0)
    upper = np.triu(random.random((30, 30)) * (random.random((30, 30)) < 0.2), 1)
    upper[0] = 0
    return upper + upper.T


@pytest.mark.parametrize(("self_loops", "added"), [(False, 0), (True, 0), (False, 2.5)])
def test_normalized_adjacency_follows_its_formula(weights, self_loops, added):
    given = sparse.csr_array(weights)
    found = graph_ops.normalized_adjacency(given, self_loops, added).toarray()
    looped = weights + self_loops * np.eye(30)
    degrees = (looped.sum(1) + added).clip(1e-30)
    np.testing.assert_allclose(found, looped / np.sqrt(np.outer(degrees, degrees)))
    assert (found == found.T).all()
    assert (given.toarray() == weights).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_spreading_gives_powers_and_tends_to_page_rank(weights, dtype):
    step = graph_ops.normalized_adjacency(sparse.csr_array(weights))
    start = np.random.default_rng(1).random((3, 30)).astype(dtype).T
    start.flags.writeable = False
    for count, rows in zip((0, 1, 4), graph_ops.spread(step, start, (0, 1, 4)), strict=True):
        power = np.linalg.matrix_power(step.toarray(), count)
        np.testing.assert_allclose(rows, power @ start, rtol=1e-5)
        assert rows.dtype == dtype
    (limit,) = graph_ops.spread(step, start, [80], restart=0.2)
    exact = np.linalg.solve(np.eye(30) - 0.8 * step.toarray(), 0.2 * start)
    np.testing.assert_allclose(limit, exact, rtol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 5, 400])
def test_spreading_to_some_nodes_gives_their_rows_of_the_powers(count):
    random = np.random.default_rng(count)
    step = random.random((400, 400)) * (random.random((400, 400)) < 0.005)
    start, nodes = random.random((400, 2)), random.integers(400, size=count)
    for hops in (0, 2, 9):
        before = start.copy()
        found = list(graph_ops.spread_to(sparse.csr_array(step), start, nodes, hops))
        powers = [np.linalg.matrix_power(step, hop)[nodes] @ start for hop in range(hops + 1)]
        np.testing.assert_allclose(found, powers)
        assert (start == before).all()


def test_common_neighbours_are_the_entries_of_the_square(weights):
    members = np.hstack([weights, weights[:, :9]]) > 0
    pairs = np.random.default_rng(2).permutation(np.indices((30, 30)).reshape(2, -1), axis=1)
    found = graph_ops.common_neighbours(sparse.csr_array(members), pairs)
    assert (found == (members.astype(int) @ members.T)[tuple(pairs)]).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, aslinearoperator])
def test_truncated_svd_finds_the_leading_directions(form):
    matrix = np.random.default_rng(3).normal(size=(60, 40)) * 0.7 ** np.arange(40)
    values, directions = graph_ops.truncated_svd(form(matrix), 4)
    _, exact_values, exact = np.linalg.svd(matrix)
    np.testing.assert_allclose(values, exact_values[:4])
    np.testing.assert_allclose(abs(exact[:4] @ directions), np.eye(4), atol=1e-6)


def test_inverse_document_frequency_is_scikit_learns(weights):
    found = graph_ops.inverse_document_frequency((weights > 0).sum(0), len(weights))
    np.testing.assert_allclose(found, TfidfTransformer().fit(weights).idf_, rtol=1e-6)
