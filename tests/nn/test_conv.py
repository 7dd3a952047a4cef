import copy
import pickle
import warnings

import pytest
import torch
from literal import assert_near, assert_same_function, literal_gather, literal_route, random_graph
from torch.func import functional_call

from disen_dgl import DisenConv, InputError
from disen_dgl._dgl import dgl


def channels(x, weight, bias=0):
    return torch.nn.functional.normalize((x @ weight + bias).relu().view(len(x), 4, 16), dim=-1)


@pytest.mark.parametrize("backend", ["dgl", "numba"])
def test_layer_is_the_papers(backend):
    graph, layer = random_graph(), DisenConv(6, 64, 4, backend=backend)
    assert_same_function(
        lambda x, w, b: functional_call(layer, {"fc.weight": w, "fc.bias": b}, (graph, x)),
        lambda x, w, b: literal_route(graph, *[channels(x, w, b)] * 2).flatten(1),
        *(torch.randn(20, 6), torch.randn(6, 64), torch.randn(64)),
    )


def test_pair_of_widths_gets_a_projection_each():
    graph = dgl.heterograph({("user", "rates", "film"): ([0, 1, 2], [0, 0, 1])})
    layer, users, films = DisenConv((5, 3), 64, 4), torch.randn(3, 5), torch.randn(2, 3)
    z = channels(users, layer.fc.weight).double(), channels(films, layer.fc_dst.weight).double()
    assert_near(layer(graph, (users, films)), literal_route(graph, *z).flatten(1))


@pytest.mark.parametrize("widths", [-1, (-1, -1)])
def test_a_lazy_width_is_taken_from_the_first_call_or_a_state(widths):
    graph, x = random_graph(), torch.randn(20, 5)
    lazy, loaded = DisenConv(widths, 8, 2), DisenConv(widths, 8, 2)
    optimizer = torch.optim.SGD(lazy.parameters(), lr=1)
    lazy.reset_parameters()
    before = lazy(graph, x)
    before.sum().backward()
    optimizer.step()
    assert lazy(graph, x).sum() < before.sum()
    for other in (loaded, DisenConv(5 if widths == -1 else (5, 5), 8, 2)):
        other.load_state_dict(lazy.state_dict())
        assert torch.equal(other(graph, x), lazy(graph, x))
    with pytest.raises(InputError, match=r"\(nodes, 5\)"):
        lazy(graph, x[:, :4])


def test_edge_probabilities_follow_edge_ids():
    graph, layer, x = random_graph(), DisenConv(6, 64, 4, tau=0.3), torch.randn(20, 6)
    z, c = channels(x, layer.fc.weight), layer(graph, x).view(20, 4, 16)
    sources, destinations = graph.edges()
    expected = ((z[sources] * c[destinations]).sum(-1) / 0.3).softmax(1)
    assert_near(layer.edge_probabilities(graph, x), expected)


@pytest.mark.parametrize("unit_output", [True, False])
def test_edge_attr_is_mapped_to_the_bias(unit_output):
    graph, x, attr = random_graph(), torch.randn(20, 6), torch.randn(60, 3)
    layer = DisenConv(6, 64, 4, 3, 0.5, unit_output=unit_output, edge_dim=3)
    z = channels(x, layer.fc.weight).detach().double()

    def literal(attr, weight):
        bias = attr @ weight.T
        c = literal_route(graph, z, z, 2, 0.5, bias=bias)
        sums = z + literal_gather(graph, z, c, z, 0.5, bias=bias)
        return torch.nn.functional.normalize(sums, dim=2) if unit_output else sums

    assert_same_function(
        lambda a, w: functional_call(layer, {"fc_edge.weight": w}, (graph, x), {"edge_attr": a}),
        lambda a, w: literal(a, w).flatten(1),
        *(attr, torch.randn(4, 3)),
    )
    (sources, destinations), weight = graph.edges(), layer.fc_edge.weight
    c = torch.nn.functional.normalize(literal(attr, weight), dim=2)
    expected = ((z[sources] * c[destinations]).sum(-1) / 0.5 + attr @ weight.T).softmax(1)
    assert_near(layer.edge_probabilities(graph, x, edge_attr=attr), expected)


def test_one_column_of_edge_attr_may_be_flat():
    layer, inputs = DisenConv(6, 64, 4, edge_dim=1), (random_graph(), torch.randn(20, 6))
    attr = torch.randn(60)
    assert torch.equal(layer(*inputs, edge_attr=attr), layer(*inputs, edge_attr=attr[:, None]))


def test_edge_dim_adds_one_parameter_which_is_reset():
    layer = DisenConv(6, 64, 4, edge_dim=3)
    assert list(DisenConv(6, 64, 4).state_dict()) == ["fc.weight", "fc.bias"]
    assert list(layer.state_dict()) == ["fc.weight", "fc.bias", "fc_edge.weight"]
    before = layer.fc_edge.weight.clone()
    layer.reset_parameters()
    assert not torch.equal(layer.fc_edge.weight, before)


@pytest.mark.parametrize(
    ("edge_dim", "edge_attr", "message"),
    [
        (None, torch.ones(60, 3), "Build it with edge_dim"),
        (3, None, r"call it with edge_attr, of shape \(edges, 3\)"),
        (3, torch.ones(60, 2), r"\(edges, edge_dim\), here \(60, 3\), not \(60, 2\)"),
        (3, torch.ones(60, 3).long(), "floating-point"),
        (0, None, "edge_dim must be a whole number"),
    ],
)
def test_edge_attr_that_does_not_fit_is_named(edge_dim, edge_attr, message):
    inputs = (random_graph(), torch.ones(20, 6))
    with pytest.raises(InputError, match=message):
        DisenConv(6, 64, 4, edge_dim=edge_dim)(*inputs, edge_attr=edge_attr)


def test_batched_graphs_do_not_mix():
    graphs, layer = [random_graph(20), random_graph(7, 9)], DisenConv(6, 64, 8)
    features = [torch.randn(20, 6), torch.randn(7, 6)]
    expected = torch.cat(list(map(layer, graphs, features)))
    assert_near(layer(dgl.batch(graphs), torch.cat(features)), expected, 1e-6)


@pytest.mark.parametrize("backend", ["dgl", "numba"])
def test_graph_edited_in_place_is_seen_afresh(backend):
    graph, layer, x = random_graph(), DisenConv(6, 64, 8, backend=backend), torch.randn(20, 6)
    before = layer(graph, x)
    graph.remove_edges(torch.tensor([0]))
    graph.add_edges(5, 0)  # the same count of edges as before
    after = layer(graph, x)
    assert not torch.allclose(after[0], before[0])
    assert torch.equal(after, layer(dgl.graph(graph.edges(), num_nodes=20), x))


def test_used_graph_and_layer_can_be_copied_and_pickled():
    graph, layer, x = random_graph(), DisenConv(6, 64, 8), torch.randn(20, 6)
    expected = layer(graph, x)
    for layer_copy, graph_copy in (
        copy.deepcopy((layer, graph)),
        pickle.loads(pickle.dumps((layer, graph))),
    ):
        assert torch.equal(layer_copy(graph_copy, x), expected)


def test_self_loops_warn_once():
    graph, layer, x = dgl.add_self_loop(random_graph()), DisenConv(6, 64, 8), torch.randn(20, 6)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        layer(random_graph(), x)
        assert not caught
        layer(graph, x), layer(graph, x)
    assert ["count twice" in str(each.message) for each in caught] == [True]


def test_width_not_divisible_by_channels():
    with pytest.raises(InputError, match=r"\(64\).*divisible.*\(7\): try 70"):
        DisenConv(6, 64, 7)


def test_wrong_input_width():
    with pytest.raises(InputError, match=r"\(nodes, 6\), not \(20, 5\)"):
        DisenConv(6, 64, 8)(random_graph(), torch.ones(20, 5))
