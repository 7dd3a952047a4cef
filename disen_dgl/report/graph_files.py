"""Writes a graph with its reasons as GraphML or GEXF, for Gephi and Cytoscape.

The files are written piece by piece: networkx's writers hold kilobytes for each edge.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from numpy.typing import NDArray

from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.node_columns import display_names
from disen_dgl.data.tables.table import LIST_SEPARATOR, as_text
from disen_dgl.factors.explanation import Explanation
from disen_dgl.io.writing import replacing
from disen_dgl.report.templates import template

GRAPH_SUFFIXES = (".graphml", ".gexf")
_TYPES = {"f": "double", "i": "long"}  # by NumPy's kind; the rest is text
_OWN_COLUMNS = {"node": 2, "edge": 4}  # id and label; source, target, weight and kind
_ENDS = ("source", "target")
# What XML cannot hold, and a backslash that would pass for the spelling of such a character.
_SPELLED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|\\(?=x[0-9a-f]{2}|ufff[ef])")
_KEPT_SPACES = {ord(each): f"&#{ord(each)};" for each in "\t\n\r"}


def write_graph(
    explanation: Explanation, path: Path, predictions: pd.DataFrame | None = None
) -> None:
    """Write the format that the name ends in. Each column of the table is an edge attribute."""
    nodes, tables = _node_table(explanation, predictions), _edge_tables(explanation)
    first = next(tables)
    edges = (_rows(table, "edge") for table in itertools.chain([first], tables))
    pieces = template(f"graph{path.suffix.lower()}").generate(
        directed=explanation.data.directed,
        weighted=explanation.data.provenance.weights is not None,
        attributes={"node": _attributes(nodes, "node"), "edge": _attributes(first, "edge")},
        nodes=_rows(nodes, "node"),
        edges=itertools.chain.from_iterable(edges),
    )
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def _node_table(explanation: Explanation, predictions: pd.DataFrame | None) -> pd.DataFrame:
    """Return each node's id and title, its type, and what is known and predicted of it."""
    data = explanation.data
    shown, labels = display_names(data), data.labels.numpy()
    nodes = pd.DataFrame({"id": data.ids, "label": data.ids if shown is None else shown})
    if data.types:
        nodes["type"] = data.types.names_of(np.arange(len(nodes)))
        nodes["id"] = _typed(nodes["type"], nodes["id"])
    names = np.array([*data.class_names, ""], object)
    if labels.dtype.kind == "f":
        nodes["value"] = labels
    elif data.multilabel:
        nodes["class"] = [LIST_SEPARATOR.join(names[row.nonzero()]) for row in labels]
    elif data.class_names:
        nodes["class"] = names[labels]
    # The prefixes keep Gephi from taking a column such as size or color for its drawing.
    if (known := data.hints.factors) is not None:
        nodes = nodes.join(known.reset_index(drop=True).add_prefix("known_"))
    if predictions is None:
        return nodes
    found = predictions.reset_index(drop=True)
    ids = pd.Series(predictions.index)
    found.index = _typed(found.pop("type"), ids) if data.types else ids
    if explanation.hint == "columns":
        return nodes.join(found.add_prefix("predicted_"), on="id")
    return nodes.join(found.rename(columns={"label": "predicted", "value": "predicted"}), on="id")


def _edge_tables(explanation: Explanation) -> Iterator[pd.DataFrame]:
    """Yield the explanation's table, with each link's weight and kind after its ends."""
    data, start = explanation.data, 0
    weights, named = _link_weights(explanation), _given_names(explanation)
    for table in explanation.table_in_pieces():
        rows, start = slice(start, start + len(table)), start + len(table)
        for end in _ENDS if data.types else ():  # an id may occur once in each type
            table[end] = _typed(table.pop(f"{end}_type"), table[end])
        table.insert(2, "weight", weights[rows])
        table.insert(3, "kind", table.get("relation", ""))
        yield table if named is None else table.assign(known_reason=named[rows])


def _link_weights(explanation: Explanation) -> NDArray[Any]:
    """Return the weights as the user gave them, and not as a model scales them."""
    data, links = explanation.data, explanation.edges.shape[1]
    weights = data.provenance.weights
    if weights is None or data.types:  # a typed graph's links are its first edges
        return np.ones(links) if weights is None else weights[:links]
    both = (data.adjacency.ends(), explanation.edges)
    edges, wanted = (link_keys(ends[0], ends[1], len(data.ids), True) for ends in both)
    return np.asarray(weights[pd.Index(edges).get_indexer(wanted)])


def _given_names(explanation: Explanation) -> NDArray[Any] | None:
    """Return the names that ``--edge-label`` gives each link."""
    data = explanation.data
    if (examples := data.hints.examples) is None:
        return None
    ends, codes, names = examples
    named, links = (
        link_keys(each[0], each[1], len(data.ids), data.directed)
        for each in (ends, explanation.edges)
    )
    given = pd.Series(np.array(names, object)[codes]).groupby(named).agg(LIST_SEPARATOR.join)
    return np.asarray(given.reindex(links))


def _typed(types: pd.Series, ids: pd.Series) -> pd.Series:
    """A type's own colons are escaped, or the type ``a:b`` would meet an id ``b:c`` of ``a``."""
    return types.str.replace(r"([%:])", r"%\1", regex=True) + ":" + ids


def _attributes(table: pd.DataFrame, owner: str) -> list[tuple[str, Markup, str]]:
    """Return the key, the name and the type of each column that the formats have no place for."""
    others = enumerate(table.dtypes.iloc[_OWN_COLUMNS[owner] :].items())
    return [
        (f"{owner[0]}a{n}", _xml(name), _TYPES.get(of.kind, "string")) for n, (name, of) in others
    ]


def _rows(table: pd.DataFrame, owner: str) -> Iterator[tuple[Any, list[tuple[str, Any]]]]:
    """Yield each row's first cells, and the key and value of the others that are not blank."""
    own, keys = _OWN_COLUMNS[owner], [key for key, *_ in _attributes(table, owner)]
    for row in zip(*(_cells(column) for _, column in table.items()), strict=True):
        yield row[:own], [each for each in zip(keys, row[own:], strict=True) if each[1] != ""]


def _cells(column: pd.Series) -> Iterable[Any]:
    if column.dtype.kind not in _TYPES:
        return map(_xml, as_text(column))
    values = column.to_numpy()
    values = values.astype(float).round(6) if values.dtype == np.float32 else values
    return list(np.where(column.isna(), "", values.astype(object)))


def _xml(text: str) -> Markup:
    """Escape a text. Characters that XML cannot hold are spelled out, as Python does."""
    spelled = _SPELLED.sub(lambda found: _spelled_out(ord(found[0])), text)
    return Markup(str(escape(spelled)).translate(_KEPT_SPACES))


def _spelled_out(code: int) -> str:
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"
