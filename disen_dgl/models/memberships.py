"""Which split each node was in during training, which a model keeps as hashes of the ids."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from disen_dgl.data.partitions import Data

SPLITS = ("train", "valid", "test")


def nodes_by_split(data: Data) -> dict[str, Tensor]:
    return dict(zip(SPLITS, (data.train_nodes, data.valid_nodes, data.test_nodes), strict=True))


def hashed_splits(data: Data) -> dict[str, Tensor]:
    return {name: _hashes(data, nodes) for name, nodes in nodes_by_split(data).items()}


def nodes_that_were_in(
    hashed: Mapping[str, Tensor], data: Data, nodes: Tensor
) -> dict[str, Tensor]:
    """Return, for each split of a training, those of a graph's ``nodes`` that were in it."""
    hashes = _hashes(data, nodes)
    return {name: nodes[torch.isin(hashes, hashed[name])] for name in SPLITS}


def _hashes(data: Data, nodes: Tensor) -> Tensor:
    ids = data.ids[nodes.numpy()]
    keys = data.types.names_of(nodes.numpy()) + "\t" + ids if data.types else ids
    hashes = pd.util.hash_array(keys.to_numpy(object), categorize=False)
    return torch.from_numpy(hashes.view(np.int64))
