"""Every backend against the literal transcription, in outputs and gradients."""

import pytest
import torch
from literal import assert_near, assert_same_function, literal_route, random_graph, unit_channels

from disen_dgl import route
from disen_dgl._dgl import dgl
from disen_dgl.routing import frontend
from disen_dgl.routing.spec import RoutingSpec

# Between them: every compiled block size, folded and plain rows, padding, several groups.
SHAPES = [(1, 5), (2, 3), (3, 17), (4, 16), (4, 40), (5, 6), (7, 24), (8, 8), (12, 10), (33, 4)]


@pytest.mark.parametrize(("channels", "width"), SHAPES)
@pytest.mark.parametrize("hub_edges", [0, 300])
def test_any_shape(backend, channels, width, hub_edges):
    graph = random_graph(hub_edges=hub_edges)
    assert_same_function(
        lambda z: route(graph, z, 2, backend=backend),
        lambda z: literal_route(graph, z, z, 2),
        unit_channels(20, channels, width),
    )


@pytest.mark.parametrize(("iterations", "tau"), [(1, 1.0), (2, 0.03), (3, 0.2), (7, 5.0), (20, 1)])
@pytest.mark.parametrize("shape", [(4, 16), (12, 8)])
def test_weights_iterations_and_tau(backend, iterations, tau, shape):
    graph = random_graph(hub_edges=300)
    assert_same_function(
        lambda z, w: route(graph, z, iterations, tau, w, backend),
        lambda z, w: literal_route(graph, z, z, iterations, tau, w),
        unit_channels(20, *shape),
        torch.rand(graph.num_edges()) * 2,
    )


def test_input_is_not_normalised(backend):
    graph = random_graph()
    assert_same_function(
        lambda z: route(graph, z, 2, backend=backend),
        lambda z: literal_route(graph, z, z, 2),
        torch.randn(20, 8, 8) * 2,
    )


@pytest.mark.parametrize(("sources", "destinations"), [(15, 6), (6, 15)])
def test_pair_on_a_block(backend, sources, destinations):
    edges = (torch.randint(sources, (40,)), torch.randint(destinations, (40,)))
    block = dgl.create_block(edges, sources, destinations)
    assert_same_function(
        lambda z_src, z_dst: route(block, (z_src, z_dst), 2, backend=backend),
        lambda z_src, z_dst: literal_route(block, z_src, z_dst, 2),
        unit_channels(sources, 8, 8),
        unit_channels(destinations, 8, 8),
    )


def test_block_of_all_neighbours_equals_the_full_graph(backend):
    graph, z, seeds = random_graph(), unit_channels(20, 8, 8), torch.tensor([7, 0, 3])
    block = dgl.to_block(dgl.in_subgraph(graph, seeds), seeds)
    assert_same_function(
        lambda z: route(block, z[block.srcdata[dgl.NID]], 2, backend=backend),
        lambda z: literal_route(graph, z, z, 2)[seeds],
        z,
    )


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", [(3, 5), (8, 16), (9, 4)])
def test_fused_relu_and_normalisation(backend, relu, shape):
    graph, spec = random_graph(hub_edges=300), RoutingSpec(2, 0.7, relu, normalize=True)

    def literal(x):
        x = x.relu() if relu else x
        z = x / x.norm(dim=-1, keepdim=True).clamp_min(1e-30) * x.any(-1, keepdim=True)
        return literal_route(graph, z, z, 2, 0.7)

    x = torch.randn(20, *shape)
    x[3] = 0
    assert_same_function(lambda x: frontend.run(graph, x, spec, None, backend), literal, x)


@pytest.mark.parametrize("count", [1, 2, 3, 7])
@pytest.mark.parametrize("iterations", [1, 3])  # most tiles keep their history, or a few do
def test_any_thread_count_is_right_and_repeats_its_bits(threads, count, iterations):
    threads(count)
    graph = random_graph(3000, 30000, hub_edges=3000)
    z, weight = unit_channels(3000, 8, 8), torch.rand(graph.num_edges())
    upstream = torch.randn_like(z)

    def results(backend):
        inputs = (z.clone().requires_grad_(), weight.clone().requires_grad_())
        c = route(graph, inputs[0], iterations, edge_weight=inputs[1], backend=backend)
        return c, *torch.autograd.grad(c, inputs, upstream)

    for first, again, expected in zip(*map(results, ("numba", "numba", "dgl")), strict=True):
        assert torch.equal(first, again)
        assert_near(first, expected)


def test_strided_input_and_broadcast_gradient(backend):
    graph = random_graph()
    assert_same_function(
        lambda z: route(graph, z.permute(2, 1, 0), 2, backend=backend).sum((0, 2)),
        lambda z: literal_route(graph, *[z.permute(2, 1, 0)] * 2, 2).sum((0, 2)),
        unit_channels(20, 5, 8).permute(2, 1, 0).contiguous(),
    )


def test_backward_twice_gives_the_same_gradient(backend):
    z = unit_channels(20, 8, 8).requires_grad_()
    loss = route(random_graph(hub_edges=300), z, 2, backend=backend)[..., 0].sum()
    (first,) = torch.autograd.grad(loss, z, retain_graph=True)
    assert torch.equal(first, torch.autograd.grad(loss, z)[0])


def test_second_derivative_of_dgl_backend():
    graph = random_graph(5, 12)
    inputs = [each.double().requires_grad_() for each in (unit_channels(5, 2, 3), torch.rand(12))]
    assert torch.autograd.gradgradcheck(lambda z, w: route(graph, z, 2, 0.5, w, "dgl"), inputs)
