"""Keeps a command from writing over a file that it reads."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from disen_dgl.errors import InputError

_OUTPUTS = {"output": "-o", "report": "--report", "out": "--out", "log": "--log"}
_INPUTS = ("graph", "nodes", "features", "only_file", "pairs", "recipe")


def keeps_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Refuse an output that is one of the command's inputs, under any name or link."""

    @functools.wraps(command)
    def checked(**arguments: Any) -> None:
        for name, flag in _OUTPUTS.items():
            output = arguments.get(name)
            if output and output.exists() and _is_read(output, arguments):
                raise InputError(
                    f"{flag} {output} would replace a file that this command reads. "
                    "Choose another name."
                )
        command(**arguments)

    return checked


def _is_read(output: Path, arguments: dict[str, Any]) -> bool:
    from disen_dgl.data.readers.formats import files_of
    from disen_dgl.storage.model_files import model_files

    named = (Path(arguments[name]).expanduser() for name in _INPUTS if arguments.get(name))
    read = [file for path in named for file in files_of(path)]
    if isinstance(arguments.get("model"), Path):  # and not the name of a network
        read += model_files(arguments["model"].expanduser())
    written = model_files(output) if output.is_dir() else [output]
    return any(one.samefile(other) for one in written for other in read if other.is_file())
