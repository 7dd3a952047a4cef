"""The directions in which the features of whole neighbourhoods vary most. They need no labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms
from torch import Tensor

from disen_dgl.data.tensors import from_tensor
from disen_dgl.graph_ops import truncated_svd
from disen_dgl.training.batching.graph_access import GraphAccess, Hop

_NODES, _CHUNK, _FANOUT = 10_000, 250, 10
_ROUNDING = 1e-5  # rows that differ by less are all alike


def principal_directions(
    access: GraphAccess, components: int, scaled: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return the directions, as (features, components). Longer ones vary more; the first is 1.

    They are found from the ``scaled`` features of a fixed sample of nodes, so the cost does not
    grow with the graph.
    """
    count = min(_NODES, access.num_nodes)
    nodes = torch.from_numpy(
        np.random.default_rng(0).choice(access.num_nodes, count, replace=False)
    )
    near = access.hop(nodes, _FANOUT)
    far = access.hop(near.nodes, _FANOUT)
    features = scaled(access.rows(access.features, far.nodes))
    averaging = _averaging(near) @ _averaging(far)
    if not access.traits.uses_edges:  # a baseline without the graph must not get it here
        averaging = sparse.csr_array(sparse.eye(*averaging.shape, dtype=np.float32))
    rows = _centred_unit_rows(averaging, from_tensor(features))
    directions = torch.zeros(rows.shape[1], components)
    rank = min(components, min(rows.shape) - 1)
    probe = np.random.default_rng(0).normal(size=rows.shape[1])
    if rank and np.linalg.norm(rows @ probe) > _ROUNDING * count**0.5:
        lengths, vectors = truncated_svd(rows, rank)
        directions[:, :rank] = torch.from_numpy(vectors * lengths / lengths[0])
    return directions


def _centred_unit_rows(averaging: Any, features: Any) -> Any:
    """Return the averaged features as an operator, since a sparse product would fill in."""
    count = averaging.shape[0]
    chunks = (averaging[start : start + _CHUNK] @ features for start in range(0, count, _CHUNK))
    lengths = np.concatenate([row_norms(each) for each in chunks])
    scaled = sparse.diags(1 / np.where(lengths > 0, lengths, 1)) @ averaging
    ones, mean = np.ones((count, 1), np.float32), np.asarray(scaled.mean(0)).reshape(1, -1)
    centred = aslinearoperator(scaled) - aslinearoperator(ones) @ aslinearoperator(mean)
    return centred @ aslinearoperator(features)


def _averaging(hop: Hop) -> Any:
    """Return the matrix that averages each destination with its sources."""
    shape = (len(hop.starts) - 1, len(hop.nodes))
    entries = (np.ones(len(hop.sources), np.float32), hop.sources.cpu(), hop.starts.cpu())
    return normalize(sparse.csr_array(entries, shape) + sparse.eye(*shape, dtype=np.float32), "l1")
