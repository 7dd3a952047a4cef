"""Tidies the attributes of a graph that was parsed from a file, and reads that graph."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.column_names import WEIGHT_NAMES
from disen_dgl.data.readers.objects import from_networkx
from disen_dgl.data.tables.table import listed

if TYPE_CHECKING:
    import networkx as nx

#: An edge attribute with which a reader marks the edges that its file calls undirected.
BOTH_WAYS = "disen both ways"
_STYLE = re.compile(
    r"(?i)[rgb]|size|width|height|shape(?:_?type)?|(?:\w+[._ ]?)?colou?r|fill|[ibl]c|[xy]_fact"
)
_DRAWING_PARTS = re.compile(r"(?:graphics|LabelGraphics|viz)\..*")  # of GML and GEXF


def from_parsed_file(
    graph: nx.MultiDiGraph,
    origin: str,
    options: Options,
    undirected: bool,
    weight_names: Sequence[str] = WEIGHT_NAMES,
    drawing: re.Pattern[str] = _DRAWING_PARTS,
) -> ParsedGraph:
    """Read a file's graph, which was parsed as a directed multigraph to keep its repeats."""
    for source, target, attributes in list(graph.edges(data=True)):
        both_ways = attributes.pop(BOTH_WAYS, False) and source != target
        if both_ways and options.directed and not undirected:
            graph.add_edges_from([(target, source, dict(attributes))])
    infinite = set()
    for _, attributes in graph.nodes(data=True):
        for name, value in attributes.items():
            attributes[name] = value.strip() if isinstance(value, str) else value
            if isinstance(value, float) and math.isinf(value):
                attributes[name] = None
                infinite.add(name)
    parsed = from_networkx(graph, options, origin, weight_names, partial(_edge_drawing, drawing))
    names = parsed.table.names if parsed.table else []
    left_out = dict.fromkeys([*filter(drawing.fullmatch, names), *_node_drawing(names)], "drawing")
    if infinite:
        note = f"{origin}: infinite values count as missing, in {listed(sorted(infinite))}."
        parsed = parsed.with_notes(note)
    return replace(parsed, undirected=undirected, left_out=left_out)


def _node_drawing(names: list[str]) -> list[str]:
    """Return the attributes that say how to draw a node. x and y alone may be a place on a map."""
    position = [name for name in names if name.lower() in ("x", "y", "z")]
    style = [name for name in names if _STYLE.fullmatch(name)]
    drawn = (len(position) > 1 and (style or "vx" in names)) or {"r", "g", "b", "size"} <= {*names}
    return [*position, *style] if drawn else []


def _edge_drawing(own: re.Pattern[str], names: list[str]) -> list[str]:
    """Return the attributes that say how to draw an edge. A width alone may be a road's."""
    drawn = {"r", "g", "b"} <= set(names) or any(re.search("(?i)colou?r$", n) for n in names)
    return [name for name in names if own.fullmatch(name) or (drawn and _STYLE.fullmatch(name))]
