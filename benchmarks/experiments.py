"""Runs that are kept on disk, so that a stopped benchmark goes on where it was.

Delete the folder after a change to the package.
"""

import hashlib
import itertools
import json
import os
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import common
import filelock
import peers

from disen_dgl import fit
from disen_dgl.io.writing import replacing
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.settings.resolution import resolve

FOLDER = Path(os.environ.get("BENCHMARK_FOLDER", "build/benchmarks"))
SEARCH_SEED = 100  # reported runs count from 0

Scores = dict[str, float]


def kept(key: Any, work: Callable[[], Any]) -> Any:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            content = json.dumps({"key": key, "result": work()})
            with replacing(path) as file:
                file.write(content.encode())
    return json.loads(path.read_text())["result"]


@dataclass(frozen=True)
class Network:
    """A method for ``fit``: arguments, of which validation picks one set, and maybe a peer."""

    choices: Sequence[Mapping[str, Any]] = ({},)
    build: peers.Builder | None = None

    def __call__(self, data: Any, seed: int, **arguments: Any) -> Scores:
        overrides = {name: each for name, each in arguments.items() if name != "recipe"}
        settings = resolve(data, arguments.get("recipe"), overrides)[1]

        def run() -> Scores:
            with peers.instead(self.build):
                result = fit(data, seed, **arguments)
            return {"valid": result.valid, **result.scores}

        peer = getattr(self.build, "__name__", None)
        return kept([*identity(data), seed, peer, list(map(stated, settings))], run)


def stated(settings: Settings) -> dict[str, Any]:
    usual = asdict(Settings())
    return {name: each for name, each in asdict(settings).items() if each != usual[name]}


def identity(data: Any) -> list[Any]:
    return [data.name, data.num_edges, len(data.train_nodes), int(data.train_nodes.sum())]


def grid(fixed: Mapping[str, Any], **values: Iterable[Any]) -> list[dict[str, Any]]:
    combinations = itertools.product(*values.values())
    return [{**fixed, **dict(zip(values, each, strict=True))} for each in combinations]


def chosen(method: Any, data: Any, seed: int) -> Mapping[str, Any]:
    if len(method.choices) == 1:
        return method.choices[0]
    return max(method.choices, key=lambda choice: method(data, seed, **choice)["valid"])


def repeated(method: Any, data: Any, runs: int) -> list[Scores]:
    choice = chosen(method, data, SEARCH_SEED if isinstance(method, Network) else 0)
    return [method(data, seed, **choice) for seed in range(runs)]


def cell(runs: Sequence[Scores], name: str) -> str:
    return common.percent([run[name] for run in runs])


def mean(runs: Sequence[Scores], name: str) -> float:
    return 100 * statistics.fmean(run[name] for run in runs)


def save_figure(figure: Any, name: str) -> None:
    figure.savefig(FOLDER / name, dpi=80)
    print(f"\nWrote {FOLDER / name}")
