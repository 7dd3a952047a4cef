"""DiffusionGCN, against its formulas."""

import pytest
import torch
from literal import assert_near, assert_same_function, literal_gather, literal_route, random_graph

from disen_dgl import DiffusionGCN
from disen_dgl._dgl import dgl
from disen_dgl.nn.dropout import drop_rows


def network(layers, **settings):
    settings |= {"readout": "mean", "own_layers": 1, "tau": 0.5}
    return DiffusionGCN(6, 3, 4, 8, layers, **settings).eval().requires_grad_(False)


def layer_by_hand(graph, z, iterations, routes):
    degrees = torch.stack([graph.out_degrees(), graph.in_degrees()]) + 1.0
    sent, received = degrees[:, :, None, None] ** -0.5
    keys = torch.nn.functional.normalize(z, dim=-1)
    queries = literal_route(graph, keys, keys, iterations - 1, 0.5) * routes
    return (z * sent + 4 * literal_gather(graph, keys, queries, z * sent, 0.5)) * received


@pytest.mark.parametrize(("iterations", "route_every"), [(1, 1), (3, 1), (2, 2)])
def test_values_and_gradients(iterations, route_every):
    model, graph = network(3, iterations=iterations, route_every=route_every), random_graph()

    def by_hand(x):
        layers = [(x @ model.layers[0].fc.weight.double()).relu().view(20, 4, 8)]
        for depth in range(3):
            layers.append(layer_by_hand(graph, layers[-1], iterations, depth % route_every == 0))
        return torch.stack(layers).mean(0).flatten(1) @ model.classifier.weight.double()

    assert_same_function(lambda x: model(graph, x), by_hand, torch.randn(20, 6))


def test_edge_probabilities_are_those_that_weigh_the_neighbours():
    model, graph, x = network(1, iterations=2), random_graph(), torch.randn(20, 6)
    sources, destinations = graph.edges()
    z = (x @ model.layers[0].fc.weight).relu().view(20, 4, 8)
    z = z * (graph.out_degrees() + 1.0)[:, None, None] ** -0.5
    messages = 4 * model.edge_probabilities(graph, x)[:, :, None] * z[sources]
    sums = z.index_add(0, destinations, messages)
    assert_near(model.embed(graph, x), sums * (graph.in_degrees() + 1.0)[:, None, None] ** -0.5)


def test_a_layer_that_does_not_route_has_uniform_probabilities():
    layer = network(2, route_every=2).layers[1]
    assert_near(layer.edge_probabilities(random_graph(), torch.rand(20, 32)), torch.ones(60, 4) / 4)


def test_an_edge_index_gives_the_same():
    model, graph, x = network(2, route_every=2), random_graph(), torch.randn(20, 6)
    weight = torch.rand(graph.num_edges(), 1)
    assert_near(model(x, torch.stack(graph.edges()), weight), model(graph, x, weight))


def test_a_users_blocks_are_exact_where_all_degrees_are_equal():
    ring = dgl.to_bidirected(dgl.graph((torch.arange(20), torch.arange(1, 21) % 20)))
    model, x, seeds = network(2), torch.randn(20, 6), torch.tensor([4, 0, 9])
    inputs, _, blocks = dgl.dataloading.MultiLayerFullNeighborSampler(2).sample(ring, seeds)
    assert_near(model(blocks, x[inputs]), model(ring, x)[seeds])


def test_node_dropout_takes_whole_rows_and_keeps_the_mean():
    rows = torch.rand(10_000, 3) + 1
    scales = drop_rows(rows, 0.75, training=True) / rows
    assert_near(scales, scales[:, :1].round().expand(-1, 3))
    assert scales.round().unique().tolist() == [0, 4]
    assert scales.mean() == pytest.approx(1, abs=0.06)
    assert torch.equal(drop_rows(rows, 0.75, training=False), rows)
