"""What ``disen train --log`` writes: each epoch as a line of JSON."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from disen_dgl.cli.options import say
from disen_dgl.errors import InputError
from disen_dgl.io.writing import check_file_destination

if TYPE_CHECKING:
    from disen_dgl.training.loop import Epoch


@dataclass
class EpochLog:
    """An earlier log is replaced only once the first epoch has ended. ``append`` keeps it."""

    path: Path | None
    overwrite: bool
    append: bool

    def check(self, *taken: Path | None) -> None:
        """Refuse a path that may not be written, or that the model or its checkpoint will take."""
        if self.path is None:
            return
        own = self.path.resolve()
        if any(each.resolve() in (own, *own.parents) for each in taken if each):
            raise InputError(f"--log {self.path} is where --out writes. Choose another place.")
        check_file_destination(self.path, self.overwrite or self.append)

    def write(self, epoch: "Epoch") -> None:
        if self.path is None:
            return
        row = {
            "epoch" if name == "number" else name: value if math.isfinite(value) else None
            for name, value in asdict(epoch).items()  # JSON has no NaN
        }
        try:
            with self.path.open("a" if self.append else "w", encoding="utf-8") as file:
                print(json.dumps(row), file=file)
            self.append = True
        except OSError as error:
            say([f"Warning: cannot write {self.path} ({error.strerror}). Training goes on."])
            self.path = None
