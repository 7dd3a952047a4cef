"""A checkpoint: one safetensors file with the progress of a ``fit``'s runs.

docs/reference/formats.md describes the format.
"""

import contextlib
import json
import logging
import time
from dataclasses import astuple
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from disen_dgl.errors import InputError
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_file_destination, replacing_path
from disen_dgl.training.jobs import changed_part, migrated_job
from disen_dgl.training.loop import Epoch, Progress
from disen_dgl.training.renames import migrated_weight_name

FORMAT = StoredFormat("checkpoint", 3)
_KEY = "disen_dgl"
_PARTS = ("best_weights", "state")
_WORK_FOR_EACH_WRITE = 20  # so writing takes a twentieth of the time at most
_log = logging.getLogger(__name__)


class Checkpoint:
    """``runs`` is what is written, and what a resumed training starts with."""

    def __init__(self, path: Path, identity: dict[str, Any], resume: bool, overwrite: bool) -> None:
        self.path, self._identity, self._due = path, identity, 0.0
        self.runs: list[Progress] = []
        self._taken = 0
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

    def next_slot(self) -> Progress:
        """Return each run's progress in turn: those that were read, and then new ones."""
        if self._taken == len(self.runs):
            self.runs.append(Progress())
        self._taken += 1
        return self.runs[self._taken - 1]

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
            if change := changed_part(migrated_job(about["job"]), self._identity):
                raise InputError(
                    f"{self.path} is of a training with {change}. Repeat that command, "
                    "or pass --overwrite in place of --resume to start afresh."
                )
            self.runs = [
                Progress([Epoch(*row) for row in run["history"]], run["best"], run["finished"])
                for run in about["runs"]
            ]
            for key in file.keys():  # noqa: SIM118  (it is no dict)
                place, part, name = migrated_weight_name(key).split("/", 2)
                parts = {each: getattr(self.runs[int(place)], each) for each in _PARTS}
                tensor = file.get_tensor(key).clone()
                # Format 1 has the hints of named reasons, which a new model does not hold.
                parts[part][name] = tensor[:0] if name.rpartition("/")[2] == "hints" else tensor


def stored_job(path: Path) -> dict[str, Any] | None:
    """Return the job that a checkpoint is of, if there is one that can be read."""
    with contextlib.suppress(InputError), parsing(path), safetensors.safe_open(path, "pt") as file:
        return migrated_job(json.loads(file.metadata()[_KEY])["job"])
    return None
