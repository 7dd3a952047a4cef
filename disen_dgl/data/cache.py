"""Keeps large graphs converted, as memory-mapped arrays in the user's cache folder.

An entry holds some files as read with some options. The same files' entries share a lock.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
from scipy import sparse

from disen_dgl._version import __version__
from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.container import SPLIT_FIELDS, GraphData, Provenance, with_fields
from disen_dgl.data.features.edge_columns import PairFeatures
from disen_dgl.data.features.schema import Schema, schema_from_json, schema_to_json
from disen_dgl.data.link_hints import EdgeExamples, Hints, LinkTimes
from disen_dgl.data.options import DECLARED, MODEL_OPTIONS, REGRESS, Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.tensors import array_of
from disen_dgl.data.types import Types
from disen_dgl.errors import InputError
from disen_dgl.io.downloads import cache_folder
from disen_dgl.io.writing import new_folder

FORMAT = 6
LARGE_BYTES = 50_000_000  # smaller files are read in a few seconds
_ABOUT, _IDS = "about.json", "ids.arrow"
_PLAIN_FIELDS = ("self_loops", "duplicates")
_TEXT_FIELDS = ("class_names", "notes")
_TENSOR_FIELDS = ("labels", *SPLIT_FIELDS, "edge_weight")
_CSR_PARTS = ("data", "indices", "indptr")
_log = logging.getLogger(__name__)


def cached(
    files: Sequence[Path], options: Options, schema: Schema | None, convert: Callable[[], GraphData]
) -> GraphData:
    """Return what ``convert`` makes of the files, from the cache if an entry has it."""
    folder = cache_folder() / "graphs" / _digest([str(file.resolve()) for file in files])
    # A copy can keep the time of the last edit, but not that of the last change of any kind.
    stats = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(Path.stat, files)]
    stamp = _digest([FORMAT, __version__, stats])
    plain = replace(options, nodes=None, features=None, data_dir=None)
    asked = json.loads(json.dumps(asdict(plain)))  # with lists for tuples, as it is stored
    asked["remembered"] = options.remembered.to_json()
    entry = folder / f"{stamp}-{_digest([asked, schema and schema_to_json(schema)])}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / "lock").acquire()
    except OSError as error:
        _log.info("Cannot keep the graph in %s (%s): reading it afresh.", folder, error.strerror)
        return convert()
    with lock:
        for candidate in sorted(folder.glob(f"{stamp}-*")) if schema else [entry]:
            with suppress(OSError, ValueError, EOFError):  # absent, or cut short by a crash
                data, stored = _open(candidate, convert)
                if candidate == entry or _serves(data, stored, asked, schema):
                    return data if candidate == entry else with_fields(data, notes=())
        for old in filter(Path.is_dir, folder.iterdir()):
            if old == entry or not old.name.startswith(stamp):
                shutil.rmtree(old)
        _log.info("Converting the graph, once, into %s.", folder)
        data = convert()
        try:
            with new_folder(entry) as draft:
                _write(data, asked, draft)
        except InputError as error:
            _log.info("%s The graph will be read afresh next time.", error)
            return data
        return _open(entry, convert)[0]


def _serves(
    data: GraphData, stored: dict[str, Any], asked: dict[str, Any], schema: Schema | None
) -> bool:
    """Return whether an entry, such as training's, has the graph as a model would read it."""
    same_columns = all(asked[name] in (None, [], stored[name]) for name in MODEL_OPTIONS)
    of_training = not stored["remembered"]
    if asked["keep_labels"]:  # and so a split, which only a flag makes differ from training's
        own = (DECLARED.keys() - MODEL_OPTIONS) - {"label", "task", "directed"}
        same_labels = asked["label"] == list(data.schema.choices.label_columns)
        same_task = (asked["task"] == REGRESS) == (stored["task"] == REGRESS)
        enough = (
            of_training
            and same_labels
            and same_task
            and all(asked[name] in (None, []) for name in own)
        )
    else:
        enough = of_training or stored["labels_are_inputs"] or not asked["labels_are_inputs"]
    return same_columns and enough and data.schema == schema


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _write(data: GraphData, asked: dict[str, Any], folder: Path) -> None:
    adjacency = data.adjacency
    features = array_of(data, "features")
    pairs = data.provenance.pair_features
    hint_arrays, hint_names = _stored_hints(data.hints)
    arrays = {
        **hint_arrays,
        **{name: array_of(data, name) for name in _TENSOR_FIELDS},
        **{name: getattr(adjacency, name) for name in ("starts", "sources", "edge_ids")},
        **_stored_features("features", features),
        **({"pair_keys": pairs.keys, **_stored_features("pairs", pairs.values)} if pairs else {}),
        "edge_relations": data.types and array_of(data.types, "edge_relations"),
        "listed_weights": data.provenance.weights,
    }
    arrays = {name: np.asarray(values) for name, values in arrays.items() if values is not None}
    for name, values in arrays.items():
        np.save(folder / name, values)
    pyarrow.feather.write_feather(pa.table({"id": pa.array(data.ids)}), folder / _IDS)
    about = {
        "format": FORMAT,
        "options": asked,
        "arrays": list(arrays),
        **hint_names,
        "nodes": data.types and {name: (n.start, n.stop) for name, n in data.types.nodes.items()},
        **{name: getattr(data, name) for name in ("name", *_PLAIN_FIELDS, *_TEXT_FIELDS)},
        **schema_to_json(data.schema),
    }
    (folder / _ABOUT).write_text(json.dumps(about))


def _open(folder: Path, convert: Callable[[], GraphData]) -> tuple[GraphData, dict[str, Any]]:
    """Return an entry's graph, and the options that it was read with."""
    about = json.loads((folder / _ABOUT).read_text())
    # Copy on write: processes share the pages, and no edit reaches the files.
    arrays: dict[str, Any] = {
        name: np.asarray(np.load(folder / f"{name}.npy", "c")) for name in about["arrays"]
    }
    ids = pd.Index(pd.arrays.ArrowStringArray(pyarrow.feather.read_table(folder / _IDS)["id"]))
    schema = schema_from_json(about)
    features: Any = arrays.get("features")
    if features is None:
        features = _opened_matrix("features", arrays, (len(ids), schema.width))
    pairs = None
    if (keys := arrays.get("pair_keys")) is not None:
        pairs = PairFeatures(keys, _opened_matrix("pairs", arrays, (len(keys), schema.edges.width)))
    fields: dict[str, Any] = {
        **{name: about[name] for name in ("name", *_PLAIN_FIELDS)},
        **{name: tuple(about[name]) for name in _TEXT_FIELDS},
        **{name: arrays.get(name) for name in _TENSOR_FIELDS},
    }
    if about["nodes"]:
        nodes = {name: range(*bounds) for name, bounds in about["nodes"].items()}
        fields["types"] = Types(nodes, schema.relations, arrays["edge_relations"])
    parsed = _ParsedAgain(convert)
    hints = _opened_hints(arrays, about)
    weights = arrays.get("listed_weights")
    provenance = Provenance(schema, parsed, weights, hints=hints, pair_features=pairs)
    adjacency = Adjacency(arrays["starts"], arrays["sources"], arrays.get("edge_ids"))
    data = GraphData(
        ids=ids, adjacency=adjacency, features=features, provenance=provenance, **fields
    )
    return data, about["options"]


def _stored_features(name: str, features: Any) -> dict[str, Any]:
    if not sparse.issparse(features):
        return {name: features}
    return {f"{name}_{part}": getattr(features, part) for part in _CSR_PARTS}


def _opened_matrix(name: str, arrays: dict[str, Any], shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array(tuple(arrays[f"{name}_{part}"] for part in _CSR_PARTS), shape)


def _stored_hints(hints: Hints) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the hints as arrays, and the names of their codes."""
    arrays: dict[str, Any] = {"node_times": hints.node_times, "sides": hints.sides}
    names: dict[str, Any] = {}
    if hints.factors is not None:
        arrays["factors"] = np.stack([each.cat.codes for _, each in hints.factors.items()])
        names["factors"] = {name: list(each.cat.categories) for name, each in hints.factors.items()}
    if hints.examples:
        arrays["example_ends"], arrays["example_codes"], names["example_names"] = hints.examples
    if hints.times:
        arrays["timed_links"], arrays["times"] = hints.times
    return arrays, names


def _opened_hints(arrays: dict[str, Any], about: dict[str, Any]) -> Hints:
    factors = examples = times = None
    if "factors" in arrays:
        columns = zip(about["factors"].items(), arrays["factors"], strict=True)
        factors = pd.DataFrame(
            {name: pd.Categorical.from_codes(codes, kinds) for (name, kinds), codes in columns}
        )
    if "example_ends" in arrays:
        names = tuple(about["example_names"])
        examples = EdgeExamples(arrays["example_ends"], arrays["example_codes"], names)
    if "times" in arrays:
        times = LinkTimes(arrays["timed_links"], arrays["times"])
    return Hints(factors, examples, times, arrays.get("node_times"), arrays.get("sides"))


class _ParsedAgain:
    """Reads a cached graph's files when their columns are first asked for, and only then.

    Unlike a function under ``functools.cache``, it can be pickled with its graph.
    """

    def __init__(self, convert: Callable[[], GraphData]) -> None:
        self._convert = convert

    def __call__(self) -> ParsedGraph:
        return self._parsed

    @cached_property
    def _parsed(self) -> ParsedGraph:
        return self._convert().provenance.parsed()
