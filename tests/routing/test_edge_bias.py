"""A bias on each edge's logits, on every backend, against the literal transcription."""

import pytest
import torch
from literal import (
    assert_same_function,
    literal_gather,
    literal_route,
    random_graph,
    unit_channels,
)

from disen_dgl import route
from disen_dgl.routing import dgl_ops, frontend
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
        lambda z, c, b: dgl_ops.edge_probabilities(graph, z, c, RoutingSpec(1, 0.3), edge_bias=b),
        lambda z, c, b: ((z[sources] * c[destinations]).sum(-1) / 0.3 + b).softmax(1),
        *(z, c, bias),
    )
