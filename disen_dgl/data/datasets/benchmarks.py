"""The graphs that ``load`` knows by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import numpy as np

from disen_dgl.data.datasets import ogb_package, planted
from disen_dgl.data.parsed_graph import Options, ParsedGraph
from disen_dgl.data.prepare.splits import random_split
from disen_dgl.data.readers import planetoid
from disen_dgl.data.readers.karate import read_karate
from disen_dgl.data.readers.matrices import read_matlab
from disen_dgl.io.downloads import DataDir, RemoteFile, fetch, fetch_folder
from disen_dgl.io.files import open_file

_PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data"
_DEEPWALK = "https://github.com/phanein/deepwalk/raw/master/example_graphs"
_NODESKETCH = "https://github.com/eXascaleInfolab/NodeSketch/raw/master/graphs"
_MULTILABEL_TRAIN_SHARE = 0.8  # that of the authors' published settings
_CHECKSUMS = dict(
    line.split()
    for line in (resources.files(__package__) / "checksums.txt").read_text().splitlines()
)


@dataclass(frozen=True)
class Benchmark:
    read: Callable[[Sequence[Path]], ParsedGraph]
    files: Sequence[RemoteFile]


def _remote(path: str, url: str) -> RemoteFile:
    return RemoteFile(path, url, _CHECKSUMS[path])


def _planetoid(name: str) -> Benchmark:
    names = [f"ind.{name}.{part}" for part in planetoid.PARTS]
    files = [_remote(f"planetoid/{each}", f"{_PLANETOID}/{each}") for each in names]
    return Benchmark(planetoid.read_planetoid, files)


def _multilabel(file: str, url: str) -> Benchmark:
    return Benchmark(_read_multilabel, [_remote(f"multilabel/{file}", url)])


def _read_multilabel(paths: Sequence[Path]) -> ParsedGraph:
    raw = read_matlab(open_file(paths[0]), Options())
    return replace(raw, split=random_split(np.zeros(len(raw.ids)), _MULTILABEL_TRAIN_SHARE))


BENCHMARKS = {
    "cora": _planetoid("cora"),
    "citeseer": _planetoid("citeseer"),
    "pubmed": _planetoid("pubmed"),
    "blogcatalog": _multilabel("blogcatalog.mat", f"{_DEEPWALK}/blogcatalog.mat"),
    "ppi": _multilabel("Homo_sapiens.mat", f"{_NODESKETCH}/Homo_sapiens.mat"),
    "pos": _multilabel("POS.mat", f"{_NODESKETCH}/wiki.mat"),
}
NAMES = ("karate", *BENCHMARKS, *planted.NAMES, *ogb_package.NAMES)


def read_benchmark(name: str, data_dir: DataDir) -> ParsedGraph:
    if name == "karate":
        return read_karate()
    if name in planted.NAMES:
        return planted.read_planted(name)
    return BENCHMARKS[name].read(fetch(BENCHMARKS[name].files, data_dir))


def ogb_folder(name: str, data_dir: DataDir) -> Path:
    return fetch_folder(name.replace("-", "_"), ogb_package.download_url(name), data_dir)
