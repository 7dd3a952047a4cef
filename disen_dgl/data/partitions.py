"""A graph in parts, one for each host. docs/reference/formats.md describes the folder's format.

In format 1, no column has a feature for rare categories.
"""

import contextlib
import io
import json
import logging
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.feather
import torch
from torch import Tensor

from disen_dgl._dgl import Graph, dgl, require_dgl
from disen_dgl.data.container import GraphData, Provenance
from disen_dgl.data.edge_inputs import edge_input_widths, edge_inputs
from disen_dgl.data.features.schema import Schema, schema_from_json, schema_to_json
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.readers.formats import PARTITION_FILE
from disen_dgl.data.readers.formats import is_partition as is_partition
from disen_dgl.errors import InputError, check_counts
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_new_folder, new_folder

FORMAT = StoredFormat("partition", 2)
# DistDGL names its shared memory after the graph and its fields. This start tells ours.
NAME = "disen_dgl"
FEATURES, IN_DEGREES, DEGREES, WEIGHTS = (
    f"{NAME}_{field}" for field in ("features", "in_degrees", "degrees", "weights")
)
EDGE_FEATURES, EDGE_SUMMARIES, LISTED = (
    f"{NAME}_{field}" for field in ("edge_features", "edge_summaries", "listed")
)
_ARRAYS = ("labels", "train_nodes", "valid_nodes", "test_nodes", "listing")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Partition:
    """How a graph was split into parts.

    Attributes:
        method: ``metis`` or ``random``.
        cut: The share of the edges that join two parts.
        nodes, train_nodes: By part.
    """

    method: str
    cut: float
    nodes: tuple[int, ...]
    train_nodes: tuple[int, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Parts:
    """What every host knows of a partitioned graph, under ``GraphData``'s names.

    The arrays are memory-mapped. Nodes are numbered part by part.

    Attributes:
        listing: The nodes in the order that they had before.
        has_edge_inputs: Whether it holds its edges' features. One of format 1 does not.
        identity: The same in all copies of one partition.
    """

    folder: Path
    partition: Partition
    identity: str
    name: str
    ids: pd.Index
    labels: Tensor
    class_names: tuple[str, ...]
    train_nodes: Tensor
    valid_nodes: Tensor
    test_nodes: Tensor
    listing: Tensor
    multilabel: bool
    num_features: int
    adjacency_features: bool
    num_edges: int
    has_edge_inputs: bool
    has_count_features: bool
    provenance: Provenance
    notes: tuple[str, ...] = ()
    types: None = None

    @property
    def schema(self) -> Schema:
        return self.provenance.schema

    @property
    def node_keys(self) -> pd.Index:
        return self.ids


Data: TypeAlias = GraphData | Parts
_COPIED = ("name", "multilabel", "num_features", "adjacency_features", "num_edges")


def partition(data: GraphData, parts: int, out: str | os.PathLike[str]) -> Partition:
    """Split a graph for DistDGL, into a new folder. It keeps the ids, and balances training nodes.

    It needs the whole graph in memory, with dense features.

    Args:
        data: What ``load`` returns.
        parts: One for each host.
        out: The folder to make.

    Returns:
        The ``method``, the share of edges that were ``cut``, and the ``nodes`` of each part.

    Example:
        >>> import tempfile
        >>> from disen_dgl import load
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sum(partition(load("karate"), 2, f"{folder}/parts").nodes)
        34
    """
    require_dgl("Partitioning")
    if not isinstance(data, GraphData) or data.types:
        raise InputError("Only a graph without types, as load returns it, can be partitioned.")
    if data.predicts_links or data.hints.factors is not None or data.hints.examples:
        raise InputError("A partition serves to predict labels: load the graph with --label.")
    if data.hints.node_times is not None:
        raise InputError(
            "A partition cannot hide later nodes from training, as --split-by does. Name the "
            "parts in a column, and pass --split."
        )
    check_counts(parts=parts)
    if 2 * parts > len(data.ids):
        raise InputError(f"{data.name} has too few nodes for {parts:,} parts.")
    widths = edge_input_widths(data.schema)
    dense_bytes = 4 * len(data.ids) * (data.num_features + widths[1])
    dense_bytes += 4 * data.num_edges * (1 + data.directed) * widths[0]
    if (
        data.features.is_sparse or any(widths)
    ) and 2 * dense_bytes > psutil.virtual_memory().available:
        raise InputError(
            f"DistDGL holds features dense, and those of {data.name} would take "
            f"{dense_bytes / 1e9:,.0f} GB. Give it fewer, or train with torchrun."
        )
    path = Path(out).expanduser()
    check_new_folder(path)
    with new_folder(path) as draft:
        method, old_numbers, stops = _split(data, parts, draft)
        numbers = old_numbers.argsort()
        hosts = np.searchsorted(stops, numbers.numpy(), "right")
        sources, targets = (hosts[ends] for ends in data.adjacency.ends())
        found = Partition(
            method=method,
            cut=float(np.mean(sources != targets)) if len(sources) else 0.0,
            nodes=tuple(np.bincount(hosts, minlength=parts).tolist()),
            train_nodes=tuple(
                np.bincount(hosts[data.train_nodes.numpy()], minlength=parts).tolist()
            ),
        )
        if not all(found.nodes):
            raise InputError(f"One of the {parts} parts of {data.name} is empty. Ask for fewer.")
        splits = (numbers[part] for part in (data.train_nodes, data.valid_nodes, data.test_nodes))
        for name, values in zip(_ARRAYS, (data.labels[old_numbers], *splits, numbers), strict=True):
            np.save(draft / name, values.numpy())
        ids = pa.table({"id": pa.array(data.ids[old_numbers.numpy()])})
        pyarrow.feather.write_feather(ids, draft / "ids.arrow", compression="uncompressed")
        about = {
            "format": FORMAT.newest,
            "identity": uuid.uuid4().hex,
            "partition": vars(found),
            "benchmark": data.provenance.benchmark,
            "classes": data.class_names,
            "graph": {name: getattr(data, name) for name in _COPIED}
            | {"counts_features": data.has_count_features, "has_edge_inputs": any(widths)},
            **schema_to_json(data.schema),
        }
        (draft / PARTITION_FILE).write_text(json.dumps(about, indent=1))
    return found


def open_parts(path: str | os.PathLike[str]) -> Parts:
    folder = Path(path).expanduser().resolve()
    with parsing(folder):
        about = json.loads((folder / PARTITION_FILE).read_text(encoding="utf-8-sig"))
        FORMAT.check(about["format"], folder)
        fields: dict[str, Any] = {
            **{n: torch.from_numpy(np.load(folder / f"{n}.npy", "c")) for n in _ARRAYS},
            **{name: about["graph"][name] for name in _COPIED},
            "has_count_features": about["graph"]["counts_features"],
            "has_edge_inputs": about["graph"].get("has_edge_inputs", False),
        }
        ids = pyarrow.feather.read_table(folder / "ids.arrow", memory_map=True)["id"]
        stored = about["partition"]
        return Parts(
            folder=folder,
            partition=Partition(
                stored["method"],
                stored["cut"],
                tuple(stored["nodes"]),
                tuple(stored["train_nodes"]),
            ),
            identity=about["identity"],
            ids=pd.Index(pd.arrays.ArrowStringArray(ids)),
            class_names=tuple(about["classes"]),
            provenance=Provenance(schema_from_json(about), _no_files, None, about["benchmark"]),
            **fields,
        )


def _no_files() -> ParsedGraph:
    raise InputError("A partition does not keep the files that it was read from.")


def _split(data: GraphData, parts: int, folder: Path) -> tuple[str, Tensor, list[int]]:
    """Return the method, each new number's old one, and where each part's numbers end."""
    training = torch.zeros(len(data.ids), dtype=torch.int64).index_fill_(0, data.train_nodes, 1)
    balanced = training if 0 < len(data.train_nodes) < len(training) else None

    def attempt(method: str) -> tuple[str, Tensor, list[int]]:
        dgl.seed(0)
        with contextlib.redirect_stdout(io.StringIO()):
            old_numbers, _ = dgl.distributed.partition_graph(
                _graph_for_distdgl(data), NAME, parts, str(folder), part_method=method,
                balance_ntypes=balanced, return_mapping=True,
            )  # fmt: skip
        (ranges,) = json.loads((folder / f"{NAME}.json").read_text())["node_map"].values()
        return method, old_numbers, [stop for _, stop in ranges]

    try:
        return attempt("metis")
    except dgl.DGLError:
        _log.info("METIS does not work in this build of DGL, so the parts are random.")
        return attempt("random")


def _graph_for_distdgl(data: GraphData) -> Graph:
    inputs = edge_inputs(data) if any(edge_input_widths(data.schema)) else None
    adjacency, both_ways = data.adjacency, inputs.graph if inputs else data
    ends = tuple(torch.from_numpy(both_ways.adjacency.ends()))
    graph = dgl.graph(ends, num_nodes=adjacency.num_nodes)
    if inputs:
        graph.ndata[EDGE_SUMMARIES] = inputs.summaries.to_dense()
        graph.edata[EDGE_FEATURES] = inputs.features.to_dense()
        graph.edata[LISTED] = (torch.arange(graph.num_edges()) < data.num_edges).long()
    graph.ndata[FEATURES] = data.features.to_dense()
    # Those of the listed edges come first, and then those of a directed graph with its reverses.
    views = [data, both_ways] if inputs and data.directed else [data]
    in_degrees = [torch.from_numpy(each.adjacency.degrees).long() for each in views]
    graph.ndata[IN_DEGREES] = torch.stack(in_degrees, 1)
    degrees = [
        each.adjacency.normalising_degrees(weights)
        for each in views
        for weights in (None, each.edge_weight)
    ]
    graph.ndata[DEGREES] = torch.stack(degrees, 1)
    if data.edge_weight is not None:
        graph.edata[WEIGHTS] = both_ways.edge_weight
    return graph
