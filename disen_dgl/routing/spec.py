"""What every backend is asked to compute."""

import math
from dataclasses import dataclass
from numbers import Real

from disen_dgl.errors import InputError, check_counts

# A vector no longer than this counts as zero: its direction is rounding noise.
ZERO_LENGTH = 1e-12


@dataclass(frozen=True)
class RoutingSpec:
    """Routing's constants, and whether z first goes through a ReLU and is scaled to length 1."""

    iterations: int
    tau: float
    relu: bool = False
    normalize: bool = False

    def __post_init__(self) -> None:
        check_counts(iterations=self.iterations)
        check_tau(self.tau)


def check_tau(tau: float) -> None:
    if not isinstance(tau, Real) or not 0 < tau < math.inf:
        raise InputError(f"tau must be a positive number, not {tau!r}.")
