"""Scores of edge factors: against the truth, and between runs. A channel's number means nothing,
so channels are first matched one to one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score

from disen_dgl.errors import InputError


@dataclass(frozen=True)
class Score:
    """Over the ``edges`` that have one true factor.

    Attributes:
        balanced_accuracy: The mean of the factors' recalls, under the matching best for it.
        nmi: Normalised mutual information, which needs no matching.
        matching: From channel to factor, for ``accuracy``.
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
        by_channel: For each of the first run's channels, against the rest. 0 if it has no edge.
        by_edge: The share of the others that give the edge its channel, less chance, rescaled.
    """

    overall: float
    by_channel: NDArray[np.float64]
    by_edge: NDArray[np.float32]


def score(found: ArrayLike, truth: ArrayLike) -> Score:
    """Judge edges' factors against known ones.

    Args:
        found: Probabilities of shape (edges, K), or each edge's channel.
        truth: Booleans of shape (edges, factors), or each edge's factor, with -1 for none.
    """
    channels, truth = _channels(found), np.asarray(truth)
    if truth.ndim == 2:
        truth = np.where((truth != 0).sum(axis=1) == 1, truth.argmax(axis=1), -1)
    if truth.shape != channels.shape or truth.dtype.kind not in "iu" or not (truth >= 0).any():
        raise InputError(f"The truth must number the factors of the {len(channels):,} edges.")
    factors, codes = np.unique(truth[truth >= 0], return_inverse=True)
    channels = channels[truth >= 0]
    counts = _table(channels, codes, int(channels.max()) + 1, len(factors))
    recalls, matched = counts / counts.sum(axis=0), _matching(counts)
    return Score(
        accuracy=float(counts[matched].sum() / len(codes)),
        balanced_accuracy=float(recalls[_matching(recalls)].sum() / len(factors)),
        nmi=float(normalized_mutual_info_score(codes, channels)),
        matching=dict(zip(matched[0].tolist(), factors[matched[1]].tolist(), strict=True)),
        edges=len(codes),
    )


def agreement(runs: Sequence[ArrayLike], channels: int | None = None) -> Agreement:
    """How far independent runs agree. Each is probabilities, or each edge's channel.

    Every other edge is matched by the rest, so that matching earns nothing by luck.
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
            names = _matching(_table(other[1 - half :: 2], first[1 - half :: 2], count, count))[1]
            renamed[half::2] = names[other[half::2]]
        table += _table(first, renamed, count, count) / (len(first) * len(others))
        votes += (renamed == first) / np.float32(len(others))
    own, theirs, both = table.sum(axis=1), table.sum(axis=0), table.diagonal()
    return Agreement(
        overall=float(_kappa(both.sum(), own @ theirs)),
        by_channel=_kappa(1 - own - theirs + 2 * both, own * theirs + (1 - own) * (1 - theirs)),
        by_edge=_kappa(votes, theirs.astype(np.float32)[first]).astype(np.float32),
    )


def correlations(embedding: ArrayLike) -> NDArray[np.float64]:
    """The absolute correlations between the columns of ``embed``, as in the paper's Figure 3.

    Channels that hold separate things show as blocks on the diagonal. A constant column has 0.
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


def _table(rows: NDArray[Any], columns: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    cells = rows.astype(np.int64) * width + columns
    return np.bincount(cells, minlength=height * width).reshape(height, width)


def _matching(table: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    rows, columns = linear_sum_assignment(table, maximize=True)
    return rows, columns


def _kappa(seen: Any, chance: Any) -> NDArray[Any]:
    """Where agreement is certain, it shows nothing."""
    return np.where(chance < 1 - 1e-6, (seen - chance) / np.maximum(1 - chance, 1e-6), 0)
