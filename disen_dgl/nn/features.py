"""Products, scaling and selection of node features, which stay sparse if they are."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from disen_dgl.routing.compiling import tracing
from disen_dgl.routing.in_edges import runs_of
from disen_dgl.routing.memory import LARGE, large_empty


def product(feat: Tensor, weight: Tensor) -> Tensor:
    """``feat @ weight``, for dense or sparse ``feat``."""
    if feat.layout == torch.strided:
        return feat @ weight
    feat = coalesced(feat)
    if feat.requires_grad:
        return cast(Tensor, torch.sparse.mm(feat, weight))
    return cast(Tensor, _SparseProduct.apply(_pattern_of(feat), feat.values(), weight))


def scale_columns(feat: Tensor, scale: Tensor) -> Tensor:
    if feat.layout == torch.strided:
        return feat * scale
    feat = coalesced(feat)
    return with_values(feat, feat.values() * scale.index_select(0, feat.indices()[1]))


def dense_columns(feat: Tensor, columns: Sequence[int]) -> Tensor:
    """``feat[:, columns]`` as a dense tensor."""
    chosen = torch.tensor(columns, dtype=torch.int64, device=feat.device)
    if feat.layout == torch.strided:
        return feat.index_select(1, chosen)
    feat, count = coalesced(feat), len(columns)
    places = chosen.new_full((feat.shape[1],), count)  # the others go to a column that is cut off
    places[chosen] = torch.arange(count, device=feat.device)
    rows, own = feat.indices()
    dense = feat.values().new_zeros(len(feat), count + 1)
    return dense.index_put_((rows, places.index_select(0, own)), feat.values())[:, :count]


def normalize_rows(feat: Tensor, norm: str) -> Tensor:
    """Scale each row to length 1 in the norm ``l1`` or ``l2``. A row of zeros stays."""
    if norm == "none":
        return feat
    power = 1 if norm == "l1" else 2
    if feat.layout == torch.strided:
        return nn.functional.normalize(feat, power, dim=1)
    feat = coalesced(feat)
    rows, values = feat.indices()[0], feat.values()
    sums = values.new_zeros(len(feat)).scatter_add(0, rows, values.abs() ** power)
    scale = sums.masked_fill(sums == 0, 1) ** (-1 / power)
    return with_values(feat, values * scale.index_select(0, rows))


def select_rows(feat: Tensor, rows: Tensor) -> Tensor:
    """``feat[rows]`` of constant features, in time that does not grow with the other rows."""
    if feat.layout == torch.strided:
        shape = (len(rows), feat.shape[1])
        out = large_empty(*shape) if is_large(feat, feat.shape[1], len(rows)) else None
        return torch.index_select(feat.detach(), 0, rows, out=out)
    feat = coalesced(feat)
    pattern = _pattern_of(feat)
    new_rows, entries = runs_of(pattern.row_starts[rows], pattern.row_sizes[rows])
    places = torch.stack([new_rows, pattern.columns[entries]])
    return _sparse(places, feat.values()[entries], (len(rows), feat.shape[1]))


def first_rows(feat: Tensor, count: int) -> Tensor:
    """``feat[:count]``, which torch lacks for sparse tensors."""
    if feat.layout == torch.strided:
        return feat[:count]
    feat = coalesced(feat)
    stop = int(torch.searchsorted(feat.indices()[0], count))
    return _sparse(feat.indices()[:, :stop], feat.values()[:stop], (count, feat.shape[1]))


def _sparse(places: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.sparse_coo_tensor(places, values, shape, is_coalesced=True, check_invariants=False)


def is_large(feat: Tensor, width: int, rows: int | None = None) -> bool:
    if tracing():  # the compiler plans its own memory
        return False
    plain = feat.device.type == "cpu" and feat.dtype == torch.float32 and feat.dim() == 2
    return plain and (len(feat) if rows is None else rows) * width >= LARGE


def with_values(feat: Tensor, values: Tensor) -> Tensor:
    changed = _sparse(feat.indices(), values, feat.shape)
    _PATTERNS[changed] = (_edit_count(changed), _pattern_of(feat))
    return changed


@dataclass
class _Pattern:
    """Where a sparse matrix has entries, listed by row and, on demand, by column."""

    rows: Tensor
    columns: Tensor
    shape: torch.Size

    @functools.cached_property
    def row_starts(self) -> Tensor:
        return _starts(self.rows, self.shape[0])

    @functools.cached_property
    def row_sizes(self) -> Tensor:
        return self.row_starts.diff(append=self.rows.new_tensor([len(self.rows)]))

    @functools.cached_property
    def by_column(self) -> tuple[Tensor, Tensor, Tensor]:
        """The entries' order, their rows in that order, and where each column starts."""
        columns, order = self.columns.sort(stable=True)
        return order, self.rows[order], _starts(columns, self.shape[1])


# Sorting by column costs ten times the product, so it is kept while the features last.
_PATTERNS = WeakIdKeyDictionary()


def _pattern_of(feat: Tensor) -> _Pattern:
    known: tuple[int | None, _Pattern] | None = _PATTERNS.get(feat)
    if known and known[0] is not None and known[0] == _edit_count(feat):
        return known[1]
    rows, columns = feat.indices().clone()  # a view would keep `feat` alive
    pattern = _Pattern(rows, columns, feat.shape)
    if not rows.is_inference():
        _PATTERNS[feat] = (_edit_count(feat), pattern)
    return pattern


def _edit_count(feat: Tensor) -> int | None:
    """Counts in-place edits, except on tensors made in inference mode."""
    return None if feat.is_inference() else feat._version


def coalesced(feat: Tensor) -> Tensor:
    return (feat if feat.is_sparse else feat.to_sparse_coo()).coalesce()


def _starts(ascending: Tensor, count: int) -> Tensor:
    return torch.searchsorted(ascending, torch.arange(count, device=ascending.device))


class _SparseProduct(torch.autograd.Function):
    """``embedding_bag`` both ways: on the CPU it is several times faster than ``sparse.mm``."""

    @staticmethod
    def forward(ctx: Any, pattern: _Pattern, values: Tensor, weight: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values)
        return _weighted_sums(weight, pattern.columns, pattern.row_starts, values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        order, rows, column_starts = ctx.pattern.by_column
        values = ctx.saved_tensors[0].index_select(0, order)
        return None, None, _weighted_sums(grad.contiguous(), rows, column_starts, values)


def _weighted_sums(table: Tensor, picks: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    # Given a table that needs no gradient, embedding_bag skips its own bookkeeping.
    table = table if torch.is_grad_enabled() else table.detach()
    return nn.functional.embedding_bag(
        picks, table, starts, mode="sum", per_sample_weights=weights.to(table.dtype)
    )
