"""Batch normalisation whose statistics for prediction are measured, not averaged over training.

Running averages are taken under dropout, and lag behind weights that move a long way in each
epoch. Measuring them again before each validation avoids both errors.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class BatchNorm(nn.BatchNorm1d):
    measuring = False

    def forward(self, input: Tensor) -> Tensor:
        if self.measuring:  # not in place, since a backward pass may still need the old ones
            self.running_mean = input.mean(0)
            self.running_var = torch.square(input - self.running_mean).mean(0)
        # An epoch's last batch may be a single node, which has no spread of its own.
        from_batch = self.training and len(input) > 1
        statistics = (self.running_mean, self.running_var)
        return nn.functional.batch_norm(input, *statistics, self.weight, self.bias, from_batch)


@contextmanager
def measuring_statistics(network: nn.Module) -> Iterator[bool]:
    """Let a forward pass set the network's statistics. It gives whether there are any."""
    norms = [part for part in network.modules() if isinstance(part, BatchNorm)]
    try:
        for norm in norms:
            norm.measuring = True
        yield bool(norms)
    finally:
        for norm in norms:
            norm.measuring = False
