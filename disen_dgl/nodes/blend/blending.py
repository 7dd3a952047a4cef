"""Makes one model of trained networks and the cheap members, weighed on the validation nodes."""

import weakref
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.nodes.blend.members import Members, fit_members
from disen_dgl.nodes.model import NETWORKS, NodeModel
from disen_dgl.nodes.task import NodeTask
from disen_dgl.nodes.weighing import fitted_weights
from disen_dgl.training.batching.known_labels import KnownLabels, shows_labels
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.task import Task, TestScores

_ENOUGH_TO_WEIGH = 30  # validation nodes
_MOST_VALUES = 20_000_000  # of nodes times outputs, of which the members hold several copies
_MOST_NODES, _MOST_EDGES = 1_000_000, 30_000_000
_EVENNESS, _BIAS_PENALTY = 6.0, 2.0
_LEAST_SHARE = 0.03  # a member with less is not worth keeping and running
_FITTED: "weakref.WeakKeyDictionary[NodeTask, dict[Any, Members]]" = weakref.WeakKeyDictionary()


def why_no_blend(task: Task) -> str | None:
    """Return what keeps a task from being blended, if anything does."""
    data = task.data
    if not isinstance(task, NodeTask):
        return "only the nodes' classes or values are blended"
    if not isinstance(data, GraphData):
        return "a blend needs the whole graph in one process"
    if len(data.valid_nodes) < _ENOUGH_TO_WEIGH:
        return f"a blend needs {_ENOUGH_TO_WEIGH} validation nodes"
    most_nodes = min(_MOST_NODES, _MOST_VALUES / task.target.outputs)
    if len(data.ids) > most_nodes or data.num_edges > _MOST_EDGES:
        return "the graph is too large for a blend"
    return None


def blended(
    task: NodeTask, main: NodeModel, second: NodeModel | None, device: torch.device
) -> tuple[NodeModel, TestScores]:
    """Return the blend, calibrated and scored. ``main`` stays the network that explains."""
    networks = {name: each for name, each in zip(NETWORKS, (main, second), strict=True) if each}
    members = _members(task, [each.settings for each in networks.values()])
    graph, settings = task.validation_graph, main.settings
    assert isinstance(graph, GraphData)
    nodes, shown = graph.valid_nodes, graph.train_nodes
    values = task.expected_values(task.data.train_nodes)
    known = KnownLabels.of(len(graph.ids), shown, values)
    outputs = {
        name: each.network_outputs(graph, nodes, device, shown) for name, each in networks.items()
    }
    outputs |= members.on(graph, nodes).outputs(members.names, known)

    # Each is weighed by what it adds to the prior, and a network without its class weights.
    base, favour = task.cautious_outputs(values.mean(0), values.mean(0)), task.favour(settings)
    origins = {name: base + favour * (name in networks) for name in outputs}
    evidence = {name: outputs[name] - origins[name] for name in outputs}
    weights, shares, bias = _weights(task, evidence, base)
    bias = bias + base + favour - sum(weights[name] * origins[name] for name in weights)
    valid = sum((weights[name] * outputs[name] for name in weights), bias.expand(len(nodes), -1))

    target = task.calibrated(lambda: valid, settings)
    blend = {"weights": weights, "shares": shares, "bias": bias.tolist()}
    blend["alone"] = main.description.target.details
    target = replace(target, details={**target.details, "blend": blend})
    trained = task.with_target(target)
    pair = trained.comparable(task.corrected(valid, target), task.data.valid_nodes)
    scores = main.scores | {"valid": task.scores()[task.metric(settings)](*pair)}
    model = NodeModel(
        main.task,
        replace(main.description, target=target, scores=scores),
        main.networks,
        second if NETWORKS[1] in weights else None,
        members.tensors([name for name in weights if name not in NETWORKS]),
    )
    tested, data = TestScores({}, {}, None), task.data
    if len(data.test_nodes):
        test = model.outputs(data, data.test_nodes, device, shown=data.train_nodes)
        tested = trained.test_scores(test, settings)
    scores["test"] = tested.scores
    return model, tested


def _members(task: NodeTask, networks: list[Settings]) -> Members:
    """Return those that read what any of the networks may. All runs of a task share them."""
    inputs = Settings(
        known_labels=any(map(shows_labels, networks)),
        edge_columns=any(each.edge_columns for each in networks),
        edge_weights=any(each.edge_weights for each in networks),
        use_features=any(each.use_features for each in networks),
    )
    fitted = _FITTED.setdefault(task, {})
    if inputs not in fitted:
        fitted[inputs] = fit_members(task, inputs)
    return fitted[inputs]


def _weights(
    task: NodeTask, evidence: dict[str, Tensor], base: Tensor
) -> tuple[dict[str, float], dict[str, float], Tensor]:
    """Return the weights of those that are kept, their shares, and the bias.

    Each is first calibrated alone. Even weights then mean an even say, and few validation nodes
    cannot move far from that.
    """
    about = (task.expected_values(task.data.valid_nodes), base)
    scales = {
        name: fitted_weights(task.surprise, each[None], *about)[0].item()
        for name, each in evidence.items()
    }
    names = [name for name in evidence if scales[name]]
    while names:
        scaled = torch.stack([scales[name] * evidence[name] for name in names])
        found, bias = fitted_weights(task.surprise, scaled, *about, _EVENNESS, _BIAS_PENALTY)
        said = found * (scaled - scaled.mean(1, keepdim=True)).square().mean((1, 2)).sqrt()
        shares = dict(zip(names, (said / said.sum()).tolist(), strict=True))
        if all(share >= _LEAST_SHARE for share in shares.values()):
            weights = zip(names, found.tolist(), strict=True)
            return {name: scales[name] * weight for name, weight in weights}, shares, bias
        names = [name for name in names if shares[name] >= _LEAST_SHARE]
    return {}, {}, torch.zeros_like(base)
