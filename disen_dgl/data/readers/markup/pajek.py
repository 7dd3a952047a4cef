"""Reads Pajek's ``.net`` files.

networkx tells vertices apart by their names, which may repeat, and reads one section of edges.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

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
_DRAWING = re.compile(r"[ibl]c|[xy]_fact|s_size|l?phi|[rqwcpsa]|bw|l[apr]|ap|fos|font|[hka][12]")


def read_pajek(source: Source, options: Options) -> ParsedGraph:
    """Read a network. Its vertices' names are their ids if all differ, or else the numbers."""
    import networkx as nx

    graph = nx.MultiDiGraph()
    with parsing(source.name):
        names, notes = _fill(graph, source)
    if len(set(names.values()) - {""}) == len(graph) and (options.id or "").lower() != "id":
        graph = nx.relabel_nodes(graph, names)
    elif names:
        nx.set_node_attributes(graph, names, "name")
        notes.append(f"{source.name}: the vertices' numbers are their ids, and not their names.")
    edges = [attributes for *_, attributes in graph.edges(data=True)]
    if all(each["weight"] == 1 for each in edges) and not options.weight:
        for each in edges:
            del each["weight"]
    by_number = options.id == "id" and options.nodes is None
    options = replace(options, id=None) if by_number else options
    undirected = all(each[BOTH_WAYS] for each in edges)
    parsed = from_parsed_file(graph, source.name, options, undirected, drawing=_DRAWING)
    left_out = {**parsed.left_out, "name": "names"}
    parsed = replace(parsed, left_out=left_out, notes=(*notes, *parsed.notes))
    return parsed.with_choices(id="id") if by_number else parsed


def _fill(graph: Any, source: Source) -> tuple[dict[str, str], list[str]]:
    """Add the file's vertices, by number, and its edges. Return the vertices' names, and notes."""
    names: dict[str, str] = {}
    relations: dict[str, str] = {}
    skipped: list[str] = []
    section, relation, first_mode, row = "", "", 0, 0
    for number, line in enumerate(source.text().splitlines(), 1):
        cells = [quoted or bare for quoted, bare in _CELL.findall(line)]
        place = f"{source.name}, line {number}"
        if not cells or cells[0].startswith("%"):
            continue
        if cells[0].startswith("*"):
            section = cells[0][1:].lower()
            relation = ""
            row = 0
            if section == "vertices" and len(graph):  # those of a partition or of another network
                skipped.append(f"all from line {number}")
                break
            if section == "vertices":
                count, first_mode = int(cells[1]), int("".join(cells[2:3]) or 0)
                limits.check_limit(f"vertices in {place}", count, len(source.data) + _UNLISTED)
                graph.add_nodes_from(map(str, range(1, count + 1)))
            elif section in _EDGE_SECTIONS and (code := re.search(r":\s*(\d+)", line)):
                relation = code[1]  # as in *Arcs :1 "likes"
                relations.setdefault(relation, "".join(re.findall('"(.*)"', line)) or relation)
            elif section not in ("network", *_EDGE_SECTIONS):
                skipped.append(line.strip())
        elif section == "vertices" and cells[1:]:
            vertex = _vertex(cells[0], graph, place)
            names[vertex] = cells[1].strip()
            graph.nodes[vertex].update(_attributes(cells[2:]))
        elif section in _EDGE_SECTIONS:
            own = cells.pop(0)[:-1] if cells[0].endswith(":") else relation
            common: dict[str, Any] = {BOTH_WAYS: section.startswith("edges")}
            common |= {"relation": relations.get(own, own)} if own else {}
            row += 1
            for ends, weight, rest in _edges_of_row(section, cells, row, first_mode, place):
                attributes = {"weight": float(weight), **_attributes(rest), **common}
                graph.add_edges_from([(*(_vertex(end, graph, place) for end in ends), attributes)])
        elif not section:
            raise InputError(f"{place}: a Pajek file begins with *Vertices or *Network.")
    return names, [f"{source.name}: not used: {listed(skipped)}."] if skipped else []


def _edges_of_row(
    section: str, cells: list[str], row: int, first_mode: int, place: str
) -> Iterator[tuple[list[str], str, list[str]]]:
    """Yield the ends of each edge in a row, its weight and its other cells."""
    if section == "matrix":
        columns = enumerate(cells, first_mode + 1)
        yield from (([str(row), str(column)], cell, []) for column, cell in columns if float(cell))
    elif section.endswith("list"):
        yield from (([cells[0], other.lstrip("-")], "1", []) for other in cells[1:])
    else:
        weighted = len(cells) > 2 and _NUMBER.fullmatch(cells[2])
        if len(cells) < 2 or (len(cells) == 3 and not weighted):
            raise InputError(f"{place}: an edge has two vertices' numbers, and perhaps a weight.")
        yield cells[:2], cells[2] if weighted else "1", cells[2:]


def _vertex(cell: str, graph: Any, place: str) -> str:
    if (number := cell.lstrip("0")) not in graph:
        raise InputError(f"{place}: {cell[:40]!r} is no vertex from 1 to {len(graph):,}.")
    return number


def _attributes(cells: list[str]) -> dict[str, str]:
    """Return the pairs of name and value, without the places, shapes and times among them."""
    rest = iter(cells)
    names = (n for n in rest if not (_NUMBER.fullmatch(n) or n.lower() in _SHAPES or n[:1] == "["))
    return dict(zip(names, rest, strict=False))
