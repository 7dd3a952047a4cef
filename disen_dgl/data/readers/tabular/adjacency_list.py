"""Reads rows that each list a node's neighbours: adjacency lists, and Cytoscape's SIF."""

import itertools
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from disen_dgl.data.tables.delimited import WHITESPACE, Row, Text, open_text
from disen_dgl.data.tables.table import TEXT, Table
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source

_ARROW = re.compile(r"([^\s,;|:]+)(?::(?:\s+|$)|\s+->\s*)(.*)")  # as in "a: b, c" and "a -> b c"
_LIST_MARKS = re.compile(r"[,;|]")
_LIST_SIGN = re.compile(r"[ ,;|]|:$|->")
_HEADER_WORDS = re.compile(r"(?i)neighbou?r|adjacen|friends|links|connections|targets")


def neighbour_rows(found: Iterable[Row], separator: str) -> list[Row]:
    """Return each row as a node and its neighbours, also where one cell lists them all."""
    found = [_without_blanks(row) for row in found if any(row.cells)]
    matches = (_ARROW.fullmatch(separator.join(row.cells)) for row in found)
    arrows = list(itertools.takewhile(bool, matches))
    if len(arrows) == len(found):
        found = [Row(n, [*at.groups()]) for (n, _), at in zip(found, arrows, strict=True) if at]
    elif any(len(row.cells) > 2 for row in found):
        return found
    nodes = {row.cells[0] for row in found}
    lists = ["".join(row.cells[1:]) for row in found]
    marked = any(_LIST_MARKS.search(cell) for cell in lists if cell not in nodes)

    def parts(cell: str) -> list[str]:
        bare = cell.strip("[]{}")
        pieces = [bare] if bare in nodes else _LIST_MARKS.split(bare) if marked else bare.split()
        return [name for piece in pieces if (name := piece.strip(" '\""))]

    return [
        Row(row.line, [row.cells[0], *parts(cell)]) for row, cell in zip(found, lists, strict=True)
    ]


def _without_blanks(row: Row) -> Row:
    return row if all(row.cells) else Row(row.line, list(filter(None, row.cells)))


def may_be_adjacency_list(text: Text) -> bool:
    """Return whether a text's first rows make it worth looking at all of them."""
    filled = [_without_blanks(row).cells for row in text.sample]
    gaps = any(row.cells[: len(own)] != own for row, own in zip(text.sample, filled, strict=True))
    signs = any(_LIST_SIGN.search(cell) for cells in filled for cell in cells[:2])
    repeats = len({cells[0] for cells in filled}) < len(filled)
    return not (gaps or repeats) and (signs or len(set(map(len, filled))) > 1)


def is_adjacency_list(text: Text, lists: list[Row]) -> bool | None:
    """Return whether a text's ``neighbour_rows`` are such, or None if it could as well be edges."""
    start = int(_has_header(lists))
    written = [_without_blanks(row).cells for row in text.rows[start:]]
    rows = [row.cells for row in lists[start:]]
    heads = {cells[0] for cells in rows}
    neighbours = {cell for cells in rows for cell in cells[1:]}
    if len(heads) < len(rows) or not neighbours:
        return False
    if rows[0][0] != written[0][0]:  # it was parted from its neighbours at a colon or an arrow
        return not heads.isdisjoint(neighbours) or all(map(str.isdigit, heads | neighbours))
    if rows != written:  # some cells held lists, or else names with spaces or commas in them
        parts = [cells[1:] for cells, own in zip(rows, written, strict=True) if cells != own]
        return 2 * sum(heads.issuperset(cells) for cells in parts) > len(parts)
    widths = set(map(len, rows))
    later = [cell for cells in rows for cell in cells[2:]]
    words = not all(map(str.isdigit, later))
    if len(widths) > 1 and heads >= neighbours and (1 in widths or len(widths) > 2 or words):
        return True
    ids = heads.union(*(cells[1:2] for cells in rows))
    headed = len(rows[0]) == max(widths) and all(map(set(rows[0]).isdisjoint, rows[1:]))
    known = 2 * sum(cell in ids for cell in later) >= len(later) > 0
    return None if len(widths) > 1 and known and not headed else False


def _has_header(found: list[Row]) -> bool:
    """Return whether the first row names columns: no other row has any of its cells."""
    first, *rest = (row.cells for row in found)
    if len(first) < 2 or any(map(str.isdigit, first)) or not all(map(set(first).isdisjoint, rest)):
        return False
    heads = {cells[0] for cells in rest}
    others = {cell for cells in rest for cell in cells[1:]}
    return bool(_HEADER_WORDS.search(first[1]) or (others and others <= heads))


def adjacency_table(found: list[Row], origin: str, header: bool | None) -> Table:
    """Return a row for each edge, and one with a blank target for a node without neighbours."""
    skipped = _has_header(found) if header is None and found else bool(header)
    table = _spread(found[skipped:], ["node", "neighbour"], origin)
    return table.with_note(f"line {found[0].line} is the header.") if skipped else table


def sif_table(source: Source) -> Table:
    """Return the edges of rows that have a node, a relation and any number of other nodes."""
    text = open_text(source, "\t" if b"\t" in source.data else WHITESPACE)
    rows = list(map(_without_blanks, text.rows))
    for line, cells in rows:
        if len(cells) == 2:
            raise InputError(
                f"{source.name}, line {line}: a row of SIF has a node alone, or a node, a "
                "relation and other nodes. If this is an edge list, pass --layout edges."
            )
    padded = [Row(line, cells if cells[1:] else [*cells, ""]) for line, cells in rows]
    return _spread(padded, ["source", "relation", "target"], source.name)


def _spread(rows: list[Row], names: list[str], origin: str) -> Table:
    """Return a row for each cell of the last column, which takes all further cells or a blank."""
    *shared, last = names
    lists = [row.cells[len(shared) :] or [""] for row in rows]
    columns = {name: [row.cells[place] for row in rows] for place, name in enumerate(shared)}
    frame = pd.DataFrame(columns, [row.line for row in rows], dtype=TEXT)
    frame = frame.take(np.repeat(np.arange(len(rows)), list(map(len, lists))))
    frame[last] = pd.array(list(itertools.chain.from_iterable(lists)), TEXT)
    return Table(frame, origin, "line")
