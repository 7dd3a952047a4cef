import numpy as np
import pandas as pd
import pytest
import torch
from literal import assert_near

from disen_dgl import InputError, fit, load
from disen_dgl._dgl import require_dgl
from disen_dgl.fitting.planning import resolve
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.routing import memory
from disen_dgl.training.batching import layer_by_layer
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.sampled import SampledBatches
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings import memory as sizing
from disen_dgl.training.settings.groups import Settings

NETWORKS = [
    {},
    {"skip": True, "readout": "concat", "feature_norm": "l2"},
    {"projection": "every", "channel_decrease": 3, "readout": "concat", "backend": "dgl"},
    {"edge_weights": False},
    {"readout": "mean", "skip": True, "projection": "every", "channel_decrease": 3},
    {"readout": "mean", "unit_output": False, "components": 2},
    {"readout": "mean", "own_layers": 2},
    {"readout": "mean", "own_layers": 1, "skip": True, "readout_gain": 3.0},
    {"model": "diffusion", "route_every": 2, "readout": "mean", "own_layers": 1, "iterations": 2},
    {"model": "diffusion", "projection": "every", "iterations": 1, "node_dropout": 0.5},
    *({"model": model} for model in ("gcn", "gat", "sage", "sgc", "mlp")),
    {"model": "residual", "degree_scale": 1.0, "route_every": 2, "smoothing": True},
    *({"model": f"residual-{name}"} for name in ("gcn", "gat", "sage", "mlp")),
]


def star_with_a_tail(dense, weighted, directed):
    pairs = [(leaf, 0) for leaf in range(1, 30)] + [(n + 1, n) for n in range(29, 34)] + [(0, 5)]
    edges = pd.DataFrame(pairs, columns=["source", "target"])
    edges = edges.assign(weight=np.arange(len(edges)) % 7 + 1) if weighted else edges
    nodes = pd.DataFrame({"id": range(36), "label": np.arange(36) % 3})
    features = torch.randn(36, 9).numpy() if dense else None
    return load(edges, nodes=nodes, features=features, directed=directed)


def feed_of(data, nodes=None, workers=0, **settings):
    settings = Settings(layers=len(settings["fanout"]), **settings)
    nodes = data.train_nodes if nodes is None else nodes
    return SampledBatches(LocalAccess(data, settings, CPU), nodes, nodes, workers)


@pytest.mark.parametrize("network", NETWORKS, ids=str)
@pytest.mark.parametrize("kind", [(True, False, True), (False, True, False), (False, True, True)])
def test_all_neighbours_and_layer_wise_inference_equal_the_full_graph(monkeypatch, network, kind):
    monkeypatch.setattr(layer_by_layer, "_CHUNK_FLOATS", 64 * 12)
    data, nodes = star_with_a_tail(*kind), torch.tensor([33, 0, 35, 7])
    feed = feed_of(data, nodes, fanout=(-1, 50, -1), **network)
    model = (
        build_network(feed.access.settings, Sizes(data.num_features, 3))
        .eval()
        .requires_grad_(False)
    )
    for parameter in model.parameters():
        parameter.normal_(std=0.3)
    inputs = (data.graph, data.features, data.edge_weight if network != NETWORKS[3] else None)
    (batch,) = feed.batches(0, 1)
    assert_near(batch.all_outputs(model), model(*inputs)[batch.targets])
    for wanted in (torch.tensor([34, 0, 34]), torch.arange(36), torch.arange(0)):
        assert_near(feed.outputs(model, wanted), model(*inputs)[wanted])
        embedded = layer_by_layer.infer(feed.access, model.computation().of_embedding(), wanted)
        assert_near(embedded, model.embed(*inputs)[wanted])


@pytest.mark.parametrize(("corrected", "total"), [(True, 29), (False, 4)])
def test_sampled_edges_stand_for_all(corrected, total):
    data = star_with_a_tail(True, False, False)
    feed = feed_of(data, torch.tensor([0]), fanout=(4,), sample_correction=corrected)
    (batch,) = feed.batches(0, 1)
    assert (batch.graph[0].num_edges(), batch.graph[0].sources.dtype) == (4, torch.int64)
    assert (batch.edge_weight[0].sum() if corrected else batch.graph[0].num_edges()) == total


def test_correction_brings_a_sample_nearer_to_the_full_neighbourhood(stand_in):
    data, errors = load(stand_in), []
    for corrected in (True, False):
        feed = feed_of(data, fanout=(5,), sample_correction=corrected)
        torch.manual_seed(0)
        model = build_network(feed.access.settings, Sizes(100, 47)).eval().requires_grad_(False)
        batches = [next(feed.batches(0, epoch)) for epoch in range(30)]
        mean = sum(b.all_outputs(model)[b.targets.argsort()] for b in batches) / len(batches)
        errors.append((mean - feed.outputs(model, data.train_nodes)).square().mean())
    assert errors[0] < errors[1] / 1.5


def test_labor_is_fair_to_each_edge_and_reaches_fewer_nodes():
    require_dgl("LABOR")
    pairs = [(f"hub {hub}", f"leaf {leaf}") for hub in range(10) for leaf in range(40)]
    data = load(pd.DataFrame(pairs, columns=["source", "target"]))
    hubs, hops = torch.from_numpy(np.flatnonzero(data.ids.str.startswith("hub"))), {}
    for sampler in ("neighbour", "labor"):
        access = feed_of(data, hubs, fanout=(8,), sampler=sampler).access
        hops[sampler] = [access.hop(hubs, 8, seed) for seed in range(300)]
    totals = torch.zeros(data.num_edges)
    for hop in hops["labor"]:
        destinations = hubs.repeat_interleave(hop.starts.diff())
        assert access.ends(hop.edges).equal(torch.stack([hop.nodes[hop.sources], destinations]))
        totals[hop.edges] += access.block(hop, 8)[1]
    # An edge is drawn one time in five and then weighs 5, so a mean of 300 varies by 0.12.
    mean_weights = totals[totals > 0] / 300
    assert len(mean_weights) == len(pairs)
    assert mean_weights.mean() == pytest.approx(1, abs=0.06)
    assert (mean_weights - 1).abs().max() < 0.45
    leaves = {name: np.mean([len(hop.nodes) - 10 for hop in each]) for name, each in hops.items()}
    assert leaves == pytest.approx({"neighbour": 40 * (1 - 0.8**10), "labor": 8}, abs=0.5)


@pytest.mark.parametrize("model", ["disengcn", "residual", "sage", "gcn", "gat"])
def test_labor_may_leave_a_node_without_neighbours(people, library, model):
    typed = load(library[0], nodes=library[1])
    for data in (people, typed):
        result = fit(data, model=model, fanout=(1, 1), sampler="labor", batch_size=2, epochs=1)
        assert np.isfinite(result.history[0].train_loss)


def test_the_baselines_get_the_sampler_of_ogbn_products(stand_in):
    plans = [resolve(load(stand_in), None, {"model": each}) for each in ("disengcn", "sage", "gat")]
    assert [plan.candidates[0].sampler for plan in plans] == ["labor"] * 3


@pytest.mark.parametrize("sampler", ["neighbour", "labor"])
def test_batches_repeat_with_any_workers_and_epochs_differ(people, sampler):
    def drawn(workers, epoch):
        feed = feed_of(people, None, workers, fanout=(2, 2), batch_size=50, sampler=sampler)
        batches = feed.batches(3, epoch)
        return [(batch.targets.tolist(), batch.features.to_dense().tolist()) for batch in batches]

    first = drawn(0, 1)
    assert first == drawn(0, 1) == drawn(2, 1)
    assert first != drawn(2, 2)
    assert sorted(node for nodes, _ in first for node in nodes) == people.train_nodes.tolist()


@pytest.mark.parametrize(
    "way",
    [
        {"model": "disengcn"},
        {"model": "disengcn", "backend": "dgl"},
        {"model": "sage"},
        {"model": "gat"},
    ],
)
def test_trains_on_the_int32_cache(stand_in, way):
    history = fit(load(stand_in), fanout="3,3", batch_size=32, epochs=3, **way).history
    assert history[-1].train_loss < history[0].train_loss


def test_sampled_accuracy_is_near_the_full_graphs(people):
    full, sampled = (
        fit(people, model="disengcn", skip=True, epochs=40, fanout=each)
        for each in ("full", (4, 4))
    )
    assert sampled.test > max(full.test - 0.06, full.baseline + 0.25)


@pytest.mark.parametrize(
    ("recipe", "overrides", "fanout", "layers"),
    [
        ("cora", {"fanout": "15, 10,5"}, (15, 10, 5), 3),
        ("cora", {"fanout": 7}, (7,), 1),
        ("cora", {"batch_size": 9}, (15, 10, 5), 3),
        ("ogbn-products", {"layers": 4}, (15, 10, 5, 5), 4),
        ("ogbn-products", {"fanout": "full"}, (), 3),
    ],
)
def test_fanout_and_depth_follow_each_other(people, recipe, overrides, fanout, layers):
    (settings,) = resolve(people, recipe, overrides)[1]
    assert (settings.fanout, settings.layers) == (fanout, layers)


@pytest.mark.parametrize("fanout", ["", "15;10", "5,0", "1.5", (3, -2), True, None])
def test_bad_fanout(people, fanout):
    with pytest.raises(InputError, match="15,10,5"):
        fit(people, fanout=fanout)


def test_depth_against_the_fanout_is_refused(people):
    with pytest.raises(InputError, match="Leave layers out"):
        fit(people, fanout=(5, 5), layers=3)


def test_graph_that_does_not_fit_is_sampled_or_refused(disen, stand_in, monkeypatch):
    monkeypatch.setattr(sizing, "free_memory", lambda device: 12e6)
    command = ("train", stand_in, "--recipe", "default", "--epochs", 1, "--set", "channel_width=8")
    command += ("--model", "disengcn")
    monkeypatch.setattr(sizing, "_EDGE_BYTES", 400)
    assert "Sample it with --fanout" in disen(*command, "--fanout", "full").stderr
    assert "Lower --batch-size" in disen(*command, "--fanout", "-1,-1,-1").stderr
    monkeypatch.setattr(sizing, "free_memory", lambda device: 30e6)
    done = disen(*command)
    assert "too large to train on at once" in done.stderr
    assert "fan-out 15,10" in done.stdout


def test_large_buffers_are_reused_but_never_while_in_use():
    with memory.reusing_memory():
        first = memory.large_empty(memory.LARGE)
        address, view = first.data_ptr(), first[5:].numpy()
        del first
        held = memory.large_empty(memory.LARGE)
        assert held.data_ptr() != address
        del view
        assert memory.large_empty(memory.LARGE + 9).data_ptr() == address


def test_without_dgl_a_hop_still_keeps_about_fanout_edges(people, monkeypatch):
    monkeypatch.setattr("disen_dgl.training.batching.graph_access.has_dgl", lambda: False)
    access, nodes = LocalAccess(people, Settings(), torch.device("cpu")), torch.arange(300)
    hop = access.hop(nodes, 2)
    expected = access.in_degrees(nodes).clamp(max=2).sum().item()
    assert len(hop.edges) == pytest.approx(expected, rel=0.15)
    owners = nodes.repeat_interleave(hop.starts.diff())
    assert torch.equal(access.ends(hop.edges), torch.stack([hop.nodes[hop.sources], owners]))
