"""What a first run on a GPU relies on, as far as a CPU can check it."""

import sys
from collections import defaultdict
from unittest.mock import Mock

import pytest
import torch
import torch.distributed as dist
from literal import random_graph
from torch.utils._python_dispatch import TorchDispatchMode

from disen_dgl import InputError, _dgl
from disen_dgl.distributed import process_group
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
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
    graph.edata[_dgl.ETYPE] = torch.randint(2, (60,))
    settings = Settings(model=model, backend="triton", **options)
    network = build_network(settings, Sizes(5, 3, relations=2)).to("meta")
    x, weight = torch.empty(20, 5, device="meta"), torch.empty(60, device="meta")
    first, second = Copies(), Copies()
    for copies in (first, second):
        with copies:
            network(graph, x, weight if weighted else None).sum().backward()
    assert (60,) in first.shapes
    assert second.shapes == []


def test_the_trial_launch_runs_in_the_interpreter():
    launch.try_launching(devices.CPU)


@pytest.mark.parametrize(
    ("raised", "told"),
    [
        ("NCCL error: remote process exited or there was a network error", "has died"),
        ("NCCL error, ncclInvalidUsage:\nDuplicate GPU detected", "exchange.*Duplicate GPU"),
    ],
)
def test_only_a_lost_process_is_called_one(monkeypatch, raised, told):
    monkeypatch.setattr(dist, "init_process_group", Mock(side_effect=RuntimeError(raised)))
    with pytest.raises(InputError, match=told), process_group.joining(devices.CPU, 5):
        pass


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
    package = _dgl.require_dgl("The test")
    monkeypatch.delattr(package, "distributed")  # as from DGL 2.4
    assert type(_dgl.dgl)().distributed is sys.modules["dgl.distributed"]
