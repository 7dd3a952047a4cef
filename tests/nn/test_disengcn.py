import inspect

import pytest
import torch
from literal import assert_near, random_graph

from disen_dgl import DisenGCN, InputError, load, route
from disen_dgl._dgl import dgl
from disen_dgl.nn.network import Sizes
from disen_dgl.nn.registry import build_network
from disen_dgl.training.settings.recipes import BUNDLED, merged, read_recipe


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


def test_components_are_added_to_the_first_projection():
    directions, graph, x = torch.randn(6, 2), random_graph(), torch.randn(20, 6)
    model = DisenGCN(6, 3, num_layers=1, components=directions).eval()
    first = model.layers[0].fc
    torch.nn.init.normal_(first.loadings)
    routed = layer_by_hand(graph, x @ (first.weight + directions @ first.loadings), 8)
    assert_near(model(graph, x), routed @ model.classifier.weight)


@pytest.mark.parametrize("recipe", [name for name in BUNDLED if "model" not in read_recipe(name)])
def test_constructor_builds_each_bundled_recipes_network(recipe):
    values, graph, x = read_recipe(recipe), random_graph(), torch.randn(20, 6)
    settings = merged(values, {"backend": "dgl"})
    trained = build_network(settings, Sizes(6, 3)).eval()
    keywords = values.keys() & inspect.signature(DisenGCN).parameters
    size = (settings.channels, settings.channel_width, settings.layers)
    own = DisenGCN(6, 3, *size, backend="dgl", **{name: values[name] for name in keywords}).eval()
    own.load_state_dict(trained.state_dict())
    assert torch.equal(own(graph, x), trained(graph, x))


def test_hooks_see_every_layer():
    model, seen = DisenGCN(6, 3, skip=True), []
    for part in (*model.layers, model.classifier):
        part.register_forward_hook(lambda _, __, output: seen.append(output.shape[1]))
    model(random_graph(), torch.randn(20, 6))
    assert seen == [64, 64, 3]
