"""Reads GML with networkx, after mending what other programs write and it refuses."""

import re
from dataclasses import replace

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.column_names import WEIGHT_NAMES
from disen_dgl.data.readers.markup.attributes import BOTH_WAYS, from_parsed_file
from disen_dgl.io.files import Source, parsing

_TOKEN = re.compile(r'"[^"]*"|#[^\n]*|[\[\]]|[^\s\[\]"]+')
_SPECIAL_NUMBERS = {"inf": "+INF", "+inf": "+INF", "-inf": "-INF", "nan": "NAN", "-nan": "NAN"}
_WITHOUT_POINT = re.compile(r"([+-]?[0-9]+)([eE][+-]?[0-9]+)")
_WORD = re.compile(r"[A-Za-z]\w*")


def read_gml(source: Source, options: Options) -> ParsedGraph:
    """Read GML. As in networkx, the nodes' ``label``s are their ids, if they all differ."""
    import networkx as nx

    with parsing(source.name):
        tokens, directed = _mended(source.text())
        graph = nx.parse_gml(tokens, label=None)
    undirected = not directed
    for *_, attributes in graph.edges(data=True):
        one_way = attributes.pop("directed", directed) in (1, "true")
        attributes[BOTH_WAYS] = not one_way
        undirected = undirected and not one_way
    names = {node: str(name).strip() for node, name in graph.nodes("label", default="")}
    named = len(set(names.values()) - {""}) == len(graph)
    if options.nodes is None and options.resolved.id == "id":
        nx.set_node_attributes(graph, {node: node for node in graph}, "id")
    if named and options.nodes is None and not options.resolved.id:
        # As for a model, no edge column is then dropped as idle. Stored jobs depend on that.
        options = replace(options, id="label", typed=False)
    elif named and options.nodes is not None and (options.id or "id").lower() != "id":
        graph = nx.relabel_nodes(graph, names)
    return from_parsed_file(graph, source.name, options, undirected, (*WEIGHT_NAMES, "value"))


def _mended(text: str) -> tuple[str, bool]:
    """Return the text as a directed multigraph's, and whether the file's graph is directed."""
    depth, key, directed = 0, None, False

    def mend(found: re.Match[str]) -> str:
        nonlocal depth, key, directed
        token = found[0]
        if token[0] == "#":
            return ""
        if token == "]" or key is None:
            depth = depth - (token == "]")
            key = None if token == "]" else token
            return "" if depth == 1 and key in ("directed", "multigraph") else token
        owner = key
        key = None
        if token == "[":
            depth += 1
            return "[ directed 1 multigraph 1 " if depth == 1 and owner == "graph" else token
        if depth == 1 and owner in ("directed", "multigraph"):
            directed |= owner == "directed" and token.strip('"').lower() in ("1", "true")
            return ""
        if token.lower() in _SPECIAL_NUMBERS:
            return _SPECIAL_NUMBERS[token.lower()]
        if token[0] == '"':
            return " ".join(token.splitlines())
        if number := _WITHOUT_POINT.fullmatch(token):
            return f"{number[1]}.0{number[2]}"
        return f'"{token}"' if _WORD.fullmatch(token) else token

    return _TOKEN.sub(mend, text), directed
