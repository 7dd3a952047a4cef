"""A task and a network from outside the package, as docs/architecture.md describes them."""

import json

import pytest
import torch

from disen_dgl import fit, load_model, tune
from disen_dgl._dgl import dgl
from disen_dgl.fitting.registry import TASKS, register_task
from disen_dgl.nn.network import Computation, Network, Step, Traits, row_by_row
from disen_dgl.nn.registry import NETWORKS, register_network
from disen_dgl.nodes.task import NodeTask
from disen_dgl.training.task import Target


class NeighbourMean(Network):
    traits = Traits("neighbour-mean", settings=frozenset())

    def __init__(self, settings, sizes):
        super().__init__()
        self.linear = torch.nn.Linear(sizes.features, sizes.outputs)

    def computation(self):
        project = row_by_row(lambda features: self.linear(features.to_dense()))
        return Computation([project, Step(lambda graph, rows, _: dgl.ops.copy_u_mean(graph, rows))])


class IsFirstClass(NodeTask):
    name = keyword = "is-first"
    usual_scores = ("right",)
    target = Target("is-first", outputs=1, details={"answers": ["no", "yes"]})

    def targets(self, nodes):
        return (self.data.labels[nodes, None] == 0).float()

    def loss(self, outputs, targets, settings):
        return torch.nn.functional.mse_loss(outputs, targets)

    def scores(self):
        return {
            "right": lambda outputs, targets: ((outputs > 0.5) == targets).float().mean().item()
        }

    @classmethod
    def predictions(cls, outputs, target, probabilities):
        return {"first": [target.details["answers"][each > 0.5] for each in outputs[:, 0].tolist()]}

    @classmethod
    def summary(cls, metric, tested):
        return [f"wrong: {1 - tested.scores['right']:.4f}"]


@pytest.fixture(autouse=True)
def registered():
    register_network(NeighbourMean)
    register_task(IsFirstClass)
    yield
    del NETWORKS["neighbour-mean"], TASKS["is-first"]


@pytest.mark.parametrize(
    "way", [{"model": "neighbour-mean"}, {"model": "neighbour-mean", "fanout": 5}, {"skip": True}]
)
def test_trains_saves_and_predicts(people, tmp_path, way):
    result = fit(people, task="is-first", epochs=60, **way)
    result.model.save(tmp_path)
    said_first = load_model(tmp_path).predict(people)["first"].to_numpy() == "yes"
    right = said_first == (people.labels == 0).numpy()
    assert (result.metric, result.test) == ("right", pytest.approx(right[people.test_nodes].mean()))
    assert result.test > 0.75


def test_the_command_and_tuning_take_them(disen, people, tmp_path):
    command = ("train", "karate", "--model", "neighbour-mean", "--set", "task=is-first")
    assert f"wrong: {1 - json.loads(disen(*command, '--json').stdout)['test']:.4f}" in (
        disen(*command).stdout
    )
    way = {"model": "neighbour-mean", "task": "is-first", "epochs": 2}
    tuned = tune(people, tmp_path, trials=2, reruns=1, **way)
    assert (tuned.metric, len({each.settings.learning_rate for each in tuned.trials})) == (
        "right",
        2,
    )
    assert {each.settings.dropout for each in tuned.trials} == {0.5}  # which the network ignores
