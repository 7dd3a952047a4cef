"""``explain``: each edge's probabilities over a model's channels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data.container import GraphData, adjacency_of
from disen_dgl.errors import InputError, check_counts
from disen_dgl.factors.metrics import Agreement, agreement
from disen_dgl.models.trained import TrainedModel
from disen_dgl.nn.disengcn import DisenGCN
from disen_dgl.training.batching.graph_access import LocalStore
from disen_dgl.training.batching.layer_by_layer import blocks, run_steps
from disen_dgl.training.devices import DeviceName

_ROWS_AT_ONCE = 500_000
_UNIFORM = 0.2  # of the way from 1 / K to 1, for an edge's largest probability
_UNSTABLE = 0.5
_LOPSIDED = 0.95
_RETRAIN = "Train with --recipe explain."
_COMPARE = "Compare numbers of channels, with --no-labels --channels 2-8, or train for longer."


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """One row for each link: an undirected one comes once, with the mean of its directions.

    Attributes:
        edges: Sources and targets as two rows, of node numbers in ``data``.
        probabilities: (edges, K).
        agreement: Between the model's independent runs, or None if it has one.
        layer: The routing layer, from 1.
    """

    model: TrainedModel = field(repr=False)
    data: GraphData
    edges: NDArray[Any] = field(repr=False)
    probabilities: NDArray[np.float32] = field(repr=False)
    agreement: Agreement | None = field(repr=False)
    layer: int

    @property
    def factors(self) -> NDArray[Any]:
        """Each edge's likeliest channel."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def shares(self) -> NDArray[np.float64]:
        """Of the edges, by factor."""
        edges, channels = self.probabilities.shape
        return np.asarray(np.bincount(self.factors, minlength=channels) / edges)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why the factors should not be trusted, each with its remedy."""
        channels, settings = self.probabilities.shape[1], self.model.settings
        if channels == 1:
            return ("There is one channel, which explains nothing. Train with more --channels.",)
        top = float(self.probabilities.max(axis=1).mean(dtype=np.float64))
        remedy, found = _COMPARE if settings.link_loss else _RETRAIN, []
        if not settings.link_loss:
            found.append(f"Without the link loss, channels name factors at about chance. {remedy}")
        if (top * channels - 1) / (channels - 1) < _UNIFORM:
            found.append(
                f"The channels are nearly uniform: an edge's likeliest has {top:.2f} on average, "
                f"where {1 / channels:.2f} says nothing. {remedy}"
            )
        if self.shares.max() > _LOPSIDED:
            found.append(f"One channel takes {self.shares.max():.0%} of the edges. {remedy}")
        if self.agreement and self.agreement.overall < _UNSTABLE:
            found.append(
                f"The channels are unstable: independent runs agree at {self.agreement.overall:.2f}"
                f", where 0 is chance and 1 is full. The graph may have no such factors. {remedy}"
            )
        if settings.link_loss and not self.agreement:
            found.append("With one run, the stability is unknown. Train with --set restarts=3.")
        return tuple(found)

    def table(self) -> pd.DataFrame:
        """``source``, ``target``, ``factor``, ``p_0``, ..., and ``stability``, under the ids."""
        return pd.concat(self._tables(), ignore_index=True)

    def by_relation(self) -> pd.DataFrame:
        """For a typed graph: the share of each relation's edges that each factor has."""
        types = self.data.types
        if types is None:
            raise InputError(f"{self.data.name} has no relations.")
        codes = types.edge_relations[: len(self.probabilities)].numpy()
        shares = pd.crosstab(codes, self.factors, normalize="index")
        shares = shares.reindex(columns=range(self.probabilities.shape[1]), fill_value=0.0)
        names = pd.Index([str(types.relations[code]) for code in shares.index], name="relation")
        return shares.set_axis(names).rename_axis(columns="factor")

    def _tables(self) -> Iterator[pd.DataFrame]:
        """In pieces, since ids as text take more memory than all the rest."""
        for start in range(0, len(self.probabilities), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            ends, p = (
                dict(zip(("source", "target"), self.edges[:, rows], strict=True)),
                self.probabilities[rows],
            )
            columns = {role: self.data.ids[nodes] for role, nodes in ends.items()}
            if types := self.data.types:
                columns |= {f"{role}_type": types.names_of(nodes) for role, nodes in ends.items()}
                names = pd.Index([relation.name for relation in types.relations])
                columns["relation"] = names[types.edge_relations[rows][: len(p)].numpy()]
            columns["factor"] = p.argmax(axis=1)
            columns |= {f"p_{channel}": column for channel, column in enumerate(p.T)}
            if self.agreement:
                columns["stability"] = self.agreement.by_edge[rows]
            yield pd.DataFrame(columns)


def explain(
    model: TrainedModel, graph: Any, *, layer: int = 1, device: DeviceName = None, **reading: Any
) -> Explanation:
    """Each edge's probabilities over the channels of a routing layer.

    Memory grows with edges x K, and with nodes x K x d.

    Args:
        model: What ``fit`` trained or ``load_model`` opened.
        graph, device, **reading: As for the model's ``predict``.
        layer: From 1. The link loss trains the first.
    """
    if not isinstance(model, TrainedModel) or not isinstance(model.network, DisenGCN):
        raise InputError("Only a trained DisenGCN has channels to explain edges with.")
    check_counts(layer=layer)
    if layer > model.settings.layers:
        raise InputError(f"There is no layer {layer}: the model has {model.settings.layers}.")
    device = model._device(device)
    data = model._prepare(graph, **reading)
    edges, rows_of = _links(data)
    if not edges.shape[1]:
        raise InputError(f"{data.name} has no edges to explain.")

    def probabilities(run: int) -> NDArray[np.float32]:
        with model._running(data, device, run) as (network, store):
            assert isinstance(network, DisenGCN)
            assert isinstance(store, LocalStore)
            everyone, steps = torch.arange(len(data.ids)), network._steps()[:layer]
            table = run_steps(store, steps, [everyone] * layer)
            sums = torch.zeros(edges.shape[1], network._convs[layer - 1].num_channels)
            for hop, block, rows, weight in blocks(store, table, everyone):
                p = network._layer_probabilities(layer - 1, block, rows, weight)
                sums.index_add_(0, rows_of(store.edge_ids(hop.edges)), p.cpu())
        if not sums.isfinite().all():
            raise InputError(
                f"The model's output on {data.name} is not finite: check the features."
            )
        return sums.div_(sums.sum(1, keepdim=True)).numpy()

    others = [probabilities(run).argmax(axis=1).astype(np.int16) for run in range(1, model._runs)]
    found = probabilities(0)
    agreed = agreement([found, *others]) if others else None
    return Explanation(
        model=model, data=data, edges=edges, probabilities=found, agreement=agreed, layer=layer
    )


def _links(data: GraphData) -> tuple[NDArray[Any], Callable[[Tensor], Tensor]]:
    """The links, and a function from edge ids to their places among them."""
    ends, nodes = adjacency_of(data).ends(), len(data.ids)
    if data.directed:
        return ends, lambda ids: ids
    if data.types:  # the second half of its edges reverses the first
        half = ends.shape[1] // 2
        return ends[:, :half], lambda ids: ids % half
    keys = np.minimum(*ends) * nodes + np.maximum(*ends)
    pairs = np.sort(keys[ends[0] < ends[1]])
    edges = np.stack(np.divmod(pairs, nodes))
    return edges, lambda ids: torch.from_numpy(pairs.searchsorted(keys[ids.numpy()]))
