"""What the recipes ``best`` and ``authors`` add to the paper."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from literal import assert_near

from disen_dgl import DisenGCN, fit, load, load_model, route
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.nodes.single_label import SingleLabel
from disen_dgl.training import loop
from disen_dgl.training.batching import batches
from disen_dgl.training.batching.local_access import LocalAccess
from disen_dgl.training.batching.sampled import SampledBatches
from disen_dgl.training.devices import CPU
from disen_dgl.training.principal_components import principal_directions
from disen_dgl.training.settings.groups import Settings

ALL = {"components": 4, "averaging": 0.9, "consistency": 1.0, "consistency_ramp": 5}


@pytest.mark.parametrize("iterations", [1, 3])
def test_unscaled_output_points_where_routing_does_and_keeps_its_length(people, iterations):
    model = DisenGCN(people.num_features, 3, 2, 8, 1, iterations=iterations, unit_output=False)
    found = model.eval().embed(people.graph, people.features)
    z = torch.nn.functional.normalize(
        model.computation().routing_input(people.features).relu(), dim=2
    )
    c = route(people.graph, z, iterations - 1) if iterations > 1 else z
    sources, targets = (each.long() for each in people.graph.edges())
    shares = (z[sources] * c[targets]).sum(2, keepdim=True).softmax(1)
    assert_near(found, z.index_add(0, targets, shares * z[sources]))


def test_mean_readout_counts_missing_channels_as_zeros(people):
    shape = {"projection": "every", "channel_decrease": 1, "readout": "mean"}
    model = DisenGCN(people.num_features, 3, 2, 8, 2, **shape).eval()
    wide = model.layers[0](people.graph, people.features)
    both = wide + torch.cat([model.layers[1](people.graph, wide), torch.zeros(len(wide), 8)], 1)
    assert_near(model(people.graph, people.features), model.classifier(both / 2))


def test_own_channels_count_as_layers_of_the_mean(people):
    shape = {"readout": "mean", "own_layers": 3, "readout_gain": 2.0}
    model = DisenGCN(people.num_features, 3, 2, 8, 1, **shape).eval()
    own = torch.nn.functional.normalize(
        model.computation().routing_input(people.features).relu(), dim=2
    )
    total = 3 * own + route(people.graph, own)
    assert_near(model(people.graph, people.features), model.classifier(2 * total.flatten(1) / 4))


def test_average_is_a_plain_mean_and_then_a_moving_one():
    model, seen = torch.nn.Linear(1, 1, bias=False), []
    model.parameter_groups, progress = lambda _: [{"params": [model.weight]}], loop.Progress()

    def validate(average):
        seen.append(model.weight.item())
        return loop.Validation(len(seen), 0.0)

    objective = SimpleNamespace(
        batches=lambda seed, epoch: [torch.ones(1)],
        loss=lambda network, batch, average: network(batch).sum(),
        validate=validate,
        trains_all_weights=True,
    )
    settings = Settings(averaging=0.75, epochs=5, learning_rate=0.5)
    loop.train(model, objective, settings, progress, lambda epoch: None)
    expected = 0.75 * np.mean(seen[:4]) + 0.25 * seen[4]
    assert progress.best_weights["weight"].item() == pytest.approx(expected, abs=1e-6)


def test_consistency_grows_over_its_ramp(people):
    settings = Settings(consistency=2.0, consistency_ramp=4, dropout=0.0)
    task = SingleLabel(people).objective(LocalAccess(people, settings, CPU))
    model = build_network(settings, Sizes(people.num_features, people.num_classes))
    first, second, fourth, ninth = (
        task.loss(model, next(task.batches(0, epoch))).item() for epoch in (1, 2, 4, 9)
    )
    assert first < second
    assert fourth == ninth == pytest.approx(first + 3 * (second - first), abs=1e-5)


@pytest.mark.parametrize("way", [{"model": "disengcn", "averaging": 0.9}, {"model": "residual"}])
def test_validations_outputs_serve_as_the_next_targets(people, monkeypatch, way):
    def losses():
        return [each.train_loss for each in fit(people, consistency=1.0, epochs=4, **way).history]

    reusing = losses()
    monkeypatch.setattr(batches.FullGraph, "teacher_outputs", batches.BatchSource.teacher_outputs)
    assert losses() == reusing


def test_sampled_consistency_sees_nodes_without_labels(people):
    settings = Settings(consistency=1.0, fanout=(2, 2), batch_size=20)
    feed = SampledBatches(LocalAccess(people, settings, CPU), torch.arange(3), torch.arange(3))
    (batch,) = feed.batches(0, 1)
    assert (batch.rows, sorted(batch.targets.tolist())) == (slice(3), [0, 1, 2])
    assert 20 <= batch.graph[-1].num_dst_nodes() <= 23


def ring(features):
    edges = pd.DataFrame({"source": range(12), "target": np.roll(range(12), 1)})
    return load(edges, features=features)


def test_directions_are_those_of_two_hop_means():
    data = ring(np.random.default_rng(0).normal(size=(12, 5)))
    step = torch.eye(12).index_put_(
        tuple(each.long() for each in data.graph.edges()), torch.ones(1)
    )
    rows = torch.nn.functional.normalize(step @ step @ data.features)
    _, lengths, vectors = torch.linalg.svd(rows - rows.mean(0))
    expected = (vectors.T * lengths / lengths[0])[:, :3]
    found = principal_directions(LocalAccess(data, Settings(), CPU), 3, torch.clone)
    assert torch.allclose(found @ found.T, expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize("features", [np.ones((12, 3)), np.arange(12.0)[:, None]])
def test_features_without_components_get_none(features):
    found = principal_directions(LocalAccess(ring(features), Settings(), CPU), 8, torch.clone)
    assert found.isfinite().all()
    assert not found[:, 2:].any()


@pytest.mark.parametrize("fanout", ["full", (3, 3)])
def test_resumed_and_saved_models_are_the_same(people, tmp_path, fanout):
    way = {
        **ALL,
        "model": "disengcn",
        "readout": "mean",
        "skip": False,
        "epochs": 6,
        "fanout": fanout,
    }
    whole = fit(people, **way)

    def stop(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(people, checkpoint=tmp_path / "kept", on_epoch=stop, **way)
    resumed = fit(people, checkpoint=tmp_path / "kept", resume=True, **way)
    assert [e.valid_loss for e in resumed.history] == [e.valid_loss for e in whole.history]
    resumed.model.save(tmp_path / "model")
    assert load_model(tmp_path / "model").predict(people).equals(whole.model.predict(people))
    assert {"principal components", "weight averaging", "layer averaging"} < {*whole.additions}
