"""A trained model of the nodes' classes or values."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.loading import log_notes
from disen_dgl.data.partitions import Data, Parts
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError
from disen_dgl.factors.nodes import find_node
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.models.inference import EmbeddingModel, checked_finite, label_passes
from disen_dgl.models.reading import by_id, chosen_nodes, read_for_model
from disen_dgl.nodes.blend.members import KINDS, Members
from disen_dgl.nodes.evaluation import evaluate
from disen_dgl.nodes.task import NodeTask
from disen_dgl.nodes.why.explainer import Explainer, ranked
from disen_dgl.nodes.why.explanation import NodeExplanation
from disen_dgl.training.batching.known_labels import KnownLabels, shows_labels
from disen_dgl.training.devices import DeviceName
from disen_dgl.training.settings.groups import network_in_words
from disen_dgl.training.task import Target

NETWORKS = ("network", "second network")  # their names in a blend


class NodeModel(EmbeddingModel):
    """What ``fit`` trains on labels: a network, which may be blended with other models."""

    purpose = "predicts the nodes' labels"
    task: type[NodeTask]

    def predict(
        self,
        graph: Any,
        *,
        only: Any = None,
        probabilities: bool = False,
        rank: Any = None,
        top: int | None = None,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return each node's ``label`` and ``confidence``, keyed by id.

        With several labels a node, those above one half, or else the likeliest, are joined
        by ``;``, and the confidence is the least of theirs. A regression gives ``value``, and an
        interval from ``low`` to ``high``. ``attrs["notes"]`` says how the graph was read. Of a
        typed graph, the types that had labels are predicted, with a ``type``.

        Args:
            graph: What ``load`` takes or returns. It may have grown, or be another graph.
            only: The ids to predict, in the order wanted. By default, all.
            probabilities: Add a column ``p_CLASS`` for each class.
            rank: A class, or for numbers ``"high"`` or ``"low"``. Only nodes without a label are
                then given, the likeliest first, with its ``p_CLASS`` and their main ``reasons``.
            top: How many of those. By default all, of which the first 20 have reasons.
            device: Where to compute, as for ``fit``. By default, where the model is.
            as_is: Answer although the graph looks like a piece of training's, or a column is in
                another unit or mostly unknown.
            **reading: ``nodes``, ``features`` and the like, as for ``load``. The columns
                of training are remembered.
        """
        device, model = self.checked_device(device), self
        if rank is not None:
            whole = self.read_labelled(graph, reading, as_is)
            nodes = chosen_nodes(whole, only, self.description.schema.labelled)
            return ranked(self, whole, nodes, rank, top, probabilities, device)
        if top is not None:
            raise InputError("--top shortens a ranked list. Say what to rank by, with --rank.")
        data = self.read(graph, reading, as_is)
        if isinstance(data, Parts) and self._blend:
            log_notes(["Warning: on a partition, a blend's main network predicts alone."])
            model = self.without_blend()
        nodes = chosen_nodes(data, only, self.description.schema.labelled)
        outputs = model.outputs(data, nodes, device)
        columns = self.task.predictions(outputs, model.description.target, probabilities)
        return by_id(pd.DataFrame(columns), data, nodes)

    def why(
        self,
        graph: Any,
        node: Any,
        *,
        class_: Any = None,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> NodeExplanation:
        """Say which of a node's columns, words and neighbours moved its prediction, and how far.

        Args:
            graph, device, as_is, **reading: As for :meth:`predict`.
            node: An id, or a name from the node table.
            class_: The class to ask about. By default, the predicted one.

        Example:
            >>> from disen_dgl import fit, load
            >>> model = fit(load("karate"), recipe="paper", epochs=5).model
            >>> sorted(model.why("karate", 16).neighbours.id)
            ['5', '6']
        """
        device, data = self.checked_device(device), self.read_labelled(graph, reading, as_is)
        number, kinds = find_node(data, node), self.description.schema.labelled
        if data.types and (kind := data.types.names_of(np.array([number]))[0]) not in kinds:
            raise InputError(f"The model predicts the type {listed(kinds)}, and not {kind!r}.")
        return next(Explainer(self, data, device).explain([number], class_))

    def evaluate(
        self,
        graph: Any,
        *,
        importance: bool = True,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> Evaluation:
        """Score the model on a graph's labels, in each split that training had and on new nodes.

        Args:
            graph, device, as_is: As for :meth:`predict`.
            importance: Measure what the model relies on, which takes a pass for each input.
            **reading: As for ``load``. The label's column is remembered. With ``split`` or the
                like, that split counts for the nodes that did not train or validate.

        Returns:
            ``train``, ``valid`` and ``test``; all ``scores``; ``details`` by class, confidence,
            degree, threshold and input; and a row for each of the ``nodes``.

        Example:
            >>> from disen_dgl import fit, load
            >>> result = fit(load("karate"), recipe="gcn", epochs=5)
            >>> result.model.evaluate("karate").test == result.test
            True
        """
        return evaluate(self, graph, reading, self.checked_device(device), as_is, importance)

    def read_labelled(self, graph: Any, reading: dict[str, Any], as_is: bool) -> GraphData:
        """Return a whole graph as ``predict`` reads it, and with any labels that it has."""
        if isinstance(graph, Parts):
            raise InputError("Reasons need the whole graph: give its files, and not a partition.")
        data = read_for_model(self.description.schema, graph, self.task.keyword, **reading)
        return self.checked_graph(data, as_is, self._has_weights_by_id)

    def forward(self, graph: Any, feat: Tensor, edge_weight: Any = None) -> Tensor:
        """Return the main network's calibrated outputs. It sees no labels, and is not blended."""
        outputs = super().forward(graph, feat, edge_weight)
        return self.task.corrected(outputs, self._target_alone)

    @property
    def blend(self) -> dict[str, float] | None:
        """Each member's share in the predictions, by name, or None if the network is alone."""
        return self._blend["shares"] if self._blend else None

    @property
    def takes_labels(self) -> bool:
        """Whether the labels of other nodes are among its inputs."""
        by_networks = (shows_labels(each.settings) for each in self._blended_networks.values())
        by_members = (KINDS[name].takes_labels for name in self._member_names)
        return any(by_networks) or (any(by_members) and self._members.takes_labels)

    @property
    def hops(self) -> int:
        """How far away a node can be, and still change a prediction by its features or label.

        The farthest nodes' own edges count too, through their degrees and summaries.
        """
        networks = (each.network.computation() for each in self._blended_networks.values())
        depths = [sum(step.crosses_edges for step in each.steps) for each in networks]
        return max([0, *depths, *(KINDS[name].hops for name in self._member_names)])

    def outputs(
        self,
        data: Data,
        nodes: Tensor,
        device: DeviceName = None,
        embedding: bool = False,
        shown: Tensor | None = None,
    ) -> Tensor:
        """Return the whole model's calibrated outputs, or its main network's embedding."""
        if embedding:
            return super().outputs(data, nodes, device, embedding, shown)
        if self._blend:
            raw = self._blended_outputs(data, nodes, device, shown)
        else:
            raw = self.network_outputs(data, nodes, device, shown)
        return self.task.corrected(raw, self.description.target)

    def network_outputs(
        self, data: Data, nodes: Tensor, device: DeviceName, shown: Tensor | None
    ) -> Tensor:
        """Return those of its main network, as they are before any blend or calibration."""
        return super().outputs(data, nodes, device, shown=shown)

    def without_blend(self) -> "NodeModel":
        """Return the main network as a model of its own. The ``scores`` are still the blend's."""
        description = replace(self.description, target=self._target_alone)
        return NodeModel(self.task, description, self.networks)

    def in_words(self) -> list[str]:
        lines = []
        if self.blend:
            lines.append("The model is a blend, weighed on the validation nodes:")
            words = {name: kind.words for name, kind in KINDS.items()}
            for name, each in self._blended_networks.items():
                words[name] = f"the network {network_in_words(each.settings)}"
            for name in sorted(self.blend, key=self.blend.__getitem__, reverse=True):
                lines.append(f"  {self.blend[name]:4.0%}  {words[name]}")
        elif self._blend:
            lines.append("No model did better than a constant, so all nodes get the same answer.")
        else:
            lines.append(f"The model is the network {network_in_words(self.settings)}.")
        if self.class_names and "temperature" not in self.description.target.details:
            lines.append(
                "Its probabilities are not calibrated: there are too few validation nodes."
            )
        return lines

    def read_unchecked(self, graph: Any, **reading: Any) -> GraphData:
        """Also read any labels, if the model takes those as inputs."""
        if not (self.takes_labels or shows_labels(self.settings)):
            return super().read_unchecked(graph, **reading)
        data = read_for_model(self.description.schema, graph, self.task.keyword, **reading)
        if count := len(self.task.known_values(data, self.description.target)[0]):
            note = f"{count:,} known label(s) are used as inputs. No node sees its own."
        else:
            note = "Warning: the model learned to use neighbours' labels, and this graph has none."
        log_notes([note])
        return with_fields(data, notes=(*data.notes, note))

    def known_labels(self, data: Data, allowed: Tensor | None = None) -> KnownLabels | None:
        return self._labels(data, allowed) if shows_labels(self.settings) else None

    def _labels(self, data: Data, allowed: Tensor | None) -> KnownLabels:
        nodes, values = self.task.known_values(data, self.description.target)
        kept = slice(None) if allowed is None else torch.isin(nodes, allowed)
        return KnownLabels.of(len(data.ids), nodes[kept], values[kept])

    def _blended_outputs(
        self, data: Data, nodes: Tensor, device: DeviceName, shown: Tensor | None
    ) -> Tensor:
        if not isinstance(data, GraphData):
            raise InputError("A blend needs the whole graph. Take the model's without_blend().")
        weights, device = self._blend["weights"], self.checked_device(device)
        total = torch.tensor(self._blend["bias"]).repeat(len(nodes), 1)
        for name, each in self._blended_networks.items():
            total += weights[name] * each.network_outputs(data, nodes, device, shown)
        if self._member_names and len(nodes):
            members = self._members.on(data, nodes)
            known = self._labels(data, shown) if self.takes_labels else None
            for some, labels in label_passes(known, data, nodes):
                for name, own in members.outputs(self._member_names, labels, some.numpy()).items():
                    total[some] += weights[name] * own
        return checked_finite(total, data)

    @property
    def _blend(self) -> Any:
        return self.description.target.details.get("blend")

    @property
    def _target_alone(self) -> Target:
        """The target with the main network's own calibration."""
        target = self.description.target
        return replace(target, details=self._blend["alone"]) if self._blend else target

    @property
    def _blended_networks(self) -> dict[str, Any]:
        """The models whose networks have a say, by their names in the blend."""
        kept = self._blend["weights"] if self._blend else NETWORKS[:1]
        both = zip(NETWORKS, (self, self.companion), strict=True)
        return {name: each for name, each in both if name in kept}

    @property
    def _member_names(self) -> list[str]:
        return [name for name in self.blend or () if name not in NETWORKS]

    @property
    def _members(self) -> Members:
        return Members.from_tensors(self.task, self.arrays)

    @property
    def _has_weights_by_id(self) -> bool:
        """Whether its features have adjacency rows."""
        encodings = self.description.schema.encodings.values()
        return any(each.neighbours is not None for each in encodings)
