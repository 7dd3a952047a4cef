"""Reads a graph from a table of any layout: text, a workbook, Parquet, a DataFrame or an array."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from disen_dgl.data.options import ADJACENCY_LIST, COLUMN_OPTIONS, MATRIX, TRIPLES, Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.edge_hints import without_hints
from disen_dgl.data.readers.tabular import adjacency_list, layout, matrix_table, mixed_table
from disen_dgl.data.readers.tabular.edge_list import read_edge_tables
from disen_dgl.data.readers.tabular.end_columns import (
    named_ends,
    names_both_ends,
    possible_ends,
    with_header_decided,
)
from disen_dgl.data.readers.tabular.node_table import NodeRows, node_rows, text_node_table
from disen_dgl.data.readers.tabular.typed_tables import with_node_table
from disen_dgl.data.tables import python_literals, sheets
from disen_dgl.data.tables.delimited import checked_text, read_in_pieces, with_header_checked
from disen_dgl.data.tables.dialect import Dialect, rows, sniff
from disen_dgl.data.tables.table import ROW_NAMES, TEXT, Table, from_frame, listed, plain_name
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

_PIECE_BYTES = 64_000_000
_WIDE = 100  # columns; such a table may be a matrix, and so is judged whole
_ADJACENCY_SUFFIXES = (".adjlist", ".adj")
_TRIPLE_ENDS = (["subject", "object"], ["head", "tail"])
_KONECT_TIME = "4"
_KONECT = re.compile(rb"\W*%\s*(sym|asym|bip)\s+(\w+)")  # its first line, as in "% sym posweighted"


def read_text(source: Source, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read delimited text, which is in UTF-8."""
    source = python_literals.with_literals_quoted(checked_text(source))
    if not source.data[:1000].strip(b"\xef\xbb\xbf \t\r\n") and options.remembered:
        return without_edges(source.name, options, nodes)
    if source.suffix == ".sif" and options.layout is None:
        return _read_triples([adjacency_list.sif_table(source)], options, nodes, lone_ends=True)
    with parsing(source.name):
        stacked = mixed_table.stacked_tables(source, options)
    if stacked:
        own = node_rows(text_node_table(stacked[1], options), options)
        return _with_own_nodes(partial(read_text, stacked[0], options), own, nodes, options)
    label = options.edge_label or options.remembered.get("edge_label")
    dialect = sniff(source, partial(names_both_ends, options), optional=label)
    if table := _as_adjacency_list(source, dialect, options):
        return read_edge_tables([table], options, nodes, lone_ends=True)

    pieces = read_in_pieces(source, dialect, _PIECE_BYTES if dialect.width < _WIDE else None)
    first = next(pieces)
    if len(first.names) < 2:
        raise InputError(f"{source.name} has one column, but an edge list needs two.")
    if konect := _KONECT.match(source.data[:100]):
        return _read_konect(konect, _with_one_header(first, pieces, options, nodes), options, nodes)
    if _is_matrix(first, options):
        frame = pd.concat([each.frame for each in (first, *pieces)])
        return _read_matrix(replace(first, frame=frame), options, nodes)
    return _read_rows(_with_one_header(first, pieces, options, nodes), options, nodes)


def read_workbook(source: Source, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a workbook's sheet of edges, and its sheet of nodes if it has one."""
    book = sheets.read_sheets(source)
    of_nodes = sheets.find_sheet(book, "nodes", options, source.name)
    others = {name: sheet for name, sheet in book.items() if name != of_nodes}
    of_edges = sheets.choose_sheet(others or book, "edges", options, source.name)
    read = partial(read_text, book[of_edges], options)
    if of_nodes and of_nodes != of_edges and nodes is None:
        own = node_rows(text_node_table(book[of_nodes], options), options)
        parsed = _with_own_nodes(read, own, None, options)
    else:
        parsed = read(nodes)
        of_nodes = next(
            (name for name in book if nodes and book[name].name == nodes.table.origin), None
        )
    unused = [name for name in book if name not in (of_edges, of_nodes)]
    note = f"{source.name}: not used: the sheets {listed(unused)}. --key nodes=NAME reads one."
    return replace(parsed, notes=(*parsed.notes, note)) if unused else parsed


def read_frame(frame: pd.DataFrame, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a DataFrame. An index without a name matters only as the names of a matrix's rows."""
    if frame.columns.empty:
        return without_edges("the edge table", options, nodes)
    if not any(frame.index.names):
        counts = pd.api.types.is_integer_dtype(frame.index) and set(
            frame.index[: frame.shape[1] + 1]
        ) != set(frame.columns)
        plain = counts or frame.index.nlevels > 1 or ROW_NAMES[0] in frame.columns
        frame = frame.reset_index(drop=True) if plain else frame.rename_axis(ROW_NAMES[0])
    return read_table(from_frame(frame, "the edge table"), options, nodes)


def read_table(table: Table, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a table whose header, or lack of one, is known."""
    if options.layout == ADJACENCY_LIST:
        return read_edge_tables([adjacency_list.from_table(table)], options, nodes, lone_ends=True)
    if _is_matrix(table, options):
        return _read_matrix(table, options, nodes)
    return _read_rows(iter([table]), options, nodes)


def without_edges(origin: str, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Return the nodes alone, as if from an empty edge list with the columns that a model knows."""
    known = {name: options.remembered.get(name) for name in COLUMN_OPTIONS}
    names = [known[name] for name in ("source_type", "target_type", "relation") if known[name]]
    table = Table(pd.DataFrame(columns=["source", "target", *names], dtype=TEXT), origin)
    parsed = read_edge_tables([table], replace(options, source=None, target=None), nodes)
    return replace(parsed, notes=())


def _as_adjacency_list(source: Source, dialect: Dialect, options: Options) -> Table | None:
    asked = options.layout == ADJACENCY_LIST
    asked |= options.layout is None and source.suffix in _ADJACENCY_SUFFIXES
    # The sample says whether it is worth splitting all the rows in Python.
    unheaded = dialect.header is None and layout.is_open(options) and not options.edge_hints
    if not (asked or (unheaded and layout.may_be_adjacency_list(dialect.sample))):
        return None
    with parsing(source.name):
        written = list(rows(source, dialect.separator))
    lists = adjacency_list.neighbour_rows(written, dialect.separator)
    if not asked and not layout.is_adjacency_list(written, lists, source.name):
        return None
    table = adjacency_list.adjacency_table(lists, source.name, options.header)
    return table.with_note(layout.described(ADJACENCY_LIST))


def _is_matrix(table: Table, options: Options) -> bool:
    if options.layout or options.edge_hints:
        return options.layout == MATRIX
    return layout.is_open(options) and layout.is_matrix(table, options)


def _read_matrix(table: Table, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    grid = matrix_table.as_grid(table)
    edges, clash = matrix_table.edge_rows(grid)
    edges = with_header_checked(replace(edges, has_header=grid.columns is not None))
    edges = replace(edges, has_header=True).with_note(layout.described(MATRIX))
    two_kinds = clash if options.bipartite is None else options.bipartite
    return read_edge_tables([edges], replace(options, bipartite=two_kinds), nodes, lone_ends=True)


def _with_one_header(
    first: Table, later: Iterator[Table], options: Options, nodes: NodeRows | None
) -> Iterator[Table]:
    """Yield a text's pieces under the first one's header, with a column for each attribute."""
    tables = python_literals.with_attributes_spread(first, later)
    first = with_header_decided(next(tables), options, nodes)
    yield with_header_checked(first)
    for table in tables:
        yield with_header_checked(table.headed(first.names) if first.has_header else table)


def _read_rows(tables: Iterator[Table], options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a table with a row for each edge, and perhaps rows for nodes among them."""
    first = next(tables)
    if mixed_table.node_and_edge_rows(first, options):
        whole = replace(first, frame=pd.concat([each.frame for each in (first, *tables)]))
        if parts := mixed_table.node_and_edge_rows(whole, options):
            read = partial(read_edge_tables, [parts[0]], options)
            return _with_own_nodes(read, parts[1], nodes, options)
        first = whole
    all_tables = itertools.chain([first], tables)
    plain = without_hints(first, options)
    named = list(map(plain_name, named_ends(plain, options))) in _TRIPLE_ENDS
    named &= plain.find(["predicate", "relation"]) is not None
    # Triples whose relation is the edge label are a plain list of edges.
    asked = options.layout == TRIPLES and len(plain.names) >= min(len(first.names), 3)
    if asked or (layout.is_open(options) and (named or layout.is_triples(plain, options))):
        return _read_triples(all_tables, options, nodes)
    # In a table of nodes that also names each one's parent, a root has none.
    own_table = bool(
        nodes and nodes.table.origin == first.origin and nodes.id_column in first.names
    )
    return read_edge_tables(all_tables, options, nodes, lone_ends=own_table)


def _read_triples(
    tables: Iterable[Table], options: Options, nodes: NodeRows | None, lone_ends: bool = False
) -> ParsedGraph:
    first, *later = tables
    plain = without_hints(first, options)
    names = possible_ends(plain, options)
    if len(names) < 3:
        raise InputError(f"{first.origin} has {len(names)} columns, but triples need three.")
    source, target = named_ends(first, options) or (names[0], names[2])
    relation = plain.find(["predicate", "relation"]) or next(
        n for n in names if n not in (source, target)
    )
    kinds = {name for each in (first, *later) for name in each.text(relation).unique()} - {""}
    ignored = any(first.find([name]) == relation for name in options.ignore)
    typed = (len(kinds) > 1 and not ignored) if options.typed is None else options.typed
    options = replace(options, source=source, target=target, relation=relation if typed else None)
    first = first.with_note(layout.described(TRIPLES))
    return read_edge_tables([first, *later], options, nodes, lone_ends)


def _read_konect(
    kind: re.Match[bytes], tables: Iterator[Table], options: Options, nodes: NodeRows | None
) -> ParsedGraph:
    structure, weights = kind.groups()
    if weights == b"dynamic":
        raise InputError(f"{next(tables).origin} adds and removes edges. Give one snapshot.")
    if weights == b"unweighted" and not options.weight:
        options = replace(options, use_weights=False)
    if options.wants_links and options.split_by in ("time", "timestamp"):
        options = replace(options, split_by=_KONECT_TIME)
    if structure == b"bip":
        tables = map(_with_bipartite_ids, tables)
    parsed = read_edge_tables(tables, replace(options, bipartite=bool(options.bipartite)), nodes)
    return replace(parsed, undirected=structure != b"asym")


def _with_bipartite_ids(table: Table) -> Table:
    ends = {"1": "left " + table.text("1"), "2": "right " + table.text("2")}
    note = "the graph is bipartite, so its ids are 'left N' and 'right N'."
    return replace(table, frame=table.frame.assign(**ends)).with_note(note)


def _with_own_nodes(
    read: Callable[[NodeRows | None], ParsedGraph],
    own: NodeRows,
    nodes: NodeRows | None,
    options: Options,
) -> ParsedGraph:
    """Read edges with the node table that their file holds, unless ``--nodes`` gives another."""
    if nodes is None:
        return with_node_table(read(own), own, options)
    parsed = read(nodes)
    note = f"{own.table.origin}: its own rows of nodes give way to {nodes.table.origin}."
    return replace(parsed, notes=(*parsed.notes, note))
