"""Reads node-link JSON, as d3 takes it and networkx writes it."""

import json
import re
from typing import Any

from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import checked_ids
from disen_dgl.data.readers.column_names import WEIGHT_NAMES
from disen_dgl.data.readers.markup.attributes import from_parsed_file
from disen_dgl.data.tables.table import cell_text
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

_SIMULATION = re.compile(r"[vfp][xy]|index|key")  # what d3 and networkx add to nodes and links


def read_node_link(source: Source, options: Options) -> ParsedGraph:
    """Read ``nodes`` and ``links`` or ``edges``, whose ends are ids or places in ``nodes``."""
    import networkx as nx

    with parsing(source.name):
        stored = json.loads(source.text())
    parts: Any = stored if isinstance(stored, dict) else {}
    nodes, links = parts.get("nodes"), parts.get("links", parts.get("edges"))
    if not (_are_records(nodes) and _are_records(links, "source", "target")):
        raise InputError(
            f"{source.name} is no node-link JSON, which lists 'nodes', and 'links' or 'edges' with "
            "a 'source' and a 'target'. Export it as that, or as CSV or GraphML."
        )
    named = (key for key in ("id", "key", "name") if _are_records(nodes, key))
    key = next((k for k in named if k == "id" or len({str(n[k]) for n in nodes}) == len(nodes)), "")
    given = [_id(node.pop(key, place)) for place, node in enumerate(nodes)]
    ids = checked_ids(given, source.name).tolist()
    ends = [link.pop(end) for link in links for end in ("source", "target")]
    ends = [end.get(key, end.get("index")) if isinstance(end, dict) else end for end in ends]
    found = list(map(_id, ends))
    unknown = set(map(_id, ends)) - set(ids)
    if (unknown or key == "name") and all(type(n) is int and 0 <= n < len(ids) for n in ends):
        found = [ids[end] for end in ends]
    elif unknown:
        raise InputError(f"{source.name}: a link has the end {min(unknown)!r}, which is no node.")
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(zip(ids, nodes, strict=True))
    graph.add_edges_from(zip(found[::2], found[1::2], links, strict=True))
    undirected = parts.get("directed") is False
    weights = (*WEIGHT_NAMES, "value")
    with parsing(source.name):
        return from_parsed_file(graph, source.name, options, undirected, weights, _SIMULATION)


def _are_records(items: Any, *keys: str) -> bool:
    return isinstance(items, list) and all(
        isinstance(each, dict) and each.keys() >= set(keys) for each in items
    )


def _id(value: Any) -> str:
    return cell_text(tuple(value) if isinstance(value, list) else value).strip()
