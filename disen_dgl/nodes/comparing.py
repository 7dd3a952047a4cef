"""How ``compare`` judges models of the nodes' classes or values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disen_dgl.errors import InputError
from disen_dgl.models.comparing import MOST_RESAMPLED, RESAMPLES, ComparedSplit, Outcome
from disen_dgl.nodes.baselines import BASELINES, Snapshots
from disen_dgl.nodes.model import NodeModel
from disen_dgl.nodes.task import NodeTask


@dataclass(frozen=True, eq=False)
class ComparedNodes(ComparedSplit):
    task: NodeTask

    unit = "nodes"
    networks = ("residual", "residual-sage", "residual-gcn", "residual-gat", "residual-mlp")
    blends = True
    without_routing = "a plain mean"
    baselines = tuple(BASELINES)

    def __post_init__(self) -> None:
        data = self.task.data
        if not (len(data.valid_nodes) and len(data.test_nodes)):
            raise InputError(
                f"Comparing needs validation and test nodes, and {data.name} has too few."
            )

    def of_model(self, model: NodeModel, device: torch.device) -> Outcome:
        data = self.task.data
        outputs = model.outputs(data, data.test_nodes, device, shown=data.train_nodes)
        favoured = model.task.favoured(outputs, model.description.target)
        return self.outcome(model.scores["valid"], favoured)

    def of_baseline(self, name: str, seed: int) -> Outcome:
        task, data = self.task, Snapshots.of(self.task)

        def judged(means: Any) -> tuple[float, Tensor]:
            valid, test = (
                task.outputs_from(torch.from_numpy(means[rows]).float())
                for rows in (data.valid, data.test)
            )
            return self._score(valid, task.data.valid_nodes), test

        choices = map(judged, BASELINES[name](task, data, seed))
        return self.outcome(*max(choices, key=lambda pair: pair[0]))

    def _score(self, outputs: Tensor, nodes: Tensor) -> float:
        return self.task.score(self.metric, outputs, nodes)

    def outcome(self, valid: float, test_outputs: Tensor) -> Outcome:
        nodes, scores = self.task.data.test_nodes, []
        size = (RESAMPLES, min(len(nodes), MOST_RESAMPLED))
        whole, random = self._score(test_outputs, nodes), np.random.default_rng(self.number)
        for rows in torch.from_numpy(random.integers(len(nodes), size=size)):
            try:
                found = self._score(test_outputs[rows], nodes[rows])
            except InputError:  # a ranking score, on a sample of one class
                found = whole
            scores.append(whole + (found - whole) * (len(rows) / len(nodes)) ** 0.5)
        return Outcome(valid, whole, scores)
