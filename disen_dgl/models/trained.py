"""A trained model: a network, with all that it needs to read a graph and name its answers."""

import copy
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from torch import Tensor, nn

from disen_dgl._dgl import Graph
from disen_dgl.data.container import GraphData, owner_of, with_fields
from disen_dgl.data.loading import log_notes
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.prepare.building import recode
from disen_dgl.errors import InputError
from disen_dgl.hints.verdicts import Findings
from disen_dgl.links.evidence import Reasons
from disen_dgl.models import saving
from disen_dgl.models.evaluation import Evaluation, evaluate
from disen_dgl.models.inference import checked_device, outputs_of
from disen_dgl.models.label_inputs import labels_note, labels_to_show
from disen_dgl.models.likeness import check_ids, check_like_training
from disen_dgl.models.link_evaluation import evaluate_links
from disen_dgl.models.proposals import Proposer, Request
from disen_dgl.models.reading import (
    by_id,
    checked_partition,
    chosen_nodes,
    read_for_model,
    read_with_label_inputs,
)
from disen_dgl.models.saving import Description, Namer
from disen_dgl.nn.evidence import EvidenceScorer
from disen_dgl.nn.link_scorers import PairNetwork
from disen_dgl.nn.network import Network
from disen_dgl.training.batching.batches import FullGraph
from disen_dgl.training.batching.graph_access import reads_edge_columns
from disen_dgl.training.batching.known_labels import Hiding, shows_labels
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.devices import DeviceName
from disen_dgl.training.tasks.hinted import HintedGraph, HintedTask, Trained
from disen_dgl.training.tasks.node_task import NodeTask


class TrainedModel(nn.Module):
    """What ``fit`` trains and ``load_model`` opens.

    Calling it calls its ``network``, which then sees no labels. A model that reads edge columns
    must be called with the ``graph`` of what ``load`` returned.
    """

    def __init__(
        self, network: Network, description: Description, others: Sequence[Network] = ()
    ) -> None:
        super().__init__()
        self.network, self._description = network, description
        self.settings, self.class_names = description.settings, description.target.classes
        self.scores = description.scores
        self._others = tuple(others)  # independent runs, for `explain` alone
        self.eval()

    def forward(self, graph: Graph, feat: Tensor, edge_weight: Any = None) -> Tensor:
        data = owner_of(graph) if self.settings.edge_columns else None
        if data and reads_edge_columns(
            self.settings, own := recode(data, self._description.schema)
        ):
            whole = FullGraph(
                LocalAccess(own, self.settings, feat.device), own.train_nodes, Hiding()
            )
            graph, edge_weight = whole.batch.graph, whole.batch.edge_weight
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
        as_is: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return each node's ``label`` and ``confidence``, keyed by id.

        With several labels a node, those above one half, or else the likeliest, are joined
        by ``;``, and the confidence is the least of theirs. A regression gives ``value``, and an
        interval from ``low`` to ``high``. A model of ``factors`` gives each of those columns,
        filled in, and its ``NAME_confidence``. ``attrs["notes"]`` says how the graph was read. Of
        a typed graph, the types that had labels are predicted, with a ``type``.

        Args:
            graph: What ``load`` takes or returns. It may have grown, or be another graph.
            only: The ids to predict, in the order wanted. By default, all.
            probabilities: Add a column ``p_CLASS`` for each class.
            device: Where to compute, as for ``fit``. By default, where the model is.
            as_is: Answer although the graph looks like a piece of training's, or a column is in
                another unit or mostly unknown.
            **reading: ``nodes``, ``features`` and the like, as for ``load``. The columns
                of training are remembered.
        """
        device, description = checked_device(self, device), self._description
        data = self._read(graph, reading, as_is)
        nodes = chosen_nodes(data, only, description.schema.labelled)
        if issubclass(task := description.task, HintedTask):
            columns = task.filled_in(*_hinted(self, data), nodes.numpy(), probabilities)
        else:
            outputs = outputs_of(self, data, nodes, device)
            columns = task.predictions(outputs, description.target, probabilities)
        return by_id(pd.DataFrame(columns), data, nodes)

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

        A baseline has one channel. The arguments are those of :meth:`predict`.
        """
        device, data = checked_device(self, device), self._read(graph, reading, as_is)
        nodes = chosen_nodes(data, only)
        channels = outputs_of(self, data, nodes, device, embedding=True)
        names = [f"c{channel}_{place}" for channel, place in np.ndindex(*channels.shape[1:])]
        return by_id(pd.DataFrame(channels.flatten(1).numpy(), columns=names), data, nodes)

    def evaluate(
        self, graph: Any, *, device: DeviceName = None, as_is: bool = False, **reading: Any
    ) -> Evaluation:
        """Score the model on a graph's labels, in each split that training had and on new nodes.

        Args:
            graph, device, as_is: As for :meth:`predict`.
            **reading: As for ``load``. The label's column is remembered. With ``split`` or the
                like, that split counts for the nodes that did not train or validate.

        Returns:
            ``train``, ``valid`` and ``test``; all ``scores``; ``details`` by class, confidence
            and degree; and a row for each of the ``nodes``.

        Example:
            >>> from disen_dgl import fit, load
            >>> result = fit(load("karate"), recipe="gcn", epochs=5)
            >>> result.model.evaluate("karate").test == result.test
            True
        """
        if isinstance(self.network, PairNetwork):
            data = _read_graph(self, graph, reading, as_is, needs_ids=True)
            return evaluate_links(self._description, _scorer_on(self, device), data)
        outputs = functools.partial(outputs_of, self, device=checked_device(self, device))
        return evaluate(self._description, outputs, graph, reading, as_is)

    def links(
        self,
        graph: Any,
        *,
        top: int | None = None,
        only: Any = None,
        each: bool = False,
        pairs: Any = None,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return the likeliest missing links, if the model was trained with ``task="links"``.

        Args:
            graph, device, as_is, **reading: As for :meth:`predict`.
            top: How many: by default 100 for the graph, or 10 for each node.
            only: List them for each of these ids.
            each: List them for every node.
            pairs: Score these, in their order: a file, a DataFrame, or a list of two ids each.

        Returns:
            ``source``, ``target``, a ``score`` from 0 to 1, the ``reason``, and the ``evidence``
            in words; then the nodes' types and names, where the graph has any.

        Example:
            >>> from disen_dgl import fit, load
            >>> model = fit(load("karate", task="links"), epochs=2).model
            >>> list(model.links("karate", top=3).columns)
            ['source', 'target', 'score', 'reason', 'evidence']
        """
        asked = {"top": top, "only": only, "each": each, "pairs": pairs}
        tables, notes = link_tables(self, graph, device, reading, as_is, **asked)
        table = pd.concat(tables, ignore_index=True)
        table.attrs["notes"] = notes
        return table

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder with ``model.json`` and safetensors weights."""
        saving.save(networks_of(self), self._description, Path(path).expanduser(), overwrite)

    def _read(self, graph: Any, reading: dict[str, Any], as_is: bool) -> Data:
        if isinstance(graph, Parts):
            return checked_partition(self._description.schema, graph)
        # Adjacency rows find their weights by id.
        needs_ids = issubclass(self._description.task, NodeTask) and any(
            each.neighbours is not None for each in self._description.schema.encodings.values()
        )
        return _read_graph(self, graph, reading, as_is, needs_ids)


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """Open a saved model. Nothing in its files is run.

    Args:
        path: The folder that ``model.save`` or ``disen train --out`` wrote.

    Returns:
        The model, which has ``predict``, ``embed``, ``settings`` and ``scores``.

    Example:
        >>> import tempfile
        >>> from disen_dgl import fit, load
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit(load("karate"), model="gcn", epochs=5).model.save(folder)
        ...     list(load_model(folder).predict("karate").columns)
        ['label', 'confidence']
    """
    (first, *others), description = saving.load(Path(path).expanduser())
    return TrainedModel(first, description, others)


# The rest of the package uses a model through these functions. As methods, they would be public.


def description_of(model: TrainedModel) -> Description:
    return model._description


def networks_of(model: TrainedModel) -> tuple[Network, ...]:
    """Return the model's network, and then those of its other restarts."""
    return (model.network, *model._others)


def hint_of(model: TrainedModel) -> str | None:
    """Return what names the model's reasons: ``"columns"``, ``"examples"`` or nothing."""
    task = _namer(model).description.task
    return task.hint if issubclass(task, HintedTask) else None


def findings_of(model: TrainedModel, data: Data) -> Findings:
    """Return what a graph shows of each named reason."""
    task = cast(type[HintedTask], _namer(model).description.task)
    return task.findings_on(*_hinted(model, data))


def named_reasons(model: TrainedModel, data: Data) -> Reasons:
    """Return the reasons of a model that has a hint, for any pairs of this graph's nodes."""
    return cast(type[HintedTask], _namer(model).description.task).reasons(*_hinted(model, data))


def give_namer(model: TrainedModel, namer: TrainedModel) -> None:
    """Let a model that has a hint name the reasons of a model of links."""
    model._description = replace(model._description, namer=_namer(namer))


def _namer(model: TrainedModel) -> Namer:
    return model._description.namer or Namer(model.network, model._description)


def _hinted(model: TrainedModel, data: Data) -> tuple[HintedGraph, Trained]:
    network, description = _namer(model)
    graph = cast(type[HintedTask], description.task).read(data, description.schema)
    return graph, Trained(cast(EvidenceScorer, network), description.target)


def link_tables(
    model: TrainedModel,
    graph: Any,
    device: DeviceName,
    reading: dict[str, Any],
    as_is: bool,
    **asked: Any,
) -> tuple[Iterator[pd.DataFrame], tuple[str, ...]]:
    """Return the table of ``links`` in pieces, and notes."""
    network, request = _scorer_on(model, device), Request(**asked)
    data = _read_graph(model, graph, reading, as_is)
    named = named_reasons(model, data) if hint_of(model) else None
    proposer = Proposer(description_of(model), network, data, named)
    return proposer.answer(request, reading.get("encoding"))


def read_graph_for(model: TrainedModel, graph: Any, **reading: Any) -> GraphData:
    """Return the graph as a model reads it, with any labels if it takes those as inputs."""
    description = description_of(model)
    if not (shows_labels(model.settings) and issubclass(description.task, NodeTask)):
        return read_for_model(description.schema, graph, **reading)
    data = read_with_label_inputs(description.schema, graph, description.task.keyword, **reading)
    notes = labels_note(labels_to_show(description, data))
    log_notes(notes)
    return with_fields(data, notes=(*data.notes, *notes))


def _read_graph(
    model: TrainedModel, graph: Any, reading: dict[str, Any], as_is: bool, needs_ids: bool = False
) -> GraphData:
    description = description_of(model)
    data = read_graph_for(model, graph, **reading)
    if not as_is:
        if needs_ids:
            check_ids(description, data)
        check_like_training(description, data)
    return data


def _scorer_on(model: TrainedModel, device: DeviceName) -> PairNetwork:
    if not isinstance(model.network, PairNetwork):
        raise InputError("This model was not trained to find links. Train with --task links.")
    return copy.deepcopy(model.network).to(checked_device(model, device)).eval()
