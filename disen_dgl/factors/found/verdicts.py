"""Whether factors that a model found with no hint can be trusted, and why, in sentences."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from disen_dgl.factors.found.recurrence import RECURRING, routes_by_columns
from disen_dgl.factors.metrics import Agreement
from disen_dgl.models.model import TrainedModel

_UNIFORM = 0.2  # of the way from 1 / K to 1, for an edge's largest probability
_LOPSIDED = 0.95
_NOISE = "the model predicts this graph's held-out links no better than the nodes' degrees do"


def verdict_on(
    model: TrainedModel, agreement: Agreement | None, fits_noise: bool, factor: int
) -> tuple[bool, str]:
    """Return whether a factor can be trusted, and a sentence that says why."""
    if routes_by_columns(model):
        return False, (
            "It is a group of links that the model treats alike to predict labels. That does not "
            "show that their columns matter, and another seed may group them otherwise."
        )
    if not model.settings.link_loss:
        return False, "Do not trust it: the model was not trained to explain links."
    if fits_noise:
        return False, f"Do not trust it: {_NOISE}."
    if not agreement:
        return False, "It is unchecked: the model has one run, and another may find other factors."
    stability = agreement.by_channel[factor]
    scale = f"they agree on it at {stability:.2f}, where 0 is chance and 1 is full"
    if stability < RECURRING:
        return False, f"Do not trust it: independent runs do not find it again ({scale})."
    return True, f"It can be trusted: independent runs find it again ({scale})."


def warnings_on(
    model: TrainedModel, probabilities: NDArray[Any], agreement: Agreement | None, fits_noise: bool
) -> tuple[str, ...]:
    """Return why the factors as a whole should not be trusted, each with its remedy."""
    channels, link_loss = probabilities.shape[1], model.settings.link_loss
    if channels == 1:
        return ("There is one factor, which explains nothing. Train with more --channels.",)
    if routes_by_columns(model):
        return ()
    top = float(probabilities.max(axis=1).mean(dtype=np.float64))
    largest = np.bincount(probabilities.argmax(axis=1)).max() / len(probabilities)
    found = []
    if not link_loss:
        found.append("No link is explained: without the link loss, factors are about chance.")
    if fits_noise:
        found.append(f"No link is explained: {_NOISE}.")
    if (top * channels - 1) / (channels - 1) < _UNIFORM:
        found.append(
            f"Most links fit all {channels} factors about equally, so the probabilities are nearly "
            f"uniform: the likeliest factor's mean is {top:.2f}."
        )
    if largest > _LOPSIDED:
        found.append(f"One factor takes {largest:.0%} of the edges.")
    if agreement and agreement.overall < RECURRING:
        found.append(
            f"The factors are unstable: independent runs agree at {agreement.overall:.2f}, where 0 "
            "is chance and 1 is full. The graph may have no such factors."
        )
    # They all have one remedy, so it is said once.
    found[:1] = [f"{first} {_remedy(model)}" for first in found[:1]]
    if link_loss and not agreement:
        found.append("With one run, the stability is unknown. Train with --set restarts=3.")
    return tuple(found)


def _remedy(model: TrainedModel) -> str:
    if model.task.companion:  # it takes no other recipe
        return "To name the reasons, train with --factors or --edge-label."
    if not model.settings.link_loss:
        return "Train with --recipe explain."
    encodings = model.description.schema.encodings.values()
    has_features = any(each.neighbours is None for each in encodings)
    return (
        "Name the factors that you mean with --factors or --edge-label, or compare numbers of them "
        "with --no-labels --channels 2-8."
        + " The node features may not show them: also try the edges alone."
        * has_features
    )
