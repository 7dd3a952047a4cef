"""Reads the LINQS layout: ``.cites`` has (cited, citing), ``.content`` (id, features, class)."""

from dataclasses import replace

import numpy as np

from disen_dgl.data.arrays import checked_matrix
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.tabular.node_table import join, with_distinct_ids
from disen_dgl.data.readers.tabular.table_graphs import read_text
from disen_dgl.data.tables.delimited import read_delimited, with_header_checked
from disen_dgl.data.tables.numbers import read_numbers
from disen_dgl.io.files import Source


def read_linqs(cites: Source, content: Source, options: Options) -> ParsedGraph:
    table = with_header_checked(read_delimited(content, lambda _: False))
    nodes = with_distinct_ids(table.headed(["id", *table.names[1:-1], "class"]), "id")
    layout = replace(options, source="2", target="1", header=False, bipartite=False)
    parsed = join(read_text(cites, layout, nodes), nodes, layout)
    assert parsed.table is not None
    words = [read_numbers(parsed.table, name, "Mend it.") for name in table.names[1:-1]]
    # Nodes without a row have NaN here.
    matrix = checked_matrix(np.nan_to_num(np.column_stack(words)), content.name) if words else None
    return replace(
        parsed, table=replace(parsed.table, frame=parsed.table.frame[["class"]]), matrix=matrix
    )
