"""Finds the node columns that speak of a graph in the user's words: names and categories."""

import re

import numpy as np
import pandas as pd

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.columns import CATEGORY, kind_of
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tables.numbers import as_categorical, looks_numeric
from disen_dgl.data.tables.table import Table, name_key, plain_name

# The likeliest first. Gephi calls a node's title its Label.
_NAME_COLUMNS = ("(?:display|full)?name", "label", "title", ".*(?:name|title|label)", "caption")
_SPLIT_WORD = re.compile(r"(?i)(?:is|in)?[ _]?(?:train(?:ing)?|val(?:id)?|test)[ _]?(?:mask)?\d*")


def display_names(data: GraphData) -> pd.Index | None:
    """Return the nodes' names or titles, if a column has them. A node without one has its id."""
    table = shown_table(data.provenance.parsed(), data.schema)
    if table is None or (column := name_column(table)) is None:
        return None
    names = pd.Index(table.text(column))
    return names.where(names != "", data.ids)


def node_categories(data: GraphData) -> pd.DataFrame:
    """Return the factors, the label and the other categorical node columns, in node order."""
    factors = {} if data.hints.factors is None else dict(data.hints.factors.items())
    others = _categorical_columns(data.provenance.parsed(), data.schema)
    columns = factors | {name: others[name] for name in others if name not in factors}
    return pd.DataFrame(columns, pd.RangeIndex(len(data.ids)))


def shown_table(parsed: ParsedGraph, schema: Schema) -> Table | None:
    """Return the node columns that output may speak of: none that the user or a model ignores."""
    if (table := parsed.table) is None:
        return None
    hidden = table.find_all(parsed.choices.ignore + schema.choices.ignore)
    if (used := schema.choices.only_shown) is not None:
        hidden |= set(table.names) - {name_column(table), *table.find_all(used)}
    return table.without(hidden)


def name_column(table: Table) -> str | None:
    """Return the column that holds the nodes' names or titles: words, most of them distinct."""
    for pattern in _NAME_COLUMNS:
        for name in (each for each in table.names if re.fullmatch(pattern, plain_name(each))):
            cells = table.text(name)
            cells = cells[cells != ""]
            if cells.nunique() > len(cells) / 2 and not looks_numeric(cells).all():
                return name
    return None


def _categorical_columns(parsed: ParsedGraph, schema: Schema) -> dict[str, pd.Categorical]:
    """Return the label and the other node columns that hold categories, but for the factors."""
    table = shown_table(parsed, schema)
    label = schema.choices.label
    ignored = map(name_key, parsed.choices.ignore + schema.choices.ignore)
    own = None if name_key(parsed.choices.label or "") in ignored else parsed.own_classes
    found = {} if own is None else {label or "label": own}
    if table is None:
        return found
    kinds = {each.name: each.kind for own in schema.encodings.values() for each in own.columns}
    factors = table.find_all(schema.choices.factors)
    for name in table.names:
        if name in found or name in factors or name in parsed.left_out:
            continue
        if name == label or (kinds.get(name) or kind_of(table, name)) == CATEGORY:
            values = as_categorical(table.text(name))
            repeats = len(values.categories) < np.sum(values.codes >= 0)
            if repeats and not _holds_a_split(name, values.categories):
                found[name] = values
    return found


def _holds_a_split(name: str, categories: pd.Index) -> bool:
    parts = sum(bool(_SPLIT_WORD.fullmatch(each)) for each in categories[:10])
    return parts > 1 or bool(_SPLIT_WORD.fullmatch(name))
