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

from disen_dgl.errors import InputError
from disen_dgl.io.files import Source

HeaderTest: TypeAlias = Callable[[list[str]], bool]

WHITESPACE = " "
MARKS = ("#", "%")
_SEPARATORS = ("\t", ";", "|", ",")  # earlier ones win ties
_COMMENT = re.compile(r"[#%](\s|[#%]|$)")  # unlike a hashtag
_SAMPLE_ROWS = 200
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


def lines(source: Source) -> Iterator[str]:
    """Return the file's lines, whichever way they end."""
    return io.TextIOWrapper(source.stream(), "utf-8-sig", newline=None)


def rows(source: Source, separator: str, first_line: int = 1, strict: bool = True) -> Iterator[Row]:
    """Yield the rows from a line on, without empty ones and comments."""
    start: int | None = None  # the line of the row that the parser is reading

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


def sniff(source: Source, is_header: HeaderTest) -> Dialect:
    # csv.Sniffer is misled by titles, comments and decimal commas, and splits ids at letters.
    samples = {separator: _sample(source, separator) for separator in (*_SEPARATORS, WHITESPACE)}
    if not samples[","]:
        raise InputError(f"{source.name} is empty: it has no rows.")
    separator = _choose_separator(samples, is_header)
    sample, width = samples[separator], _usual_width(samples[separator])[1]

    header = _header_row(sample, is_header, width if separator == WHITESPACE else None)
    if header:
        names = [header.cells[0].lstrip("#%").strip() or header.cells[0], *header.cells[1:]]
        return Dialect(separator, len(names), names, header.line + 1)
    # A spreadsheet pads a title with empty cells.
    full = (row for row in sample if len(row.cells) == width and sum(map(bool, row.cells)) > 1)
    first = next(full, sample[0]).line
    return Dialect(
        separator, width, _commented_header(source, separator, first, width, is_header), first
    )


def _sample(source: Source, separator: str) -> list[Row]:
    sample = []
    with contextlib.suppress(InputError):  # the wrong separator can leave a quotation open
        for row in itertools.islice(rows(source, separator, strict=False), _SAMPLE_ROWS):
            sample.append(row)  # one by one, so that those before an error count
    return sample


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
    """Return a header that is in a comment just above the rows, as SNAP and NumPy write it."""
    above = "".join(itertools.islice(lines(source), max(first_line - 2, 0), first_line - 1))
    cells = above.lstrip("#% ").split(None if separator == WHITESPACE else separator)
    cells = [cell.strip() for cell in cells]
    return cells if above.startswith(MARKS) and len(cells) == width and is_header(cells) else None
