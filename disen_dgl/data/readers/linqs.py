"""The LINQS layout: ``.cites`` has (cited, citing), and ``.content`` (id, features, class)."""

from dataclasses import replace

import numpy as np

from disen_dgl.data.parsed_graph import Options, ParsedGraph
from disen_dgl.data.readers.edge_list import read_edge_text
from disen_dgl.data.readers.feature_files import checked_matrix
from disen_dgl.data.readers.node_table import join, with_distinct_ids
from disen_dgl.data.tables.delimited import read_delimited, settled
from disen_dgl.data.tables.numbers import read_numbers
from disen_dgl.io.files import Source


def read_linqs(cites: Source, content: Source, options: Options) -> ParsedGraph:
    table = settled(read_delimited(content, lambda _: False))
    table = table.headed(["id", *table.names[1:-1], "class"])
    nodes = with_distinct_ids(table, "id")
    layout = replace(options, source="2", target="1", header=False)
    raw = join(read_edge_text(cites, layout, nodes), nodes, layout)
    assert raw.table is not None
    words = [read_numbers(raw.table, name, "Mend it.") for name in table.names[1:-1]]
    # Nodes without a row have NaN here.
    matrix = checked_matrix(np.nan_to_num(np.column_stack(words)), content.name) if words else None
    return replace(raw, table=replace(raw.table, frame=raw.table.frame[["class"]]), matrix=matrix)
