"""Against the real PyTorch Geometric."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from disen_dgl import DisenConv, HeteroDisenConv, InputError, load
from disen_dgl._dgl import dgl

pyg = pytest.importorskip("torch_geometric")
PATH = torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])


def attributes(**changes):
    masks = torch.tensor([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]).bool()
    return {
        "x": torch.arange(1.0, 9).view(4, 2),
        "y": torch.tensor([0, 1, 1, 0]),
        "edge_index": PATH,
        **dict(zip(("train_mask", "val_mask", "test_mask"), masks, strict=True)),
        **changes,
    }


@pytest.mark.parametrize("kind", [pyg.data.Data, SimpleNamespace])
def test_data_is_loaded_by_its_attributes(kind):
    weight = torch.tensor([2.0, 2, 3, 3, 4, 4])
    given = attributes(edge_weight=weight, edge_attr=torch.ones(6, 3), pos=torch.ones(4, 2))
    data = load(kind(**given))
    assert torch.equal(data.features.to_dense(), given["x"])
    assert torch.equal(data.labels, given["y"])
    parts = [each.tolist() for each in (data.train_nodes, data.valid_nodes, data.test_nodes)]
    assert parts == [[0, 1], [2], [3]]
    same = dgl.graph(tuple(PATH))
    same.edata["weight"] = weight
    torch.testing.assert_close(data.graph.edges(), load(same).graph.edges())
    assert torch.equal(data.edge_weight, load(same).edge_weight)
    notes = " ".join(data.notes)
    assert "node data not used: 'pos'" in notes
    assert "edge data not used" not in notes


def test_hetero_data_is_loaded_with_its_types():
    graph = pyg.data.HeteroData()
    graph["paper"].update({k: v for k, v in attributes().items() if k != "edge_index"})
    graph["author"].num_nodes = 3
    graph["author", "writes", "paper"].edge_index = torch.tensor([[0, 1, 1], [3, 0, 2]])
    data = load(graph)
    names = data.types.names_of(torch.arange(7).numpy()) + ":" + data.ids
    links = {(names[u], names[v]) for u, v in torch.stack(data.graph.edges(), 1).tolist()}
    assert {("author:0", "paper:3"), ("author:1", "paper:0"), ("author:1", "paper:2")} < links
    assert (len(data.ids), len(links)) == (7, 6)
    assert names[data.test_nodes.numpy()].tolist() == ["paper:3"]
    graph["author"].num_nodes = 1
    with pytest.raises(InputError, match="has the author 1, but there are 1"):
        load(graph)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": PATH + 1}, "has the node 4"),
        ({"edge_index": PATH - 1}, "has the node -1"),
        ({"edge_index": PATH.T}, r"shape \(2, edges\)"),
        ({"edge_index": None}, "needs an edge_index"),
        ({"y": torch.tensor([1])}, "y needs 4 rows"),
    ],
)
def test_bad_data_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        load(pyg.data.Data(**attributes(**changes)))


def test_its_subclass_of_tensor_is_taken():
    layer, x, index = DisenConv(2, 64, 8), torch.randn(4, 2), pyg.EdgeIndex(PATH)
    assert torch.equal(layer(x, index), layer(x, PATH))
    assert load(pyg.data.Data(**attributes(edge_index=index))).graph.num_edges() == 6


def test_lazy_layers_in_its_hetero_conv():
    edges = {("a", "likes", "b"): PATH, ("b", "cites", "b"): PATH, ("b", "has", "a"): PATH}
    x = {"a": torch.randn(4, 3), "b": torch.randn(4, 5)}
    layers = {relation: DisenConv((-1, -1), 8, 2) for relation in edges}
    summed = pyg.nn.HeteroConv(layers)(x, edges)["b"]
    parts = [layer(PATH, (x[one], x[other])) for (one, _, other), layer in layers.items()]
    torch.testing.assert_close(summed, parts[0] + parts[1])
    typed = HeteroDisenConv({"a": -1, "b": -1}, 8, 2)
    assert typed(x, edges)["b"].shape == (4, 8)
    assert [each.in_feats for each in typed.fc] == [3, 5]


def test_the_example_reaches_gcns_score_on_cora(capsys, monkeypatch, data_dir):
    monkeypatch.setenv("DISEN_DATA", str(data_dir))
    runpy.run_path(str(Path(__file__).parents[1] / "examples/pyg_model.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) >= 0.815  # Kipf and Welling's figure
