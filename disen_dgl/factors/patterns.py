"""Patterns in links that a user can check in their own files, such as ends with the same dorm.

They describe factors, and name those that were found with no hint.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.columns import CATEGORY, DATE, INDICES, NUMBER, Column, kind_of
from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.node_columns import node_categories, shown_table
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.data.tables.numbers import read_numbers
from disen_dgl.data.tables.table import as_text, listed
from disen_dgl.data.tensors import from_tensor
from disen_dgl.errors import InputError
from disen_dgl.factors.found.communities import label_groups
from disen_dgl.graph_ops import common_neighbours
from disen_dgl.links.evidence import UNEXPLAINED, numbered_names

_COMMON_VALUES = 12  # of a column, or of the features, each of which is a pattern of its own
_STANDARD_ERRORS = 3
_SAMPLED_LINKS = 5000
_CLOSE = 0.15  # the share of random pairs of nodes whose numbers count as close
_MOST_PATHS = 200_000_000  # of two links, through which common neighbours are counted
_CUTS = (0.2, 0.4, 0.6, 0.8)  # the quantiles at which an edge's number is cut
_NAMED_KINDS = 6
_ENRICHED = 1.5  # times a factor's share of all links, for its share of one kind
# A name must be true of this share of a factor's links, and of this much less of the others.
_NAMING_RATE, _NAMING_MARGIN = 0.5, 0.3
_TAKEN_NAME = re.compile(rf"(factor )?\d+|{UNEXPLAINED}")


class Pattern(NamedTuple):
    """Something that is true of some links.

    Attributes:
        subject: Patterns with one subject say much the same, so only the best is reported.
        phrase: Ends the sentence "12 of its 20 links ...".
        holds: For each link.
        known: The links for which it can be told, if not all. ``subject`` is then a column.
        name: For a factor that it fits.
    """

    subject: str
    phrase: str
    holds: NDArray[np.bool_]
    known: NDArray[np.bool_] | None = None
    name: str = ""


class Contrast(NamedTuple):
    """A pattern holds for so many of a factor's links, and for a ``usual`` share of the others."""

    holding: int
    links: int
    usual: float

    @property
    def rate(self) -> float:
        return self.holding / self.links

    @property
    def margin(self) -> float:
        return self.rate - self.usual


def contrasts(pattern: Pattern, reasons: NDArray[Any], count: int) -> dict[int, Contrast]:
    """Return the factors in which a pattern is commoner than elsewhere, by more than chance.

    Args:
        reasons: Each link's factor, or ``count`` if it is unexplained.
    """
    links = np.bincount(
        reasons if pattern.known is None else reasons[pattern.known], minlength=count
    )
    holding = np.bincount(reasons[pattern.holds], minlength=count)
    overall = holding.sum() / max(links.sum(), 1)
    found = {}
    for factor in np.flatnonzero((links[:count] > 0) & (links[:count] < links.sum())).tolist():
        own, others = int(links[factor]), links.sum() - links[factor]
        contrast = Contrast(int(holding[factor]), own, (holding.sum() - holding[factor]) / others)
        error = np.sqrt(overall * (1 - overall) * (1 / own + 1 / others))
        if contrast.margin > _STANDARD_ERRORS * error:
            found[factor] = contrast
    return found


def fitting_names(
    data: GraphData, edges: NDArray[Any], reasons: NDArray[Any], count: int
) -> tuple[str, ...]:
    """Name each factor after the column, value or relation that best fits it, if one does.

    Args:
        reasons: Each link's factor, or ``count`` if it is unexplained.
    """
    patterns = _naming_patterns(data, edges, reasons)
    fits = [
        (contrast.margin, factor, pattern.name)
        for pattern in (patterns if (reasons < count).any() else ())
        for factor, contrast in contrasts(pattern, reasons, count).items()
        if contrast.rate >= _NAMING_RATE and contrast.margin >= _NAMING_MARGIN
    ]
    named: dict[int, str] = {}
    for _, factor, name in sorted(fits, key=lambda fit: -fit[0]):
        if name not in named.values() and not _TAKEN_NAME.fullmatch(name):
            named.setdefault(factor, name)
    return tuple(named.get(factor, name) for factor, name in enumerate(numbered_names(count)))


def patterns_of(data: GraphData, edges: NDArray[Any], reasons: NDArray[Any]) -> Iterator[Pattern]:
    """Yield the patterns one by one, since each takes memory for every link."""
    yield from _naming_patterns(data, edges, reasons)
    for name, numbers in _number_columns(data).items():
        yield from _close_values(name, numbers, edges)
    yield from _shared_labels(data, edges)
    yield from _shared_features(data, edges)
    yield from _common_neighbours(data, edges)


def _naming_patterns(
    data: GraphData, edges: NDArray[Any], reasons: NDArray[Any]
) -> Iterator[Pattern]:
    """Yield the patterns that can give a factor its name: columns, their values, and relations."""
    yield from _edge_columns(data, edges, reasons)
    for name, codes, values in coded_columns(data):
        first, second = codes[edges]
        known = (first >= 0) & (second >= 0)
        same = known & (first == second)
        yield Pattern(name, f"join two nodes with the same {name}", same, known, name)
        for code in _most_common(np.bincount(first[same])):
            phrase = f"join two nodes whose {name} is {listed([values[code]])}"
            yield Pattern(name, phrase, same & (first == code), known, f"{name} {values[code]}")
    if data.types:
        codes = data.types.edge_relations[: edges.shape[1]].numpy()
        for code in np.unique(codes):
            relation = data.types.relations[code]
            phrase = f"are of the relation {listed([relation])}"
            yield Pattern(phrase, phrase, codes == code, name=relation.name)


def coded_columns(data: GraphData) -> Iterator[tuple[str, NDArray[Any], pd.Index]]:
    """Yield each column whose values repeat: its name, codes with -1 for a blank, and values."""
    columns = dict(node_categories(data).items())
    for name, numbers in _number_columns(data).items():
        known = numbers[~np.isnan(numbers)]
        if name not in columns and len(np.unique(known)) <= len(known) / 2:
            columns[name] = pd.Series(numbers, dtype="category")
    for name, column in columns.items():
        yield str(name), column.cat.codes.to_numpy(), pd.Index(as_text(column.cat.categories))


def _number_columns(data: GraphData) -> dict[str, NDArray[np.float64]]:
    own = data.provenance
    if (table := shown_table(own.parsed(), own.schema)) is None:
        return {}
    found = {}
    for name in table.names:
        if name not in own.parsed().left_out and kind_of(table, name) == NUMBER:
            with suppress(InputError):  # a column that the model does not use may be malformed
                found[name] = read_numbers(table, name, "")
    return found


def _close_values(name: str, numbers: NDArray[Any], edges: NDArray[Any]) -> Iterator[Pattern]:
    pairs = np.random.default_rng(0).choice(numbers[~np.isnan(numbers)], (2, _SAMPLED_LINKS))
    if limit := float(f"{np.quantile(abs(pairs[0] - pairs[1]), _CLOSE):.2g}"):
        gaps = abs(numbers[edges[0]] - numbers[edges[1]])
        phrase = f"join two nodes whose {name} differs by {limit:g} or less"
        yield Pattern(name, phrase, gaps <= limit * (1 + 1e-9), ~np.isnan(gaps))


def _shared_labels(data: GraphData, edges: NDArray[Any]) -> Iterator[Pattern]:
    if data.multilabel:
        labels = sparse.csr_array(data.labels.numpy())
        for group in label_groups(data):
            names = listed([data.class_names[each] for each in group], 3)
            holds = common_neighbours(labels[:, group], edges) > 0
            yield Pattern("labels", f"join two nodes that share one of the labels {names}", holds)
        yield from _shared_columns("label", labels, data.class_names, edges)


def _shared_features(data: GraphData, edges: NDArray[Any]) -> Iterator[Pattern]:
    """Yield the sparse features, such as words, that are not a category of a column."""
    schema = data.schema
    if data.features.is_sparse and not data.adjacency_features and not schema.typed:
        columns, matrix = schema.encoding.columns, schema.encoding.matrix
        kept = [each.kind == INDICES for each in columns for _ in range(each.width)]
        places = np.flatnonzero(kept + [True] * (matrix.width if matrix else 0))
        names = np.array(schema.feature_names(), object)[places]
        features = from_tensor(data.features)[:, places] != 0
        yield from _shared_columns("feature", features, names, edges)


def _shared_columns(kind: str, members: Any, names: Any, edges: NDArray[Any]) -> Iterator[Pattern]:
    sample = edges[:, :: max(edges.shape[1] // _SAMPLED_LINKS, 1)]
    for column in _most_common(np.ravel((members[sample[0]] * members[sample[1]]).sum(axis=0))):
        holds = members[:, [column]].toarray()[edges, 0].all(axis=0)
        name = listed([names[column].removeprefix(f"{kind} ")])
        yield Pattern(f"{kind} {name}", f"join two nodes that both have the {kind} {name}", holds)


def _common_neighbours(data: GraphData, edges: NDArray[Any]) -> Iterator[Pattern]:
    graph = undirected(data.adjacency)
    if np.square(graph.degrees, dtype=float).sum() <= _MOST_PATHS:
        counts = common_neighbours(graph.matrix(bool), edges)
        least = int(np.median(counts)) + 1
        many = f"{least} or more neighbours" if least > 1 else "a neighbour"
        few = f"fewer than {least} neighbours" if least > 1 else "no neighbour"
        for words, holds in ((many, counts >= least), (few, counts < least)):
            yield Pattern("common neighbours", f"join two nodes with {words} in common", holds)


def _edge_columns(data: GraphData, edges: NDArray[Any], reasons: NDArray[Any]) -> Iterator[Pattern]:
    """Yield ranges of each number, and of each column of kinds those that a reason favours."""
    own = data.provenance
    if not own.pair_features:
        return
    keys = link_keys(edges[0], edges[1], len(data.ids), data.directed)
    features = sparse.csc_array(own.pair_features.of(keys))
    start = 0
    for column in own.schema.edges.columns:
        block, start = features[:, start : start + column.width], start + column.width
        if column.kind == CATEGORY:
            yield from _kinds(column, block[:, : len(column.categories)] > 0, reasons)
        elif column.kind in (NUMBER, DATE):
            values = block.toarray()
            yield from _ranges(column, column.unscaled(values[:, 0]), ~values[:, 1:].any(axis=1))


def _kinds(column: Column, members: Any, reasons: NDArray[Any]) -> Iterator[Pattern]:
    sizes = np.ravel(members.sum(axis=0))
    for reason in np.unique(reasons):
        share = np.mean(reasons == reason)
        taken = members.T @ (reasons == reason).astype(int)
        error = np.sqrt(share * (1 - share) * sizes)
        beyond_chance = taken - share * sizes > _STANDARD_ERRORS * error
        chosen = np.flatnonzero(beyond_chance & (taken > min(_ENRICHED * share, 0.5) * sizes))
        chosen = chosen[np.argsort(-taken[chosen], kind="stable")]
        if names := [column.categories[each] for each in chosen]:
            phrase = f"have the {column.name} {listed(names, _NAMED_KINDS)}"
            holds = np.ravel(members[:, chosen].sum(axis=1)) > 0
            name = f"{column.name} {', '.join([*names[:2], '...'] if len(names) > 3 else names)}"
            yield Pattern(f"edge {column.name}", phrase, holds, name=name)


def _ranges(column: Column, values: NDArray[Any], known: NDArray[np.bool_]) -> Iterator[Pattern]:
    if not known.any():
        return
    # Rounded, since the values have been through float32.
    digits = 0 if column.kind == DATE else 2 - int(np.floor(np.log10(column.spread)))
    values = values.round(digits + 2)
    for cut in np.unique(np.quantile(values[known], _CUTS).round(digits)).tolist():
        shown = f"{pd.Timestamp(cut, unit='D'):%Y-%m-%d}" if column.kind == DATE else f"{cut:.12g}"
        for words, holds in ((f"below {shown}", values < cut), (f"from {shown}", values >= cut)):
            phrase = f"have {column.name} {words.replace('from', 'at or above')}"
            yield Pattern(
                f"edge {column.name}", phrase, holds & known, name=f"{column.name} {words}"
            )


def _most_common(counts: NDArray[Any]) -> NDArray[Any]:
    places = np.argsort(-counts, kind="stable")[:_COMMON_VALUES]
    return places[counts[places] > 0]
