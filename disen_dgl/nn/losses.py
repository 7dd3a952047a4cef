"""Classification losses."""

import torch
from torch import Tensor, nn

_SHARPENING_TEMPERATURE = 0.5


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


def consistency_loss(logits: Tensor, calm_logits: Tensor, multilabel: bool) -> Tensor:
    """Pulls predictions under dropout towards those without, sharpened. It needs no labels."""
    both = torch.stack([logits, calm_logits / _SHARPENING_TEMPERATURE])
    noisy, calm = both.sigmoid() if multilabel else both.softmax(-1)
    return torch.square(noisy - calm).sum(1).mean()


def class_weights(labels: Tensor, classes: int, balance: float) -> Tensor | None:
    """How much rarer each class is than the commonest, or than its absence, to a power."""
    if not balance:
        return None
    if labels.dim() == 2:
        sizes = labels.sum(0).clamp_min(1)
        return ((len(labels) - sizes) / sizes).clamp_min(1) ** balance
    sizes = torch.bincount(labels, minlength=classes).clamp_min(1)
    return (sizes.max() / sizes) ** balance
