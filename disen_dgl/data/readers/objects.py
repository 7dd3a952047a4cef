"""Reads the graph objects of networkx, DGL and PyTorch Geometric."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from disen_dgl._dgl import Graph, unrestricted
from disen_dgl.data.arrays import checked_matrix
from disen_dgl.data.choices import Choices
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import checked_ids, numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.prepare.splits import PART_NAMES, splits_from_arrays
from disen_dgl.data.readers.column_names import WEIGHT_NAMES
from disen_dgl.data.readers.edge_attributes import array_columns, with_edge_attributes
from disen_dgl.data.readers.typed_parts import EdgePart, NodePart, typed_graph
from disen_dgl.data.tables.table import from_frame, listed
from disen_dgl.data.tensors import from_tensor
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError

if TYPE_CHECKING:
    import networkx as nx


class _Library(NamedTuple):
    """What messages call a library's graph, and what it calls the features and the labels."""

    origin: str
    features: str
    labels: str


class _Store(NamedTuple):
    """A type's nodes or a relation's edges: their count or their two ends, and their tensors."""

    size: Any
    fields: dict[str, Any]


_DGL, _PYG = _Library("the DGL graph", "feat", "label"), _Library("the PyG graph", "x", "y")


def from_networkx(
    graph: nx.Graph,
    options: Options,
    origin: str = "the networkx graph",
    weight_names: Sequence[str] = WEIGHT_NAMES,
    drawing: Callable[[list[str]], list[str]] = lambda names: [],
) -> ParsedGraph:
    """Read a networkx graph. Node attributes are the node table, but for a vector ``feat``."""
    places = {node: place for place, node in enumerate(graph)}
    links = list(graph.edges(data=True))
    attributes = _attributes([data for _, data in graph.nodes(data=True)], graph, "node")
    nodes = replace(from_frame(attributes, origin), unit="node")
    edges = _attributes([data for *_, data in links], graph, "edge")
    ids = pd.Series(list(graph), dtype=object)
    matrix = None
    id_column = nodes.chosen(options, "id") if options.nodes is None else None
    if id_column:
        ids = nodes.text(id_column)
        nodes = nodes.without([id_column])
    if "feat" in nodes.names and np.ndim(nodes.frame["feat"].iloc[0]):
        matrix = checked_matrix(np.stack(nodes.frame["feat"].tolist()), origin)
        nodes = nodes.without(["feat"])
    parsed = ParsedGraph(
        origin=origin,
        ids=checked_ids(ids, origin),
        sources=np.array([places[source] for source, *_ in links], np.int64),
        targets=np.array([places[target] for _, target, _ in links], np.int64),
        undirected=not graph.is_directed(),
        table=nodes if nodes.names else None,
        matrix=matrix,
        choices=Choices(id=id_column),
    )
    return with_edge_attributes(parsed, edges, options, weight_names, drawing(list(edges)))


def _attributes(records: list[dict[Any, Any]], graph: nx.Graph, unit: str) -> pd.DataFrame:
    """Return a column for each attribute. One that holds others gives ``outer.inner`` columns."""
    defaults = graph.graph.get(f"{unit}_default", {})  # GraphML's and GEXF's
    rows = [dict(_flat({**defaults, **each})) for each in records]
    return pd.DataFrame(rows, pd.RangeIndex(len(rows)), dtype=object)


def _flat(record: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def from_dgl(graph: Graph, options: Options) -> ParsedGraph:
    """Read a DGL graph with its ``feat``, ``label``, masks and the edges' ``weight``."""
    graph = unrestricted(graph)
    if graph.is_block:
        raise InputError("Cannot load a block. Give the whole graph.")
    nodes = {n: _Store(graph.num_nodes(n), dict(graph.nodes[n].data)) for n in graph.ntypes}
    edges = {}
    for key in graph.canonical_etypes:
        ends = [from_tensor(ids) for ids in graph.edges(etype=key)]
        edges[Relation(*key)] = _Store(ends, dict(graph.edges[key].data))
    return _from_stores(_DGL, nodes, edges, options, typed=not graph.is_homogeneous)


def is_pyg(graph: Any) -> bool:
    """Whether it has the attributes of PyTorch Geometric's ``Data`` or ``HeteroData``."""
    return hasattr(graph, "edge_index") or hasattr(graph, "node_types")


def from_pyg(graph: Any, options: Options) -> ParsedGraph:
    """Read ``Data`` or ``HeteroData`` with its ``x``, ``y``, masks and ``edge_weight``."""
    typed = hasattr(graph, "node_types")
    holders = {name: graph[name] for name in graph.node_types} if typed else {"node": graph}
    relations = {key: graph[key] for key in graph.edge_types} if typed else {("node",) * 3: graph}
    edges = {Relation(*key): _pyg_edges(each) for key, each in relations.items()}
    nodes = {name: _pyg_nodes(name, each) for name, each in holders.items()}
    for relation, (ends, fields) in edges.items():
        for ids, kind in zip(ends, (relation.source, relation.target), strict=True):
            count = nodes[kind].size if kind in nodes else 0
            if len(wrong := ids[(ids < 0) | (ids >= count)]):
                raise InputError(
                    f"{_PYG.origin}: edge_index has the {kind} {wrong[0]}, but there are {count}. "
                    "Ids are row numbers, from 0."
                )
        for name in () if typed else list(fields):  # Data keeps both kinds of tensor together
            shape = fields[name].shape
            own = nodes["node"]
            of_edges = name.startswith("edge_") or (len(ends[0]),) == shape[:1] != (own.size,)
            del (own.fields if of_edges else fields)[name]
    if not nodes:
        raise InputError(f"{_PYG.origin} has no nodes. Give each type an x, or a num_nodes.")
    return _from_stores(_PYG, nodes, edges, options, typed)


def _pyg_tensors(holder: Any) -> dict[str, Any]:
    found = holder.to_dict() if hasattr(holder, "to_dict") else vars(holder)
    return {name: x for name, x in found.items() if hasattr(x, "detach") and name != "edge_index"}


def _pyg_edges(holder: Any) -> _Store:
    index: Any = getattr(holder, "edge_index", None)
    index = index.as_tensor() if hasattr(index, "as_tensor") else index  # PyG's subclass
    ends = from_tensor(index) if hasattr(index, "detach") else np.asarray(index)
    if ends.ndim != 2 or ends.shape[0] != 2 or ends.dtype.kind not in "iu":
        raise InputError(f"{_PYG.origin} needs an edge_index of integers, of shape (2, edges).")
    return _Store(ends, _pyg_tensors(holder))


def _pyg_nodes(kind: str, holder: Any) -> _Store:
    fields = _pyg_tensors(holder)
    count = getattr(holder, "num_nodes", None)
    if count is None:
        count = next((fields[name].shape[0] for name in "xy" if name in fields), None)
    if count is None:
        raise InputError(f"{_PYG.origin} does not say how many of {kind!r} it has. Set num_nodes.")
    return _Store(int(count), fields)


def _from_stores(
    library: _Library,
    node_stores: Mapping[str, _Store],
    edge_stores: Mapping[Relation, _Store],
    options: Options,
    typed: bool,
) -> ParsedGraph:
    origin = library.origin
    read = {name: _nodes(library, store, options) for name, store in node_stores.items()}
    nodes = {name: part for name, (part, _) in read.items()}
    unused = sorted({field for _, fields in read.values() for field in fields})
    ends = {
        key: EdgePart(*(each.astype(np.int64, copy=False) for each in store.size))
        for key, store in edge_stores.items()
    }
    if typed:
        parsed = typed_graph(origin, nodes, ends)
        if options.label and parsed.labels is None:
            raise InputError(f"None of the node types {listed(nodes)} has {options.label[0]!r}.")
    else:
        (part,), ((sources, targets, _),) = nodes.values(), ends.values()
        parsed = ParsedGraph(origin=origin, sources=sources, targets=targets, **part._asdict())
    frames = []
    others = []
    for store in edge_stores.values():
        tensors = {n: x for n, x in store.fields.items() if not re.match(r"_|.*_mask$", n)}
        fitting = {
            n: from_tensor(x) for n, x in tensors.items() if x.shape[:1] == store.size[0].shape
        }
        frames.append(array_columns(fitting, len(store.size[0]), options))
        others += [n for n in store.fields if n not in fitting and not n.startswith("_")]
    edges = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    weight = from_frame(edges[:0], origin).find([options.weight, *WEIGHT_NAMES])
    if weight in edges and not all(weight in frame for frame in frames):  # as a file leaves out 1
        edges[weight] = edges[weight].astype(object)
    left = {"node": unused, "edge": sorted(set(others))}
    notes = [f"{origin}: {of} data not used: {listed(own)}." for of, own in left.items() if own]
    if options.label and parsed.labels:
        parsed = parsed.with_choices(label=options.label[0])
    return with_edge_attributes(parsed.with_notes(*notes), edges, options)


def _nodes(library: _Library, store: _Store, options: Options) -> tuple[NodePart, list[str]]:
    """Return one type's nodes, and the names of its fields that are not used."""
    origin = library.origin
    count, fields = store

    def take(*names: str) -> Any:
        name = next((each for each in names if each in fields), None)
        return None if name is None else from_tensor(fields.pop(name))

    label = options.label[0] if options.label else library.labels
    for name in fields.keys() & {library.features, label}:
        if (shape := tuple(fields[name].shape))[:1] != (count,):
            raise InputError(f"{origin}: {name} needs {count} rows, one a node, not {shape}.")
    feat, labels = take(library.features), take(label)
    masks = [take(*(f"{name}_mask" for name in names)) for names in PART_NAMES.values()]
    part = NodePart(
        ids=numbered_ids(count),
        matrix=None if feat is None else checked_matrix(feat, origin),
        labels=None if labels is None else labels_from_array(labels, origin, options.task),
        splits=splits_from_arrays(masks, count, origin),
    )
    return part, [name for name in fields if not name.startswith("_")]
