"""An edge_index in place of a graph: its values, its cached plan, and its errors."""

import gc
import weakref

import pytest
import torch
from literal import assert_same_function, literal_gather, literal_route, random_graph, unit_channels

from disen_dgl import InputError, route
from disen_dgl._dgl import dgl
from disen_dgl.graph import from_edge_index
from disen_dgl.routing.in_edges import in_edges


def index_of(graph, relation=None):
    return torch.stack(graph.edges(etype=relation))


@pytest.fixture(params=["dgl", "numba", "triton"])
def on_device(request):
    """``route`` with a backend. With a GPU, Triton gets the edges there too."""
    if request.param == "triton":
        pytest.importorskip("triton")
    device = "cuda" if request.param == "triton" and torch.cuda.is_available() else "cpu"

    def call(index, *z, weight, values=None):
        z, values = tuple(x.to(device) for x in z), values if values is None else values.to(device)
        z = z if len(z) == 2 else z[0]
        options = (2, 0.5, weight.to(device), request.param)
        return route(index.to(device), z, *options, values=values).cpu()

    return call


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_values_and_gradients(on_device, idtype):
    graph = random_graph(idtype=idtype)
    assert_same_function(
        lambda z, w: on_device(index_of(graph), z, weight=w),
        lambda z, w: literal_route(graph, z, z, 2, 0.5, w),
        unit_channels(20, 8, 8),
        torch.rand(60),
    )


def test_a_pair_with_values(on_device):
    index = torch.stack([torch.randint(9, (30,)), torch.randint(4, (30,))])
    block = dgl.create_block(tuple(index), 9, 5)

    def literal(a, b, v, w):
        return literal_gather(block, a, literal_route(block, a, b, 2, 0.5, w), v, 0.5, w)

    assert_same_function(
        lambda a, b, v, w: on_device(index, a, b, weight=w, values=v),
        literal,
        *(unit_channels(rows, 8, 8) for rows in (9, 5, 9)),
        torch.rand(30),
    )


def test_no_edges(on_device):
    z = unit_channels(3, 8, 8)
    found = on_device(torch.empty(2, 0, dtype=torch.int64), z, weight=torch.ones(0))
    torch.testing.assert_close(found, z)


@pytest.mark.parametrize("name", ["dgl", "numba"])
@pytest.mark.parametrize("paired", [False, True])
def test_a_dict_by_relation(name, paired):
    edges = {
        ("b", "to", "a"): torch.tensor([[0, 1, 1], [2, 2, 0]]),
        ("a", "to", "a"): torch.tensor([[0, 1], [1, 2]]),
        ("a", "back", "b"): torch.tensor([[3], [1]]),
    }
    counts = {"c": 1, "b": 2, "a": 4}
    graph = dgl.heterograph({key: tuple(each) for key, each in edges.items()}, counts)
    z, values = ({kind: unit_channels(n, 8, 8) for kind, n in counts.items()} for _ in range(2))
    z, weight = (z, values) if paired else z, {"back": torch.tensor([3.0])}
    for given in (None, values):
        found = route(edges, z, edge_weight=weight, backend=name, values=given)
        torch.testing.assert_close(found, route(graph, z, edge_weight=weight, values=given))


def plan_of(index, nodes=20):
    return in_edges(from_edge_index(index, torch.ones(nodes, 1)))


def test_the_plan_is_kept_while_the_tensor_lasts():
    pairs = index_of(random_graph()).T.contiguous()
    plan = plan_of(pairs.T)
    assert len(plan_of(pairs.T[:, :9]).sources) == 9
    assert len(plan_of(pairs.T, 25).starts) == 26
    assert plan_of(pairs.T) is plan
    route(pairs.T, unit_channels(20, 8, 8), backend="dgl")
    kept = weakref.ref(plan.sources)
    del pairs, plan
    gc.collect()
    assert kept() is None


@pytest.mark.parametrize("name", ["dgl", "numba"])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.data, lambda x: x.numpy()])
@pytest.mark.parametrize("inference", [False, True])
def test_an_edit_in_place_is_seen(name, view, inference):
    z = unit_channels(20, 8, 8)
    with torch.inference_mode(inference):
        index = index_of(random_graph())
        before = route(index, z, backend=name)
        view(index)[1, 7] = 0
        after = route(index, z, backend=name)
    assert not torch.allclose(before, after)
    torch.testing.assert_close(after, route(dgl.graph(tuple(index.clone()), num_nodes=20), z))


def test_an_edit_before_the_backward_pass_does_not_reach_it():
    graph, z = random_graph(), unit_channels(20, 8, 8).requires_grad_()
    index = index_of(graph)
    c = route(index, z)
    index.fill_(10**9)
    grads = [torch.autograd.grad(each.sum(), z) for each in (c, route(graph, z))]
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([[0, 4], [1, 2]], "the source 4, but the input has 4 rows"),
        ([[0, 1], [1, -1]], "the destination -1"),
        ([[0, 1], [1, 2**40]], "the destination 1099511627776"),
        ([[0, 1], [1, 2], [2, 3]], r"not torch.int64 of shape \(3, 2\)"),
        ([[0.0, 1.0], [1.0, 2.0]], "must be int64 or int32"),
    ],
)
def test_bad_ids_are_named(on_device, index, message):
    with pytest.raises(InputError, match=message):
        on_device(torch.tensor(index), unit_channels(4, 8, 8), weight=torch.ones(2))


@pytest.mark.parametrize(
    ("edges", "z", "message"),
    [
        ({("a", "to", "b"): torch.tensor([[2], [0]])}, "ab", "the source 2"),
        ({("a", "to", "c"): torch.tensor([[0], [0]])}, "ab", "types that have an input: a, b"),
        (torch.tensor([[0], [0]]), "ab", "a dict of them by relation"),
        (torch.eye(2).to_sparse(), None, "dense tensor"),
    ],
)
def test_bad_forms_are_named(edges, z, message):
    rows = unit_channels(2, 8, 8)
    with pytest.raises(InputError, match=message):
        route(edges, dict.fromkeys(z, rows) if z else rows)
