"""Searches and repeated runs. Results are kept on disk, so that a stopped benchmark goes on.

They are kept under a hash of the package's source, its recipes and these scripts. After any
change to those, every run is made again.
"""

import hashlib
import itertools
import json
import os
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import common
import filelock

import disen_dgl
from disen_dgl import fit
from disen_dgl.fitting.planning import resolve
from disen_dgl.io.writing import replacing

FOLDER = Path(os.environ.get("BENCHMARK_FOLDER", "build/benchmarks"))
SEARCH_SEED = 100  # reported runs count from 0

Scores = dict[str, float]


def source_digest(*folders: Path) -> str:
    """Return a hash of the names and contents of these folders' code and recipes."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.toml")]):
            digest.update(repr((path.relative_to(folder).as_posix(), path.read_bytes())).encode())
    return digest.hexdigest()[:20]


# Taken at the start, so that an edit during a long benchmark is not credited with its results.
SOURCE_DIGEST = source_digest(Path(disen_dgl.__file__).parent, Path(__file__).parent)


def kept_file(key: Any, write: Callable[[BinaryIO], object]) -> Path:
    """Return the file of this key and this source, which ``write`` fills if it is missing."""
    path = FOLDER / SOURCE_DIGEST / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with replacing(path) as file:
                write(file)
    return path


def kept(key: Any, work: Callable[[], Any]) -> Any:
    """Return what ``work`` gives, or gave before for this key. JSON must be able to hold both."""

    def write(file: BinaryIO) -> None:
        file.write(json.dumps({"key": key, "result": work()}).encode())

    return json.loads(kept_file(key, write).read_text())["result"]


class Method(Protocol):
    """A row of a table: a way to get scores, with the arguments among which validation picks."""

    @property
    def choices(self) -> Sequence[Mapping[str, Any]]: ...

    def __call__(self, data: Any, seed: int, **choice: Any) -> Scores:
        """Return the validation score as ``valid``, and the test scores by name."""


@dataclass(frozen=True)
class NetworkMethod:
    """A method that calls ``fit``. Without choices, it is DisenGCN with the graph's own recipe."""

    choices: Sequence[Mapping[str, Any]] = ({"model": "disengcn"},)

    def __call__(self, data: Any, seed: int, **choice: Any) -> Scores:
        overrides = {name: each for name, each in choice.items() if name != "recipe"}
        candidates = resolve(data, choice.get("recipe"), overrides).candidates

        def run() -> Scores:
            result = fit(data, seed, **choice)
            return {"valid": result.valid, **result.scores}

        return kept([*graph_key(data), seed, list(map(asdict, candidates))], run)


def graph_key(data: Any) -> list[Any]:
    """Return what tells apart the benchmarks' graphs, and their splits."""
    return [data.name, data.num_edges, len(data.train_nodes), int(data.train_nodes.sum())]


def grid(fixed: Mapping[str, Any], **values: Iterable[Any]) -> list[dict[str, Any]]:
    """Return the fixed arguments with each combination of the values."""
    combinations = itertools.product(*values.values())
    return [{**fixed, **dict(zip(values, each, strict=True))} for each in combinations]


def chosen(method: Method, data: Any, seed: int) -> Mapping[str, Any]:
    """Return the choice that validates best with this seed."""
    if len(method.choices) == 1:
        return method.choices[0]
    return max(method.choices, key=lambda choice: method(data, seed, **choice)["valid"])


def repeated(method: Method, data: Any, runs: int) -> list[Scores]:
    """Return the scores of the best choice, with the seeds 0, 1, ..."""
    choice = chosen(method, data, SEARCH_SEED if isinstance(method, NetworkMethod) else 0)
    return [method(data, seed, **choice) for seed in range(runs)]


def cell(runs: Sequence[Scores], name: str) -> str:
    """Return a score's mean and standard deviation, in percent, for a table."""
    return common.percent([run[name] for run in runs])


def mean(runs: Sequence[Scores], name: str) -> float:
    return 100 * statistics.fmean(run[name] for run in runs)


def save_figure(figure: Any, name: str) -> None:
    figure.savefig(FOLDER / name, dpi=80)
    print(f"\nWrote {FOLDER / name}")
