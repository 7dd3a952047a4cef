"""Chooses the reader for a file or an object, and joins the node table and features to it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from disen_dgl._dgl import dgl
from disen_dgl.data.options import COLUMN_OPTIONS, Options, flag_of
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers import edge_list, hgb, linqs, markup, matrices, objects, ogb
from disen_dgl.data.readers.feature_files import attach_features
from disen_dgl.data.readers.node_table import NodeRows, join, read_node_table, with_distinct_ids
from disen_dgl.data.readers.typed_tables import with_typed_ids
from disen_dgl.data.tables.table import PARQUET_SUFFIXES, from_frame, read_parquet
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, only_source, open_file, open_files

_LINQS = (".cites", ".content")
_READERS: dict[str, Callable[[Source, Options], ParsedGraph]] = {
    ".graphml": markup.read_graphml,
    ".xml": markup.read_graphml,
    ".gml": markup.read_gml,
    ".mtx": matrices.read_matrix_market,
    ".mm": matrices.read_matrix_market,
    ".mat": matrices.read_matlab,
    ".npz": matrices.read_npz,
}


def parse(graph: Any, options: Options) -> ParsedGraph:
    """Read a graph, and join to it the node table and the features that the options name."""
    nodes = None if options.nodes is None else read_node_table(options)
    parsed = (_read_file if is_path(graph) else _read_object)(graph, options, nodes)
    if nodes and parsed.types:
        if parsed.types.declared:
            raise InputError(f"{parsed.origin} has its own node types, and takes no --nodes.")
        nodes = with_typed_ids(nodes, dict(parsed.columns), parsed.ids)
    if nodes:
        nodes = with_distinct_ids(nodes.table, nodes.id_column)
        parsed = join(parsed, nodes, options)
    if options.features is not None:
        if parsed.types:
            raise InputError("A typed graph takes no --features: put them in the node table.")
        parsed = attach_features(parsed, options.features, nodes)
    for name in COLUMN_OPTIONS:
        if getattr(options, name) and name not in parsed.columns:
            raise InputError(f"{flag_of(name)} names a column, but {parsed.origin} has none such.")
    return parsed


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def files_of(path: Path) -> list[Path]:
    """Return the files that may be read for a graph: the one named, or those of its folder."""
    if ogb.is_ogb_folder(path):
        return ogb.ogb_files(path)
    return [path / name for name in hgb.FILES] if path.is_dir() else with_companion(path)


def with_companion(file: Path) -> list[Path]:
    """Return the file, and the other half of a pair of ``.cites`` and ``.content`` files."""
    if file.suffix not in _LINQS:
        return [file]
    other = file.with_suffix(_LINQS[file.suffix == _LINQS[0]])
    return [file, other] if other.exists() or other.suffix == ".cites" else [file]


def _read_file(path: Any, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    file = Path(path).expanduser()
    if ogb.is_ogb_folder(file):
        return ogb.read_ogb(file)
    if all((file / name).is_file() for name in hgb.NEEDED):
        sources = [open_file(file / name) for name in hgb.FILES if (file / name).is_file()]
    else:
        sources = open_files(path)
    if {source.file for source in sources} >= set(hgb.NEEDED):
        return hgb.read_hgb(file.name, {source.file: source for source in sources})
    by_suffix = {source.suffix: source for source in sources}
    by_suffix.update({other.suffix: open_file(other) for other in with_companion(file)[1:]})
    if by_suffix.keys() == set(_LINQS) and len(sources) <= 2:
        return linqs.read_linqs(by_suffix[".cites"], by_suffix[".content"], options)
    # KONECT's archives hold their edges in out.*, beside files of notes.
    source = only_source([each for each in sources if each.file[:4] == "out."] or sources, path)
    if source.suffix in _READERS:
        return _READERS[source.suffix](source, options)
    if source.suffix in PARQUET_SUFFIXES:
        return edge_list.read_edge_tables([read_parquet(source)], options, nodes)
    if source.data[:40].lstrip(b"\xef\xbb\xbf%").lower().startswith(b"matrixmarket"):
        return matrices.read_matrix_market(source, options)
    return edge_list.read_edge_text(source, options, nodes)


def _read_object(graph: Any, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    if isinstance(graph, ParsedGraph):  # a benchmark
        return graph
    if isinstance(graph, pd.DataFrame):
        table = from_frame(graph.reset_index(drop=not any(graph.index.names)), "the edge table")
        return edge_list.read_edge_tables([table], options, nodes)
    if isinstance(graph, nx.Graph):
        return objects.from_networkx(graph, options)
    if sparse.issparse(graph) or isinstance(graph, np.ndarray):
        return matrices.from_matrix(graph, options, "the adjacency matrix")
    if isinstance(graph, dgl.DGLGraph):
        return objects.from_dgl(graph, options)
    raise InputError(
        f"Cannot load a {type(graph).__name__}. Give a name, a file, a DataFrame of edges, "
        "a networkx or DGL graph, or a SciPy matrix."
    )
