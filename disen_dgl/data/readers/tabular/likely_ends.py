"""Judges from their values whether a table's first two columns can be the ends of its edges."""

import itertools

import pandas as pd

from disen_dgl.data.options import flag_with
from disen_dgl.data.prepare.ids import are_among
from disen_dgl.data.readers.tabular.matrix_table import is_count
from disen_dgl.data.tables.numbers import looks_numeric
from disen_dgl.data.tables.table import Table, listed, name_key
from disen_dgl.errors import InputError

ROWS_TO_JUDGE = 50_000
_FEW_ROWS = 10
_COLUMNS_TO_TRY = 6
_NO_ENDS = ("layer", "layerid", "relation", "edgeid", "time", "timestamp", "date")
_WEIGHT = r"1|[0-9]*\.[0-9]+"
_MEASURE = r"[-+]?[0-9]*[-.,:/][0-9].*"  # a fraction, a date or a time


def check_first_columns(table: Table, names: list[str]) -> None:
    """Ask for the ends if two of the ``names`` are likelier to be them than the first two."""
    usual, further = names[:2], [names[0], *names[2:_COLUMNS_TO_TRY]]
    for pair in [(names[1], names[2]), *itertools.combinations(further, 2)]:
        if name_key(names[0]) in _NO_ENDS or _are_likelier_ends(table, pair, usual):
            likely, first_two = (
                f"{flag_with('source', source)} {flag_with('target', target)}"
                for source, target in (pair, usual)
            )
            raise InputError(
                f"{table.origin}: the columns {listed(pair)} look more like the ends of edges than "
                f"the first two do. Say {likely}, or else {first_two}. Other columns can be named "
                "with --relation and --weight."
            )


def overlap(first: pd.Series, second: pd.Series) -> float:
    """Return the share of two columns' distinct values that both have."""
    ours, theirs = (pd.Index(cells[cells != ""].unique()) for cells in (first, second))
    shared = int(are_among(ours, theirs).sum())
    return shared / max(len(ours) + len(theirs) - shared, 1)


def are_alike(first: pd.Series, second: pd.Series) -> bool:
    """Return whether two columns have about as many values, and share a fair part of them."""
    fewer, more = sorted([first.nunique(), second.nunique()])
    fair = 0.2 if len(first) < ROWS_TO_JUDGE else 0.02  # a large graph's first rows share little
    return bool(4 * fewer >= more > 1 and overlap(first, second) >= fair)


def _are_likelier_ends(table: Table, pair: tuple[str, str], usual: list[str]) -> bool:
    """Return whether a pair of columns could be the ends, while the usual pair hardly can."""
    first, second = (table.text(name) for name in pair)
    source, target = (table.text(name) for name in usual)
    others = [table.text(name) for name in usual if name not in pair]
    usual_overlap = overlap(source, target)
    if len(others) == 2 or table.names.index(pair[1]) > table.names.index(usual[1]) + 1:
        # Further to the right, only a table of codes is suspect, such as OpenFlights' routes.
        codes = not (table.has_header or usual_overlap or looks_numeric(first).any())
        varied = first.nunique() >= max(each.nunique() for each in others)
        return codes and varied and overlap(first, second) > 0.5
    if not _look_like_ids(first, second):
        return False
    (other,), in_front = others, pair[0] == usual[1]
    counts_rows = in_front and len(other) > 1 and is_count(other.tolist())
    scarce = other.nunique() < pd.concat([first, second]).nunique() / (2 if len(other) > 5 else 1)
    if in_front and (counts_rows or scarce) and _are_digits(other) and not _are_digits(first):
        return True
    flaws, usual_flaws = _flaws(first, second), _flaws(source, target)
    if not are_alike(first, second):  # then only repeats that the other pair lacks can tell
        layers = 3 * other.nunique() <= min(first.nunique(), second.nunique())
        return in_front and layers and usual_flaws > flaws + 0.2
    if usual_overlap < 0.05:
        return flaws <= 0.1 or (overlap(first, second) > 0.5 and not (first == second).any())
    if flaws > max(usual_flaws, 0.1):
        return False
    if counts_rows and len(other) >= _FEW_ROWS:
        return usual_overlap < 0.8 or usual_flaws > flaws
    later = [table.text(name) for name in table.names[3:]]
    weights_follow = len(later) == 1 and later[0].str.fullmatch(_WEIGHT).all()
    return (counts_rows or scarce) and bool(usual_flaws > flaws or (scarce and weights_follow))


def _look_like_ids(first: pd.Series, second: pd.Series) -> bool:
    """Return whether two columns both hold words, or whole numbers of about one size."""
    if _are_digits(first) != _are_digits(second):
        return False
    if _are_digits(first):
        return bool(abs(first.str.len().max() - second.str.len().max()) <= 1)
    return not (first.str.fullmatch(_MEASURE).any() or second.str.fullmatch(_MEASURE).any())


def _are_digits(cells: pd.Series) -> bool:
    return bool(cells.str.isdigit().mean() > 0.9)


def _flaws(sources: pd.Series, targets: pd.Series) -> float:
    """Return the share of rows that would be self-loops or repeats, as few real edges are."""
    return float(((sources == targets) | (sources + "\t" + targets).duplicated()).mean())
