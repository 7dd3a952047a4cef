"""Fits a network's linear path: to all training nodes, and without each of their folds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from disen_dgl.data.tensors import from_tensor
from disen_dgl.hints.ridge import ridge_duals
from disen_dgl.nn.linear_path import LinearPath

_STEPS = 15
_GAIN = 4.0  # which brings a difference of probabilities to about the size of logits


class LinearPaths(NamedTuple):
    whole: LinearPath
    without_fold: list[LinearPath]


def fit_linear_paths(
    features: Tensor,
    targets: Tensor,
    folds: Sequence[Tensor],
    direct: Sequence[int],
    penalty: float,
) -> LinearPaths:
    """Return the paths for the training nodes' features and targets. The folds index those."""
    rows, known = from_tensor(features), targets.numpy()
    scale = _scale(rows, direct)
    rows = normalize(rows @ sparse.diags(scale))

    def fitted(some: Any) -> Any:
        own = rows[some]
        if not len(some):
            return np.zeros((len(scale), known.shape[1]), np.float32)
        return np.asarray(own.T @ ridge_duals(own, known[some], penalty, _STEPS))

    everyone = np.arange(len(known))
    weights = [fitted(everyone), *(fitted(np.setdiff1d(everyone, fold)) for fold in folds)]
    held_out = zip(folds, weights[1:], strict=True)
    scores = np.vstack([rows[fold.numpy()] @ own for fold, own in held_out])
    gain = _GAIN * _slope(scores, known[torch.cat([*folds])])
    paths = [LinearPath(len(scale), known.shape[1], direct) for _ in weights]
    for path, own in zip(paths, weights, strict=True):
        path.scale.copy_(torch.from_numpy(scale))
        path.weight.copy_(torch.from_numpy(gain * own))
    return LinearPaths(paths[0], paths[1:])


def _scale(rows: Any, direct: Sequence[int]) -> Any:
    """Weigh counts by their rarity, as TF-IDF already is, and leave the direct features out."""
    wide = np.ones(rows.shape[1], np.float32)
    wide[list(direct)] = 0
    entries = sparse.csr_array(rows @ sparse.diags(wide))
    if (entries.data % 1).any():
        return wide
    holders = np.bincount(entries.indices, minlength=len(wide))
    return wide * (1 + np.log((1 + rows.shape[0]) / (1 + holders), dtype=np.float32))


def _slope(scores: Any, targets: Any) -> float:
    """Return how far held-out scores bear out, up to 1. For features of noise it is about 0."""
    scores, targets = (each - each.mean(0) for each in (scores, targets))
    return float(np.clip((scores * targets).sum() / (np.square(scores).sum() + 1e-20), 0, 1))
