"""Reads the literals in networkx's text files: ``(0, 1)`` as an id, and ``{'weight': 2}``."""

import ast
import codecs
import contextlib
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from disen_dgl.data.tables.table import Table, as_text
from disen_dgl.io.files import Source

_ITEM = rb"(?:-?[0-9.]+|'[^'\"\n]*')"
_TUPLE = re.compile(rb"(?<![^ ,\r\n])\(%b(?:, ?%b)+\)(?![^ ,\r\n])" % (_ITEM, _ITEM))
_DICT = re.compile(
    rb"(?<![^\r\n])([^{\r\n]*[ ,\t;|])(\{(?:['\"][^\r\n]*)?\})(?=[ \t]*(?:[\r\n]|$))"
)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_BYTES_TO_TRY = 2000
_LONGEST_DICT = 10_000  # characters


def with_literals_quoted(source: Source) -> Source:
    """Put quotation marks around tuples and dicts, so that each is one cell."""
    data = source.data.removeprefix(codecs.BOM_UTF8)
    start = data[:_BYTES_TO_TRY]
    if _DICT.search(start):
        data = _DICT.sub(lambda found: b'%b"%b"' % (found[1], found[2].replace(b'"', b'""')), data)
    if _TUPLE.search(start) and not re.search(
        rb'[\t;|"]', _DICT.sub(rb"\1", start.rpartition(b"\n")[0])
    ):
        lines = (line.partition(b'"{') for line in data.splitlines())
        data = b"\n".join(_TUPLE.sub(rb'"\g<0>"', ends) + mark + rest for ends, mark, rest in lines)
    return replace(source, data=data)


def with_attributes_spread(table: Table) -> Table:
    """Give rows of two ends and a dict a column for each key."""
    if table.has_header or len(table.names) != 3 or not table.text("3").str.startswith("{").all():
        return table
    codes, distinct = table.text("3").factorize()
    records = [_parsed_dict(cell) for cell in distinct]
    if None in records:
        raise table.error(codes == records.index(None), "cannot read the edge's attributes.")
    attributes = pd.DataFrame(records, dtype=object)
    if "weight" in attributes:  # networkx leaves out a weight of 1
        attributes["weight"] = attributes["weight"].where(attributes["weight"].notna(), 1)
    columns = [
        as_text(attributes[name]).iloc[codes].set_axis(table.frame.index) for name in attributes
    ]
    table = replace(table, frame=pd.concat([table.frame[["1", "2"]], *columns], axis=1))
    return table.headed(["source", "target", *map(str, attributes.columns)])


def _parsed_dict(cell: str) -> dict[Any, Any] | None:
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if len(cell) <= _LONGEST_DICT:  # literal_eval runs no code, but its memory has no bound
            found = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", cell))
            return found if isinstance(found, dict) else None
    return None
