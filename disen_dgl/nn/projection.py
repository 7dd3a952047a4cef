"""Linear maps of node features, dense or sparse."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin

from disen_dgl.errors import check_counts
from disen_dgl.nn.features import is_large, product
from disen_dgl.routing.memory import large_empty

LAZY = -1  # an input width that the first call decides, as in PyTorch Geometric
_CHUNK_ROWS = 4096


class Projection(nn.Module):
    """``feat @ weight + bias``, for dense or sparse ``feat``."""

    def __init__(self, in_feats: int, out_feats: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats))
        self.bias = nn.Parameter(torch.empty(out_feats)) if bias else None
        self.reset_parameters()

    @property
    def in_feats(self) -> int:
        return LAZY if isinstance(self.weight, nn.UninitializedParameter) else len(self.weight)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def _matrix(self) -> Tensor:
        return self.weight

    def forward(self, feat: Tensor) -> Tensor:
        out: Tensor
        weight = self._matrix()
        if feat.layout == torch.strided:
            if is_large(feat, weight.shape[1]) and not torch._C._is_any_autocast_enabled():
                out = _LargeProduct.apply(feat, weight, self.bias)
                return out
            return nn.functional.linear(feat, weight.T, self.bias)
        out = product(feat, weight)
        return out if self.bias is None else out + self.bias

    def extra_repr(self) -> str:
        return f"{self.weight.shape[0]}, {self.weight.shape[1]}, bias={self.bias is not None}"


class _LazyProjection(LazyModuleMixin, Projection):
    cls_to_become = Projection

    def __init__(self, out_feats: int, bias: bool) -> None:
        super().__init__(1, out_feats, bias)
        self.weight = nn.UninitializedParameter()  # type: ignore[assignment]
        self._out_feats = out_feats

    def reset_parameters(self) -> None:
        if self.in_feats != LAZY:
            super().reset_parameters()

    def initialize_parameters(self, feat: Tensor) -> None:
        if isinstance(self.weight, nn.UninitializedParameter):  # unless it was loaded
            self.weight.materialize((feat.shape[1], self._out_feats))
            self.reset_parameters()

    def extra_repr(self) -> str:
        return f"{LAZY}, {self._out_feats}, bias={self.bias is not None}"


def input_projection(in_feats: int, out_feats: int, bias: bool) -> Projection:
    """Return a layer's projection. ``in_feats`` may be ``LAZY``."""
    if in_feats == LAZY:
        return _LazyProjection(out_feats, bias)
    check_counts(in_feats=in_feats)
    return Projection(in_feats, out_feats, bias)


class ComponentProjection(Projection):
    """A projection whose matrix is ``weight + directions @ loadings``, with fixed directions.

    It can express no more than a plain one. But along long directions it learns faster, and
    weight decay holds it back less.
    """

    directions: Tensor

    def __init__(self, in_feats: int, out_feats: int, components: int) -> None:
        super().__init__(in_feats, out_feats)
        self.register_buffer("directions", torch.zeros(in_feats, components))
        self.loadings = nn.Parameter(torch.zeros(components, out_feats))

    def _matrix(self) -> Tensor:
        return self.weight + self.directions @ self.loadings


class _LargeProduct(torch.autograd.Function):
    """``linear``, into huge pages, and in chunks that stay in the cache for the bias."""

    @staticmethod
    def forward(ctx: Any, feat: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(feat, weight)
        out = large_empty(len(feat), weight.shape[1])
        bias = weight.new_zeros(weight.shape[1]) if bias is None else bias
        for rows, products in zip(feat.split(_CHUNK_ROWS), out.split(_CHUNK_ROWS), strict=True):
            torch.addmm(bias, rows, weight, out=products)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        feat, weight = ctx.saved_tensors
        parts = (lambda: grad @ weight.T, lambda: feat.T @ grad, lambda: grad.sum(0))
        return tuple(
            part() if needed else None
            for part, needed in zip(parts, ctx.needs_input_grad, strict=True)
        )
