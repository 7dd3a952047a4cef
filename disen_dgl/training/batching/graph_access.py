"""What sampling and layer-wise inference ask of a graph: in-edges, and values by id."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from disen_dgl._dgl import ETYPE, Graph, has_dgl, seeded_sampling
from disen_dgl.data.edge_inputs import edge_input_widths
from disen_dgl.data.features.schema import Schema
from disen_dgl.distributed.process_group import ProcessGroup
from disen_dgl.graph import Block
from disen_dgl.nn.features import select_rows
from disen_dgl.nn.graph_inputs import ShownLabels, with_inputs
from disen_dgl.nn.network import DEGREES, IN_DEGREES
from disen_dgl.nn.registry import traits_of
from disen_dgl.routing.memory import to_device
from disen_dgl.training.batching.known_labels import KnownLabels
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.settings.parsing import ALL_NEIGHBOURS


class Hop(NamedTuple):
    """Some nodes' in-edges, as plain tensors that a worker process can send.

    Attributes:
        nodes: The destinations, and then their other neighbours.
        starts, sources: The edges by destination (CSC), with sources as places in ``nodes``.
        edges: The numbers by which the graph's access knows these edges.
    """

    nodes: Tensor
    starts: Tensor
    sources: Tensor
    edges: Tensor


class GraphAccess(ABC):
    """Access to a graph, which is in this process's memory or spread over several hosts.

    A *table* has a row for each node: a tensor, or one of DistDGL's.
    """

    num_nodes: int
    num_edges: int
    symmetric: bool  # each link is two edges
    _known: KnownLabels | None = None
    own_nodes: Tensor | None = None  # where tables are shared: the rows that this process fills

    def __init__(self, settings: Settings, device: torch.device, group: ProcessGroup) -> None:
        self.settings, self.device, self.group = settings, device, group
        self.traits = traits_of(settings.model)

    @contextmanager
    def showing(self, known: KnownLabels | None) -> Iterator[None]:
        """Let the blocks that are made meanwhile show these labels."""
        before, self._known = self._known, known
        try:
            yield
        finally:
            self._known = before

    def beside_edges(self, nodes: Tensor) -> Tensor:
        """Return node numbers on the device where their ``hop`` is found fastest."""
        return nodes

    def owners(self, nodes: Tensor) -> Tensor:
        """Return which process works on each of these nodes."""
        return torch.arange(len(nodes)) % self.group.size

    @abstractmethod
    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the sources, destinations and numbers of about ``fanout`` edges into each node."""

    @abstractmethod
    def ends(self, edges: Tensor) -> Tensor:
        """Return these edges' sources and destinations, as two rows."""

    @abstractmethod
    def in_degrees(self, nodes: Tensor) -> Tensor: ...

    @abstractmethod
    def normalising_degrees(self, nodes: Tensor) -> Tensor:
        """Return what a GCN divides by, as a sender and as a receiver: (nodes, 2)."""

    @abstractmethod
    def weights(self, edges: Tensor) -> Tensor | None: ...

    @property
    @abstractmethod
    def features(self) -> Any:
        """The table of the nodes' features."""

    @abstractmethod
    def edge_features(self, edges: Tensor) -> Tensor:
        """Return these edges' rows, on the device."""

    @property
    @abstractmethod
    def edge_summaries(self) -> Any:
        """The table of what the nodes' own edges are like."""

    @abstractmethod
    def new_table(self, width: int) -> Any: ...

    def relations(self, edges: Tensor) -> Tensor | None:
        return None

    def sampled_from(self, hop: Hop) -> Tensor:
        """Return, for each edge, the number of edges among which it was sampled."""
        degrees = self.in_degrees(hop.nodes[: len(hop.starts) - 1])
        return degrees.repeat_interleave(hop.starts.diff().to(degrees.device))

    def rows(self, table: Any, nodes: Tensor) -> Tensor:
        """Return these nodes' rows of a table, on the device."""
        return to_device(select_rows(table, nodes.to(table.device)), self.device)

    def put(self, table: Any, nodes: Tensor, rows: Tensor) -> None:
        table.index_copy_(0, nodes.to(table.device), rows.to(table))

    def hop(self, nodes: Tensor, fanout: int = ALL_NEIGHBOURS, seed: int = 0) -> Hop:
        """Return about ``fanout`` edges into each node, or all if it has no more.

        The sources are numbered here, since ``dgl.to_block`` orders them anew in each run.
        """
        sources, destinations, edges = self._drawn_edges(nodes, fanout, seed)
        nodes, device = nodes.to(sources.device), sources.device
        dtype = torch.int32 if len(sources) + len(nodes) < 2**31 else torch.int64
        places = torch.empty(self.num_nodes, dtype=dtype, device=device)
        listing = torch.arange(len(sources), dtype=dtype, device=device)
        # Of the edges from one node, one writes last, and so lists it once.
        places.scatter_(0, sources, listing).index_fill_(0, nodes, -1)
        others = _sorted(sources.masked_select(places.gather(0, sources) == listing))
        reached = torch.cat([nodes, others])
        places.scatter_(0, reached, torch.arange(len(reached), dtype=dtype, device=device))
        destinations = places.gather(0, destinations)
        if bool((destinations.diff() < 0).any()):
            destinations, order = destinations.sort(stable=True)
            sources, edges = sources[order], edges[order]
        starts = torch.searchsorted(
            destinations, torch.arange(len(nodes) + 1, dtype=dtype, device=device)
        )
        return Hop(reached, starts, places.gather(0, sources).long(), edges)

    def _drawn_edges(self, nodes: Tensor, fanout: int, seed: int) -> tuple[Tensor, ...]:
        if fanout == ALL_NEIGHBOURS:
            return self.in_edges(nodes, fanout)
        if has_dgl():
            with seeded_sampling(seed):
                return self.in_edges(nodes, fanout)
        # This reads all of their edges: enough for principal components, but not for training.
        found = self.in_edges(nodes, ALL_NEIGHBOURS)
        draws = torch.from_numpy(np.random.default_rng(seed).random(len(found[0])))
        kept = draws * self.in_degrees(found[1]) < fanout
        return tuple(each[kept] for each in found)

    def block(self, hop: Hop, fanout: int = ALL_NEIGHBOURS) -> tuple[Graph, Tensor | None]:
        """Return a hop's block and edge weights."""
        block = Block(hop.starts, hop.sources, len(hop.nodes))
        if self.traits.needs_degrees:
            block.srcdata[DEGREES] = self.normalising_degrees(hop.nodes)
            block.srcdata[IN_DEGREES] = self.in_degrees(hop.nodes)
        if (relations := self.relations(hop.edges)) is not None:
            block.edata[ETYPE] = relations
        corrected = self.settings.sample_correction and "sample_correction" in self.traits.settings
        weight = self.weights(hop.edges)
        if corrected and fanout != ALL_NEIGHBOURS:
            # Each sampled edge stands for its share of those that were not.
            shares = (self.sampled_from(hop) / fanout).clamp_min_(1)
            weight = shares if weight is None else shares.to(weight.device) * weight
        block = with_inputs(block, BlockInputs(self, hop.nodes, hop.edges, self._known))
        return block, None if weight is None else to_device(weight, self.device)


@dataclass(frozen=True, eq=False)
class BlockInputs:
    """The inputs of a block that has these sources and edges."""

    access: GraphAccess
    nodes: Tensor
    edges: Tensor
    known: KnownLabels | None

    def edge_features(self) -> Tensor:
        return self.access.edge_features(self.edges)

    def edge_summaries(self) -> Tensor:
        return self.access.rows(self.access.edge_summaries, self.nodes)

    def labels(self) -> ShownLabels | None:
        return self.known.among(self.nodes, self.access.device) if self.known else None


def reads_edge_columns(settings: Settings, schema: Schema) -> bool:
    """Return whether a network reads edge columns, and a graph's edges differ in any way."""
    reads = settings.edge_columns and "edge_columns" in traits_of(settings.model).settings
    return reads and any(edge_input_widths(schema))


def _sorted(values: Tensor) -> Tensor:
    """On the CPU, NumPy's sort is several times faster."""
    return values.sort().values if values.is_cuda else torch.from_numpy(np.sort(values.numpy()))
