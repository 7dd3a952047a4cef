"""The rule that turns what is known of nodes into features. A model saves it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from disen_dgl.data.arrays import SPARSE_SHARE, is_mostly_zero, selection_matrix
from disen_dgl.data.features.columns import SENTENCES, WORDS, Column, encode_column
from disen_dgl.data.parsed_graph import FeatureMatrix
from disen_dgl.data.tables.table import TEXT, Table, listed
from disen_dgl.errors import InputError

WIDE = 100  # features from one source, such as words, each of which then says little
_EXTREME = 1e15  # a layer adds up squares of features, and float32 ends at 3e38


@dataclass(frozen=True)
class MatrixRule:
    """A feature matrix's width, its columns' names if they have any, and their scaling."""

    width: int
    names: tuple[str, ...] | None = None
    centres: tuple[float, ...] | None = None
    spreads: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Encoding:
    """Features are the columns', the matrix's, and then adjacency rows.

    Attributes:
        neighbours: The ids behind adjacency features, in order.
    """

    columns: tuple[Column, ...] = ()
    matrix: MatrixRule | None = None
    neighbours: tuple[str, ...] | None = None

    @property
    def width(self) -> int:
        return sum(width for width, _ in self.parts())

    def parts(self) -> list[tuple[int, bool]]:
        """Return the width of each column's features and of the rest, and whether they are wide."""
        own = [(each.width, each.kind in (WORDS, SENTENCES)) for each in self.columns]
        own += [(self.matrix.width, False)] if self.matrix else []
        found = [(width, words or width >= WIDE) for width, words in own]
        return found if self.neighbours is None else [*found, (len(self.neighbours), True)]

    @property
    def is_bare(self) -> bool:
        """Whether it has adjacency rows alone."""
        return self.neighbours is not None and not (self.columns or self.matrix)

    def names(self) -> Iterator[str]:
        """Yield a name for each feature, to show to a user."""
        for column in self.columns:
            yield from column.feature_names()
        if self.matrix:
            yield from (f"feature {each}" for each in self.matrix.names or range(self.matrix.width))
        yield from (f"link to {each.expandtabs(1)}" for each in self.neighbours or ())


def fit_encoding(columns: list[Column], matrix: FeatureMatrix | None, ids: pd.Index) -> Encoding:
    if matrix is None:
        return Encoding(tuple(columns)) if columns else Encoding(neighbours=tuple(ids.tolist()))
    width = matrix.values.shape[1]
    if not matrix.rescale and _is_extreme(matrix.values):
        largest = sparse.coo_array(abs(matrix.values)).max(axis=0).toarray().ravel()
        spreads = tuple(np.where(largest > 0, largest, 1).tolist())
        return Encoding(tuple(columns), MatrixRule(width, matrix.names, None, spreads))
    if not matrix.rescale:
        return Encoding(tuple(columns), MatrixRule(width, matrix.names))
    means = matrix.values.mean(0, np.float64)
    deviations = matrix.values.std(0, np.float64)
    scaling = (tuple(means.tolist()), tuple(np.where(deviations > 0, deviations, 1).tolist()))
    return Encoding(tuple(columns), MatrixRule(width, matrix.names, *scaling))


def encode(
    encoding: Encoding, table: Table | None, matrix: FeatureMatrix | None
) -> tuple[Any, list[str]]:
    """Return the features that a node table and a matrix give, and notes on them."""
    lacking = [each.name for each in encoding.columns if not (table and table.find([each.name]))]
    if lacking:
        where = f"{table.origin} has {listed(table.names, 40)}" if table else "pass --nodes"
        raise InputError(f"The model needs the node column(s) {listed(lacking)}: {where}.")
    encoded = [encode_column(column, table) for column in encoding.columns] if table else []
    if encoding.matrix:
        encoded.append(_matrix_features(encoding.matrix, matrix))
    notes = [note for _, notes in encoded for note in notes]
    return as_features([part for part, _ in encoded]), notes


def _matrix_features(rule: MatrixRule, matrix: FeatureMatrix | None) -> tuple[Any, list[str]]:
    if matrix is None:
        raise InputError(f"The model needs its {rule.width:,} array features: pass --features.")
    values = matrix.values
    notes = []
    if rule.names is not None and matrix.names is not None:
        places = pd.Index(rule.names).get_indexer(pd.Index(matrix.names))
        if (places < 0).all():
            raise InputError(f"The model knows none of the features {listed(matrix.names)}.")
        values = values @ selection_matrix(places, rule.width)
        if (places < 0).any():
            notes = [f"{np.sum(places < 0):,} feature id(s) are new, and are not used."]
    elif values.shape[1] != rule.width or rule.names != matrix.names:
        kinds = ["named" if names else "unnamed" for names in (rule.names, matrix.names)]
        raise InputError(
            f"The model takes {rule.width:,} {kinds[0]} features, but the graph has "
            f"{values.shape[1]:,} {kinds[1]} ones."
        )
    if rule.centres and rule.spreads:
        values = values.toarray() if sparse.issparse(values) else values
        values = (values - np.array(rule.centres, np.float32)) / np.array(rule.spreads, np.float32)
    elif rule.spreads:
        values = values @ sparse.diags(1 / np.array(rule.spreads))
        notes.append("The features are of extreme size, so each is divided by its largest value.")
    if _largest(values) > _EXTREME:
        raise InputError(
            f"A feature reaches {_largest(values):.0e}, far beyond those that the model was "
            "trained on. Give the features in the units of training."
        )
    return values, notes


def _largest(values: Any) -> float:
    entries = values.data if sparse.issparse(values) else values
    return float(max(entries.max(initial=0), -entries.min(initial=0)))


def _is_extreme(values: Any) -> bool:
    largest = _largest(values)
    return largest > _EXTREME or 0 < largest < 1 / _EXTREME


def adjacency_rows(
    neighbours: tuple[str, ...], ids: pd.Index, links: sparse.csr_array, needed: bool = True
) -> tuple[sparse.csr_array, list[str]]:
    """Return features that say which of the ``neighbours`` each node is linked to, and notes."""
    known = pd.Index(neighbours, TEXT)
    if known.equals(ids):
        return links, []
    places = known.get_indexer(ids)
    if needed and (places < 0).all():
        raise InputError(
            "The model describes a node by its links to the nodes it was trained on, such as "
            f"{listed(neighbours[:3])}, and this graph has none of those."
        )
    features = links @ selection_matrix(places, len(known))
    if not needed or (places >= 0).all():
        return features, []
    note = f"{np.sum(places < 0):,} new node(s) are described by their links to known nodes"
    if cut_off := np.sum((places < 0) & (np.diff(features.indptr) == 0)):
        note += f"; {cut_off:,} have no such link"
    return features, [f"{note}."]


def as_features(parts: list[Any]) -> Any:
    """Return the parts side by side in float32, as a CSR array if most values are 0."""
    if len(parts) == 1 and not sparse.issparse(parts[0]):
        return np.ascontiguousarray(parts[0], np.float32)
    if len(parts) > 1 and not any(map(sparse.issparse, parts)):
        parts = [np.hstack(parts)]
        if not is_mostly_zero(parts[0]):
            return np.ascontiguousarray(parts[0], np.float32)
    joined = sparse.hstack([sparse.csc_array(part) for part in parts], "csc", np.float32).tocsr()
    return joined.toarray() if joined.nnz > SPARSE_SHARE * math.prod(joined.shape) else joined
