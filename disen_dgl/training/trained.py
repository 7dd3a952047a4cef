"""A trained model: a network, with all that it needs to read a graph and name its answers."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.data import loading
from disen_dgl.data.building import recode
from disen_dgl.data.container import GraphData
from disen_dgl.data.table import LIST_SEPARATOR, as_text, listed
from disen_dgl.errors import InputError, check_choice
from disen_dgl.training import saving
from disen_dgl.training.models import Network, evaluating
from disen_dgl.training.saving import Description

_READING = ("nodes", "features", "id", "source", "target", "weight", "header", "data_dir")


@dataclass(frozen=True)
class _Choice:
    data: GraphData
    rows: Tensor

    def frame(self, values: Any, columns: Any = None) -> pd.DataFrame:
        frame = pd.DataFrame(values, self.data.ids[self.rows.numpy()].rename("id"), columns)
        frame.attrs["notes"] = self.data.notes
        return frame


class TrainedModel(nn.Module):
    """What ``fit`` trains and ``load_model`` opens. Calling it calls its ``network``."""

    def __init__(self, network: Network, description: Description) -> None:
        super().__init__()
        self.network, self._description = network, description
        self.settings, self.class_names = description.settings, description.classes
        self.scores = description.scores
        self.eval()

    def forward(self, graph: Graph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        logits: Tensor = self.network(
            graph, feat, edge_weight if self.settings.edge_weights else None
        )
        return logits

    def predict(
        self, graph: Any, *, only: Any = None, probabilities: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Each node's ``label`` and ``confidence``, keyed by id.

        With several labels a node, those above one half, or else the likeliest, are joined
        by ``;``, and the confidence is the least of theirs. ``attrs["notes"]`` says how the
        graph was read.

        Args:
            graph: What ``load`` takes or returns. It may have grown, or be another graph.
            only: The ids to predict, in the order wanted. By default, all.
            probabilities: Add a column ``p_CLASS`` for each class.
            **reading: ``nodes``, ``features`` and the like, as for ``load``. The columns
                of training are remembered.
        """
        choice = self._choose(graph, only, reading)
        logits = self._run(self.network.forward, choice)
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

    def embed(self, graph: Any, *, only: Any = None, **reading: Any) -> pd.DataFrame:
        """The last hidden layer, keyed by id. Column ``c2_5`` is coordinate 5 of channel 2.

        A baseline has one channel. The arguments are those of :meth:`predict`.
        """
        choice = self._choose(graph, only, reading)
        channels = self._run(self.network.embed, choice)
        names = [f"c{channel}_{place}" for channel, place in np.ndindex(*channels.shape[1:])]
        return choice.frame(channels.flatten(1).numpy(), names)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder with ``model.json`` and safetensors weights."""
        saving.save(self.network, self._description, Path(path).expanduser(), overwrite)

    def _prepare(self, graph: Any, **reading: Any) -> GraphData:
        """The graph, with features and weights made as they were in training."""
        schema = self._description.schema
        for name in reading:
            check_choice("argument", name, _READING)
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
                use_weights=schema.typical_weight is not None,
            )
            data = loading.read(graph, options, data_dir, schema)
        return data if self.settings.edge_weights else replace(data, edge_weight=None)

    def _load_with_labels(self, graph: Any, data_dir: Any = None, **reading: Any) -> GraphData:
        """As ``load`` does, but trying the columns of training first."""
        schema = self._description.schema
        arguments = {"directed": schema.directed, "remembered": schema.columns, **reading}
        return loading.read(graph, loading.options_from(**arguments), data_dir)

    def _choose(self, graph: Any, only: Any, reading: dict[str, Any]) -> _Choice:
        data = self._prepare(graph, **reading)
        if only is None:
            return _Choice(data, torch.arange(len(data.ids)))
        only = only.tolist() if hasattr(only, "tolist") else only
        wanted = as_text(
            pd.Series([only] if isinstance(only, str | int) else list(only), None, object)
        )
        rows = data.ids.get_indexer(wanted)
        if (rows < 0).any():
            raise InputError(f"{data.name} has no node {listed(wanted[rows < 0])}.")
        return _Choice(data, torch.from_numpy(rows))

    def _run(self, method: Any, choice: _Choice) -> Tensor:
        data = choice.data
        with evaluating(self.network):
            output: Tensor = method(data.graph, data.features, data.edge_weight)[choice.rows]
        if not output.isfinite().all():
            raise InputError(
                f"The model's output on {data.name} is not finite: check the features."
            )
        return output


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """Open a saved model. Nothing in its files is run."""
    return TrainedModel(*saving.load(Path(path).expanduser()))
