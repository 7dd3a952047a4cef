"""``load``: from a name, a file or an object to the container."""

import inspect
import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from disen_dgl.data import cache
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.datasets import benchmarks
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.options import DECLARED, Options, options_from
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.building import build
from disen_dgl.data.readers import formats, ogb
from disen_dgl.data.readers.formats import is_path
from disen_dgl.errors import InputError, check_choice

NOTES = logging.getLogger("disen_dgl.notes")
_LOSS = re.compile(
    r"^Warning|\b(?:[Nn]ot used|[Dd]ropped|[Ss]kipped|left out|counts? as missing)\b"
)


def load(graph: Any, **options: Any) -> GraphData:
    """Load a graph, with its features, labels and split.

    Args:
        graph: A benchmark's name, a file, a folder, a DataFrame, an array, a networkx or DGL
            graph, or a SciPy matrix; or None for nodes without edges.
            docs/reference/data.md lists them.
        {options}

    Returns:
        The cleaned graph. Its ``notes`` say how it was read, and what was changed. They also go
        to the logger ``disen_dgl``: as warnings if something was dropped, or else as INFO.

    Example:
        >>> import pandas as pd
        >>> edges = pd.DataFrame({"source": ["ann", "bo"], "target": ["bo", "cy"]})
        >>> people = pd.DataFrame({"id": ["ann", "bo"], "age": [31, 45], "team": ["red", "blue"]})
        >>> load(edges, nodes=people, label="team")
        GraphData('graph', nodes=3, features=2, classes=2)
    """
    inspect.signature(load).bind(graph, **options)  # an unknown keyword is a TypeError
    data = read(graph, options_from(**options))
    log_notes(data.notes)
    return data


def log_notes(notes: Iterable[str]) -> None:
    for note in notes:
        NOTES.log(logging.WARNING if _LOSS.search(note) else logging.INFO, "%s", note)


def _declare_options(function: Any) -> None:
    """Put the declared options in a function's signature and docstring, for ``**options``."""
    signature = inspect.signature(function)
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [signature.parameters["graph"]]
    for name, (kind, _) in DECLARED.items():
        default = None if getattr(Options, name) == () else getattr(Options, name)
        parameters += [
            inspect.Parameter(name, keyword, default=default, annotation=kind.keyword_type)
        ]
    function.__signature__ = signature.replace(parameters=parameters)
    described = "\n        ".join(f"{name}: {about}" for name, (_, about) in DECLARED.items())
    function.__doc__ = (function.__doc__ or "").replace("{options}", described)


_declare_options(load)


def _read_again(graph: Any, options: Options, schema: Schema | None, **rules: Any) -> GraphData:
    return read(graph, replace(options, **rules), schema)


def read(graph: Any, options: Options, schema: Schema | None = None) -> GraphData:
    """Load a graph as ``load`` does, but make its features by a model's ``schema`` if given."""
    if formats.is_partition(graph):
        raise InputError(f"{graph} is a partition. Only disen train, predict and embed take one.")
    again = partial(_read_again, graph, options, schema)
    benchmark = _benchmark_named(graph)
    name = benchmark or (Path(graph).name if is_path(graph) else "graph")
    graph = benchmarks.find_benchmark(benchmark, options.data_dir) if benchmark else graph
    if is_path(graph) and ogb.is_ogb_folder(folder := Path(graph).expanduser()):
        benchmark = "ogbn-products" if (folder / ogb.PRODUCTS_SPLIT).is_dir() else benchmark
        name = "ogbn-products stand-in" if (folder / ogb.STAND_IN_MARKER).exists() else name

    convert = partial(_convert, name, graph, options, schema)
    files = _files_to_cache(graph, options)
    data = cache.cached(files, options, schema, convert) if files else convert()
    unchanged = options.nodes is None and options.features is None
    provenance = replace(
        data.provenance, benchmark=benchmark if unchanged else None, by_earlier_rules=again
    )
    return with_fields(data, name=name, provenance=provenance)


def _benchmark_named(graph: Any) -> str | None:
    """Return the benchmark that is meant, if any. A bare word that is no file must be one."""
    if isinstance(graph, str) and graph.lower() in benchmarks.NAMES:
        return graph.lower()
    file = Path(graph).expanduser() if is_path(graph) else None
    if file and not file.exists() and not file.suffix and len(file.parts) == 1:
        check_choice("graph", str(graph), benchmarks.NAMES, "There is no such file either.")
    return None


def _files_to_cache(graph: Any, options: Options) -> list[Path]:
    """Return the graph's files if they are large or OGB's, and nothing else is read."""
    given = [graph, *(each for each in (options.nodes, options.features) if each is not None)]
    if not all(map(is_path, given)):
        return []
    first, *others = (Path(each).expanduser() for each in given)
    folder = ogb.is_ogb_folder(first)
    files = [*(ogb.ogb_files(first) if folder else formats.with_companion(first)), *others]
    if not all(map(Path.is_file, files)):
        return []
    large = sum(file.stat().st_size for file in files) >= cache.LARGE_BYTES
    return files if folder or large else []


def _convert(name: str, graph: Any, options: Options, schema: Schema | None) -> GraphData:
    return build(name, _parsed(graph, options), options, schema)


def _parsed(graph: Any, options: Options) -> ParsedGraph:
    parsed = formats.parse(graph, options)
    pa.default_memory_pool().release_unused()  # the cells' memory, which NumPy cannot reuse
    return parsed
