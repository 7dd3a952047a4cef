import comparison_networks as networks
import pytest
import torch
from literal import assert_near

from disen_dgl import fit, load


@pytest.fixture(scope="module")
def karate():
    return load("karate")


def normalised_adjacency(graph, self_loops):
    links = self_loops * torch.eye(graph.num_nodes())
    links[graph.edges()] = 1
    scale = links.sum(1).rsqrt()
    return scale[:, None] * links * scale


def test_chebyshev_layer_is_the_polynomials(karate):
    layer, rows = networks.ChebyshevLayer(5, 4), torch.randn(34, 5)
    scaled_laplacian = -normalised_adjacency(karate.graph, self_loops=0)
    zeroth, first, second = layer.project(rows).split(4, dim=1)
    expected = zeroth + scaled_laplacian @ (first + 2 * scaled_laplacian @ second) - second
    assert_near(layer(karate.graph, rows, None), expected)


@pytest.mark.parametrize("model", ["chebnet", "monet"])
def test_stacks_learn_the_club(karate, model):
    assert fit(karate, recipe="gcn", model=model, learning_rate=0.05, epochs=25).test > 0.8


@pytest.mark.parametrize("register", [networks.register_rgcn, networks.register_relational_gat])
def test_relational_networks_find_the_relation_that_matters(library, register):
    data = load(library[0], nodes=library[1])
    assert fit(data, model=register(data), channel_width=8, epochs=15).test > 0.9
