"""``load``, and the benchmarks that it knows by name."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from disen_dgl.data import planetoid
from disen_dgl.data.building import RawGraph, build
from disen_dgl.data.container import GraphData
from disen_dgl.data.fetching import RemoteFile, fetch
from disen_dgl.data.karate import read_karate
from disen_dgl.data.matlab import read_matlab
from disen_dgl.errors import check_choice

_PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data"
_DEEPWALK = "https://github.com/phanein/deepwalk/raw/master/example_graphs"
_NODESKETCH = "https://github.com/eXascaleInfolab/NodeSketch/raw/master/graphs"
_CHECKSUMS = dict(
    line.split()
    for line in (resources.files(__package__) / "checksums.txt").read_text().splitlines()
)


@dataclass(frozen=True)
class Benchmark:
    read: Callable[[Sequence[Path]], RawGraph]
    files: Sequence[RemoteFile]


def _remote(path: str, url: str) -> RemoteFile:
    return RemoteFile(path, url, _CHECKSUMS[path])


def _planetoid(name: str) -> Benchmark:
    names = [f"ind.{name}.{part}" for part in planetoid.PARTS]
    files = [_remote(f"planetoid/{each}", f"{_PLANETOID}/{each}") for each in names]
    return Benchmark(planetoid.read_planetoid, files)


def _multilabel(file: str, url: str) -> Benchmark:
    return Benchmark(read_matlab, [_remote(f"multilabel/{file}", url)])


BENCHMARKS = {
    "cora": _planetoid("cora"),
    "citeseer": _planetoid("citeseer"),
    "pubmed": _planetoid("pubmed"),
    "blogcatalog": _multilabel("blogcatalog.mat", f"{_DEEPWALK}/blogcatalog.mat"),
    "ppi": _multilabel("Homo_sapiens.mat", f"{_NODESKETCH}/Homo_sapiens.mat"),
    "pos": _multilabel("POS.mat", f"{_NODESKETCH}/wiki.mat"),
}


def load(source: str, *, data_dir: str | os.PathLike[str] | None = None) -> GraphData:
    """Load a graph by name.

    Args:
        source: ``karate``, ``cora``, ``citeseer``, ``pubmed``, ``blogcatalog``, ``ppi`` or ``pos``.
        data_dir: Where to look before downloading. By default, ``$DISEN_DATA``.
    """
    name = str(source).lower()
    if name == "karate":
        return build(name, read_karate())
    if name not in BENCHMARKS:
        check_choice("graph", str(source), ["karate", *BENCHMARKS])
    benchmark = BENCHMARKS[name]
    return build(name, benchmark.read(fetch(benchmark.files, data_dir)))
