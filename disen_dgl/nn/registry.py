"""The networks that the setting ``model`` can name."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor

from disen_dgl.errors import check_choice
from disen_dgl.nn.network import Sizes, Trainable, Traits
from disen_dgl.nn.settings import NetworkSettings

NETWORKS: dict[str, type[Trainable]] = {}
_Class = TypeVar("_Class", bound=type[Trainable])


def register_network(network: _Class) -> _Class:
    """Let the setting ``model`` name this class, by the name in its traits."""
    NETWORKS[network.traits.name] = network
    return network


def networks_in(family: str) -> list[str]:
    return sorted(name for name, each in NETWORKS.items() if each.traits.family == family)


def traits_of(model: str) -> Traits:
    check_choice("model", model, NETWORKS)
    return NETWORKS[model].traits


def build_network(settings: NetworkSettings, sizes: Sizes) -> Trainable:
    """Return an untrained network."""
    return NETWORKS[settings.model].from_settings(settings, sizes)


def with_weights(
    settings: NetworkSettings, sizes: Sizes, weights: Mapping[str, Tensor]
) -> Trainable:
    """Return a network that holds these tensors."""
    # On this device nothing is allocated, whatever sizes a file claims.
    with torch.device("meta"):
        network = build_network(settings, sizes)
    network.load_state_dict(weights, assign=True)
    return network
