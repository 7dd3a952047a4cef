"""The links that a scorer may see, and all that they say about any pair of nodes."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.tensors import array_of
from disen_dgl.links import negatives
from disen_dgl.links.descriptors import (
    Basis,
    Content,
    Descriptors,
    content_of,
    describe,
    own_features,
)
from disen_dgl.links.link_set import (
    INCOMING,
    OUTGOING,
    Array,
    LinkSet,
    Pairs,
    allowed_types,
    link_set,
)
from disen_dgl.links.networks import NodeInputs, PairInputs, PairNetwork, Scorer
from disen_dgl.links.pair_columns import node_columns
from disen_dgl.links.paths import Paths, paths_between, triangles

_PAIRS_AT_ONCE, _NEIGHBOURS_AT_ONCE = 2**15, 2**21
_SAMPLED_LINKS = 2000  # for whose negative samples the features' scale is taken


class Scale(NamedTuple):
    """The means and spreads of the pairs' features, among a graph's negative samples."""

    means: Tensor
    spreads: Tensor


@dataclass(frozen=True, eq=False)
class VisibleGraph:
    """A graph without the links that are being scored.

    Attributes:
        allowed: Which node types may link to which.
        sketch_width: Of the random vectors that describe a node's place.
        typed: Whether a scorer is told the nodes' types.
        reference: The scale that a scorer learned at. It saw only part of the links, and so
            fewer paths, and would take this graph's usual pair for a likely one.
    """

    links: LinkSet
    content: Content
    allowed: Array
    sketch_width: int
    typed: bool
    reference: Scale | None = None

    def with_sides(self, listed: Array | None) -> "VisibleGraph":
        """Return the graph so that, if it has two sides, only pairs across them are considered."""
        sides = None if self.typed else self.links.colouring() if listed is None else listed
        if sides is None or not len(self.links):
            return self
        links = replace(self.links, node_types=sides.astype(np.int8))
        allowed = np.zeros((2, 2), bool)
        allowed[tuple(links.node_types[links.pairs])] = True
        return replace(
            self, links=links, allowed=allowed if links.directed else allowed | allowed.T
        )

    @functools.cached_property
    def scale(self) -> Scale:
        random = np.random.default_rng(0)
        drawn = negatives.for_training(self.links, self.links, self.allowed, _SAMPLED_LINKS, random)
        features = torch.cat([self._inputs(drawn[:, rows]).features for rows in self.chunks(drawn)])
        return Scale(features.mean(0), features.std(0, correction=0).clamp_min(0.1))

    @functools.cached_property
    def steps(self) -> int:
        """How far apart a missing link's ends are at the least: 3 in a two-sided graph, else 2."""
        either = (self.allowed | self.allowed.T).astype(int)
        return 2 if (either @ either * either).any() else 3

    def heuristic(self, number: int, pairs: PairInputs) -> Array:
        """Return common neighbours, resource allocation or Adamic-Adar, or its form for 3 steps."""
        return pairs.heuristics[:, 3 * (self.steps - 2) + number].numpy()

    @functools.cached_property
    def nodes(self) -> NodeInputs:
        return NodeInputs(self._descriptors.rows, self.links.neighbours)

    @functools.cached_property
    def likeness_vectors(self) -> Tensor:
        """Unit vectors from the features, or without any from the links, to find like nodes."""
        described = self._descriptors
        return nn.functional.normalize(described.groups(described.rows)[0].sum(1))

    def chunks(self, pairs: Pairs) -> list[slice]:
        """Return consecutive parts of the pairs, each of which fits in memory with its paths."""
        most_common = self.links.degrees[pairs].min(axis=0).cumsum()
        parts = most_common // _NEIGHBOURS_AT_ONCE + np.arange(len(most_common)) // _PAIRS_AT_ONCE
        bounds = [0, *np.flatnonzero(np.diff(parts)) + 1, len(parts)]
        return list(map(slice, bounds, bounds[1:]))

    def in_chunks(self, pairs: Pairs) -> Iterator[PairInputs]:
        return (self.inputs(pairs[:, rows]) for rows in self.chunks(pairs))

    def scores(self, scorer: Scorer, pairs: Pairs) -> Array:
        return np.concatenate([*map(scorer, self.in_chunks(pairs))])

    def inputs(self, pairs: Pairs) -> PairInputs:
        found = self._inputs(pairs)
        if self.reference is None or not len(self.links) or self.scale.means.isnan().any():
            return found  # a graph without links, or without other pairs, has no scale
        standard = (found.features - self.scale.means) / self.scale.spreads
        return found._replace(features=standard * self.reference.spreads + self.reference.means)

    def _inputs(self, pairs: Pairs) -> PairInputs:
        paths = paths_between(self.links, pairs)
        owners = np.repeat(np.arange(pairs.shape[1]), paths.common)
        sums = self._sums_over_common(paths, owners)
        density = negatives.density(self.links, self.allowed, pairs, sums[1], paths.longer[:, 2])
        prior = np.log(density.clip(min=1e-30), dtype=np.float32)
        columns = [prior, *self._structure(pairs, sums, paths), *self._likeness(pairs)]
        columns += self._agreement(paths, owners)
        if self.content.columns:
            columns += self.content.columns.compared(pairs)
        entries, sides = np.unique(paths.sides, return_inverse=True)
        heuristics = np.hstack([sums[:3].T, paths.longer[:, [0, 2, 1]]], dtype=np.float32)
        arrays = (
            *(pairs, np.stack(columns, dtype=np.float32).T, prior, heuristics),
            *(owners, sides.reshape(2, -1), *self._entries(entries)),
        )
        return PairInputs(*map(torch.from_numpy, arrays))

    def _sums_over_common(self, paths: Paths, owners: Array) -> Array:
        """Return common neighbours, resource allocation, Adamic-Adar, and then their kin."""
        links, sides = self.links, paths.sides
        middle = links.neighbours.indices[sides[0]]
        degree = links.degrees[middle].astype(np.float32)
        closed = self._triangles[sides]
        terms = [np.ones_like(degree), 1 / degree, 1 / np.log(degree), self._clustering[middle]]
        terms += [(1 + closed).prod(0) / degree**2, closed.min(0, initial=np.inf) / degree]
        if links.weights is not None:
            terms.append(links.entry_weights[sides].prod(0) / degree)
        if links.directed:
            first, second = links.neighbours.data[sides]
            ways = itertools.product((OUTGOING, INCOMING), repeat=2)
            terms += [((first & one > 0) & (second & other > 0)) / degree for one, other in ways]
        return np.stack([np.bincount(owners, each, len(paths.common)) for each in terms])

    def _agreement(self, paths: Paths, owners: Array) -> list[Array]:
        """Return, for each edge column, how alike the two links to a common neighbour are."""
        first, second = self.links.entry_columns[paths.sides]
        sums = (np.bincount(owners, each, len(paths.common)) for each in (first * second).T)
        return [np.arcsinh(each) for each in sums]

    def _structure(self, pairs: Pairs, sums: Array, paths: Paths) -> list[Array]:
        degrees = self.links.degrees[pairs].astype(np.float32)
        common = sums[0]
        overlaps = [common / (degrees.sum(0) - common).clip(1), common / degrees.min(0).clip(1)]
        longer = [*paths.longer.T, paths.longer[:, 0] / degrees.prod(0).clip(1)]
        first, second = self._descriptors.statistics[pairs]
        if not self.links.directed:
            first, second = np.minimum(first, second), np.maximum(first, second)
        back = [self.links.has(pairs[::-1])] if self.links.directed else []
        columns = [*np.log(0.01 + np.stack([*sums, *overlaps, *longer])), *overlaps, common > 0]
        return [*columns, *first.T, *second.T, *back]

    def _likeness(self, pairs: Pairs) -> list[Array]:
        """Return the cosines and products of the two nodes' descriptors, within each group."""
        described = self._descriptors
        columns: list[Array] = []
        first, second = (
            described.groups(described.rows.index_select(0, torch.from_numpy(ends)))
            for ends in pairs
        )
        for one, other, length in zip(first, second, described.lengths, strict=True):
            cosines = torch.bmm(one, other.mT).numpy()
            for i, j in itertools.combinations_with_replacement(range(one.shape[1]), 2):
                both = (cosines[:, i, j], cosines[:, j, i])
                columns += both[:1] if i == j else [np.minimum(*both), np.maximum(*both)]
            own, others = length[pairs]
            direct = cosines[:, 0, 0] * own[:, 0] * others[:, 0]
            across = cosines[:, 0, -1] * own[:, 0] * others[:, -1]
            across += cosines[:, -1, 0] * own[:, -1] * others[:, 0]
            apart = (own[:, 0] ** 2 + others[:, 0] ** 2 - 2 * direct).clip(0)
            columns += [np.arcsinh(10 * direct), np.arcsinh(5 * across), np.log(0.01 + apart)]
        if (whole := self.content.whole) is not None:
            columns.append(np.ravel(whole[pairs[0]].multiply(whole[pairs[1]]).sum(1)))
        return columns

    def _entries(self, entries: Array) -> tuple[Pairs, Array]:
        """Return the two nodes of some entries of ``neighbours``, and what is known of each."""
        links = self.links
        ends = np.stack([links.owners[entries], links.neighbours.indices[entries]], dtype=np.int64)
        degrees = links.degrees[ends]
        closed = self._triangles[entries]
        ways = links.neighbours.data[entries] * links.directed
        columns = [
            *np.log(degrees) - 2,
            *(2 * closed / degrees),
            *(np.log1p(closed) - 1, 2 * self._clustering[ends[1]]),
            *(np.log1p(links.entry_weights[entries]), ways & OUTGOING > 0, ways & INCOMING > 0),
            *links.entry_columns[entries].T,
        ]
        return ends, np.stack(columns, 1, dtype=np.float32)

    @functools.cached_property
    def _triangles(self) -> Array:
        return triangles(self.links)

    @functools.cached_property
    def _clustering(self) -> Array:
        degrees = self.links.degrees.astype(np.float32)
        return np.asarray(self._by_node(self._triangles) / (degrees * (degrees - 1)).clip(1))

    def _statistics(self) -> Array:
        links, matrix = self.links, self.links.neighbours
        of_neighbours = self._by_node(links.degrees[matrix.indices]) / links.degrees.clip(1)
        counts = [links.degrees, of_neighbours]
        if links.weights is not None:
            counts.append(self._by_node(links.entry_weights))
        if links.directed:
            counts += [self._by_node(matrix.data & way > 0) for way in (OUTGOING, INCOMING)]
        kinds = range(len(self.allowed)) if self.typed else ()
        types = (links.node_types == kind for kind in kinds)
        columns = [*np.log1p(counts) / 2, links.degrees == 0, self._clustering, *types]
        columns += [self._by_node(each) / links.degrees.clip(1) for each in links.entry_columns.T]
        return np.stack(columns, 1, dtype=np.float32)

    def _by_node(self, of_entries: Array) -> Array:
        return np.bincount(self.links.owners, of_entries, self.links.nodes).astype(np.float32)

    @functools.cached_property
    def _descriptors(self) -> Descriptors:
        return describe(self.links, self.content.reduced, self.sketch_width, self._statistics())


def visible_graph(
    data: GraphData, schema: Schema, basis: Basis, sketch_width: int, compares: bool
) -> VisibleGraph:
    """Return a whole graph for a scorer, which may be one that ``compares`` a pair's columns."""
    content = content_of(own_features(data), basis)
    allowed = allowed_types(schema)
    if compares and any(each.columns for each in schema.encodings.values()):
        content = content._replace(columns=node_columns(array_of(data, "features"), schema))
    return VisibleGraph(link_set(data, schema), content, allowed, sketch_width, len(allowed) > 1)


def seen_by(
    network: PairNetwork, data: GraphData, schema: Schema, details: Mapping[str, Any]
) -> VisibleGraph:
    """Return a whole graph as a trained scorer sees it."""
    kept = {name: each.cpu() for name, each in network.named_buffers()}
    basis = Basis(*(kept[name].numpy() for name in Basis._fields))
    sizes = details["sizes"]
    graph = visible_graph(data, schema, basis, sizes["sketch_width"], bool(sizes.get("compares")))
    if "training_share" not in details:  # a model of format 3 gives the scores that it gave
        return graph
    reference = Scale(kept["means"], kept["spreads"]) if "means" in kept else None
    return replace(graph, reference=reference).with_sides(data.hints.sides)
