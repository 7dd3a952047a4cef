"""Routing on a heterograph is routing on its flattened graph."""

import pytest
import torch
from literal import assert_near, assert_same_function, literal_gather, literal_route, unit_channels
from torch.nn.functional import normalize

from disen_dgl import DisenConv, HeteroDisenConv, InputError, route
from disen_dgl._dgl import dgl

SIZES = {"author": 5, "paper": 7, "venue": 2}


def heterograph(*relations):
    counts = {"writes": 12, "cites": 9, "reviews": 6, "hosts": 0}
    edges = {r: tuple(torch.randint(SIZES[t], (counts[r[1]],)) for t in r[::2]) for r in relations}
    return dgl.heterograph(edges, {name: SIZES[name] for r in relations for name in r[::2]})


WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")
REVIEWS, HOSTS = ("author", "reviews", "paper"), ("venue", "hosts", "author")


def by_type(graph, z):
    return dict(zip(graph.ntypes, z.split([SIZES[name] for name in graph.ntypes]), strict=True))


@pytest.mark.parametrize("relations", [(WRITES, CITES, REVIEWS, HOSTS), (WRITES,), (CITES,)])
@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_equals_the_flattened_graph(backend, relations, idtype):
    graph = heterograph(*relations).astype(idtype)
    counts = list(map(graph.num_edges, graph.canonical_etypes))

    def typed(z, weight):
        weights = dict(zip(graph.canonical_etypes, weight.split(counts), strict=True))
        return torch.cat(list(route(graph, by_type(graph, z), 3, 0.5, weights, backend).values()))

    assert_same_function(
        typed,
        lambda z, w: literal_route(dgl.to_homogeneous(graph), z, z, 3, 0.5, w),
        unit_channels(graph.num_nodes(), 4, 8),
        torch.rand(graph.num_edges()),
    )


@pytest.mark.parametrize("relations", [(WRITES, CITES, REVIEWS, HOSTS), (WRITES,)])
def test_gathered_values_equal_those_of_the_flattened_graph(backend, relations):
    graph = heterograph(*relations)
    flat, counts = dgl.to_homogeneous(graph), list(map(graph.num_edges, graph.canonical_etypes))

    def typed(z, values, weight):
        weights = dict(zip(graph.canonical_etypes, weight.split(counts), strict=True))
        z, values = by_type(graph, z), by_type(graph, values)
        return torch.cat(list(route(graph, z, 1, 0.5, weights, backend, values=values).values()))

    assert_same_function(
        typed,
        lambda z, v, w: literal_gather(flat, z, literal_route(flat, z, z, 1, 0.5, w), v, 0.5, w),
        unit_channels(graph.num_nodes(), 4, 8),
        torch.randn(graph.num_nodes(), 4, 3),
        torch.rand(graph.num_edges()),
    )


@pytest.mark.parametrize("as_index", [False, True])
def test_biases_are_by_relation_and_zero_where_left_out(backend, as_index):
    graph = heterograph(WRITES, CITES, REVIEWS, HOSTS)
    flat, relations = dgl.to_homogeneous(graph), graph.canonical_etypes
    edges = {key: torch.stack(graph.edges(etype=key)) for key in relations} if as_index else graph

    def typed(z, values, cites, writes, hosts):
        z, biases = by_type(graph, z), {"cites": cites, WRITES: writes, "hosts": hosts}
        sums = route(
            edges, z, 2, 0.5, None, backend, values=by_type(graph, values), edge_bias=biases
        )
        return torch.cat(list(sums.values()))

    def literal(z, values, cites, writes, hosts):
        biases = {CITES: cites, WRITES: writes, HOSTS: hosts, REVIEWS: torch.zeros(6, 4)}
        b = torch.cat([biases[key] for key in relations])
        return literal_gather(
            flat, z, literal_route(flat, z, z, 2, 0.5, None, b), values, 0.5, None, b
        )

    nodes = (unit_channels(14, 4, 8), torch.randn(14, 4, 3))
    assert_same_function(typed, literal, *nodes, *(torch.randn(n, 4) for n in (9, 12, 0)))


@pytest.mark.parametrize("paired", [False, True])
def test_typed_block_equals_the_full_graph(backend, paired):
    graph, seeds = heterograph(WRITES, CITES, HOSTS), {"paper": torch.tensor([4, 1])}
    block = dgl.to_block(dgl.in_subgraph(graph, seeds), seeds)
    weights = {"cites": torch.full((block.num_edges("cites"),), 3.0)}

    def on_block(z):
        pair = [{n: own[ids[n].long()] for n, own in by_type(graph, z).items()} for ids in
                 (block.srcdata[dgl.NID], block.dstdata[dgl.NID])]  # fmt: skip
        return route(block, tuple(pair) if paired else pair[0], 2, 1, weights, backend)["paper"]

    def on_graph(z):
        whole = {"cites": torch.full((9,), 3.0)}
        return route(graph, by_type(graph, z), 2, 1, whole, "dgl")["paper"][seeds["paper"]]

    assert_same_function(on_block, on_graph, unit_channels(14, 4, 8))


def test_layer_is_disenconv_on_the_flattened_graph_with_columns_by_type(backend):
    graph, widths = heterograph(WRITES, CITES, HOSTS), {"author": 3, "paper": 2, "venue": 4}
    typed = HeteroDisenConv(widths, 32, 4, graph.canonical_etypes, 2, bias=False, backend=backend)
    flat = DisenConv(9, 32, 4, 2, bias=False, num_relations=3, backend="dgl")
    flat._warns_of_self_loops = False
    flat.fc.weight.data = torch.cat([each.weight.data for each in typed.fc])
    flat.relation_weights.logs.data = typed.relation_weights.logs.data.normal_(0, 0.2)
    feat = {name: torch.randn(SIZES[name], width) for name, width in widths.items()}
    inputs = (dgl.to_homogeneous(graph), torch.block_diag(*feat.values()))
    outputs = torch.cat(list(typed(graph, feat).values())), flat(*inputs)
    assert_near(*outputs)
    logs = [each.relation_weights.logs for each in (typed, flat)]
    assert_near(*(torch.autograd.grad(y.sum(), w)[0] for y, w in zip(outputs, logs, strict=True)))
    p = torch.cat(list(typed.edge_probabilities(graph, feat).values()))
    assert_near(p, flat.edge_probabilities(*inputs))


@pytest.mark.parametrize("edge_dim", [2, {"writes": 3, CITES: 1, "hosts": 2}])
def test_layer_maps_each_relations_edge_attr_to_its_bias(edge_dim):
    graph = heterograph(WRITES, CITES, REVIEWS, HOSTS)
    layer = HeteroDisenConv(dict.fromkeys(SIZES, 3), 32, 4, graph.etypes, 2, edge_dim=edge_dim)
    feat = {name: torch.randn(count, 3) for name, count in SIZES.items()}
    attr = {key: torch.randn(graph.num_edges(key), n) for key, n in layer.edge_dim.items()}
    maps = [each.weight for each in layer.fc_edge]
    biases = {
        graph.to_canonical_etype(key): attr[key] @ w.T for key, w in zip(attr, maps, strict=True)
    }
    del attr["hosts"]  # it has no edges
    b = torch.cat(
        [biases.get(key, torch.zeros(graph.num_edges(key), 4)) for key in graph.canonical_etypes]
    )
    z = torch.cat([fc(x) for fc, x in zip(layer.fc, feat.values(), strict=True)])
    z, flat = normalize(z.relu().view(14, 4, 8), dim=2).double(), dgl.to_homogeneous(graph)
    c = literal_route(flat, z, z, 2, bias=b)
    found = torch.cat(list(layer(graph, feat, edge_attr=attr).values())).view_as(c)
    assert_near(found, c)
    grads = (torch.autograd.grad(y.sum(), maps, materialize_grads=True) for y in (found, c))
    assert_near(*(torch.cat(each, 1) for each in grads))
    sources, destinations = flat.edges()
    p = torch.cat(list(layer.edge_probabilities(graph, feat, edge_attr=attr).values()))
    assert_near(p, ((z[sources] * c[destinations]).sum(2) + b).softmax(1))
    before = [each.clone() for each in maps]
    layer.reset_parameters()
    assert not any(map(torch.equal, before, maps))


@pytest.mark.parametrize(
    ("edge_dim", "edge_attr", "message"),
    [
        (None, {"cites": torch.ones(9, 2)}, "cannot use edge_attr of .*cites.*edge_dim"),
        ({"cite": 2}, None, "call it with edge_attr"),
        ({"cites": 2, "writes": 2}, {"cites": torch.ones(9, 2)}, "with edge_attr of .*writes"),
        ({"cites": 2}, {"cites": torch.ones(9, 3)}, r"cites.*here \(9, 2\), not \(9, 3\)"),
        ({"cites": 2}, torch.ones(21, 2), "edge_attr is a dict by relation"),
        (2, None, "edge_dim must be a dict by relation"),
    ],
)
def test_edge_attr_that_does_not_fit_the_layer_is_named(edge_dim, edge_attr, message):
    graph, widths = heterograph(WRITES, CITES), {"author": 1, "paper": 1}
    feat = {name: torch.ones(SIZES[name], 1) for name in widths}
    with pytest.raises(InputError, match=message):
        HeteroDisenConv(widths, 32, 4, edge_dim=edge_dim)(graph, feat, edge_attr=edge_attr)


def test_two_layers_give_every_type_an_output_with_embeddings_for_one():
    graph = heterograph(WRITES, HOSTS)
    first = HeteroDisenConv({"paper": 3, "venue": 1}, 16, 2, graph.etypes, num_nodes={"author": 5})
    second = HeteroDisenConv(dict.fromkeys(SIZES, 16), 16, 2, relu=False)
    feat = {"paper": torch.randn(7, 3), "venue": torch.randn(2, 1)}
    hidden = first(graph, feat)
    lengths = {n: y.view(-1, 2, 8).norm(dim=-1) for n, y in second(graph, hidden).items()}
    assert_near(torch.cat([lengths[name] for name in SIZES]), torch.ones(14, 2))
    seeds = {"paper": torch.tensor([6, 2])}
    block = dgl.to_block(dgl.in_subgraph(graph, seeds), seeds)
    rows = {name: each[block.srcnodes[name].data[dgl.NID]] for name, each in feat.items()}
    assert_near(first(block, rows)["paper"], hidden["paper"][seeds["paper"]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": {"author": torch.ones(5, 2, 4)}}, "lacks the node type 'paper'"),
        ({"z": {"autor": torch.ones(5, 2, 4)}}, "no node type 'autor'"),
        ({"z": {"paper": torch.ones(6, 2, 4)}}, "7 source nodes of type 'paper'"),
        ({"z": torch.ones(12, 2, 4)}, "dict by type"),
        ({"values": torch.ones(12, 2, 4)}, "values needs a tensor for each node type"),
        ({"edge_weight": {"reads": torch.ones(9)}}, "'reads'"),
        ({"edge_weight": torch.ones(21)}, "dict by relation"),
        ({"edge_bias": torch.ones(21, 2)}, "edge_bias is a dict by relation"),
        ({"edge_bias": {"cites": torch.ones(12, 2)}}, r"cites.*here \(9, 2\)"),
    ],
)
def test_bad_input_is_named(change, message):
    graph = heterograph(WRITES, CITES)
    with pytest.raises(InputError, match=message):
        route(**{"graph": graph, "z": by_type(graph, torch.ones(12, 2, 4)), **change})
