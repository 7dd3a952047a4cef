"""Parses numbers and dates as people and spreadsheets write them."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from disen_dgl.data.tables.table import Table

PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "\\n")
ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d\S*(?: ?[+-]\d\d:?\d\d)?)?"
_NUMBERS_AT_ONCE = 200_000
_SPACES = " \u00a0\u202f'"
_COMMA_GROUPS = r"[+-]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?"
_COMMA_DECIMAL = (
    rf"[+-]?(?:[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+|[0-9]+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?"
)
_ANY_NUMBER = f"(?:{PLAIN_NUMBER}|{_COMMA_GROUPS}|{_COMMA_DECIMAL}|[+-]?(?i:inf|infinity))"


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(MISSING)


def looks_numeric(cells: pd.Series) -> pd.Series:
    return _with_plain_minus(cells).str.fullmatch(_ANY_NUMBER)


def read_numbers(table: Table, name: str, remedy: str) -> NDArray[np.float64]:
    """Return a column's values, NaN where missing. A cell that is no number is an error."""
    column = table.frame[name]
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _parsed(table, name, remedy)
    if np.isinf(values).any():
        raise table.error(np.isinf(values), f"column {name!r} has an infinite value. {remedy}")
    return np.asarray(values)


def read_days(table: Table, name: str, remedy: str) -> NDArray[np.float64]:
    """Return a column of year-month-day dates as days since 1970."""
    cells = table.text(name)
    missing = is_missing(cells)
    dates = cells.where(cells.str.fullmatch(ISO_DATE)).str.replace("/", "-")
    times = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
    _refuse(table, name, times.isna() & ~missing, f"is no year-month-day date. {remedy}")
    days = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return np.asarray(days.to_numpy(np.float64, na_value=np.nan))


def parse_vectors(cells: pd.Series, length: int) -> NDArray[np.float32]:
    """Parse cells that each hold ``length`` numbers between commas. Others raise ValueError."""
    values, step = np.empty((len(cells), length), np.float32), max(_NUMBERS_AT_ONCE // length, 1)
    for start in range(0, len(cells), step):
        parts = pc.list_flatten(pc.split_pattern(pa.array(cells.iloc[start : start + step]), ","))
        values[start : start + step] = np.reshape(parts.cast(pa.float64()), (-1, length))
    return values


def _parsed(table: Table, name: str, remedy: str) -> Any:
    cells = table.text(name)
    with contextlib.suppress(pa.ArrowInvalid):
        return _floats(cells)
    # Arrow and pandas must be told the decimal and thousands marks. Only the cells can tell them.
    cells = _with_plain_minus(cells)
    missing = is_missing(cells)
    _refuse(table, name, ~(missing | looks_numeric(cells)), f"is not a number. {remedy}")
    cells = cells.mask(missing)
    readings = [
        (f"(?:{PLAIN_NUMBER}|[+-]?(?i:inf|infinity))", cells),
        (_COMMA_GROUPS, cells.str.replace(",", "")),
        (_COMMA_DECIMAL, cells.str.replace(f"[.{_SPACES}]", "", regex=True).str.replace(",", ".")),
    ]
    fits = [bool(cells.str.fullmatch(pattern).all()) for pattern, _ in readings]
    if not fits[0] and fits[1] == fits[2]:
        unclear = ~cells.str.fullmatch(PLAIN_NUMBER).fillna(True)
        problem = "may mark thousands or decimals. Write a decimal point and no thousands marks."
        _refuse(table, name, unclear, problem)
    return _floats(readings[fits.index(True)][1].str.lstrip("+"))


def _floats(cells: pd.Series) -> Any:
    return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _with_plain_minus(cells: pd.Series) -> pd.Series:
    return cells.str.replace("\u2212", "-")


def _refuse(table: Table, name: str, bad: pd.Series, problem: str) -> None:
    rows = bad.to_numpy(bool)
    if rows.any():
        cell = table.text(name).iloc[rows.argmax()]
        raise table.error(rows, f"{cell[:40]!r} in column {name!r} {problem}")
