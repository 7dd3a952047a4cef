"""Lets relations matter, by a learned weight on their edges."""

import torch
from torch import Tensor, nn

_PACE = 5.0  # at the usual learning rates, a weight can then halve within some twenty steps


class RelationWeights(nn.Module):
    """One positive weight for each relation. They start at 1, and decay towards it."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.logs = nn.Parameter(torch.zeros(count))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.logs)

    def forward(self) -> Tensor:
        return torch.exp(_PACE * self.logs)
