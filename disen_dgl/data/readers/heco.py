"""Reads the folders of HeCo (Wang et al., 2021), whose node types are single letters.

``pa.txt`` has the edges from type ``p`` to type ``a``, and ``p_feat.npz`` the features of ``p``.
"""

from pathlib import Path

import numpy as np

from disen_dgl.data import limits
from disen_dgl.data.parsed_graph import ParsedGraph
from disen_dgl.data.prepare.ids import numbered_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.readers.feature_files import read_features
from disen_dgl.data.readers.typed_parts import EdgePart, NodePart, typed_graph
from disen_dgl.data.tables.table import listed
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError
from disen_dgl.io.files import open_file, parsing

_LABELS, _EDGES = "labels.npy", "[a-z][a-z].txt"


def is_heco_folder(folder: Path) -> bool:
    return (folder / _LABELS).is_file() and any(folder.glob(_EDGES))


def read_heco(folder: Path) -> ParsedGraph:
    edges = {}
    counts: dict[str, int] = {}
    used = [folder / _LABELS, *sorted(folder.glob(_EDGES))]
    for path in used[1:]:
        with parsing(path):
            ends = np.loadtxt(open_file(path).stream(), np.uint32, ndmin=2).astype(np.int64)
            sources, targets = ends.T
        edges[Relation(path.stem[0], path.stem, path.stem[1])] = EdgePart(sources, targets)
        for kind, last in zip(path.stem, ends.max(axis=0).tolist(), strict=True):
            limits.check_declared(f"nodes in {path}", last, len(ends))
            counts[kind] = max(counts.get(kind, 0), last + 1)

    nodes = {}
    for kind, count in sorted(counts.items()):
        nodes[kind] = NodePart(numbered_ids(count))
        if (path := folder / f"{kind}_feat.npz").is_file():
            matrix = read_features(open_file(path))[0]
            if (rows := matrix.values.shape[0]) < count:
                raise InputError(f"{path} has {rows:,} rows, but the edges have {count:,} nodes.")
            nodes[kind] = NodePart(numbered_ids(rows), matrix)
            used.append(path)
    with parsing(used[0]):
        labels = labels_from_array(np.load(open_file(used[0]).stream()), str(used[0]))
    fitting = [kind for kind, part in nodes.items() if len(part.ids) == len(labels.values)]
    if len(fitting) != 1:
        sizes = ", ".join(f"{len(part.ids):,} of {kind!r}" for kind, part in nodes.items())
        raise InputError(
            f"{used[0]} has {len(labels.values):,} labels, and exactly one type must have as many "
            f"nodes. There are {sizes}."
        )
    nodes[fitting[0]] = nodes[fitting[0]]._replace(labels=labels)
    unused = sorted(path.name for path in folder.iterdir() if path not in used)
    note = f"{folder.name}: read as HeCo's layout, with labels on the type {fitting[0]!r}"
    note += f"; not used: {listed(unused)}." if unused else "."
    return typed_graph(folder.name, nodes, edges, [note])
