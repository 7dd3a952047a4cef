"""The layers and networks on an edge_index, and under torch.compile."""

import pytest
import torch
from literal import random_graph

from disen_dgl import DisenConv, DisenGCN, HeteroDisenConv, InputError
from disen_dgl._dgl import dgl
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.routing.compiling import HAS_CUSTOM_OPS
from disen_dgl.training.settings.groups import Settings

NEEDS_OPERATORS = pytest.mark.skipif(not HAS_CUSTOM_OPS, reason="needs torch 2.4")
TYPED = {
    ("author", "writes", "paper"): torch.tensor([[0, 1, 1], [0, 0, 2]]),
    ("paper", "cites", "paper"): torch.tensor([[0, 1], [1, 2]]),
}


def index_of(graph):
    return torch.stack(graph.edges())


def values_and_gradients(module, *inputs, **keywords):
    outputs = module(*inputs, **keywords)
    if isinstance(outputs, dict):
        outputs = torch.cat([outputs[name] for name in sorted(outputs)])
    upstream = torch.arange(outputs.numel()).view_as(outputs).sin()
    return outputs, *torch.autograd.grad(outputs, list(module.parameters()), upstream)


def typed_case():
    graph = dgl.heterograph({key: tuple(index) for key, index in TYPED.items()})
    layer = HeteroDisenConv({"paper": 5}, 64, 8, graph.etypes, num_nodes={"author": 2})
    return layer, graph, {"paper": torch.randn(3, 5)}


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return lambda module, **options: torch.compile(module, backend="aot_eager", **options)


@pytest.mark.parametrize("unit_output", [True, False])
def test_layer_takes_an_edge_index_first_or_second(unit_output):
    graph, x, weight = random_graph(), torch.randn(20, 5), torch.rand(60)
    types = graph.edata[dgl.ETYPE] = torch.randint(3, (60,))
    layer = DisenConv(5, 64, 8, unit_output=unit_output, num_relations=3)
    for inputs in ((index_of(graph), x, weight), (x, index_of(graph), weight)):
        torch.testing.assert_close(
            values_and_gradients(layer, *inputs, edge_type=types),
            values_and_gradients(layer, graph, x, weight),
        )
        torch.testing.assert_close(
            layer.edge_probabilities(*inputs, edge_type=types),
            layer.edge_probabilities(graph, x, weight),
        )
    with pytest.raises(InputError, match="edge_type"):
        layer(index_of(graph), x)


def test_bipartite_layer():
    index, layer = torch.tensor([[1, 3, 3], [0, 0, 4]]), DisenConv((5, 3), 64, 8)
    block, pair = dgl.create_block(tuple(index), 4, 6), (torch.randn(4, 5), torch.randn(6, 3))
    torch.testing.assert_close(layer(pair, index), layer(block, pair))
    torch.testing.assert_close(*(layer.edge_probabilities(each, pair) for each in (index, block)))


def test_self_loops_get_their_warning():
    with pytest.warns(UserWarning, match="remove_self_loops"):
        DisenConv(5, 64, 8)(torch.tensor([[1], [1]]), torch.ones(2, 5))


def test_typed_layer_takes_a_dict_of_them():
    layer, graph, x = typed_case()
    torch.testing.assert_close(
        values_and_gradients(layer, x, TYPED), values_and_gradients(layer, graph, x)
    )
    torch.testing.assert_close(*(layer.edge_probabilities(each, x) for each in (TYPED, graph)))


@pytest.mark.parametrize("model", ["disengcn", "residual", "residual-gcn", "gcn", "gat", "sage"])
def test_networks_take_an_edge_index(model):
    network = build_network(Settings(model=model), Sizes(5, 3)).eval()
    graph, x = random_graph(), torch.randn(20, 5)
    torch.testing.assert_close(
        values_and_gradients(network, index_of(graph), x), values_and_gradients(network, graph, x)
    )
    with pytest.raises(InputError, match="has 9 rows"):
        network(index_of(graph), x[:9])


@pytest.mark.filterwarnings("error:.*Dynamo")
def test_compiles_around_a_dgl_graph(compiled):
    plain = (DisenConv(5, 64, 8), random_graph(), torch.randn(20, 5))
    for layer, *inputs in (plain, typed_case()):
        torch.testing.assert_close(
            values_and_gradients(compiled(layer), *inputs), values_and_gradients(layer, *inputs)
        )


@NEEDS_OPERATORS
def test_compiles_whole_for_batches_of_any_size(compiled):
    layer = DisenConv(5, 64, 8, unit_output=False)
    whole = compiled(layer, fullgraph=True)
    for number, nodes in enumerate((20, 30, 41)):
        inputs = [index_of(random_graph(nodes, 4 * nodes)), torch.randn(nodes, 5)]
        inputs.append(torch.rand(4 * nodes))
        with torch._dynamo.config.patch(error_on_recompile=number == 2):
            found = values_and_gradients(whole, *inputs)
        torch.testing.assert_close(found, values_and_gradients(layer, *inputs))
    inputs[0][0, 0] = nodes
    with pytest.raises(InputError, match="the source 41"):
        whole(*inputs)


@NEEDS_OPERATORS
def test_network_and_typed_layer_compile_whole(compiled):
    layer, _, x = typed_case()
    network = (DisenGCN(5, 3, dropout=0), index_of(random_graph()), torch.randn(20, 5))
    for module, *inputs in (network, (layer, TYPED, x)):
        torch.testing.assert_close(
            values_and_gradients(compiled(module, fullgraph=True), *inputs),
            values_and_gradients(module, *inputs),
        )


@NEEDS_OPERATORS
def test_edge_attr_compiles_whole_for_batches_of_any_size(compiled):
    layer = DisenConv(5, 64, 8, unit_output=False, edge_dim=3)
    whole = compiled(layer, fullgraph=True)
    for number, nodes in enumerate((20, 30, 41)):
        graph, x = random_graph(nodes, 4 * nodes), torch.randn(nodes, 5)
        attr = torch.randn(4 * nodes, 3)
        with torch._dynamo.config.patch(error_on_recompile=number == 2):
            found = values_and_gradients(whole, x, index_of(graph), edge_attr=attr)
        torch.testing.assert_close(found, values_and_gradients(layer, graph, x, edge_attr=attr))


@pytest.mark.filterwarnings("error:.*Dynamo")
@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=NEEDS_OPERATORS)])
def test_typed_edge_attr_compiles(compiled, whole):
    _, graph, x = typed_case()
    layer = HeteroDisenConv({"paper": 5}, 64, 8, num_nodes={"author": 2}, edge_dim={"writes": 2})
    attr, edges = {"writes": torch.randn(3, 2)}, TYPED if whole else graph
    torch.testing.assert_close(
        values_and_gradients(compiled(layer, fullgraph=whole), edges, x, edge_attr=attr),
        values_and_gradients(layer, graph, x, edge_attr=attr),
    )
