"""A bias on each edge's logits, on every backend, against the literal transcription."""

import math

import pytest
import torch
from literal import (
    assert_near,
    assert_same_function,
    literal_gather,
    literal_route,
    random_graph,
    unit_channels,
)

from disen_dgl import route
from disen_dgl._dgl import dgl
from disen_dgl.routing import frontend, torch_ops
from disen_dgl.routing.spec import RoutingSpec


def assert_routes(graph, backend, bias, *weight, width=8, tau=0.5):
    assert_same_function(
        lambda z, b, w=None: route(graph, z, 3, tau, w, backend, edge_bias=b),
        lambda z, b, w=None: literal_route(graph, z, z, 3, tau, w, b),
        unit_channels(graph.num_src_nodes(), bias.shape[1], width),
        bias,
        *weight,
    )


def assert_gathers(graph, backend, bias, *weight, widths=(8, 16), tau=0.5):
    assert_same_function(
        lambda k, q, v, b, w=None: frontend.gather(graph, k, q, v, tau, w, backend, edge_bias=b),
        lambda k, q, v, b, w=None: literal_gather(graph, k, q, v, tau, w, b),
        unit_channels(graph.num_src_nodes(), bias.shape[1], widths[0]),
        unit_channels(graph.num_dst_nodes(), bias.shape[1], widths[0]),
        torch.randn(graph.num_src_nodes(), bias.shape[1], widths[1]),
        bias,
        *weight,
    )


# Between them: folded rows, padding, full vectors, several groups and several blocks.
@pytest.mark.parametrize(
    ("channels", "width"), [(2, 16), (3, 15), (4, 32), (7, 8), (8, 8), (19, 7)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_routing_of_any_shape(backend, channels, width, weighted):
    graph = random_graph(hub_edges=301, idtype=torch.int32 if weighted else torch.int64)
    weight = [torch.rand(361)] if weighted else []
    assert_routes(graph, backend, 2 * torch.randn(361, channels), *weight, width=width)


@pytest.mark.parametrize("shape", [(2, 3, 1), (4, 8, 32), (5, 8, 8), (8, 16, 8), (19, 5, 11)])
@pytest.mark.parametrize("weighted", [False, True])
def test_gathering_of_any_shape(backend, shape, weighted):
    graph = random_graph(hub_edges=301, idtype=torch.int32 if weighted else torch.int64)
    weight = [torch.rand(361)] if weighted else []
    assert_gathers(graph, backend, 2 * torch.randn(361, shape[0]), *weight, widths=shape[1:])


def test_edge_probabilities_follow_edge_ids():
    graph, (z, c), bias = random_graph(), unit_channels(2, 20, 4, 8), torch.randn(60, 4)
    sources, destinations = graph.edges()
    assert_same_function(
        lambda z, c, b: torch_ops.edge_probabilities(graph, z, c, RoutingSpec(1, 0.3), edge_bias=b),
        lambda z, c, b: ((z[sources] * c[destinations]).sum(-1) / 0.3 + b).softmax(1),
        *(z, c, bias),
    )


def test_with_one_channel_it_changes_nothing(backend):
    graph, z, bias = random_graph(), unit_channels(20, 1, 16), torch.randn(60, 1).requires_grad_()
    sums = route(graph, z, 2, backend=backend, values=z, edge_bias=bias)
    assert_near(sums, dgl.ops.copy_u_sum(graph, z))
    c = route(graph, z, 2, backend=backend, edge_bias=bias)
    assert_near(c, literal_route(graph, z.double(), z.double(), 2))
    (grad,) = torch.autograd.grad(sums.sum() + c.sum(), bias)
    assert grad.abs().max() < 1e-5


@pytest.mark.parametrize("channels", [4, 7])
@pytest.mark.parametrize("value", [14.0, -29.0, 59.0, 200.0, -1e9, -math.inf])
def test_some_large_biases_among_small_ones(backend, channels, value):
    graph, bias = random_graph(hub_edges=300), torch.randn(360, channels)
    bias[::50, 1] = value
    assert_routes(graph, backend, bias, width=16)
    assert_gathers(graph, backend, bias)


def test_biases_that_are_all_far_below_zero(backend):
    graph, bias = random_graph(), torch.randn(60, 5) - 120
    assert_routes(graph, backend, bias)
    assert_gathers(graph, backend, bias)


def test_it_is_not_divided_by_a_small_tau(backend):
    assert_routes(random_graph(), backend, 3 * torch.randn(60, 8), tau=0.03)


def test_minus_infinity_keeps_an_edge_out_of_a_channel(backend):
    graph, z, values = random_graph(), unit_channels(20, 4, 16), torch.randn(20, 4, 8)
    bias = torch.tensor([-math.inf, 0, -math.inf, -math.inf]).expand(60, 4)
    sums = route(graph, z, 2, backend=backend, values=values, edge_bias=bias)
    assert not sums[:, [0, 2, 3]].any()
    assert_near(sums[:, 1], dgl.ops.copy_u_sum(graph, values)[:, 1])


@pytest.mark.parametrize("as_index", [False, True])
def test_block_with_values_and_a_strided_bias(backend, as_index):
    index = torch.stack([torch.randint(15, (40,)), torch.randint(6, (40,))])
    block = dgl.create_block(tuple(index), 15, 6)
    graph = index if as_index else block

    def literal(src, dst, v, w, b):
        c = literal_route(block, src, dst, 2, 0.5, w, b.T)
        return literal_gather(block, src, c, v, 0.5, w, b.T)

    assert_same_function(
        lambda src, dst, v, w, b: route(
            graph, (src, dst), 2, 0.5, w, backend, values=v, edge_bias=b.T
        ),
        literal,
        *(unit_channels(rows, 8, 8) for rows in (15, 6, 15)),
        torch.rand(40),
        torch.randn(8, 40),
    )


def test_without_edges_its_gradient_is_empty(backend):
    graph, z = dgl.graph(([], []), num_nodes=3), unit_channels(3, 8, 8)
    bias = torch.ones(0, 8, requires_grad=True)
    c, sums = (route(graph, z, backend=backend, values=v, edge_bias=bias) for v in (None, z))
    assert_near(c + sums, z)
    assert torch.autograd.grad((c + sums).sum(), bias)[0].shape == (0, 8)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("z_too", [False, True])
def test_other_dtypes(backend, dtype, z_too):
    graph, z = random_graph(), unit_channels(20, 8, 8).to(dtype if z_too else torch.float32)
    bias = torch.randn(60, 8, dtype=dtype, requires_grad=True)
    takes_z = not z_too or backend == "dgl" or (backend == "triton" and dtype != torch.float64)
    c = route(graph, z, 2, backend=backend if takes_z else "auto", edge_bias=bias)
    expected = literal_route(graph, z.double(), z.double(), 2, bias=bias.double())
    tolerance = max(2 * torch.finfo(dtype).eps, 1e-5)
    assert c.dtype == z.dtype
    assert_near(c, expected, tolerance)
    assert_near(*(torch.autograd.grad(each.sum(), bias)[0] for each in (c, expected)), tolerance)


def test_dgl_has_its_second_derivative():
    graph, z = random_graph(5, 8), unit_channels(5, 3, 2).double()
    bias = torch.randn(8, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda b: route(graph, z, 2, edge_bias=b), bias)


@pytest.mark.parametrize("channels", [3, 11])
def test_threads_do_not_write_into_each_others_rows(threads, channels):
    threads(7)
    graph, z = random_graph(2000, 15000, hub_edges=1000), unit_channels(2000, channels, 16)
    bias, upstream = torch.randn(16000, channels, requires_grad=True), torch.randn_like(z)

    def results(backend):
        sums = route(graph, z, 2, backend=backend, values=z, edge_bias=bias)
        return sums, *torch.autograd.grad(sums, bias, upstream)

    for first, again, expected in zip(*map(results, ("numba", "numba", "dgl")), strict=True):
        assert torch.equal(first, again)
        assert_near(first, expected)
