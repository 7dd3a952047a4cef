"""examples/pyg_model.py on Cora, beside PyG's GCNConv, and with each of its choices undone."""

import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import common
import torch
from torch import Tensor, nn
from torch_geometric.nn import APPNP, GCNConv, Sequential

from disen_dgl import DisenConv, load
from disen_dgl.data.container import GraphData
from disen_dgl.nn.dropout import dropout
from disen_dgl.nn.features import normalize_rows

Net = runpy.run_path(str(Path(__file__).parents[1] / "examples/pyg_model.py"))["Net"]
ON_EDGES = "x, edge_index -> x"


class SparseDropout(nn.Dropout):
    """Draws for the stored values alone, which is the same and many times quicker."""

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)


def two_layers(conv: Callable[[int, int], nn.Module], data: GraphData) -> nn.Module:
    """Kipf and Welling's model."""
    first, last = conv(data.num_features, 16), conv(16, data.num_classes)
    inputs = [(partial(normalize_rows, norm="l1"), "x -> x"), SparseDropout(0.5)]
    layers = [*inputs, (first, ON_EDGES), nn.ReLU(), nn.Dropout(0.5), (last, ON_EDGES)]
    return Sequential("x, edge_index", layers)


def swapped(inputs: int, outputs: int) -> DisenConv:
    return DisenConv(inputs, outputs, num_channels=4 if outputs == 16 else 1)


def example(data: GraphData, rate: float = 0.8, **parts: Callable[[], nn.Module]) -> nn.Module:
    model = Net(data.num_classes)
    model.dropout = SparseDropout(rate)
    for name, build in parts.items():
        setattr(model, name, build())
    return model


def gcn_layer() -> nn.Module:
    return Sequential("x, edge_index", [(GCNConv(-1, 64, cached=True), ON_EDGES), nn.ReLU()])


# Adam's learning rate and weight decay, and the epochs.
KIPFS, EXAMPLES = (0.01, 5e-4, 200), (0.005, 0.02, 100)
MODELS = {
    "Two `GCNConv`": (partial(two_layers, partial(GCNConv, cached=True)), KIPFS),
    "The same with `DisenConv`": (partial(two_layers, swapped), KIPFS),
    "The example": (example, EXAMPLES),
    "without `APPNP`": (partial(example, spread=partial(APPNP, 0, 0)), EXAMPLES),
    "without dropout on the input": (partial(example, rate=0), EXAMPLES),
    "with `GCNConv` for `DisenConv`": (partial(example, conv=gcn_layer), EXAMPLES),
}


def scores(
    model: nn.Module, data: GraphData, rate: float, decay: float, epochs: int
) -> list[float]:
    """Return the validation and test accuracy of the epoch that validates best."""
    x, edge_index, y = data.features, torch.from_numpy(data.adjacency.ends()), data.labels
    optimizer, found = torch.optim.Adam(model.parameters(), rate, weight_decay=decay), []
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = model.train()(x, edge_index)
        nn.functional.cross_entropy(logits[data.train_nodes], y[data.train_nodes]).backward()
        optimizer.step()
        with torch.no_grad():
            right = (model.eval()(x, edge_index).argmax(1) == y).float()
        found.append([right[each].mean().item() for each in (data.valid_nodes, data.test_nodes)])
    return max(found, key=lambda pair: pair[0])


def accuracy(runs: int, graph: str) -> None:
    data = load(graph)
    common.print_header("Model", "Validation", "Test")
    for name, (build, training) in MODELS.items():
        found = []
        for seed in range(runs):
            torch.manual_seed(seed)
            found.append(scores(build(data), data, *training))
        common.print_row(name, *map(common.percent, zip(*found, strict=True)))


if __name__ == "__main__":
    common.run_parts(__doc__, [accuracy], runs=5, graph="cora")
