"""Gathering values, on every backend, against the literal sum in outputs and gradients."""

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

from disen_dgl import DisenConv, route
from disen_dgl._dgl import dgl
from disen_dgl.routing import frontend


def inputs_for(graph, channels=4, key_width=8, value_width=16):
    sources, destinations = graph.num_src_nodes(), graph.num_dst_nodes()
    sizes = [(sources, key_width), (destinations, key_width), (sources, value_width)]
    return [torch.randn(nodes, channels, width) for nodes, width in sizes]


def assert_literal(graph, backend, inputs, tau=1.0):
    def gather(keys, queries, values, weight=None):
        return frontend.gather(graph, keys, queries, values, tau, weight, backend)

    def literal(keys, queries, values, weight=None):
        return literal_gather(graph, keys, queries, values, tau, weight)

    assert_same_function(gather, literal, *inputs)


# Between them: rows that are padded, vectors that overlap, and full or part-filled groups.
SHAPES = [(1, 2, 16), (1, 3, 5), (2, 3, 1), (4, 8, 32), (4, 17, 16), (8, 16, 8), (19, 5, 11)]
SHAPES += [(1, 1, 8), (1, 1, 96), (1, 1, 128), (1, 1, 41), (3, 7, 8)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_any_shape(backend, shape, weighted):
    graph = random_graph(hub_edges=300, idtype=torch.int32 if weighted else torch.int64)
    weights = [torch.rand(graph.num_edges())] if weighted else []
    assert_literal(graph, backend, [*inputs_for(graph, *shape), *weights], tau=0.7)


@pytest.mark.parametrize("shape", [(1, 16), (4, 8), (9, 12), (2, 5)])
def test_values_that_are_the_keys(backend, shape):
    graph = random_graph(hub_edges=300)
    assert_same_function(
        lambda keys, queries: frontend.gather(graph, keys, queries, keys, 2.0, None, backend),
        lambda keys, queries: literal_gather(graph, keys, queries, keys, 2.0),
        *torch.randn(2, 20, *shape),
    )


@pytest.mark.parametrize("channels", [4, 8])
@pytest.mark.parametrize("score", [29.0, -29.0, 59.0, 100.0, -100.0])
def test_one_large_score_among_small_ones(backend, channels, score):
    graph = random_graph(hub_edges=300)
    keys, queries, values = inputs_for(graph, channels)
    keys[3], queries[:] = score / 8, 1
    found = frontend.gather(graph, keys, queries, values, 1.0, None, backend)
    assert_near(found, literal_gather(graph, keys.double(), queries.double(), values))


def test_scores_far_beyond_the_range_of_exp(backend):
    graph = random_graph()
    keys, queries, values = inputs_for(graph, 5)
    found = frontend.gather(graph, keys, queries, values, 0.01, None, backend)
    assert_near(found, literal_gather(graph, keys.double(), queries.double(), values, 0.01))


@pytest.mark.parametrize(("sources", "destinations"), [(15, 6), (6, 15)])
def test_block(backend, sources, destinations):
    edges = (torch.randint(sources, (40,)), torch.randint(destinations, (40,)))
    block = dgl.create_block(edges, sources, destinations)
    assert_literal(block, backend, inputs_for(block))


@pytest.mark.parametrize(("sources", "destinations"), [(0, 0), (3, 3), (0, 2), (2, 0)])
def test_without_edges_sums_and_gradients_are_zero(backend, sources, destinations):
    block = dgl.create_block(([], []), sources, destinations)
    inputs = [each.requires_grad_() for each in (*inputs_for(block), torch.ones(0))]
    sums = frontend.gather(block, *inputs[:3], 1.0, inputs[3], backend)
    assert torch.equal(sums, torch.zeros(destinations, 4, 16))
    assert not any(grad.any() for grad in torch.autograd.grad(sums.sum(), inputs))


def test_zero_queries_give_a_plain_mean_and_can_learn(backend):
    graph = random_graph()
    keys, queries, values = inputs_for(graph)
    weight = 4 / graph.in_degrees()[graph.edges()[1]]
    found = frontend.gather(graph, keys, 0 * queries, values, 1.0, weight, backend)
    assert_near(found, dgl.ops.copy_u_mean(graph, values))
    assert_literal(graph, backend, [keys, 0 * queries, values])


def test_strided_input_and_broadcast_gradient(backend):
    graph = random_graph()
    assert_same_function(
        lambda x: frontend.gather(graph, *x.chunk(3, 2), 1.0, None, backend).sum(0),
        lambda x: literal_gather(graph, *x.chunk(3, 2)).sum(0),
        torch.randn(20, 8, 24),
    )


@pytest.mark.parametrize("count", [2, 7])
@pytest.mark.parametrize("channels", [1, 8])
def test_any_thread_count_is_right_and_repeats_its_bits(threads, count, channels):
    threads(count)
    graph = random_graph(2000, 15000, hub_edges=1000)
    inputs = [x.requires_grad_() for x in (*inputs_for(graph, channels), torch.rand(16000))]
    upstream = torch.randn(2000, channels, 16)

    def results(backend):
        sums = frontend.gather(graph, *inputs[:3], 1.0, inputs[3], backend)
        return sums, *torch.autograd.grad(sums, inputs, upstream)

    for first, again, expected in zip(*map(results, ("numba", "numba", "dgl")), strict=True):
        assert torch.equal(first, again)
        assert_near(first, expected)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_other_dtypes_are_kept(dtype):
    graph = random_graph()
    inputs = [each.to(dtype) for each in inputs_for(graph)]
    found = frontend.gather(graph, *inputs)
    assert found.dtype == dtype
    expected = literal_gather(graph, *(each.double() for each in inputs))
    assert_near(found, expected, 2 * torch.finfo(dtype).eps)


def test_route_gathers_with_the_probabilities_of_its_final_c(backend):
    block = dgl.create_block((torch.randint(15, (40,)), torch.randint(6, (40,))), 15, 6)
    assert_same_function(
        lambda z, v, w: route(block, z, 2, 0.5, w, backend, values=v),
        lambda z, v, w: literal_gather(block, z, literal_route(block, z, z, 2, 0.5, w), v, 0.5, w),
        unit_channels(15, 8, 8),
        torch.randn(15, 8, 3),
        torch.rand(40),
    )


@pytest.mark.parametrize("iterations", [1, 2])
def test_layer_with_unscaled_output(backend, iterations):
    block = dgl.create_block((torch.randint(6, 15, (40,)), torch.randint(6, (40,))), 15, 6)
    layer = DisenConv(64, 64, 4, iterations, 0.5, weight=False, backend=backend, unit_output=False)

    def literal(x_src, x_dst, w):
        z, own = (
            torch.nn.functional.normalize(x.relu().view(-1, 4, 16), dim=2) for x in (x_src, x_dst)
        )
        c = literal_route(block, z, own, iterations - 1, 0.5, w)
        return (own + literal_gather(block, z, c, z, 0.5, w)).flatten(1)

    inputs = (torch.randn(15, 64), torch.randn(6, 64), torch.rand(40))
    assert_same_function(lambda src, dst, w: layer(block, (src, dst), w), literal, *inputs)
