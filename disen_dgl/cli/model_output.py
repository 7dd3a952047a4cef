"""What ``disen train --out`` keeps: the model, and until that is saved, a checkpoint."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from disen_dgl.cli.options import say

if TYPE_CHECKING:
    from disen_dgl.models.trained import TrainedModel

_INTERRUPTED = 130  # as a shell reports Ctrl-C


@dataclass
class ModelOutput:
    out: Path | None
    overwrite: bool
    resume: bool
    _checkpoint: Path | None = None

    def prepare(self) -> Path | None:
        """Checks the destination, and returns the checkpoint's path."""
        from disen_dgl.models.saving import check_model_destination

        if self.out is None:
            return None
        folder = self.out.resolve()
        # Within the model's folder only if that is the one place that we can write to.
        within = folder.is_dir() and not os.access(folder.parent, os.W_OK)
        self._checkpoint = folder / ".checkpoint" if within else Path(f"{folder}.checkpoint")
        # Ctrl-C leaves the best model so far there, which resuming is meant to replace.
        self.overwrite |= self.resume and self._checkpoint.exists()
        check_model_destination(self.out, self.overwrite)
        self.overwrite, asked = self.overwrite or within, self.overwrite
        if asked and not self.resume:
            self._drop_checkpoint()
        return self._checkpoint

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        from disen_dgl.training.fitting import Interrupted
        from disen_dgl.training.loop import DivergenceError

        try:
            yield
        except Interrupted as stop:
            if self.out and stop.model:
                stop.model.save(self.out, self.overwrite)
                say([f"Stopped, and saved the best model so far as {self.out}. --resume goes on."])
            else:
                say(["Stopped before the first epoch ended." if self.out else "Stopped."])
            raise typer.Exit(_INTERRUPTED) from None
        except DivergenceError:
            self._drop_checkpoint()
            raise

    def save(self, model: "TrainedModel") -> None:
        if self.out:
            model.save(self.out, self.overwrite)
            self._drop_checkpoint()
            say([f"Saved the model as {self.out}."])

    def _drop_checkpoint(self) -> None:
        if self._checkpoint:
            self._checkpoint.unlink(missing_ok=True)
