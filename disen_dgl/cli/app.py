"""Gathers the commands, and turns a user's mistake into a short message."""

import sys
from typing import NoReturn

import typer

from disen_dgl.cli.doctor import doctor
from disen_dgl.cli.info import info
from disen_dgl.cli.train import train
from disen_dgl.errors import ConvergenceError, InputError

app = typer.Typer(
    help="Classify a graph's nodes with DisenGCN.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (train, info, doctor):
    app.command()(command)


def main() -> NoReturn:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="disen", standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", status=2)
    except (InputError, ConvergenceError) as error:
        _fail(str(error))
    except ImportError as error:
        _fail(f"The install is broken ({error}). Run: disen doctor")


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
