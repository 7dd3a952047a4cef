"""Multi-label graphs in DeepWalk's ``.mat`` layout: the matrices ``network`` and ``group``."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.io
from scipy import sparse

from disen_dgl.data.building import RawGraph
from disen_dgl.data.reading import parsing
from disen_dgl.data.splits import random_split

_TRAIN_SHARE = 0.8  # that of the authors' published settings


def read_matlab(paths: Sequence[Path]) -> RawGraph:
    (path,) = paths
    with parsing(path):
        stored = scipy.io.loadmat(path, variable_names=["network", "group"])
        for key in ("network", "group"):
            if key not in stored:
                raise ValueError(f"it has no matrix {key!r}")
        network, group = sparse.coo_array(stored["network"]), sparse.coo_array(stored["group"])
        nodes = group.shape[0]
        if network.shape != (nodes, nodes):
            raise ValueError(f"'group' has {nodes} rows, but 'network' is {network.shape}")
        if not np.all(np.isfinite(network.data) & (network.data >= 0)):
            raise ValueError("'network' has a negative, infinite or NaN weight")
    network.eliminate_zeros()
    return RawGraph(
        nodes=nodes,
        sources=network.row,
        targets=network.col,
        weights=None if np.all(network.data == 1) else network.data.astype(np.float64),
        labels=group.toarray() != 0,
        class_names=tuple(map(str, range(group.shape[1]))),
        split=random_split(np.zeros(nodes), _TRAIN_SHARE),
    )
