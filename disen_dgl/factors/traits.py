"""Traits of links that a user can check in their own files, such as ends with the same dorm."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.columns import INDICES, NUMBER, kind_of
from disen_dgl.data.node_columns import node_categories, shown_table
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.data.tables.numbers import read_numbers
from disen_dgl.data.tables.table import as_text, listed
from disen_dgl.data.tensors import from_tensor
from disen_dgl.errors import InputError
from disen_dgl.factors.found.communities import label_groups

_COMMON_VALUES = 12  # of a column, or of the features, each of which is a trait of its own
STANDARD_ERRORS = 3
_SAMPLED_LINKS = 5000
_CLOSE = 0.15  # the share of random pairs of nodes whose numbers count as close
_MOST_PATHS = 200_000_000  # of two links, through which common neighbours are counted
_LINKS_AT_ONCE = 20_000


class Trait(NamedTuple):
    """Something that is true of some links.

    Attributes:
        subject: Traits with one subject say much the same, so only the best is reported.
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
    """A trait holds for so many of a factor's links, and for a ``usual`` share of the others."""

    holding: int
    links: int
    usual: float

    @property
    def rate(self) -> float:
        return self.holding / self.links

    @property
    def margin(self) -> float:
        return self.rate - self.usual


def contrasts(trait: Trait, reasons: NDArray[Any], count: int) -> dict[int, Contrast]:
    """Return the factors in which a trait is commoner than elsewhere, by more than chance.

    Args:
        reasons: Each link's factor, or ``count`` if it is unexplained.
    """
    links = np.bincount(reasons if trait.known is None else reasons[trait.known], minlength=count)
    holding, found = np.bincount(reasons[trait.holds], minlength=count), {}
    overall = holding.sum() / max(links.sum(), 1)
    for factor in np.flatnonzero((links[:count] > 0) & (links[:count] < links.sum())).tolist():
        own, others = int(links[factor]), links.sum() - links[factor]
        contrast = Contrast(int(holding[factor]), own, (holding.sum() - holding[factor]) / others)
        error = np.sqrt(overall * (1 - overall) * (1 / own + 1 / others))
        if contrast.margin > STANDARD_ERRORS * error:
            found[factor] = contrast
    return found


def traits_of(data: GraphData, edges: NDArray[Any]) -> Iterator[Trait]:
    """Yield the traits one by one, since each takes memory for every link."""
    yield from naming_traits(data, edges)
    for name, numbers in _number_columns(data).items():
        yield from _close_values(name, numbers, edges)
    yield from _shared_labels(data, edges)
    yield from _shared_features(data, edges)
    yield from _common_neighbours(data, edges)


def naming_traits(data: GraphData, edges: NDArray[Any]) -> Iterator[Trait]:
    """Yield the traits that can give a factor its name: columns, their values, and relations."""
    for name, codes, values in coded_columns(data):
        first, second = codes[edges]
        known = (first >= 0) & (second >= 0)
        same = known & (first == second)
        yield Trait(name, f"join two nodes with the same {name}", same, known, name)
        for code in _most_common(np.bincount(first[same])):
            phrase = f"join two nodes whose {name} is {listed([values[code]])}"
            yield Trait(name, phrase, same & (first == code), known, f"{name} {values[code]}")
    if data.types:
        codes = data.types.edge_relations[: edges.shape[1]].numpy()
        for code in np.unique(codes):
            relation = data.types.relations[code]
            phrase = f"are of the relation {listed([relation])}"
            yield Trait(phrase, phrase, codes == code, name=relation.name)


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
    own, found = data.provenance, {}
    if (table := shown_table(own.parsed(), own.schema)) is None:
        return {}
    for name in table.names:
        if name not in own.parsed().left_out and kind_of(table, name) == NUMBER:
            with suppress(InputError):  # a column that the model does not use may be malformed
                found[name] = read_numbers(table, name, "")
    return found


def _close_values(name: str, numbers: NDArray[Any], edges: NDArray[Any]) -> Iterator[Trait]:
    pairs = np.random.default_rng(0).choice(numbers[~np.isnan(numbers)], (2, _SAMPLED_LINKS))
    if limit := float(f"{np.quantile(abs(pairs[0] - pairs[1]), _CLOSE):.2g}"):
        gaps = abs(numbers[edges[0]] - numbers[edges[1]])
        phrase = f"join two nodes whose {name} differs by {limit:g} or less"
        yield Trait(name, phrase, gaps <= limit * (1 + 1e-9), ~np.isnan(gaps))


def _shared_labels(data: GraphData, edges: NDArray[Any]) -> Iterator[Trait]:
    if data.multilabel:
        labels = sparse.csr_array(data.labels.numpy())
        for group in label_groups(data):
            names = listed([data.class_names[each] for each in group], 3)
            holds = _overlaps(labels[:, group], edges) > 0
            yield Trait("labels", f"join two nodes that share one of the labels {names}", holds)
        yield from _shared_columns("label", labels, data.class_names, edges)


def _shared_features(data: GraphData, edges: NDArray[Any]) -> Iterator[Trait]:
    """Yield the sparse features, such as words, that are not a category of a column."""
    schema = data.schema
    if data.features.is_sparse and not data.adjacency_features and not schema.typed:
        columns, matrix = schema.encoding.columns, schema.encoding.matrix
        kept = [each.kind == INDICES for each in columns for _ in range(each.width)]
        places = np.flatnonzero(kept + [True] * (matrix.width if matrix else 0))
        names = np.array(schema.feature_names(), object)[places]
        features = from_tensor(data.features)[:, places] != 0
        yield from _shared_columns("feature", features, names, edges)


def _shared_columns(kind: str, members: Any, names: Any, edges: NDArray[Any]) -> Iterator[Trait]:
    sample = edges[:, :: max(edges.shape[1] // _SAMPLED_LINKS, 1)]
    for column in _most_common(np.ravel((members[sample[0]] * members[sample[1]]).sum(axis=0))):
        holds = members[:, [column]].toarray()[edges, 0].all(axis=0)
        name = listed([names[column].removeprefix(f"{kind} ")])
        yield Trait(f"{kind} {name}", f"join two nodes that both have the {kind} {name}", holds)


def _common_neighbours(data: GraphData, edges: NDArray[Any]) -> Iterator[Trait]:
    graph = undirected(data.adjacency)
    if np.square(graph.degrees, dtype=float).sum() <= _MOST_PATHS:
        counts = _overlaps(graph.matrix(bool), edges)
        least = int(np.median(counts)) + 1
        many = f"{least} or more neighbours" if least > 1 else "a neighbour"
        few = f"fewer than {least} neighbours" if least > 1 else "no neighbour"
        for words, holds in ((many, counts >= least), (few, counts < least)):
            yield Trait("common neighbours", f"join two nodes with {words} in common", holds)


def _overlaps(members: Any, edges: NDArray[Any]) -> NDArray[Any]:
    """Return how many columns of a sparse matrix the two ends of each link share."""
    pieces = np.array_split(edges, -(-edges.shape[1] // _LINKS_AT_ONCE), axis=1)
    return np.concatenate([np.diff((members[u] * members[v]).tocsr().indptr) for u, v in pieces])


def _most_common(counts: NDArray[Any]) -> NDArray[Any]:
    places = np.argsort(-counts, kind="stable")[:_COMMON_VALUES]
    return places[counts[places] > 0]
