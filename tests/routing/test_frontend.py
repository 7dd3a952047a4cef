import pytest
import torch
from literal import assert_near, literal_route, random_graph, unit_channels

from disen_dgl import InputError, route
from disen_dgl._dgl import dgl


def test_auto_takes_the_kernel_for_float32():
    z = unit_channels(20, 8, 8).requires_grad_()
    assert "FusedRouting" in route(random_graph(), z).grad_fn.name()


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 1e-2), (torch.float16, 2e-3)]
)
def test_auto_gives_other_dtypes_to_dgl(dtype, tolerance):
    graph, z = random_graph(), unit_channels(20, 8, 8).to(dtype)
    c = route(graph, z)
    assert c.dtype == dtype
    assert_near(c, literal_route(graph, z.double(), z.double()), tolerance)
    with pytest.raises(InputError, match="float32"):
        route(graph, z, backend="numba")


def test_kernel_refuses_a_second_derivative():
    z = unit_channels(20, 8, 8).requires_grad_()
    with pytest.raises(RuntimeError, match="backend='dgl'"):
        torch.autograd.grad(route(random_graph(), z).sum(), z, create_graph=True)


def test_kernel_saves_nothing_as_large_as_the_messages():
    graph, z = random_graph(100, 20_000), unit_channels(100, 8, 8).requires_grad_()
    c = route(graph, z, backend="numba")
    saved = c.grad_fn.saved_tensors
    assert sum(each.numel() for each in saved if each is not None) < graph.num_edges() * 8 * 8 / 10


def test_graph_is_left_as_it_was(backend):
    graph = random_graph()
    mine = graph.ndata["z"] = torch.ones(20)
    route(graph, unit_channels(20, 8, 8), backend=backend)
    assert dict(graph.ndata) == {"z": mine}
    assert not graph.edata


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": torch.ones(19, 2, 4)}, "20 source nodes.*19 rows"),
        ({"z": torch.ones(20, 8)}, r"\(nodes, K, d\)"),
        ({"z": torch.ones(20, 2, 4).long()}, "floating-point"),
        ({"z": (torch.ones(20, 2, 4), torch.ones(20, 4, 2))}, "must agree"),
        ({"values": torch.ones(19, 2, 4)}, "values has 19 rows"),
        ({"values": torch.ones(20, 3, 4)}, r"values must have the shape \(nodes, 2, 4\)"),
        ({"values": torch.ones(20, 8)}, "values must have the shape"),
        ({"iterations": 0}, "iterations"),
        ({"tau": 0}, "tau"),
        ({"tau": float("nan")}, "tau"),
        ({"edge_weight": torch.ones(59)}, "one value per edge"),
        ({"edge_bias": torch.ones(60)}, r"\(edges, K\), here \(60, 2\), not \(60,\)"),
        ({"edge_bias": torch.ones(59, 2)}, r"not \(59, 2\)"),
        ({"edge_bias": torch.ones(60, 3)}, r"not \(60, 3\)"),
        ({"edge_bias": torch.ones(60, 2).bool()}, "edge_bias must be a dense floating-point"),
        ({"edge_bias": torch.ones(60, 2, device="meta")}, "edge_bias is on meta"),
        ({"backend": "nunba"}, "Did you mean 'numba'"),
        ({"graph": [(0, 1)]}, "DGL graph"),
        ({"graph": dgl.heterograph({("a", "to", "b"): ([19], [19])})}, "pass a pair"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        route(**{"graph": random_graph(), "z": torch.ones(20, 2, 4), **change})
