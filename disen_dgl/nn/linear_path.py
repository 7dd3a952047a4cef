"""A linear model of wide features, such as words, whose scores a network takes in their place.

Given 30,000 words, a network learns its training nodes by heart before it learns anything from the
graph. Ridge regression does not, and the network only ever trains on scores of nodes that the
regression has not seen: see ``nodes/ridge.py``.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from disen_dgl.nn.features import dense_columns, normalize_rows, product, scale_columns


@dataclass(frozen=True)
class Reduced:
    """Features that have already been through a linear path."""

    rows: Tensor


def unit_rows(feat: Tensor, scale: Tensor) -> Tensor:
    return normalize_rows(scale_columns(feat, scale.to(feat.device)), "l2")


class LinearPath(nn.Module):
    """Gives ``unit(features * scale) @ weight + offset``, and then the ``direct`` features."""

    scale: Tensor
    weight: Tensor
    offset: Tensor

    def __init__(self, features: int, outputs: int, direct: Sequence[int]) -> None:
        super().__init__()
        self.direct, self.width = tuple(direct), outputs + len(direct)
        self.register_buffer("scale", torch.zeros(features))
        self.register_buffer("weight", torch.zeros(features, outputs))
        self.register_buffer("offset", torch.zeros(outputs))

    def forward(self, feat: Tensor) -> Tensor:
        scores = product(unit_rows(feat, self.scale), self.weight) + self.offset
        return torch.cat([scores, dense_columns(feat, self.direct)], 1)
