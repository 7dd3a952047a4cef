"""The one container for a graph and what is known of its nodes."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl._dgl import Graph
from disen_dgl.data.adjacency import Adjacency, adjacency_from_graph
from disen_dgl.data.features.edge_columns import PairFeatures
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.link_hints import Hints, link_keys
from disen_dgl.data.node_columns import categorical_columns, name_column, shown_table
from disen_dgl.data.options import LINKS
from disen_dgl.data.parsed_graph import UNLABELLED, ParsedGraph
from disen_dgl.data.tensors import array_of, shape_of, tensors_on_demand
from disen_dgl.data.types import TYPE_MARK, Types
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

SPLIT_FIELDS = ("train_nodes", "valid_nodes", "test_nodes")
_OWNERS: weakref.WeakKeyDictionary[Graph, weakref.ref[GraphData]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Provenance:
    """How a graph was made into a model's input, and what it was made from.

    Attributes:
        parsed: Returns what the reader found. A graph from the cache reads its files for it.
        weights: The edges' weights as listed, before they were scaled for a model.
        pair_features: What the edges' columns say of each linked pair.
        by_earlier_rules: Loads the graph again, for what an earlier release stored.
    """

    schema: Schema
    parsed: Callable[[], ParsedGraph]
    weights: NDArray[Any] | None
    benchmark: str | None = None
    hints: Hints = field(default_factory=Hints)
    by_earlier_rules: Callable[[], GraphData] | None = None
    pair_features: PairFeatures | None = None


class _GraphOnDemand:
    """A field that may hold an ``Adjacency``, and builds its DGL graph only when it is read."""

    def __get__(self, data: GraphData | None, owner: type) -> Graph:
        if data is None:
            raise AttributeError("graph")  # which tells dataclasses that there is no default
        held = vars(data)["_edges"]
        if not isinstance(held, Adjacency):
            return held
        import torch

        from disen_dgl._dgl import dgl

        if data.types and dgl.ETYPE not in held.graph.edata:
            codes = data.types.codes_of(np.arange(held.num_nodes))
            held.graph.ndata[dgl.NTYPE] = torch.from_numpy(codes)
            held.graph.edata[dgl.ETYPE] = data.types.edge_relations
        _OWNERS[held.graph] = weakref.ref(data)
        return held.graph

    def __set__(self, data: GraphData, graph: Graph) -> None:
        vars(data)["_edges"] = graph


@tensors_on_demand("features", "labels", *SPLIT_FIELDS, "edge_weight")
@dataclass(frozen=True, eq=False, kw_only=True)
class GraphData:
    """A cleaned graph with its features, labels and split. ``load`` returns one.

    Attributes:
        name: The benchmark's or the file's.
        ids: Each node's id, as text.
        graph: A DGL graph without repeats or self-loops, and with each edge in both
            directions unless it is ``directed``.
        features: (nodes, features), float32, dense or sparse.
        labels: Class numbers of shape (nodes,), with -1 where there is none, or booleans
            of shape (nodes, classes) where a node may have several. For a regression, floats of
            shape (nodes,), with NaN where there is none.
        class_names: One for each class. Those that only test nodes have come last.
        train_nodes, valid_nodes, test_nodes: The split, as node numbers.
        edge_weight: (edges,), scaled for a model, or None.
        self_loops: How many nodes had a self-loop, now dropped.
        duplicates: How many rows repeated an earlier (source, target), now merged.
        notes: How the files were read, and what was changed.
        types: A typed graph's node types and relations. ``graph`` is then flattened, as by
            ``dgl.to_homogeneous``, an id may occur once in each type, each type has feature
            columns of its own, and a relation's edges into a node share one unit of weight.
    """

    name: str
    ids: pd.Index
    graph: Graph = _GraphOnDemand()
    features: Tensor
    labels: Tensor
    class_names: tuple[str, ...]
    train_nodes: Tensor
    valid_nodes: Tensor
    test_nodes: Tensor
    edge_weight: Tensor | None
    self_loops: int
    duplicates: int
    notes: tuple[str, ...]
    provenance: Provenance
    types: Types | None = None

    def __post_init__(self) -> None:
        nodes = self.adjacency.num_nodes
        counts = {name: shape_of(self, name)[0] for name in ("features", "labels")}
        for what, rows in {"ids": len(self.ids), **counts}.items():
            if rows != nodes:
                raise InputError(f"{self.name} has {nodes} nodes, but {what} for {rows}.")
        self._check_split()
        own = self.provenance
        if self.num_features != own.schema.width:  # replaced, so no longer made from the files
            schema = own.schema.for_array_features(self.num_features)
            object.__setattr__(self, "provenance", replace(own, schema=schema))

    @property
    def schema(self) -> Schema:
        """The rules by which its files were made into features."""
        return self.provenance.schema

    @property
    def hints(self) -> Hints:
        return self.provenance.hints

    @property
    def adjacency(self) -> Adjacency:
        """The edges in compact form, which needs no DGL graph."""
        held = vars(self)["_edges"]
        return held if isinstance(held, Adjacency) else adjacency_from_graph(held)

    @property
    def directed(self) -> bool:
        return self.schema.directed

    @property
    def adjacency_features(self) -> bool:
        """Whether the features are adjacency rows, since the graph came with none."""
        encodings = self.schema.encodings.values()
        return all(each.is_bare for each in encodings)

    @property
    def num_edges(self) -> int:
        """The edges of ``graph``, in which an undirected link counts twice."""
        return self.adjacency.num_edges

    @property
    def num_features(self) -> int:
        return shape_of(self, "features")[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def multilabel(self) -> bool:
        return len(shape_of(self, "labels")) == 2

    def heterograph(self) -> Graph:
        """Return a typed graph as a DGL heterograph, with each type's features as ``feat``."""
        import torch

        from disen_dgl._dgl import dgl

        if self.types is None:
            raise InputError(f"{self.name} has no types: its DGL graph is .graph.")
        nodes, ends = self.types.nodes, torch.from_numpy(self.adjacency.ends())
        edges = {}
        for code, relation in enumerate(self.types.relations):
            if relation.source in nodes and relation.target in nodes:
                sources, targets = ends[:, self.types.edge_relations == code]
                own = (
                    sources - nodes[relation.source].start,
                    targets - nodes[relation.target].start,
                )
                edges[tuple(relation)] = own
        graph = dgl.heterograph(edges, {name: len(each) for name, each in nodes.items()})
        features = array_of(self, "features")
        for name, columns in self.schema.feature_columns().items():
            if name in nodes:
                encoding = self.schema.encodings[name]
                links = 0 if encoding.is_bare else len(encoding.neighbours or ())
                columns = slice(columns.start, columns.stop - links)
                values = sparse.csr_array(features[nodes[name].start : nodes[name].stop, columns])
                graph.nodes[name].data["feat"] = torch.from_numpy(values.toarray())
        return graph

    def __repr__(self) -> str:
        return (
            f"GraphData({self.name!r}, nodes={len(self.ids)}, "
            f"features={self.num_features}, classes={self.num_classes})"
        )

    def _check_split(self) -> None:
        parts, labels = [array_of(self, name) for name in SPLIT_FIELDS], array_of(self, "labels")
        if any(part.dtype != np.int64 or part.ndim != 1 for part in parts):
            raise InputError("A split lists node numbers as int64; for a mask use nonzero().")
        used = np.sort(np.concatenate(parts))
        repeated = np.diff(used, prepend=used[:1] - 1) == 0
        unlabelled = np.isnan(labels) if labels.dtype.kind == "f" else labels == UNLABELLED
        faults = {
            "is not in the graph": (used < 0) | (used >= len(labels)),
            "is listed twice: training, validation and test nodes must not overlap": repeated,
            "has no label": np.isin(used, unlabelled.nonzero()[0]),
        }
        for fault, found in faults.items():
            if found.any():
                raise InputError(f"Node {used[found][0]} of the split of {self.name} {fault}.")


def owner_of(graph: Any) -> GraphData | None:
    """Return the container whose ``graph`` this is, and which has its edges' columns."""
    return _OWNERS[graph]() if graph in _OWNERS else None


def with_fields(data: GraphData, **changes: Any) -> GraphData:
    """Return a changed copy. Unlike ``dataclasses.replace``, it builds and checks nothing."""
    changed = copy.copy(data)
    for name, value in changes.items():
        object.__setattr__(changed, name, value)
    return changed


def with_hints(data: GraphData, **changes: Any) -> GraphData:
    """Return a copy with other ``factors`` or ``examples``, such as those left after a hold-out."""
    own = data.provenance
    return with_fields(data, provenance=replace(own, hints=replace(own.hints, **changes)))


def predicts_links(data: GraphData) -> bool:
    """Return whether the graph was read for the task ``links``."""
    return data.schema.columns.get("task") == LINKS


def link_times(data: GraphData) -> NDArray[np.float64] | None:
    """Return the earliest time of each edge's link, by edge id, with NaN where it has none."""
    if (times := data.hints.times) is None:
        return None
    sources, targets = data.adjacency.ends()
    return times.of(link_keys(sources, targets, len(data.ids), data.directed))


def node_keys(data: Any) -> pd.Index:
    """Return the ids of a graph or partition, each after its type if it has any."""
    if not data.types:
        return data.ids
    return data.types.names_of(np.arange(len(data.ids))) + TYPE_MARK + data.ids


def display_names(data: GraphData) -> pd.Index | None:
    """Return the nodes' names or titles, if a column has them. A node without one has its id."""
    table = shown_table(data.provenance.parsed(), data.schema)
    if table is None or (column := name_column(table)) is None:
        return None
    names = pd.Index(table.text(column))
    return names.where(names != "", data.ids)


def node_categories(data: GraphData) -> pd.DataFrame:
    """Return the factors, the label and the other categorical node columns, in node order."""
    own = data.provenance
    factors = {} if own.hints.factors is None else dict(own.hints.factors.items())
    others = categorical_columns(own.parsed(), own.schema)
    columns = factors | {name: others[name] for name in others if name not in factors}
    return pd.DataFrame(columns, pd.RangeIndex(len(data.ids)))
