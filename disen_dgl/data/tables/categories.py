"""Reads a column's cells as categories: of labels, of factors, or of edges."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from disen_dgl.data.tables.numbers import PLAIN_NUMBER, is_missing, looks_numeric
from disen_dgl.data.tables.table import TEXT


def as_categorical(cells: pd.Series) -> pd.Categorical:
    """Return text as sorted categories, with a blank as missing."""
    codes, distinct = cells.factorize()
    plain = pd.Series(distinct, dtype=TEXT)
    plain = as_number_names(plain) if are_numbers(plain) else plain
    names = pd.Index(sorted_names(plain.tolist()), object)
    return pd.Categorical.from_codes(names.get_indexer(plain.astype(object))[codes], names)


def are_numbers(cells: pd.Series) -> bool:
    return bool((looks_numeric(cells) | is_missing(cells)).all())


def as_number_names(cells: pd.Series) -> pd.Series:
    """Return numbers with ``7.0`` as ``7``, and with ``NA`` and the like as blank."""
    return cells.mask(is_missing(cells), "").str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def sorted_names(values: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct values but blank: numbers first and by size, and then words."""

    def numbers_first(name: str) -> tuple[float, str]:
        return (float(name) if re.fullmatch(PLAIN_NUMBER, name) else np.inf), name

    return tuple(sorted(set(values) - {""}, key=numbers_first))
