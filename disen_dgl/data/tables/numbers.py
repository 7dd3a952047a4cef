"""Parses numbers, dates and categories as people and spreadsheets write them."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from disen_dgl.data.options import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from disen_dgl.data.tables.table import TEXT, Table
from disen_dgl.errors import InputError

PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "\\n")
YES, NO = ("1", "1.0", "true", "yes", "t", "y"), ("0", "0.0", "false", "no", "f", "n")
TIME_NAME = re.compile(
    r".*(?:time|timestamp|(?<!candi)date|year|since|createdat)|ts?|when|created|day"
)
TOTAL = re.compile(r"(?i)(?:(?:grand|sub) ?)?(?:totale?s?|sum|summe|gesamt|count)(?: \w+)?:?")
SHORT_COLUMN = 10_000  # rows

_SPACES = " \u00a0\u202f'\u2019"
_UNIT = "[$€£¥₹%]"
_NUMBERS = {
    POINT: rf"(?:{PLAIN_NUMBER}|[+-]?(?:[1-9][0-9]{{0,2}}(?:[,{_SPACES}][0-9]{{3}})+(?:\.[0-9]+)?"
    "|(?i:inf|infinity)))",
    COMMA: rf"[+-]?(?:[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+|[0-9]+)(?:,[0-9]+)?"
    "(?:[eE][+-]?[0-9]+)?",
}
_ANY_NUMBER = f"(?:{'|'.join(_NUMBERS.values())})"
_GROUPS_OR_DECIMALS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_DECIMALS = r"\.(?:\d?\d|\d{4,})$"

_CLOCK = r"(?:(?:T|,? )\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?))?)?"
ISO_DATE = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_CLOCK}"
_DAY_AND_MONTH = r"^(\d\d?)[./-](\d\d?)[./-]"
_OTHER_DATES = (
    r"\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|(?:19|20)\d\d-\d\d"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)
ANY_DATE = f"(?:{ISO_DATE}|(?:{_OTHER_DATES}){_CLOCK})"
_SECONDS_A_DAY = 86_400
_BLANK, _NULL = (pa.scalar(each, pa.large_string()) for each in ("", None))

#: A column's decimal mark, or whether its days or its months come first, if its cells show that.
NumberFormat: TypeAlias = str | None


class PlainNumbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where a cell is blank
    written: NumberFormat
    padded: bool  # whether a cell is like 007
    unclear: bool  # whether its points may all mark thousands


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
    try:
        values = _floats(pc.if_else(pc.equal(cells, _BLANK), _NULL, cells))
    except pa.ArrowInvalid:
        return None
    if not np.isfinite(values).any() or np.isinf(values).any():
        return None
    pointed = np.asarray(pc.match_substring(cells, POINT).fill_null(False))
    short = len(cells) <= SHORT_COLUMN and not pointed.all()
    padded = short and pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py()
    # Arithmetic settles most columns, and is far cheaper than compiling a pattern for each.
    unclear = bool(pointed.any()) and not (np.abs(values[pointed][:1000]) < 1).any()
    unclear = unclear and not pc.any(pc.match_substring_regex(cells[:1000], _DECIMALS)).as_py()
    return PlainNumbers(values, POINT if pointed.any() else None, padded, unclear)


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(MISSING)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(_ANY_NUMBER, cell))


def looks_numeric(cells: pd.Series) -> pd.Series:
    return _bare(cells).str.fullmatch(_ANY_NUMBER)


def units_of(cells: pd.Series) -> list[str]:
    """Return the currency and per cent signs that cells have."""
    return sorted(set(cells.str.replace(f"[^{_UNIT[1:]}", "", regex=True).unique()) - {""})


def read_numbers(
    table: Table, name: str, remedy: str, written: NumberFormat = None
) -> NDArray[np.float64]:
    """Return a column's values, NaN where missing. A cell that is no number is an error.

    ``written`` is the format that the column had elsewhere, which settles cells like ``30.000``.
    """
    return numbers_and_format(table, name, remedy, written)[0]


def number_format(table: Table, name: str) -> NumberFormat:
    """Return the format that a column of numbers or dates is read with, for a model to keep."""
    with contextlib.suppress(InputError):
        return numbers_and_format(table, name, "")[1]
    with contextlib.suppress(InputError):
        return _date_order(table, name, table.text(name), None)
    return None


def numbers_and_format(
    table: Table, name: str, remedy: str, written: NumberFormat = None
) -> tuple[NDArray[np.float64], NumberFormat]:
    column = table.frame[name]
    plain = plain_numbers(table, name) if len(column) <= SHORT_COLUMN else _plain_numbers(column)
    if plain and not (plain.unclear or (plain.written and written == COMMA)):
        return plain.values.copy(), plain.written
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        mark = None
    else:
        given = table.text(name)
        cells = _bare(given).mask(is_missing(given), "")
        units = units_of(given)
        _refuse(table, name, ~_fits(cells, _ANY_NUMBER), f"is not a number. {remedy}")
        if len(units) > 1 or units == ["%"]:
            other = cells.str.contains("[1-9]") & ~given.str.contains(units[0], regex=False)
            _refuse(table, name, other, f"lacks the {units[0]} that other cells have. {remedy}")
        usual = POINT if {"$", "£"} & set(units) else None
        mark = _decimal_mark(table, name, cells, written or usual)
        thousands = f"[{_SPACES}{POINT if mark == COMMA else COMMA}]|^\\+"
        cells = cells.str.replace(thousands, "", regex=True).str.replace(COMMA, POINT)
        values = _floats(pa.array(cells.mask(cells == "")))
    if np.isinf(values).any():
        raise table.error(np.isinf(values), f"column {name!r} has an infinite value. {remedy}")
    return np.asarray(values), mark


def _decimal_mark(table: Table, name: str, cells: pd.Series, written: NumberFormat) -> NumberFormat:
    """The cells decide, or else the user, the model, or the table's other columns."""
    if not cells.str.contains("[.,]").any():
        return None
    fitting = _fitting_marks(cells)
    unclear = cells.str.fullmatch(_GROUPS_OR_DECIMALS)
    if not fitting:
        problem = "has another decimal mark than other cells. Use one in all."
        raise _bad_cell(table, name, ~_fits(cells, _NUMBERS[POINT]), problem)
    chosen = _chosen(table, fitting, written)
    # A column that has changed its mark since training is not read on trust.
    if len(fitting) == 1 and not (written and unclear.any()):
        return fitting[0]
    if chosen and (not written or chosen in (written, *table.notation)):
        return chosen
    if not written:
        shown = _marks_shown(table)
        commas = cells.str.contains(COMMA).any()
        if len(shown) == 1 if commas else shown != {COMMA}:
            return min(shown) if commas else POINT
    flags = " or ".join(f"--decimal {mark}" for mark in fitting)
    raise _bad_cell(table, name, unclear, f"may mark thousands or decimals. Say {flags} to tell.")


def _fits(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.str.fullmatch(f"(?:{pattern})?")


def _fitting_marks(cells: pd.Series) -> list[str]:
    return [mark for mark, pattern in _NUMBERS.items() if _fits(cells, pattern).all()]


def _marks_shown(table: Table) -> set[str]:
    """Return the decimal marks of the columns that leave no doubt."""
    if "" not in table.parsed_columns:  # which no column is called
        first = table.rows(slice(1000))
        texts = (first.text(name) for name in table.names if table.frame[name].dtype.kind == "O")
        fitting = (_fitting_marks(_bare(cells[~is_missing(cells)])) for cells in texts)
        table.parsed_columns[""] = {marks[0] for marks in fitting if len(marks) == 1}
    return set(table.parsed_columns[""])


def _chosen(table: Table, fitting: list[str], written: NumberFormat) -> NumberFormat:
    choices = (*table.notation, written, *table.usual_notation)
    return next((each for each in choices if each in fitting), None)


def read_days(
    table: Table, name: str, remedy: str, written: NumberFormat = None
) -> NDArray[np.float64]:
    """Return a column of dates as days since 1970."""
    cells = table.text(name)
    dates = cells.where(cells.str.fullmatch(ANY_DATE))
    if order := _date_order(table, name, dates, written):
        month_first = r"\2/\1/" if order == DAY_FIRST else r"\1/\2/"
        dates = dates.str.replace(_DAY_AND_MONTH, month_first, regex=True)
    times = pd.to_datetime(dates, format="mixed", utc=True, errors="coerce")
    _refuse(table, name, times.isna() & ~is_missing(cells), f"is no date. {remedy}")
    since_1970 = times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since_1970 / np.timedelta64(1, "D"))


def _date_order(table: Table, name: str, dates: pd.Series, written: NumberFormat) -> NumberFormat:
    """Return whether the day or the month comes first, unless the year does."""
    ordered = dates.str.match(_DAY_AND_MONTH.replace("(", "(?:")).fillna(False)
    if not ordered.any():
        return None
    fields = dates[ordered].str[:6].drop_duplicates().str.extract(_DAY_AND_MONTH)
    first, second = fields.to_numpy(int).T
    months = {DAY_FIRST: second, MONTH_FIRST: first}
    fitting = [order for order, own in months.items() if own.max() <= 12]
    if not fitting:
        raise _bad_cell(table, name, ordered, "is among dates of both orders, day and month first.")
    if chosen := _chosen(table, fitting, written):
        return chosen
    if len(fitting) == 1 or (first == second).all():
        return fitting[0]
    problem = "may have the day or the month first. Say --day-first or --no-day-first."
    raise _bad_cell(table, name, ordered, problem)


def read_times(table: Table, name: str) -> NDArray[np.float64]:
    """Return the numbers or dates of ``--split-by``. Dates are seconds since 1970."""
    remedy = "--split-by takes numbers or dates."
    if not table.text(name).str.fullmatch(ANY_DATE).any():
        return read_numbers(table, name, remedy)
    return (read_days(table, name, remedy) * _SECONDS_A_DAY).round(3)


def _floats(cells: Any) -> Any:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _bare(cells: pd.Series) -> pd.Series:
    """Return numbers with a plain minus, and without a currency or per cent sign."""
    unit = f"^([+-]?){_UNIT}[{_SPACES}]?|[{_SPACES}]?{_UNIT}$"
    return cells.str.replace("\u2212", "-").str.replace(unit, r"\1", regex=True)


def _refuse(table: Table, name: str, bad: pd.Series, problem: str) -> None:
    if bad.any():
        raise _bad_cell(table, name, bad, problem)


def _bad_cell(table: Table, name: str, bad: pd.Series, problem: str) -> InputError:
    rows = bad.to_numpy(bool)
    cell = table.text(name).iloc[rows.argmax()]
    return table.error(rows, f"{cell[:40]!r} in column {name!r} {problem}")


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
