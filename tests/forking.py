"""Runs Python in a copy of this process, which saves the ten seconds that imports take."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

import torch

# With a GPU, torch cannot compute gradients after a fork.
_CONTEXT = multiprocessing.get_context("spawn" if torch.cuda.is_available() else "fork")


class Forked:
    """Like ``Popen`` of ``python SCRIPT ...`` or ``python -m MODULE ...``, on one thread.

    It skips the interpreter's start and end, so a test of those needs a real process.
    """

    def __init__(self, *arguments, cwd, **environment):
        self._outputs = [tempfile.NamedTemporaryFile() for _ in range(2)]  # noqa: SIM115
        given = ([*map(str, arguments)], cwd, environment, [each.name for each in self._outputs])
        self._process = _CONTEXT.Process(target=_run, args=given, daemon=True)
        self._process.start()

    @property
    def returncode(self):
        return self._process.exitcode

    def kill(self):
        self._process.kill()

    def communicate(self, timeout=180):
        """Wait for the end, and return standard output and standard error."""
        self._process.join(timeout)
        self._process.kill()
        with self._outputs[0] as out, self._outputs[1] as errors:
            return Path(out.name).read_text(), Path(errors.name).read_text()


def _run(arguments, folder, environment, outputs):
    os.chdir(folder)
    os.environ.update({name: str(value) for name, value in environment.items()})
    torch.set_num_threads(1)
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.stdout, sys.stderr = (os.fdopen(each, "w", buffering=1, closefd=False) for each in (1, 2))
    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
