"""Keeps text that a spreadsheet would run as a formula as text, reversibly."""

import pandas as pd

from disen_dgl.data.tables.numbers import PLAIN_NUMBER

# Apostrophes count too, so that a cell that already begins with one gets another.
_FORMULA = r"'*[\s]*[=+\-@]|'*[\t\r]"


def guarded(cells: pd.Series) -> pd.Series:
    return cells.mask(_needs_guard(cells), "'" + cells)


def unguarded(cells: pd.Series) -> pd.Series:
    rest = cells.str[1:]
    return cells.mask(cells.str.startswith("'") & _needs_guard(rest), rest)


def _needs_guard(cells: pd.Series) -> pd.Series:
    # pandas matches cell by cell, so each test takes only the cells that passed the one before.
    found = ~cells.str[:1].str.isalnum()
    found[found] = cells[found].str.match(f"(?:{_FORMULA})")
    found[found] = ~cells[found].str.fullmatch(PLAIN_NUMBER)
    return found
