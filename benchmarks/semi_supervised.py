"""The four baselines of the paper's Table 2 that came before graph convolutions, written small.

They follow their papers' objectives. The two that are networks train with Adam on the whole graph.
"""

from collections.abc import Callable
from typing import Any

import experiments
import numpy as np
import torch
from scipy import linalg, sparse
from shallow import scored
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from disen_dgl import spectral
from disen_dgl._dgl import dgl
from disen_dgl.data.tensors import array_of

STEPS, PAIRS, WIDTH = 200, 4096, 50
ROUNDS = 10  # of iterative classification
WALK, WINDOW, CONTEXT_STEPS = 10, 3, 500


def unit_rows(data: Any) -> sparse.csr_array:
    return sparse.csr_array(normalize(array_of(data, "features")))


class ManiReg:
    """Belkin et al. (2006): least squares on the features, with outputs smooth on the graph."""

    choices = experiments.grid({}, ridge=(0.1, 1.0), smoothness=(0.01, 0.1, 1.0))

    def __call__(self, data: Any, seed: int, ridge: float, smoothness: float) -> experiments.Scores:
        x, train = unit_rows(data), data.train_nodes.numpy()
        targets = np.eye(data.num_classes)[data.labels[train]] - 1 / data.num_classes
        system = x[train].T @ x[train] + smoothness * (
            x.T @ spectral.normalized_laplacian(data) @ x
        )
        system = system.toarray() + ridge * np.eye(x.shape[1])
        weights = linalg.solve(system, x[train].T @ targets, assume_a="pos")
        return scored(data, torch.from_numpy(x @ weights))


class ICA:
    """Lu and Getoor (2003): classify by the features and the neighbours' latest classes."""

    choices = experiments.grid({}, c=(1, 10, 100), neighbours=(0.1, 0.3, 1.0))

    def __call__(self, data: Any, seed: int, c: float, neighbours: float) -> experiments.Scores:
        x, train, links = unit_rows(data), data.train_nodes.numpy(), data.adjacency.matrix("f")
        known, rows = data.labels[train].numpy(), x
        for _ in range(ROUNDS + 1):
            classifier = LogisticRegression(C=c, max_iter=300).fit(rows[train], known)
            beliefs = classifier.predict_proba(rows)
            classes = beliefs.argmax(axis=1)
            classes[train] = known
            shares = normalize(links @ np.eye(data.num_classes)[classes], "l1")
            rows = sparse.hstack([x, sparse.csr_array(neighbours * shares)], "csr")
        return scored(data, torch.from_numpy(beliefs))


class Projection(nn.Module):
    """A linear layer on all nodes' features, which are sparse."""

    def __init__(self, data: Any, width: int) -> None:
        super().__init__()
        x = unit_rows(data)
        self.entries = [*map(torch.from_numpy, (x.indices, x.indptr[:-1], x.data))]
        self.sums = nn.EmbeddingBag(x.shape[1], width, mode="sum")
        nn.init.normal_(self.sums.weight, std=0.1)

    def forward(self) -> Tensor:
        return self.sums(*self.entries)


def best_scores(
    data: Any, parts: list[nn.Module], step: Callable[[], tuple[Tensor, Tensor]]
) -> experiments.Scores:
    """``step`` gives all logits and a loss without labels. Score the step that validates best."""
    optimizer = torch.optim.Adam(nn.ModuleList(parts).parameters(), 0.01, weight_decay=1e-4)
    train, valid, best = data.train_nodes, data.valid_nodes, (-1, torch.empty(0))
    for _ in range(STEPS):
        logits, loss = step()
        right = int((logits[valid].argmax(1) == data.labels[valid]).sum())
        best = max(best, (right, logits.detach()), key=lambda each: each[0])
        optimizer.zero_grad()
        (loss + nn.functional.cross_entropy(logits[train], data.labels[train])).backward()
        optimizer.step()
    return scored(data, best[1])


class SemiEmb:
    """Weston et al. (2012): linked nodes' hidden rows attract, and others' keep a margin."""

    choices = experiments.grid({}, weight=(0.3, 3.0))

    def __call__(self, data: Any, seed: int, weight: float) -> experiments.Scores:
        torch.manual_seed(seed)
        hidden, classifier = Projection(data, WIDTH), nn.Linear(WIDTH, data.num_classes)
        ends = torch.stack(data.graph.edges())

        def step() -> tuple[Tensor, Tensor]:
            rows = hidden().relu()
            own, linked = rows[ends[:, torch.randint(ends.shape[1], (PAIRS,))]]
            other = rows[torch.randint(len(rows), (PAIRS,))]
            apart = (1 - nn.functional.pairwise_distance(own, other)).relu().square()
            return classifier(rows), weight * ((own - linked).square().sum(1) + apart).mean()

        return best_scores(data, [hidden, classifier], step)


class Planetoid:
    """Yang et al. (2016): classify from the features, and from an embedding that predicts which
    nodes are near in random walks or share a training label. The inductive embedding is a function
    of the features, and the transductive one is free."""

    choices = experiments.grid({}, inductive=(False, True))

    def __call__(self, data: Any, seed: int, inductive: bool) -> experiments.Scores:
        torch.manual_seed(seed)
        dgl.seed(seed)
        nodes = len(data.ids)
        free, contexts = (nn.Embedding(nodes, WIDTH) for _ in range(2))
        for table in (free, contexts):
            nn.init.normal_(table.weight, std=0.1)
        projected, own = Projection(data, WIDTH), Projection(data, WIDTH)
        classifier = nn.Linear(2 * WIDTH, data.num_classes)

        def embedded() -> tuple[Tensor, Tensor]:
            rows, (first, second) = projected() if inductive else free.weight, context_pairs(data)
            near, far = (
                (rows[first] * contexts(each)).sum(1)
                for each in (second, torch.randint_like(second, nodes))
            )
            return rows, nn.functional.softplus(torch.cat([-near, far])).mean()

        def step() -> tuple[Tensor, Tensor]:
            rows, loss = embedded()
            return classifier(torch.cat([own().relu(), rows], 1)), loss

        parts = [projected if inductive else free, contexts]
        optimizer = torch.optim.Adam(nn.ModuleList(parts).parameters(), 0.01)
        for _ in range(CONTEXT_STEPS):
            optimizer.zero_grad()
            embedded()[1].backward()
            optimizer.step()
        return best_scores(data, [*parts, own, classifier], step)


def context_pairs(data: Any) -> Tensor:
    """Return pairs that are near in random walks, and some training nodes of one class."""
    starts = torch.randint(len(data.ids), (PAIRS // (WALK * WINDOW),))
    walks = dgl.sampling.random_walk(data.graph, starts, length=WALK)[0]
    near = [
        torch.stack([walks[:, :-gap], walks[:, gap:]]).flatten(1) for gap in range(1, WINDOW + 1)
    ]
    train = data.train_nodes[torch.randint(len(data.train_nodes), (2, PAIRS // 4))]
    pairs = torch.cat([*near, train[:, torch.eq(*data.labels[train])]], 1)
    return pairs[:, (pairs >= 0).all(0)]
