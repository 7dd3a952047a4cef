"""Fits a network's linear path: to all training nodes, and without each of their folds."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor

from disen_dgl.data.features.schema import Schema
from disen_dgl.data.tensors import from_tensor
from disen_dgl.graph_ops import conjugate_gradients, inverse_document_frequency
from disen_dgl.nn.linear_path import LinearPath, unit_rows
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.principal_components import principal_directions

_STEPS, _COMPONENTS = 25, 32
_FEW_LABELS, _LEAST_WORTH = 400, 0.01
_GAIN = 4.0  # which brings a difference of probabilities to about the size of logits


class LinearPaths(NamedTuple):
    whole: LinearPath
    without_fold: list[LinearPath]


def fit_linear_paths(
    access: GraphAccess,
    nodes: Tensor,
    targets: Tensor,
    folds: Sequence[Tensor],
    schema: Schema,
) -> LinearPaths:
    """Return the paths for the training nodes and their targets. The folds are places among those.

    The regression also has the directions in which neighbourhoods differ most. They need no labels,
    and so are worth most where those are few.
    """
    features, known = access.rows(access.features, nodes), targets.numpy()
    about = (known, folds, schema.wide_sources, access.settings.ridge)
    scale = torch.from_numpy(feature_scale(from_tensor(features), *about))
    scaled = functools.partial(unit_rows, scale=scale)
    rows = from_tensor(scaled(features))
    directions = principal_directions(access, _COMPONENTS, scaled).numpy()
    # Together as long as the rows. With many labels they would only slow the solver.
    length = np.sqrt((rows @ directions).var(0).sum() * max(len(nodes) / _FEW_LABELS, 1))
    directions /= length or 1
    stack = sparse.hstack if sparse.issparse(rows) else np.hstack
    extended = stack([rows, rows @ directions])
    extended = sparse.csr_array(extended) if sparse.issparse(rows) else extended

    def fitted(some: Any) -> tuple[Any, Any]:
        both = _ridge_weights(extended[some], known[some], access.settings.ridge)
        weight = both[: len(scale)] + directions @ both[len(scale) :]
        return weight, -(rows[some] @ weight).mean(0)

    everyone = np.arange(len(known))
    others = [np.setdiff1d(everyone, fold) if len(folds) > 1 else everyone for fold in folds]
    fits = [*map(fitted, [everyone, *others])]
    held_out = zip(folds, fits[1:], strict=True)
    scores = np.vstack(
        [rows[fold.numpy()] @ weight + offset for fold, (weight, offset) in held_out]
    )
    gain = _GAIN * _slope(scores, known[torch.cat([*folds])])
    paths = [LinearPath(len(scale), known.shape[1], schema.narrow_features) for _ in fits]
    for path, (weight, offset) in zip(paths, fits, strict=True):
        path.scale.copy_(scale)
        path.weight.copy_(torch.from_numpy(gain * weight))
        path.offset.copy_(torch.from_numpy(gain * offset))
    return LinearPaths(paths[0], paths[1:])


def _ridge_weights(rows: Any, targets: Any, penalty: float) -> Any:
    """Solve for the weights themselves: stopped early, the dual problem gives far worse ones."""

    def transposed_product(values: Any) -> Any:
        return np.asarray(rows.T @ (values - values.mean(0)))

    return conjugate_gradients(
        lambda weights: transposed_product(rows @ weights) + penalty * weights,
        transposed_product(targets),
        _STEPS,
    )


def feature_scale(
    rows: Any,
    targets: Any,
    folds: Sequence[Tensor],
    sources: Sequence[slice],
    penalty: float,
    all_rows: Any = None,
) -> Any:
    """Return each feature's weight, which is 0 outside the wide sources.

    Counts are weighed by their rarity, as TF-IDF already is: among ``all_rows``, or else among the
    training nodes' ``rows``. Several sources are weighed by how well each predicts alone, or a
    column of noise would dilute the others.
    """
    scale, filled = np.zeros(rows.shape[1], np.float32), []
    for source in sources:
        own = sparse.csr_array(rows[:, source])
        counted = own if all_rows is None else sparse.csr_array(all_rows[:, source])
        holders = np.bincount(counted.indices, minlength=own.shape[1])
        rarity = inverse_document_frequency(holders, counted.shape[0])
        scale[source] = 1 if (counted.data % 1).any() else rarity
        if own.nnz:
            filled.append((source, own @ sparse.diags(scale[source])))
    for source, own in filled if len(filled) > 1 and len(folds) > 1 else ():
        worth = _held_out_correlation(normalize(own), targets, folds, penalty)
        scale[source] *= max(worth, _LEAST_WORTH) / np.sqrt(own.power(2).sum() / own.shape[0])
    return scale


def _held_out_correlation(
    rows: Any, targets: Any, folds: Sequence[Tensor], penalty: float
) -> float:
    scores = np.empty_like(targets)
    for fold in map(np.asarray, folds):
        others = np.setdiff1d(np.arange(len(targets)), fold)
        weights = _ridge_weights(rows[others], targets[others], penalty)
        scores[fold] = rows[fold] @ weights - (rows[others] @ weights).mean(0)
    centred = targets - targets.mean(0)
    lengths = np.linalg.norm(scores) * np.linalg.norm(centred)
    return float((scores * centred).sum() / (lengths or 1))


def _slope(scores: Any, targets: Any) -> float:
    """Return how far held-out scores bear out, up to 1. For features of noise it is about 0."""
    scores, targets = (each - each.mean(0) for each in (scores, targets))
    return float(np.clip((scores * targets).sum() / (np.square(scores).sum() + 1e-20), 0, 1))
