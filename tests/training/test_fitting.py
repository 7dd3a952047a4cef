import statistics
from dataclasses import replace

import pytest
import torch
from networks import OWN_NETWORKS

from disen_dgl import InputError, fit, load


@pytest.fixture(scope="module")
def karate():
    return load("karate")


def logits(result, data):
    return result.model(data.graph, data.features, data.edge_weight)


@pytest.mark.parametrize("model", OWN_NETWORKS)
def test_every_model_learns_the_club(karate, model):
    result = fit(karate, model=model, epochs=60)
    right = logits(result, karate).argmax(1) == karate.labels
    assert right.sum() >= 31
    assert result.test == pytest.approx(right[karate.test_nodes].float().mean().item())


def test_stops_after_its_patience_and_restores_the_best_weights(karate):
    result = fit(karate, model="disengcn", patience=3, learning_rate=0.3, stop_on="loss")
    losses = [epoch.valid_loss for epoch in result.history]
    assert losses.index(min(losses)) + 1 == result.runs[0].best_epoch == len(losses) - 3
    nodes = karate.valid_nodes
    restored = torch.nn.functional.cross_entropy(
        logits(result, karate)[nodes], karate.labels[nodes]
    )
    assert restored.item() == pytest.approx(min(losses))


def test_test_labels_steer_nothing(karate):
    flipped = karate.labels.clone()
    flipped[karate.test_nodes] ^= 1
    honest, other = (
        fit(data, runs=2, epochs=30) for data in (karate, replace(karate, labels=flipped))
    )
    assert torch.equal(logits(honest, karate), logits(other, karate))
    assert other.test == pytest.approx(1 - honest.test)


def test_test_labels_steer_nothing_in_the_best_recipe_of_cora(data_dir):
    cora = load("cora", data_dir=data_dir)
    moved = cora.labels.clone()
    moved[cora.test_nodes] = (moved[cora.test_nodes] + 1) % 7
    honest, other = (
        fit(data, recipe="best", epochs=6) for data in (cora, replace(cora, labels=moved))
    )
    assert torch.equal(logits(honest, cora), logits(other, cora))
    assert other.test != honest.test


def test_runs_take_successive_seeds_and_leave_the_random_state(karate):
    state = torch.get_rng_state()
    result = fit(karate, 5, runs=4, model="disengcn", epochs=1, learning_rate=1e-4)
    assert torch.equal(torch.get_rng_state(), state)
    alone = [
        fit(karate, seed, model="disengcn", epochs=1, learning_rate=1e-4).test
        for seed in range(5, 9)
    ]
    assert [run.test for run in result.runs] == alone
    assert result.test == pytest.approx(statistics.mean(alone))
    assert result.test_std == statistics.stdev(alone) > 0


def test_backends_train_alike(karate):
    fused, stock = (
        fit(karate, model="disengcn", epochs=5, backend=backend) for backend in ("auto", "dgl")
    )
    assert (fused.backend, stock.backend) == ("numba", "dgl")
    torch.testing.assert_close(logits(fused, karate), logits(stock, karate), atol=1e-3, rtol=0)


def test_several_labels_a_node(karate):
    labels = torch.stack([karate.labels == 0, karate.labels == 1, karate.labels == 1], dim=1)
    result = fit(replace(karate, labels=labels, class_names=("a", "b", "c")), epochs=60)
    assert result.metric == "micro_f1"
    assert min(result.scores.values()) > 0.8


def test_loss_that_turns_nan_is_named(karate):
    features = karate.features.to_dense()
    features[0, 0] = torch.nan
    with pytest.raises(InputError, match="loss became NaN in epoch 1"):
        fit(replace(karate, features=features))


def test_baseline_takes_its_own_recipe_on_cora(data_dir):
    """test_examples.py trains both it and DisenGCN to the end."""
    assert fit(load("cora", data_dir=data_dir), model="gcn", epochs=1).recipe == "gcn"
