"""Reads Pajek's ``.net`` files with networkx, after rewriting them in the one form that it takes.

networkx tells vertices apart by their names, which may repeat, and reads one section of edges.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from disen_dgl.data import limits
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.markup.attributes import BOTH_WAYS, from_parsed_file
from disen_dgl.data.tables.numbers import PLAIN_NUMBER
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

_CELL = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER = re.compile(PLAIN_NUMBER)
_EDGE_SECTIONS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")
_UNLISTED = 100_000  # vertices that a file may declare beyond one for each of its bytes
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")


def read_pajek(source: Source, options: Options) -> ParsedGraph:
    """Read a network. Its vertices' names are their ids if all differ, or else the numbers."""
    import networkx as nx

    with parsing(source.name):
        vertices, edges, notes = _sections(source)
        names = {number: cells[0].strip() for number, cells in vertices.items() if cells}
        lines = [f"*vertices {len(vertices)}"]
        lines += [shlex.join([n, n, *_attributes(cells[1:])]) for n, cells in vertices.items()]
        graph = nx.parse_pajek([*lines, "*arcs", *map(shlex.join, edges)])
    for number, attributes in graph.nodes(data=True):
        for name in list(attributes) if len(vertices[number]) < 2 else ["id"]:
            del attributes[name]
    named = len(set(names.values()) - {""}) == len(graph) and (options.id or "").lower() != "id"
    if named:
        graph = nx.relabel_nodes(graph, names)
    elif names:
        nx.set_node_attributes(graph, names, "name")
        notes.append(f"{source.name}: the vertices' numbers are their ids, and not their names.")
    undirected = all(BOTH_WAYS in cells for cells in edges)
    if all(float(cells[2]) == 1 for cells in edges):
        options = replace(options, use_weights=False)
    by_number = options.id == "id" and options.nodes is None
    parsed = from_parsed_file(
        graph, source.name, replace(options, id=None) if by_number else options, undirected
    )
    return replace(
        parsed,
        left_out={**parsed.left_out, "name": "names"},
        columns={**parsed.columns, "id": "id"} if by_number else parsed.columns,
        notes=(*notes, *parsed.notes),
    )


def _sections(source: Source) -> tuple[dict[str, list[str]], list[list[str]], list[str]]:
    """Return the cells of each vertex by its number, the cells of each edge, and notes."""
    vertices: dict[str, list[str]] = {}
    edges, skipped, section, first_mode, row = [], list[str](), "", 0, 0
    lines = source.text().splitlines()
    for number, line in enumerate(lines, 1):
        cells = [quoted or bare for quoted, bare in _CELL.findall(line)]
        place = f"{source.name}, line {number}"
        if not cells or cells[0].startswith("%"):
            continue
        if cells[0].startswith("*"):
            section, row = cells[0][1:].lower(), 0
            if section == "vertices" and vertices:  # those of a partition or of another network
                skipped.append(f"all from line {number}")
                break
            if section == "vertices":
                limits.check_limit(
                    f"vertices in {place}", int(cells[1]), len(source.data) + _UNLISTED
                )
                vertices = {str(each): [] for each in range(1, int(cells[1]) + 1)}
                first_mode = int(cells[2]) if cells[2:] else 0
            elif section != "network" and (section not in _EDGE_SECTIONS or cells[1:]):
                skipped.append(line.strip())
        elif section == "vertices":
            vertices[_vertex(cells[0], vertices, place)] = cells[1:]
        elif section in _EDGE_SECTIONS:
            row += 1
            for ends, rest in _edges_of_row(section, cells, row, first_mode, place):
                marks = [BOTH_WAYS, "1"] * section.startswith("edges")
                edges.append(
                    [*(_vertex(end, vertices, place) for end in ends), *rest[:1], *marks, *rest[1:]]
                )
        elif not section:
            raise InputError(f"{place}: a Pajek file begins with *Vertices or *Network.")
    return vertices, edges, [f"{source.name}: not used: {listed(skipped)}."] * bool(skipped)


def _edges_of_row(
    section: str, cells: list[str], row: int, first_mode: int, place: str
) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the ends of each edge in a row, and its weight followed by its attributes."""
    if section == "matrix":
        for column, cell in enumerate(cells, first_mode + 1):
            if float(cell):
                yield [str(row), str(column)], [cell]
    elif section.endswith("list"):
        yield from (([cells[0], other.lstrip("-")], ["1"]) for other in cells[1:])
    else:
        weighted = len(cells) > 2 and _NUMBER.fullmatch(cells[2])
        if len(cells) < 2 or (len(cells) == 3 and not weighted):
            raise InputError(f"{place}: an edge has two vertices' numbers, and perhaps a weight.")
        yield cells[:2], cells[2:] if weighted else ["1", *cells[2:]]


def _vertex(cell: str, vertices: dict[str, list[str]], place: str) -> str:
    if (number := cell.lstrip("0")) not in vertices:
        raise InputError(f"{place}: {cell[:40]!r} is no vertex from 1 to {len(vertices):,}.")
    return number


def _attributes(cells: list[str]) -> list[str]:
    """Return x, y, a shape and then pairs of name and value, of which Pajek needs none."""
    position = [cell for cell in cells[:3] if _NUMBER.fullmatch(cell)]
    position = position if cells[: len(position)] == position else []
    rest = cells[len(position) :]
    has_shape = bool(rest) and (rest[0].lower() in _SHAPES or len(rest) % 2 == 1)
    return [*[*position, "0", "0"][:2], rest[0] if has_shape else _SHAPES[0], *rest[has_shape:]]
