"""Each baseline against its formula on a dense adjacency matrix."""

import pytest
import torch
from literal import assert_near

from disen_dgl import load
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.nn.settings import NetworkSettings


@pytest.fixture
def problem():
    graph = load("karate").graph
    sources, targets = graph.edges()
    weight = 1.0 + (sources + targets) % 3
    adjacency = torch.zeros(34, 34).index_put((targets, sources), weight)
    return graph, torch.randn(34, 12), weight, adjacency


def build(kind, layers=2):
    size = {"channels": 2, "channel_width": 4, "layers": layers}
    return build_network(
        NetworkSettings(model=kind, input_dropout=0.5, **size), Sizes(12, 3)
    ).eval()


@pytest.mark.parametrize("weighted", [False, True])
def test_gcn_sgc_and_mlp(problem, weighted):
    graph, x, weight, adjacency = problem
    weight, adjacency = (weight, adjacency) if weighted else (None, adjacency.sign())
    looped = adjacency + torch.eye(34)
    s = looped / (looped.sum(0) * looped.sum(1, keepdim=True)).sqrt()
    formulas = {
        "gcn": lambda w1, w2: s @ (s @ x @ w1).relu() @ w2,
        "sgc": lambda w: s @ s @ x @ w,
        "mlp": lambda w1, w2: (x @ w1).relu() @ w2,
    }
    for kind, formula in formulas.items():
        model = build(kind)
        expected = formula(*(layer.fc.weight for layer in model.layers))
        assert_near(model(graph, x.to_sparse(), weight), expected)


def test_sage(problem):
    graph, x, _, adjacency = problem
    model, links = build("sage", 1), (adjacency > 0).float()
    conv = model.layers[0].conv
    means = links @ x / links.sum(1, keepdim=True)
    assert_near(model(graph, x.to_sparse()), x @ conv.fc_self.weight + means @ conv.fc_neigh.weight)


def test_gat(problem):
    graph, x, _, adjacency = problem
    model = build("gat", 1)
    conv = model.layers[0].conv
    h = x @ conv.fc.weight
    scores = h @ conv.attn_l.view(-1) + h @ conv.attn_r.view(-1, 1)
    scores = torch.nn.functional.leaky_relu(scores, 0.2)
    attention = scores.masked_fill(adjacency + torch.eye(34) == 0, -torch.inf).softmax(1)
    assert_near(model(graph, x.to_sparse()), attention @ h)
