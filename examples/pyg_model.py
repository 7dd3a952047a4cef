"""DisenConv on Cora, called as a PyTorch Geometric layer is. docs/pytorch.md says why it is so."""

import torch
from torch import Tensor, nn

from disen_dgl import DisenConv, load


class Net(nn.Module):
    def __init__(self, classes: int, layers: int = 8, dropout: float = 0.7) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        # Only the first layer has weights. The others route its channels further.
        self.convs = nn.ModuleList(
            DisenConv(-1, 64, num_channels=4, iterations=2, weight=depth == 0, bias=False)
            for depth in range(layers)
        )
        self.classifier = nn.Linear(64, classes)  # a layer's unit vectors are no logits

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.dropout(x)
        for conv in self.convs:
            x = conv(x, edge_index)
        return self.classifier(x)


if __name__ == "__main__":
    cora = load("cora")
    x, edge_index, y = cora.features.to_dense(), torch.stack(cora.graph.edges()), cora.labels
    torch.manual_seed(0)
    model, scores = Net(cora.num_classes), []
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003, weight_decay=0.05)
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
