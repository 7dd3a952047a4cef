"""Runs a trained model's network over a graph, layer by layer."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.distributed.process_group import ALONE, current_group
from disen_dgl.errors import InputError
from disen_dgl.models.label_inputs import labels_to_show, passes
from disen_dgl.nn.network import Computation, evaluating
from disen_dgl.training import devices
from disen_dgl.training.batching.graph_access import GraphAccess
from disen_dgl.training.batching.layer_by_layer import blocks, infer, run_steps
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.partitioned_access import access_to
from disen_dgl.training.devices import DeviceName

if TYPE_CHECKING:
    from disen_dgl.models.trained import TrainedModel


def checked_device(model: TrainedModel, name: DeviceName) -> torch.device:
    """Return the device, by default the model's own, if the model can run there."""
    device = devices.choose_device(name or next(model.parameters()).device)
    devices.backend_on(device, model.settings)
    return device


@contextmanager
def running(
    model: TrainedModel, data: Data, device: DeviceName, restart: int = 0
) -> Iterator[tuple[Computation, GraphAccess]]:
    """Give one of the model's networks and the graph, ready for inference on the device."""
    device, network = checked_device(model, device), (model.network, *model._others)[restart]
    about = model._description
    data = about.task.network_input(data, about.schema, about.target, network)
    with devices.explaining_full_gpu("Pass --device cpu."):
        if next(network.parameters()).device != device:
            network = copy.deepcopy(network).to(device)
        with evaluating(network):
            group = current_group() if isinstance(data, Parts) else ALONE
            yield network.computation(), access_to(data, model.settings, device, group)


def outputs_of(
    model: TrainedModel,
    data: Data,
    nodes: Tensor,
    device: DeviceName,
    embedding: bool = False,
    shown: Tensor | None = None,
) -> Tensor:
    """Return the network's outputs for some nodes. On a partition, only the first process does.

    A model that takes labels as inputs sees those of the nodes ``shown``, or else all.
    """
    known, places, parts = labels_to_show(model._description, data, shown), [], []
    with running(model, data, device) as (whole, access):
        computation = whole.of_embedding() if embedding else whole
        for some, labels in passes(known, data, nodes):
            mine = access.owners(nodes[some]) == access.group.rank
            with access.showing(labels):
                own = infer(access, computation, nodes[some][mine])
            parts.append(access.group.merged_on_first(own, mine))
            places.append(some[: len(parts[-1])])
    outputs = parts[0] if len(parts) == 1 else torch.cat(parts)[torch.cat(places).argsort()]
    return checked_finite(outputs, data)


def edge_probabilities_of(
    model: TrainedModel, data: GraphData, device: DeviceName, restart: int = 0, layer: int = 1
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield edge ids, and their distributions over a routing layer's channels, in chunks.

    Where a model reads a directed graph both ways, they are those of the listed way.
    """
    known = labels_to_show(model._description, data)
    with running(model, data, device, restart) as (computation, access), access.showing(known):
        assert isinstance(access, LocalAccess)
        everyone, place = torch.arange(len(data.ids)), computation.routing_layers[layer - 1]
        table = run_steps(access, computation.steps[:place], everyone)
        of_edges = computation.steps[place].edge_probabilities
        assert of_edges
        for hop, block, rows, weight in blocks(access, table, everyone, "Routing the links"):
            ids, found = access.edge_ids(hop.edges), of_edges(block, rows, weight).cpu()
            yield ids[ids < data.num_edges], found[ids < data.num_edges]


def checked_finite(outputs: Tensor, data: Data) -> Tensor:
    # The extremes show any NaN or infinity, and take no memory to find.
    if outputs.numel() and not torch.stack(outputs.aminmax()).isfinite().all():
        raise InputError(f"The model's output on {data.name} is not finite: check the features.")
    return outputs
