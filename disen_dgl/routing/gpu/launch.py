"""What launching ``route`` and ``gather`` have in common: tile sizes, and adding up gradients."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.gpu import kernels
from disen_dgl.routing.gpu.plan import Plan, Tiling, plan_for
from disen_dgl.routing.in_edges import runs_of

INTERPRETED = not isinstance(kernels.forward, triton.JITFunction)
# Unless it is told the limit, ptxas may spill registers to fit one more program on a core.
THREADS = {"num_warps": 8} if torch.version.hip else {"num_warps": 8, "maxnreg": 255}
_TILE_FLOATS = 2048  # 8 for each thread. With 16, the backward kernel reaches that limit
_SPILL_FLOATS = 2**24


def try_launching(device: torch.device) -> None:
    """Compile and run the smallest kernel, which raises what any other launch would."""
    x = torch.ones(1, 1, 1, device=device)
    with on_device_of(x):
        kernels.prepare[(1,)](x, None, x, 1, True, True, 1, row_shape(x), **THREADS)
    x.item()


def tiling_for(padded_row: int) -> Tiling:
    rows = min(max(_TILE_FLOATS // padded_row, 1), 128)
    return Tiling(rows, min(rows, 4), hub_degree=64 * rows, segment_edges=16 * rows)


def plan_to_fit(graph: Graph, channels: Tensor) -> Plan:
    """Return the plan whose tiles suit the rows of ``channels``, on their device."""
    padded_channels, padded_width = map(triton.next_power_of_2, channels.shape[1:])
    return plan_for(graph, tiling_for(padded_channels * padded_width), channels.device)


def row_shape(channels: Tensor) -> tuple[Any, ...]:
    """Return a kernel's ``SHAPE``: K, d, and those rounded up to powers of two."""
    sizes = channels.shape[1:]
    return tuple(map(tl.constexpr, (*sizes, *map(triton.next_power_of_2, sizes))))


def tile_shape(plan: Plan) -> tuple[Any, ...]:
    """Return a kernel's ``TILING``."""
    sizes = (plan.tiling.wide_edges, plan.tiling.narrow_nodes, plan.tiling.narrow_edges)
    return tuple(map(tl.constexpr, sizes))


def dense(tensor: Tensor) -> Tensor:
    return tensor.detach().resolve_neg().contiguous()


def on_device_of(tensor: Tensor) -> contextlib.AbstractContextManager[Any]:
    """Make the tensor's GPU the current one, which is where Triton launches."""
    return torch.cuda.device(tensor.device) if tensor.is_cuda else contextlib.nullcontext()


@dataclass(frozen=True)
class EdgeGradients:
    """The tensors that the edges' gradients are added to.

    It calls ``launch(outputs, first, stop, spill_base)`` for a range of tiles or segments. The
    outputs are the kernels' ``grads`` for each of ``source_grads``, and then ``spilled``.
    """

    plan: Plan
    source_grads: Sequence[Tensor]
    bias_grad: Tensor | None
    weight_grad: Tensor | None

    def outputs(self, spills: Sequence[Tensor] = (), spilled: Tensor | None = None) -> list[Any]:
        columns = (self.source_grads, [self.weight_grad], spills, [self.bias_grad])
        return [*itertools.zip_longest(*columns), spilled]

    def fill_by_tiles(self, launch: Callable[..., None]) -> None:
        def starts(spilled: Tensor) -> Tensor:
            wide, narrow = spilled[self.plan.hubs : -1].tensor_split([self.plan.wide])
            return torch.cat([wide, narrow[:: self.plan.tiling.narrow_nodes], spilled[-1:]])

        if self.plan.tiles:
            self.fill(launch, self.plan.tiles, starts)

    def fill(self, launch: Callable[..., None], items: int, starts: Callable[..., Tensor]) -> None:
        """Launch tiles or segments, whose edges begin at ``starts(spilled)`` in position order.

        Atomics add in any order. For reproducible results, a few tiles or segments at a time
        write their edges' gradients to a buffer, the spill, and torch adds those up.
        """
        if not torch.are_deterministic_algorithms_enabled():
            launch(self.outputs(), 0, items, 0)
            return
        degrees = self.plan.ends - self.plan.begins
        spilled = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        sources = self.plan.sources[runs_of(self.plan.begins, degrees)[1]]
        bounds = starts(spilled).cpu()
        floats = sum(grad.shape[1:].numel() for grad in self.source_grads)
        _, sizes = (bounds[:-1] * floats // _SPILL_FLOATS).unique_consecutive(return_counts=True)
        for first, stop in itertools.pairwise([0, *sizes.cumsum(0).tolist()]):
            begin, end = int(bounds[first]), int(bounds[stop])
            spills = [grad.new_empty(end - begin, *grad.shape[1:]) for grad in self.source_grads]
            launch(self.outputs(spills, spilled), first, stop, begin)
            for grad, spill in zip(self.source_grads, spills, strict=True):
                grad.index_add_(0, sources[begin:end], spill)
