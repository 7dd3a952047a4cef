import comparison_networks as networks
import pytest
import torch
from literal import assert_near

from disen_dgl import fit, load
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.settings import NetworkSettings


@pytest.fixture(scope="module")
def karate():
    return load("karate")


def normalised_adjacency(graph, self_loops):
    links = self_loops * torch.eye(graph.num_nodes())
    links[graph.edges()] = 1
    scale = links.sum(1).rsqrt()
    return scale[:, None] * links * scale


@pytest.mark.parametrize("projection", ["first", "every"])
def test_without_routing_is_gcns_propagation(karate, projection):
    settings = NetworkSettings(layers=2, projection=projection, feature_norm="none")
    network = networks.WithoutRouting.from_settings(settings, Sizes(34, 2)).eval()
    s, rows = normalised_adjacency(karate.graph, self_loops=1), karate.features
    for layer in network.layers:
        rows = s @ (layer.fc(rows) if layer.fc else rows).relu()
    assert_near(network(karate.graph, karate.features), network.classifier(rows))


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
