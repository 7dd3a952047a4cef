"""Reads GraphML and GML, by networkx's parsers.

Both are parsed as directed multigraphs, so that repeated edges reach us to be counted.
"""

import re
from dataclasses import replace
from xml.etree import ElementTree

import networkx as nx

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.edge_list import WEIGHT_NAMES
from disen_dgl.data.readers.objects import from_networkx
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

_GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
_GML_TOKEN = re.compile(r'"[^"]*"|#[^\n]*|\bgraph\s*\[|\b(?:directed|multigraph)\s+([01])\b')
_DRAWING = {"graphics", "LabelGraphics"}  # yEd's and Gephi's positions and colours in GML


def read_graphml(source: Source, options: Options) -> ParsedGraph:
    if b"<!ENTITY" in source.data.replace(b"\0", b""):
        raise InputError(f"{source.name} defines XML entities, which could unpack without limit.")
    with parsing(source.name):
        root = ElementTree.fromstring(source.data)
        for element in root.iter():
            element.tag = element.tag if element.tag.startswith("{") else _GRAPHML + element.tag
        graphs = list(root.iter(f"{_GRAPHML}graph"))
        if len(graphs) != 1:
            raise InputError(f"{source.name} has {len(graphs)} graphs or subgraphs, not one.")
        edges = list(root.iter(f"{_GRAPHML}edge"))
        undirected = graphs[0].get("edgedefault") != "directed"
        undirected &= all(edge.get("directed") != "true" for edge in edges)
        graphs[0].set("edgedefault", "directed")
        for place, edge in enumerate(edges):
            edge.attrib = {"source": edge.attrib["source"], "target": edge.attrib["target"]}
            edge.set("id", str(place))
        for key in root.iter(f"{_GRAPHML}key"):  # both are optional, but networkx needs them
            key.attrib = {"attr.name": key.attrib["id"], "attr.type": "string", **key.attrib}
        graph = nx.parse_graphml(ElementTree.tostring(root, "unicode"), force_multigraph=True)
    return replace(from_networkx(graph, options, source.name), undirected=undirected)


def read_gml(source: Source, options: Options) -> ParsedGraph:
    """Read GML. As in networkx, the nodes' ``label``s are their ids, if they all differ."""
    directed = False

    def as_directed_multigraph(token: re.Match[str]) -> str:
        nonlocal directed
        if token[1]:
            directed |= token[0].startswith("directed") and token[1] == "1"
            return ""
        return f"{token[0]} directed 1 multigraph 1 " if token[0][0] == "g" else token[0]

    with parsing(source.name):
        graph = nx.parse_gml(_GML_TOKEN.sub(as_directed_multigraph, source.text()), label=None)
    names = {node: str(name) for node, name in graph.nodes("label", default="")}
    named = len(set(names.values()) - {""}) == len(graph)
    for node, attributes in graph.nodes(data=True):
        for key in _DRAWING:
            attributes.pop(key, None)
        if options.nodes is None and "id" in (options.id, options.remembered.get("id")):
            attributes["id"] = node
    if named and options.nodes is None and not options.id:
        options = replace(options, remembered={"id": "label", **options.remembered})
    elif named and options.nodes is not None and (options.id or "id").lower() != "id":
        graph = nx.relabel_nodes(graph, names)
    parsed = from_networkx(graph, options, source.name, (*WEIGHT_NAMES, "value"))
    return replace(parsed, undirected=not directed)
