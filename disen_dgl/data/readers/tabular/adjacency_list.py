"""Reads rows that each list a node's neighbours: adjacency lists, and Cytoscape's SIF."""

import re
from collections.abc import Iterable
from typing import Any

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
    found = [Row(line, [cell for cell in cells if cell]) for line, cells in found if any(cells)]
    arrows = [_ARROW.fullmatch(separator.join(row.cells)) for row in found]
    if all(arrows):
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


def is_adjacency_list(text: Text) -> bool | None:
    """Return whether a text's rows list neighbours, or None if they could as well be edges."""
    # The first rows say whether it is worth looking at all of them.
    filled = [[cell for cell in row.cells if cell] for row in text.sample]
    gaps = any(row.cells[: len(own)] != own for row, own in zip(text.sample, filled, strict=True))
    signs = any(_LIST_SIGN.search(cell) for cells in filled for cell in cells[:2])
    repeats = len({cells[0] for cells in filled}) < len(filled)
    if gaps or repeats or not (signs or len(set(map(len, filled))) > 1):
        return False
    lists = neighbour_rows(as_written := text.rows, text.separator)
    start = int(_has_header(lists))
    written = [[cell for cell in row.cells if cell] for row in as_written[start:]]
    rows = [row.cells for row in lists[start:]]
    heads, neighbours = {cells[0] for cells in rows}, {cell for cells in rows for cell in cells[1:]}
    if len(heads) < len(rows) or not neighbours:
        return False
    if rows[0][0] != written[0][0]:  # it was parted from its neighbours at a colon or an arrow
        return not heads.isdisjoint(neighbours) or all(map(str.isdigit, heads | neighbours))
    if rows != written:  # some cells held lists, or else names with spaces or commas in them
        parts = [cells[1:] for cells, own in zip(rows, written, strict=True) if cells != own]
        return 2 * sum(heads.issuperset(cells) for cells in parts) > len(parts)
    widths, later = set(map(len, rows)), [cell for cells in rows for cell in cells[2:]]
    words = not all(map(str.isdigit, later))
    if len(widths) > 1 and heads >= neighbours and (1 in widths or len(widths) > 2 or words):
        return True
    ids = heads.union(*(cells[1:2] for cells in rows))
    headed = len(rows[0]) == max(widths) and all(map(set(rows[0]).isdisjoint, rows[1:]))
    known = 2 * sum(cell in ids for cell in later) >= len(later) > 0
    return None if len(widths) > 1 and known and not headed else False


def _has_header(found: list[Row]) -> bool:
    """Return whether the first row names columns: no other row has any of its cells."""
    heads = {row.cells[0] for row in found[1:]}
    others = {cell for row in found[1:] for cell in row.cells[1:]}
    first = found[0].cells
    if len(first) < 2 or set(first) & (heads | others) or any(map(str.isdigit, first)):
        return False
    return bool(_HEADER_WORDS.search(first[1]) or (others and others <= heads))


def adjacency_table(found: list[Row], origin: str, header: bool | None) -> Table:
    """Return a row for each edge, and one with a blank target for a node without neighbours."""
    skipped = _has_header(found) if header is None and found else bool(header)
    pairs = [(n, node, other) for n, (node, *others) in found[skipped:] for other in others or [""]]
    table = _table(pairs, ["node", "neighbour"], origin)
    return table.with_note(f"line {found[0].line} is the header.") if skipped else table


def sif_table(source: Source) -> Table:
    """Return the edges of rows that have a node, a relation and any number of other nodes."""
    triples = []
    for line, cells in open_text(source, "\t" if b"\t" in source.data else WHITESPACE).rows:
        node, *rest = filter(None, cells)
        if len(rest) == 1:
            raise InputError(
                f"{source.name}, line {line}: a row of SIF has a node alone, or a node, a "
                "relation and other nodes. If this is an edge list, pass --layout edges."
            )
        triples += [(line, node, "".join(rest[:1]), other) for other in rest[1:] or [""]]
    return _table(triples, ["source", "relation", "target"], source.name)


def _table(records: list[Any], names: list[str], origin: str) -> Table:
    frame = pd.DataFrame(records, columns=["line", *names]).set_index("line")
    return Table(frame.astype(TEXT), origin, "line")
