"""What a checkpoint or a study is of, so that it goes on only with the same data and settings."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import torch

from disen_dgl.data.container import GraphData, adjacency_of, link_times, node_keys, provenance_of
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.training.settings.groups import Settings

Job: TypeAlias = dict[str, Any]  # as JSON has it
_Data = TypeVar("_Data", bound=Data)
_OF_DATA = ("data", "hints")  # a job of format 1 has the first alone


def identity_of(data: Data, candidates: Sequence[Settings], **rest: Any) -> Job:
    """Return what decides a training's result: data, settings, seed, and so on."""
    identity = {
        "data": _digest(_training_arrays(data)),
        "hints": _digest(_hint_arrays(data)) if isinstance(data, GraphData) else "",
        "earlier_rules": provenance_of(data).schema.earlier_rules,
        "settings": list(map(asdict, candidates)),
    }
    return dict(json.loads(json.dumps(identity | rest)))


def checked_job(job: Job) -> Job:
    """Return a stored job, or raise an error if its settings are damaged."""
    settings_in(job)
    return job


def settings_in(job: Job | None) -> dict[str, Any] | None:
    """Return the settings that a stored job began with."""
    return asdict(Settings(**job["settings"][0])) if job else None


def as_when_stored(data: _Data, job: Job | None) -> _Data:
    """Return the graph, split and encoded by the rules of the release that began the job."""
    again = provenance_of(data).by_earlier_rules
    if not (job and again and job.get("earlier_rules", True)):
        return data
    earlier = cast(_Data, again())
    # Otherwise it is other data, or the caller has changed what was loaded.
    return earlier if _digest(_training_arrays(earlier)) == job.get("data") else data


def changed_part(stored: Job, identity: Job) -> str | None:
    """Return, in words, the first thing in which a stored identity differs."""
    # Through Settings, so that a setting that was added since then has its default.
    pairs = [(stored, identity)] + [
        (asdict(Settings(**old)), asdict(Settings(**new)))
        for old, new in zip(stored["settings"], identity["settings"], strict=False)
    ]
    for old, new in pairs:
        for name in (name for name in old if name != "settings" and old[name] != new[name]):
            return "other data" if name in _OF_DATA else f"{name} = {old[name]}"
    return None


def _digest(arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _training_arrays(data: Data) -> list[Any]:
    if isinstance(data, Parts):
        return [list(data.identity.encode())]
    known, adjacency = torch.cat([data.train_nodes, data.valid_nodes]), adjacency_of(data)
    features, times = data.features.detach(), link_times(data)
    own = provenance_of(data)
    asked = own.schema.columns
    if times is None or own.hints.node_times is not None:
        times = np.empty(0)
    return [
        *(asked.get("link_shares", []), asked.get("link_fold", []), times),
        *(adjacency.starts, adjacency.sources, data.train_nodes, data.valid_nodes),
        *(data.labels[known], [] if data.edge_weight is None else data.edge_weight),
        *((features.indices(), features.values()) if features.is_sparse else (features,)),
    ]


def _hint_arrays(data: GraphData) -> list[Any]:
    """Return all else that training reads. The ids decide which links and hints are held out."""
    own = provenance_of(data)
    hints = own.hints
    arrays = [id_hashes(node_keys(data)), own.schema.columns.get("link_folds"), hints.sides]
    arrays += [hints.node_times, data.types and data.types.edge_relations]
    arrays += [*(hints.times or ()), *(hints.examples or ())[:2]]
    if pairs := own.pair_features:
        arrays += [pairs.keys, pairs.values.indptr, pairs.values.indices, pairs.values.data]
    if hints.factors is not None:
        arrays += [column.cat.codes for _, column in hints.factors.items()]
    return [each for each in arrays if each is not None]
