"""Inputs on which other implementations have gone wrong."""

import pytest
import torch
from literal import assert_near, assert_same_function, random_graph, unit_channels

from disen_dgl import DisenConv, route
from disen_dgl._dgl import dgl


def normalize(z):
    return z / z.norm(dim=-1, keepdim=True)


def test_softmax_runs_over_one_edges_channels(backend):
    graph, x = dgl.graph(([0], [1])), torch.randn(2, 32)
    layer = DisenConv(32, 32, 4, tau=0.5, weight=False, relu=False, backend=backend)
    scores = (normalize(x[0].view(4, 8)) * layer(graph, x)[1].view(4, 8)).sum(-1)
    assert_near(layer.edge_probabilities(graph, x)[0], torch.softmax(scores / 0.5, 0))


@pytest.mark.parametrize(("edges", "alone"), [(([0], [1]), [0, 2]), (([], []), [0, 1, 2])])
def test_nodes_without_in_edges_give_their_own_unit_z(backend, edges, alone):
    graph = dgl.graph(edges, num_nodes=3)
    assert_same_function(
        lambda z: route(graph, z, backend=backend)[alone],
        lambda z: normalize(z)[alone],
        torch.randn(3, 4, 16),
    )


def test_graph_without_nodes(backend):
    z = torch.zeros(0, 8, 8, requires_grad=True)
    route(dgl.graph(([], [])), z, backend=backend).sum().backward()
    assert z.grad.shape == z.shape


def test_zero_stays_zero_and_passes_no_gradient(backend):
    z = torch.zeros(3, 8, 8, requires_grad=True)
    c = route(dgl.graph(([0], [1]), num_nodes=3), z, backend=backend)
    c.sum().backward()
    assert not c.any()
    assert not z.grad.any()


@pytest.mark.parametrize("tau", [1.0, 0.01])
def test_zero_feature_row_gives_bounded_gradients(backend, tau):
    x = torch.randn(20, 6)
    x[[0, 5]] = 0
    layer = DisenConv(6, 64, 8, tau=tau, backend=backend)
    y = layer(random_graph(), x.requires_grad_())
    y.sum().backward()
    assert y.isfinite().all()
    assert not x.grad[[0, 5]].any()
    assert layer.fc.weight.grad.abs().max() < 1e4


def test_node_with_100_000_neighbours(backend):
    graph = dgl.create_block((torch.arange(1, 100_001), torch.zeros(100_000).long()))

    def centre_only(z):
        c = z[0]
        for _ in range(2):
            c = normalize(z[0] + ((z[1:] * c).sum(-1, keepdim=True).softmax(1) * z[1:]).sum(0))
        return c

    z = normalize(torch.rand(100_001, 4, 8))
    assert_same_function(lambda z: route(graph, z, 2, backend=backend)[0], centre_only, z)


def test_int32_ids_and_every_sparse_format(backend):
    graph, x, weight = random_graph(), torch.randn(20, 6), torch.rand(60)
    layer = DisenConv(6, 64, 8, 2, backend=backend)
    for other in (graph.int(), graph.formats("csc"), graph.formats("csr"), graph.formats("coo")):
        for method in (layer.forward, layer.edge_probabilities):
            assert_near(method(other, x, weight), method(graph, x, weight), 1e-6)


@pytest.mark.parametrize("shape", [(8, 8), (3, 8)])
def test_nan_reaches_the_neighbours_and_no_further(backend, shape):
    z = unit_channels(4, *shape)
    z[0, 0, 0] = torch.nan
    c = route(dgl.graph(([0, 2], [1, 3])), z, backend=backend)
    assert c.isnan().flatten(1).any(1).tolist() == [True, True, False, False]
