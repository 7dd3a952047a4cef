"""What a first run on a GPU relies on, as far as a CPU can check it."""

import sys
from collections import defaultdict
from unittest.mock import MagicMock, Mock

import pytest
import torch
import torch.distributed as dist
from literal import random_graph
from torch.utils._python_dispatch import TorchDispatchMode

from disen_dgl import InputError, doctor
from disen_dgl._dgl import dgl
from disen_dgl.distributed import launcher, process_group
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.routing import backends
from disen_dgl.training import devices
from disen_dgl.training.settings.groups import Settings

pytest.importorskip("triton")
from disen_dgl.routing.gpu import kernels, launch

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")
GPU = torch.device("cuda", 1)


class Copies(TorchDispatchMode):
    """Lists the shapes of the tensors that change their device."""

    def __init__(self):
        super().__init__()
        self.shapes = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function is torch.ops.aten._to_copy.default and result.device != args[0].device:
            self.shapes.append(tuple(result.shape))
        return result


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", ["disengcn", "residual", "residual-gcn", "residual-gat"])
def test_no_step_leaves_the_device_of_a_graph_that_stays_on_the_cpu(monkeypatch, model, weighted):
    """The device ``meta`` has no values, so a copy back from it would raise."""
    for name in ("prepare", "forward", "backward", "gather"):
        monkeypatch.setattr(kernels, name, defaultdict(Mock))
    graph, options = random_graph(), {"unit_output": False} if model == "disengcn" else {}
    graph.edata[dgl.ETYPE] = torch.randint(2, (60,))
    settings = Settings(model=model, backend="triton", **options)
    network = build_network(settings, Sizes(5, 3, relations=2)).to("meta")
    x, weight = torch.empty(20, 5, device="meta"), torch.empty(60, device="meta")
    first, second = Copies(), Copies()
    for copies in (first, second):
        with copies:
            network(graph, x, weight if weighted else None).sum().backward()
    assert (60,) in first.shapes
    assert second.shapes == []


@pytest.fixture
def gpu_with(monkeypatch):
    """Makes a GPU of some capability appear. Launching a kernel on it raises the error, if any."""

    def pretend(capability, error=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(launch, "INTERPRETED", False)
        monkeypatch.setattr(launch, "try_launching", Mock(side_effect=error))
        rows = MagicMock(dtype=torch.float32, device=GPU, is_cuda=True, shape=(0, 8, 8))
        monkeypatch.setattr(torch, "empty", lambda *_, **__: rows)

    backends._triton_problem.cache_clear()
    yield pretend
    backends._triton_problem.cache_clear()


@pytest.mark.parametrize(
    ("capability", "compiler", "cause"),
    [
        ((6, 1), sys.executable, "compute capability 7.0 or more, not 6.1"),
        ((8, 0), "absent-cc", "needs a C compiler; install gcc"),
        ((12, 9), sys.executable, "RuntimeError: unknown target|Python's headers"),
    ],
)
def test_what_triton_lacks_is_found_before_training(
    gpu_with, monkeypatch, capability, compiler, cause
):
    gpu_with(capability, RuntimeError("unknown target"))
    monkeypatch.setenv("CC", compiler)
    for module in (devices, doctor._dgl):
        monkeypatch.setattr(module, "has_cuda", lambda: False)
    with pytest.raises(InputError, match=cause):
        devices.backend_on(GPU, Settings())
    with pytest.raises(RuntimeError, match=cause):
        doctor._gpu()
    monkeypatch.setattr(devices, "has_cuda", lambda: True)
    assert devices.backend_on(GPU, Settings()) == "dgl"


def test_a_triton_that_launches_is_taken(gpu_with):
    launch.try_launching(torch.device("cpu"))  # in the interpreter
    gpu_with((7, 5))
    assert devices.backend_on(GPU, Settings()) == "triton"


def test_a_group_with_nccl_alone_exchanges_on_the_current_gpu(monkeypatch):
    current = [0]
    answers = {"is_initialized": True, "get_rank": 1, "get_world_size": 2}
    for name, answer in {**answers, "get_backend_config": "cuda:nccl"}.items():
        monkeypatch.setattr(dist, name, Mock(return_value=answer))
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: current.append(device.index))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    group = process_group.current_group(GPU)
    assert (group.device, current[-1]) == (GPU, 1)
    with pytest.raises(InputError, match="only GPUs"):
        process_group.current_group(devices.CPU)

    values, on_gpu = torch.ones(2), torch.ones(2)
    monkeypatch.setattr(values, "to", {GPU: on_gpu}.get)
    monkeypatch.setattr(dist, "all_reduce", lambda x: x.mul_(2 if x is on_gpu else 0))
    monkeypatch.setattr(dist, "broadcast", lambda x, _: x.fill_(7 if x is on_gpu else 0))
    assert group.summed(values).tolist() == [2, 2]
    group.copy_from_first([values])
    assert values.tolist() == [7, 7]


def test_distdgl_is_imported_where_dgl_leaves_it_out(monkeypatch):
    obstacle = launcher.distdgl_obstacle()
    monkeypatch.delattr(dgl, "distributed")  # as from DGL 2.4
    assert dgl.distributed is sys.modules["dgl.distributed"]
    assert launcher.distdgl_obstacle() == obstacle
    assert not hasattr(dgl, "absent")
