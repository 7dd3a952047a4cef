"""Reads CSV, TSV and whitespace text into a table of text cells. Arrow splits the even rows."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from disen_dgl.data import limits
from disen_dgl.data.tables.numbers import is_number
from disen_dgl.data.tables.table import TEXT, Table, name_key, positions
from disen_dgl.data.tables.writing import unguarded
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

HeaderTest: TypeAlias = Callable[[list[str]], bool]

WHITESPACE, NO_SEPARATOR = " ", "\x1f"
SHEET = ".sheet"  # the suffix of a workbook's sheet, whose cells are between tabs
_SEPARATORS = ("\t", ";", "|", ",")  # earlier ones win ties
_MARKS = ("#", "%")
_COMMENT = rb"^ *[#%](?=[\s#%]|$).*|\A#.*(?=\n# GMT )"  # no hashtag, but networkx's heading
_FIRST_LINES, _FIRST_BYTES = 200, 1_000_000
_ROWS_ABOVE_HEADER = 20
_NOT_TABLES = {
    **dict.fromkeys((".xlsb", ".numbers"), "save it as .xlsx or CSV"),
    **dict.fromkeys((".dot", ".gv", ".gdf", ".tgf", ".dl", ".json"), "export it as CSV or GraphML"),
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".bin"), "open it in Python and pass it to load"),
}
_IF_RAGGED = "If each row of edges lists a node and its neighbours, pass --layout adjacency-list."


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Text:
    """A file as Arrow takes it: no comments, no spaces around quoted cells, single separators."""

    origin: str
    data: bytes
    separator: str
    comments: dict[int, str]  # by line
    folded: list[int]  # for each line end within a cell, the number of its row

    @functools.cached_property
    def sample(self) -> list[Row]:
        return replace(self, data=_first_lines(self.data)).rows

    @functools.cached_property
    def width(self) -> int:
        """The commonest number of cells above one."""
        widths = Counter(len(row.cells) for row in self.sample)
        return max(widths, key=lambda each: (each > 1, widths[each], each))

    @functools.cached_property
    def rows(self) -> list[Row]:
        """The rows that are not empty, whatever their lengths."""
        single, others = self.split(1)
        return sorted([*(Row(line, [cell]) for line, cell in single["1"].items()), *others])

    def split(self, width: int) -> tuple[pd.DataFrame, list[Row]]:
        """Return the rows that have ``width`` cells, by line, and those that have not."""
        columns, uneven = self._columns(width)
        lines = pd.RangeIndex(1, len(columns[0]) + len(uneven) + 1)
        lines = lines.delete([row.number - 1 for row in uneven]) if uneven else lines
        lines = lines + np.searchsorted(self.folded, lines) if self.folded else lines
        cells = pa.table(columns, positions(width))
        frame = cells.to_pandas(types_mapper=lambda _: TEXT).set_axis(lines)
        if (blank := frame["1"] == "").any():
            empty = frame.index[blank][(frame[blank] == "").all(axis=1)]
            # Those at the top are cut off, which copies nothing.
            top = int(np.sum(empty == lines[: len(empty)]))
            frame = frame.iloc[top:].drop(empty[top:]) if len(empty) > top else frame.iloc[top:]
        return frame, self._uneven_rows(uneven)

    def _uneven_rows(self, uneven: list[Any]) -> list[Row]:
        widest = max((row.actual_columns for row in uneven), default=0)
        limits.check_limit(f"columns in {self.origin}", widest, limits.COLUMNS)
        numbers = np.array([row.number for row in uneven], int)
        lines = (numbers + np.searchsorted(self.folded, numbers)).tolist()
        rows = (Row(line, self._cells(row.text)) for line, row in zip(lines, uneven, strict=True))
        return [row for row in rows if any(row.cells)]

    def _cells(self, row: str) -> list[str]:
        if '"' not in row:
            return list(map(str.strip, row.split(self.separator)))
        mark = re.escape(self.separator)  # csv.reader would refuse a long cell
        cells = re.findall(f'{mark}(?:"([^"]*(?:""[^"]*)*)"|([^{mark}]*))', self.separator + row)
        return [
            (bare or quoted.replace('""', '"')).replace("\0", " ").strip() for quoted, bare in cells
        ]

    def _columns(self, width: int) -> tuple[list[pa.ChunkedArray], list[Any]]:
        """Return the columns of the rows that have ``width`` cells, and Arrow's other rows."""
        data = self.data
        names = positions(width)
        uneven: list[Any] = []

        def set_aside(row: Any) -> str:
            uneven.append(row)
            return "skip"

        def read(handler: Any, block_bytes: int) -> pa.Table:
            return pyarrow.csv.read_csv(
                pa.BufferReader(data or b"\n"),
                pyarrow.csv.ReadOptions(
                    use_threads=not handler, block_size=block_bytes, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=bool(self.folded),
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )

        with parsing(self.origin):
            try:  # each block gives each column a chunk, so a wide table needs large ones
                columns = read(None, max(2**20, 4000 * width)).columns
            except pa.ArrowInvalid:  # Arrow numbers uneven rows only without threads
                columns = read(set_aside, min(len(data) + 1, 2**28)).columns
        if b"\0" in data:
            columns = [pc.replace_substring(each, "\0", " ") for each in columns]
        spaces = b"\0 \t\v\f\x1c\x1d\x1e\x1f".replace(self.separator.encode(), b"")
        spaces += b'"' if self.separator == "\t" else b""
        padded = self.folded or not data.isascii() or any(space in data for space in spaces)
        return [pc.utf8_trim_whitespace(each) if padded else each for each in columns], uneven


def open_text(source: Source, separator: str | None = None) -> Text:
    """Return a file in UTF-8, ready to be split: at ``separator``, or else at its own."""
    if source.suffix in _NOT_TABLES:
        raise InputError(f"{source.name} is no table that we read: {_NOT_TABLES[source.suffix]}.")
    if b"\0" in source.data:
        raise InputError(
            f"{source.name} is not UTF-8 text: it has NUL bytes. If it is text, name its encoding, "
            "as in --encoding utf-16."
        )
    data = source.data if source.data.isascii() else source.text().encode()
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    separator = separator or ("\t" if source.suffix == SHEET else _separator(_first_lines(data)))
    return _tidied(source.name, data, separator)


def _tidied(origin: str, data: bytes, separator: str) -> Text:
    marks = re.escape(b" \t" if separator == WHITESPACE else separator.encode())
    spaces = b"" if separator == WHITESPACE else b" *"
    start, end = b"(?<![^%b\n])%b" % (marks, spaces), b"%b(?![^%b\n])" % (spaces, marks)
    comment = _COMMENT + b"|[ \t]# .*" if separator == WHITESPACE else _COMMENT
    pattern = b'(?m)(%b)|%b(?:("[^"]*(?:""[^"]*)*")%b|")' % (comment, start, end)
    comments = {}
    folded: list[int] = []
    line = 1
    counted = 0

    def tidy(found: re.Match[bytes]) -> bytes:
        nonlocal line, counted
        line += data.count(b"\n", counted, found.start())
        counted = found.start()
        if found[1]:
            comments[line] = found[1].strip().decode()
            return b""
        if not found[2]:  # Arrow would take the rest of the file for this cell
            raise InputError(
                f"{origin}, line {line}: a quoted cell does not end properly. A cell with a "
                "quotation mark must be quoted, with that mark doubled."
            )
        folded.extend([line - len(folded)] * found[2].count(b"\n"))
        return re.sub(b"[ \t]", b"\0", found[2]) if separator == WHITESPACE else found[2]

    last = max(map(data.rfind, (b'"', b"#", b"%")))
    data = _with_top_changed(data, last, lambda top: re.sub(pattern, tidy, top))
    if separator == WHITESPACE:
        data = data.replace(b"\t", b" ").strip(b" ")
        blank = np.frombuffer(data, np.uint8) <= ord(" ")
        last = np.flatnonzero(blank[1:] & blank[:-1]).max(initial=-1)
        data = _with_top_changed(data, last, _single_spaced)
    return Text(origin, data, separator, comments, folded)


def _with_top_changed(data: bytes, last: int, change: Callable[[bytes], bytes]) -> bytes:
    """Change the lines up to a last byte. Most large files are untidy only at the top."""
    stop = (data.find(b"\n", last + 1) + 1 or len(data)) if last >= 0 else 0
    top = change(data[:stop])
    return data if top == data[:stop] else b"".join([top, memoryview(data)[stop:]])


def _single_spaced(data: bytes) -> bytes:
    return re.sub(b"  +", b" ", data).replace(b"\n ", b"\n").replace(b" \n", b"\n")


def _first_lines(data: bytes) -> bytes:
    """Return enough lines to judge by, not counting comments, and without half a quoted cell."""
    rows = re.match(rb"(?:(?:[#%%].*\n|\n)*.*\n?){0,%d}" % _FIRST_LINES, data)
    head = data[: min(rows.end() if rows else 0, data.find(b"\n", _FIRST_BYTES) + 1 or len(data))]
    if len(head) < len(data) and head.count(b'"') % 2:
        return head[: head.rfind(b"\n", 0, head.rfind(b'"')) + 1] or head
    return head


def _separator(head: bytes) -> str:
    """Return the mark that gives the most rows one length. Spaces count only if no other does.

    The sniffers of csv, CleverCSV and DuckDB split vectors, or names with commas, in silence.
    """
    samples: dict[str, list[Row]] = defaultdict(list)
    for mark in (*(each for each in _SEPARATORS if each.encode() in head), WHITESPACE):
        try:
            samples[mark] = _tidied("", head, mark).rows
        except InputError:  # the wrong mark leaves quoted cells without a proper end
            continue

    def merit(mark: str) -> tuple[float, bool, int]:
        widths = Counter(len(row.cells) for row in samples[mark] if len(row.cells) > 1)
        count, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
        return count / max(len(samples[mark]), 1), count > 0 and mark == "\t", width

    best = max(_SEPARATORS, key=merit)
    (share, _, width), (spaced_share, _, spaced_width) = merit(best), merit(WHITESPACE)
    # KONECT mixes spaces and tabs, and a weight may have a decimal comma.
    numbered = ["".join(row.cells[:2]).isdigit() for row in samples[WHITESPACE]]
    if spaced_share > share and (share <= 0.5 or all(numbered[1:])):
        return WHITESPACE
    wider = spaced_share == share and spaced_width > width
    return WHITESPACE if wider and all(numbered) else best if share else ","


def read_delimited(source: Source, is_header: HeaderTest) -> Table:
    return table_of(open_text(source), is_header)


def table_of(
    text: Text, is_header: HeaderTest, optional: str | None = None, ragged: bool = False
) -> Table:
    """Return a text's table. If ``is_header`` accepts no row, the caller must judge the first.

    Rows may end before a last column whose name or number is ``optional``. Without a header,
    words may trail from them, and if they are ``ragged``, anything.
    """
    header = header_of(text, is_header)
    width = text.width
    if optional and optional.isdecimal() and int(optional) == width + 1 > 2:
        width += 1
    width = len(header.cells) if header else width
    limits.check_limit(f"columns in {text.origin}", width, limits.COLUMNS)
    short = name_key(optional or "") in (str(width), header and name_key(header.cells[-1]))
    frame, uneven = text.split(width)
    table = Table(frame, text.origin, "line", has_header=False)
    comments = {n: each for n, each in text.comments.items() if not (header and n == header.line)}
    comments |= {line: cells[0] for line, cells in uneven if cells[0].startswith(_MARKS)}
    uneven = [row for row in uneven if row.line not in comments]
    if comments:
        line = max(comments, key=lambda n: (comments[n].count(text.separator) == width - 1, n))
        example = f"as on line {line}: {comments[line][:40]!r}"
        table = table.with_note(f"skipped {len(comments):,} comment(s), {example}.")
    if not (header or short) and uneven and (ragged or _words_trail(text, frame, uneven)):
        width = max(min(width, *(len(row.cells) for row in uneven)), min(width, 2))
        uneven = [Row(line, cells[:width]) for line, cells in uneven]
        table = table.without(table.names[width:])
        table = table.with_note(f"not used: what some rows have after column {width}.")
    # A spreadsheet pads a title with empty cells.
    lengths = {row.line: len(row.cells) for row in uneven}
    filled = (line for line, cells in text.sample if sum(map(bool, cells)) > 1)
    full = (
        n for n in filled if n not in comments and lengths.get(n, width) in (width, width - short)
    )
    first = header.line + 1 if header else next(full, text.sample[0].line)
    above = [row for row in text.sample if row.line < first - bool(header)]
    table = replace(table, above=tuple(row for row in above if row.line not in comments))
    table = _with_rows(table, [row for row in uneven if row.line >= first], short, text.separator)
    table = table.rows(slice(table.frame.index.searchsorted(first), None))
    if any(mark.encode() in text.data for mark in _MARKS):
        table = _without_commented_rows(table)
    if b"'" in text.data and not (frame := table.frame.apply(unguarded)).equals(table.frame):
        note = "took off the apostrophes that keep a spreadsheet from running cells as formulas."
        table = replace(table, frame=frame).with_note(note)
    return table.headed(header.cells) if header else table


def header_of(text: Text, is_header: HeaderTest) -> Row | None:
    """Return the first row that ``is_header``, or a comment above the rows, as SNAP writes it."""
    if not text.sample:
        raise InputError(f"{text.origin} is empty: it has no rows.")
    first, width = text.sample[0], text.width
    if _has_row_names(text, is_header):
        return Row(first.line, ["", *first.cells])
    for place, (line, cells) in enumerate(text.sample[:_ROWS_ABOVE_HEADER]):
        # Between spaces, a title's words would pass for names.
        fits = text.separator != WHITESPACE or len(cells) in (width, width + 1)
        named = fits and sum(map(bool, cells)) > 1 and is_header(cells)
        if named and not _stands_among_rows(text.sample, place):
            return Row(line, [cells[0].lstrip("#%").strip() or cells[0], *cells[1:]])
    above = [(n, each.lstrip("#% ")) for n, each in text.comments.items() if n < first.line]
    for line, comment in reversed(above[-_ROWS_ABOVE_HEADER:]):
        parts = (comment, comment.partition(": ")[2])  # as in "# Columns: from to"
        for part, mark in itertools.product(
            parts, (text.separator.strip() or None, ",", "\t", None)
        ):
            cells = [cell.strip() for cell in part.split(mark)]
            if len(cells) == width and is_header(cells):
                return Row(line, cells)
    return None


def _has_row_names(text: Text, is_header: HeaderTest) -> bool:
    """Return whether the header lacks a cell above the row names, as R's ``write.table`` does."""
    names, *body = (row.cells for row in text.sample)
    if not all(names) or {len(cells) for cells in body} != {len(names) + 1}:
        return False
    first, second, third = ({"".join(cells[n : n + 1]) for cells in body} for n in range(3))
    if len(first) < len(body) or not any(cells[-1] for cells in body):
        return False
    if re.match(rb'\s*".*\n"', text.data) or set(names) == first:
        return True
    # Without quotation marks, it may be an edge list whose header forgot its last column.
    if len(first & second) > len(second & third) and not any(a == b for a, b, *_ in body):
        return False
    fresh = all(re.fullmatch(r"[^\W\d][\w.]*", n) and n not in first | second for n in names)
    return len(names) > 1 and (is_header(names) or (fresh and text.separator != WHITESPACE))


def _stands_among_rows(sample: list[Row], place: int) -> bool:
    """Return whether a row that reads as a header, such as ``start,end``, is one of the data."""
    names = sample[place].cells
    above, below = (
        [cells for _, cells in rows if len(cells) == len(names) and all(cells[:2])]
        for rows in (sample[:place], sample[place + 1 :])
    )
    if not above or any(map(is_number, names)):
        return bool(above)
    if any(all(map(is_number, column)) for column in zip(*below, strict=True)):
        return False  # a word above a column of numbers is its name
    upper = [cell for cells in (*above, names) for cell in cells[:2]]
    lower = {cell for cells in below if cells != names for cell in cells[:2]}
    return not below or len(set(upper)) < len(upper) or not lower.isdisjoint(upper)


def _words_trail(text: Text, frame: pd.DataFrame, uneven: list[Row]) -> bool:
    """Return whether rows differ only in words at their ends, which can have shifted no cell."""
    rows = [*(cells for _, cells in uneven), *frame.iloc[:_FIRST_LINES].to_numpy().tolist()]
    shortest = min(map(len, rows))
    numbered = shortest > 1 and all("".join(cells[:2]).isdigit() for cells in rows)
    extra = [cells[shortest] for cells in rows if any(cells[shortest:])]
    safe = numbered or (text.separator == "\t" and shortest > 2)
    return safe and bool(extra) and not any(map(is_number, extra))


def _with_rows(table: Table, uneven: list[Row], short: bool, separator: str) -> Table:
    """Put back the rows that lack an optional last cell, or have blank ones too many."""
    width = len(table.names)
    for line, cells in uneven:
        if separator == "\t" and all(map(is_number, parts := " ".join(cells).split())):
            cells[:] = parts if len(parts) == width else cells  # SNAP has spaces for some tabs
        if len(cells) < width - short or any(cells[width:]):
            raise InputError(
                f"{table.origin}, line {line}: {len(cells)} cell(s), where the table has "
                f"{width} columns, separated by {separator!r}. {_IF_RAGGED}"
            )
    if not uneven:
        return table
    padded = [[*row.cells, ""][:width] for row in uneven]
    more = pd.DataFrame(padded, [row.line for row in uneven], table.names, TEXT)
    return replace(table, frame=pd.concat([table.frame, more]).sort_index())


def _without_commented_rows(table: Table) -> Table:
    """Drop rows such as ``#3,4`` among numbered nodes. Among names, ``#`` starts a hashtag."""
    first = table.frame["1"]
    marked = first.str.startswith(_MARKS[0]) | first.str.startswith(_MARKS[1])
    if not marked.any():
        return table
    numbered = first[~marked].iloc[1:].str.isdigit()  # the first row may yet be a header
    comments = len(numbered) > 0 and numbered.all()
    fate = "skipped as comments" if comments else "read as data; a comment begins with '# '"
    table = table.with_note(f"{marked.sum():,} row(s) that begin with # or % were {fate}.")
    return table.rows(~marked) if comments else table


def with_header_checked(table: Table) -> Table:
    """Check the lines above the table and drop repeats of the header, once that is decided."""
    titles = [(n, ", ".join(filter(None, cells))[:40]) for n, cells in table.above]
    if titles := [each for each in titles if not each[1].startswith((*_MARKS, "sep="))]:
        if not table.has_header:  # then such a line may be a damaged row
            raise InputError(
                f"{table.origin}, line {titles[0][0]}: {titles[0][1]!r} does not match the rows "
                f"below it. Mend it, or put '# ' before it. {_IF_RAGGED}"
            )
        table = table.with_note(
            f"skipped {len(titles)} line(s) above the header, from {titles[0][1]!r}."
        )
    first, name = table.frame.iloc[:, 0], table.names[0]
    if not table.has_header or not (maybe := (first == name) | (first == f"\ufeff{name}")).any():
        return table
    again = maybe.index[maybe][(table.frame[maybe].iloc[:, 1:] == table.names[1:]).all(axis=1)]
    if not len(again):
        return table
    note = f"skipped {len(again):,} repeat(s) of the header, from line {again[0]}."
    return replace(table, frame=table.frame.drop(again)).with_note(note)
