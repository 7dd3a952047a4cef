"""Finds the node columns that speak of a graph in the user's words: names and categories."""

import re

import numpy as np
import pandas as pd

from disen_dgl.data.features.columns import CATEGORY, kind_of
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tables.categories import as_categorical
from disen_dgl.data.tables.numbers import looks_numeric
from disen_dgl.data.tables.table import Table, name_key, plain_name

# The likeliest first. Gephi calls a node's title its Label.
_NAME_COLUMNS = ("(?:display|full)?name", "label", "title", ".*(?:name|title|label)", "caption")
_SPLIT_WORD = re.compile(r"(?i)(?:is|in)?[ _]?(?:train(?:ing)?|val(?:id)?|test)[ _]?(?:mask)?\d*")


def shown_table(parsed: ParsedGraph, schema: Schema) -> Table | None:
    """Return the node columns that output may speak of: none that the user or a model ignores."""
    if (table := parsed.table) is None:
        return None
    hidden = {name for each in _ignored(parsed, schema) if (name := table.find([each]))}
    if (used := schema.columns.get("only_shown")) is not None:
        shown = {name_column(table), *(table.find([each]) for each in used)}
        hidden |= set(table.names) - shown
    return table.without(hidden) if hidden else table


def _ignored(parsed: ParsedGraph, schema: Schema) -> list[str]:
    return [*parsed.columns.get("ignore", ()), *schema.columns.get("ignore", ())]


def name_column(table: Table) -> str | None:
    """Return the column that holds the nodes' names or titles: words, most of them distinct."""
    for pattern in _NAME_COLUMNS:
        for name in (each for each in table.names if re.fullmatch(pattern, plain_name(each))):
            cells = table.text(name)
            cells = cells[cells != ""]
            if cells.nunique() > len(cells) / 2 and not looks_numeric(cells).all():
                return name
    return None


def own_label(parsed: ParsedGraph) -> pd.Categorical | None:
    """Return the classes that a graph has apart from its node table, as a benchmark does."""
    labels = parsed.labels
    if labels is None or not labels.names or labels.values.ndim != 1:
        return None
    return pd.Categorical.from_codes(labels.values, pd.Index(labels.names, object))


def categorical_columns(parsed: ParsedGraph, schema: Schema) -> dict[str, pd.Categorical]:
    """Return the label and the other node columns that hold categories, but for the factors."""
    table, label = shown_table(parsed, schema), schema.columns.get("label")
    hidden = name_key(parsed.columns.get("label", "")) in map(name_key, _ignored(parsed, schema))
    own = None if hidden else own_label(parsed)
    found = {} if own is None else {label or "label": own}
    if table is None:
        return found
    kinds = {each.name: each.kind for own in schema.encodings.values() for each in own.columns}
    factors = {table.find([name]) for name in schema.columns.get("factors", ())}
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
