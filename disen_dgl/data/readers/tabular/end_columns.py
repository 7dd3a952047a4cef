"""Finds the two columns that hold the ends of a table's edges, or asks which they are.

The first rule that applies decides, unless two other columns would do nearly as well by it:

1. Those of ``--source`` and ``--target``, or of a model's training; or the only two.
2. Those with usual names, unless these could be times, or share no ids while earlier ones do.
3. The first two, if they are named as a pair, as ``payer,payee`` and ``user,item`` are.
4. The first two, if they share ids.
5. The first two, if they share none.

The last three pass over the names of weights, amounts, times, layers and row numbers. Later columns
of fractions, dates, Unix times or blanks are never ends.
"""

import itertools
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from disen_dgl.data.options import EDGES, Options, flag_with
from disen_dgl.data.prepare.ids import are_among, factorize, numbered
from disen_dgl.data.readers import column_names
from disen_dgl.data.readers.edge_attributes import are_unix_times, counts_rows
from disen_dgl.data.readers.tabular import bipartite
from disen_dgl.data.tables.numbers import ANY_DATE, is_missing, looks_numeric
from disen_dgl.data.tables.table import ROW_NAMES, TEXT, Table, listed, plain_name
from disen_dgl.errors import InputError

Pair: TypeAlias = tuple[str, str]

_ROWS_TO_JUDGE = 100_000  # of a longer table, evenly spread
_COLUMNS_TO_JUDGE = 20
_MOST_ANSWERS, _FEW_IDS = 6, 10
_MAY_BE_TIMES = (("from", "to"), ("start", "end"))
_VAGUE = (*_MAY_BE_TIMES, ("u", "v"))
_WORDS, _WHOLE, _MEASURES = "words", "whole numbers", "fractions or dates"


class _Fit(NamedTuple):
    """How well two columns would do as the ends of edges."""

    common: int  # distinct values that both have
    share: float  # that these are of all their values
    loops: int
    flaws: int  # rows that would be self-loops or repeats

    def rules_out(self, other: "_Fit", foreign: bool) -> bool:
        """Return whether these two are plainly better ends than the other two."""
        near = self.share > other.share or (not self.flaws and 2 * self.share >= other.share)
        if near and other.loops and not self.loops and other.flaws >= self.flaws:
            return True
        if self.flaws and self.common < _FEW_IDS:  # which small numbers may share by chance
            return False
        cleaner = other.flaws >= max(2 * self.flaws, 1) and self.share > other.share
        if cleaner and (self.share > 1 / 2 or (other.share and not self.flaws)):
            return True
        return self.share >= max(3 * other.share, 1 / 3) and foreign


def end_columns(table: Table, options: Options) -> Pair:
    """Return the source and target columns, or ask."""
    found = readings(table, options)
    if len(found) > 1:
        raise question(table, options, "which columns are the ends of the edges?", pairs=found)
    return found[0]


def readings(table: Table, options: Options) -> list[Pair]:
    """Return each pair of columns that may be the ends, the likeliest first."""
    asked = [getattr(options, end) and table.chosen(options, end) for end in ("source", "target")]
    named = named_ends(table, options)
    columns = possible_ends(table, options)
    free = (name for name in dict.fromkeys([*named, *columns]) if name not in asked)
    source, target = (name or next(free, "") for name in asked)
    if not (source and target) or source == target:
        raise InputError(
            f"{table.origin} needs a source and a target column, and has {listed(table.names)}."
        )
    known = [table.find([end]) for end in (options.resolved.source, options.resolved.target)]
    settled = any(asked) or named == known or options.layout == EDGES
    if settled or len(columns) < 3 or not len(table.frame):
        return [(source, target)]
    cells = _Cells(table, columns)
    if not named and {"u", "v"} <= set(columns) and cells.content("u") != _MEASURES:
        named = ["u", "v"]  # which alone would not make a row a header
    return cells.beside_named((named[0], named[1])) if named else cells.without_names()


def question(
    table: Table,
    options: Options,
    what: str,
    layouts: Iterable[str] = (),
    pairs: Iterable[Pair] = (),
) -> InputError:
    """Return an error that shows the first rows, and the flags for each way to read them."""
    answers = [flag_with("layout", each) for each in layouts]
    sample = _sample(table)
    for pair in itertools.islice(pairs, _MOST_ANSWERS):
        flags = f"{flag_with('source', pair[0])} {flag_with('target', pair[1])}"
        codes, ids = numbered(pd.Index([], TEXT), list(map(sample.text, pair)))
        if bipartite.are_two_kinds(table, pair, options, ids, codes.reshape(2, -1)) is None:
            answers += [f"{flags} --no-bipartite", f"{flags} --bipartite"]
        else:
            answers.append(flags)
    shown = table.without(table.find_all(options.resolved.ignore))
    return InputError(
        f"{table.origin}: {what} {shown.beginning()} Say {', or else '.join(answers)}"
    )


def named_ends(table: Table, options: Options) -> list[str]:
    """Return the two columns that have a model's names for the ends or usual ones, if any."""
    for pair in column_names.end_pairs(options, table.has_header):
        if (source := table.find(pair[:1])) and (target := table.find(pair[1:])):
            return [source, target]
    return []


def possible_ends(table: Table, options: Options) -> list[str]:
    """Return the columns that hold neither weights nor the row names of pandas and R."""
    weight = table.find([options.weight, *column_names.WEIGHT_NAMES])
    return [name for name in table.names if name not in (*ROW_NAMES, weight)]


def _sample(table: Table) -> Table:
    return table.rows(slice(None, None, len(table.frame) // _ROWS_TO_JUDGE + 1))


class _Cells:
    """Judges pairs of a table's columns by their names and cells."""

    def __init__(self, table: Table, columns: list[str]) -> None:
        self.table, self.sample, self.columns = table, _sample(table), columns[:_COLUMNS_TO_JUDGE]
        self.candidates = [name for name in self.columns if column_names.may_be_end(name, columns)]
        self.content, self.values, self.fit = (
            cache(self._content),
            cache(self._values),
            cache(self._fit),
        )

    def beside_named(self, named: Pair) -> list[Pair]:
        """Take usual names at their word, unless the cells speak for two other columns."""
        keys = tuple(map(plain_name, named))
        leading = set(self.candidates[:2]) == set(named)
        others = [
            name
            for name in self.candidates
            if not (name in named or column_names.describes(name, named))
            and not (keys == _MAY_BE_TIMES[0] and plain_name(name) in _MAY_BE_TIMES[1])
        ]
        rivals = [pair for pair in self._pairs(others) if self._are_alike(pair)]
        start, end = map(self.sample.text, named)
        if keys in _MAY_BE_TIMES and start.str.fullmatch(ANY_DATE).any():
            rivals = self._pairs(others) or [(self.columns[0], self.columns[1])]
        elif keys in _MAY_BE_TIMES and rivals and _is_span(start, end):
            loops = self.fit(named).loops
            rivals = [pair for pair in rivals if not (leading and self.fit(pair).loops > loops)]
        elif leading or (rivals and keys not in _VAGUE and self.fit(named).common):
            rivals = []
        else:
            rivals = [pair for pair in rivals if self.fit(pair).common]
        return list(dict.fromkeys([*self._sorted(rivals), named]))

    def without_names(self) -> list[Pair]:
        """Take the first two columns that may be ends, if no other two are plausible."""
        if len(self.candidates) < 2:
            return list(itertools.combinations(self.columns, 2))
        first, first_two = (
            (self.candidates[0], self.candidates[1]),
            (self.columns[0], self.columns[1]),
        )
        later = [name for name in self.candidates[2:] if not column_names.is_remark(name)]
        if not are_unix_times(self.sample.text(first[1])):  # or else ids may be as large
            later = [name for name in later if not are_unix_times(self.sample.text(name))]
        others = [pair for pair in self._pairs([*first, *later]) if pair != first]
        named = column_names.has_own_names(self.table) and column_names.end_likeness(*first)
        if named and _MEASURES not in map(self.content, first):
            others = [pair for pair in others if column_names.end_likeness(*pair) >= named]
            scores = (
                (_WORDS, _WHOLE) if named == column_names.TWINS else ()
            )  # as of a home and an away team
            others = [p for p in others if (self.content(first[0]), self.content(p[0])) != scores]
            return [first, *self._sorted(others)]
        rivals = self._sorted(pair for pair in others if self._rivals(pair, first))
        if first != first_two and not self.fit(first).common:
            return list(dict.fromkeys([first, *rivals, first_two]))
        return [*rivals[:1], first, *rivals[1:]]

    def _rivals(self, pair: Pair, first: Pair) -> bool:
        """Return whether a pair is plausible beside the first two columns."""
        ours = self.fit(first)
        theirs = self.fit(pair)
        alike = self._are_alike(pair)
        if len(self.sample.frame) in (ours.loops, theirs.loops):
            return theirs.loops < ours.loops
        if _MEASURES in map(self.content, first):
            return alike or not self._are_alike(first)
        if not ours.common:
            return alike or theirs.flaws == 0 < ours.flaws
        if self.content(first[0]) == _WORDS:  # names are not shared by chance, as numbers are
            return self.content(pair[0]) == _WORDS and 3 * theirs.share > ours.share
        numbered_rows = counts_rows(self.table.rows(slice(_FEW_IDS)).text(first[0]))
        varied = min(len(self.values(name)) for name in pair) >= _FEW_IDS
        named = column_names.has_own_names(self.table) and column_names.end_likeness(*pair)
        if alike and (named or (numbered_rows and varied and first[0] not in pair)):
            return True
        # Among a few small ids, weights such as 5 and 7 stand out.
        known = (are_among(self.values(pair[1]), self.values(name)) for name in first)
        foreign = ours.common >= _FEW_IDS or np.logical_or(*known).mean() < 1 / 2
        return alike and not ours.rules_out(theirs, bool(foreign))

    def _pairs(self, names: list[str]) -> list[Pair]:
        full = (name for name in names if self.sample.text(name).ne("").all())
        return list(itertools.combinations((n for n in full if self.content(n) != _MEASURES), 2))

    def _sorted(self, pairs: Iterable[Pair]) -> list[Pair]:
        rows = len(self.sample.frame)
        return sorted(pairs, key=lambda pair: self.fit(pair).flaws / rows - self.fit(pair).share)

    def _are_alike(self, pair: Pair) -> bool:
        return self.content(pair[0]) == self.content(pair[1]) or self.fit(pair).common > 0

    def _content(self, name: str) -> str:
        """Return whether a column holds words, whole numbers or measures."""
        cells = self.sample.text(name).iloc[:1000]
        cells = cells[~is_missing(cells)]
        if cells.str.fullmatch(r"\d+(?:\.0+)?|\d\.\d+e\+\d+").all():
            return _WHOLE
        return _MEASURES if (looks_numeric(cells) | cells.str.fullmatch(ANY_DATE)).all() else _WORDS

    def _values(self, name: str) -> pd.Index:
        """Return a column's distinct values: of many numbers all, since samples would share few."""
        found = factorize(self.sample.text(name))[1]
        many = self.content(name) == _WHOLE and len(found) > _ROWS_TO_JUDGE / 100
        return factorize(self.table.text(name))[1] if many else found

    def _fit(self, pair: Pair) -> _Fit:
        ours, theirs = sorted(map(self.values, pair), key=len)
        common = int(are_among(theirs, ours).sum())
        sources, targets = map(self.sample.text, pair)
        loops = sources == targets
        flaws = len(loops) - (sources + "\t" + targets)[~loops].nunique()
        return _Fit(common, common / (len(ours) + len(theirs) - common), int(loops.sum()), flaws)


def _is_span(start: pd.Series, end: pd.Series) -> bool:
    lengths = pd.to_numeric(end, errors="coerce") - pd.to_numeric(start, errors="coerce")
    return bool((lengths >= 0).any() and not (lengths < 0).any())
