"""Parts a file that lists both nodes and edges: in rows of one table, or in two tables."""

import re
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from disen_dgl.data.options import Options
from disen_dgl.data.readers.tabular.end_columns import named_ends, names_both_ends
from disen_dgl.data.readers.tabular.node_table import ID_NAMES, NodeRows, node_rows
from disen_dgl.data.tables.table import Table, plain_name
from disen_dgl.io.files import Source

_LARGEST_STACKED = 5_000_000  # bytes; such files are put together by hand
_SECTION_TITLE = re.compile(r"(?i)\W*(?:nodes?|vertices|edges?|links)\W*")
_NODE_WORDS, _EDGE_WORDS = ("node", "vertex"), ("edge", "link", "relationship")
_NODE_HEADER = re.compile(rb'\n(?:\xef\xbb\xbf)?["~]*(?i:(?:node|vertex)?[ _]?(?:id)?)"?[,;\t| ]')
_EDGE_HEADER = re.compile(r"(?i)source|src|from|start|origin|sender|node_?[1a]")


def stacked_tables(source: Source, options: Options) -> tuple[Source, Source] | None:
    """Return the edges and the nodes of text that has a table of each, with its own header."""
    if len(source.data) > _LARGEST_STACKED or not _NODE_HEADER.search(b"\n" + source.data):
        return None
    lines = source.text().splitlines(keepends=True)

    def is_edge_header(line: str) -> bool:
        return bool(_EDGE_HEADER.search(line)) and names_both_ends(options, _cells(line))

    def is_node_header(line: str) -> bool:
        named = line[:1] in '"iInNvV~' and plain_name(_cells(line)[0]) in map(plain_name, ID_NAMES)
        return named and not is_edge_header(line)

    filled = [number for number, line in enumerate(lines[:5]) if any(_cells(line))]
    top = next((number for number in filled if not _SECTION_TITLE.fullmatch(lines[number])), None)
    if top is None or not (is_edge_header(lines[top]) or is_node_header(lines[top])):
        return None
    nodes_first = is_node_header(lines[top])
    start = _next_section(
        lines, top + 2, is_edge_header if nodes_first else is_node_header, nodes_first
    )
    if start is None:
        return None
    # The other table's lines stay as blank ones, so that messages give the file's line numbers.
    upper, lower = "".join(lines[:start]), "\n" * start + "".join(lines[start:])
    edges, nodes = (lower, upper) if nodes_first else (upper, lower)
    return replace(source, data=edges.encode()), replace(source, data=nodes.encode())


def node_and_edge_rows(table: Table, options: Options) -> tuple[Table, NodeRows] | None:
    """Return the edges and the nodes of a table in which the rows without a target are nodes."""
    ends = [table.find([options.source]), table.find([options.target])]
    ends = ends if all(ends) else [*named_ends(table, options), None, None][:2]
    source, target = ends
    if not (source and target and (no_target := table.text(target) == "").any()):
        return None
    no_source, ids = table.text(source) == "", table.chosen(options, "id", (*ID_NAMES, "name"))
    kind = next(
        (name for name in table.names if _says_node_or_edge(table.text(name), no_target)), None
    )
    if ids and (no_source == no_target).all() and (table.text(ids)[no_target] != "").all():
        id_column = ids
    elif kind and not no_source.any():
        id_column = source
    else:
        return None
    edges, nodes = (
        _rows(table.without([kind] if kind else []), each) for each in (~no_target, no_target)
    )
    edges = replace(
        edges,
        frame=edges.frame.assign(**{end: table.text(end)[~no_target] for end in (source, target)}),
    )
    note = f"{no_target.sum():,} row(s) without a target were read as nodes."
    return edges.with_note(note), node_rows(
        replace(nodes, notes=()), replace(options, id=id_column)
    )


def _cells(line: str) -> list[str]:
    return [
        cell.strip(' "\r\n')
        for cell in re.split(r"[,;\t|]" if re.search(r"[,;\t|]", line) else " +", line)
    ]


def _next_section(
    lines: list[str], first: int, is_header: Callable[[str], bool], adjoining: bool
) -> int | None:
    """Return the line where a second table starts: after a gap, unless it may be ``adjoining``."""
    for number in range(first, len(lines)):
        if is_header(lines[number]):
            titled = bool(_SECTION_TITLE.fullmatch(lines[number - 1]))
            if adjoining or titled or not any(_cells(lines[number - 1])):
                return number - titled
    return None


def _says_node_or_edge(cells: pd.Series, is_node: pd.Series) -> bool:
    words = cells.str.lower()
    return bool(words[is_node].isin(_NODE_WORDS).all() and words[~is_node].isin(_EDGE_WORDS).all())


def _rows(table: Table, kept: pd.Series) -> Table:
    """Return some rows, without the columns that they leave blank."""
    part = replace(table, frame=table.frame[kept.to_numpy(bool)])
    return part.without(name for name in part.names if (part.text(name) == "").all())
