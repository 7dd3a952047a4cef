"""What a checkpoint or a study is of, so that it goes on only with the same data and settings.

A job of format 2 has the first fold's settings alone, under their older names, and not which were
stated. One of format 1 also has no checksum of the hints. It goes on with the split and features
that it began with, which are stratified and name every category: the option ``earlier_rules``.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import torch

from disen_dgl.data.container import GraphData
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.training.renames import migrated_settings
from disen_dgl.training.settings.groups import Settings

Job: TypeAlias = dict[str, Any]  # as JSON has it
_Data = TypeVar("_Data", bound=Data)
_OF_DATA = ("data", "hints")  # a job of format 1 has the first alone
_OF_SETTINGS = ("settings", "fold_settings", "stated")


def identity_of(
    data: Data, plans: Sequence[Sequence[Settings]], stated: Iterable[str], **rest: Any
) -> Job:
    """Return what decides a training's result: data, settings, seed, and so on.

    Args:
        plans: Each split's candidates.
        stated: The settings that the user chose, by a recipe or one by one.
    """
    first, *others = ([*map(asdict, candidates)] for candidates in plans)
    identity = {
        "data": _digest(_training_arrays(data)),
        "hints": _digest(_hint_arrays(data)) if isinstance(data, GraphData) else "",
        "earlier_rules": data.schema.earlier_rules,
        "settings": first,
        "fold_settings": others,
        "stated": sorted(stated),
    }
    return dict(json.loads(json.dumps(identity | rest)))


def migrated_job(job: Job) -> Job:
    """Return a stored job as the newest format has it, or raise an error if it is damaged."""
    settings = [asdict(Settings(**migrated_settings(each))) for each in job["settings"]]
    # Before format 3, only the first fold's settings were kept, and not which were stated.
    found = {"fold_settings": [settings] * ((job.get("folds") or 1) - 1), "stated": [], **job}
    if "fixed" in job:
        found["fixed"] = sorted(migrated_settings(dict.fromkeys(job["fixed"], True)))
    return found | {"settings": settings}


def continued(stored: Job | None, asked: Job) -> Job:
    """Return the job to do. A stored one keeps its settings, whatever today's defaults are."""
    if stored is None or changed_part(stored, asked):
        return asked
    return asked | {name: stored[name] for name in _OF_SETTINGS}


def candidates_in(job: Job) -> list[list[Settings]]:
    """Return each split's candidates."""
    plans = [job["settings"], *job["fold_settings"]]
    return [[Settings(**each) for each in candidates] for candidates in plans]


def changed_part(stored: Job, asked: Job) -> str | None:
    """Return, in words, the first thing that the user asked for otherwise in a stored job."""
    for name in stored:
        if name not in _OF_SETTINGS and stored[name] != asked[name]:
            return "other data" if name in _OF_DATA else f"{name} = {stored[name]}"
    then, now = (candidates_in(job)[0] for job in (stored, asked))
    for name in sorted({*stored["stated"], *asked["stated"]}):
        old, new = (dict.fromkeys(getattr(each, name) for each in own) for own in (then, now))
        if old.keys() != new.keys():
            return f"{name} = {', '.join(map(str, old))}"
    return None


def as_when_stored(data: _Data, job: Job | None) -> _Data:
    """Return the graph, split and encoded by the rules of the release that began the job."""
    again = data.provenance.by_earlier_rules
    if not (job and again):
        return data
    if job.get("earlier_rules", True):
        earlier = cast(_Data, again(earlier_rules=True))
    elif data.types and _digest(_training_arrays(data)) != job.get("data"):
        earlier = cast(_Data, again(all_neighbours=True))
    else:
        return data
    # Otherwise it is other data, or the caller has changed what was loaded.
    return earlier if _digest(_training_arrays(earlier)) == job.get("data") else data


def _digest(arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _training_arrays(data: Data) -> list[Any]:
    if isinstance(data, Parts):
        return [list(data.identity.encode())]
    known, adjacency = torch.cat([data.train_nodes, data.valid_nodes]), data.adjacency
    features, times = data.features.detach(), data.link_times()
    own = data.provenance
    asked = own.schema.choices
    if times is None or own.hints.node_times is not None:
        times = np.empty(0)
    return [
        *(asked.link_shares, [] if asked.link_fold is None else asked.link_fold, times),
        *(adjacency.starts, adjacency.sources, data.train_nodes, data.valid_nodes),
        *(data.labels[known], [] if data.edge_weight is None else data.edge_weight),
        *((features.indices(), features.values()) if features.is_sparse else (features,)),
    ]


def _hint_arrays(data: GraphData) -> list[Any]:
    """Return all else that training reads. The ids decide which links and hints are held out."""
    own = data.provenance
    hints = own.hints
    arrays: list[Any] = [id_hashes(data.node_keys), own.schema.choices.link_folds, hints.sides]
    arrays += [hints.node_times, data.types and data.types.edge_relations]
    arrays += [*(hints.times or ()), *(hints.examples or ())[:2]]
    if pairs := own.pair_features:
        arrays += [pairs.keys, pairs.values.indptr, pairs.values.indices, pairs.values.data]
    if hints.factors is not None:
        arrays += [column.cat.codes for _, column in hints.factors.items()]
    return [each for each in arrays if each is not None]
