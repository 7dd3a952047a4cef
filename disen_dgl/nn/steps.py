"""A network taken apart, so that each layer can run over all nodes before the next begins."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from disen_dgl._dgl import Graph


@dataclass(frozen=True)
class Step:
    """One layer, in evaluation mode. The network's result is the sum of its steps' outputs.

    Attributes:
        apply: From a block, its sources' rows and its edge weights to its destinations' rows.
        crosses_edges: If not, ``apply`` works row by row, and gets None for block and weights.
        output: From this step's rows to its part of the result, if it has one.
    """

    apply: Callable[[Graph, Tensor, Tensor | None], Tensor]
    crosses_edges: bool = True
    output: Callable[[Tensor], Tensor] | None = None


def row_by_row(
    function: Callable[[Tensor], Tensor], output: Callable[[Tensor], Tensor] | None = None
) -> Step:
    return Step(lambda _, rows, __: function(rows), False, output)
