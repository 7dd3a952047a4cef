"""Reads the columns that give nodes their types and edges their relations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from disen_dgl.data.choices import Choices
from disen_dgl.data.options import Options, flag_of, flag_with
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import are_among
from disen_dgl.data.readers.column_names import kind_named
from disen_dgl.data.readers.tabular.bipartite import UNNAMED_KINDS
from disen_dgl.data.readers.tabular.node_table import NodeRows, join, with_distinct_ids
from disen_dgl.data.tables.table import TEXT, Table, listed, name_key
from disen_dgl.data.types import TYPE_MARK, typed_ids, types_of
from disen_dgl.errors import InputError

_NAMES = {
    "source_type": ("source type", "src type", "from type", "head type"),
    "target_type": ("target type", "dst type", "dest type", "to type", "tail type"),
    "relation": ("relation", "relation type", "edge type", "etype"),
    "node_type": ("node type", "ntype", "type"),
}
_END_TYPES = {"source_type", "target_type"}
ONE_TYPE, ONE_RELATION = "node", "to"


def type_columns(edges: Table, nodes: NodeRows | None, options: Options) -> dict[str, str]:
    """Return the columns of types and relations, by option; none for a plain graph.

    Without flags, a graph is typed if its edges give both ends' types, or if they give a
    relation and its nodes a type.
    """
    asked = {option: getattr(options, option) for option in _NAMES}
    if options.typed is False:
        return {}
    spoken_for = (*options.ignore, *options.label, *options.categorical, *options.resolved.factors)
    other_uses = set(map(name_key, spoken_for))
    found = {}
    for option, usual in _NAMES.items():
        table = (nodes and nodes.table) if option == "node_type" else edges
        if asked[option] and not table:
            raise InputError(f"{flag_of(option)} names a column of a node table: pass --nodes too.")
        name = table.chosen(options, option, usual) if table else None
        if name and (asked[option] or name_key(name) not in other_uses):
            found[option] = name
    both_ends = found.keys() >= _END_TYPES
    if not both_ends and (asked["source_type"] or asked["target_type"]):
        raise InputError("Give --source-type and --target-type together.")
    plainly = both_ends or {"relation", "node_type"} <= found.keys()
    if not (plainly or options.typed or any(asked.values())):
        return {}
    return found if both_ends else {key: found[key] for key in found if key not in _END_TYPES}


def kind_of_node_table(
    edges: Table, nodes: NodeRows | None, options: Options
) -> tuple[Options, str | None]:
    """Return the options without a ``node_type`` that is a kind and no column, and that kind."""
    kind, kinds = options.resolved.node_type, options.resolved.kinds
    if options.node_type:
        kinds = (*UNNAMED_KINDS, *map(kind_named, edges.names))
    if nodes and kind in kinds and not nodes.table.find([kind]):
        return replace(options, node_type=None, bipartite=True), kind
    return options, None


def listed_kind(nodes: NodeRows, kinds: tuple[str, str], linked: pd.Index) -> str | None:
    """Return the one kind of node that a table lists, if its ids alone would not tell."""
    if kind_named(nodes.id_column) in kinds or _column_of_kinds(nodes.table, kinds):
        return None
    found = {kind: are_among(typed_ids(kind, nodes.ids), linked) for kind in kinds}
    if not np.logical_and(*found.values()).any():
        return None
    sizes = types_of(linked).value_counts()
    whole = [k for k, own in found.items() if own.all() and nodes.ids.nunique() == sizes[k]]
    if len(whole) != 1:
        answers = " or ".join(flag_with("node_type", kind) for kind in kinds)
        raise InputError(f"Which kind of node does {nodes.table.origin} list? Say {answers}.")
    return whole[0]


def typed_ends(
    table: Table, option: str, columns: dict[str, str], nodes: NodeRows | None
) -> pd.Series:
    """Return the typed ids of the edges' sources or targets."""
    ids = table.ids(columns[option])
    if f"{option}_type" in columns:
        return typed_ids(_names(table, columns[f"{option}_type"], "type"), ids)
    assert nodes is not None  # they give the types
    remedy = "Give the edges the columns source_type and target_type."
    types = _names(nodes.table, columns["node_type"], "type").to_numpy()
    return _looked_up(table, ids, pd.DataFrame({"id": nodes.ids, "type": types}), remedy)


def relation_names(table: Table, column: str) -> pd.Series:
    return _names(table, column, "relation")


def with_node_table(parsed: ParsedGraph, nodes: NodeRows, options: Options) -> ParsedGraph:
    """Return the graph joined to a node table, by typed ids if it has types."""
    if parsed.types:
        if parsed.types.declared:
            raise InputError(f"{parsed.origin} has its own node types, and takes no --nodes.")
        nodes = with_typed_ids(nodes, parsed.choices, parsed.ids)
    return join(parsed, with_distinct_ids(nodes.table, nodes.id_column), options)


def with_typed_ids(nodes: NodeRows, choices: Choices, linked: pd.Index) -> NodeRows:
    """Return the node table with typed ids. Without a column of types, ``linked`` tells them."""
    table = nodes.table
    kinds = choices.kinds
    types = _column_of_kinds(table, kinds) or choices.node_type
    if types in kinds and types not in table.names:
        keys = typed_ids(types, nodes.ids)
    elif types:
        keys = typed_ids(_names(table, types, "type"), nodes.ids)
        table = table.without([types])
    elif kind_named(nodes.id_column) in kinds:
        keys = typed_ids(kind_named(nodes.id_column), nodes.ids)
    elif choices.source_type or kinds:
        known = linked.str.split(TYPE_MARK, n=1, expand=True).to_frame(False, ["type", "id"])
        keys = _looked_up(table, nodes.ids, known, "Give the nodes a column type.")
    else:
        keys = typed_ids(ONE_TYPE, nodes.ids)
    return replace(nodes, table=table.with_columns({nodes.id_column: keys}))


def _column_of_kinds(table: Table, kinds: tuple[str, ...]) -> str | None:
    usual = table.find(_NAMES["node_type"])
    return usual if kinds and usual and table.text(usual).isin(kinds).all() else None


def _names(table: Table, column: str, what: str) -> pd.Series:
    cells = table.text(column)
    unusable = (cells == "") | cells.str.contains(TYPE_MARK, regex=False)
    if unusable.any():
        raise table.error(unusable, f"the {what} in column {column!r} is blank, or has a tab.")
    return cells


def _looked_up(table: Table, ids: pd.Series, known: pd.DataFrame, remedy: str) -> pd.Series:
    known = known.drop_duplicates()
    single = known[~known.id.duplicated(keep=False)]
    places = pd.Index(single.id, TEXT).get_indexer(ids)
    if (places < 0).any():
        node = ids[places < 0].iloc[0]
        types = known.type[known.id == node]
        problem = f"has the types {listed(types)}" if len(types) else "has no type"
        raise table.error(places < 0, f"the node {node!r} {problem}. {remedy}")
    return typed_ids(single.type.iloc[places].set_axis(ids.index), ids)
