"""A model whose network gives each node a row, and how it runs over a graph, layer by layer."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from disen_dgl._dgl import Graph
from disen_dgl.data.container import GraphData, owner_of
from disen_dgl.data.edge_inputs import with_edges_near
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare.building import recode
from disen_dgl.data.prepare.ids import id_hashes
from disen_dgl.distributed.process_group import ALONE, current_group
from disen_dgl.errors import InputError
from disen_dgl.models.model import TrainedModel
from disen_dgl.models.reading import by_id, chosen_nodes
from disen_dgl.nn.network import Computation, Network, evaluating
from disen_dgl.training import devices
from disen_dgl.training.batching.batches import FullGraph
from disen_dgl.training.batching.graph_access import GraphAccess, reads_edge_columns
from disen_dgl.training.batching.known_labels import FOLDS, Hiding, KnownLabels
from disen_dgl.training.batching.layer_by_layer import blocks, infer, run_steps
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.partitioned_access import access_to
from disen_dgl.training.devices import DeviceName

_FOLDS = WeakIdKeyDictionary()  # of each graph's ids, which are slow to hash


class EmbeddingModel(TrainedModel):
    """A model that gives each node channels.

    Calling it calls its ``network``, which then sees no labels. A model that reads edge columns
    must be called with the ``graph`` of what ``load`` returned.
    """

    network: Network

    def forward(self, graph: Graph, feat: Tensor, edge_weight: Any = None) -> Tensor:
        owner = owner_of(graph) if self.settings.edge_columns else None
        data = recode(owner, self.description.schema) if owner else None
        if data and reads_edge_columns(self.settings, data.schema):
            access = LocalAccess(data, self.settings, feat.device)
            whole = FullGraph(access, data.train_nodes, Hiding()).batch
            graph, edge_weight = whole.graph, whole.edge_weight
        weight = edge_weight if self.settings.edge_weights else None
        outputs: Tensor = self.network(graph, feat, weight)
        return outputs

    def embed(
        self,
        graph: Any,
        *,
        only: Any = None,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return the last hidden layer, keyed by id. Column ``c2_5`` is coordinate 5 of channel 2.

        A baseline has one channel. The arguments are those of a model of nodes' ``predict``.
        """
        device = self.checked_device(device)
        data = self.read(graph, reading, as_is)
        nodes = chosen_nodes(data, only)
        channels = self.outputs(data, nodes, device, embedding=True)
        names = [f"c{channel}_{place}" for channel, place in np.ndindex(*channels.shape[1:])]
        return by_id(pd.DataFrame(channels.flatten(1).numpy(), columns=names), data, nodes)

    def outputs(
        self,
        data: Data,
        nodes: Tensor,
        device: DeviceName = None,
        embedding: bool = False,
        shown: Tensor | None = None,
    ) -> Tensor:
        """Return the outputs for some nodes. On a partition, only the first process does.

        A model that takes labels as inputs sees those of the nodes ``shown``, or else all.
        """
        places, parts = [], []
        if isinstance(data, GraphData) and reads_edge_columns(self.settings, data.schema):
            data = with_edges_near(data, nodes.numpy(), self.settings.layers)
        with self._running(data, device) as (whole, access):
            computation = whole.of_embedding() if embedding else whole
            for some, labels in label_passes(self.known_labels(data, shown), data, nodes):
                mine = access.owners(nodes[some]) == access.group.rank
                with access.showing(labels):
                    own = infer(access, computation, nodes[some][mine])
                parts.append(access.group.merged_on_first(own, mine))
                places.append(some[: len(parts[-1])])
        outputs = parts[0] if len(parts) == 1 else torch.cat(parts)[torch.cat(places).argsort()]
        return checked_finite(outputs, data)

    def edge_probabilities(
        self, data: GraphData, device: DeviceName = None, restart: int = 0, layer: int = 1
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield edge ids, and their distributions over a routing layer's channels, in chunks.

        Where a model reads a directed graph both ways, they are those of the listed way.
        """
        known = self.known_labels(data)
        with self._running(data, device, restart) as (computation, access), access.showing(known):
            assert isinstance(access, LocalAccess)
            everyone, place = torch.arange(len(data.ids)), computation.routing_layers[layer - 1]
            table = run_steps(access, computation.steps[:place], everyone)
            of_edges = computation.steps[place].edge_probabilities
            assert of_edges
            for hop, block, rows, weight in blocks(access, table, everyone, "Routing the links"):
                ids, found = access.edge_ids(hop.edges), of_edges(block, rows, weight).cpu()
                yield ids[ids < data.num_edges], found[ids < data.num_edges]

    def known_labels(self, data: Data, allowed: Tensor | None = None) -> KnownLabels | None:
        """Return a graph's labels, or those of the nodes ``allowed``, if the model takes any."""
        return None

    def _network_input(self, data: Data) -> Data:
        """Return the graph with the features that the network's steps take."""
        return data

    @contextmanager
    def _running(
        self, data: Data, device: DeviceName, restart: int = 0
    ) -> Iterator[tuple[Computation, GraphAccess]]:
        """Give one of the networks and the graph, ready for inference on the device."""
        device, network = self.checked_device(device), self.networks[restart]
        data = self._network_input(data)
        with devices.explaining_full_gpu("Pass --device cpu."):
            if next(network.parameters()).device != device:
                network = copy.deepcopy(network).to(device)
            with evaluating(network):
                group = current_group() if isinstance(data, Parts) else ALONE
                yield network.computation(), access_to(data, self.settings, device, group)


def checked_finite(outputs: Tensor, data: Data) -> Tensor:
    # The extremes show any NaN or infinity, and take no memory to find.
    if outputs.numel() and not torch.stack(outputs.aminmax()).isfinite().all():
        raise InputError(f"The model's output on {data.name} is not finite: check the features.")
    return outputs


def label_passes(
    known: KnownLabels | None, data: Data, nodes: Tensor
) -> Iterator[tuple[Tensor, KnownLabels | None]]:
    """Yield parts of some nodes, as places among them, each with the labels that it may see.

    Those without a label see all. The others go by folds, which their ids alone decide, so that no
    answer depends on which other nodes were asked for.
    """
    labelled = known.has(nodes) if known else torch.zeros(len(nodes), dtype=torch.bool)
    if not labelled.all() or not len(nodes):
        yield (~labelled).nonzero()[:, 0], known
    if known and labelled.any():
        if data.ids not in _FOLDS:
            _FOLDS[data.ids] = torch.from_numpy((id_hashes(data.node_keys) % FOLDS).astype(np.int8))
        folds = _FOLDS[data.ids]
        for fold in folds[nodes[labelled]].unique().tolist():
            own = labelled & (folds[nodes] == fold)
            yield own.nonzero()[:, 0], known.without((folds == fold).nonzero()[:, 0])
