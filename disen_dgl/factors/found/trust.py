"""Whether factors that a model found with no hint can be trusted, and why, in sentences."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from disen_dgl.data.container import GraphData
from disen_dgl.distributed.process_group import ALONE
from disen_dgl.errors import InputError
from disen_dgl.factors.found.link_loss import LinkSampler
from disen_dgl.factors.found.task import LinkLikelihood
from disen_dgl.factors.metrics import Agreement
from disen_dgl.links.splits import hold_out
from disen_dgl.models.inference import EmbeddingModel
from disen_dgl.models.model import TrainedModel
from disen_dgl.training.batching.graph_access import reads_edge_columns
from disen_dgl.training.batching.partitioned_access import access_to

_RECURRING = 0.5  # the kappa from which runs are said to agree on a factor
_RECURRING_LINK = 0.6  # of three runs, all must agree
_LEAST_LIKELIHOOD = 0.05  # in nats for each held-out link
_UNIFORM = 0.2  # of the way from 1 / K to 1, for an edge's largest probability
_LOPSIDED = 0.95
_NOISE = "the model predicts this graph's held-out links no better than the nodes' degrees do"


def fits_noise(model: EmbeddingModel, data: GraphData) -> bool:
    """Return whether the model fails on held-out links: those of training, or this graph's.

    Runs can agree on one graph's noise, and on what they learned from another graph.
    """
    if not model.settings.link_loss:
        return False
    scores = model.scores
    in_training = [scores["valid"], *scores["test"].values()]
    if scores["metric"] == LinkLikelihood.name and np.mean(in_training) < _LEAST_LIKELIHOOD:
        return True
    try:
        held_out = hold_out(data)
    except InputError:  # too few links to tell
        return False
    device = next(model.parameters()).device
    sampler = LinkSampler(access_to(held_out.rest, model.settings, device, ALONE))
    pairs = torch.cat([held_out.valid, held_out.test], 1)
    return sampler.likelihood(model.network, pairs) < _LEAST_LIKELIHOOD


def explained_links(
    model: TrainedModel, factors: NDArray[Any], agreement: Agreement | None
) -> NDArray[np.bool_]:
    """Return whether each link's factor recurs, and the other runs give the link that factor."""
    if _routes_by_columns(model):
        return np.ones(len(factors), bool)
    if not model.settings.link_loss or model.settings.channels == 1:
        return np.zeros(len(factors), bool)
    if agreement is None:
        return np.ones(len(factors), bool)
    recurring = agreement.by_channel >= _RECURRING
    return np.asarray(recurring[factors] & (agreement.by_edge >= _RECURRING_LINK))


def verdict_on(
    model: TrainedModel, agreement: Agreement | None, is_noise: bool, factor: int
) -> tuple[bool, str]:
    """Return whether a factor can be trusted, and a sentence that says why."""
    if _routes_by_columns(model):
        return False, (
            "It is a group of links that the model treats alike to predict labels. That does not "
            "show that their columns matter, and another seed may group them otherwise."
        )
    if not model.settings.link_loss:
        return False, "Do not trust it: the model was not trained to explain links."
    if is_noise:
        return False, f"Do not trust it: {_NOISE}."
    if not agreement:
        return False, "It is unchecked: the model has one run, and another may find other factors."
    stability = agreement.by_channel[factor]
    scale = f"they agree on it at {stability:.2f}, where 0 is chance and 1 is full"
    if stability < _RECURRING:
        return False, f"Do not trust it: independent runs do not find it again ({scale})."
    return True, f"It can be trusted: independent runs find it again ({scale})."


def warnings_on(
    model: TrainedModel, probabilities: NDArray[Any], agreement: Agreement | None, is_noise: bool
) -> tuple[str, ...]:
    """Return why the factors as a whole should not be trusted, each with its remedy."""
    channels = probabilities.shape[1]
    link_loss = model.settings.link_loss
    if channels == 1:
        return ("There is one factor, which explains nothing. Train with more --channels.",)
    if _routes_by_columns(model):
        return ()
    top = float(probabilities.max(axis=1).mean(dtype=np.float64))
    largest = np.bincount(probabilities.argmax(axis=1)).max() / len(probabilities)
    found = []
    if not link_loss:
        found.append("No link is explained: without the link loss, factors are about chance.")
    if is_noise:
        found.append(f"No link is explained: {_NOISE}.")
    if (top * channels - 1) / (channels - 1) < _UNIFORM:
        found.append(
            f"Most links fit all {channels} factors about equally, so the probabilities are nearly "
            f"uniform: the likeliest factor's mean is {top:.2f}."
        )
    if largest > _LOPSIDED:
        found.append(f"One factor takes {largest:.0%} of the edges.")
    if agreement and agreement.overall < _RECURRING:
        found.append(
            f"The factors are unstable: independent runs agree at {agreement.overall:.2f}, where 0 "
            "is chance and 1 is full. The graph may have no such factors."
        )
    # They all have one remedy, so it is said once.
    if found:
        found[0] += f" {_remedy(model)}"
    if link_loss and not agreement:
        found.append("With one run, the stability is unknown. Train with --set restarts=3.")
    return tuple(found)


def _routes_by_columns(model: TrainedModel) -> bool:
    """Return whether a model's factors are groups of links by the edge table's columns."""
    schema = model.description.schema
    return bool(schema.edges.width) and reads_edge_columns(model.settings, schema)


def _remedy(model: TrainedModel) -> str:
    if model.task.companion:  # it takes no other recipe
        return "To name the reasons, train with --factors or --edge-label."
    if not model.settings.link_loss:
        return "Train with --recipe explain."
    remedy = (
        "Name the factors that you mean with --factors or --edge-label, or compare numbers of them "
        "with --no-labels --channels 2-8."
    )
    if any(each.neighbours is None for each in model.description.schema.encodings.values()):
        remedy += " The node features may not show them: also try the edges alone."
    return remedy
