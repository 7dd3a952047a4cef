"""Reads CSV, TSV and whitespace text into a table of text cells."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from disen_dgl.data.tables.dialect import MARKS, WHITESPACE, Dialect, HeaderTest, lines, rows, sniff
from disen_dgl.data.tables.formulas import unguarded
from disen_dgl.data.tables.numbers import PLAIN_NUMBER
from disen_dgl.data.tables.table import TEXT, Line, Table, positions
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing
from disen_dgl.io.progress import with_progress

_CHUNK_CELLS = 500_000
_BLOCK_BYTES_A_COLUMN = 4000
_LINE_END = re.compile(rb"\r\n|\r|\n")
_ASCII_SPACES = b" \t\v\f\x1c\x1d\x1e\x1f"
_NOT_TABLES = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "save it as .xlsx or CSV"),
    **dict.fromkeys((".dot", ".gv", ".gdf", ".tgf", ".dl", ".json"), "export it as CSV or GraphML"),
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".bin"), "open it in Python and pass it to load"),
}
_IF_RAGGED = "If each row of edges lists a node and its neighbours, pass --layout adjacency-list."
_COMMENT_LINE = re.compile(rb"\n *[#%](?=[\s#%]|$)([^\r\n]*)")


def checked_text(source: Source) -> Source:
    if source.suffix in _NOT_TABLES:
        raise InputError(f"{source.name} is no table that we read: {_NOT_TABLES[source.suffix]}.")
    if b"\0" in source.data:
        raise InputError(
            f"{source.name} is not UTF-8 text: it has NUL bytes. If it is text, name its encoding, "
            "as in --encoding utf-16."
        )
    return source


def read_delimited(source: Source, is_header: HeaderTest) -> Table:
    """Read a whole table. If ``is_header`` accepts no row, the caller must judge the first."""
    return next(read_in_pieces(source, sniff(checked_text(source), is_header), None))


def read_in_pieces(source: Source, dialect: Dialect, piece_bytes: int | None) -> Iterator[Table]:
    """Read a table in pieces of some size, or whole: cells take far more memory than their text."""
    with parsing(source.name):
        filled = {row.line: sum(map(bool, row.cells)) for row in dialect.sample}
        top = enumerate(itertools.islice(lines(source), dialect.first_line - 1), 1)
        above = [
            Line(n, text.strip(), filled.get(n, 0)) for n, text in top if text.strip(" ,;|\t\n")
        ]
        above = above[: -1 if dialect.header else None]
        notes = _comment_notes(source, dialect)
        size = piece_bytes or len(source.data)
        count = -(-len(source.data) // max(size, 1))
        for piece in with_progress(_pieces(source, size), f"Reading {source.name}, part", count):
            dialect = replace(dialect, first_line=max(dialect.first_line, piece.first_line))
            frame, skipped = _regular_rows(piece, dialect), list[int]()
            frame = _any_rows(piece, dialect, skipped) if frame is None else frame
            table = Table(frame, source.name, "line", False, tuple(above), notes)
            if skipped:
                table = table.with_note(
                    f"skipped {len(skipped):,} comment(s), from line {skipped[0]}."
                )
            if any(mark.encode() in piece.data for mark in MARKS):
                table = _without_commented_rows(table)
            if b"'" in piece.data:
                table = _without_formula_guards(table)
            yield table.headed(dialect.header) if dialect.header else table
            above = []


def _comment_notes(source: Source, dialect: Dialect) -> tuple[str, ...]:
    """Report the comments. One that has as many cells as a row is the example, if there is one."""
    last = max(map(source.data.rfind, (b"#", b"%")))
    if last < 0:
        return ()
    text = b"\n" + source.data[: last + 1000].removeprefix(b"\xef\xbb\xbf")
    separator = None if dialect.separator == WHITESPACE else dialect.separator.encode()
    header = "".join(dialect.header or "\n").encode()  # which may have been a comment
    found = _COMMENT_LINE.finditer(text)
    comments = [each for each in found if not each[1].translate(None, b" \t,;|").endswith(header)]
    like_rows = [each for each in comments if len(each[1].split(separator)) == dialect.width]
    if not comments:
        return ()
    example = (like_rows or comments)[-1]
    line, shown = text.count(b"\n", 0, example.end()), example[0].strip().decode(errors="replace")
    return (
        f"{source.name}: skipped {len(comments):,} comment(s), as on line {line}: {shown[:40]!r}.",
    )


def _pieces(source: Source, size: int) -> Iterator[Source]:
    """Cut a file into pieces, at line ends that lie outside quotation marks."""
    data, start, line, quoted = source.data, 0, 1, b'"' in source.data
    while start < len(data):
        stop = data.find(b"\n", start + size) + 1 or len(data)
        quotes = data.count(b'"', start, stop) if quoted else 0
        while quotes % 2 and (closing := data.find(b'"', stop)) >= 0:
            stop = data.find(b"\n", closing) + 1 or len(data)
            quotes += data.count(b'"', closing, stop)
        yield replace(source, data=data[start:stop], first_line=line)
        start, line = stop, line + (data.count(b"\n", start, stop) if stop < len(data) else 0)


def with_header_checked(table: Table) -> Table:
    """Check the lines above the table and drop repeats of the header, once that is decided."""
    table = _check_lines_above(table)
    first, name = table.frame.iloc[:, 0], table.names[0]
    maybe = (first == name) | (first == f"\ufeff{name}")
    if not table.has_header or not maybe.any():
        return table
    again = maybe.index[maybe][(table.frame[maybe].iloc[:, 1:] == table.names[1:]).all(axis=1)]
    if not len(again):
        return table
    note = f"skipped {len(again):,} repeat(s) of the header, from line {again[0]}."
    return replace(table, frame=table.frame.drop(again)).with_note(note)


def _check_lines_above(table: Table) -> Table:
    """Skip a title above a header. Without a header, such a line may be a damaged row."""
    titles = [line for line in table.above if not line.text.startswith((*MARKS, "sep="))]
    if not titles:
        return table
    line, text, _ = titles[0]
    if not table.has_header:
        raise InputError(
            f"{table.origin}, line {line}: {text[:40]!r} does not match the rows below it. "
            f"Mend it, or put '# ' before it. {_IF_RAGGED}"
        )
    return table.with_note(f"skipped {len(titles)} line(s) above the header, from {text[:40]!r}.")


def _regular_rows(source: Source, dialect: Dialect) -> pd.DataFrame | None:
    """Parse rows fast with Arrow. Return None if they have quotation marks, comments or gaps."""
    data, start, skipped = source.data, 0, dialect.first_line - source.first_line
    for end in itertools.islice(_LINE_END.finditer(data), skipped):
        start = end.end()
    irregular = [b'"', b"#", b"%", *[b"\t"] * (dialect.separator == WHITESPACE)]
    if any(data.find(mark, start) >= 0 for mark in irregular) or (skipped and not start):
        return None
    stop = len(data) - (len(data[-1000:]) - len(data[-1000:].rstrip(b"\r\n")))
    names = positions(dialect.width)
    # Each block gives each column a chunk, which is slow to work with unless it has many rows.
    block_bytes = max(2**20, _BLOCK_BYTES_A_COLUMN * dialect.width)
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(data)[start:stop]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_bytes),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    spaces = _ASCII_SPACES.replace(dialect.separator.encode(), b"")
    padded = not data.isascii() or any(data.find(space, start) >= 0 for space in spaces)
    columns = [pc.utf8_trim_whitespace(each) if padded else each for each in cells.columns]
    gaps = columns if dialect.separator == WHITESPACE else columns[:1]
    if any(pc.any(pc.equal(column, "")).as_py() for column in gaps):
        return None
    first = dialect.first_line
    return _frame(columns, pd.RangeIndex(first, first + len(cells)))


def _any_rows(source: Source, dialect: Dialect, skipped: list[int]) -> pd.DataFrame:
    """Parse rows in Python, and add the lines of remarks such as ``#later`` to ``skipped``."""
    width, places, chunks = dialect.width, [], []
    remaining = rows(source, dialect.separator, dialect.first_line)
    while batch := list(itertools.islice(remaining, max(_CHUNK_CELLS // width, 1))):
        remarks = {line for line, cells in batch if len(cells) != width and cells[0][:1] in MARKS}
        batch = [row for row in batch if row.line not in remarks]
        skipped += sorted(remarks)
        for line, cells in batch:
            if len(cells) < width and dialect.separator == "\t":
                cells[:] = _numbers_between_spaces(cells)
            if len(cells) == width - 1 and dialect.open_ended:
                cells.append("")
            if len(cells) < width or any(cells[width:]):
                raise InputError(
                    f"{source.name}, line {line}: {len(cells)} cell(s), where the table has "
                    f"{width} columns, separated by {dialect.separator!r}. {_IF_RAGGED}"
                )
        places.append(np.array([row.line for row in batch], np.int64))
        columns = ([row.cells[place] for row in batch] for place in range(width))
        chunks.append([pa.array(column, pa.large_string()) for column in columns])
    joined = [
        pa.chunked_array([c[place] for c in chunks], pa.large_string()) for place in range(width)
    ]
    return _frame(joined, pd.Index(np.concatenate([np.empty(0, np.int64), *places])))


def _numbers_between_spaces(cells: list[str]) -> list[str]:
    """Split numbers at spaces too, since a row mended by hand may have one for a tab."""
    parts = " ".join(cells).split()
    return parts if all(re.fullmatch(PLAIN_NUMBER, part) for part in parts) else cells


def _without_commented_rows(table: Table) -> Table:
    """Drop rows such as ``#3,4`` among numbered nodes. Among names, ``#`` starts a hashtag."""
    first = table.frame["1"]
    marked = first.str.startswith(MARKS[0]) | first.str.startswith(MARKS[1])
    if not marked.any():
        return table
    numbered = first[~marked].iloc[1:].str.isdigit()  # the first row may yet be a header
    comments = len(numbered) > 0 and numbered.all()
    fate = "skipped as comments" if comments else "read as data; a comment begins with '# '"
    table = table.with_note(f"{marked.sum():,} row(s) that begin with # or % were {fate}.")
    return replace(table, frame=table.frame[~marked]) if comments else table


def _without_formula_guards(table: Table) -> Table:
    frame = table.frame.apply(unguarded)
    if frame.equals(table.frame):
        return table
    note = "took off the apostrophes that keep a spreadsheet from running cells as formulas."
    return replace(table, frame=frame).with_note(note)


def _frame(columns: list[pa.ChunkedArray], index: pd.Index) -> pd.DataFrame:
    cells = pa.table(columns, positions(len(columns)))
    return cells.to_pandas(types_mapper=lambda _: TEXT).set_axis(index)
