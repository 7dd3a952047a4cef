"""The networks that the setting ``model`` can name."""

from collections.abc import Mapping

import torch
from torch import Tensor

from disen_dgl.errors import check_choice
from disen_dgl.nn.baselines import GAT, GCN, MLP, SGC, GraphSAGE
from disen_dgl.nn.disengcn import DisenGCN
from disen_dgl.nn.evidence import EvidenceScorer, UnroutedEvidenceScorer
from disen_dgl.nn.link_scorers import GCNScorer, RoutingScorer, UniformScorer
from disen_dgl.nn.network import Network, Sizes, Traits
from disen_dgl.nn.residual import (
    ResidualGAT,
    ResidualGCN,
    ResidualMLP,
    ResidualRouting,
    ResidualSAGE,
)
from disen_dgl.nn.settings import NetworkSettings

NETWORKS: dict[str, type[Network]] = {
    each.traits.name: each
    for each in (
        *(DisenGCN, GCN, GAT, GraphSAGE, SGC, MLP),
        *(ResidualRouting, ResidualGCN, ResidualSAGE, ResidualGAT, ResidualMLP),
        *(RoutingScorer, UniformScorer, GCNScorer),
        *(EvidenceScorer, UnroutedEvidenceScorer),
    )
}


def register_network(network: type[Network]) -> type[Network]:
    """Add a network from outside the package. It can be used as a class decorator."""
    NETWORKS[network.traits.name] = network
    return network


def traits_of(model: str) -> Traits:
    check_choice("model", model, NETWORKS)
    return NETWORKS[model].traits


def build_network(settings: NetworkSettings, sizes: Sizes) -> Network:
    """Return an untrained network."""
    return NETWORKS[settings.model].from_settings(settings, sizes)


def with_weights(settings: NetworkSettings, sizes: Sizes, weights: Mapping[str, Tensor]) -> Network:
    """Return a network that holds these tensors."""
    # On this device nothing is allocated, whatever sizes a file claims.
    with torch.device("meta"):
        network = build_network(settings, sizes)
    network.load_state_dict(weights, assign=True)
    return network
