"""Vectors that describe each node, from its features and its place among the visible links.

Nothing here is learned from links, so a hidden link leaves no trace in them.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.tensors import from_tensor
from disen_dgl.graph_ops import (
    inverse_document_frequency,
    normalized_adjacency,
    product,
    spread,
    truncated_svd,
)
from disen_dgl.links.link_set import Array, LinkSet
from disen_dgl.links.pair_columns import NodeColumns

_MANY_FEATURES = 100  # such as words, whose rows differ in length for reasons that say little
_SAMPLED_ROWS = 20_000
_CONTENT_STEPS = (0, 1, 3)
_DIFFUSION_STEPS = (3, 8)
_POWER_ITERATIONS = 4


class Basis(NamedTuple):
    """How features become a few columns: ``(features * scale) @ directions - centre``."""

    scale: Array
    directions: Array
    centre: Array


class Content(NamedTuple):
    """The nodes' own features: their few columns, and, if that loses some, their unit rows.

    ``columns`` are those of the node table, if a scorer compares them.
    """

    reduced: Array
    whole: sparse.csr_array | None
    columns: NodeColumns | None = None


class Descriptors(NamedTuple):
    """Groups of unit vectors for each node. The vectors of a group share a space.

    The groups are: the features, if any, spread over more and more steps; the graph's leading
    eigenvectors, and their product with its matrix; and random vectors, spread like the features.

    Attributes:
        rows: Each node's vectors side by side, and then its ``statistics``.
        shapes: Each group's number of vectors, and their width.
        lengths: For each group, the vectors' lengths before they were scaled: (nodes, vectors).
    """

    rows: Tensor
    shapes: list[tuple[int, int]]
    lengths: list[Array]
    statistics: Array

    def groups(self, rows: Tensor) -> list[Tensor]:
        """Split some of the rows into their groups, each of shape (nodes, vectors, width)."""
        sizes = [count * width for count, width in self.shapes]
        parts = rows[:, : sum(sizes)].split(sizes, 1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self.shapes, strict=True)]


def own_columns(schema: Schema) -> Array:
    """Return whether each column of the features is anything but an adjacency row's."""
    encodings = schema.encodings.values()
    return np.concatenate(
        [np.arange(each.width) < each.width - len(each.neighbours or ()) for each in encodings]
    )


def own_features(data: GraphData) -> Any:
    """Return the features without adjacency rows, which would hold the hidden links."""
    if data.adjacency_features:
        return np.zeros((len(data.ids), 0), np.float32)
    own = own_columns(data.schema)
    features = from_tensor(data.features)
    return features if own.all() else features[:, np.flatnonzero(own)]


def fit_basis(features: Any, width: int) -> Basis:
    """Weigh rare features up, and find the main directions, from a sample of the nodes."""
    sample = features[:: -(-features.shape[0] // _SAMPLED_ROWS)]
    rows, columns = sample.shape
    if sparse.issparse(sample):
        scale = inverse_document_frequency(np.ravel((sample != 0).sum(0)), rows)
    else:  # whose columns may be in any units
        scale = 1 / np.where(sample.std(0) > 0, sample.std(0), 1)
    scaled = _scaled(sample, scale)
    directions = np.eye(columns, min(columns, width), dtype=np.float32)
    if columns > width:
        directions = truncated_svd(scaled, width)[1]
    return Basis(scale, np.ascontiguousarray(directions), (scaled @ directions).mean(0))


def content_of(features: Any, basis: Basis) -> Content:
    scaled = _scaled(features, basis.scale)
    lossy = sparse.issparse(scaled) and basis.directions.shape[1] < len(basis.scale)
    reduced = np.asarray(scaled @ basis.directions - basis.centre, np.float32)
    return Content(reduced, sparse.csr_array(normalize(scaled)) if lossy else None)


def describe(links: LinkSet, content: Array, width: int, statistics: Array) -> Descriptors:
    """Return the nodes' descriptors. ``width`` is that of the random vectors."""
    groups = [list(map(torch.from_numpy, group)) for group in _tables(links, content, width)]
    lengths = [torch.stack([table.norm(dim=1) for table in group], 1) for group in groups]
    for group, length in zip(groups, lengths, strict=True):
        for table, own in zip(group, length.T, strict=True):
            table /= own[:, None].clamp_min(1e-6)
    own, *smoothed = groups[0]
    # How like its neighbours a node is, and how crowded its part of the space: where many nodes
    # are alike, likeness says less.
    columns = [(own * each).sum(1) for each in smoothed]
    for table in (own, smoothed[-1]):
        crowding = ((table @ (table.T @ table / len(table))) * table).sum(1)
        columns.append((crowding + 1e-3).log() / 3 + 1)
    columns += [*(torch.cat(lengths, 1).T + 0.01).log() / 3]
    numbers = torch.column_stack([torch.from_numpy(statistics), *columns])
    rows = torch.cat([*itertools.chain(*groups), numbers], 1)
    shapes = [(len(group), group[0].shape[1]) for group in groups]
    return Descriptors(rows, shapes, [each.numpy() for each in lengths], numbers.numpy())


def _tables(links: LinkSet, content: Array, width: int) -> list[list[Array]]:
    signs = links.random_signs(width)
    step = normalized_adjacency(links.matrix(), self_loops=True)
    groups = [
        _eigenvectors(links, signs[:, : width // 2]),
        [*spread(step, signs, _DIFFUSION_STEPS)],
    ]
    if content.shape[1]:
        groups.insert(0, [*spread(step, content.copy(), _CONTENT_STEPS)])
    return groups


def scaled_columns(features: Any, scale: Array) -> Any:
    return features @ sparse.diags(scale) if sparse.issparse(features) else features * scale


def _scaled(features: Any, scale: Array) -> Any:
    scaled = scaled_columns(features, scale)
    return normalize(scaled) if len(scale) >= _MANY_FEATURES else scaled


def _eigenvectors(links: LinkSet, rows: Array) -> list[Array]:
    """Iterate towards the leading eigenvectors, in a basis that changes little with the graph."""
    # The added degree keeps small components and fringes from taking all of them.
    matrix = normalized_adjacency(links.matrix(), added_degree=max(float(links.degrees.mean()), 1))
    for _ in range(_POWER_ITERATIONS):
        rows = product(matrix, product(matrix, rows))
        values, vectors = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
        roots = np.maximum(values, 1e-5 * values[-1] + 1e-20) ** -0.5
        rows = rows @ ((vectors * roots) @ vectors.T / len(roots) ** 0.5).astype(np.float32)
    return [rows, product(matrix, rows)]
