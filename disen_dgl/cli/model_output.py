"""What ``disen train --out`` writes: the model, and until that is saved, a checkpoint."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from disen_dgl.cli.options import say

if TYPE_CHECKING:
    from disen_dgl.models.model import TrainedModel

_INTERRUPTED = 130  # as a shell reports Ctrl-C


@dataclass
class ModelOutput:
    """Nothing that is already there goes before its replacement exists."""

    out: Path | None
    overwrite: bool
    resume: bool
    _checkpoint: Path | None = None
    _stamp_before: int | None = None

    def prepare(self) -> Path | None:
        """Check the destination, and return the checkpoint's path."""
        from disen_dgl.storage.model_files import check_model_destination

        if self.out is None:
            return None
        folder = self.out.resolve()
        # Within the model's folder only if that is the one place that we can write to.
        within = folder.is_dir() and not os.access(folder.parent, os.W_OK)
        self._checkpoint = folder / ".checkpoint" if within else Path(f"{folder}.checkpoint")
        self._stamp_before = self._stamp()
        # The training that left the checkpoint was already allowed to write there.
        self.overwrite |= self.resume and self._checkpoint.exists()
        check_model_destination(self.out, self.overwrite)
        self.overwrite |= within
        return self._checkpoint

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        """Keep what can be kept of a training that ends early."""
        from disen_dgl.fitting.fit import Interrupted
        from disen_dgl.training.loop import DivergenceError

        try:
            yield
        except Interrupted as stop:
            say([self._stopped(stop.model) if self.out else "Stopped."])
            raise typer.Exit(_INTERRUPTED) from None
        except DivergenceError:
            if self._checkpoint and self._has_own_checkpoint():
                self._checkpoint.unlink()
            raise

    def save(self, model: "TrainedModel") -> None:
        if self.out and self._checkpoint:
            model.save(self.out, self.overwrite)
            self._checkpoint.unlink(missing_ok=True)
            say([f"Saved the model as {self.out}."])

    def _stopped(self, model: "TrainedModel | None") -> str:
        """Save the best model so far where that loses nothing, and return what to tell the user."""
        from disen_dgl.storage.model_files import holds_finished_model

        assert self.out
        go_on = " To go on, repeat the command with --resume." * self._has_own_checkpoint()
        if model is None:
            return f"Stopped before an epoch had ended.{go_on}"
        if holds_finished_model(self.out):
            return f"Stopped. {self.out} keeps its model until a training finishes.{go_on}"
        model.save(self.out, self.overwrite)
        return f"Stopped, and saved the best model so far as {self.out}.{go_on}"

    def _has_own_checkpoint(self) -> bool:
        """Return whether there is one that this training wrote, or went on from."""
        stamp = self._stamp()
        return stamp is not None and (self.resume or stamp != self._stamp_before)

    def _stamp(self) -> int | None:
        path = self._checkpoint
        return path.stat().st_mtime_ns if path and path.exists() else None
