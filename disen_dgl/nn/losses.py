"""Classification losses."""

from torch import Tensor, nn


def classification_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean loss of a node.

    Class numbers of shape (nodes,) get cross-entropy. A (nodes, classes) matrix of
    labels gets binary cross-entropy, added up over classes, so that one weight decay
    suits both kinds and any number of classes.
    """
    if labels.dim() == 1:
        return nn.functional.cross_entropy(logits, labels)
    targets = labels.to(logits.dtype)
    return nn.functional.binary_cross_entropy_with_logits(logits, targets) * labels.shape[1]
