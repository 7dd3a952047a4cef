"""Compiles each kernel that a forward and backward pass would launch, for two GPU architectures.

For each kernel, it prints whether it adds atomically, its registers, and the bytes that it spills.
It runs in a process of its own, since the tests' process has the interpreter switched on.
"""

import json
import re
import subprocess
import tempfile
from types import SimpleNamespace
from unittest.mock import Mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from disen_dgl._dgl import dgl
from disen_dgl.routing.gpu import gather, kernels, route
from disen_dgl.routing.spec import RoutingSpec

torch.cuda.get_device_properties = lambda device: SimpleNamespace(multi_processor_count=1)
compiled = {}


class Compiling:
    def __init__(self, name):
        self.name, self.kernel = name, getattr(kernels, name)

    def __getitem__(self, grid):
        def compile_only(*arguments, **keywords):
            kernel = self.kernel.warmup(*arguments, grid=grid, **keywords)
            compiled[self.name] = kernel
            assert kernel.asm["cubin"].startswith(b"\x7fELF")
            assert f"sm_{architecture}" in kernel.asm["ptx"]

        return compile_only


def report(kernel):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = re.search(r"REG:(\d+) STACK:(\d+)", subprocess.check_output(command, text=True))
    atomic = "atom." in kernel.asm["ptx"] or "red.g" in kernel.asm["ptx"]
    return {"atomic": atomic, "registers": int(usage[1]), "spilled": int(usage[2])}


for name in ("prepare", "forward", "backward", "hub_forward", "hub_backward", "gather"):
    setattr(kernels, name, Compiling(name))

graph = dgl.graph((torch.arange(1, 5001), torch.zeros(5000).long()))
# The first has every option: weights, biases, the ReLU and reproducible gradients.
for device, (architecture, shape, full) in enumerate([(75, (12, 10), True), (90, (8, 16), False)]):
    driver = SimpleNamespace(
        get_current_device=Mock(return_value=device),
        get_current_stream=Mock(return_value=0),
        get_current_target=Mock(return_value=GPUTarget("cuda", architecture, 32)),
    )
    triton.runtime.driver.set_active(driver)
    torch.are_deterministic_algorithms_enabled = Mock(return_value=full)
    z, weight = torch.ones(5001, *shape), torch.ones(5000) if full else None
    bias, spec = torch.ones(5000, shape[0]) if full else None, RoutingSpec(7, 1.0, full, True)
    c, setup, saved = route.forward(graph, z, None, bias, weight, spec, True)
    route.backward(setup, saved, c, needs_weight_grad=full)
    values = torch.ones(5001, shape[0], 12)
    sums, setup, saved = gather.forward(graph, z, c, values, bias, weight, 1.0, True)
    compiled["gather_forward"] = compiled["gather"]
    gather.backward(setup, saved, sums, needs_weight_grad=full)
    print(json.dumps({name: report(compiled.pop(name)) for name in list(compiled)}))
