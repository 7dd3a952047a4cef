"""A trained model: a network, with all that it needs to read a graph and name its answers."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.data import loading
from disen_dgl.data.container import GraphData, provenance_of, with_fields
from disen_dgl.data.options import MODEL_OPTIONS
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare.building import recode
from disen_dgl.data.tables.table import LIST_SEPARATOR, as_text, listed
from disen_dgl.distributed.process_group import ALONE, current_team
from disen_dgl.errors import InputError, check_choice
from disen_dgl.models import saving
from disen_dgl.models.saving import Description
from disen_dgl.nn.registry import Network, evaluating
from disen_dgl.training import devices
from disen_dgl.training.batching.graph_access import Store
from disen_dgl.training.batching.layer_by_layer import infer
from disen_dgl.training.batching.partitioned_access import store_for
from disen_dgl.training.devices import DeviceName


@dataclass(frozen=True)
class Choice:
    data: Data
    rows: Tensor

    def frame(self, values: Any, columns: Any = None) -> pd.DataFrame:
        """On a partition, only the first process has values."""
        rows = self.rows.numpy()[: len(values["label"] if isinstance(values, dict) else values)]
        frame = pd.DataFrame(values, self.data.ids[rows].rename("id"), columns)
        if self.data.types:
            frame.insert(0, "type", self.data.types.names_of(rows))
        frame.attrs["notes"] = self.data.notes
        return frame


class TrainedModel(nn.Module):
    """What ``fit`` trains and ``load_model`` opens. Calling it calls its ``network``."""

    def __init__(
        self, network: Network, description: Description, others: Sequence[Network] = ()
    ) -> None:
        super().__init__()
        self.network, self._description = network, description
        self.settings, self.class_names = description.settings, description.classes
        self.scores = description.scores
        self._others = tuple(others)  # independent runs, for `explain` alone
        self.eval()

    def forward(self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        logits: Tensor = self.network(
            graph, feat, edge_weight if self.settings.edge_weights else None
        )
        return logits

    def predict(
        self,
        graph: Any,
        *,
        only: Any = None,
        probabilities: bool = False,
        device: DeviceName = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Each node's ``label`` and ``confidence``, keyed by id.

        With several labels a node, those above one half, or else the likeliest, are joined
        by ``;``, and the confidence is the least of theirs. ``attrs["notes"]`` says how the
        graph was read. Of a typed graph, the types that had labels are predicted, with a ``type``.

        Args:
            graph: What ``load`` takes or returns. It may have grown, or be another graph.
            only: The ids to predict, in the order wanted. By default, all.
            probabilities: Add a column ``p_CLASS`` for each class.
            device: Where to compute, as for ``fit``. By default, where the model is.
            **reading: ``nodes``, ``features`` and the like, as for ``load``. The columns
                of training are remembered.
        """
        if not self.class_names:
            raise InputError("This model was trained without labels. It can embed and explain.")
        device = self._device(device)
        choice = self._choose(graph, only, reading, self._description.schema.labelled)
        logits = self._run(choice, device)
        names = np.array(self.class_names, dtype=object)
        p = (logits.sigmoid() if self._description.multilabel else logits.softmax(1)).numpy()
        best = logits.argmax(1).numpy()
        labels, confidence = names[best], p.max(axis=1)
        if self._description.multilabel:
            given = (p > 0.5) | (np.arange(len(names)) == best[:, None])
            labels = np.array([LIST_SEPARATOR.join(names[row]) for row in given], dtype=object)
            confidence = np.where(given, p, 1).min(axis=1)
        columns = {"label": as_text(labels).array, "confidence": confidence}
        if probabilities:
            columns.update({f"p_{name}": p[:, place] for place, name in enumerate(names)})
        return choice.frame(columns)

    def embed(
        self, graph: Any, *, only: Any = None, device: DeviceName = None, **reading: Any
    ) -> pd.DataFrame:
        """The last hidden layer, keyed by id. Column ``c2_5`` is coordinate 5 of channel 2.

        A baseline has one channel. The arguments are those of :meth:`predict`.
        """
        device = self._device(device)
        choice = self._choose(graph, only, reading)
        channels = self._run(choice, device, embedding=True)
        names = [f"c{channel}_{place}" for channel, place in np.ndindex(*channels.shape[1:])]
        return choice.frame(channels.flatten(1).numpy(), names)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder with ``model.json`` and safetensors weights."""
        saving.save(
            [self.network, *self._others], self._description, Path(path).expanduser(), overwrite
        )

    def _prepare(self, graph: Any, **reading: Any) -> GraphData:
        """The graph, with features and weights made as they were in training."""
        schema = self._description.schema
        for name in reading:
            check_choice("argument", name, MODEL_OPTIONS)
        if isinstance(graph, GraphData):
            if any(value is not None for value in reading.values()):
                raise InputError("This graph is already loaded: give its files' options to load.")
            data = recode(graph, schema)
        else:
            data_dir = reading.pop("data_dir", None)
            options = loading.options_from(
                **reading,
                directed=schema.directed,
                remembered=schema.columns,
                use_weights=schema.weighted,
                typed=schema.typed,
            )
            data = loading.read(graph, options, data_dir, schema)
        return data

    def _load_with_labels(self, graph: Any, data_dir: Any = None, **reading: Any) -> GraphData:
        """As ``load`` does, but trying the columns of training first."""
        schema = self._description.schema
        arguments = {"directed": schema.directed, "remembered": schema.columns, **reading}
        arguments["typed"] = schema.typed
        return loading.read(graph, loading.options_from(**arguments), data_dir)

    def _with_known_labels(self, graph: Any, **reading: Any) -> GraphData:
        """As the model reads it; and with the labels too, if it has any that can be read."""
        data = self._prepare(graph, **reading)
        with suppress(InputError):
            labelled = self._load_with_labels(graph, **reading)
            if labelled.ids.equals(data.ids):
                return with_fields(data, labels=labelled.labels, class_names=labelled.class_names)
        return data

    def _choose(
        self, graph: Any, only: Any, reading: dict[str, Any], kinds: Sequence[str] = ()
    ) -> Choice:
        """Of a typed graph, the nodes of those ``kinds``, or of all."""
        data = graph if isinstance(graph, Parts) else self._prepare(graph, **reading)
        nodes = data.listing.numpy() if isinstance(data, Parts) else np.arange(len(data.ids))
        own, schema = provenance_of(data).schema, self._description.schema
        if isinstance(data, Parts) and (own.encodings, own.rules) != (
            schema.encodings,
            schema.rules,
        ):
            raise InputError("The partition's features or weights are not those of the model's.")
        if data.types and kinds:
            nodes = nodes[data.types.names_of(nodes).isin(kinds)]
            if not len(nodes):
                raise InputError(f"{data.name} has no node of the labelled type {listed(kinds)}.")
        if only is None:
            return Choice(data, torch.from_numpy(nodes))
        only = only.tolist() if hasattr(only, "tolist") else only
        wanted = as_text(
            pd.Series([only] if isinstance(only, str | int) else list(only), None, object)
        )
        rows, unknown = data.ids[nodes].get_indexer_non_unique(pd.Index(wanted))
        if len(unknown):
            raise InputError(f"{data.name} has no node {listed(wanted.iloc[unknown])}.")
        return Choice(data, torch.from_numpy(nodes[rows]))

    @property
    def _runs(self) -> int:
        return 1 + len(self._others)

    def _device(self, name: DeviceName) -> torch.device:
        """Checked before a graph is read."""
        device = devices.choose_device(name or next(self.parameters()).device)
        devices.backend_on(device, self.settings)
        return device

    @contextmanager
    def _running(
        self, data: Data, device: DeviceName, run: int = 0
    ) -> Iterator[tuple[Network, Store]]:
        device, network = self._device(device), (self.network, *self._others)[run]
        with devices.explaining_full_card("Pass --device cpu."):
            if next(network.parameters()).device != device:
                network = copy.deepcopy(network).to(device)
            with evaluating(network):
                team = current_team() if isinstance(data, Parts) else ALONE
                yield network, store_for(data, self.settings, device, team)

    def _run(self, choice: Choice, device: DeviceName, embedding: bool = False) -> Tensor:
        data = choice.data
        with self._running(data, device) as (network, store):
            mine = store.owners(choice.rows) == store.team.rank
            output = infer(store, network._steps(embedding), choice.rows[mine])
        output = store.team.gathered(output, mine)
        if not output.isfinite().all():
            raise InputError(
                f"The model's output on {data.name} is not finite: check the features."
            )
        return output


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """Open a saved model. Nothing in its files is run."""
    (first, *others), description = saving.load(Path(path).expanduser())
    return TrainedModel(first, description, others)
