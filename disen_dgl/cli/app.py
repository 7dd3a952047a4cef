"""Gathers the commands, and turns a user's mistake into a short message."""

import gc
import io
import logging
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

import typer

from disen_dgl.cli.audit import audit
from disen_dgl.cli.compare import compare
from disen_dgl.cli.doctor import doctor
from disen_dgl.cli.embed import embed
from disen_dgl.cli.evaluate import evaluate
from disen_dgl.cli.explain import explain
from disen_dgl.cli.info import info
from disen_dgl.cli.inputs import keeps_inputs
from disen_dgl.cli.links import links
from disen_dgl.cli.options import Notes, say
from disen_dgl.cli.partition import partition
from disen_dgl.cli.predict import predict
from disen_dgl.cli.spectrum import spectrum
from disen_dgl.cli.train import train
from disen_dgl.cli.tune import tune
from disen_dgl.cli.why import why
from disen_dgl.errors import ConvergenceError, InputError

_SECONDS_FOR_THE_FIRST = 5

_COMMANDS = (
    compare,
    train,
    evaluate,
    predict,
    links,
    embed,
    explain,
    why,
    audit,
    spectrum,
    tune,
    info,
    partition,
    doctor,
)

app = typer.Typer(
    help="Predict a graph's labels or missing links, explain its edges, and inspect its spectrum.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in _COMMANDS:
    app.command()(keeps_inputs(command))


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "disen_dgl.notes":  # which each command prints in their place
            say([record.getMessage()])


def main() -> NoReturn:
    # Full collections during the imports free nothing, and take a sixth of the start-up.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    # With huge pages for torch's tensors, an epoch on a large graph takes a fifth less time.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names may be in any script
    library, notes = logging.getLogger("disen_dgl"), _LogHandler()
    library.setLevel(logging.INFO)
    library.addHandler(notes)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="disen", standalone_mode=False)
        sys.stdout.flush()  # here, where a full disk can still be reported
        sys.exit(status)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", status=2)
    except (InputError, ConvergenceError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory for this graph with these settings.")
    except OSError as error:
        _drop_unwritten_output()
        what = f"use {error.filename}" if error.filename else "write the output"
        _fail(f"Cannot {what}: {error.strerror or error}.")
    except ImportError as error:
        _fail(f"The install is broken ({error}). Run: disen doctor")
    finally:
        library.removeHandler(notes)


def _drop_unwritten_output() -> None:
    """Otherwise Python would try to write it again as it exits, and print that error too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int = 1) -> NoReturn:
    if Notes.quiet:  # if the first process has the same error, this one is ended meanwhile
        time.sleep(_SECONDS_FOR_THE_FIRST)
        Notes.quiet = False
    say([f"Error: {message}"])
    sys.exit(status)
