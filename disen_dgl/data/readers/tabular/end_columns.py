"""Finds the two columns that hold the ends of a table's edges, or asks which they are."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from disen_dgl.data.options import EDGES, Options, flag_with
from disen_dgl.data.prepare.ids import are_among, factorize, numbered
from disen_dgl.data.readers import column_names
from disen_dgl.data.readers.edge_attributes import are_unix_times
from disen_dgl.data.readers.tabular import bipartite
from disen_dgl.data.tables.numbers import ANY_DATE, is_missing, looks_numeric
from disen_dgl.data.tables.table import ROW_NAMES, TEXT, Table, listed, plain_name
from disen_dgl.errors import InputError

Pair: TypeAlias = tuple[str, str]

_ROWS_TO_JUDGE = 100_000  # of a longer table, evenly spread
_COLUMNS_TO_JUDGE = 20
_MOST_ANSWERS, _FEW_IDS = 6, 10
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
        few = self.common < _FEW_IDS  # which columns of small numbers may share by chance
        if few and self.flaws:
            return False
        cleaner = other.flaws >= max(2 * self.flaws, 1) and self.share > other.share
        if cleaner and (self.share > 1 / 2 or (other.share and not self.flaws)):
            return True
        return self.share >= max(3 * other.share, 1 / 3) and (foreign or not few)


def end_columns(table: Table, options: Options) -> Pair:
    """Return the source and target columns, or ask."""
    found = readings(table, options)
    if len(found) > 1:
        raise question(table, options, "which columns are the ends of the edges?", pairs=found)
    return found[0]


def readings(table: Table, options: Options) -> list[Pair]:
    """Return each pair of columns that may be the ends, the likeliest first."""
    asked = [name and table.column(name, f"--{end}") for end, name in _asked_ends(options)]
    named, columns = named_ends(table, options), possible_ends(table, options)
    free = (name for name in dict.fromkeys([*named, *columns]) if name not in asked)
    source, target = (name or next(free, "") for name in asked)
    if not (source and target) or source == target:
        raise InputError(
            f"{table.origin} needs a source and a target column, and has {listed(table.names)}."
        )
    known = [table.find([options.remembered.get(end)]) for end, _ in _asked_ends(options)]
    settled = any(asked) or named == known or options.layout == EDGES
    if settled or len(columns) < 3 or not len(table.frame):
        return [(source, target)]
    cells = _Cells(table, columns)
    if not named and {"u", "v"} <= set(columns) and cells.sort("u") != _MEASURES:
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
    answers, sample = [flag_with("layout", each) for each in layouts], _sample(table)
    for pair in itertools.islice(pairs, _MOST_ANSWERS):
        flags = f"{flag_with('source', pair[0])} {flag_with('target', pair[1])}"
        codes, ids = numbered(pd.Index([], TEXT), list(map(sample.text, pair)))
        if bipartite.are_two_kinds(table, pair, options, ids, codes.reshape(2, -1)) is None:
            answers += [f"{flags} --no-bipartite", f"{flags} --bipartite"]
        else:
            answers.append(flags)
    shown = table.without({name for each in options.all_ignored if (name := table.find([each]))})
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


def _asked_ends(options: Options) -> list[tuple[str, str | None]]:
    return [("source", options.source), ("target", options.target)]


def _sample(table: Table) -> Table:
    return table.rows(slice(None, None, len(table.frame) // _ROWS_TO_JUDGE + 1))


class _Cells:
    """Judges pairs of a table's columns by their names and cells."""

    def __init__(self, table: Table, columns: list[str]) -> None:
        self.table, self.sample, self.first_two = table, _sample(table), (columns[0], columns[1])
        self.columns = columns[:_COLUMNS_TO_JUDGE]
        self.candidates = [name for name in self.columns if column_names.may_be_end(name, columns)]
        self._sorts: dict[str, str] = {}
        self._distinct: dict[str, pd.Index] = {}
        self._fits: dict[Pair, _Fit] = {}

    def beside_named(self, named: Pair) -> list[Pair]:
        """Take usual names at their word, unless the cells speak for two other columns."""
        keys = list(map(plain_name, named))
        others = [name for name in self.candidates if name not in named]
        others = [name for name in others if not column_names.describes(name, named)]
        if keys == ["from", "to"]:
            others = [name for name in others if plain_name(name) not in ("start", "end")]
        rivals = [pair for pair in self._pairs(others) if self._are_alike(pair)]
        vague = keys in (["from", "to"], ["start", "end"])  # these may be times as well
        if vague and self.sample.text(named[0]).str.fullmatch(ANY_DATE).any():
            return [*self._sorted(self._pairs(others) or [self.first_two]), named]
        if not rivals or (vague and self._is_span(named)):
            return [*self._sorted(rivals), named]
        vague |= keys == ["u", "v"]
        if set(self.candidates[:2]) == set(named) or (self.fit(named).share and not vague):
            return [named]
        return [*self._sorted(pair for pair in rivals if self.fit(pair).share), named]

    def without_names(self) -> list[Pair]:
        """Take the first two columns that may be ends, if no other two are plausible."""
        if len(self.candidates) < 2:
            return list(itertools.combinations(self.columns, 2))
        first, later = (self.candidates[0], self.candidates[1]), self.candidates[2:]
        later = [name for name in later if not column_names.is_remark(name)]
        if not are_unix_times(self.sample.text(first[1])):  # or else ids may be as large
            later = [name for name in later if not are_unix_times(self.sample.text(name))]
        others = [pair for pair in self._pairs([*first, *later]) if pair != first]
        named = self.table.has_header and column_names.are_named_as_ends(*first)
        if named and _MEASURES not in map(self.sort, first):
            others = [] if column_names.are_one_kind(*first) else others
            return [first, *self._sorted(p for p in others if column_names.are_named_as_ends(*p))]
        rivals = self._sorted(pair for pair in others if self._rivals(pair, first))
        if first != self.first_two and not self.fit(first).share:
            return list(dict.fromkeys([first, *rivals, self.first_two]))
        return [*rivals[:1], first, *rivals[1:]]

    def _rivals(self, pair: Pair, first: Pair) -> bool:
        """Return whether a pair is plausible beside the first two columns."""
        ours, theirs = self.fit(first), self.fit(pair)
        if len(self.sample.frame) in (ours.loops, theirs.loops):
            return theirs.loops < ours.loops
        if _MEASURES in map(self.sort, first):
            return self._are_alike(pair) or not self._are_alike(first)
        if not ours.share:
            return self._are_alike(pair) or theirs.flaws == 0 < ours.flaws
        if self.sort(first[0]) == _WORDS:  # names are not shared by chance, as numbers are
            return self.sort(pair[0]) == _WORDS and 3 * theirs.share > ours.share
        nodes, values = pd.concat(map(self.sample.text, first)), self.sample.text(pair[1]).unique()
        foreign = bool(are_among(values, nodes).mean() < 1 / 2)  # as weights such as 5 and 7 are
        return self._are_alike(pair) and not ours.rules_out(theirs, foreign)

    def _pairs(self, names: list[str]) -> list[Pair]:
        usable = [
            n for n in names if self.sort(n) != _MEASURES and self.sample.text(n).ne("").all()
        ]
        return list(itertools.combinations(usable, 2))

    def _sorted(self, pairs: Iterable[Pair]) -> list[Pair]:
        def doubt(pair: Pair) -> float:
            return self.fit(pair).flaws / len(self.sample.frame) - self.fit(pair).share

        return sorted(pairs, key=doubt)

    def _are_alike(self, pair: Pair) -> bool:
        return self.sort(pair[0]) == self.sort(pair[1]) or self.fit(pair).share > 0

    def _is_span(self, pair: Pair) -> bool:
        start, end = (pd.to_numeric(self.sample.text(name), errors="coerce") for name in pair)
        return bool((start <= end).any() and not (start > end).any())

    def sort(self, name: str) -> str:
        if name not in self._sorts:
            cells = self.sample.text(name).iloc[:1000]
            cells = cells[~is_missing(cells)]
            measures = (looks_numeric(cells) | cells.str.fullmatch(ANY_DATE)).all()
            whole = cells.str.fullmatch(r"\d+(?:\.0+)?|\d\.\d+e\+\d+").all()
            self._sorts[name] = _WHOLE if whole else _MEASURES if measures else _WORDS
        return self._sorts[name]

    def _values(self, name: str) -> pd.Index:
        """Return a column's distinct values: of numbers all, since a sample would share few."""
        if name not in self._distinct:
            rows = self.table if self.sort(name) == _WHOLE else self.sample
            self._distinct[name] = factorize(rows.text(name))[1]
        return self._distinct[name]

    def fit(self, pair: Pair) -> _Fit:
        if pair not in self._fits:
            ours, theirs = sorted(map(self._values, pair), key=len)
            common = int(are_among(theirs, ours).sum())
            codes, ids = numbered(pd.Index([], TEXT), list(map(self.sample.text, pair)))
            sources, targets = codes.astype(np.int64).reshape(2, -1)
            links = sources != targets
            flaws = len(links) - len(pd.unique((sources * len(ids) + targets)[links]))
            share = common / (len(ours) + len(theirs) - common)
            self._fits[pair] = _Fit(common, share, int(np.sum(~links)), flaws)
        return self._fits[pair]
