"""DisenGCN as a plain torch module in your own loop, on the sample graph."""

from pathlib import Path

import torch

from disen_dgl import DisenGCN, load

folder = Path(__file__).parent.parent / "data"
data = load(folder / "edges.csv", nodes=folder / "people.csv", label="team")

torch.manual_seed(0)
model = DisenGCN(data.num_features, data.num_classes, num_channels=4, channel_feats=16)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(100):
    optimizer.zero_grad()
    logits = model(data.graph, data.features)[data.train_nodes]
    torch.nn.functional.cross_entropy(logits, data.labels[data.train_nodes]).backward()
    optimizer.step()

right = model.eval()(data.graph, data.features).argmax(1) == data.labels
print(f"test accuracy {right[data.test_nodes].float().mean():.3f}")
