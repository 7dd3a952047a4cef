"""With no hint from the user: which factors and links recur across runs, and what to call them."""

import itertools
import re
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from disen_dgl.data.container import GraphData
from disen_dgl.data.prepare.held_out import hold_out
from disen_dgl.distributed.process_group import ALONE
from disen_dgl.errors import InputError
from disen_dgl.factors.edge_traits import edge_traits
from disen_dgl.factors.found.link_loss import LinkSampler
from disen_dgl.factors.found.task import LinkLikelihood
from disen_dgl.factors.metrics import Agreement
from disen_dgl.factors.named.verdicts import UNEXPLAINED
from disen_dgl.factors.traits import contrasts, naming_traits
from disen_dgl.models.inference import EmbeddingModel
from disen_dgl.models.model import TrainedModel
from disen_dgl.training.batching.partitioned_access import access_to

RECURRING = 0.5  # the kappa from which runs are said to agree on a factor
_RECURRING_LINK = 0.6  # of three runs, all must agree
_LEAST_LIKELIHOOD = 0.05  # in nats for each held-out link
# A name must be true of this share of a factor's links, and of this much less of the others.
_NAMING_RATE, _NAMING_MARGIN = 0.5, 0.3
_TAKEN_NAME = re.compile(rf"(factor )?\d+|{UNEXPLAINED}")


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


def routes_by_columns(model: TrainedModel) -> bool:
    """Return whether a model's factors are groups of links by the edge table's columns."""
    reads = model.settings.edge_columns and "edge_columns" in model.network.traits.settings
    return reads and bool(model.description.schema.edges.width)


def explained_links(
    model: TrainedModel, factors: NDArray[Any], agreement: Agreement | None
) -> NDArray[np.bool_]:
    """Return whether each link's factor recurs, and the other runs give the link that factor."""
    if routes_by_columns(model):
        return np.ones(len(factors), bool)
    if not model.settings.link_loss or model.settings.channels == 1:
        return np.zeros(len(factors), bool)
    if agreement is None:
        return np.ones(len(factors), bool)
    recurring = agreement.by_channel >= RECURRING
    return np.asarray(recurring[factors] & (agreement.by_edge >= _RECURRING_LINK))


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"factor {each}" for each in range(count))


def fitting_names(
    data: GraphData, edges: NDArray[Any], reasons: NDArray[Any], count: int
) -> tuple[str, ...]:
    """Name each factor after the column, value or relation that best fits it, if one does.

    Args:
        reasons: Each link's factor, or ``count`` if it is unexplained.
    """
    traits = itertools.chain(edge_traits(data, edges, reasons), naming_traits(data, edges))
    fits = [
        (contrast.margin, factor, trait.name)
        for trait in (traits if (reasons < count).any() else ())
        for factor, contrast in contrasts(trait, reasons, count).items()
        if contrast.rate >= _NAMING_RATE and contrast.margin >= _NAMING_MARGIN
    ]
    named: dict[int, str] = {}
    for _, factor, name in sorted(fits, key=lambda fit: -fit[0]):
        if name not in named.values() and not _TAKEN_NAME.fullmatch(name):
            named.setdefault(factor, name)
    return tuple(named.get(factor, name) for factor, name in enumerate(numbered_names(count)))
