"""A task and a network for each feature, from outside the package, as docs/architecture.md says."""

import json
from pathlib import Path
from unittest import mock

import pytest
import torch

from disen_dgl import factors, fit, load, load_model, tune
from disen_dgl._dgl import dgl
from disen_dgl.factors.named.columns import ColumnFactorModel, FactorColumns
from disen_dgl.factors.named.networks import HintScorer
from disen_dgl.fitting.registry import TASKS, register_task
from disen_dgl.graph import as_dgl
from disen_dgl.links.model import LinkModel
from disen_dgl.links.networks import UniformScorer
from disen_dgl.links.task import MissingLinks
from disen_dgl.nn.network import Computation, Network, Step, Traits, row_by_row
from disen_dgl.nn.registry import NETWORKS, register_network
from disen_dgl.nodes.model import NodeModel
from disen_dgl.nodes.task import NodeTask
from disen_dgl.training.task import Target

SAMPLE = Path(__file__).parents[1] / "data"


class NeighbourMean(Network):
    traits = Traits("neighbour-mean", settings=frozenset(), needs_dgl=True)

    def __init__(self, settings, sizes):
        super().__init__()
        self.linear = torch.nn.Linear(sizes.features, sizes.outputs)

    def computation(self):
        project = row_by_row(lambda features: self.linear(features.to_dense()))
        mean = Step(lambda graph, rows, _: dgl.ops.copy_u_mean(as_dgl(graph, rows.device), rows))
        return Computation([project, mean])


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


class LinearScorer(UniformScorer):
    traits = Traits("linear-scorer", frozenset(), family="pairs")

    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.linear = torch.nn.Linear(sizes.others["pair_columns"], 1)

    def logits(self, channels, pairs):
        return self.linear((pairs.features - self.means) / self.spreads)[:, 0]


class RankedLinks(MissingLinks):
    name = keyword = "ranked-links"
    default_model = "linear-scorer"

    def metric(self, settings):
        return "mrr"


class LinearEvidence(HintScorer):
    traits = Traits("linear-evidence", frozenset(), family="answers")

    def logits(self, head, question, measures):
        return measures[:, :, 0] * (1 + self.direct[question, 0, head])


class EvenColumns(FactorColumns):
    name = keyword = "even-columns"
    default_model = "linear-evidence"
    metrics = ("balanced_accuracy",)


@pytest.fixture(autouse=True)
def registered():
    tasks = {IsFirstClass: NodeModel, RankedLinks: LinkModel, EvenColumns: ColumnFactorModel}
    with mock.patch.dict(NETWORKS), mock.patch.dict(TASKS):
        for network in (NeighbourMean, LinearScorer, LinearEvidence):
            register_network(network)
        for task, model in tasks.items():
            register_task(task, model)
        yield


@pytest.mark.parametrize(
    "way",
    [{"model": "neighbour-mean"}, {"model": "neighbour-mean", "fanout": 5}, {"model": "disengcn"}],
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


def test_links(tmp_path):
    result = fit(load(SAMPLE / "edges.csv", task="links"), task="ranked-links", epochs=3)
    result.model.save(tmp_path)
    opened = load_model(tmp_path)
    assert (result.metric, type(opened.network), opened.task) == ("mrr", LinearScorer, RankedLinks)
    assert opened.evaluate(SAMPLE / "edges.csv").test == pytest.approx(result.test)
    assert len(opened.links(SAMPLE / "edges.csv", top=3)) == 3


def test_factors(tmp_path):
    data = load(SAMPLE / "edges.csv", nodes=SAMPLE / "people.csv", factors="team")
    result = fit(data, task="even-columns", epochs=3)
    result.model.save(tmp_path)
    opened = load_model(tmp_path)
    assert (result.metric, type(opened.network)) == ("balanced_accuracy", LinearEvidence)
    assert result.test > result.baseline + 0.2
    assert factors.explain(opened, data).names == ("team", "none of these")
