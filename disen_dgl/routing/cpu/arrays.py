"""From tensors to the kernels' flat arrays of packed rows, and back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from disen_dgl.routing.cpu import nodes
from disen_dgl.routing.cpu.jit import Floats
from disen_dgl.routing.cpu.layout import Layout, Packing
from disen_dgl.routing.cpu.schedule import Plan
from disen_dgl.routing.cpu.simd import LANES
from disen_dgl.routing.cpu.threads import run_parts
from disen_dgl.routing.cpu.tiles import EDGES_AT_ONCE, Bias
from disen_dgl.routing.memory import large_empty


@dataclass(frozen=True)
class Packer:
    """Packs the sources' channels, and perhaps then the destinations', on all threads."""

    plan: Plan
    layout: Layout
    packing: Packing
    shapes: Sequence[torch.Size]
    relu: bool = False
    normalize: bool = False

    def pack(self, *tensors: Tensor, out: Floats | None = None) -> tuple[Floats, Floats, float]:
        """Return the rows, the scales that normalised them, and the largest squared length."""
        plain = [flat(each).reshape(len(each), self.packing.plain_row) for each in tensors]
        z = empty(self.plan.rows, self.layout.row) if out is None else out
        scales = empty(self.plan.rows, self.layout.groups * LANES * self.normalize)
        squares = empty(self.plan.parts, len(tensors), LANES)
        common = (self.layout, self.packing, self.relu, self.normalize)

        def pack_part(part: int) -> None:
            for which, values in enumerate(plain):
                local, rows = self._rows(part, which)
                arrays = (values[local], z[rows], scales[rows], squares[part, which])
                nodes.pack_input(*common, *map(np.ravel, arrays))

        run_parts(pack_part, self.plan.parts)
        return z.ravel(), scales, float(squares.max())

    def empty_slots(self) -> Floats:
        """Allocate a packed row for each slot's gradient. The backward pass clears them."""
        return empty(self.plan.slots.starts[-1] * self.layout.row)

    def unpack_gradients(self, z: Floats, scales: Floats, slot_grads: Floats) -> list[Tensor]:
        """Return the gradients for the tensors from which ``pack`` made ``z`` and ``scales``."""
        z = z.reshape(self.plan.rows, self.layout.row)
        grads = [empty(*shape) for shape in self.shapes]
        common = (self.layout, self.packing, self.relu, self.normalize, self.plan.slots, slot_grads)

        def unpack_part(part: int) -> None:
            for which, grad in enumerate(grads):
                local, rows = self._rows(part, which)
                arrays = (z[rows], scales[rows], grad[local])
                nodes.unpack_gradient(*common, rows.start, *map(np.ravel, arrays))

        run_parts(unpack_part, self.plan.parts)
        return [torch.from_numpy(grad) for grad in grads]

    def _rows(self, part: int, which: int) -> tuple[slice, slice]:
        """Return a part's share of the sources (0) or destinations (1), and their packed rows."""
        count, parts, offset = self.shapes[which][0], self.plan.parts, which * self.plan.own_offset
        start, stop = part * count // parts, (part + 1) * count // parts
        return slice(start, stop), slice(offset + start, offset + stop)


def scheduled_weights(plan: Plan, weight: Tensor | None) -> Floats:
    """Return the edge weights in walking order, with padding. Without weights it is empty."""
    if weight is None:
        return np.empty(0, np.float32)
    return np.pad(flat(weight)[plan.schedule.edge_ids], (0, EDGES_AT_ONCE))


def kernel_bias(plan: Plan, bias: Tensor | None, tau: float, for_backward: bool) -> Bias | None:
    """Return the edges' biases as the passes take them, with room for their gradients."""
    if bias is None:
        return None
    grads = empty(len(bias) if for_backward else 0, bias.shape[1])
    values = flat(bias).reshape(bias.shape)
    return Bias(values, grads, plan.schedule.edge_ids, packed=empty(0, 0), tau=float(tau))


def for_thread(bias: Bias | None, p: Floats) -> Bias | None:
    """Give the biases room to be packed as a thread's probabilities ``p`` are."""
    return None if bias is None else bias._replace(packed=empty(*p.shape))


def empty(*shape: int) -> Floats:
    return large_empty(*shape).numpy()


def flat(tensor: Tensor) -> Floats:
    return tensor.detach().resolve_neg().contiguous().view(-1).numpy()
