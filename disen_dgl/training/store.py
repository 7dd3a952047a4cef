"""What sampling and layer-wise inference ask of a graph: in-edges, and values by id."""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from disen_dgl._dgl import Graph, dgl, has_cuda, seeded_sampling
from disen_dgl.data.container import GraphData
from disen_dgl.nn.baselines import DEGREES
from disen_dgl.nn.features import select_rows
from disen_dgl.routing.in_edges import runs_of
from disen_dgl.routing.memory import large_empty, to_device
from disen_dgl.training import devices
from disen_dgl.training.settings import ALL_NEIGHBOURS, Settings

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

    def __init__(self, nodes: int, settings: Settings, device: torch.device) -> None:
        self.num_nodes, self.settings, self.device = nodes, settings, device

    @abstractmethod
    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        """The sources, destinations and names of up to ``fanout`` edges into each node."""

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

    def block(self, hop: Hop, sampled: bool = False) -> tuple[Graph, Tensor | None]:
        """The block and its edge weights. Its ids are int64, on which DGL's operators are safe."""
        counts = hop.starts.diff()
        edges = ("csc", (hop.starts, hop.sources, hop.sources[:0]))
        block = devices.graph_on(self.device, dgl.create_block(edges, len(hop.nodes), len(counts)))
        if self.settings.model in ("gcn", "sgc"):
            block.srcdata[DEGREES] = self.normalising_degrees(hop.nodes).to(block.device)
        weight = self.weights(hop.edges) if self.settings.edge_weights else None
        if sampled and self.settings.sample_correction and self.settings.model in _SUMMING:
            # Each sampled edge stands for its share of the node's others.
            shares = self.in_degrees(hop.nodes[: len(counts)]).to(counts.device) / counts
            shares = shares.float().repeat_interleave(counts, output_size=len(hop.sources))
            weight = shares if weight is None else shares * weight.to(shares.device)
        return block, None if weight is None else to_device(weight, self.device)


class LocalStore(Store):
    """It knows an edge by its place in the adjacency."""

    def __init__(self, data: GraphData, settings: Settings, device: torch.device) -> None:
        super().__init__(len(data.ids), settings, device)
        self._adjacency, self._data = data._adjacency, data
        self._weight = data.edge_weight if settings.edge_weights else None

    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        if fanout == ALL_NEIGHBOURS:  # DGL would shuffle them, and so change the sums' rounding
            nodes, adjacency = nodes.cpu(), self._adjacency
            owners, edges = runs_of(
                torch.from_numpy(adjacency.starts)[nodes], self.in_degrees(nodes)
            )
            sources = torch.from_numpy(adjacency.sources).index_select(0, edges)
            return sources.long(), nodes.index_select(0, owners), edges
        graph = self._graph
        nodes = nodes.to(self.device if graph.is_pinned() else graph.device, graph.idtype)
        # Not the fused sampler, whose blocks abort the process if their ids are int32.
        found = dgl.sampling.sample_neighbors(graph, nodes, fanout, copy_ndata=False)
        sources, destinations = found.edges()
        return sources.long(), destinations.long(), found.edata[dgl.EID].long()

    def in_degrees(self, nodes: Tensor) -> Tensor:
        return torch.from_numpy(self._adjacency.degrees)[nodes.cpu()]

    def normalising_degrees(self, nodes: Tensor) -> Tensor:
        return self._normalising_degrees[nodes.cpu()]

    def weights(self, edges: Tensor) -> Tensor | None:
        return None if self._weight is None else self._weight[self.edge_ids(edges)]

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
    def _graph(self) -> Graph:
        """With a CUDA build of DGL it is sampled by the card: there, or in pinned memory."""
        arrays = [torch.from_numpy(getattr(self._adjacency, n)) for n in ("starts", "sources")]
        by_card = self.device != devices.CPU and has_cuda()
        # A mapped file cannot be pinned.
        starts, sources = (each.clone() for each in arrays) if by_card else arrays
        graph = dgl.graph(("csc", (starts, sources, sources[:0])), num_nodes=self.num_nodes)
        if not by_card:
            return graph
        fits = devices.has_room(self.device, sources.nbytes)
        return graph.to(self.device) if fits else graph.pin_memory_()

    @functools.cached_property
    def _normalising_degrees(self) -> Tensor:
        adjacency = self._adjacency
        sent = received = adjacency.degrees
        if self._weight is not None:
            weight = self._weight[self.edge_ids(torch.arange(adjacency.num_edges))].double().numpy()
            sent = received = np.diff(np.append(0, weight.cumsum())[adjacency.starts])
        elif adjacency.edge_ids is not None:
            sent = np.bincount(adjacency.sources, minlength=self.num_nodes)
        return torch.from_numpy(np.column_stack([sent, received])).float() + 1


def _sorted(values: Tensor) -> Tensor:
    """On the CPU, NumPy's sort is several times faster."""
    return values.sort().values if values.is_cuda else torch.from_numpy(np.sort(values.numpy()))
