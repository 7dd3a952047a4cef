"""The residual networks against their formulas on a dense adjacency matrix."""

import pytest
import torch
from literal import assert_near

from disen_dgl._dgl import dgl
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.normalization import BatchNorm, measuring_statistics
from disen_dgl.nn.registry import build_network
from disen_dgl.nn.settings import NetworkSettings

NODES, CHANNELS, WIDTH = 15, 2, 4


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def problem(request):
    """A directed graph whose last node has no in-edges, and its adjacency by destination."""
    links = (torch.rand(NODES, NODES) < 0.3).fill_diagonal_(False)
    links[-1] = False
    destinations, sources = links.nonzero().T
    weight = torch.rand(len(sources)) + 0.5 if request.param else None
    adjacency = links.float() if weight is None else links.float().masked_scatter(links, weight)
    return dgl.graph((sources, destinations), num_nodes=NODES), weight, adjacency


def build(model, **settings):
    size = {"channels": CHANNELS, "channel_width": WIDTH, "layers": 2, "degree_scale": 1.0}
    network = build_network(NetworkSettings(model=model, **size | settings), Sizes(6, 3)).eval()
    for name, values in network.state_dict().items():
        if values.is_floating_point():
            values.uniform_(0.5, 2) if "var" in name else values.normal_(std=0.4)
    return network


def activated(activation, rows):
    norm = activation.norm
    standard = (rows - norm.running_mean) / (norm.running_var + norm.eps).sqrt()
    return (standard * norm.weight + norm.bias).relu()


def mean(weights, z):
    return weights @ z / weights.sum(1, keepdim=True).clamp_min(1e-9)


def routing_probabilities(aggregation, z):
    keys, queries = (each.view(NODES, CHANNELS, WIDTH) for each in (z, aggregation.query(z)))
    return (torch.einsum("ukd,vkd->uvk", queries, keys) / WIDTH**0.5).softmax(2)


def routed(aggregation, adjacency, z):
    p, total = routing_probabilities(aggregation, z), adjacency.sum(1, keepdim=True).clamp_min(1e-9)
    parts = [(adjacency * p[..., k]) @ part for k, part in enumerate(z.chunk(CHANNELS, 1))]
    return CHANNELS * torch.cat(parts, 1) / total


def symmetric(aggregation, adjacency, z):
    looped = adjacency + torch.eye(NODES)
    weighted = (adjacency != adjacency.sign()).any()
    sent = looped.sum(1 if weighted else 0)  # as the plain GCN has it
    return looped / (looped.sum(1, keepdim=True) * sent).sqrt() @ z


def attended(aggregation, adjacency, z):
    scores = torch.nn.functional.leaky_relu(
        aggregation.destination(z)[:, None] + aggregation.source(z), 0.2
    )
    parts = enumerate(z.chunk(CHANNELS, 1))
    return torch.cat([mean(adjacency * scores[..., k].exp(), part) for k, part in parts], 1)


AGGREGATIONS = {
    "residual": routed,
    "residual-sage": lambda aggregation, adjacency, z: mean(adjacency, z),
    "residual-gcn": symmetric,
    "residual-gat": attended,
}


@pytest.mark.parametrize("smoothing", [False, True])
@pytest.mark.parametrize("model", AGGREGATIONS)
def test_network_is_its_formula(problem, model, smoothing):
    (graph, weight, adjacency), x = problem, torch.randn(NODES, 6)
    network = build(model, smoothing=smoothing)
    degrees = adjacency.sign().sum(1, keepdim=True).log1p() - 2
    rows = network.projection(x) + degrees * network.degree
    for block in network.layers:
        z = activated(block.activation, rows)
        messages = AGGREGATIONS[model](block.aggregation, adjacency, z)
        rows = (
            rows
            + block.own(z)
            + block.neighbours(messages)
            + degrees * block.degree
            + smoothing * messages
        )
    hidden = activated(network.activation, rows)
    assert_near(network(graph, x, weight), network.classifier(hidden))
    assert_near(network.embed(graph, x, weight).flatten(1), hidden)


def test_edge_probabilities_are_the_first_blocks(problem):
    (graph, weight, adjacency), x, network = problem, torch.randn(NODES, 6), build("residual")
    degrees, first = adjacency.sign().sum(1, keepdim=True).log1p() - 2, network.layers[0]
    z = activated(first.activation, network.projection(x) + degrees * network.degree)
    expected = routing_probabilities(first.aggregation, z)[adjacency > 0]
    assert_near(network.edge_probabilities(graph, x, weight), expected)


def test_routing_starts_as_the_plain_mean(problem):
    (graph, weight, _), x, plain = problem, torch.randn(NODES, 6), build("residual-sage", layers=4)
    settings = NetworkSettings(**vars(plain._settings) | {"model": "residual", "route_every": 3})
    routing = build_network(settings, Sizes(6, 3)).eval()
    unset = routing.load_state_dict(plain.state_dict(), strict=False).missing_keys
    assert {name.split(".")[1] for name in unset} == {"0", "3"}
    assert_near(routing(graph, x, weight), plain(graph, x, weight))


def test_mlp_ignores_the_edges(problem):
    network, x = build("residual-mlp"), torch.randn(NODES, 6)
    assert torch.equal(network(problem[0], x), network(dgl.graph(([], []), num_nodes=NODES), x))


def test_measured_statistics_are_those_of_the_pass(problem):
    network, x = build("residual", dropout=0.0), torch.randn(NODES, 6)
    with torch.no_grad(), measuring_statistics(network):
        measured = network(problem[0], x)
    assert torch.equal(network(problem[0], x), measured)
    assert_near(network.train()(problem[0], x), measured)


def test_batch_of_one_node_trains():
    norm = BatchNorm(2).train()
    assert_near(norm(torch.tensor([[1.0, 2.0]])), torch.tensor([[1.0, 2.0]]))
