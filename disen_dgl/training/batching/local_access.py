"""Access to a graph that is in this process's memory."""

import functools

import torch
from torch import Tensor

from disen_dgl._dgl import ETYPE, Graph, dgl, has_cuda
from disen_dgl.data.container import GraphData
from disen_dgl.data.edge_inputs import edge_inputs
from disen_dgl.distributed.process_group import ALONE, ProcessGroup
from disen_dgl.graph import WholeGraph
from disen_dgl.routing.in_edges import runs_of
from disen_dgl.routing.memory import kept_on, large_empty, to_device
from disen_dgl.training import devices
from disen_dgl.training.batching.graph_access import GraphAccess, Hop, reads_edge_columns
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.settings.parsing import ALL_NEIGHBOURS

_BYTES_FOR_AN_EDGE = 20  # its source, id, weight and relation


class LocalAccess(GraphAccess):
    """An edge's number is its place in the adjacency of ``data``, the graph that a network sees.

    What is asked by numbers on a GPU is looked up there, if the edges fit.
    """

    def __init__(
        self, data: GraphData, settings: Settings, device: torch.device, group: ProcessGroup = ALONE
    ) -> None:
        super().__init__(settings, device, group)
        self._inputs = edge_inputs(data) if reads_edge_columns(settings, data.schema) else None
        self.data = data = self._inputs.graph if self._inputs else data
        self.num_nodes, self.num_edges = len(data.ids), data.adjacency.num_edges
        self.symmetric = not data.directed
        self._adjacency = adjacency = data.adjacency
        self._starts, self._sources = map(torch.from_numpy, (adjacency.starts, adjacency.sources))
        self._ids = None if adjacency.edge_ids is None else torch.from_numpy(adjacency.edge_ids)
        self._degrees = torch.from_numpy(adjacency.degrees)
        self._weight = data.edge_weight if settings.edge_weights else None

    @property
    def whole_graph(self) -> WholeGraph:
        graph = self._adjacency.whole
        if self.data.types:
            graph.edata[ETYPE] = self.data.types.edge_relations
        return graph

    def beside_edges(self, nodes: Tensor) -> Tensor:
        return to_device(nodes, self._edges_device)

    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        if fanout == ALL_NEIGHBOURS:  # DGL would shuffle them, and so change the sums' rounding
            return self._all_in_edges(nodes)
        graph, (_, firsts, group_nodes) = self._graph, self._groups
        if firsts is not None:
            nodes = runs_of(firsts[nodes.cpu()], firsts[nodes.cpu() + 1] - firsts[nodes.cpu()])[1]
        seeds = {
            "group": nodes.to(self.device if graph.is_pinned() else graph.device, graph.idtype)
        }
        if self.settings.sampler == "labor":
            found, _ = dgl.sampling.sample_labors(graph, seeds, fanout, copy_ndata=False)
        else:  # not the fused sampler, whose blocks abort the process if their ids are int32
            found = dgl.sampling.sample_neighbors(graph, seeds, fanout, copy_ndata=False)
        sources, destinations = found.edges()
        destinations = (
            destinations if group_nodes is None else group_nodes[destinations.cpu()].to(sources)
        )
        return sources.long(), destinations.long(), found.edata[dgl.EID].long()

    def in_degrees(self, nodes: Tensor) -> Tensor:
        return self._look_up(self._degrees, nodes)

    def normalising_degrees(self, nodes: Tensor) -> Tensor:
        return self._look_up(self._normalising_degrees, nodes)

    def weights(self, edges: Tensor) -> Tensor | None:
        return None if self._weight is None else self._look_up(self._weight, self._ids_of(edges))

    def ends(self, edges: Tensor) -> Tensor:
        starts, sources = self._starts, self._sources
        destinations = torch.searchsorted(starts, edges.to(starts.dtype), right=True) - 1
        return torch.stack([sources[edges].long(), destinations])

    def relations(self, edges: Tensor) -> Tensor | None:
        types = self.data.types
        return self._look_up(types.edge_relations, self._ids_of(edges)) if types else None

    def sampled_from(self, hop: Hop) -> Tensor:
        if not self.data.types:
            return super().sampled_from(hop)
        starts = self._groups[0]
        groups = torch.searchsorted(starts, hop.edges.to(starts), right=True)
        return starts[groups] - starts[groups - 1]

    def edge_ids(self, edges: Tensor) -> Tensor:
        return self._ids_of(edges).cpu()

    @functools.cached_property
    def features(self) -> Tensor:
        return devices.resident(self.device, self.data.features)

    def edge_features(self, edges: Tensor) -> Tensor:
        return self.rows(self.edge_table, self._ids_of(edges))

    @functools.cached_property
    def edge_table(self) -> Tensor:
        """The features of all edges, by id."""
        assert self._inputs is not None
        return devices.resident(self.device, self._inputs.features)

    @functools.cached_property
    def edge_summaries(self) -> Tensor:
        assert self._inputs is not None
        return devices.resident(self.device, self._inputs.summaries)

    def new_table(self, width: int) -> Tensor:
        if devices.has_room(self.device, 4 * self.num_nodes * width):
            return torch.empty(self.num_nodes, width, device=self.device)
        return large_empty(self.num_nodes, width)

    @functools.cached_property
    def _edges_device(self) -> torch.device:
        fits = devices.has_room(self.device, _BYTES_FOR_AN_EDGE * self.num_edges)
        return self.device if fits else devices.CPU

    def _look_up(self, table: Tensor, numbers: Tensor) -> Tensor:
        device = self._edges_device if numbers.is_cuda else devices.CPU
        return kept_on(device, table).index_select(0, numbers.to(device))

    def _ids_of(self, edges: Tensor) -> Tensor:
        return edges if self._ids is None else self._look_up(self._ids, edges).long()

    def _all_in_edges(self, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        degrees = self.in_degrees(nodes)
        nodes = nodes.to(degrees.device)
        if not nodes.is_cuda and len(nodes) and bool((nodes.diff() == 1).all()):
            # Then their edges are consecutive too.
            first, stop = int(self._starts[nodes[0]]), int(self._starts[nodes[-1] + 1])
            destinations = torch.from_numpy(nodes.numpy().repeat(degrees.numpy()))
            return self._sources[first:stop].long(), destinations, torch.arange(first, stop)
        owners, edges = runs_of(self._look_up(self._starts, nodes), degrees)
        return self._look_up(self._sources, edges).long(), nodes.index_select(0, owners), edges

    @functools.cached_property
    def _groups(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The groups within which edges are sampled: a node's edges, of one relation if typed.

        These are each group's first edge and, if typed, each node's first group and each
        group's node.
        """
        starts, edges = self._starts, self.num_edges
        if not self.data.types:
            return starts, None, None
        first = torch.ones(edges + 1, dtype=torch.bool)
        first[1:-1] = self.relations(torch.arange(edges)).diff() != 0  # type: ignore[union-attr]
        group_starts = first.index_fill_(0, starts.long(), True).nonzero()[:, 0].to(starts)
        firsts = torch.searchsorted(group_starts, starts)
        return group_starts, firsts, torch.repeat_interleave(firsts.diff())

    @functools.cached_property
    def _graph(self) -> Graph:
        """The graph to sample. A CUDA build of DGL does that on the GPU, or from pinned memory."""
        arrays = [self._groups[0], self._sources]
        on_gpu = self.device != devices.CPU and has_cuda()
        # A mapped file cannot be pinned.
        starts, sources = (each.clone() for each in arrays) if on_gpu else arrays
        edges = {("node", "to", "group"): ("csc", (starts, sources, sources[:0]))}
        graph = dgl.heterograph(edges, {"node": self.num_nodes, "group": len(starts) - 1})
        if not on_gpu:
            return graph
        fits = devices.has_room(self.device, sources.nbytes)
        return graph.to(self.device) if fits else graph.pin_memory_()

    @functools.cached_property
    def _normalising_degrees(self) -> Tensor:
        return self._adjacency.normalising_degrees(self._weight)
