"""Scores of edge factors, against the truth and between runs, after matching their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score

from disen_dgl.errors import InputError

_matching = partial(linear_sum_assignment, maximize=True)


@dataclass(frozen=True)
class Score:
    """How well found factors match the true ones, over the ``edges`` that have exactly one.

    Attributes:
        balanced_accuracy: The mean of the factors' recalls, under the matching that maximises it.
        nmi: Normalised mutual information, which needs no matching.
        matching: The factor that each channel stands for, in ``accuracy``.
    """

    accuracy: float
    balanced_accuracy: float
    nmi: float
    matching: dict[int, int]
    edges: int


@dataclass(frozen=True, eq=False)
class Agreement:
    """Cohen's kappa between a first run and the others: 1 if they agree, 0 at chance.

    Attributes:
        by_channel: The kappa of each of the first run's channels. It is 0 if that has no edge.
        by_edge: The kappa of each edge, from how many other runs give it the same channel.
    """

    overall: float
    by_channel: NDArray[np.float64]
    by_edge: NDArray[np.float32]


def score(found: ArrayLike, truth: ArrayLike) -> Score:
    """Score edges' factors against known ones, after matching channels to factors one to one.

    Args:
        found: Probabilities of shape (edges, K), or each edge's channel.
        truth: Booleans of shape (edges, factors), or each edge's factor, with -1 for none.

    >>> score([1, 1, 0, 0], [0, 0, 1, 0]).accuracy
    0.75
    """
    channels, truth = _channels(found), np.asarray(truth)
    if truth.ndim == 2:
        truth = np.where((truth != 0).sum(axis=1) == 1, truth.argmax(axis=1), -1)
    if truth.shape != channels.shape or truth.dtype.kind not in "iu" or not (truth >= 0).any():
        raise InputError(f"The truth must number the factors of the {len(channels):,} edges.")
    factors, codes = np.unique(truth[truth >= 0], return_inverse=True)
    channels = channels[truth >= 0]
    counts = _contingency(channels, codes, int(channels.max()) + 1, len(factors))
    recalls = counts / counts.sum(axis=0)
    matched = _matching(counts)
    return Score(
        accuracy=float(counts[matched].sum() / len(codes)),
        balanced_accuracy=float(recalls[_matching(recalls)].sum() / len(factors)),
        nmi=float(normalized_mutual_info_score(codes, channels)),
        matching=dict(zip(matched[0].tolist(), factors[matched[1]].tolist(), strict=True)),
        edges=len(codes),
    )


def agreement(runs: Sequence[ArrayLike], channels: int | None = None) -> Agreement:
    """Measure how far independent runs agree on the edges' factors.

    Channels are matched on one half of the edges and compared on the other, so luck earns nothing.

    Args:
        runs: Two or more, each as probabilities of shape (edges, K) or as each edge's channel.
        channels: K, if the runs do not show it.

    >>> agreement([[0, 0, 1, 1], [1, 1, 0, 0]]).overall
    1.0
    """
    first, *others = map(_channels, runs) if len(runs) else (np.empty(0),)
    if not others or not len(first) or any(other.shape != first.shape for other in others):
        raise InputError("Agreement needs two or more runs on the same edges.")
    widths = [np.shape(run)[1] for run in runs if np.ndim(run) == 2]
    count = max(channels or 0, *widths, *(int(run.max()) + 1 for run in (first, *others)))
    table, votes = np.zeros((count, count)), np.zeros(len(first), np.float32)
    for other in others:
        renamed = np.empty_like(other)
        for half in (0, 1):
            counts = _contingency(other[1 - half :: 2], first[1 - half :: 2], count, count)
            renamed[half::2] = _matching(counts)[1][other[half::2]]
        table += _contingency(first, renamed, count, count) / (len(first) * len(others))
        votes += (renamed == first) / np.float32(len(others))
    own, theirs, both = table.sum(axis=1), table.sum(axis=0), table.diagonal()
    return Agreement(
        overall=float(_kappa(both.sum(), own @ theirs)),
        by_channel=_kappa(1 - own - theirs + 2 * both, own * theirs + (1 - own) * (1 - theirs)),
        by_edge=_kappa(votes, theirs.astype(np.float32)[first]).astype(np.float32),
    )


def correlations(embedding: ArrayLike) -> NDArray[np.float64]:
    """Return the absolute correlations between the columns of a model's ``embed``, as a matrix.

    Channels that hold separate things show as blocks on the diagonal. A constant column has 0.

    >>> correlations([[1, 6, 5], [2, 4, 5], [3, 2, 5]])[0].round(2)
    array([1., 1., 0.])
    """
    values = np.asarray(embedding, np.float64)
    values = values.reshape(len(values), -1)
    centred = (values - values.mean(axis=0)) * (np.ptp(values, axis=0) > 0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    return np.asarray(np.abs(centred.T @ centred))


def _channels(found: ArrayLike) -> NDArray[Any]:
    values = np.asarray(found)
    if values.ndim == 2 and values.shape[1]:
        return np.asarray(values.argmax(axis=1))
    if values.ndim != 1 or values.dtype.kind not in "iu" or (values < 0).any():
        raise InputError("Give probabilities of shape (edges, K), or each edge's channel.")
    return values


def _contingency(
    rows: NDArray[Any], columns: NDArray[Any], height: int, width: int
) -> NDArray[Any]:
    cells = rows.astype(np.int64) * width + columns
    return np.bincount(cells, minlength=height * width).reshape(height, width)


def _kappa(seen: Any, chance: Any) -> NDArray[Any]:
    """Return Cohen's kappa, or 0 where chance alone makes agreement certain."""
    return np.where(chance < 1 - 1e-6, (seen - chance) / np.maximum(1 - chance, 1e-6), 0)
