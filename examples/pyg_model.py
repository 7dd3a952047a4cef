"""DisenConv in a PyTorch Geometric model, trained on sampled batches of the sample graph.

It needs `pip install torch_geometric`.
"""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric import typing
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import Linear, Sequential
from torch_geometric.utils import k_hop_subgraph

from disen_dgl import DisenConv, load

folder = Path(__file__).parent.parent / "data"
people = load(folder / "edges.csv", nodes=folder / "people.csv", label="team")
data = Data(people.features.to_dense(), torch.stack(people.graph.edges()), y=people.labels)


def batches(seeds: Tensor, size: int = 64) -> Iterator[Data]:
    """Give subgraphs whose first ``batch_size`` nodes are the seeds."""
    if typing.WITH_PYG_LIB or typing.WITH_TORCH_SPARSE:
        yield from NeighborLoader(data, [10, 10], seeds, batch_size=size, shuffle=True)
        return
    # NeighborLoader needs one of those libraries. This gives batches of the same form.
    for some in seeds[torch.randperm(len(seeds))].split(size):
        reached = k_hop_subgraph(some, 2, data.edge_index, num_nodes=data.num_nodes)[0]
        batch = data.subgraph(torch.cat([some, reached[~torch.isin(reached, some)]]))
        batch.batch_size = len(some)
        yield batch


torch.manual_seed(0)
model = Sequential(
    "x, edge_index",
    [
        (DisenConv(data.num_features, 64, num_channels=8), "x, edge_index -> x"),  # was GCNConv
        torch.nn.Dropout(0.3),
        (DisenConv(64, 64, num_channels=8), "x, edge_index -> x"),
        Linear(64, people.num_classes),
    ],
)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(20):
    for batch in batches(people.train_nodes):
        optimizer.zero_grad()
        logits = model(batch.x, batch.edge_index)[: batch.batch_size]
        torch.nn.functional.cross_entropy(logits, batch.y[: batch.batch_size]).backward()
        optimizer.step()

right = model.eval()(data.x, data.edge_index).argmax(1) == data.y
print(f"test accuracy {right[people.test_nodes].float().mean():.3f}")
