"""A checkpoint: one safetensors file with the progress of a ``fit``'s runs.

docs/sampling.md describes the format.
"""

import contextlib
import hashlib
import itertools
import json
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from disen_dgl.data.container import adjacency_of, link_times, provenance_of
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.errors import InputError
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_file_destination, replacing_path
from disen_dgl.training.loop import Epoch, Progress
from disen_dgl.training.settings.groups import Settings

FORMAT = StoredFormat("checkpoint", 1)
_KEY = "disen_dgl"
_PARTS = ("best_weights", "state")
_WORK_FOR_EACH_WRITE = 20  # so writing takes a twentieth of the time at most
_log = logging.getLogger(__name__)


class Checkpoint:
    """``runs`` is what is written, and what a resumed training starts with."""

    def __init__(self, path: Path, identity: dict[str, Any], resume: bool, overwrite: bool) -> None:
        self.path, self._identity, self._due = path, identity, 0.0
        self.runs: list[Progress] = []
        self._failing = False
        check_file_destination(path, overwrite=True)
        if path.exists() and not (resume or overwrite):
            raise InputError(
                f"{path} holds an unfinished training. Pass --resume to go on, or --overwrite "
                "to start afresh."
            )
        if path.exists() and resume:
            self._read()
            _log.info("Resuming after epoch %d, from %s.", len(self.runs[-1].history), path)
        elif resume:
            _log.info("There is no %s to resume from, so training starts afresh.", path)

    def slots(self) -> Iterator[Progress]:
        """Yield each run's progress in turn: those that were read, and then new ones."""
        for place in itertools.count():
            if place == len(self.runs):
                self.runs.append(Progress())
            yield self.runs[place]

    def save_if_due(self) -> None:
        """Write the progress now and then. A failure is reported once, and ends nothing."""
        started = time.monotonic()
        if started < self._due:
            return
        try:
            self._write()
            self._failing = False
        except InputError as error:
            if not self._failing:
                _log.warning("Warning: %s Training goes on without this checkpoint.", error)
            self._failing = True
        self._due = started + _WORK_FOR_EACH_WRITE * (time.monotonic() - started)

    def _write(self) -> None:
        tensors = {
            f"{place}/{part}/{name}": tensor.cpu().contiguous()
            for place, run in enumerate(self.runs)
            for part in _PARTS
            for name, tensor in getattr(run, part).items()
        }
        runs = [
            {"best": run.best, "finished": run.finished, "history": list(map(astuple, run.history))}
            for run in self.runs
        ]
        about = json.dumps({"format": FORMAT.newest, "job": self._identity, "runs": runs})
        with replacing_path(self.path) as draft:
            try:
                safetensors.torch.save_file(tensors, draft, {_KEY: about})
            except safetensors.SafetensorError as error:
                raise OSError(str(error).rpartition("error: ")[2]) from error

    def _read(self) -> None:
        with parsing(self.path), safetensors.safe_open(self.path, "pt") as file:
            about = json.loads(file.metadata()[_KEY])
            FORMAT.check(about["format"], self.path)
            if change := changed_part(about["job"], self._identity):
                raise InputError(
                    f"{self.path} is of a training with {change}. Repeat that command, "
                    "or pass --overwrite in place of --resume to start afresh."
                )
            self.runs = [
                Progress([Epoch(*row) for row in run["history"]], run["best"], run["finished"])
                for run in about["runs"]
            ]
            for key in file.keys():  # noqa: SIM118  (it is no dict)
                place, part, name = key.split("/", 2)
                parts = {each: getattr(self.runs[int(place)], each) for each in _PARTS}
                parts[part][name] = file.get_tensor(key).clone()


def earlier_settings(path: Path) -> dict[str, Any] | None:
    """Return the settings that a checkpoint began with, if there is one that can be read."""
    with contextlib.suppress(InputError), parsing(path), safetensors.safe_open(path, "pt") as file:
        return settings_in(json.loads(file.metadata()[_KEY])["job"])
    return None


def settings_in(identity: dict[str, Any]) -> dict[str, Any]:
    return asdict(Settings(**identity["settings"][0]))


def identity_of(data: Data, candidates: Sequence[Settings], **rest: Any) -> dict[str, Any]:
    """Return what decides a training's result, as JSON has it: data, settings, seed, and so on."""
    digest = hashlib.sha256()
    for array in _training_arrays(data):
        digest.update(np.ascontiguousarray(array).data)
    identity = {"data": digest.hexdigest(), "settings": list(map(asdict, candidates)), **rest}
    return dict(json.loads(json.dumps(identity)))


def changed_part(stored: dict[str, Any], identity: dict[str, Any]) -> str | None:
    """Return, in words, the first thing in which a stored identity differs."""
    # Through Settings, so that a setting that was added since then has its default.
    pairs = [(stored, identity)] + [
        (asdict(Settings(**old)), asdict(Settings(**new)))
        for old, new in zip(stored["settings"], identity["settings"], strict=False)
    ]
    for old, new in pairs:
        for name in (name for name in old if name != "settings" and old[name] != new[name]):
            return "other data" if name == "data" else f"{name} = {old[name]}"
    return None


def _training_arrays(data: Data) -> list[Any]:
    if isinstance(data, Parts):
        return [list(data.identity.encode())]
    known, adjacency = torch.cat([data.train_nodes, data.valid_nodes]), adjacency_of(data)
    features, times = data.features.detach(), link_times(data)
    asked = provenance_of(data).schema.columns
    return [
        *(asked.get("link_shares", []), asked.get("link_fold", []), [] if times is None else times),
        *(adjacency.starts, adjacency.sources, data.train_nodes, data.valid_nodes),
        *(data.labels[known], [] if data.edge_weight is None else data.edge_weight),
        *((features.indices(), features.values()) if features.is_sparse else (features,)),
    ]
