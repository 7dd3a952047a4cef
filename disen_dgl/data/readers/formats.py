"""Chooses the reader for a file or an object, and joins the node table and features to it."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from disen_dgl import _dgl
from disen_dgl.data.options import COLUMN_OPTIONS, MATRIX, Options, flag_of
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.missing import with_classes_tidied, without_markers
from disen_dgl.data.readers import heco, hgb, matrices, named_arrays, objects, ogb
from disen_dgl.data.readers.column_names import bookkeeping
from disen_dgl.data.readers.feature_files import attach_features
from disen_dgl.data.readers.markup import gml, node_link, pajek, xml_graphs
from disen_dgl.data.readers.tabular import table_graphs
from disen_dgl.data.readers.tabular.node_table import NodeRows, read_node_table
from disen_dgl.data.readers.tabular.typed_tables import with_node_table
from disen_dgl.data.tables.sheets import WORKBOOK_SUFFIXES
from disen_dgl.data.tables.table import (
    PARQUET_SUFFIXES,
    listed,
    parquet_parts,
    read_parquet,
    unnamed_table,
)
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, only_source, open_file, open_files, parsing

PARTITION_FILE = "partition.json"
_LINQS = (".cites", ".content")
_BINARY_READERS: dict[str, Callable[[Source, Options], ParsedGraph]] = {
    **dict.fromkeys((".graphml", ".gexf", ".xml"), xml_graphs.read_xml),
    ".mat": named_arrays.read_matlab,
    ".npz": named_arrays.read_npz,
}
_TEXT_READERS: dict[str, Callable[[Source, Options], ParsedGraph]] = {
    ".json": node_link.read_node_link,
    ".gml": gml.read_gml,
    **dict.fromkeys((".mtx", ".mm"), matrices.read_matrix_market),
    **dict.fromkeys((".net", ".paj", ".pajek"), pajek.read_pajek),
}
# How a format begins, for a file whose name does not tell it.
_BEGINNINGS = {
    ".mtx": rb"%*matrixmarket",
    ".net": rb"(?:%.*\n\s*)*\*(?:vertices|network)\s",
    ".xml": rb"<(?:\?xml|graphml|gexf)",
    ".gml": rb"(?:creator .*\n\s*)?graph\s*\[",
}


def parse(graph: Any, options: Options) -> ParsedGraph:
    """Read a graph, and join to it the node table and the features that the options name."""
    nodes = None if options.nodes is None else read_node_table(options)
    parsed = (_read_file if is_path(graph) else _read_object)(graph, options, nodes)
    if nodes:
        parsed = with_node_table(parsed, nodes, options)
    if options.features is not None:
        parsed = attach_features(parsed, options, nodes)
    for name in COLUMN_OPTIONS:
        if getattr(options, name) and not getattr(parsed.choices, name):
            raise InputError(f"{flag_of(name)} names a column, but {parsed.origin} has none such.")
    for use, name in options.edge_hints.items():
        if not getattr(parsed.choices, use):
            raise InputError(f"{parsed.origin} has no edge columns, and so none called {name!r}.")
    if options.bipartite and not parsed.types:
        raise InputError(f"--bipartite is for tables and matrices, and {parsed.origin} is neither.")
    if options.node_columns and not parsed.table:
        raise InputError("--node-columns names the columns of a node table: pass --nodes too.")
    parsed = parsed.with_choices(
        key=options.key,
        node_columns=options.node_columns,
        missing=options.missing,
        notation=options.notation,
    )
    if parsed.table:
        left_out = {**bookkeeping(parsed.table), **parsed.left_out}
        parsed = replace(parsed, table=parsed.table.with_notation(options), left_out=left_out)
    return with_classes_tidied(without_markers(parsed, options), options)


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_partition(graph: Any) -> bool:
    return is_path(graph) and (Path(graph).expanduser() / PARTITION_FILE).is_file()


def files_of(path: Path) -> list[Path]:
    """Return the files that may be read for a graph: the one named, or those of its folder."""
    if ogb.is_ogb_folder(path):
        return ogb.ogb_files(path)
    if heco.is_heco_folder(path):
        return list(path.iterdir())
    if path.is_dir():
        return [*(path / name for name in hgb.FILES), *parquet_parts(path)]
    return with_companion(path)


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
    if heco.is_heco_folder(file):
        return heco.read_heco(file)
    if all((file / name).is_file() for name in hgb.NEEDED):
        sources = [open_file(file / name) for name in hgb.FILES if (file / name).is_file()]
    elif parquet_parts(file):
        return table_graphs.read_table(read_parquet(file), options, nodes)
    elif file.is_dir():
        names = listed(sorted(each.name for each in file.iterdir())) or "nothing"
        raise InputError(
            f"{path} is a folder in no layout that we read. Name a file of it: {names}."
        )
    else:
        sources = open_files(path)
    if {source.file for source in sources} >= set(hgb.NEEDED):
        texts = {
            each.file: each.recoded(options.encoding) for each in sources if each.file in hgb.FILES
        }
        return hgb.read_hgb(file.name, texts)
    by_suffix = {source.suffix: source for source in sources}
    by_suffix.update({other.suffix: open_file(other) for other in with_companion(file)[1:]})
    if by_suffix.keys() == set(_LINQS) and len(sources) <= 2:
        cites, content = (by_suffix[suffix].recoded(options.encoding) for suffix in _LINQS)
        return table_graphs.read_linqs(cites, content, options)
    # KONECT's archives hold their edges in out.*, beside files of notes.
    source = only_source([each for each in sources if each.file[:4] == "out."] or sources, path)
    parsed = _read_source(source, options, nodes)
    unused = [each.file for each in sources if each is not source]
    note = f"{path}: not used: {listed(unused)}."
    return parsed.with_notes(note) if unused else parsed


def _read_source(source: Source, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    if options.layout and source.suffix in (*_BINARY_READERS, *_TEXT_READERS):
        raise InputError(f"--layout is for tables, and {source.name} is none.")
    keyed = (source.suffix, Path(options.nodes).suffix.lower() if is_path(options.nodes) else "")
    if options.key and set(keyed).isdisjoint((".mat", ".npz", *WORKBOOK_SUFFIXES)):
        raise InputError(f"--key names an array or a sheet, and {source.name} has none.")
    if source.suffix in _BINARY_READERS:
        return _BINARY_READERS[source.suffix](source, options)
    if source.suffix in PARQUET_SUFFIXES:
        return table_graphs.read_table(read_parquet(source), options, nodes)
    if source.suffix in WORKBOOK_SUFFIXES:
        return table_graphs.read_workbook(source, options, nodes)
    if source.suffix == ".npy":
        with parsing(source.name):
            array = np.load(source.stream(), allow_pickle=False)
        return _read_array(array, source.name, options, nodes)
    text = source.recoded(options.encoding)
    start = text.data[:2000].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    suffix = next(
        (key for key, form in _BEGINNINGS.items() if re.match(form, start)), source.suffix
    )
    if suffix in _BINARY_READERS:
        return _BINARY_READERS[suffix](source, options)
    if suffix in _TEXT_READERS:
        return _TEXT_READERS[suffix](text, options)
    return table_graphs.read_text(text, options, nodes)


def _read_array(array: Any, origin: str, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    """Read a square array as a matrix, and one with two rows or columns as edges."""
    is_table = array.ndim == 2 and options.layout != MATRIX
    narrow = is_table and len(set(array.shape)) == 2 and (2 in array.shape or array.shape[1] == 3)
    if not (is_table and (narrow or options.layout or options.source or array.dtype.kind in "OU")):
        return matrices.from_matrix(array, options, origin)
    by_column = len(array) == 2 and array.shape[1] > 2  # as PyTorch Geometric's edge_index
    table = unnamed_table(array.T if by_column else array, origin)
    return table_graphs.read_table(table, options, nodes)


def _read_object(graph: Any, options: Options, nodes: NodeRows | None) -> ParsedGraph:
    if isinstance(graph, ParsedGraph):  # a benchmark
        return graph
    if graph is None and (nodes or options.features is not None):
        return table_graphs.without_edges("the graph", options, nodes)
    if isinstance(graph, pd.DataFrame):
        return table_graphs.read_frame(graph, options, nodes)
    import networkx as nx  # not sooner, since a file's mistakes would wait for it

    if isinstance(graph, nx.Graph):
        return objects.from_networkx(graph, options)
    if isinstance(graph, np.ndarray):
        return _read_array(np.asarray(graph), "the array", options, nodes)
    if sparse.issparse(graph):
        return matrices.from_matrix(graph, options, "the adjacency matrix")
    if _dgl.is_dgl_graph(graph):
        return objects.from_dgl(graph, options)
    if objects.is_pyg(graph):
        return objects.from_pyg(graph, options)
    raise InputError(
        f"Cannot load a {type(graph).__name__}. Give a name, a file, a DataFrame, an array, "
        "a networkx, DGL or PyG graph, or a SciPy matrix."
    )
