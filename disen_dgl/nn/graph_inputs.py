"""What a graph or block brings for a network beside its edges: their columns, and known labels.

They travel on the graph, so that every network is called alike, on whole graphs and on blocks.
"""

import copy
from typing import NamedTuple, Protocol

from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError


class ShownLabels(NamedTuple):
    """Some nodes, and a row for each: a 1 for each of its classes, or its standardised value."""

    nodes: Tensor
    values: Tensor


class GraphInputs(Protocol):
    """Each is fetched when it is asked for, since most layers need one alone."""

    def edge_features(self) -> Tensor:
        """Return a row for each edge, by id."""

    def edge_summaries(self) -> Tensor:
        """Return a row for each source, of all of its edges in the whole graph."""

    def labels(self) -> ShownLabels | None:
        """Return those of the sources that may be seen."""


def with_inputs(graph: Graph, inputs: GraphInputs) -> Graph:
    """Return a graph that shares this one's edges, and all that is cached on them."""
    carrier = copy.copy(graph)
    carrier.disen_inputs = inputs
    return carrier


def inputs_of(graph: Graph) -> GraphInputs | None:
    return getattr(graph, "disen_inputs", None)


def needed_inputs(graph: Graph) -> GraphInputs:
    if (inputs := inputs_of(graph)) is None:
        raise InputError(
            "This network reads the edges' columns, which a bare graph lacks. Use the model's "
            "predict or embed, or train with edge_columns=False."
        )
    return inputs
