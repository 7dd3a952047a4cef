"""Parses numbers and dates as people and spreadsheets write them."""

import contextlib
import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from disen_dgl.data.tables.table import TEXT, Table

PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "\\n")
YES, NO = ("1", "1.0", "true", "yes", "t", "y"), ("0", "0.0", "false", "no", "f", "n")
TOTAL = re.compile(r"(?i)(?:(?:grand|sub) ?)?(?:totale?s?|sum|summe|gesamt|count)(?: \w+)?:?")
ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d\S*(?: ?[+-]\d\d:?\d\d)?)?"
_SPACES = " \u00a0\u202f'"
_COMMA_GROUPS = r"[+-]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?"
_COMMA_DECIMAL = (
    rf"[+-]?(?:[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+|[0-9]+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?"
)
_ANY_NUMBER = f"(?:{PLAIN_NUMBER}|{_COMMA_GROUPS}|{_COMMA_DECIMAL}|[+-]?(?i:inf|infinity))"
_PLAIN = f"(?:{PLAIN_NUMBER}|[+-]?(?i:inf|infinity))"
_GROUPS_OR_DECIMALS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_SECONDS_A_DAY = 86_400
_BLANK, _NULL = (pa.scalar(each, pa.large_string()) for each in ("", None))
SHORT_COLUMN = 10_000  # rows

POINT, COMMA = ".", ","
NumberFormat: TypeAlias = str | None  # the decimal mark, if a column's cells show it


class PlainNumbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where a cell is blank
    written: NumberFormat
    padded: bool  # whether a cell is like 007


def plain_numbers(table: Table, name: str) -> PlainNumbers | None:
    """Return a short column that holds only numbers as a program writes them, and blanks.

    It spares a table of thousands of columns the many calls of pandas that each would take.
    """
    if name not in table.parsed_columns:
        short = len(table.frame) <= SHORT_COLUMN
        table.parsed_columns[name] = _plain_numbers(table.frame[name]) if short else None
    found: PlainNumbers | None = table.parsed_columns[name]
    return found


def _plain_numbers(column: pd.Series) -> PlainNumbers | None:
    if column.dtype != TEXT:
        return None
    cells = pa.array(column.array)
    blank = pc.equal(cells, _BLANK)
    try:
        values = pc.if_else(blank, _NULL, cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    if not np.isfinite(values).any() or np.isinf(values).any():
        return None
    pointed = np.asarray(pc.match_substring(cells, POINT).fill_null(False))
    padded = not pointed.all() and pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py()
    return PlainNumbers(values, POINT if pointed.any() else None, padded)


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(MISSING)


def looks_numeric(cells: pd.Series) -> pd.Series:
    return _with_plain_minus(cells).str.fullmatch(_ANY_NUMBER)


def read_numbers(
    table: Table, name: str, remedy: str, written: NumberFormat = None
) -> NDArray[np.float64]:
    """Return a column's values, NaN where missing. A cell that is no number is an error.

    ``written`` is the format that the column had elsewhere, which settles cells like ``30.000``.
    """
    plain = plain_numbers(table, name)
    if plain and written != COMMA:
        return plain.values.copy()
    column = table.frame[name]
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _parsed(table, name, remedy, written)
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


def read_times(table: Table, name: str) -> NDArray[np.float64]:
    """Return the numbers or dates of ``--split-by``. Dates are seconds since 1970."""
    remedy = "--split-by takes numbers or year-month-day dates."
    if not table.text(name).str.fullmatch(ISO_DATE).any():
        return read_numbers(table, name, remedy)
    return (read_days(table, name, remedy) * _SECONDS_A_DAY).round(3)


def number_format(table: Table, name: str) -> NumberFormat:
    """Return the decimal mark that a column of text uses, or that its thousands marks imply."""
    if plain := plain_numbers(table, name):
        return plain.written
    if pd.api.types.is_numeric_dtype(table.frame[name]):
        return None
    cells = table.text(name)
    with contextlib.suppress(pa.ArrowInvalid):
        _floats(cells)
        return POINT if cells.str.contains(POINT, regex=False).any() else None
    cells = _with_plain_minus(cells)
    cells = cells[looks_numeric(cells) & cells.str.contains("[.,]")]
    fitting = _fitting_formats(cells)
    return fitting[0] if len(cells) and len(fitting) == 1 else None


def _fitting_formats(cells: pd.Series) -> list[str]:
    if cells.str.fullmatch(_PLAIN).all():
        return [POINT]
    patterns = {POINT: _COMMA_GROUPS, COMMA: _COMMA_DECIMAL}
    return [mark for mark, pattern in patterns.items() if cells.str.fullmatch(pattern).all()]


def _parsed(table: Table, name: str, remedy: str, written: NumberFormat) -> Any:
    cells = table.text(name)
    if written != COMMA:
        with contextlib.suppress(pa.ArrowInvalid):
            return _floats(cells)
    # Arrow and pandas must be told the decimal and thousands marks. Only the cells can tell them.
    cells = _with_plain_minus(cells)
    missing = is_missing(cells)
    _refuse(table, name, ~(missing | looks_numeric(cells)), f"is not a number. {remedy}")
    cells = cells.mask(missing)
    fitting = _fitting_formats(cells)
    if written in fitting or (written == COMMA and cells.str.fullmatch(_COMMA_DECIMAL).all()):
        fitting = [str(written)]
    elif written:
        unclear = cells.str.fullmatch(_GROUPS_OR_DECIMALS).fillna(False)
        problem = f"may mark thousands or decimals. Write the decimal mark {written!r}, as before."
        _refuse(table, name, unclear, problem)
    if len(fitting) != 1:
        unclear = ~cells.str.fullmatch(PLAIN_NUMBER).fillna(True)
        problem = "may mark thousands or decimals. Write a decimal point and no thousands marks."
        _refuse(table, name, unclear, problem)
    if fitting == [COMMA]:
        cells = cells.str.replace(f"[.{_SPACES}]", "", regex=True).str.replace(",", ".")
    return _floats(cells.str.replace(",", "").str.lstrip("+"))


def _floats(cells: pd.Series) -> Any:
    return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _with_plain_minus(cells: pd.Series) -> pd.Series:
    return cells.str.replace("\u2212", "-")


def _refuse(table: Table, name: str, bad: pd.Series, problem: str) -> None:
    rows = bad.to_numpy(bool)
    if rows.any():
        cell = table.text(name).iloc[rows.argmax()]
        raise table.error(rows, f"{cell[:40]!r} in column {name!r} {problem}")
