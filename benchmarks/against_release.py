"""The command's time beside that of another checkout, such as a release.

python benchmarks/against_release.py [times] [sampled] --other FOLDER [--graphs REGEX] [--rounds 1]

`times` goes from `disen train` to its result. `sampled` trains an epoch on the stand-in for
ogbn-products of this --scale, which is kept in --folder, and predicts. Each checkout uses its own
usual recipe, with seed 0, and the packages that are installed here.
"""

import json
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import common
import default
import pandas as pd
import products

HERE = Path(__file__).parent.parent
Figures = dict[str, float]


def arguments_for(how: dict[str, Any]) -> list[str]:
    values = {key: str(value) for key, value in default.with_paths(how).items()}
    graph = values.pop("benchmark", None) or values.pop("graph")
    return [graph, *(f"--{key}={value}" for key, value in values.items())]


def of_both(measure: Callable[[Path], Figures], other: str, rounds: int) -> list[Figures]:
    """Return the median figures of this checkout, and of the other."""
    checkouts = {"ours": HERE, "other": Path(other)}
    measures = {name: partial(measure, path.resolve()) for name, path in checkouts.items()}
    found = common.in_turns(measures, rounds).values()
    return [pd.DataFrame(runs).median().to_dict() for runs in found]


def training(arguments: list[str], checkout: Path) -> Figures:
    report, seconds, _ = common.run_disen("train", *arguments, "--json", checkout=checkout)
    return {"seconds": seconds, "test": json.loads(report)["test"]}


def times(other: str, graphs: str, rounds: int, folder: str, scale: float) -> None:
    common.print_header("Graph", "Seconds", "The other's", "Ratio", "Test", "The other's test")
    for name in filter(re.compile(graphs).search, default.CLASSES):
        arguments = arguments_for(default.CLASSES[name])
        of_both(partial(training, [*arguments, "--epochs=1"]), other, 1)  # compiles the kernels
        both = of_both(partial(training, arguments), other, rounds)
        ours, theirs = (each["seconds"] for each in both)
        tests = (common.percent([each["test"]]) for each in both)
        common.print_row(name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}", *tests)


def sampled(other: str, graphs: str, rounds: int, folder: str, scale: float) -> None:
    def measure(size: float, checkout: Path) -> Figures:
        graph = products.stand_in(folder, size)
        common.run_disen("info", graph, checkout=checkout)  # converts it
        with tempfile.TemporaryDirectory(dir=graph.parent) as scratch:
            return products.epoch_and_prediction(graph, Path(scratch), checkout)

    of_both(partial(measure, min(scale, 0.001)), other, 1)  # compiles the kernels
    ours, theirs = of_both(partial(measure, scale), other, rounds)
    common.print_header("Stand-in", "This checkout", "The other", "Ratio")
    for name in ours:
        cells = map(products.rounded, (ours[name], theirs[name]))
        common.print_row(name, *cells, f"{ours[name] / theirs[name]:.2f}")


def main() -> None:
    flags = {"other": ".", "graphs": "E-mail|Amazon|Facebook", "rounds": 1}
    common.run_parts(__doc__, (times, sampled), **flags, folder=".", scale=products.SMALL)


if __name__ == "__main__":
    main()
