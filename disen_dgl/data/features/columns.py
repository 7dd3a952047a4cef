"""Decides what a table's columns are good for, and turns them into features."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data import limits
from disen_dgl.data.arrays import is_mostly_zero, selection_matrix
from disen_dgl.data.features import text
from disen_dgl.data.features.text import Encoder, sentence_vectors
from disen_dgl.data.options import flag_with
from disen_dgl.data.tables.numbers import (
    ANY_DATE,
    ISO_DATE,
    MISSING,
    NO,
    SHORT_COLUMN,
    YES,
    NumberFormat,
    is_missing,
    looks_numeric,
    number_format,
    plain_numbers,
    read_days,
    read_numbers,
    units_of,
)
from disen_dgl.data.tables.table import TEXT, Table, listed
from disen_dgl.data.tables.vectors import NumberLists, number_lists, parse_lists
from disen_dgl.errors import InputError

NUMBER, DATE, CATEGORY, VECTOR, INDICES = "number", "date", "category", "vector", "indices"
WORDS, SENTENCES = "words", "sentences"
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|index|idx|code|zip))$|[a-z](?:Id|ID)$")
_MARKED_NUMBER = r"[^\w\s]{0,2}[\d.,]+ ?[^\d\s]{0,4}"
_MOSTLY = 0.8
_FEW = 20
_LONG_NUMBER = 10**8
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Column:
    """How one column becomes features. Saved with a model.

    A number or date x becomes ``asinh((x - centre) / spread)``, which is nearly linear
    for usual values and logarithmic for outliers. A missing one becomes 0, and 1 in a second
    feature if the column ``has_gaps``. Each category, in lower case, is a feature, and so is
    each number that a column of ``INDICES`` lists. Those that one node alone had are not
    named, since that would be its cell: they share a feature, if the column ``has_rare``.
    A vector is standardised entry by entry. Text is a unit vector: the TF-IDF of its terms, which
    are the ``categories``, or what a sentence ``encoder`` makes of it.
    """

    name: str
    kind: str
    centre: float = 0.0
    spread: float = 1.0
    has_gaps: bool = False
    categories: tuple[str, ...] = ()
    centres: tuple[float, ...] = ()  # of a vector's entries
    spreads: tuple[float, ...] = ()
    has_rare: bool = False
    term_weights: tuple[float, ...] = ()
    encoder: Encoder | None = None
    # It says how to read another file's cells, and so is no part of what the features mean.
    number_format: NumberFormat = field(default=None, compare=False)

    @property
    def width(self) -> int:
        if self.kind in (CATEGORY, INDICES, WORDS):
            return len(self.categories) + self.has_rare
        if self.encoder:
            return self.encoder.width
        return (len(self.centres) or 1) + self.has_gaps

    def unscaled(self, features: Any) -> NDArray[np.float64]:
        """Return the numbers, or the days since 1970, that gave these features."""
        return np.asarray(np.sinh(np.asarray(features, float)) * self.spread + self.centre)

    def feature_names(self) -> list[str]:
        if self.kind in (CATEGORY, INDICES):
            names = [f"{self.name} = {each}" for each in self.categories]
            return [*names, f"{self.name} is rare"] if self.has_rare else names
        if self.kind == WORDS:
            return [f"{self.name} has {each!r}" for each in self.categories]
        count = self.encoder.width if self.encoder else len(self.centres)
        entries = [f"{self.name}[{number}]" for number in range(count)]
        names = entries or [self.name]
        return [*names, f"{self.name} is missing"] if self.has_gaps else names


def kind_of(table: Table, name: str) -> str:
    """Return a kind of feature, or a phrase that says why the column is no feature."""
    if _is_plainly_a_number(table, name):
        return NUMBER
    column = table.frame[name]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORY
    if lists := number_lists(table, name):
        return VECTOR if lists.width else INDICES if lists.are_whole() else "lists of any length"
    sample = table.text(name) if len(column) <= SHORT_COLUMN else _sample(table, name)
    cells = sample[~is_missing(sample)]
    distinct = pd.Series(cells.unique())
    if not len(distinct):
        return "empty"
    few = len(distinct) <= max(len(cells) / 2, min(len(cells) - 1, _FEW))
    numeric = looks_numeric(distinct)
    if numeric.all() or cells.isin(distinct[numeric]).mean() >= _MOSTLY:
        coded = _ID_NAME.search(name) or distinct.str.fullmatch(r"0\d+").any()
        if units_of(distinct) and not _is_readable(read_numbers, table, name):
            return "numbers with several units, or an unclear --decimal mark"
        if coded:
            return CATEGORY if few else "identifiers"
        return "identifiers" if _are_serial_numbers(cells, distinct) else NUMBER
    if cells.str.fullmatch(ISO_DATE).mean() >= _MOSTLY:
        return DATE
    if cells.str.fullmatch(ANY_DATE).mean() >= _MOSTLY:
        if _is_readable(read_days, table, name):
            return DATE
        if cells.str.match(r"\d\d?[./-]\d").any():
            return "dates that need --day-first or --no-day-first, or mending"
    if cells.str.fullmatch(_MARKED_NUMBER).all() and (len(distinct) > _FEW or not few):
        return "numbers with units or marks"
    return CATEGORY if few else "names or free text"


def _is_readable(read: Callable[[Table, str, str], Any], table: Table, name: str) -> bool:
    try:
        read(table, name, "")
    except InputError:
        return False
    return True


def _is_plainly_a_number(table: Table, name: str) -> bool:
    """Return whether a column of plain numbers can be neither codes nor serial numbers."""
    plain = plain_numbers(table, name)
    if not plain or plain.padded or _ID_NAME.search(name):
        return False
    return bool(plain.written or (np.diff(np.sort(plain.values)) == 0).any())


def fit_column(table: Table, name: str, kind: str, names_rare: bool = False) -> Column:
    if kind == WORDS:
        terms, weights = text.fit_terms(table.text(name))
        return Column(name, kind, categories=terms, term_weights=weights)
    if kind == VECTOR:
        return _fit_vectors(name, _lists(table, name).matrix())
    if kind in (CATEGORY, INDICES):
        cells = _category_cells(table, name) if kind == CATEGORY else _lists(table, name).texts()
        counts = cells[cells != ""].value_counts()
        what = f"categories in column {name!r} of {table.origin}"
        limits.check_limit(what, len(counts), limits.CATEGORIES)
        named = sorted(counts.index[names_rare | (counts > 1)])
        return Column(name, kind, categories=tuple(named), has_rare=0 < len(named) < len(counts))
    written = number_format(table, name)
    values = _values(table, name, kind, written)
    known = values[~np.isnan(values)]
    if not known.any():
        centre, spread = 0.0, 1.0
    elif is_mostly_zero(known):  # counts and flags stay sparse
        centre, spread = 0.0, float(np.median(np.abs(known[known != 0])))
    else:
        low, centre, high = np.quantile(known, [0.16, 0.5, 0.84]).tolist()
        spread = (high - low) / 2 or float(np.abs(known - centre).max()) or 1.0
    return Column(name, kind, centre, spread, len(known) < len(values), number_format=written)


def _fit_vectors(name: str, vectors: NDArray[Any]) -> Column:
    known = np.nan_to_num(vectors[~np.isnan(vectors).all(axis=1)])
    if is_mostly_zero(known) or np.isin(known, (0, 1)).all():
        centres, spreads = np.zeros(known.shape[1]), np.abs(known).max(axis=0)
    else:
        centres, spreads = known.mean(0, np.float64), known.std(0, np.float64)
    return Column(
        name,
        VECTOR,
        has_gaps=len(known) < len(vectors),
        centres=tuple(centres.tolist()),
        spreads=tuple(np.where(spreads > 0, spreads, 1).tolist()),
    )


def encode_column(column: Column, table: Table) -> tuple[Any, list[str]]:
    """Return a column's features, sparse if most are 0, and notes on them."""
    name = table.column(column.name, "the model")
    if column.encoder:
        return sentence_vectors(column.encoder, table.text(name)), []
    if column.kind == WORDS:
        return text.tf_idf(table.text(name), column.categories, column.term_weights), []
    encode = {INDICES: _encode_indices, CATEGORY: _encode_categories}.get(
        column.kind, _encode_numbers
    )
    return encode(column, table, name)


def _encode_indices(column: Column, table: Table, name: str) -> tuple[Any, list[str]]:
    lists = _lists(table, name)
    codes = _codes(column, lists.texts())
    rows = selection_matrix(lists.rows(), len(table.frame)).T
    features = (rows @ selection_matrix(codes, column.width)).sign()
    if unseen := np.sum(codes < 0):
        return features, [f"Column {name!r} lists {unseen:,} number(s) that training did not see."]
    return features, []


def _encode_numbers(column: Column, table: Table, name: str) -> tuple[Any, list[str]]:
    scaled = _scaled(column, table, name)
    gaps = np.isnan(scaled).all(axis=1)
    features = np.column_stack([np.where(np.isnan(scaled), 0, scaled), gaps])
    features = features[:, : column.width].astype(np.float32)
    notes = [f"Column {name!r} has {gaps.sum():,} missing value(s)."] if gaps.any() else []
    return sparse.csc_array(features) if is_mostly_zero(features) else features, notes


def _encode_categories(column: Column, table: Table, name: str) -> tuple[Any, list[str]]:
    cells = _category_cells(table, name).replace(_other_spellings(column.categories))
    codes = _codes(column, cells)
    notes = []
    if len(unseen := table.text(name)[(codes < 0) & (cells != "")]):
        notes.append(
            f"Column {name!r}: {len(unseen):,} row(s) have a category that training did not see, "
            f"which counts as missing: {listed(unseen.unique())}."
        )
    if rare := np.sum(codes == len(column.categories)):
        notes.append(
            f"Column {name!r}: {rare:,} row(s) have a category that at most one had in training. "
            "These count as one."
        )
    return selection_matrix(codes, column.width), notes


def _codes(column: Column, cells: pd.Series) -> NDArray[Any]:
    """Return each cell's feature, or -1 if it is blank or there is none for it."""
    codes = pd.Index(column.categories, TEXT).get_indexer(cells)
    is_rare = (codes < 0) & np.asarray(cells != "") & column.has_rare
    return np.where(is_rare, len(column.categories), codes)


def _other_spellings(categories: tuple[str, ...]) -> dict[str, str]:
    """Return, if the categories are a yes and a no, the other ways to write them."""
    found = {each: words for each in categories for words in (YES, NO) if each in words}
    if not len(categories) == len(found) == len(set(found.values())):
        return {}
    return {word: each for each, words in found.items() for word in words}


def _scaled(column: Column, table: Table, name: str) -> NDArray[Any]:
    """Return a row of scaled numbers for each node, with NaN where they are missing."""
    if column.kind != VECTOR:
        values = _values(table, name, column.kind, column.number_format)
        with np.errstate(over="ignore"):
            ratios = ((values - column.centre) / column.spread).clip(-_LARGEST, _LARGEST)
        return np.asarray(np.arcsinh(ratios))[:, None]
    lists = _lists(table, name)
    width = len(column.centres)
    if (other := ~np.isin(lists.lengths, (0, width))).any():
        raise table.error(other, f"the model needs {width:,} numbers in column {name!r}.")
    return np.asarray((lists.matrix(width) - column.centres) / column.spreads)


def _lists(table: Table, name: str) -> NumberLists:
    return parse_lists(table, name, _remedy(name))


def _values(table: Table, name: str, kind: str, written: NumberFormat) -> NDArray[np.float64]:
    if kind == DATE:
        return read_days(table, name, _remedy(name), written)
    if not plain_numbers(table, name) and not pd.api.types.is_numeric_dtype(table.frame[name]):
        words = table.text(name).str.lower()
        if words.isin((*YES, *NO, *MISSING)).all():
            return np.select([words.isin(YES), words.isin(NO)], [1.0, 0.0], np.nan)
    return read_numbers(table, name, _remedy(name), written)


def _remedy(name: str) -> str:
    return f"Mend it, or pass {flag_with('categorical', name)} or {flag_with('ignore', name)}."


def _category_cells(table: Table, name: str) -> pd.Series:
    codes, distinct = table.text(name).factorize()
    plain = distinct.str.normalize("NFKC").str.lower().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return pd.Series(plain.take(codes), table.frame.index)


def _sample(table: Table, name: str) -> pd.Series:
    column = table.frame[name].dropna()
    column = column[column != ""] if pd.api.types.is_string_dtype(column) else column
    rows = np.random.RandomState(0).permutation(len(column))[:SHORT_COLUMN]
    return Table(column.iloc[rows].to_frame(), table.origin).text(name)


def _are_serial_numbers(cells: pd.Series, distinct: pd.Series) -> bool:
    """Return whether the cells are distinct whole numbers that count rows or are long codes."""
    if len(cells) <= _FEW or len(distinct) < len(cells) or not distinct.str.isdigit().all():
        return False
    values = pd.to_numeric(distinct.astype(object), errors="coerce").astype(float)
    return bool(values.max() - values.min() < len(cells) or values.min() >= _LONG_NUMBER)
