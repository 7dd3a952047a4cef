"""What sampling and layer-wise inference ask of a graph: in-edges, and values by id."""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from disen_dgl._dgl import Graph, dgl, has_cuda, seeded_sampling
from disen_dgl.data.container import GraphData, adjacency_of
from disen_dgl.distributed.process_group import ALONE, Team
from disen_dgl.nn.baselines import DEGREES
from disen_dgl.nn.features import select_rows
from disen_dgl.routing.in_edges import runs_of
from disen_dgl.routing.memory import large_empty, to_device
from disen_dgl.training import devices
from disen_dgl.training.settings.groups import ALL_NEIGHBOURS, Settings

_SUMMING = ("disengcn", "gcn", "sgc")  # the others average, and so are not biased by a sample


class Hop(NamedTuple):
    """Some nodes' in-edges, as plain tensors that a worker process can send.

    Attributes:
        nodes: The destinations, and then their other neighbours.
        starts, sources: The edges by destination (CSC), with sources as places in ``nodes``.
        edges: What the store knows each of them by.
    """

    nodes: Tensor
    starts: Tensor
    sources: Tensor
    edges: Tensor


class Store(ABC):
    """A graph in this process's memory, or spread over several hosts."""

    num_nodes: int
    num_edges: int
    symmetric: bool  # each link is two edges
    own_nodes: Tensor | None = None  # where tables are shared: the rows that this process fills

    def __init__(self, settings: Settings, device: torch.device, team: Team) -> None:
        self.settings, self.device, self.team = settings, device, team

    def owners(self, nodes: Tensor) -> Tensor:
        """Which process works on each of these nodes."""
        return torch.arange(len(nodes)) % self.team.size

    @abstractmethod
    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        """The sources, destinations and names of up to ``fanout`` edges into each node."""

    @abstractmethod
    def ends(self, edges: Tensor) -> Tensor:
        """Sources and destinations, as two rows. Edges are named from 0."""

    @abstractmethod
    def in_degrees(self, nodes: Tensor) -> Tensor: ...

    @abstractmethod
    def normalising_degrees(self, nodes: Tensor) -> Tensor:
        """What a GCN divides by, as a sender and as a receiver: (nodes, 2)."""

    @abstractmethod
    def weights(self, edges: Tensor) -> Tensor | None: ...

    @property
    @abstractmethod
    def features(self) -> Any:
        """A table with a row for each node."""

    @abstractmethod
    def new_table(self, width: int) -> Any: ...

    def relations(self, edges: Tensor) -> Tensor | None:
        return None

    def rivals(self, hop: Hop) -> Tensor:
        """By edge: how many it was sampled from."""
        counts = hop.starts.diff().cpu()
        return self.in_degrees(hop.nodes[: len(counts)]).repeat_interleave(counts)

    def rows(self, table: Any, nodes: Tensor) -> Tensor:
        """On the device."""
        return to_device(select_rows(table, nodes.to(table.device)), self.device)

    def put(self, table: Any, nodes: Tensor, rows: Tensor) -> None:
        table.index_copy_(0, nodes.to(table.device), rows.to(table))

    def hop(self, nodes: Tensor, fanout: int = ALL_NEIGHBOURS, seed: int = 0) -> Hop:
        """Numbered here, since the order that ``dgl.to_block`` gives differs from run to run."""
        with seeded_sampling(seed if fanout != ALL_NEIGHBOURS else None):
            sources, destinations, edges = self.in_edges(nodes, fanout)
        nodes, device = nodes.to(sources.device), sources.device
        dtype = torch.int32 if len(sources) + len(nodes) < 2**31 else torch.int64
        places = torch.empty(self.num_nodes, dtype=dtype, device=device)
        listing = torch.arange(len(sources), dtype=dtype, device=device)
        # Of the edges from one node, one writes last, and so lists it once.
        places.scatter_(0, sources, listing).index_fill_(0, nodes, -1)
        others = _sorted(sources.masked_select(places.gather(0, sources) == listing))
        joined = torch.cat([nodes, others])
        places.scatter_(0, joined, torch.arange(len(joined), dtype=dtype, device=device))
        destinations = places.gather(0, destinations)
        if bool((destinations.diff() < 0).any()):
            destinations, order = destinations.sort(stable=True)
            sources, edges = sources[order], edges[order]
        starts = torch.searchsorted(
            destinations, torch.arange(len(nodes) + 1, dtype=dtype, device=device)
        )
        return Hop(joined, starts, places.gather(0, sources).long(), edges)

    def block(self, hop: Hop, fanout: int = ALL_NEIGHBOURS) -> tuple[Graph, Tensor | None]:
        """The block and its edge weights. Its ids are int64, on which DGL's operators are safe."""
        edges = ("csc", (hop.starts, hop.sources, hop.sources[:0]))
        block = devices.graph_on(
            self.device, dgl.create_block(edges, len(hop.nodes), len(hop.starts) - 1)
        )
        if self.settings.model in ("gcn", "sgc"):
            block.srcdata[DEGREES] = self.normalising_degrees(hop.nodes).to(block.device)
        if (relations := self.relations(hop.edges)) is not None:
            block.edata[dgl.ETYPE] = relations.to(block.device)
        weight, sampled = self.weights(hop.edges), fanout != ALL_NEIGHBOURS
        if sampled and self.settings.sample_correction and self.settings.model in _SUMMING:
            # Each sampled edge stands for its share of those that were not.
            shares = (self.rivals(hop) / fanout).clamp_min_(1)
            weight = shares if weight is None else shares * weight
        return block, None if weight is None else to_device(weight, self.device)


class LocalStore(Store):
    """It knows an edge by its place in the adjacency."""

    def __init__(
        self, data: GraphData, settings: Settings, device: torch.device, team: Team = ALONE
    ) -> None:
        super().__init__(settings, device, team)
        self.num_nodes, self.num_edges = len(data.ids), adjacency_of(data).num_edges
        self.symmetric = not data.directed
        self._adjacency, self._data = adjacency_of(data), data
        self._weight = data.edge_weight if settings.edge_weights else None

    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        if fanout == ALL_NEIGHBOURS:  # DGL would shuffle them, and so change the sums' rounding
            nodes, adjacency = nodes.cpu(), self._adjacency
            owners, edges = runs_of(
                torch.from_numpy(adjacency.starts)[nodes], self.in_degrees(nodes)
            )
            sources = torch.from_numpy(adjacency.sources).index_select(0, edges)
            return sources.long(), nodes.index_select(0, owners), edges
        graph, (_, firsts, group_nodes) = self._graph, self._groups
        if firsts is not None:
            nodes = runs_of(firsts[nodes.cpu()], firsts[nodes.cpu() + 1] - firsts[nodes.cpu()])[1]
        seeds = {
            "group": nodes.to(self.device if graph.is_pinned() else graph.device, graph.idtype)
        }
        # Not the fused sampler, whose blocks abort the process if their ids are int32.
        found = dgl.sampling.sample_neighbors(graph, seeds, fanout, copy_ndata=False)
        sources, destinations = found.edges()
        destinations = (
            destinations if group_nodes is None else group_nodes[destinations.cpu()].to(sources)
        )
        return sources.long(), destinations.long(), found.edata[dgl.EID].long()

    def in_degrees(self, nodes: Tensor) -> Tensor:
        return torch.from_numpy(self._adjacency.degrees)[nodes.cpu()]

    def normalising_degrees(self, nodes: Tensor) -> Tensor:
        return self._normalising_degrees[nodes.cpu()]

    def weights(self, edges: Tensor) -> Tensor | None:
        return None if self._weight is None else self._weight[self.edge_ids(edges)]

    def ends(self, edges: Tensor) -> Tensor:
        starts, sources = (
            torch.from_numpy(each) for each in (self._adjacency.starts, self._adjacency.sources)
        )
        destinations = torch.searchsorted(starts, edges.to(starts.dtype), right=True) - 1
        return torch.stack([sources[edges].long(), destinations])

    def relations(self, edges: Tensor) -> Tensor | None:
        types = self._data.types
        return types.edge_relations[self.edge_ids(edges)] if types else None

    def rivals(self, hop: Hop) -> Tensor:
        if not self._data.types:
            return super().rivals(hop)
        starts = self._groups[0]
        groups = torch.searchsorted(starts, hop.edges.to(starts), right=True)
        return starts[groups] - starts[groups - 1]

    def edge_ids(self, edges: Tensor) -> Tensor:
        ids = self._adjacency.edge_ids
        return edges.cpu() if ids is None else torch.from_numpy(ids)[edges.cpu()].long()

    @functools.cached_property
    def features(self) -> Tensor:
        return devices.resident(self.device, self._data.features)

    def new_table(self, width: int) -> Tensor:
        if devices.has_room(self.device, 4 * self.num_nodes * width):
            return torch.empty(self.num_nodes, width, device=self.device)
        return large_empty(self.num_nodes, width)

    @functools.cached_property
    def _groups(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """Edges are sampled by group: a node's, or in a typed graph its edges of one relation.

        Returns the groups' first edges; and if typed, the nodes' first groups and their owners.
        """
        starts, edges = torch.from_numpy(self._adjacency.starts), self.num_edges
        if not self._data.types:
            return starts, None, None
        first = torch.ones(edges + 1, dtype=torch.bool)
        first[1:-1] = self.relations(torch.arange(edges)).diff() != 0  # type: ignore[union-attr]
        group_starts = first.index_fill_(0, starts.long(), True).nonzero()[:, 0].to(starts)
        firsts = torch.searchsorted(group_starts, starts)
        return group_starts, firsts, torch.repeat_interleave(firsts.diff())

    @functools.cached_property
    def _graph(self) -> Graph:
        """With a CUDA build of DGL it is sampled by the card: there, or in pinned memory."""
        arrays = [self._groups[0], torch.from_numpy(self._adjacency.sources)]
        by_card = self.device != devices.CPU and has_cuda()
        # A mapped file cannot be pinned.
        starts, sources = (each.clone() for each in arrays) if by_card else arrays
        edges = {("node", "to", "group"): ("csc", (starts, sources, sources[:0]))}
        graph = dgl.heterograph(edges, {"node": self.num_nodes, "group": len(starts) - 1})
        if not by_card:
            return graph
        fits = devices.has_room(self.device, sources.nbytes)
        return graph.to(self.device) if fits else graph.pin_memory_()

    @functools.cached_property
    def _normalising_degrees(self) -> Tensor:
        return self._adjacency.normalising_degrees(self._weight)


def _sorted(values: Tensor) -> Tensor:
    """On the CPU, NumPy's sort is several times faster."""
    return values.sort().values if values.is_cuda else torch.from_numpy(np.sort(values.numpy()))
