"""Splits delimited text into rows, and works out its separator and where its table starts."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from disen_dgl.data import limits
from disen_dgl.data.tables.numbers import PLAIN_NUMBER
from disen_dgl.data.tables.table import name_key
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

HeaderTest: TypeAlias = Callable[[list[str]], bool]

WHITESPACE = " "
MARKS = ("#", "%")
_SEPARATORS = ("\t", ";", "|", ",")  # earlier ones win ties
_COMMENT = re.compile(r"[#%](\s|[#%]|$)")  # unlike a hashtag
# networkx starts an adjacency list with the command line, right behind the mark, and then the time.
_NETWORKX_HEADING = re.compile(rb"#.*\n# GMT ")
_NUMBER = re.compile(PLAIN_NUMBER)
_SAMPLE_ROWS, _SAMPLE_BYTES = 200, 1_000_000
_ROWS_ABOVE_HEADER = 20


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    header: list[str] | None  # if one was recognised
    first_line: int  # of the rows after it
    sample: list[Row]  # the first rows, with any title and header
    open_ended: bool = False  # whether a row may lack its last cell


def lines(source: Source) -> Iterator[str]:
    """Return the file's lines, whichever way they end."""
    return io.TextIOWrapper(source.stream(), "utf-8-sig", newline=None)


def rows(source: Source, separator: str, first_line: int = 1, strict: bool = True) -> Iterator[Row]:
    """Yield the rows from a line on, without empty ones and comments."""
    start: int | None = None  # the line of the row that the parser is reading
    if first_line == 1 and _NETWORKX_HEADING.match(source.data):
        first_line = 2

    def cleaned() -> Iterator[str]:
        nonlocal start
        numbered = enumerate(lines(source), source.first_line)
        for number, line in itertools.islice(numbered, first_line - source.first_line, None):
            if start is None and _COMMENT.match(line.lstrip(" ")):
                continue
            start = start or number
            if separator == WHITESPACE:
                line = line.replace("\t", " ").partition(" # ")[0].lstrip(" ")
            yield line.rstrip(" \n") + "\n"

    try:
        for cells in csv.reader(
            cleaned(), delimiter=separator, skipinitialspace=True, strict=strict
        ):
            row, start = Row(start or 0, [cell.strip() for cell in cells]), None
            if any(row.cells):
                yield row
    except csv.Error as error:
        raise InputError(
            f"{source.name}, line {start}: {error}. A cell with a quotation mark must be quoted, "
            "with that mark doubled."
        ) from error


def sniff(source: Source, is_header: HeaderTest, optional: str | None = None) -> Dialect:
    """Find a text's separator, and its header if ``is_header`` accepts one of the first rows.

    If the last column has the name or the number ``optional``, rows may end before it.
    """
    # csv.Sniffer is misled by titles, comments and decimal commas, and splits ids at letters.
    with parsing(source.name):
        samples = {mark: _sample(source, mark) for mark in (*_SEPARATORS, WHITESPACE)}
    if not samples[","]:
        raise InputError(f"{source.name} is empty: it has no rows.")
    separator = _choose_separator(samples, is_header)
    if len(_sample(source, separator, strict=True)) < len(samples[separator]):
        # Between quoted cells there may be spaces, and within them the commas.
        spaced = _sample(source, WHITESPACE, strict=True)
        whole = len(spaced) == len(samples[separator]) and _usual_width(spaced)[0] > 0.5
        separator = WHITESPACE if whole else separator
    sample = samples[separator]
    if _has_row_names(source, sample, separator, is_header):
        names = ["", *sample[0].cells]
        return Dialect(separator, len(names), names, sample[0].line + 1, sample)
    width = _usual_width(sample)[1]
    open_width = _open_width(sample, width, optional)
    width = open_width or width
    limits.check_limit(f"columns in {source.name}", width, limits.COLUMNS)
    header = _header_row(sample, is_header, width if separator == WHITESPACE else None)
    if header and not _stands_among_rows(header, sample):
        names = [header.cells[0].lstrip("#%").strip() or header.cells[0], *header.cells[1:]]
        limits.check_limit(f"columns in {source.name}", len(names), limits.COLUMNS)
        return Dialect(separator, len(names), names, header.line + 1, sample, bool(open_width))
    # A spreadsheet pads a title with empty cells.
    widths = (width, width - bool(open_width))
    full = (row for row in sample if len(row.cells) in widths and sum(map(bool, row.cells)) > 1)
    first = next(full, sample[0]).line
    commented = _commented_header(source, separator, first, width, is_header)
    return Dialect(separator, width, commented, first, sample, bool(open_width))


def _open_width(sample: list[Row], usual: int, optional: str | None) -> int | None:
    """Return the width of a table whose last column is ``optional``, or None if it is not."""
    if optional is None:
        return None
    if optional.isdecimal():
        return int(optional) if max(usual, 3) <= int(optional) <= usual + 1 else None
    top = (row.cells for row in sample[:_ROWS_ABOVE_HEADER] if len(row.cells) > 2)
    return next((len(cells) for cells in top if name_key(cells[-1]) == name_key(optional)), None)


def _has_row_names(
    source: Source, sample: list[Row], separator: str, is_header: HeaderTest
) -> bool:
    """Return whether the header lacks a cell above the row names, as R's ``write.table`` does."""
    (line, names), body = sample[0], [row.cells for row in sample[1:]]
    if not body or not all(names) or {len(cells) for cells in body} != {len(names) + 1}:
        return False
    first, second, third = ({"".join(cells[n : n + 1]) for cells in body} for n in range(3))
    if len(first) < len(body) or not any(cells[-1] for cells in body):
        return False
    texts = list(itertools.islice(lines(source), line - 1, sample[1].line))
    if (texts[0].startswith('"') and texts[-1].startswith('"')) or set(names) == first:
        return True
    # Without quotation marks, it may be an edge list whose header forgot its last column.
    loops = any(cells[0] == cells[1] for cells in body)
    shared = [len(a & b) / len(a | b) for a, b in ((first, second), (second, third))]
    if shared[0] > max(shared[1], 0.3) and not loops:
        return False
    plain = all(re.fullmatch(r"[^\W\d][\w.]*", name) for name in names)
    fresh = plain and not set(names) & (first | second) and len(names) > 1
    return is_header(names) or (fresh and separator != WHITESPACE)


def _stands_among_rows(header: Row, sample: list[Row]) -> bool:
    """Return whether a row that reads as a header, such as ``start,end``, is one of the data."""
    width = len(header.cells)
    full = [row for row in sample if len(row.cells) == width and all(row.cells[:2])]
    above = [row.cells for row in full if row.line < header.line]
    below = [row.cells for row in full if row.line > header.line and row.cells != header.cells]
    if not above:
        return False
    if any(all(map(_NUMBER.fullmatch, pair)) for pair in zip(header.cells, above[-1], strict=True)):
        return True
    for place, name in enumerate(header.cells):  # a word above a column of numbers is its name
        numbers = [bool(_NUMBER.fullmatch(cells[place])) for cells in (*above, *below)]
        if (
            below
            and all(numbers[len(above) :])
            and not all(numbers)
            and not _NUMBER.fullmatch(name)
        ):
            return False
    upper = [cell for cells in (*above, header.cells) for cell in cells[:2]]
    lower = {cell for cells in below for cell in cells[:2]}
    return not below or len(set(upper)) < len(upper) or not lower.isdisjoint(upper)


def _sample(source: Source, separator: str, strict: bool = False) -> list[Row]:
    sample = []
    with contextlib.suppress(InputError):  # the wrong separator can leave a quotation open
        for row in itertools.islice(rows(source, separator, strict=strict), _sample_size(source)):
            sample.append(row)  # one by one, so that those before an error count
    return sample


def _sample_size(source: Source) -> int:
    """Return how many rows to judge by. Of a table with thousands of columns, fewer will do."""
    start = source.data[:_SAMPLE_BYTES]
    wide = len(start) == _SAMPLE_BYTES and max(map(start.count, b"\r\n")) < _SAMPLE_ROWS
    return 2 * _ROWS_ABOVE_HEADER if wide else _SAMPLE_ROWS


def _choose_separator(samples: dict[str, list[Row]], is_header: HeaderTest) -> str:
    usual = {separator: _usual_width(sample) for separator, sample in samples.items()}

    def merit(separator: str) -> tuple[bool, float, bool, int]:
        headed = _header_row(samples[separator], is_header, None) is not None
        return headed, usual[separator][0], separator == "\t", usual[separator][1]

    best = max(_SEPARATORS, key=merit)
    (share, width), (spaced_share, spaced_width) = usual[best], usual[WHITESPACE]
    if merit(best)[0]:
        return best
    # KONECT mixes spaces and tabs, and a weight may have a decimal comma.
    numbered = all("".join(row.cells[:2]).isdigit() for row in samples[WHITESPACE])
    if numbered and spaced_share >= share and spaced_width > width:
        return WHITESPACE
    return WHITESPACE if share <= 0.5 and spaced_share > share else best


def _usual_width(sample: list[Row]) -> tuple[float, int]:
    """Return the share of rows with the commonest number of cells above one, and that number."""
    widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return count / max(len(sample), 1), width


def _header_row(sample: list[Row], is_header: HeaderTest, width: int | None) -> Row | None:
    for row in sample[:_ROWS_ABOVE_HEADER]:
        wide = sum(map(bool, row.cells)) > 1 and width in (None, len(row.cells))
        if wide and is_header(row.cells):
            return row
    return None


def _commented_header(
    source: Source, separator: str, first_line: int, width: int, is_header: HeaderTest
) -> list[str] | None:
    """Return a header that is in a comment above the rows, as SNAP and NumPy write it."""
    above = itertools.islice(
        lines(source), max(first_line - 1 - _ROWS_ABOVE_HEADER, 0), first_line - 1
    )
    for comment in reversed([line.lstrip("#% ") for line in above if line.startswith(MARKS)]):
        for text in (comment, comment.partition(": ")[2]):  # as in "# Columns: from to"
            for mark in dict.fromkeys(
                (None if separator == WHITESPACE else separator, ",", "\t", None)
            ):
                cells = [cell.strip() for cell in text.split(mark)]
                if len(cells) == width and is_header(cells):
                    return cells
    return None
