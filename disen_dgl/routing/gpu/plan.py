"""A graph's destinations, grouped by degree, so that no program waits long for another."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, cached_on
from disen_dgl.routing.in_edges import in_edges
from disen_dgl.routing.memory import to_device


class Tiling(NamedTuple):
    """A program holds ``wide_edges`` neighbours' rows at once.

    A node with more edges than that is *wide*, and has a program to itself. *Narrow* nodes
    share one, ``narrow_edges`` each. A *hub* has more than ``hub_degree`` edges, and is cut into
    segments, each with a program of its own.
    """

    wide_edges: int
    narrow_edges: int
    hub_degree: int
    segment_edges: int

    @property
    def narrow_nodes(self) -> int:
        return self.wide_edges // self.narrow_edges


@dataclass(frozen=True)
class Plan:
    """Destinations in falling order of degree: hubs, wide nodes, narrow ones.

    Attributes:
        nodes, begins, ends: By position in that order: the destination, and its edges.
        sources, edge_ids: By edge, in the graph's CSC order.
        segment_hubs: By segment: its hub's position.
        first_segments: By hub, and one more: its first segment.
    """

    tiling: Tiling
    hubs: int
    wide: int
    nodes: Tensor
    begins: Tensor
    ends: Tensor
    sources: Tensor
    edge_ids: Tensor
    segment_hubs: Tensor
    first_segments: Tensor

    @property
    def tiles(self) -> int:
        narrow = len(self.nodes) - self.hubs - self.wide
        return self.wide + -(-narrow // self.tiling.narrow_nodes)

    @property
    def segment_offsets(self) -> Tensor:
        """By segment: how many of its hub's edges come before it."""
        segments = torch.arange(len(self.segment_hubs), device=self.nodes.device)
        return (segments - self.first_segments[self.segment_hubs]) * self.tiling.segment_edges

    @cached_property
    def with_hubs_cut(self) -> "Plan":
        """The same plan, with each segment of a hub as a wide node in the first positions."""
        owners, hubs = self.segment_hubs, self.hubs
        begins = self.begins[owners] + self.segment_offsets
        ends = torch.minimum(begins + self.tiling.segment_edges, self.ends[owners])
        return replace(
            self,
            hubs=0,
            wide=len(owners) + self.wide,
            nodes=torch.cat([self.nodes[owners], self.nodes[hubs:]]),
            begins=torch.cat([begins, self.begins[hubs:]]),
            ends=torch.cat([ends, self.ends[hubs:]]),
            segment_hubs=owners[:0],
            first_segments=self.first_segments[:1],
        )


def plan_for(graph: Graph, tiling: Tiling, device: torch.device) -> Plan:
    """Return the graph's cached plan. Its edges are copied to the GPU only once."""

    def upload() -> list[Tensor]:
        return [to_device(each, device) for each in in_edges(graph)]

    def build() -> Plan:
        starts, sources, edge_ids = cached_on(graph, ("in-edges", device), upload)
        # For a graph on the CPU, counting there saves waiting for the GPU.
        degrees, order = in_edges(graph).starts.diff().sort(descending=True, stable=True)
        hubs = int((degrees > tiling.hub_degree).sum())
        wide = int((degrees[hubs:] > tiling.wide_edges).sum())
        segments = -(-degrees[:hubs] // tiling.segment_edges)
        first_segments = torch.cat([segments.new_zeros(1), segments.cumsum(0)])
        owners = torch.repeat_interleave(segments)
        nodes, owners, first_segments = (
            to_device(each, device) for each in (order, owners, first_segments)
        )
        ranges = (starts[nodes], starts[nodes + 1])
        return Plan(tiling, hubs, wide, nodes, *ranges, sources, edge_ids, owners, first_segments)

    return cached_on(graph, ("gpu plan", tiling, device), build)
