"""Which nodes a training had, and in which split. A model keeps them as hashes of their ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data.partitions import Data
from disen_dgl.data.prepare.ids import id_hashes, plain_spellings
from disen_dgl.data.types import TYPE_MARK

SPLITS = ("train", "valid", "test")
_OTHER, _SPELLINGS = "other", "spellings"  # neither is in format 3
_SPELLED = 10_000  # ids, which are enough to notice a change


def nodes_by_split(data: Data) -> dict[str, Tensor]:
    return dict(zip(SPLITS, (data.train_nodes, data.valid_nodes, data.test_nodes), strict=True))


def hashed_splits(data: Data) -> dict[str, Tensor]:
    """Return the hashes by split, those of the other nodes, and pairs of two spellings' hashes."""
    keys = data.node_keys
    hashes = _hashes(keys)
    others = torch.ones(len(keys), dtype=torch.bool)
    found = {name: hashes[nodes] for name, nodes in nodes_by_split(data).items()}
    others[torch.cat([*nodes_by_split(data).values()])] = False
    some = _sample(np.arange(len(keys)))
    spellings = torch.stack([hashes[some], _plain_hashes(data, some)])
    return found | {_OTHER: hashes[others], _SPELLINGS: spellings[:, torch.ne(*spellings)]}


def nodes_that_were_in(
    hashed: Mapping[str, Tensor], data: Data, nodes: Tensor
) -> dict[str, Tensor]:
    """Return, for each split of a training, those of a graph's ``nodes`` that were in it."""
    hashes = _hashes(data.node_keys[nodes.numpy()])
    return {name: nodes[torch.isin(hashes, hashed[name])] for name in SPLITS}


def were_there(hashed: Mapping[str, Tensor], data: Data) -> NDArray[np.bool_]:
    """Return which of a graph's nodes have the id of one that training had."""
    return torch.isin(_hashes(data.node_keys), _all(hashed)).numpy()


def respelled(hashed: Mapping[str, Tensor], data: Data) -> pd.Index:
    """Return new ids, such as ``1``, that differ only in spelling from one that is gone."""
    hashes = _hashes(data.node_keys)
    known = _all(hashed)
    gone = known[~torch.isin(known, hashes)]
    spellings = hashed.get(_SPELLINGS, gone.new_zeros(2, 0))
    gone = torch.cat([gone, spellings[1, torch.isin(spellings[0], gone)]])
    new = np.flatnonzero(~torch.isin(hashes, known))
    some = _sample(new)
    found = (
        new[torch.isin(hashes[new], gone).numpy()],
        some[torch.isin(_plain_hashes(data, some), gone).numpy()],
    )
    return data.ids[np.union1d(*found)]


def _all(hashed: Mapping[str, Tensor]) -> Tensor:
    return torch.cat([hashes for name, hashes in hashed.items() if name != _SPELLINGS])


def _sample(nodes: NDArray[Any]) -> NDArray[Any]:
    return nodes[:: len(nodes) // _SPELLED + 1]


def _plain_hashes(data: Data, nodes: NDArray[Any]) -> Tensor:
    ids = plain_spellings(data.ids[nodes]).str.casefold()
    return _hashes(data.types.names_of(nodes) + TYPE_MARK + ids if data.types else ids)


def _hashes(keys: pd.Index) -> Tensor:
    return torch.from_numpy(id_hashes(keys).view(np.int64))
