import math

import pytest
import torch
from literal import assert_near, random_graph

from disen_dgl import DisenGCN, InputError, load, route
from disen_dgl._dgl import dgl
from disen_dgl.nn.losses import class_weights, classification_loss, consistency_loss


def layer_by_hand(graph, x, channels):
    z = torch.nn.functional.normalize(x.relu().view(len(x), channels, -1), dim=-1)
    return route(graph, z, backend="dgl").flatten(1)


def test_papers_network_has_weights_in_each_layer_and_fewer_channels():
    model = DisenGCN(6, 3, 5, 8, 3, projection="every", channel_decrease=3).eval()
    graph, x = random_graph(), torch.randn(20, 6)
    hidden = x
    for layer, channels in zip(model.layers, (5, 2, 1), strict=True):
        hidden = layer_by_hand(graph, hidden @ layer.fc.weight, channels)
    assert_near(model(graph, x), hidden @ model.classifier.weight)


def test_authors_network_projects_once_and_may_concatenate():
    model = DisenGCN(6, 3, 8, 8, 2, readout="concat").eval()
    graph, x = random_graph(), torch.randn(20, 6)
    first = layer_by_hand(graph, x @ model.layers[0].fc.weight, 8)
    both = torch.cat([first, layer_by_hand(graph, first, 8)], 1)
    assert_near(model(graph, x), both @ model.classifier.weight)
    assert sum(each.numel() for each in model.parameters()) == 7 * 64 + 129 * 3


def test_skip_classifies_from_the_projection_too():
    model = DisenGCN(6, 3, 8, 8, 1, skip=True).eval()
    graph, x = random_graph(), torch.randn(20, 6)
    own = x @ model.layers[0].fc.weight
    routed = layer_by_hand(graph, own, 8)
    assert_near(model(graph, x), torch.cat([own.relu(), routed], 1) @ model.classifier.weight)
    assert_near(model.embed(graph, x), routed.view(20, 8, 8))


@pytest.mark.parametrize("readout", ["last", "concat"])
def test_blocks_of_all_neighbours_equal_the_full_graph(readout):
    graph, x, seeds = random_graph(), torch.randn(20, 6), torch.tensor([4, 0, 9])
    model = DisenGCN(6, 3, readout=readout, skip=readout == "concat").eval()
    inputs, _, blocks = dgl.dataloading.MultiLayerFullNeighborSampler(2).sample(graph, seeds)
    assert_near(model(blocks, x[inputs]), model(graph, x)[seeds], 1e-5)
    with pytest.raises(InputError, match="2 layers, but 1 blocks"):
        model(blocks[:1], x[inputs])


def test_users_own_loop_and_state_dict():
    data = load("karate")
    model = DisenGCN(34, 2)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(30):
        optimizer.zero_grad()
        logits = model(data.graph, data.features)
        torch.nn.functional.cross_entropy(logits[[0, 33]], data.labels[[0, 33]]).backward()
        optimizer.step()
    logits = model.eval()(data.graph, data.features)
    assert (logits.argmax(1) == data.labels).sum() >= 30

    restored = DisenGCN(34, 2).eval()
    restored.load_state_dict(model.state_dict())
    assert torch.equal(restored(data.graph, data.features), logits)


def test_losses():
    logits = torch.tensor([[0.75, 0.25], [0.5, 0.5]])
    single = classification_loss(logits.log(), torch.tensor([1, 0]))
    assert_near(single, -torch.tensor([0.25, 0.5]).log().mean())
    several = classification_loss(logits.logit(), torch.tensor([[True, True], [False, True]]))
    assert_near(several, -torch.tensor([0.75 * 0.25, 0.5 * 0.5]).log().mean())


def test_consistency_loss_aims_at_the_sharpened_prediction():
    noisy, calm = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.75, 0.25]]).log()
    assert consistency_loss(noisy, calm, False).item() == pytest.approx(2 * (0.9 - 0.5) ** 2)


def test_consistency_as_cross_entropy():
    noisy, calm = torch.tensor([[0.6, 0.4]]), torch.tensor([[0.75, 0.25]])
    of_one_label = -(0.9 * math.log(0.6) + 0.1 * math.log(0.4))
    found = consistency_loss(noisy.log(), calm.log(), False, "entropy")
    assert found.item() == pytest.approx(of_one_label)
    found = consistency_loss(noisy.logit(), calm.logit(), True, "entropy")
    assert found.item() == pytest.approx(2 * of_one_label)


def test_class_weights():
    assert class_weights(torch.tensor([0] * 9 + [1]), 3, 0.5).tolist() == [1, 3, 3]
    assert class_weights(torch.tensor([[1, 1]] + [[1, 0]] * 4).bool(), 2, 1).tolist() == [1, 4]
