import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse

from disen_dgl import InputError, load, spectral
from disen_dgl._dgl import dgl

CLUB = nx.karate_club_graph()


def every_kind():
    links = nx.to_scipy_sparse_array(CLUB, format="coo")
    graph = dgl.graph((torch.tensor(links.row), torch.tensor(links.col)))
    graph.edata["weight"] = torch.tensor(links.data).float()
    matrices = [links, sparse.csr_matrix(links), links.tolil(), links.toarray()]
    return [CLUB, graph, graph.formats("csc"), load(CLUB), *matrices]


@pytest.mark.parametrize("graph", every_kind(), ids=lambda graph: type(graph).__name__)
@pytest.mark.parametrize("weight", ["weight", None])
def test_matrices_follow_their_formulas(graph, weight):
    looped = nx.to_numpy_array(CLUB, weight=weight) + np.eye(34)
    expected = {
        spectral.normalized_adjacency: looped / np.sqrt(np.outer(*[looped.sum(0)] * 2)),
        spectral.normalized_laplacian: nx.normalized_laplacian_matrix(
            CLUB, weight=weight
        ).toarray(),
        spectral.laplacian: nx.laplacian_matrix(CLUB, weight=weight).toarray(),
    }
    for function, dense in expected.items():
        matrix = function(graph, weight=weight)
        assert isinstance(matrix, sparse.csr_array)
        np.testing.assert_allclose(matrix.toarray(), dense, atol=1e-14)


def test_own_loops_and_repeats_do_not_count():
    graph = dgl.graph(([0, 0, 1, 1], [1, 1, 0, 1]), num_nodes=3)
    expected = [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]
    np.testing.assert_allclose(spectral.normalized_adjacency(graph).toarray(), expected)
    assert spectral.normalized_laplacian(graph).diagonal().tolist() == [1, 1, 0]


def test_directed_graph_is_symmetrised_with_a_warning():
    with pytest.warns(UserWarning, match="symmetrised"):
        matrix = spectral.laplacian(sparse.csr_array([[0, 2, 0], [5, 0, 1], [0, 0, 0]]))
    assert matrix.toarray().tolist() == [[5, -5, 0], [-5, 6, -1], [0, -1, 1]]


def test_input_is_left_as_it_was():
    links = sparse.csr_array([[1.0, 2], [2, 0]])
    spectral.normalized_adjacency(links, weight=None)
    assert links.toarray().tolist() == [[1, 2], [2, 0]]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph(), "empty"),
        (nx.Graph([(0, 1, {"weight": -1})]), "negative"),
        (sparse.csr_array([[0, np.nan], [1, 0]]), "NaN"),
        (sparse.csr_array((2, 3)), "square"),
        ("karate", "Expected a DGL graph"),
    ],
)
def test_bad_graph(graph, message):
    with pytest.raises(InputError, match=message):
        spectral.normalized_adjacency(graph)
