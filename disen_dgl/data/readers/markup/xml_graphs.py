"""Reads GraphML and GEXF with networkx, after mending what the formats allow and it refuses."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.markup.attributes import BOTH_WAYS, from_parsed_file
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, check_xml, parsing

if TYPE_CHECKING:
    import networkx as nx

_GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
_GEXF, _VIZ = "{http://www.gexf.net/1.2draft}", "{http://www.gexf.net/1.2draft/viz}"
_OF_GEXF_EDGES = ("kind", "start", "end", "timestamp")  # which networkx drops or refuses
_TRUE = ("true", "1")
_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("int", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": lambda text: ("false", "0", *_TRUE).index(text.lower()),
}


def read_xml(source: Source, options: Options) -> ParsedGraph:
    """Read GraphML or GEXF, whichever the file holds. It declares its own encoding."""
    check_xml(source.name, source.data)
    with parsing(source.name):
        root = ElementTree.fromstring(source.data.lstrip())
        parse = _parse_gexf if _local(root) == "gexf" else _parse_graphml
        graph, undirected, notes = parse(root, source.name)
    parsed = from_parsed_file(graph, source.name, options, undirected)
    return replace(parsed, notes=(*notes, *parsed.notes))


def _parse_graphml(root: Element, origin: str) -> tuple[nx.MultiDiGraph, bool, list[str]]:
    """Return the graph, whether all its edges are undirected, and notes."""
    import networkx as nx

    for element in root.iter():
        element.tag = element.tag if element.tag.startswith("{") else _GRAPHML + element.tag
    top = _only_graph(root, _GRAPHML, origin)
    notes = _mend_values(root, origin)
    graphs = list(top.iter(f"{_GRAPHML}graph"))
    if len(graphs) > 1:
        notes.append(f"{origin}: {len(graphs) - 1} nested graph(s) were made one.")
    SubElement(
        root, f"{_GRAPHML}key", {"id": BOTH_WAYS, "attr.name": BOTH_WAYS, "attr.type": "int"}
    )
    undirected = top.get("edgedefault") != "directed"
    members = []
    for graph in graphs:
        default = str(graph.get("edgedefault", top.get("edgedefault")) == "directed").lower()
        for edge in graph.findall(f"{_GRAPHML}edge"):
            one_way = edge.get("directed", default).strip().lower() in _TRUE
            undirected &= not one_way
            edge.attrib = {end: edge.attrib[end] for end in ("source", "target")}
            SubElement(edge, f"{_GRAPHML}data", key=BOTH_WAYS).text = str(int(not one_way))
        members += [each for each in graph if _local(each) in ("node", "edge", "hyperedge")]
    for number, member in enumerate(members):
        member[:] = member.findall(f"{_GRAPHML}data")
        member.attrib.pop("yfiles.foldertype", None)
        member.set("id", member.attrib["id"] if _local(member) == "node" else str(number))
    top[:], top.attrib = members, {"edgedefault": "directed"}
    text = ElementTree.tostring(root, "unicode")
    return nx.parse_graphml(text, force_multigraph=True), undirected, notes


def _mend_values(root: Element, origin: str) -> list[str]:
    """Strip GraphML's values, and give each key a type that all its values have. Return notes."""
    keys = {key.attrib["id"]: key for key in root.findall(f"{_GRAPHML}key")}
    nested = set()
    for key in keys.values():
        kind = key.get("attr.type", "") if key.get("attr.type") in _PARSERS else "string"
        key.attrib = {"attr.name": key.attrib["id"], **key.attrib, "attr.type": kind}
    for owner in list(root.iter()):
        for value in [each for each in owner if _local(each) in ("data", "default")]:
            key = owner if _local(value) == "default" else keys[value.attrib["key"]]
            value.text = (value.text or "").strip()
            if len(value) and "yfiles.type" not in key.attrib:
                value.text = " ".join(" ".join(value.itertext()).split())
                value[:] = []
                nested.add(key.attrib["attr.name"])
            if not value.text and not len(value):
                value.text = None  # which networkx reads as blank, but not as a default
                owner[:] = [each for each in owner if each is not value or owner is not key]
            elif value.text and not _is_of_type(value.text, key.attrib["attr.type"]):
                key.set("attr.type", "string")
    for key in keys.values():
        if key.get("for", "all") == "all" and len(key):  # networkx needs a default for each kind
            key.set("for", "node")
            SubElement(root, key.tag, key.attrib, id=f"{key.get('id')} of edges").extend(key)
            root[-1].set("for", "edge")
    note = f"{origin}: read only the text of the nested values of {listed(sorted(nested))}."
    return [note] if nested else []


def _is_of_type(text: str, kind: str) -> bool:
    try:
        _PARSERS.get(kind, str)(text)
    except ValueError:
        return False
    return True


def _parse_gexf(root: Element, origin: str) -> tuple[nx.MultiDiGraph, bool, list[str]]:
    """Return the graph, whether all its edges are undirected, and notes."""
    import networkx as nx

    timed = False
    of_edges = [(edge, dict(edge.attrib)) for edge in root.iterfind(".//{*}edge")]
    for element in root.iter():  # every version's elements are read as those of 1.2
        element.tag = (_VIZ if "/viz}" in element.tag else _GEXF) + _local(element)
        for name in ("start", "end", "timestamp", "mode"):
            dynamic = element.attrib.pop(name, "static") != "static"
            timed |= dynamic and _local(element) not in ("edge", "graph")
        timed |= any(_local(each) in ("spells", "slices") for each in element)
        # networkx knows only the older ways to write a colour or a shape.
        unread = ("spells", "slices", "color", "shape")
        element[:] = [each for each in element if _local(each) not in unread]
    graph = _only_graph(root, _GEXF, origin)
    for attribute in root.iter(f"{_GEXF}attribute"):  # as text, values are read as a table's are
        attribute.attrib = {"title": attribute.attrib["id"], **attribute.attrib, "type": "string"}
    for value in root.iter(f"{_GEXF}attvalue"):
        value.attrib = {"for": value.get("id", ""), "value": "", **value.attrib}
    declared = SubElement(graph, f"{_GEXF}attributes", {"class": "edge"})
    SubElement(declared, f"{_GEXF}attribute", id=BOTH_WAYS, title=BOTH_WAYS, type="integer")
    for name in _OF_GEXF_EDGES:
        SubElement(declared, f"{_GEXF}attribute", id=f"disen {name}", title=name, type="string")
    default = graph.get("defaultedgetype", "undirected")
    undirected = default != "directed"
    for number, (edge, given) in enumerate(of_edges):
        one_way = edge.attrib.pop("type", default) == "directed"
        undirected &= not one_way
        edge.set("id", str(number))
        values = edge.find(f"{_GEXF}attvalues")
        values = SubElement(edge, f"{_GEXF}attvalues") if values is None else values
        SubElement(values, f"{_GEXF}attvalue", {"for": BOTH_WAYS, "value": str(int(not one_way))})
        for name in (each for each in _OF_GEXF_EDGES if each in given):
            SubElement(values, f"{_GEXF}attvalue", {"for": f"disen {name}", "value": given[name]})
    graph.set("defaultedgetype", "directed")
    parsed = nx.MultiDiGraph(nx.read_gexf(io.BytesIO(ElementTree.tostring(root))))
    for *_, attributes in parsed.edges(data=True):
        del attributes["id"]
    note = f"{origin}: spells and the nodes' times are not used. A value counts as last given."
    return parsed, undirected, [note] if timed else []


def _only_graph(root: Element, namespace: str, origin: str) -> Element:
    graphs = root.findall(f"{namespace}graph")
    if len(graphs) != 1:
        raise InputError(f"{origin} must hold one graph in GraphML or GEXF, and has {len(graphs)}.")
    return graphs[0]


def _local(element: Element) -> str:
    return element.tag.rpartition("}")[2]
