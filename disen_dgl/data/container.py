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

from disen_dgl._dgl import Graph
from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.dgl_graphs import flattened_graph, heterograph
from disen_dgl.data.features.edge_columns import PairFeatures
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.link_hints import Hints, link_keys
from disen_dgl.data.options import LINKS
from disen_dgl.data.parsed_graph import UNLABELLED, ParsedGraph
from disen_dgl.data.tensors import array_of, shape_of, tensors_on_demand
from disen_dgl.data.types import TYPE_MARK, Types
from disen_dgl.displayed import Displayed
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
        by_earlier_rules: Loads it again with other options, for what an earlier release stored.
    """

    schema: Schema
    parsed: Callable[[], ParsedGraph]
    weights: NDArray[Any] | None
    benchmark: str | None = None
    hints: Hints = field(default_factory=Hints)
    by_earlier_rules: Callable[..., GraphData] | None = None
    pair_features: PairFeatures | None = None


@tensors_on_demand("features", "labels", *SPLIT_FIELDS, "edge_weight")
@dataclass(frozen=True, eq=False, kw_only=True)
class GraphData(Displayed):
    """A cleaned graph with its features, labels and split. ``load`` returns one.

    Attributes:
        name: The benchmark's or the file's.
        ids: Each node's id, as text.
        adjacency: The edges, without repeats or self-loops, and each in both directions unless
            it is ``directed``. ``graph`` gives them as a DGL graph.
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
    adjacency: Adjacency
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
    def graph(self) -> Graph:
        """The DGL graph, built when first asked for. Without DGL, one that the layers take too."""
        graph = flattened_graph(self.adjacency, self.types)
        _OWNERS[graph] = weakref.ref(self)
        return graph

    @property
    def node_keys(self) -> pd.Index:
        """The ids, each after its node's type if the graph has types, so that none repeats."""
        if not self.types:
            return self.ids
        return self.types.names_of(np.arange(len(self.ids))) + TYPE_MARK + self.ids

    @property
    def predicts_links(self) -> bool:
        """Whether the graph was read for the task ``links``."""
        return self.schema.choices.task == LINKS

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

    @property
    def has_count_features(self) -> bool:
        """Whether the features look like counts, of words or of links."""
        return self.features.is_sparse or bool(self.features.min() >= 0)

    def heterograph(self) -> Graph:
        """Return a typed graph as a DGL heterograph, with each type's features as ``feat``."""
        if self.types is None:
            raise InputError(f"{self.name} has no types: its DGL graph is .graph.")
        return heterograph(self.adjacency, self.types, self.schema, array_of(self, "features"))

    def link_times(self) -> NDArray[np.float64] | None:
        """Return the earliest time of each edge's link, by edge id, with NaN where it has none."""
        if (times := self.hints.times) is None:
            return None
        sources, targets = self.adjacency.ends()
        return times.of(link_keys(sources, targets, len(self.ids), self.directed))

    def with_hints(self, **changes: Any) -> GraphData:
        """Return a copy with other ``factors`` or ``examples``, such as those not held out."""
        hints = replace(self.hints, **changes)
        return with_fields(self, provenance=replace(self.provenance, hints=hints))

    def __repr__(self) -> str:
        return (
            f"GraphData({self.name!r}, nodes={len(self.ids)}, "
            f"features={self.num_features}, classes={self.num_classes})"
        )

    def _check_split(self) -> None:
        parts = [array_of(self, name) for name in SPLIT_FIELDS]
        labels = array_of(self, "labels")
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
