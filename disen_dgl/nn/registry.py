"""From settings to a network."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from disen_dgl.nn.baselines import Baseline
from disen_dgl.nn.disengcn import DisenGCN
from disen_dgl.nn.features import FavouringProjection
from disen_dgl.training.settings.groups import Settings

Network: TypeAlias = DisenGCN | Baseline


class Sizes(NamedTuple):
    features: int
    classes: int  # 0 without labels
    relations: int = 0


def build_model(settings: Settings, in_feats: int, num_classes: int, relations: int = 0) -> Network:
    sizes = (in_feats, num_classes or 1, settings.channels, settings.channel_width, settings.layers)
    if settings.model != "disengcn":
        rates = (settings.dropout, settings.input_dropout)
        return Baseline(settings.model, *sizes, *rates, settings.feature_norm)
    network = DisenGCN(
        *sizes,
        projection=settings.projection,
        channel_decrease=settings.channel_decrease,
        readout=settings.readout,
        skip=settings.skip,
        dropout=settings.dropout,
        input_dropout=settings.input_dropout,
        feature_norm=settings.feature_norm,
        iterations=settings.iterations,
        tau=settings.tau,
        backend=settings.backend,
        num_relations=relations,
        unit_output=settings.unit_output,
        own_layers=settings.own_layers,
        readout_gain=settings.readout_gain,
    )
    if settings.components:
        first = network._convs[0]
        first.fc = FavouringProjection(in_feats, first.out_feats, settings.components)
    return network


def with_weights(settings: Settings, sizes: Sizes, weights: Mapping[str, Tensor]) -> Network:
    # On this device nothing is allocated, whatever sizes a file claims.
    with torch.device("meta"):
        network = build_model(settings, *sizes)
    network.load_state_dict(weights, assign=True)
    return network


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Without dropout or gradients, whatever mode the network is in."""
    was_training = network.training
    try:
        with torch.no_grad():
            network.eval()
            yield
    finally:
        network.train(was_training)
