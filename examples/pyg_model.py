"""DisenConv in a PyTorch Geometric model, on Cora. It needs `pip install torch_geometric`."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import APPNP

from disen_dgl import DisenConv, load


class Net(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.8)
        self.conv = DisenConv(-1, 64, num_channels=4, iterations=2, bias=False, unit_output=False)
        self.classifier = nn.Sequential(nn.Dropout(0.5), nn.Linear(64, classes))
        self.spread = APPNP(K=10, alpha=0.1, cached=True)  # depth without more weights

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        channels = self.conv(self.dropout(x), edge_index)
        return self.spread(self.classifier(channels), edge_index)


if __name__ == "__main__":
    cora = load("cora")
    x, edge_index, y = cora.features.to_dense(), torch.stack(cora.graph.edges()), cora.labels
    torch.manual_seed(0)
    model, scores = Net(cora.num_classes), []
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=0.02)
    for _ in range(100):
        optimizer.zero_grad()
        logits = model.train()(x, edge_index)
        nn.functional.cross_entropy(logits[cora.train_nodes], y[cora.train_nodes]).backward()
        optimizer.step()
        with torch.no_grad():
            right = (model.eval()(x, edge_index).argmax(1) == y).float()
        scores.append((right[cora.valid_nodes].mean(), right[cora.test_nodes].mean()))
    valid, test = max(scores, key=lambda pair: pair[0])
    print(f"validation accuracy {valid:.3f}, test accuracy {test:.3f}")
