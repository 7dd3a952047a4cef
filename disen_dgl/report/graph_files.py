"""Writes a graph with its reasons as GraphML or GEXF, for Gephi and Cytoscape.

The files are written piece by piece: networkx's writers hold kilobytes for each edge.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from disen_dgl.data.container import display_names
from disen_dgl.factors.explanation import Explanation, tables_of
from disen_dgl.io.writing import replacing
from disen_dgl.report.templates import template

GRAPH_SUFFIXES = (".graphml", ".gexf")
_TYPES = {"f": "double", "i": "long"}  # by NumPy's kind; the rest is text
_ENDS = ("source", "target")
# What XML cannot hold, and a backslash that would pass for the spelling of such a character.
_SPELLED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|\\(?=x[0-9a-f]{2}|ufff[ef])")
_KEPT_SPACES = {ord(each): f"&#{ord(each)};" for each in "\t\n\r"}


def write_graph(explanation: Explanation, path: Path) -> None:
    """Write the format that the name ends in. Each column of the table is an edge attribute."""
    data, shown = explanation.data, display_names(explanation.data)
    nodes = pd.DataFrame({"id": data.ids, "label": data.ids if shown is None else shown})
    if data.types:
        nodes["type"] = data.types.names_of(np.arange(len(nodes)))
        nodes["id"] = _typed(nodes["type"], nodes["id"])
    tables = map(_with_unique_ids, tables_of(explanation))
    first = next(tables)
    pieces = template(f"graph{path.suffix.lower()}").generate(
        directed=data.directed,
        typed=bool(data.types),
        nodes=_rows(nodes),
        attributes=[
            (_xml(name), _TYPES.get(dtype.kind, "string"))
            for name, dtype in first.dtypes.iloc[len(_ENDS) :].items()
        ],
        edges=itertools.chain.from_iterable(map(_rows, itertools.chain([first], tables))),
    )
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def _with_unique_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Put the type before a typed graph's ids, since an id may occur once in each type."""
    for end in _ENDS:
        if f"{end}_type" in table:
            table[end] = _typed(table.pop(f"{end}_type"), table[end])
    return table


def _typed(types: pd.Series, ids: pd.Series) -> pd.Series:
    """A type's own colons are escaped, or the type ``a:b`` would meet an id ``b:c`` of ``a``."""
    return types.str.replace(r"([%:])", r"%\1", regex=True) + ":" + ids


def _rows(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    columns = (
        column.to_numpy().astype(float if column.dtype.kind == "f" else int).round(6).tolist()
        if column.dtype.kind in _TYPES
        else map(_xml, column)
        for _, column in table.items()
    )
    return zip(*columns, strict=True)


def _xml(text: str) -> Markup:
    """Escape a text. Characters that XML cannot hold are spelled out, as Python does."""
    spelled = _SPELLED.sub(lambda found: _spelled_out(ord(found[0])), text)
    return Markup(str(escape(spelled)).translate(_KEPT_SPACES))


def _spelled_out(code: int) -> str:
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"
