"""Parts a file that lists both nodes and edges: in rows of one table, or in two tables."""

import itertools
import re
from dataclasses import replace

import pandas as pd

from disen_dgl.data.options import Options
from disen_dgl.data.readers.column_names import bookkeeping, names_both_ends
from disen_dgl.data.readers.tabular.end_columns import named_ends
from disen_dgl.data.readers.tabular.node_table import ID_NAMES, NodeRows, node_rows
from disen_dgl.data.tables.delimited import Row, Text
from disen_dgl.data.tables.table import Table, plain_name
from disen_dgl.io.files import Source

_LARGEST_STACKED = 5_000_000  # bytes; such files are put together by hand
_SECTION_TITLE = re.compile(r"(?i)\W*(?:nodes?|vertices|edges?|links)\W*")
_NODE_WORDS, _EDGE_WORDS = ("node", "vertex"), ("edge", "link", "relationship")
_NODE_HEADER = re.compile(
    rb'(?im)^["~\xef\xbb\xbf]*(?:(?:node|vertex)[ _]?(?:id)?|id)"?(?:[,;\t| ]|$)'
)


def stacked_tables(source: Source, text: Text, options: Options) -> tuple[Source, Source] | None:
    """Return the edges and the nodes of text that has a table of each, with its own header."""
    ids = set(map(plain_name, ID_NAMES))
    first = next((row.cells for row in text.sample if _is_no_title(row)), [""])
    nodes_first = not names_both_ends(options, first)
    if len(text.data) > _LARGEST_STACKED or (nodes_first and plain_name(first[0]) not in ids):
        return None
    rows = list(filter(_is_no_title, text.rows)) if _NODE_HEADER.search(text.data) else []
    for last, (line, cells) in itertools.pairwise(rows[1:]):
        # Only after a gap is a row that begins with "id" no edge.
        of_nodes = line > last.line + 1 and plain_name(cells[0].lstrip("\ufeff")) in ids
        if (nodes_first or of_nodes) and names_both_ends(options, cells) == nodes_first:
            lines = source.data.splitlines(keepends=True)
            # Blank lines stand for the other table's, so that messages give the file's numbers.
            upper, lower = (
                b"".join(lines[: last.line]),
                b"\n" * last.line + b"".join(lines[last.line :]),
            )
            edges, nodes = (lower, upper) if nodes_first else (upper, lower)
            return replace(source, data=edges), replace(source, data=nodes)
    return None


def node_and_edge_rows(table: Table, options: Options) -> tuple[Table, NodeRows] | None:
    """Return the edges and the nodes of a table in which the rows without a target are nodes."""
    ends = [table.find([options.source]), table.find([options.target])]
    ends = ends if all(ends) else [*named_ends(table, options), None, None][:2]
    source, target = ends
    if not (source and target and (no_target := table.text(target) == "").any()):
        return None
    if "ID" in bookkeeping(table):  # NodeXL's leftover rows have an ID, and are no nodes
        return None
    no_source = table.text(source) == ""
    ids = table.find([options.resolved.id, *ID_NAMES, "name"])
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
    ends_as_text = {end: table.text(end)[~no_target] for end in (source, target)}
    edges = edges.with_columns(ends_as_text)
    note = f"{no_target.sum():,} row(s) without a target were read as nodes."
    return edges.with_note(note), node_rows(
        replace(nodes, notes=()), replace(options, id=id_column)
    )


def _is_no_title(row: Row) -> bool:
    return not _SECTION_TITLE.fullmatch("".join(row.cells))


def _says_node_or_edge(cells: pd.Series, is_node: pd.Series) -> bool:
    words = cells.str.lower()
    return bool(words[is_node].isin(_NODE_WORDS).all() and words[~is_node].isin(_EDGE_WORDS).all())


def _rows(table: Table, kept: pd.Series) -> Table:
    """Return some rows, without the columns that they leave blank."""
    part = table.rows(kept)
    return part.without(name for name in part.names if (part.text(name) == "").all())
