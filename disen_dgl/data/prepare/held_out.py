"""Sets some links aside, to judge a model that has never seen them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data.adjacency import Adjacency, adjacency_from_ends
from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.link_hints import link_hashes
from disen_dgl.data.prepare.building import with_adjacency
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.data.prepare.splits import positions_of
from disen_dgl.errors import InputError

_SHARE = 0.03  # for validation, and as many for test; more would hide faint factors
_FEWEST, _MOST = 200, 20_000
_FEWEST_LINKS = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Validation and test links, and the graph without them in any direction or relation."""

    rest: GraphData
    valid: Tensor  # (2, pairs)
    test: Tensor


def hold_out(data: GraphData) -> HeldOut:
    """Set links aside: the same ones for every seed and setting, so that scores compare."""
    adjacency, nodes = data.adjacency, len(data.ids)
    first, second = undirected(adjacency).ends()
    pairs = (first * nodes + second)[first < second]
    if len(pairs) < _FEWEST_LINKS:
        raise InputError(
            f"{data.name} has no labels, and {len(pairs)} link(s) are too few to learn from."
        )
    chosen = _chosen(data, pairs)
    sources, targets = adjacency.ends()
    keys = np.minimum(sources, targets) * nodes + np.maximum(sources, targets)
    ordered = np.sort(np.concatenate(chosen))
    kept = ordered[ordered.searchsorted(keys).clip(max=len(ordered) - 1)] != keys
    if adjacency.edge_ids is None:
        starts = sources[kept].searchsorted(np.arange(nodes + 1)).astype(adjacency.starts.dtype)
        fewer = Adjacency(starts, adjacency.sources[kept])
    else:
        fewer = adjacency_from_ends(sources[kept], targets[kept], nodes)
    weight = None if data.edge_weight is None else data.edge_weight[kept]
    types = data.types and replace(data.types, edge_relations=data.types.edge_relations[kept])
    rest = with_adjacency(with_fields(data, edge_weight=weight, types=types), fewer)
    valid, test = (torch.from_numpy(np.stack(np.divmod(keys, nodes))) for keys in chosen)
    return HeldOut(rest, valid, test)


def _chosen(data: GraphData, pairs: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the keys of the validation links and of the test links, which their ids decide."""
    count = int(min(max(_SHARE * len(pairs), min(_FEWEST, len(pairs) / _FEWEST_LINKS)), _MOST))
    own = data.provenance
    if own.benchmark or own.schema.earlier_rules:  # a benchmark does not grow
        return np.split(pairs[np.random.RandomState(0).permutation(len(pairs))[: 2 * count]], 2)
    ends = id_hashes(data.node_keys)[np.stack(np.divmod(pairs, len(data.ids)))]
    share = count / len(pairs)
    positions = positions_of(link_hashes(ends, directed=False), [share, 1 - share])
    return [pairs[positions < share], pairs[positions >= 1 - share]]
