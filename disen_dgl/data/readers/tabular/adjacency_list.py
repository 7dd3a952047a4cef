"""Reads rows that each list a node's neighbours: adjacency lists, and Cytoscape's SIF."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from disen_dgl.data.tables.delimited import WHITESPACE, Row, open_text
from disen_dgl.data.tables.table import TEXT, Table
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source

_ARROW = re.compile(r"([^\s,;|:]+)(?::(?:\s+|$)|\s+->\s*)(.*)")  # as in "a: b, c" and "a -> b c"
_LIST_MARKS = re.compile(r"[,;|]")
_HEADER_WORDS = re.compile(r"(?i)neighbou?r|adjacen|friends|links|connections|targets")


def neighbour_rows(found: Iterable[Row], separator: str) -> list[Row]:
    """Return each row as a node and its neighbours, also where one cell lists them all."""
    found = [Row(line, [cell for cell in cells if cell]) for line, cells in found if any(cells)]
    arrows = [_ARROW.fullmatch(separator.join(row.cells)) for row in found]
    if all(arrows):
        found = [
            Row(row.line, [*parts.groups()])
            for row, parts in zip(found, arrows, strict=True)
            if parts
        ]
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


def has_header(found: list[Row]) -> bool:
    """Return whether the first row names columns: no other row has any of its cells."""
    heads = {row.cells[0] for row in found[1:]}
    others = {cell for row in found[1:] for cell in row.cells[1:]}
    first = found[0].cells
    if len(first) < 2 or set(first) & (heads | others) or any(map(str.isdigit, first)):
        return False
    return bool(_HEADER_WORDS.search(first[1]) or (others and others <= heads))


def adjacency_table(found: list[Row], origin: str, header: bool | None) -> Table:
    """Return a row for each edge, and one with a blank target for a node without neighbours."""
    skipped = has_header(found) if header is None else header
    pairs = [
        (line, node, other) for line, (node, *others) in found[skipped:] for other in others or [""]
    ]
    table = _table(pairs, ["node", "neighbour"], origin)
    return table.with_note(f"line {found[0].line} is the header.") if skipped else table


def from_table(table: Table) -> Table:
    """Return the edges of a table whose first column has nodes, and the rest their neighbours."""
    cells = zip(*(table.text(name) for name in table.names), strict=True)
    found = [Row(line, list(row)) for line, row in zip(table.frame.index, cells, strict=True)]
    return adjacency_table(neighbour_rows(found, "\t"), table.origin, header=False)


def sif_table(source: Source) -> Table:
    """Return the edges of rows that have a node, a relation and any number of other nodes."""
    triples = []
    for line, cells in open_text(source, "\t" if b"\t" in source.data else WHITESPACE).rows():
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
