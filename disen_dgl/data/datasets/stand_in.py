"""Writes a made-up graph with the size and the file layout of ogbn-products."""

import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from disen_dgl.data.readers.ogb import STAND_IN_MARKER
from disen_dgl.errors import InputError, check_counts
from disen_dgl.io.writing import check_new_folder, new_folder

NODES, EDGE_ROWS, FEATURES, CLASSES = 2_449_029, 61_859_140, 100, 47
_TRAIN_NODES, _VALID_NODES = 196_615, 39_323
_SMALLEST_SCALE = 0.0001
_WITHIN_CLASS = 0.6  # the share of edges that are drawn within a class
_SIGNAL = 0.15  # the spread of the classes' means, where the noise's is 1
_DEGREE_SKEW = 1.15  # the sigma of the log-normal degrees
_STUBS_A_NODE = 16
_CHUNK_CELLS = 4_000_000


def write_stand_in(folder: str | os.PathLike[str], scale: float = 1.0, seed: int = 0) -> None:
    """Write a stand-in for ogbn-products into a new folder, which ``load`` then reads.

    Its degrees and class sizes are skewed, and its features are too noisy to tell the classes
    without the edges. It is for measuring time and memory: its accuracy says nothing of the
    real graph's.

    Args:
        folder: Where to write. It must not exist yet.
        scale: The share of the real graph's nodes and edges, from 0.0001 to 1.
        seed: The same one gives the same files.

    Example:
        >>> import tempfile, disen_dgl
        >>> with tempfile.TemporaryDirectory() as parent:
        ...     write_stand_in(f"{parent}/products", scale=0.0001)
        ...     disen_dgl.load(f"{parent}/products")
        GraphData('ogbn-products stand-in', nodes=245, features=100, classes=47)
    """
    if not _SMALLEST_SCALE <= scale <= 1:
        raise InputError(f"scale must be from {_SMALLEST_SCALE} to 1, not {scale!r}.")
    check_counts(0, seed=seed)
    path = Path(folder).expanduser()
    check_new_folder(path)
    random = np.random.default_rng(seed)
    nodes, rows = round(NODES * scale), round(EDGE_ROWS * scale)
    shares = 1 / np.arange(2, CLASSES + 2)
    labels = random.choice(CLASSES, nodes, p=shares / shares.sum())
    labels[:CLASSES] = np.arange(CLASSES)
    popularity = random.lognormal(0, _DEGREE_SKEW, nodes)
    # As in the real split, the most popular products train.
    cuts = np.round(np.cumsum([_TRAIN_NODES, _VALID_NODES]) * scale).astype(int)
    parts = np.split(np.argsort(-popularity), cuts)

    with new_folder(path) as draft:
        (draft / STAND_IN_MARKER).write_text(f"Generated with scale {scale} and seed {seed}.\n")
        (draft / "RELEASE_v1.txt").write_text("A stand-in in the layout of release 1.\n")
        (draft / "processed").mkdir()  # ogb's own loader expects it
        _write(draft / "raw/num-node-list.csv.gz", [np.array([[nodes]])])
        _write(draft / "raw/num-edge-list.csv.gz", [np.array([[rows]])])
        _write(draft / "raw/node-label.csv.gz", [labels[None]])
        _write(draft / "raw/edge.csv.gz", _edges(labels, popularity, rows, random))
        _write(draft / "raw/node-feat.csv.gz", _features(labels, random))
        for name, part in zip(("train", "valid", "test"), parts, strict=True):
            _write(draft / f"split/sales_ranking/{name}.csv.gz", [np.sort(part)[None]])


def _edges(
    labels: NDArray[Any], popularity: NDArray[Any], rows: int, random: np.random.Generator
) -> Iterator[NDArray[Any]]:
    """Yield edges whose ends are drawn by popularity, most of them within one class."""
    order = labels.argsort(kind="stable").astype(np.int32)
    listings = np.ceil(popularity * (_STUBS_A_NODE / popularity.mean())).astype(int)
    stubs = np.repeat(order, listings[order])
    sizes = np.bincount(labels, listings).astype(int)
    starts = sizes.cumsum() - sizes
    for done in range(0, rows, _CHUNK_CELLS):
        count = min(_CHUNK_CELLS, rows - done)
        places = random.integers(len(stubs), size=count)
        classes = starts.searchsorted(places, "right") - 1
        within = random.random(count) < _WITHIN_CLASS
        draws = random.random(count)
        others = np.where(within, starts[classes] + draws * sizes[classes], draws * len(stubs))
        yield np.stack([stubs[places], stubs[others.astype(int)]])


def _features(labels: NDArray[Any], random: np.random.Generator) -> Iterator[NDArray[Any]]:
    means = _SIGNAL * random.standard_normal((FEATURES, CLASSES), np.float32)
    for chunk in np.array_split(labels, -(-len(labels) * FEATURES // _CHUNK_CELLS)):
        noise = random.standard_normal((FEATURES, len(chunk)), np.float32)
        yield (means[:, chunk] + noise).round(3)


def _write(path: Path, chunks: Iterable[NDArray[Any]]) -> None:
    """Write a gzipped CSV file from chunks that have a row for each of its columns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = pyarrow.csv.WriteOptions(include_header=False)
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        for columns in chunks:
            table = pa.table({str(place): column for place, column in enumerate(columns)})
            pyarrow.csv.write_csv(table, file, options)
