"""``load``: from a name, a file or an object to the container."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from disen_dgl._dgl import dgl
from disen_dgl.data import cache, partitions
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.datasets import benchmarks, ogb_package
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.parsed_graph import Options, ParsedGraph
from disen_dgl.data.prepare.building import build
from disen_dgl.data.readers import (
    edge_list,
    hgb,
    linqs,
    markup,
    matrices,
    objects,
    ogb,
    typed_tables,
)
from disen_dgl.data.readers.feature_files import attach_features
from disen_dgl.data.readers.node_table import NodeRows, join, read_node_table, with_distinct_ids
from disen_dgl.data.tables.table import PARQUET_SUFFIXES, from_frame, read_parquet
from disen_dgl.errors import InputError, check_choice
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


def load(
    graph: Any,
    *,
    nodes: Any = None,
    features: Any = None,
    id: str | None = None,
    label: str | Sequence[str] | None = None,
    split: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    source_type: str | None = None,
    target_type: str | None = None,
    relation: str | None = None,
    node_type: str | None = None,
    header: bool | None = None,
    directed: bool = False,
    ignore: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
) -> GraphData:
    """Load a graph. The result's ``notes`` say how it was read, and what was changed.

    Args:
        graph: A benchmark's name, a file, a folder of OGB's or HGB's, a DataFrame of edges, a
            networkx or DGL graph, or a SciPy adjacency matrix. docs/data.md lists them.
        nodes: A node table: a file or a DataFrame.
        features: An array, or a ``.npy``, ``.npz`` or ``.json`` file.
        id, label, split: The node table's columns. Several label columns hold 0 or 1.
        source, target, weight: The edge list's columns.
        source_type, target_type, relation: A typed edge list's further columns.
        node_type: The node table's column of types.
        header: Whether the edge list's first row is one, where that cannot be told.
        directed: Keep edges one-way. A node then learns from those that point to it.
        ignore: Columns not to use, of nodes or edges.
        categorical: Node columns to take as categories, whatever they hold.
        data_dir: Where to look for a benchmark before downloading. By default, ``$DISEN_DATA``.
    """
    options = options_from(
        **{"nodes": nodes, "features": features, "id": id, "label": label, "split": split},
        **{"source": source, "target": target, "weight": weight, "header": header},
        **{"source_type": source_type, "target_type": target_type},
        **{"relation": relation, "node_type": node_type},
        **{"directed": directed, "ignore": ignore, "categorical": categorical},
    )
    return read(graph, options, data_dir)


def options_from(**arguments: Any) -> Options:
    for name in ("label", "ignore", "categorical"):
        value = arguments.get(name)
        many = [value] if isinstance(value, str | int) else [] if value is None else value
        arguments[name] = tuple(map(str, many))
    for name in ("id", "split", "source", "target", "weight", *typed_tables.ROLES):
        if arguments.get(name) is not None:
            arguments[name] = str(arguments[name])
    return Options(**arguments)


def read(graph: Any, options: Options, data_dir: Any, schema: Schema | None = None) -> GraphData:
    """``load``, by a model's ``schema`` if there is one."""
    if partitions.is_partition(graph):
        raise InputError(f"{graph} is a partition. Only disen train, predict and embed take one.")
    benchmark = graph.lower() if isinstance(graph, str) else None
    benchmark = benchmark if benchmark in benchmarks.NAMES else None
    name = benchmark or (Path(graph).name if _is_path(graph) else "graph")
    if benchmark in ogb_package.NAMES:
        graph = benchmarks.ogb_folder(name, data_dir)
    elif benchmark:
        graph = _Named(benchmark, data_dir)
    folder = Path(graph).expanduser() if _is_path(graph) else None
    if folder and ogb.is_ogb_folder(folder):
        benchmark = "ogbn-products" if ogb.has_products_split(folder) else benchmark
        name = "ogbn-products stand-in" if ogb.is_stand_in(folder) else name

    convert = partial(_convert, name, graph, options, schema)
    files = _files_to_cache(graph, options)
    data = cache.cached(files, options, schema, convert) if files else convert()
    plain = options.nodes is None and options.features is None
    provenance = replace(data._provenance, benchmark=benchmark if plain else None)
    return with_fields(data, name=name, _provenance=provenance)


class _Named(NamedTuple):
    name: str
    data_dir: Any


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _files_to_cache(graph: Any, options: Options) -> list[Path]:
    """All that the graph is read from, if that is files alone, and large or OGB's."""
    given = [each for each in (graph, options.nodes, options.features) if each is not None]
    if not given or not all(map(_is_path, given)):
        return []
    first, *others = (Path(each).expanduser() for each in given)
    folder = ogb.is_ogb_folder(first)
    files = [*(ogb.ogb_files(first) if folder else _with_companion(first)), *others]
    if not all(map(Path.is_file, files)):
        return []
    large = sum(file.stat().st_size for file in files) >= cache.LARGE_BYTES
    return files if folder or large else []


def _with_companion(file: Path) -> list[Path]:
    """A ``.cites`` file and its ``.content`` are read together."""
    if file.suffix not in _LINQS:
        return [file]
    other = file.with_suffix(_LINQS[file.suffix == _LINQS[0]])
    return [file, other] if other.exists() or other.suffix == ".cites" else [file]


def _convert(name: str, graph: Any, options: Options, schema: Schema | None) -> GraphData:
    nodes = None if options.nodes is None else read_node_table(options)
    if isinstance(graph, _Named):
        raw = benchmarks.read_benchmark(*graph)
    else:
        raw = (_read_file if _is_path(graph) else _read_object)(graph, options, nodes)
    if nodes and raw.types:
        if raw.types.declared:
            raise InputError(f"{raw.origin} has its own types and features, and takes no --nodes.")
        nodes = typed_tables.keyed(nodes, dict(raw.columns), raw.ids)
    if nodes:
        nodes = with_distinct_ids(nodes.table, nodes.id_column)
        raw = join(raw, nodes, options)
    if options.features is not None:
        if raw.types:
            raise InputError("A typed graph takes no --features: put them in the node table.")
        raw = attach_features(raw, options.features, nodes)
    for role in ("id", "source", "target", "weight", *typed_tables.ROLES):
        if getattr(options, role) and role not in raw.columns:
            flag = role.replace("_", "-")
            raise InputError(f"--{flag} names a column, but {raw.origin} has none of that kind.")
    return build(name, raw, options, schema)


def _read_file(
    path: str | os.PathLike[str], options: Options, nodes: NodeRows | None
) -> ParsedGraph:
    file = Path(path).expanduser()
    if not file.exists() and not file.suffix and len(file.parts) == 1:
        check_choice("graph", os.fspath(path), benchmarks.NAMES, "There is no such file either.")
    if ogb.is_ogb_folder(file):
        return ogb.read_ogb(file)
    if all((file / name).is_file() for name in hgb.NEEDED):
        sources = [open_file(file / name) for name in hgb.FILES if (file / name).is_file()]
    else:
        sources = open_files(path)
    if {source.file for source in sources} >= set(hgb.NEEDED):
        return hgb.read_hgb(file.name, {source.file: source for source in sources})
    by_suffix = {source.suffix: source for source in sources}
    by_suffix.update({other.suffix: open_file(other) for other in _with_companion(file)[1:]})
    if by_suffix.keys() == set(_LINQS) and len(sources) <= 2:
        return linqs.read_linqs(by_suffix[".cites"], by_suffix[".content"], options)
    source = only_source(sources, path)
    if source.suffix in _READERS:
        return _READERS[source.suffix](source, options)
    if source.suffix in PARQUET_SUFFIXES:
        return edge_list.read_edge_tables([read_parquet(source)], options, nodes)
    if source.data[:40].lstrip(b"\xef\xbb\xbf%").lower().startswith(b"matrixmarket"):
        return matrices.read_matrix_market(source, options)
    return edge_list.read_edge_text(source, options, nodes)


def _read_object(graph: Any, options: Options, nodes: NodeRows | None) -> ParsedGraph:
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
