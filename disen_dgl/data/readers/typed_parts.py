"""Joins the nodes of each type and the edges of each relation into one parsed graph."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.parsed_graph import (
    UNLABELLED,
    FeatureMatrix,
    Labels,
    ParsedGraph,
    ParsedTypes,
    Split,
)
from disen_dgl.data.tables.table import TEXT, listed
from disen_dgl.data.types import TYPE_MARK, Relation, typed_ids
from disen_dgl.errors import InputError


class NodePart(NamedTuple):
    """One type's nodes. The splits number them within the type."""

    ids: pd.Index
    matrix: FeatureMatrix | None = None
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()


class EdgePart(NamedTuple):
    """One relation's edges, with each end numbered within its type."""

    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[Any] | None = None


def typed_graph(
    origin: str,
    nodes: Mapping[str, NodePart],
    edges: Mapping[Relation, EdgePart],
    notes: Sequence[str] = (),
) -> ParsedGraph:
    unknown = {name for each in edges for name in (each.source, each.target)} - set(nodes)
    if unknown or any(TYPE_MARK in name for name in nodes):
        raise InputError(f"{origin}: {listed(sorted(unknown) or nodes)} is no usable node type.")
    sizes = [len(part.ids) for part in nodes.values()]
    starts = dict(zip(nodes, np.cumsum([0, *sizes]).tolist(), strict=False))
    counts = [len(part.sources) for part in edges.values()]
    weights = [
        np.ones(len(part.sources)) if part.weights is None else part.weights
        for part in edges.values()
    ]
    weighted = any((each != 1).any() for each in weights)
    labels, splits = _labels_and_split(origin, nodes, starts, sum(sizes))
    nothing = np.empty(0, np.int64)
    keys = [typed_ids(name, part.ids) for name, part in nodes.items()]
    sources = [part.sources + starts[relation.source] for relation, part in edges.items()]
    targets = [part.targets + starts[relation.target] for relation, part in edges.items()]
    return ParsedGraph(
        origin=origin,
        ids=pd.Index(pd.concat([pd.Series([], dtype=TEXT), *keys], ignore_index=True)),
        sources=np.concatenate([nothing, *sources]),
        targets=np.concatenate([nothing, *targets]),
        weights=np.concatenate(weights) if weighted else None,
        labels=labels,
        splits=splits,
        notes=tuple(notes),
        types=ParsedTypes(
            names=tuple(relation.name for relation in edges),
            edge_names=np.repeat(np.arange(len(edges)), counts),
            declared=tuple(edges),
            matrices={name: part.matrix for name, part in nodes.items() if part.matrix},
        ),
    )


def _labels_and_split(
    origin: str, nodes: Mapping[str, NodePart], starts: Mapping[str, int], count: int
) -> tuple[Labels | None, tuple[Split, ...]]:
    labelled = {name: part.labels for name, part in nodes.items() if part.labels}
    if len(labelled) > 1:
        raise InputError(f"{origin} has labels on the types {listed(labelled)}. Keep one type's.")
    for name, (own, classes) in labelled.items():
        none = {"f": np.nan, "b": False}.get(own.dtype.kind, UNLABELLED)
        values = np.full((count, *own.shape[1:]), none, own.dtype)
        values[starts[name] : starts[name] + len(own)] = own
        splits = (Split(*(part + starts[name] for part in each)) for each in nodes[name].splits)
        return Labels(values, classes), tuple(splits)
    return None, ()
