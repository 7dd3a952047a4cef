"""DisenGCN, R-GCN and a GAT for each relation, on HGB's ACM and IMDB.

python benchmarks/typed_graphs.py [accuracy] [epochs] [--runs 5]

All three get the same features, loss, loop and early stopping, and a search over the same
four settings on the validation nodes, with seed 0.
"""

import functools
import itertools
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import common
import numpy as np
import peers
import torch
from torch import Tensor, nn

from disen_dgl import fit, load
from disen_dgl._dgl import Graph, dgl
from disen_dgl.nn.features import Projection, dropout, normalize_rows
from disen_dgl.training.settings.groups import Settings

COMMON = Settings(
    channels=8, channel_width=8, feature_norm="l2", skip=True, dropout=0.5, input_dropout=0.2,
    averaging=0.8, epochs=150, patience=10, stop_on="loss", metric="micro_f1",
)  # fmt: skip
SEARCH = [
    replace(COMMON, layers=layers, learning_rate=rate, weight_decay=rate / 10)
    for layers, rate in itertools.product((2, 3), (0.01, 0.03))
]


class Peer(nn.Module):
    """A projection for each type, as DisenGCN has, then DGL's layers, then a classifier."""

    def __init__(self, settings: Settings, data: Any, layer: Callable[[int], nn.Module]) -> None:
        super().__init__()
        width, self.settings = settings.channels * settings.channel_width, settings
        self.project = Projection(data.num_features, width)
        self.layers = nn.ModuleList(layer(width) for _ in range(settings.layers))
        self.classify = Projection(2 * width, data.num_classes)

    def forward(self, graph: Graph, feat: Tensor, weight: Tensor) -> Tensor:
        settings, training = self.settings, self.training
        feat = dropout(
            normalize_rows(feat, settings.feature_norm), settings.input_dropout, training
        )
        own = hidden = self.project(feat).relu()
        for layer in self.layers:
            hidden = dropout(layer(graph, hidden, weight).relu(), settings.dropout, training)
        return self.classify(torch.cat([dropout(own, settings.dropout, training), hidden], 1))


class ByRelation(nn.Module):
    """One of DGL's layers for each relation, added up, and a weight for the node itself.

    With ``GraphConv`` this is R-GCN as in DGL's example for heterographs. On a CPU it is far
    faster than ``RelGraphConv``, which makes a message for each edge.
    """

    def __init__(self, data: Any, graph: Graph, conv: Any, width: int) -> None:
        super().__init__()
        self.graph, self.nodes = graph, data.types.nodes
        self.conv = dgl.nn.HeteroGraphConv(
            {each: conv(width) for each in self.graph.canonical_etypes}
        )
        self.own = nn.Linear(width, width)

    def forward(self, graph: Graph, hidden: Tensor, weight: Tensor) -> Tensor:
        parts = hidden.split([len(each) for each in self.nodes.values()])
        found = self.conv(self.graph, dict(zip(self.nodes, parts, strict=True)))
        return torch.cat([found[name].flatten(1) for name in self.nodes]) + self.own(hidden)


CONVS = {
    "R-GCN": lambda width: dgl.nn.GraphConv(width, width, "right", allow_zero_in_degree=True),
    "GAT": lambda width: dgl.nn.GATConv(width, width // 8, 8, allow_zero_in_degree=True),
}
F1 = ("micro_f1", "macro_f1")
MODELS = ("DisenGCN", *CONVS)


def graphs() -> dict[str, Any]:
    return {
        name: load(Path(os.environ["DISEN_DATA"], f"hgb/{name}.zip")) for name in ("ACM", "IMDB")
    }


def network(name: str, data: Any) -> peers.Builder | None:
    if name not in CONVS:
        return None
    layer = functools.partial(ByRelation, data, data.heterograph(), CONVS[name])
    return lambda settings, *sizes: Peer(settings, data, layer)


def trained(name: str, data: Any, settings: Settings, seed: int = 0, runs: int = 1) -> Any:
    with peers.instead(network(name, data)):
        return fit(data, seed, runs=runs, **asdict(settings))


def accuracy(runs: int) -> None:
    common.print_header(
        "Graph", "Model", "Layers, learning rate", "Validation", "Micro-F1", "Macro-F1"
    )
    for graph, data in graphs().items():
        for name in MODELS:
            tried = {settings: trained(name, data, settings) for settings in SEARCH}
            best = max(tried, key=lambda settings: tried[settings].valid)
            found = [*tried[best].runs, *trained(name, data, best, 1, runs - 1).runs]
            common.print_row(
                *(graph, name, f"{best.layers}, {best.learning_rate}"),
                common.percent([run.valid for run in found]),
                *(common.percent([run.scores[key] for run in found]) for key in F1),
            )


def epochs(runs: int) -> None:
    """With two layers each, validation included. Each fit's first epoch is a warm-up."""
    common.print_header("Graph", *(f"{name}, ms" for name in MODELS))
    for graph, data in graphs().items():
        seconds: dict[str, list[float]] = {name: [] for name in MODELS}
        for _, name in itertools.product(range(runs), MODELS):
            history = trained(name, data, replace(SEARCH[0], epochs=3)).history
            seconds[name] += [epoch.seconds for epoch in history[1:]]
        common.print_row(graph, *(f"{1000 * np.median(each):.0f}" for each in seconds.values()))


if __name__ == "__main__":
    common.run_parts(__doc__, (accuracy, epochs), runs=5)
