"""A node's or link's inputs as the user knows them, and what can stand in their place."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.columns import CATEGORY, DATE, INDICES, NUMBER, WORDS, Column
from disen_dgl.data.features.encoding import WIDE, Encoding
from disen_dgl.data.features.schema import NODE
from disen_dgl.data.node_columns import display_names
from disen_dgl.data.tables.table import Table, as_text
from disen_dgl.data.tensors import array_of
from disen_dgl.graph_ops import dense
from disen_dgl.nodes.why.pieces import Array, Piece

ARRAY = "features"
_SAMPLED = 500  # nodes, whose values say what is usual
# A value gives way to one from each of these ranges of quantiles. The median alone would show
# nothing of a rule that divides the nodes there.
_QUANTILES = np.array([0, 0.06, 0.25, 0.5, 0.75, 0.94, 1])
_MOST_READ = 200_000  # nodes. A larger graph may be cached, and its table would be read anew
_LONGEST_CELL, _MISSING = 60, "(missing)"


class Source(NamedTuple):
    """A column, a feature of a narrow array or the whole of a wide one, and its features."""

    name: str
    places: Array
    column: Column | None = None

    @property
    def has_parts(self) -> bool:
        """Whether each of its words or features is judged by itself."""
        return self.column.kind in (WORDS, INDICES) if self.column else len(self.places) >= WIDE


class Item(NamedTuple):
    """Something that a node has. Without it, its features at ``places`` are one of ``others``."""

    name: str
    value: str
    places: Array
    others: Array
    chances: Array = np.ones(1)


def sources_of(encoding: Encoding, start: int = 0) -> Iterator[Source]:
    """Yield those of one type of node. Adjacency rows are none: they belong to the links."""
    for column in encoding.columns:
        yield Source(column.name, np.arange(start, start := start + column.width), column)
    if encoding.matrix and encoding.matrix.width >= WIDE:
        yield Source(ARRAY, start + np.arange(encoding.matrix.width))
    elif encoding.matrix:
        for place, name in enumerate(encoding.matrix.names or range(encoding.matrix.width)):
            yield Source(f"feature {name}", np.array([start + place]))


class Inputs:
    """Those of one graph."""

    def __init__(self, data: GraphData) -> None:
        self._data, self._spans = data, data.schema.feature_columns()
        self._parsed = data.provenance.parsed() if len(data.ids) <= _MOST_READ else None
        self._names = display_names(data) if self._parsed else None
        self._sample = functools.cache(self._sampled)

    def names(self, nodes: Array) -> list[str]:
        """Return some nodes' names, or else their ids, with their types if they have any."""
        names = (self._data.ids if self._names is None else self._names)[nodes]
        return list(
            names + " (" + self._data.types.names_of(nodes) + ")" if self._data.types else names
        )

    def items(self, node: int, row: Array, whole: bool = False) -> list[Item]:
        """Return what a node with these features has.

        With ``whole``, a text or wide array is one item, and each gives way to its mean.
        """
        types, found = self._data.types, list[Item]()
        kind = str(types.names_of(np.array([node]))[0]) if types else NODE
        encoding, start = self._data.schema.encodings[kind], self._spans[kind].start
        sample, means = self._sample(kind)
        for source in sources_of(encoding, start):
            places, own = source.places, row[source.places]
            if source.has_parts:
                # Words are taken away, but a dense vector's entries give way to their means.
                usual = means[places] * (np.count_nonzero(own) > len(own) / 2 and not source.column)
                whole_item = Item(source.name, "", places, usual[None])
                found += [whole_item] if whole else _parts(source, own, usual, encoding)
                continue
            if source.column:
                table = self._parsed.table if self._parsed else None
                value = _cells(source.column, own, table, np.array([node]))
            else:
                value = _array_value(encoding, places[0] - start, own[0])
            others = (means[None, places],) if whole else _typical(dense(sample[:, places]))
            found.append(Item(source.name, value, places, *others))
        return found

    def links(self, near: Piece, count: int) -> list[str]:
        """Return, in words, what links a piece's first node to each of the next so many."""
        data, own = self._data, np.flatnonzero(near.ends.min(0) == 0)
        weights, words = data.provenance.weights, [dict[str, None]() for _ in range(count)]
        parsed, rows = self._parsed, {}
        if parsed and parsed.edge_table:
            centre = near.nodes[0]
            at = np.flatnonzero((parsed.sources == centre) | (parsed.targets == centre))
            others = parsed.sources[at] + parsed.targets[at] - centre
            rows = {
                other: at[some] for other, some in pd.Series(at).groupby(others).indices.items()
            }
        for edge in own[near.ends[:, own].max(0) <= count]:
            other, outgoing, said = near.ends[:, edge].max(), near.ends[0, edge] == 0, []
            if data.directed:
                said.append("outgoing" if outgoing else "incoming")
            elif not outgoing:
                continue
            if data.types:
                code = array_of(data.types, "edge_relations")[near.edges[edge]]
                said.append(data.types.relations[code].name)
            if weights is not None and data.schema.weighted:
                name = data.schema.choices.weight or "weight"
                said.append(f"{name} = {weights[near.edges[edge]]:.6g}")
            for source in sources_of(Encoding(data.schema.edges.columns)):
                assert source.column
                at = rows.get(near.nodes[other], own[:0])
                features = own[:0] if len(at) else dense(near.pairs[[edge]])[0, source.places]
                cells = _cells(source.column, features, parsed.edge_table if parsed else None, at)
                if cells != _MISSING:
                    said.append(f"{source.name} = {cells}")
            words[other - 1].update(dict.fromkeys(said))
        return [", ".join(each) for each in words]

    def _sampled(self, kind: str) -> tuple[Any, Array]:
        """Return the features of some nodes of a type, and their means."""
        nodes = self._data.types.nodes[kind] if self._data.types else range(len(self._data.ids))
        chosen = np.random.default_rng(0).choice(len(nodes), min(len(nodes), _SAMPLED), False)
        sample = array_of(self._data, "features")[nodes.start + np.sort(chosen)]
        return sample, np.ravel(sample.mean(0))


def _typical(rows: Array) -> tuple[Array, Array]:
    """Return a few of a column's rows of features, and the share of all that each stands for."""
    middles = (_QUANTILES[1:] + _QUANTILES[:-1]) / 2
    picked = rows[np.lexsort(rows.T[::-1])[(middles * len(rows)).astype(int)]]
    distinct, places = np.unique(picked, axis=0, return_inverse=True)
    return distinct, np.bincount(places.ravel(), np.diff(_QUANTILES))


def _parts(source: Source, own: Array, usual: Array, encoding: Encoding) -> Iterator[Item]:
    """Yield the words, listed numbers or features that a node has."""
    present, column = np.flatnonzero(own != usual), source.column
    if column and column.kind == WORDS:  # a word takes along the pairs that it is in
        terms = [column.categories[place].split() for place in present]
        for word in dict.fromkeys(word for term in terms for word in term):
            places = present[[word in term for term in terms]]
            yield Item(source.name, word, source.places[places], usual[None, places])
        return
    for place in present.tolist():
        if column:
            name, value = source.name, (*column.categories, "(rare)")[place]
        else:
            assert encoding.matrix
            name = f"feature {encoding.matrix.names[place] if encoding.matrix.names else place}"
            value = _array_value(
                encoding, place + sum(c.width for c in encoding.columns), own[place]
            )
        yield Item(name, value, source.places[[place]], usual[None, [place]])


def _array_value(encoding: Encoding, place: int, feature: float) -> str:
    rule, place = encoding.matrix, place - sum(each.width for each in encoding.columns)
    assert rule
    spread, centre = (
        rule.spreads[place] if rule.spreads else 1,
        rule.centres[place] if rule.centres else 0,
    )
    return f"{feature * spread + centre:.6g}"


def _cells(column: Column, features: Array, table: Table | None, rows: Array) -> str:
    """Return a column's cells in some rows as they were written, or else as its features say."""
    if table and len(rows) and (name := table.find([column.name])):
        text = "; ".join(as_text(table.frame[name].iloc[rows]).unique()) or _MISSING
        return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."
    if column.kind == CATEGORY:
        names = (*column.categories, "(rare)")
        return "; ".join(names[place] for place in np.flatnonzero(features)) or _MISSING
    if column.has_gaps and features[-1]:
        return _MISSING
    if column.kind not in (NUMBER, DATE):
        return "..."
    number = float(column.unscaled(features[0]))
    if column.kind == DATE:
        return str(np.datetime64(int(number + 0.01), "D"))
    return f"{round(number, 5 - int(np.log10(column.spread))):.6g}"
