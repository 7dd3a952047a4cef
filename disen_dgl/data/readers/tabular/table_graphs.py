"""Reads a graph from a table of any layout: text, a workbook, Parquet, a DataFrame or an array."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from disen_dgl.data.arrays import checked_matrix
from disen_dgl.data.options import ADJACENCY_LIST, EDGES, MATRIX, TRIPLES, Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import are_among
from disen_dgl.data.readers.column_names import names_both_ends
from disen_dgl.data.readers.edge_attributes import hint_columns
from disen_dgl.data.readers.tabular import adjacency_list, matrix_table, mixed_table
from disen_dgl.data.readers.tabular.edge_list import read_edge_list
from disen_dgl.data.readers.tabular.end_columns import named_ends, possible_ends, question, readings
from disen_dgl.data.readers.tabular.header import with_header_decided
from disen_dgl.data.readers.tabular.node_table import (
    NodeRows,
    join,
    node_rows,
    text_node_table,
    with_distinct_ids,
)
from disen_dgl.data.readers.tabular.typed_tables import with_node_table
from disen_dgl.data.tables import python_literals, sheets
from disen_dgl.data.tables.delimited import (
    Row,
    header_of,
    open_text,
    read_delimited,
    table_of,
    with_header_checked,
)
from disen_dgl.data.tables.numbers import ANY_DATE, looks_numeric, read_numbers
from disen_dgl.data.tables.table import ROW_NAMES, TEXT, Table, from_frame, listed, plain_name
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source

_DESCRIPTIONS = {
    MATRIX: "a matrix",
    TRIPLES: "triples of subject, relation and object",
    ADJACENCY_LIST: "an adjacency list, with a node and its neighbours in each row",
}
_TRIPLE_ENDS = (["subject", "object"], ["head", "tail"])
_ROWS_TO_JUDGE = 50_000
_KONECT_TIME = "4"
_KONECT = re.compile(rb"\W*%\s*(sym|asym|bip)\s+(\w+)")  # its first line, as in "% sym posweighted"


def read_text(source: Source, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read delimited text, which is in UTF-8."""
    if not source.data[:1000].strip(b"\xef\xbb\xbf \t\r\n") and options.for_model:
        return without_edges(source.name, options, nodes)
    if source.suffix == ".sif" and options.layout is None:
        return _read_triples(adjacency_list.sif_table(source), options, nodes, lone_ends=True)
    text = open_text(python_literals.with_literals_quoted(source))
    if stacked := mixed_table.stacked_tables(source, text, options):
        own = node_rows(text_node_table(stacked[1], options), options)
        return _with_own_nodes(partial(read_text, stacked[0], options), own, nodes, options)
    is_header = partial(names_both_ends, options)
    usual = ADJACENCY_LIST if source.suffix in (".adjlist", ".adj") else None
    asked = (options.layout or usual) == ADJACENCY_LIST
    unnamed = not asked and _is_open(options) and not header_of(text, is_header)
    if asked or (unnamed and adjacency_list.may_be_adjacency_list(text)):
        lists = adjacency_list.neighbour_rows(text.rows, text.separator)
        if verdict := asked or adjacency_list.is_adjacency_list(text, lists):
            return _read_lists(lists, source.name, options, nodes)
        if verdict is None:
            first = pd.DataFrame([row.cells for row in text.sample[:3]]).rename(columns=str)
            raise _question(Table(first, source.name, has_header=False), options, ADJACENCY_LIST)

    table = table_of(text, is_header, options.resolved.edge_label, ragged=options.layout == EDGES)
    del text
    if len(table.names) < 2:
        raise InputError(f"{source.name} has one column, but an edge list needs two.")
    if konect := _KONECT.match(source.data[:100]):
        return _read_konect(konect, with_header_checked(table), options, nodes)
    if _is_matrix(table, options):
        return _read_matrix(table, options, nodes)
    table = with_header_decided(python_literals.with_attributes_spread(table), options, nodes)
    return _read_rows(with_header_checked(table), options, nodes)


def read_workbook(source: Source, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a workbook's sheet of edges, and its sheet of nodes if it has one."""
    book = sheets.read_sheets(source)
    of_nodes = sheets.find_sheet(book, "nodes", options, source.name)
    others = {name: sheet for name, sheet in book.items() if name != of_nodes}
    of_edges = sheets.choose_sheet(others or book, "edges", options, source.name)
    read = partial(read_text, book[of_edges], options)
    own = None
    if of_nodes and of_nodes != of_edges and nodes is None:
        own = text_node_table(book[of_nodes], options)
    if own and len(own.frame):
        parsed = _with_own_nodes(read, node_rows(own, options), None, options)
    else:
        parsed = read(nodes)
        of_nodes = next((n for n in book if nodes and book[n].name == nodes.table.origin), None)
    unused = [name for name in book if name not in (of_edges, of_nodes)]
    note = f"{source.name}: not used: the sheets {listed(unused)}. --key nodes=NAME reads one."
    return parsed.with_notes(note) if unused else parsed


def read_frame(frame: pd.DataFrame, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a DataFrame. An index without a name matters only as the names of a matrix's rows."""
    if frame.index.nlevels > 1 and not any(frame.index.names) and frame.shape[1] < 2:
        frame = frame.rename_axis([f"level {n + 1}" for n in range(frame.index.nlevels)])
    if frame.columns.empty and frame.index.nlevels == 1:
        return without_edges("the edge table", options, nodes)
    if not any(frame.index.names):
        mirrored = set(frame.index[: frame.shape[1] + 1]) == set(frame.columns)
        counts = pd.api.types.is_integer_dtype(frame.index) and not mirrored
        plain = counts or frame.index.nlevels > 1 or ROW_NAMES[0] in frame.columns
        frame = frame.reset_index(drop=True) if plain else frame.rename_axis(ROW_NAMES[0])
    return read_table(from_frame(frame, "the edge table"), options, nodes)


def read_table(table: Table, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a table whose header, or lack of one, is known."""
    if options.layout == ADJACENCY_LIST:
        cells = zip(table.frame.index, *map(table.text, table.names), strict=True)
        lists = adjacency_list.neighbour_rows((Row(line, row) for line, *row in cells), "\t")
        return _read_lists(lists, table.origin, replace(options, header=False), nodes)
    read = _read_matrix if _is_matrix(table, options) else _read_rows
    return read(table, options, nodes)


def without_edges(origin: str, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Return the nodes alone, as if from an empty edge list with the columns that a model knows."""
    known = options.resolved
    names = filter(None, (known.source_type, known.target_type, known.relation))
    table = Table(pd.DataFrame(columns=["source", "target", *names], dtype=TEXT), origin)
    parsed = read_edge_list(table, replace(options, source=None, target=None), nodes)
    return replace(parsed, notes=())


def _is_open(options: Options) -> bool:
    """Return whether the options leave the layout to be found out."""
    columns = options.source or options.target or options.weight or options.edge_hints
    return not (options.layout or columns)


def _noted(table: Table, layout: str) -> Table:
    return table.with_note(f"read as {_DESCRIPTIONS[layout]}.")


def _question(table: Table, options: Options, layout: str) -> InputError:
    what = f"it could be {_DESCRIPTIONS[layout]}, or edges between its first two columns."
    return question(table, options, what, (layout, EDGES))


def _read_lists(
    lists: list[Row], origin: str, options: Options, nodes: NodeRows | None
) -> ParsedGraph:
    table = _noted(adjacency_list.adjacency_table(lists, origin, options.header), ADJACENCY_LIST)
    return read_edge_list(table, replace(options, bipartite=bool(options.bipartite)), nodes, True)


def _is_matrix(table: Table, options: Options) -> bool:
    if not _is_open(options):
        return options.layout == MATRIX
    verdict = matrix_table.is_matrix(table, bool(named_ends(table, options)))
    if verdict is None:
        raise _question(table, options, MATRIX)
    return verdict


def _is_triples(table: Table, options: Options) -> bool:
    """Decide for a table whose header is known. It may also list as many neighbours in each row."""
    names = possible_ends(table, options)
    named = named_ends(table, options)
    if options.layout or options.source or options.target or options.weight or len(names) < 3:
        return False
    if named or table.has_header:
        has_relation = table.find(["predicate", "relation"]) is not None
        return has_relation and list(map(plain_name, named)) in _TRIPLE_ENDS
    head = table.rows(slice(_ROWS_TO_JUDGE))
    layouts = []
    first, second, third = map(head.text, names[:3])
    outer = pd.concat([first, third])
    measures = looks_numeric(second) | second.str.match(ANY_DATE)
    words = not (measures.any() or are_among(second, outer).any() or options.edge_label)
    if words and (names[0], names[2]) in (found := readings(table, options)):
        few = second.nunique() < outer.nunique()
        later = any(target not in names[:3] for _, target in found)
        if few and found[0] == (names[0], names[2]) and are_among(first, third).any() and not later:
            return True
        layouts.append(TRIPLES)
    closed = (are_among(head.text(name), table.text(names[0])).all() for name in names[1:])
    if first.is_unique and (len(names) > 3 or not third.str.isdigit().all()) and all(closed):
        layouts.append(ADJACENCY_LIST)
    if layouts:
        what = f"is it {_DESCRIPTIONS[layouts[0]]}, or which columns are the ends of the edges?"
        raise question(table, options, what, layouts, readings(table, options))
    return False


def _read_matrix(table: Table, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    grid = matrix_table.as_grid(table.with_notation(options))
    edges, clash = matrix_table.edge_rows(grid)
    edges = with_header_checked(replace(edges, has_header=bool(grid.columns)))
    edges = _noted(replace(edges, has_header=True), MATRIX)
    two_kinds = clash if options.bipartite is None else options.bipartite
    options = replace(options, bipartite=two_kinds, source="row", target="column")
    return read_edge_list(edges, options, nodes, lone_ends=True)


def _read_rows(table: Table, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a table with a row for each edge, and perhaps rows for nodes among them."""
    if parts := mixed_table.node_and_edge_rows(table, options):
        return _with_own_nodes(partial(read_edge_list, parts[0], options), parts[1], nodes, options)
    plain = table.without(hint_columns(table, options).values())
    # Triples whose relation is the edge label are a plain list of edges.
    asked = options.layout == TRIPLES and len(plain.names) >= min(len(table.names), 3)
    if asked or _is_triples(plain, options):
        return _read_triples(table, options, nodes)
    # In a table of nodes that also names each one's parent, a root has none.
    own_table = nodes and nodes.table.origin == table.origin and nodes.id_column in table.names
    return read_edge_list(table, options, nodes, lone_ends=bool(own_table))


def _read_triples(
    table: Table, options: Options, nodes: NodeRows | None, lone_ends: bool = False
) -> ParsedGraph:
    plain = table.without(hint_columns(table, options).values())
    names = possible_ends(plain, options)
    if len(names) < 3:
        raise InputError(f"{table.origin} has {len(names)} columns, but triples need three.")
    source, target = named_ends(table, options) or (names[0], names[2])
    others = [name for name in names if name not in (source, target)]
    relation = plain.find(["predicate", "relation"]) or others[0]
    several = len(set(table.text(relation).unique()) - {""}) > 1
    ignored = relation in table.find_all(options.ignore)
    typed = (several and not ignored) if options.typed is None else options.typed
    options = replace(options, source=source, target=target, relation=relation if typed else None)
    return read_edge_list(_noted(table, TRIPLES), options, nodes, lone_ends)


def _read_konect(
    kind: re.Match[bytes], table: Table, options: Options, nodes: NodeRows | None
) -> ParsedGraph:
    structure, weights = kind.groups()
    if weights == b"dynamic":
        raise InputError(f"{table.origin} adds and removes edges. Give one snapshot.")
    if weights == b"unweighted" and not options.weight:
        options = replace(options, use_weights=False)
    if options.wants_links and options.split_by in ("time", "timestamp"):
        options = replace(options, split_by=_KONECT_TIME)
    if structure == b"bip":
        ends = {"1": "left " + table.text("1"), "2": "right " + table.text("2")}
        note = "the graph is bipartite, so its ids are 'left N' and 'right N'."
        table = table.with_columns(ends).with_note(note)
    options = replace(options, layout=EDGES, bipartite=bool(options.bipartite))
    return replace(read_edge_list(table, options, nodes), undirected=structure != b"asym")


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
    return parsed.with_notes(note)


def read_linqs(cites: Source, content: Source, options: Options) -> ParsedGraph:
    """Read LINQS's layout: ``.cites`` has (cited, citing), ``.content`` (id, features, class)."""
    table = with_header_checked(read_delimited(content, lambda _: False))
    nodes = with_distinct_ids(table.headed(["id", *table.names[1:-1], "class"]), "id")
    layout = replace(options, source="2", target="1", header=False, bipartite=False)
    parsed = join(read_text(cites, layout, nodes), nodes, layout)
    assert parsed.table is not None
    words = [read_numbers(parsed.table, name, "Mend it.") for name in table.names[1:-1]]
    # Nodes without a row have NaN here.
    matrix = checked_matrix(np.nan_to_num(np.column_stack(words)), content.name) if words else None
    return replace(
        parsed, table=replace(parsed.table, frame=parsed.table.frame[["class"]]), matrix=matrix
    )
