"""The graphs that ``load`` knows by name."""

from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np

from disen_dgl.data.datasets import ogb_package, planted
from disen_dgl.data.options import Options
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.prepare.splits import TRAIN_SHARE, random_split
from disen_dgl.data.readers import planetoid
from disen_dgl.data.readers.matrices import from_matrix
from disen_dgl.data.readers.named_arrays import read_matlab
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


def _remote(path: str, url: str) -> RemoteFile:
    return RemoteFile(path, url, _CHECKSUMS[path])


def _planetoid_files(name: str) -> list[RemoteFile]:
    names = [f"ind.{name}.{part}" for part in planetoid.PARTS]
    return [_remote(f"planetoid/{each}", f"{_PLANETOID}/{each}") for each in names]


BENCHMARKS = {
    **{name: _planetoid_files(name) for name in ("cora", "citeseer", "pubmed")},
    "blogcatalog": [_remote("multilabel/blogcatalog.mat", f"{_DEEPWALK}/blogcatalog.mat")],
    "ppi": [_remote("multilabel/Homo_sapiens.mat", f"{_NODESKETCH}/Homo_sapiens.mat")],
    "pos": [_remote("multilabel/POS.mat", f"{_NODESKETCH}/wiki.mat")],
}
NAMES = ("karate", *BENCHMARKS, *planted.NAMES, *ogb_package.NAMES)


def find_benchmark(name: str, data_dir: DataDir) -> ParsedGraph | Path:
    """Return a benchmark's graph, or its folder if it is one of OGB's, which are cached."""
    if name == "karate":  # Zachary's club (1977), without its weights
        return _karate()
    if name in planted.NAMES:
        return planted.read_planted(name)
    if name in ogb_package.NAMES:
        return fetch_folder(name.replace("-", "_"), ogb_package.download_url(name), data_dir)
    paths = fetch(BENCHMARKS[name], data_dir)
    if paths[0].suffix != ".mat":
        return planetoid.read_planetoid(paths)
    parsed = read_matlab(open_file(paths[0]), Options())
    split = random_split(np.zeros(len(parsed.ids)), _MULTILABEL_TRAIN_SHARE)
    return replace(parsed, splits=(split,), notes=())


def _karate() -> ParsedGraph:
    import networkx as nx

    club = nx.karate_club_graph()
    labels = labels_from_array(np.array([name for _, name in club.nodes("club")]), "karate")
    matrix = nx.to_scipy_sparse_array(club, weight=None)
    splits = (random_split(labels.values, TRAIN_SHARE),)
    parsed = from_matrix(matrix, Options(), "karate")
    return replace(parsed, undirected=True, labels=labels, splits=splits)
