"""Weighs outputs by their likelihood on held-out nodes, to calibrate one model or blend several."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

# From some nodes' outputs and their targets to the negative logarithm of the likelihood, in all.
Surprise: TypeAlias = Callable[[Tensor, Tensor], Tensor]

_MOST_VALUES = 400_000  # of nodes times outputs. A few weights need no more


def fitted_weights(
    surprise: Surprise,
    outputs: Tensor,
    targets: Tensor,
    base: Tensor | float = 0.0,
    evenness: float = 0.0,
    bias_penalty: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the weights, none negative, and the bias that make the targets likeliest.

    The prediction is ``base + bias + sum of weights[m] * outputs[m]``. The penalties do not grow
    with the nodes, so they hold a small sample back and leave a large one free.

    Args:
        outputs: Of shape (models, nodes, outputs).
        evenness: The penalty on the weights' squared distances from their mean.
        bias_penalty: That on the squared bias. With None, there is no bias.
    """
    stride = -(-targets.numel() // _MOST_VALUES)
    outputs, targets = outputs[:, ::stride].double(), targets[::stride].double()
    count, width = len(outputs), outputs.shape[2]

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            both = torch.tensor(values, requires_grad=True)
            weights, bias = both[:count], both[count:]
            loss = surprise(torch.tensordot(weights, outputs, 1) + bias + base, targets)
            loss = loss + evenness * (weights - weights.mean()).square().sum()
            loss = loss + (bias_penalty or 0) * bias.square().sum()
            return loss.item(), torch.autograd.grad(loss, both)[0].numpy()

    bounds = [(0, None)] * count + [(0, 0) if bias_penalty is None else (None, None)] * width
    start = np.append(np.full(count, 1 / count), np.zeros(width))
    options = {"maxiter": 100, "ftol": 1e-8}
    found = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x
    return torch.from_numpy(found[:count]).float(), torch.from_numpy(found[count:]).float()
