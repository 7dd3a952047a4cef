"""Reads MATLAB and ``.npz`` files, whose named arrays hold a graph's parts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from disen_dgl.data.arrays import checked_csr, checked_matrix, open_npz, stored_csr
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import checked_ids, id_order, numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.prepare.splits import PART_NAMES, splits_from_arrays
from disen_dgl.data.readers.edge_attributes import array_columns, with_edge_attributes
from disen_dgl.data.readers.matrices import from_matrix
from disen_dgl.data.tables.table import Table, as_text, listed, unnamed_table
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing
from disen_dgl.io.limits import check_unpacked

_EDGE_ARRAYS = ("edges", "edge_index", "edge_list", "edgelist", "edge")
_END_ARRAYS = (("source", "target"), ("sources", "targets"), ("src", "dst"), ("row", "col"))
_SPLIT_ARRAYS = ("{}_mask", "{}_masks", "{}_idx", "idx_{}", "{}_index", "{}_indices", "{}")
_USUAL_NAMES = {
    "edges": ("network", "a", "adj", "adjacency", "w", "net", "adj_matrix", *_EDGE_ARRAYS),
    "weights": ("edge_weight", "edge_weights", "weights", "weight"),
    "features": (
        *("attributes", "attrb", "features", "feature", "x", "attr", "attr_matrix"),
        *("node_features", "node_feat", "feat", "feats", "fea"),
    ),
    "labels": ("group", "label", "labels", "gnd", "y", "node_labels", "node_label"),
    "classes": ("class_names",),
    "ids": ("node_names", "node_ids", "ids"),
    "nodes": ("local_info", "node_table"),
    **{
        part: tuple(form.format(name) for form in _SPLIT_ARRAYS for name in names)
        for part, names in PART_NAMES.items()
    },
}
# The table local_info of Facebook100 (Traud et al., 2012) holds these codes, with 0 for unknown.
_COLLEGE_COLUMNS = ("status", "gender", "major", "minor", "dorm", "year", "school")


@dataclass
class _Arrays:
    """A file's arrays, the names that ``--key`` gives them, and those taken so far, by part."""

    origin: str
    stored: dict[str, Any]
    asked: dict[str, str]
    taken: dict[str, str] = field(default_factory=dict)

    def take(self, part: str, fits: Callable[[Any], bool] = lambda _: True) -> Any:
        """Return the array that was named for a part, or a usual one that fits, or None."""
        name = self.asked.get(part)
        if name is None:
            spoken_for = {*self.asked.values(), *self.taken.values()}
            free = {key.lower(): key for key in self.stored if key not in spoken_for}
            usual = (free[each] for each in _USUAL_NAMES[part] if each in free)
            name = next((each for each in usual if fits(self.stored[each])), None)
        elif not fits(self.stored[name]):
            shape = self.stored[name].shape
            raise InputError(f"{self.origin}: {name!r}, of shape {shape}, cannot be the {part}.")
        if name is None:
            return None
        self.taken[part] = name
        return self.stored[name]


def read_matlab(source: Source, options: Options) -> ParsedGraph:
    if source.data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{source.name} has MATLAB's version 7.3. Save it again with -v7.")
    with parsing(source.name):
        shapes = scipy.io.whosmat(source.stream())
        dense = [shape for _, shape, kind in shapes if kind not in ("sparse", "logical")]
        check_unpacked(source.name, sum(map(math.prod, dense)), len(source.data))
        loaded = scipy.io.loadmat(source.stream())
        stored = {name: loaded[name] for name, *_ in shapes}
        if "Problem" in stored:  # SuiteSparse's structure
            problem = stored.pop("Problem")
            stored.update({name: problem[name][0, 0] for name in problem.dtype.names})
        for matrix in filter(sparse.issparse, stored.values()):
            checked_csr(matrix, source.name)
    return _read_arrays(source.name, stored, options, first_node=1)


def read_npz(source: Source, options: Options) -> ParsedGraph:
    """Read an ``.npz`` file. A sparse matrix's parts, such as ``adj_data``, count as one array."""
    with parsing(source.name):
        file = open_npz(source)
        stored = {}
        pickled = []
        names = list(file)
        prefixes = [name.removesuffix("indptr") for name in names if name.endswith("indptr")]
        if "format" in names and "shape" in names:
            prefixes.append("")
        for prefix in set(prefixes):
            stored[prefix.rstrip("._") or "adj"] = stored_csr(source, file, prefix)
            parts = ("data", "indices", "indptr", "shape", "format", "row", "col", "offsets")
            names = [name for name in names if name not in [prefix + part for part in parts]]
        for name in (name for name in names if not name.startswith("_")):
            try:
                stored.setdefault(name, file[name])
            except ValueError as error:
                if "pickle" not in str(error):
                    raise
                pickled.append(name)
    parsed = _read_arrays(source.name, stored, options, first_node=0)
    note = f"{source.name}: not opened, since a pickle can run code: {listed(pickled)}."
    return parsed.with_notes(note) if pickled else parsed


def _read_arrays(
    origin: str, stored: dict[str, Any], options: Options, first_node: int
) -> ParsedGraph:
    """``first_node`` is the number from which the format's users count."""
    asked = options.keys_among(stored, origin, _USUAL_NAMES)
    label = options.resolved.label if options.resolved.label in stored else None
    arrays = _Arrays(origin, stored, {**asked, "labels": label} if label else asked)
    edges = _take_edges(arrays)
    per_node = {part: arrays.take(part) for part in ("features", "labels")}
    if _is_edge_array(edges, arrays.taken["edges"]):
        known = [each for each in per_node.values() if each is not None]
        nodes = None if not known else _node_rows(known[0]).shape[0]
        parsed = _from_edge_array(arrays, edges, nodes, options, first_node)
    else:
        parsed = from_matrix(edges, options, origin)
        ids = arrays.take("ids", lambda each: _are_ids(each, len(parsed.ids)))
        parsed = parsed if ids is None else replace(parsed, ids=_ids(ids, origin))
    parsed = _with_nodes(parsed, arrays, per_node, options)

    used = ", ".join(f"{part} {name!r}" for part, name in arrays.taken.items())
    of_edges = [name.partition("[")[0] for name in parsed.edge_columns]
    unused = [name for name in stored if name not in (*arrays.taken.values(), *of_edges)]
    note = f"{origin}: {used}."
    if unused:
        note += (
            f" Not used: {listed(unused, 40)}. To use one, pass --key PART=NAME, where PART is "
            f"one of {', '.join(_USUAL_NAMES)}."
        )
    return replace(parsed, notes=(note, *parsed.notes)).with_choices(label=label)


def _take_edges(arrays: _Arrays) -> Any:
    """Return the array that is named as edges, or else the only one that could hold them."""
    stored = arrays.stored
    edges = arrays.take("edges", lambda each: each.ndim == 2)
    if edges is not None:
        return edges
    for source, target in _END_ARRAYS:
        if source in stored and target in stored and stored[source].shape == stored[target].shape:
            name = arrays.taken["edges"] = f"{source} and {target}"
            stored[name] = np.column_stack([stored.pop(end).ravel() for end in (source, target)])
            return stored[name]
    matrices = [name for name, each in stored.items() if each.ndim == 2 and min(each.shape) > 1]
    others = (*_USUAL_NAMES["features"], *_USUAL_NAMES["labels"])
    free = [n for n in matrices if n.lower() not in others and n not in arrays.asked.values()]
    square = [name for name in free or matrices if len(set(stored[name].shape)) == 1]
    found = square or [name for name in free if 2 in stored[name].shape]
    if len(found) != 1:
        example = (found or free or ["NAME"])[0]
        raise InputError(
            f"Cannot tell which array of {arrays.origin} holds the edges. It has "
            f"{listed(stored, 40)}. Name a matrix or a list of pairs, as in --key edges={example}."
        )
    arrays.taken["edges"] = found[0]
    return stored[found[0]]


def _is_edge_array(array: Any, name: str) -> bool:
    rows, columns = array.shape
    if sparse.issparse(array) or min(rows, columns) > 3:
        return False
    return bool(rows != columns or name.lower() in _EDGE_ARRAYS or " and " in name)


def _from_edge_array(
    arrays: _Arrays, edges: Any, nodes: int | None, options: Options, first_node: int
) -> ParsedGraph:
    """Read rows of source, target and perhaps weight. ``nodes`` counts the rows of other arrays."""
    origin = arrays.origin
    by_column = arrays.taken["edges"].lower() == "edge_index"
    if edges.shape[1] not in (2, 3) or (len(edges) == 2 and (by_column or edges.shape[1] == 3)):
        edges = edges.T
    if edges.shape[1] not in (2, 3):
        raise InputError(f"{origin}: edges need two or three columns, not {edges.shape}.")
    weights = edges[:, 2] if edges.shape[1] == 3 else None
    if weights is None:
        weights = arrays.take("weights", lambda each: each.size == len(edges))
    ends = edges[:, :2].T.ravel()
    notes: list[str] = []
    if ends.dtype.kind == "f" and (ends % 1 != 0).any():
        raise InputError(f"{origin}: the ends in {arrays.taken['edges']!r} are not whole numbers.")
    ends = ends.astype(np.int64) if ends.dtype.kind in "fiu" else ends
    given = arrays.take("ids", lambda each: _are_ids(each, nodes or each.size))
    ids = None if given is None else _ids(given, origin)
    if ids is None and nodes is None:
        distinct = checked_ids(pd.unique(ends), origin)
        ids = distinct[id_order(distinct)]
    places = None if ids is None else ids.get_indexer(as_text(ends).str.strip())
    if places is None or (places < 0).any():
        count = len(ids) if ids is not None else nodes or 0
        first, notes = _first_number(ends, count, first_node, origin)
        places = ends - first
        ids = numbered_ids(count, first) if ids is None else ids
    sources, targets = places.reshape(2, -1)
    parsed = ParsedGraph(origin=origin, ids=ids, sources=sources, targets=targets, notes=(*notes,))
    attributes = {} if weights is None else {"weight": np.ravel(weights)}
    of_nodes = {name for names in _USUAL_NAMES.values() for name in names}
    for name, array in arrays.stored.items():
        free = name not in (*arrays.taken.values(), *arrays.asked.values(), *of_nodes)
        plain = not sparse.issparse(array) and array.dtype.kind in "biufU" and array.ndim > 0
        # Where there are as many nodes as edges, only its name tells whose an array is.
        told = len(parsed.ids) != len(edges) or "edge" in name
        if free and plain and told and len(_node_rows(array)) == len(edges):
            attributes[name] = _node_rows(array)
    return with_edge_attributes(parsed, array_columns(attributes, len(edges), options), options)


def _first_number(ends: Any, nodes: int, usual: int, origin: str) -> tuple[int, list[str]]:
    """Return whether the ends count the nodes from 0 or from 1, and a note if that is unusual."""
    if not len(ends):
        return 0, []
    numeric = ends.dtype.kind == "i"
    fitting = [n for n in (0, 1) if numeric and n <= ends.min() and ends.max() < nodes + n]
    if not fitting:
        raise InputError(
            f"{origin} has {nodes:,} nodes, but its edges join {min(ends)} to {max(ends)}. If an "
            "array holds those ids, name it with --key ids=NAME."
        )
    first = usual if usual in fitting else fitting[0]
    doubt = "Warning: " if len(fitting) > 1 else ""
    return first, [f"{doubt}{origin}: the edges were taken to count nodes from 1."] if first else []


def _with_nodes(
    parsed: ParsedGraph, arrays: _Arrays, per_node: dict[str, Any], options: Options
) -> ParsedGraph:
    origin = parsed.origin
    nodes = len(parsed.ids)
    rows = {part: _node_rows(each) for part, each in per_node.items() if each is not None}
    for part, each in rows.items():
        if each.shape[0] != nodes:
            raise InputError(f"{origin} has {nodes:,} nodes, but {part} for {each.shape[0]:,}.")
    labels = labels_from_array(rows["labels"], origin, options.task) if "labels" in rows else None
    if labels and labels.names and all(name.isdecimal() for name in labels.names):
        numbers = list(map(int, labels.names))
        names = arrays.take("classes", lambda each: each.size > max(numbers, default=0))
        if names is not None:
            labels = labels._replace(names=tuple(str(names.flat[each]) for each in numbers))
    table = arrays.take("nodes", lambda each: _node_rows(each).shape[0] == nodes)
    parts = [arrays.take(part, lambda each: not sparse.issparse(each)) for part in PART_NAMES]
    return replace(
        parsed,
        matrix=checked_matrix(rows["features"], origin) if "features" in rows else None,
        labels=labels,
        table=None if table is None else _node_table(table, arrays.taken["nodes"], origin, options),
        splits=splits_from_arrays(parts, nodes, origin, first_number=int(parsed.ids[0] == "1"))
        if nodes
        else (),
    )


def _node_table(array: Any, name: str, origin: str, options: Options) -> Table:
    array = _node_rows(array.toarray() if sparse.issparse(array) else array)
    table = unnamed_table(array.reshape(len(array), -1), f"{name} in {origin}")
    if name.lower() == "local_info" and len(table.names) == len(_COLLEGE_COLUMNS):
        codes = table.frame.where(table.frame != 0).astype("category")
        table = replace(table, frame=codes).named(options, _COLLEGE_COLUMNS)
        return table.with_note("read as Facebook100's codes, where 0 means unknown.")
    return table.named(options)


def _node_rows(array: Any) -> Any:
    """Return an array with a row for each node. MATLAB stores a vector as a single row."""
    return array.T if array.ndim == 2 and array.shape[0] == 1 else array.reshape(array.shape or 1)


def _are_ids(array: Any, nodes: int) -> bool:
    return bool(array.dtype.kind in "iufUS" and array.size == nodes == len(np.unique(array)))


def _ids(array: Any, origin: str) -> pd.Index:
    return checked_ids(as_text(array.ravel()).str.strip(), origin)
