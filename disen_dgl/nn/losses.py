"""Losses: on labels, and on links."""

import math

import torch
from torch import Tensor, nn

from disen_dgl.routing.dgl_ops import unit

CONSISTENCY_MEASURES = ("squared", "entropy")
_SHARPENING_TEMPERATURE = 0.5
_GUIDE_MARGIN = 0.1  # below 0, so that small errors do not pass the ReLU
_PLAIN_EXPONENT = 60  # exp of this is safe in float32


def classification_loss(logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    """The mean loss of a node, with each class's members counted by its weight.

    Class numbers of shape (nodes,) get cross-entropy. A (nodes, classes) matrix of
    labels gets binary cross-entropy, added up over classes, so that one weight decay
    suits both kinds and any number of classes.
    """
    if labels.dim() == 1:
        return nn.functional.cross_entropy(logits, labels, weights)
    targets = labels.to(logits.dtype)
    mean = nn.functional.binary_cross_entropy_with_logits(logits, targets, pos_weight=weights)
    return mean * labels.shape[1]


def consistency_loss(
    logits: Tensor, calm_logits: Tensor, multilabel: bool, measure: str = "squared"
) -> Tensor:
    """Pulls predictions under dropout towards those without, sharpened. It needs no labels."""
    both = torch.stack([logits, calm_logits / _SHARPENING_TEMPERATURE])
    noisy, calm = both.sigmoid() if multilabel else both.softmax(-1)
    if measure == "squared":
        return torch.square(noisy - calm).sum(1).mean()
    if multilabel:
        return classification_loss(logits, calm)
    return nn.functional.cross_entropy(logits, calm)


def link_likelihoods(projected: Tensor, pairs: Tensor, strangers: Tensor, tau: float) -> Tensor:
    """For each pair, the log of how much likelier its link is than one to a random stranger.

    As in the paper's mixture, a pair's rate is the sum over k of ``exp(z[u,k] . z[v,k] / tau)``.
    Both ends are compared with the strangers, and the mean counts.

    Args:
        projected: (nodes, K, d), before the ReLU and the normalisation.
        pairs, strangers: Places among the nodes, of shape (2, pairs) and (strangers,).
    """
    z = unit(projected.relu())
    first, second = (z.index_select(0, ends) for ends in pairs)
    linked: Tensor = (torch.linalg.vecdot(first, second) / tau).logsumexp(1)
    scores = z.transpose(0, 1) @ (z[strangers] / tau).permute(1, 2, 0)
    # Scores lie between 0 and 1 / tau, so the slower logsumexp is seldom needed.
    usual = (
        scores.exp().sum((0, 2)).log() if 1 / tau < _PLAIN_EXPONENT else scores.logsumexp((0, 2))
    )
    return linked - (usual - math.log(len(strangers)))[pairs].mean(0)


def guide_loss(projected: Tensor, beliefs: Tensor) -> Tensor:
    """Makes each channel, after the ReLU, point along the node's beliefs about its community."""
    targets = nn.functional.pad(unit(beliefs), (0, projected.shape[2] - beliefs.shape[2]))
    return torch.square(projected - (targets - _GUIDE_MARGIN)).sum((1, 2)).mean()


def class_weights(labels: Tensor, classes: int, balance: float) -> Tensor | None:
    """How much rarer each class is than the commonest, or than its absence, to a power."""
    if not balance:
        return None
    if labels.dim() == 2:
        sizes = labels.sum(0).clamp_min(1)
        return ((len(labels) - sizes) / sizes).clamp_min(1) ** balance
    sizes = torch.bincount(labels, minlength=classes).clamp_min(1)
    return (sizes.max() / sizes) ** balance
