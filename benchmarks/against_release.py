"""The time from `disen train` to its result, beside that of another checkout, such as a release.

python benchmarks/against_release.py --other FOLDER [--graphs REGEX] [--rounds 1]

Both use their own `default`, with seed 0, and the packages that are installed here.
"""

import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import common
import default

HERE = Path(__file__).parent.parent


def arguments_for(how: dict[str, Any]) -> list[str]:
    values = {key: str(value) for key, value in default.with_paths(how).items()}
    graph = values.pop("benchmark", None) or values.pop("graph")
    return [graph, *(f"--{key}={value}" for key, value in values.items())]


def times(other: str, graphs: str, rounds: int) -> None:
    common.print_header("Graph", "Seconds", "The other's", "Ratio", "Test", "The other's test")
    scores = {}

    def train(checkout: Path, arguments: list[str]) -> None:
        command = [sys.executable, "-m", "disen_dgl", "train", *arguments, "--json"]
        environment = {**os.environ, "PYTHONPATH": str(checkout)}
        done = subprocess.run(
            command, cwd=checkout, env=environment, capture_output=True, check=True
        )
        scores[checkout] = json.loads(done.stdout)["test"]

    checkouts = {"ours": HERE.resolve(), "other": Path(other).resolve()}
    for name in filter(re.compile(graphs).search, default.CLASSES):
        arguments = arguments_for(default.CLASSES[name])
        tasks = {key: partial(train, folder, arguments) for key, folder in checkouts.items()}
        ours, theirs = common.side_by_side(tasks, rounds).values()
        tests = (common.percent([scores[folder]]) for folder in checkouts.values())
        common.print_row(name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}", *tests)


def main() -> None:
    common.run_parts(__doc__, (times,), other=".", graphs="E-mail|Amazon|Facebook", rounds=1)


if __name__ == "__main__":
    main()
