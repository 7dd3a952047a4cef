"""Sets some links aside, to judge a model that has never seen them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from disen_dgl.data.adjacency import Adjacency, adjacency_from_ends
from disen_dgl.data.container import GraphData, adjacency_of, provenance_of, with_fields
from disen_dgl.data.prepare.building import with_adjacency
from disen_dgl.data.prepare.edges import undirected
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
    adjacency, nodes = adjacency_of(data), len(data.ids)
    first, second = undirected(adjacency).ends()
    pairs = (first * nodes + second)[first < second]
    if len(pairs) < _FEWEST_LINKS:
        raise InputError(
            f"{data.name} has no labels, and {len(pairs)} link(s) are too few to learn from."
        )
    count = int(min(max(_SHARE * len(pairs), min(_FEWEST, len(pairs) / _FEWEST_LINKS)), _MOST))
    chosen = pairs[np.random.RandomState(0).permutation(len(pairs))[: 2 * count]]

    sources, targets = adjacency.ends()
    keys = np.minimum(sources, targets) * nodes + np.maximum(sources, targets)
    ordered = np.sort(chosen)
    kept = ordered[ordered.searchsorted(keys).clip(max=len(ordered) - 1)] != keys
    if adjacency.edge_ids is None:
        starts = sources[kept].searchsorted(np.arange(nodes + 1)).astype(adjacency.starts.dtype)
        fewer = Adjacency(starts, adjacency.sources[kept])
    else:
        fewer = adjacency_from_ends(sources[kept], targets[kept], nodes)
    weight = None if data.edge_weight is None else data.edge_weight[kept]
    types = data.types and replace(data.types, edge_relations=data.types.edge_relations[kept])
    rest = with_adjacency(with_fields(data, edge_weight=weight, types=types), fewer)
    valid, test = torch.from_numpy(np.stack(np.divmod(chosen, nodes))).chunk(2, dim=1)
    return HeldOut(rest, valid, test)


def with_link_fold(data: GraphData, fold: int) -> GraphData:
    """Return the graph as if it had been loaded with ``task="links"`` and this ``fold``."""
    own = provenance_of(data)
    schema = replace(own.schema, columns={**own.schema.columns, "link_fold": fold})
    return with_fields(data, _provenance=replace(own, schema=schema))
