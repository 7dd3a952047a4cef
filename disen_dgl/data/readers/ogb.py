"""Reads OGB's folders for node classification. The pickles in ``processed`` are not opened."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from disen_dgl.data import limits
from disen_dgl.data.parsed_graph import FeatureMatrix, Labels, ParsedGraph, Split
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.readers.typed_parts import EdgePart, NodePart, typed_graph
from disen_dgl.data.tables.table import listed
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError
from disen_dgl.io.files import open_file, parsing
from disen_dgl.io.limits import check_unpacked
from disen_dgl.io.progress import with_progress

PRODUCTS_SPLIT = "split/sales_ranking"
STAND_IN_MARKER = "STAND_IN.txt"
_USED = ("num-", "edge.", "node-feat.", "node-label.", "triplet-", "nodetype-", "edge_reltype")
_BLOCK_BYTES = 1 << 24
_PARTS = ("train", "valid", "test")


def is_ogb_folder(folder: Path) -> bool:
    return (folder / "raw").is_dir() and (folder / "split").is_dir()


def ogb_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("raw/**/*.csv.gz"), *folder.glob("split/**/*.csv.gz")])


def read_ogb(folder: Path) -> ParsedGraph:
    tables = folder / "raw"
    if any(tables.glob("*.npz")):
        raise InputError(
            f"{folder} has OGB's binary layout, as ogbn-papers100M does, which is not read. Load "
            "it with ogb's DglNodePropPredDataset, and pass that graph to load."
        )
    if (tables / "triplet-type-list.csv.gz").exists():
        return _read_typed(folder)
    nodes = _count(tables / "num-node-list.csv.gz")
    labels = _labels(tables, nodes)
    sources, targets = _edges(tables, nodes, nodes)
    note = "This is a generated stand-in. Its accuracy says nothing of the real ogbn-products."
    notes = [note] if (folder / STAND_IN_MARKER).exists() else []
    return ParsedGraph(
        origin=folder.name,
        ids=numbered_ids(nodes),
        sources=sources,
        targets=targets,
        undirected=(folder / PRODUCTS_SPLIT).is_dir(),  # OGB adds that graph's reverse edges
        matrix=_features(tables, nodes),
        labels=labels,
        splits=(_split(_split_folder(folder), nodes),),
        notes=(*notes, *_unused_files(folder)),
    )


def _read_typed(folder: Path) -> ParsedGraph:
    tables = folder / "raw"
    nodes = {}
    with parsing(tables / "num-node-dict.csv.gz"):
        names, sizes = _rows(tables / "num-node-dict.csv.gz")
        counts = dict(sorted(zip(names, map(int, sizes), strict=True)))
    with parsing(tables / "triplet-type-list.csv.gz"):
        relations = sorted(Relation(*row) for row in _rows(tables / "triplet-type-list.csv.gz"))
        ends = [(counts[each.source], counts[each.target]) for each in relations]
    edges = {
        relation: EdgePart(*_edges(tables / "relations" / "___".join(relation), *sizes))
        for relation, sizes in zip(relations, ends, strict=True)
    }
    for name, count in counts.items():
        matrix = _features(tables / "node-feat" / name, count)
        entries = (count if matrix else 0) + sum(len(each.sources) for each in edges.values())
        limits.check_declared(f"nodes of type {name!r}", count, entries)
        nodes[name] = NodePart(numbered_ids(count), matrix)
        if (tables / "node-label" / name).is_dir():
            labels = _labels(tables / "node-label" / name, count)
            split = _split_folder(folder) / name
            nodes[name] = nodes[name]._replace(labels=labels, splits=(_split(split, count),))
    return typed_graph(folder.name, nodes, edges, _unused_files(folder))


def _unused_files(folder: Path) -> list[str]:
    names = {path.name for path in folder.glob("raw/**/*.csv.gz")}
    unused = sorted(name for name in names if not name.startswith(_USED))
    return [f"{folder.name}: not used: {listed(unused)}."] if unused else []


def _rows(path: Path) -> list[list[str]]:
    return [row for row in csv.reader(open_file(path).text().splitlines()) if row]


def _labels(folder: Path, nodes: int) -> Labels:
    path = folder / "node-label.csv.gz"
    return labels_from_array(_numbers(path, np.float32, nodes), str(path))


def _edges(folder: Path, sources: int, targets: int) -> NDArray[Any]:
    path = folder / "edge.csv.gz"
    rows = _count(folder / "num-edge-list.csv.gz")
    dtype = np.int32 if max(sources, targets) < 2**31 else np.int64
    ends = _numbers(path, dtype, rows, width=2).T
    for ids, nodes in zip(ends, (sources, targets), strict=True):
        _check_ids(path, ids, nodes)
    return ends


def _features(folder: Path, nodes: int) -> FeatureMatrix | None:
    path = folder / "node-feat.csv.gz"
    if not path.exists():
        return None
    values = _numbers(path, np.float32, nodes)
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise InputError(f"{path}, line {finite.argmin() + 1}: a feature is blank or not finite.")
    return FeatureMatrix(values)


def _split_folder(folder: Path) -> Path:
    found = [path for path in (folder / "split").iterdir() if path.is_dir()]
    if len(found) != 1:
        raise InputError(f"{folder / 'split'} must hold one folder, and holds {len(found)}.")
    return found[0]


def _split(folder: Path, nodes: int) -> Split:
    parts = []
    for path in (folder / f"{name}.csv.gz" for name in _PARTS):
        parts.append(np.concatenate([np.empty((0, 1), int), *_chunks(path, np.int64, 1)]).ravel())
        _check_ids(path, parts[-1], nodes)
    return Split(*parts)


def _check_ids(path: Path, ids: NDArray[Any], nodes: int) -> None:
    if len(ids) and not 0 <= ids.min() <= ids.max() < nodes:
        line = np.argmax((ids < 0) | (ids >= nodes))
        raise InputError(f"{path}, line {line + 1}: {ids[line]} is no node from 0 to {nodes - 1}.")


def _count(path: Path) -> int:
    text = open_file(path).text().strip()
    if not text.isdecimal():
        raise InputError(f"{path} must hold one count, for one graph, not {text[:40]!r}.")
    return int(text)


def _numbers(path: Path, dtype: Any, rows: int, width: int | None = None) -> NDArray[Any]:
    """Read a table of numbers, which must have as many rows as the folder declares."""
    values = np.empty((0, width or 0), dtype)
    filled = 0
    for chunk in with_progress(_chunks(path, dtype, width), f"Reading {path.name}, block"):
        if not filled:
            check_unpacked(str(path), rows * chunk.shape[1], path.stat().st_size)
            values = np.empty((rows, chunk.shape[1]), dtype)
        if filled + len(chunk) > rows:
            raise InputError(f"{path} has more than the {rows:,} rows that its folder declares.")
        values[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    if filled < rows:
        raise InputError(f"{path} has {filled:,} rows, not {rows:,}. Get a new copy.")
    return values


def _chunks(path: Path, dtype: Any, width: int | None) -> Iterator[NDArray[Any]]:
    if not path.is_file():
        raise InputError(f"{path} is missing. Get the whole data set again.")
    with parsing(path):
        start = pa.input_stream(path).read(_BLOCK_BYTES)
        if not start.strip():
            return
        columns = width or start.partition(b"\n")[0].count(b",") + 1
        limits.check_limit(f"columns in {path}", columns, limits.COLUMNS)
        types = {str(place): pa.from_numpy_dtype(dtype) for place in range(columns)}
        blanks = ["", "nan"] if dtype == np.float32 else []
        unpacked = 0
        for batch in pyarrow.csv.open_csv(
            pa.input_stream(path),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=_BLOCK_BYTES),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types, null_values=blanks),
        ):
            unpacked += batch.num_rows * columns
            check_unpacked(str(path), unpacked, path.stat().st_size)
            yield np.array([each.to_numpy(zero_copy_only=False) for each in batch.columns]).T
