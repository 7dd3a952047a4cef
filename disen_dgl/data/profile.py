"""A few round figures of a graph, by which a model can tell that another is unlike its own."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.columns import NUMBER, VECTOR
from disen_dgl.data.features.encoding import Encoding
from disen_dgl.data.tensors import array_of

_FEWEST, _MOST = 20, 2000  # nodes or values to judge by
_ROUNDING = 1e-4  # what is left of a 0 that was scaled, in spreads


def profile_of(data: GraphData) -> dict[str, Any]:
    """Return the graph's counts, and for each input the share that is ``filled`` and its ``size``.

    The size is the median of the values that are not 0, without their signs.
    """
    own = data.provenance
    features = array_of(data, "features")
    inputs: dict[str, Any] = {}
    nodes = (
        data.types.nodes
        if data.types
        else dict.fromkeys(own.schema.encodings, range(len(data.ids)))
    )
    for kind, columns in own.schema.feature_columns().items():
        encoding = own.schema.encodings[kind]
        rows = nodes.get(kind, ())
        if encoding.neighbours is None and len(rows) >= _FEWEST:
            sample = sparse.csc_array(features[np.array(_sample(rows))][:, columns])
            of_type = f" of the type {kind!r}" if data.types else ""
            inputs |= {name + of_type: found for name, found in _inputs(encoding, sample)}
    if own.weights is not None and own.schema.weighted:
        inputs["the edges' weights"] = {"filled": 1, "size": _size(_sample(own.weights))}
    degrees = np.sort(data.adjacency.degrees).astype(np.int64)
    return {
        "nodes": len(data.ids),
        "edges": edge_counts(data),
        "degrees": hashlib.sha256(degrees.tobytes()).hexdigest()[:16],
        "inputs": inputs,
    }


def edge_counts(data: GraphData) -> list[int]:
    """Return how many edges each relation has."""
    if not (types := data.types):
        return [data.num_edges]
    counts = np.bincount(array_of(types, "edge_relations"), None, len(types.relations))
    return list(map(int, counts))


def _inputs(encoding: Encoding, features: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    start = 0
    for column in encoding.columns:
        block = features[:, start : start + column.width - column.has_gaps - column.has_rare]
        start += column.width
        size = None
        if column.kind == NUMBER:
            values = column.unscaled(block.data.clip(-700, 700))  # beyond that, sinh overflows
            size = _size(values[np.abs(values) > _ROUNDING * column.spread])
        elif column.kind == VECTOR:
            size = _size(_unscaled(block, column.centres, column.spreads))
        yield f"column {column.name!r}", {"filled": _filled(block), "size": size}
    if rule := encoding.matrix:
        block = features[:, start:]
        size = _size(_unscaled(block, rule.centres, rule.spreads))
        yield "the array of features", {"filled": _filled(block), "size": size}


def _unscaled(block: Any, centres: Any, spreads: Any) -> Any:
    columns = np.repeat(np.arange(block.shape[1]), np.diff(block.indptr))
    spread = np.array(spreads)[columns] if spreads else 1
    values = block.data + (np.array(centres)[columns] / spread if centres else 0)
    return (values * spread)[np.abs(values) > (_ROUNDING if centres else 0)]


def _filled(block: Any) -> float:
    return round(float(len(np.unique(block.indices)) / block.shape[0]), 2)


def _size(values: Any) -> float | None:
    sizes = np.abs(values[values != 0])
    return float(f"{np.median(sizes):.1g}") if len(sizes) >= _FEWEST else None


def _sample(values: Any) -> Any:
    return values[:: len(values) // _MOST + 1]
