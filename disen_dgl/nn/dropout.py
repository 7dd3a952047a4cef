"""Dropout of dense or sparse features, and of whole rows."""

import torch
from torch import Tensor, nn

from disen_dgl.nn.features import coalesced, normalize_rows, with_values
from disen_dgl.routing.compiling import tracing


def dropout(feat: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout on a dense tensor, or on the stored values of a sparse one."""
    if not training or rate == 0:
        return feat
    if feat.layout == torch.strided:
        return _dense_dropout(feat, rate)
    feat = coalesced(feat)
    return with_values(feat, _dense_dropout(feat.values(), rate))


def drop_rows(rows: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout of a dense tensor's whole rows."""
    return rows * dropout(rows.new_ones(len(rows), 1), rate, training) if rate else rows


def prepared(feat: Tensor, norm: str, rate: float, training: bool) -> Tensor:
    """Return the features as a network's first layer takes them: scaled, then with dropout."""
    return dropout(normalize_rows(feat, norm), rate, training)


def _dense_dropout(values: Tensor, rate: float) -> Tensor:
    if values.device.type != "cpu" or tracing():
        return nn.functional.dropout(values, rate)
    # torch's CPU dropout draws one number at a time, which takes longer than routing does.
    # Each 64-bit draw here decides four values.
    draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    levels = draws.view(torch.int16)[: values.numel()].view(values.shape)
    dropped = min(round(rate * 2**16), 2**16 - 1)
    # Comparing in place gives ones and zeros; booleans would be slow to convert.
    mask = levels.ge_(dropped - 2**15).to(values.dtype).mul_(2**16 / (2**16 - dropped))
    return values * mask if values.requires_grad else mask.mul_(values)
