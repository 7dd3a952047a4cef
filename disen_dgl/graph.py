"""The graphs that networks run on, without DGL: a whole one, a block, or an ``edge_index``."""

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.errors import InputError

PLAIN = ("_N", "_E", "_N")  # DGL's names for the one type and relation of a plain graph
BIPARTITE = ("_U", "_E", "_V")

_VIEWS_KEPT = 8  # of one tensor, such as a slice for each layer
_KEPT = WeakIdKeyDictionary()  # by tensor, then by view: a copy of it, and what was derived


class EdgeIndexGraph:
    """An ``edge_index`` for each relation, with the part of DGL's interface that networks read.

    Unlike a DGL graph it can be traced, and can stay on a GPU beside DGL's CPU-only wheel.
    """

    def __init__(
        self,
        by_relation: Mapping[Any, Tensor],
        src_counts: Mapping[Any, int],
        dst_counts: Mapping[Any, int],
        is_block: bool,
    ) -> None:
        self._by_relation, self.src_counts, self.dst_counts = by_relation, src_counts, dst_counts
        self.canonical_etypes, self.is_block = list(by_relation), is_block
        self.srctypes, self.dsttypes = list(src_counts), list(dst_counts)
        self.device = next(iter(by_relation.values())).device
        self.ndata: dict[str, Tensor] = {}
        self.edata: dict[str, Tensor] = {}
        self.srcdata = self.ndata
        self._derived: dict[Hashable, Any] | None = None

    def num_nodes(self) -> int:
        return self.num_src_nodes()

    def num_src_nodes(self) -> int:
        return sum(self.src_counts.values())

    def num_dst_nodes(self) -> int:
        return sum(self.dst_counts.values())

    def num_edges(self, relation: Any = None) -> int:
        relations = self.canonical_etypes if relation is None else [relation]
        return sum([self._by_relation[each].shape[1] for each in relations])

    def edges(self, etype: Any = None) -> tuple[Tensor, Tensor]:
        index = self._by_relation[self.canonical_etypes[0] if etype is None else etype]
        return index[0], index[1]

    def edge_indices(self) -> list[Tensor]:
        return list(self._by_relation.values())

    def in_degrees(self) -> Tensor:
        return torch.bincount(self.edges()[1], minlength=self.num_dst_nodes())

    def out_degrees(self) -> Tensor:
        return torch.bincount(self.edges()[0], minlength=self.num_src_nodes())

    def to_dgl(self, device: torch.device) -> Graph:
        edges = {
            key: tuple(ids.to(device, torch.int64, copy=True) for ids in self.edges(key))
            for key in self.canonical_etypes
        }
        if self.is_block:
            return dgl.create_block(edges, self.src_counts, self.dst_counts)
        return dgl.heterograph(edges, self.src_counts)

    @property
    def derived(self) -> dict[Hashable, Any]:
        """The cache of ``cached_on``. It is shared with earlier calls that had the same edges."""
        if self._derived is None:
            self._derived = self._look_up()
        return self._derived

    def _look_up(self) -> dict[Hashable, Any]:
        indices = self.edge_indices()
        owner = indices[0] if indices[0]._base is None else indices[0]._base
        counts = (tuple(self.src_counts.items()), tuple(self.dst_counts.items()), self.is_block)
        views = [(k, x.storage_offset(), x.shape, x.dtype) for k, x in self._by_relation.items()]
        kept, key = _KEPT.setdefault(owner, {}), (self.device, *counts, *views)
        entry: tuple[list[Tensor], dict[Hashable, Any]] | None = kept.pop(key, None)
        # A tensor's version would miss an edit through NumPy or `.data`, so compare the values.
        if entry is None or not all(map(torch.equal, entry[0], indices)):
            self._check_ids()
            entry = [each.clone() for each in indices], {}
        kept[key] = entry
        if len(kept) > _VIEWS_KEPT:
            del kept[next(iter(kept))]
        return entry[1]

    def _check_ids(self) -> None:
        for relation, index in self._by_relation.items():
            if not index.shape[1]:
                continue
            counts = (self.src_counts[relation[0]], self.dst_counts[relation[2]])
            ranges = torch.stack([index.amin(1), index.amax(1)], 1).tolist()
            for end, (low, high), n in zip(("source", "destination"), ranges, counts, strict=True):
                if low < 0 or high >= n:
                    which = f" of {relation}" * (len(self._by_relation) > 1)
                    raise InputError(
                        f"edge_index{which} has the {end} {low if low < 0 else high}, but the "
                        f"input has {n} rows for {end}s. Ids are row numbers, from 0."
                    )


class WholeGraph(EdgeIndexGraph):
    """A graph of one type, whose edges never change."""

    def __init__(self, edge_index: Tensor, nodes: int) -> None:
        counts = {PLAIN[0]: nodes}
        super().__init__({PLAIN: edge_index}, counts, counts, is_block=False)
        self._check_ids()
        self._derived = {}

    def __repr__(self) -> str:
        return f"WholeGraph(nodes={self.num_nodes()}, edges={self.num_edges()})"


class Block(EdgeIndexGraph):
    """Some nodes' in-edges, by destination (CSC) in int64. The destinations are the first sources.

    The kernels take them in this form, so they are listed as pairs only on demand.
    """

    def __init__(self, starts: Tensor, sources: Tensor, source_count: int) -> None:
        counts = {PLAIN[0]: source_count}, {PLAIN[2]: len(starts) - 1}
        super().__init__({PLAIN: sources}, *counts, is_block=True)
        self.starts, self.sources, self._derived = starts, sources, {}

    def num_edges(self, relation: Any = None) -> int:
        return len(self.sources)

    def edges(self, etype: Any = None) -> tuple[Tensor, Tensor]:
        def destinations() -> Tensor:
            return torch.repeat_interleave(self.in_degrees(), output_size=len(self.sources))

        return self.sources, cached_on(self, "destinations", destinations)

    def edge_indices(self) -> list[Tensor]:
        return [torch.stack(self.edges())]

    def in_degrees(self) -> Tensor:
        return self.starts.diff()

    def to_dgl(self, device: torch.device) -> Graph:
        starts, sources = self.starts.to(device), self.sources.to(device)
        edges = ("csc", (starts, sources, sources[:0]))
        return dgl.create_block(edges, self.num_src_nodes(), self.num_dst_nodes())


def is_edge_index(value: Any) -> bool:
    """Whether this is meant as edges: a tensor of integers, or a dict by relation."""
    if isinstance(value, Mapping):
        return len(value) > 0 and all(isinstance(key, tuple) for key in value)
    return isinstance(value, Tensor) and not value.is_floating_point()


def from_edge_index(edges: Any, nodes: Any) -> EdgeIndexGraph:
    """Return the graph of an ``edge_index``, or a dict of them, among the rows of ``nodes``."""
    paired, typed = isinstance(nodes, tuple | list), isinstance(edges, Mapping)
    ends = list(nodes) if paired else [nodes, nodes]
    if len(ends) != 2 or any(isinstance(each, Mapping) != typed for each in ends):
        raise InputError(
            "One edge_index takes a tensor of nodes, and a dict of them by relation takes a dict "
            "by node type. Either may be a pair, for sources and destinations."
        )
    if not typed:
        relation = BIPARTITE if paired else PLAIN
        edges, ends = {relation: edges}, [{relation[0]: ends[0]}, {relation[2]: ends[1]}]
    if not all(isinstance(x, Tensor) and x.dim() for each in ends for x in each.values()):
        raise InputError("The nodes' input must be a tensor with a row for each node.")
    sources, destinations = ({name: x.shape[0] for name, x in each.items()} for each in ends)
    for key in edges:
        if len(key) != 3 or key[0] not in sources or key[2] not in destinations:
            raise InputError(
                f"The relation {key} must be (source type, name, destination type), "
                f"with types that have an input: {', '.join(sources)}."
            )
    checked = {key: _checked_index(index) for key, index in edges.items()}
    if len({index.device for index in checked.values()}) > 1:
        raise InputError("Every relation's edge_index must be on the same device.")
    return EdgeIndexGraph(checked, sources, destinations, is_block=paired)


def _checked_index(index: Any) -> Tensor:
    if hasattr(index, "as_tensor"):  # PyG's subclass, EdgeIndex
        index = index.as_tensor()
    if not isinstance(index, Tensor) or index.layout != torch.strided:
        raise InputError("An edge_index must be a dense tensor of shape (2, edges).")
    if index.dim() != 2 or index.shape[0] != 2 or index.dtype not in (torch.int32, torch.int64):
        raise InputError(
            "An edge_index must be int64 or int32, of shape (2, edges), "
            f"not {index.dtype} of shape {tuple(index.shape)}."
        )
    return index


def as_dgl(graph: Graph, device: torch.device) -> Graph:
    """Return any graph's edges as a DGL graph on the device. It is built or moved only once."""
    if isinstance(graph, EdgeIndexGraph):
        return cached_on(graph, ("dgl", device), lambda: graph.to_dgl(device))
    if graph.device == device:
        return graph
    return cached_on(graph, ("dgl", device), lambda: graph.to(device))
