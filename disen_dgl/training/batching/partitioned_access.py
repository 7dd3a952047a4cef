"""Access to a graph that is spread over several hosts, by DistDGL."""

import functools
import itertools
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import dgl
from disen_dgl.data import partitions
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.distributed.process_group import ProcessGroup
from disen_dgl.errors import InputError
from disen_dgl.routing.memory import to_device
from disen_dgl.training.batching.graph_access import GraphAccess, Hop, reads_edge_columns
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.settings.groups import Settings


def access_to(
    data: Data, settings: Settings, device: torch.device, group: ProcessGroup
) -> GraphAccess:
    if isinstance(data, Parts):
        return PartitionedAccess(data, settings, device, group)
    return LocalAccess(data, settings, device, group)


class PartitionedAccess(GraphAccess):
    """An edge's number is its id. A process works on nodes of its own host's part."""

    def __init__(
        self, parts: Parts, settings: Settings, device: torch.device, group: ProcessGroup
    ) -> None:
        super().__init__(settings, device, group)
        self.num_nodes, self.num_edges = len(parts.ids), parts.num_edges
        self.symmetric = not parts.schema.directed
        self._weighted = settings.edge_weights and parts.schema.weighted
        # A directed graph's reverses are there for the networks that can tell them apart.
        reads = reads_edge_columns(settings, parts.schema)
        if reads and not parts.has_edge_inputs:
            raise InputError(
                f"The partition {parts.folder} is from a release that kept no edge columns. "
                "Partition the graph again, or train with --set edge_columns=false."
            )
        has_reverses = parts.has_edge_inputs and not self.symmetric
        self._one_way, self._both_ways = has_reverses and not reads, int(has_reverses and reads)
        self._stops = torch.tensor(parts.partition.nodes).cumsum(0)
        self._trainers, self._turns = group.size // len(self._stops), itertools.cycle((0, 1))
        host = group.rank // self._trainers
        local = torch.arange(parts.partition.nodes[host]) + sum(parts.partition.nodes[:host])
        self.own_nodes = local[self.owners(local) == group.rank]

    def owners(self, nodes: Tensor) -> Tensor:
        hosts = torch.searchsorted(self._stops, nodes, right=True)
        return hosts * self._trainers + nodes % self._trainers

    def in_edges(self, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor, Tensor]:
        found = dgl.distributed.sample_neighbors(_graph(), nodes, fanout)
        (sources, destinations), edges = found.edges(), found.edata[dgl.EID]
        if self._one_way:
            listed = _pulled(_graph().edata[partitions.LISTED], edges).bool()
            return sources[listed], destinations[listed], edges[listed]
        return sources, destinations, edges

    def sampled_from(self, hop: Hop) -> Tensor:
        counts = hop.starts.diff().cpu()
        degrees = _pulled(_graph().ndata[partitions.IN_DEGREES], hop.nodes[: len(counts)])
        return degrees.view(len(counts), -1)[:, -1].repeat_interleave(counts)  # with any reverses

    def ends(self, edges: Tensor) -> Tensor:
        return torch.stack(_graph().find_edges(edges))

    def in_degrees(self, nodes: Tensor) -> Tensor:
        degrees = _pulled(_graph().ndata[partitions.IN_DEGREES], nodes)
        return degrees if degrees.dim() == 1 else degrees[:, self._both_ways]  # flat in format 1

    def normalising_degrees(self, nodes: Tensor) -> Tensor:
        return _pulled(_graph().ndata[partitions.DEGREES], nodes)[
            :, 2 * self._both_ways + self._weighted
        ]

    def weights(self, edges: Tensor) -> Tensor | None:
        return _pulled(_graph().edata[partitions.WEIGHTS], edges) if self._weighted else None

    @property
    def features(self) -> Any:
        return _graph().ndata[partitions.FEATURES]

    def edge_features(self, edges: Tensor) -> Tensor:
        return self.rows(_graph().edata[partitions.EDGE_FEATURES], edges)

    @property
    def edge_summaries(self) -> Any:
        return _graph().ndata[partitions.EDGE_SUMMARIES]

    def new_table(self, width: int) -> Any:
        """Return one of two tables, in turn: one is read while the next is written."""
        return _table(self.num_nodes, width, next(self._turns))

    def rows(self, table: Any, nodes: Tensor) -> Tensor:
        return to_device(_pulled(table, nodes), self.device)

    def put(self, table: Any, nodes: Tensor, rows: Tensor) -> None:
        """Write rows of this host's nodes. They are in shared memory when it returns."""
        table[nodes] = rows.cpu()


@functools.cache
def _graph() -> Any:
    return dgl.distributed.DistGraph(partitions.NAME)


@functools.cache
def _table(nodes: int, width: int, turn: int) -> Any:
    """Return a table that is never deleted, since that would wait for all processes."""
    name = f"{partitions.NAME}_table_{width}_{turn}"
    policy = _graph().ndata[partitions.FEATURES].part_policy
    return dgl.distributed.DistTensor((nodes, width), torch.float32, name, None, policy, True)


def _pulled(table: Any, ids: Tensor) -> Tensor:
    rows: Tensor = table[ids] if len(ids) else torch.empty(0, *table.shape[1:], dtype=table.dtype)
    return rows
