"""Compiles each kernel that a forward and backward pass would launch, for a card's architecture.

It runs in a process of its own, since the tests' process has the interpreter switched on.
"""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from disen_dgl._dgl import dgl
from disen_dgl.routing.gpu import kernels, launch
from disen_dgl.routing.spec import RoutingSpec

architecture, channels, width, variant = int(sys.argv[1]), *map(int, sys.argv[2:4]), sys.argv[4]
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
    )
)
torch.cuda.get_device_properties = lambda device: SimpleNamespace(multi_processor_count=1)
compiled = {}


class Compiling:
    def __init__(self, name):
        self.name, self.kernel = name, getattr(kernels, name)

    def __getitem__(self, grid):
        def compile_only(*arguments, **keywords):
            compiled[self.name] = self.kernel.warmup(*arguments, grid=grid, **keywords)

        return compile_only


for name in ("prepare", "forward", "backward", "hub_forward", "hub_backward"):
    setattr(kernels, name, Compiling(name))

graph = dgl.graph((torch.arange(1, 5001), torch.zeros(5000).long()))
z, full = torch.ones(5001, channels, width), variant == "everything"
weight = torch.ones(5000) if full else None
torch.use_deterministic_algorithms(full)
c, job, saved = launch.forward(graph, z, None, weight, RoutingSpec(7, 1.0, full, True), True)
launch.backward(job, saved, c, needs_weight_grad=full)
for name, kernel in compiled.items():
    assert kernel.asm["cubin"].startswith(b"\x7fELF")
    assert f"sm_{architecture}" in kernel.asm["ptx"]
    print(name, "atomics" if "atom." in kernel.asm["ptx"] or "red.g" in kernel.asm["ptx"] else "")
