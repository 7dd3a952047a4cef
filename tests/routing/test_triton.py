"""What is particular to the GPU kernel. The other files hold it to the literal transcription."""

import json
from pathlib import Path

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

from disen_dgl import InputError, route
from disen_dgl._dgl import dgl
from disen_dgl.routing import frontend
from disen_dgl.routing.backends import choose_backend

pytest.importorskip("triton")
from disen_dgl.routing.gpu import launch
from disen_dgl.routing.gpu.plan import Tiling, plan_for


@pytest.fixture
def deterministic(request):
    torch.use_deterministic_algorithms(request.param)
    yield
    torch.use_deterministic_algorithms(False)


def graph_with_degrees(degrees):
    destinations = torch.repeat_interleave(torch.tensor(degrees))
    destinations = destinations[torch.randperm(len(destinations))]
    return dgl.graph(
        (torch.randint(len(degrees), destinations.shape), destinations), num_nodes=len(degrees)
    )


@pytest.mark.parametrize("deterministic", [False, True], indirect=True)
def test_narrow_wide_and_hub_nodes_in_many_tiles(triton, deterministic, monkeypatch):
    small = Tiling(4, 2, 10, 6)
    monkeypatch.setattr(launch, "plan_for", lambda graph, _, device: plan_for(graph, small, device))
    monkeypatch.setattr(launch, "_SPILL_FLOATS", 150)
    graph = graph_with_degrees([0, 3, 31, 4, 5, 10, 11, 1, 0, 2])
    assert_same_function(
        lambda z, w, b: route(graph, z, 2, 0.5, w, triton, edge_bias=b),
        lambda z, w, b: literal_route(graph, z, z, 2, 0.5, w, b),
        unit_channels(10, 3, 5),
        torch.rand(graph.num_edges()),
        torch.randn(graph.num_edges(), 3),
    )
    assert_same_function(
        lambda k, q, v, w, b: frontend.gather(graph, k, q, v, 0.5, w, triton, edge_bias=b),
        lambda k, q, v, w, b: literal_gather(graph, k, q, v, 0.5, w, b),
        *(torch.randn(10, 3, width) for width in (5, 5, 2)),
        torch.rand(graph.num_edges()),
        torch.randn(graph.num_edges(), 3),
    )


def test_work_is_grouped_by_degree():
    graph = graph_with_degrees([3] * 16 + [100_000, 500])
    plan = plan_for(graph, launch.tiling_for(8 * 16), torch.device("cpu"))
    assert plan.nodes[:2].tolist() == [16, 17]
    assert (plan.hubs, len(plan.segment_hubs), plan.wide, plan.tiles) == (1, 391, 1, 5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_input_is_added_up_in_float32(triton, dtype):
    graph, z = random_graph(hub_edges=300), unit_channels(20, 2, 8).to(dtype)
    c = route(graph, z, 2, backend=triton)
    assert c.dtype == dtype
    assert_near(c, literal_route(graph, z.double(), z.double(), 2), torch.finfo(dtype).eps)


def test_nothing_as_large_as_the_messages_is_saved():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    graph, z = random_graph(20, 400), unit_channels(20, 4, 8).to(device).requires_grad_()
    c = route(graph, z, 1, backend="triton")  # kept, since some torches free what it saved
    saved = c.grad_fn.saved_tensors
    assert sum(each.numel() for each in saved if each is not None) == z.numel()


def test_what_it_cannot_take_is_named():
    with pytest.raises(InputError, match="float64"):
        choose_backend("triton", torch.ones(1, 2, 2).double())
    with pytest.raises(InputError, match="65,536"):
        choose_backend("triton", torch.ones(1, 257, 129))


def test_compiles_ahead_of_time(python, tmp_path):
    script = Path(__file__).with_name("compile_triton.py")
    done = python(script, TRITON_INTERPRET=None, TRITON_CACHE_DIR=tmp_path)
    assert done.returncode == 0, done.stderr
    sm_75, sm_90 = map(json.loads, done.stdout.splitlines())
    adding = {"backward", "hub_backward", "gather"}
    names = {"prepare", "forward", "hub_forward", "gather_forward", *adding}
    assert sm_75.keys() == sm_90.keys() == names
    assert not any(kernel["atomic"] for kernel in sm_75.values())
    assert {name for name, kernel in sm_90.items() if kernel["atomic"]} == adding
    for kernel in (*sm_75.values(), *sm_90.values()):
        assert kernel["spilled"] == 0
        assert kernel["registers"] <= 232  # of 255


@pytest.mark.gpu
def test_offsets_past_2_to_the_31():
    nodes = 2**31 // 128 + 10
    if torch.cuda.mem_get_info()[0] < 45e9:
        pytest.skip("needs 45 GB on the GPU")
    small, last = random_graph(10, 40), torch.arange(nodes - 10, nodes)
    block = dgl.create_block((last[small.edges()[0]], small.edges()[1]), nodes, 10)

    def at_the_end(z):
        padded = torch.cat([torch.zeros(nodes - 10, 8, 16, device="cuda"), z.cuda()])
        return route(block, (padded, z.cuda()), backend="triton").cpu()

    assert_same_function(at_the_end, lambda z: literal_route(small, z, z), unit_channels(10, 8, 16))


@pytest.mark.gpu
@pytest.mark.parametrize("deterministic", [True], indirect=True)
def test_gradients_repeat_their_bits_when_asked_to(deterministic):
    graph = random_graph(3000, 200_000, hub_edges=5000)
    z, upstream = (unit_channels(3000, 8, 16).cuda().requires_grad_() for _ in range(2))
    first, again = (torch.autograd.grad(route(graph, z), z, upstream)[0] for _ in range(2))
    assert torch.equal(first, again)
