"""DisenGCN, R-GCN and a GAT for each relation, on HGB's ACM and IMDB.

python benchmarks/typed_graphs.py [accuracy] [epochs] [--runs 5]

All three get the same features, loss, loop and early stopping, and a search over the same
four settings on the validation nodes, with seed 0.
"""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import common
import torch
from torch import Tensor, nn

from disen_dgl import load
from disen_dgl._dgl import Graph, dgl
from disen_dgl.nn.features import Projection, dropout, normalize_rows
from disen_dgl.training import loop
from disen_dgl.training.batches import FullGraph
from disen_dgl.training.classification import Classification
from disen_dgl.training.devices import CPU
from disen_dgl.training.models import build_model
from disen_dgl.training.settings import Settings

COMMON = Settings(
    channels=8, channel_width=8, feature_norm="l2", skip=True, dropout=0.5, input_dropout=0.2,
    learning_rate=0.01, epochs=150, patience=15, stop_on="loss", metric="micro_f1",
)  # fmt: skip
SEARCH = [replace(COMMON, layers=n, weight_decay=decay) for n in (2, 3) for decay in (1e-4, 1e-3)]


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

    def __init__(self, data: Any, conv: Callable[[int], nn.Module], width: int) -> None:
        super().__init__()
        self.graph, self.nodes = data.heterograph(), data.types.nodes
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
MODELS = ("DisenGCN", *CONVS)


def graphs() -> dict[str, Any]:
    return {
        name: load(Path(os.environ["DISEN_DATA"], f"hgb/{name}.zip")) for name in ("ACM", "IMDB")
    }


def prepared(name: str, data: Any, settings: Settings, seed: int) -> tuple[Any, Classification]:
    torch.manual_seed(seed)
    if name in CONVS:
        model = Peer(settings, data, functools.partial(ByRelation, data, CONVS[name]))
    else:
        model = build_model(
            settings, data.num_features, data.num_classes, len(data.types.relations)
        )
    return model, Classification(data, settings, FullGraph(data, settings, CPU))


def trained(name: str, data: Any, settings: Settings, seed: int) -> tuple[float, Callable[[], Any]]:
    """The validation score, and a call that scores the test nodes."""
    (model, task), progress = prepared(name, data, settings, seed), loop.Progress()
    parts = (functools.partial(each, first) for each, first in
             ((task.batches, seed), (task.loss, model), (task.validate, model)))  # fmt: skip
    loop.train(model, *parts, settings, seed, progress, lambda epoch: None)
    model.load_state_dict(progress.best_weights)
    return progress.history[progress.best].valid_score, lambda: task.test(model).scores


def accuracy(runs: int) -> None:
    common.print_header(
        "Graph", "Model", "Layers, weight decay", "Validation", "Micro-F1", "Macro-F1"
    )
    for graph, data in graphs().items():
        for name in MODELS:
            tried = {settings: trained(name, data, settings, 0) for settings in SEARCH}
            best = max(tried, key=lambda settings: tried[settings][0])
            found = [tried[best], *(trained(name, data, best, seed) for seed in range(1, runs))]
            scores = [test() for _, test in found]
            common.print_row(
                *(graph, name, f"{best.layers}, {best.weight_decay}"),
                common.percent([valid for valid, _ in found]),
                *(common.percent([s[key] for s in scores]) for key in ("micro_f1", "macro_f1")),
            )


def one_epoch(name: str, data: Any) -> Callable[[], object]:
    model, task = prepared(name, data, SEARCH[0], 0)
    optimizer, (batch,) = torch.optim.Adam(model.parameters()), task.batches(0, 1)

    def epoch() -> object:
        loop.step(functools.partial(task.loss, model.train()), optimizer, batch)
        with torch.no_grad():
            return task.validate(model.eval())

    return epoch


def epochs(runs: int) -> None:
    """With two layers each, validation included."""
    common.print_header("Graph", *(f"{name}, ms" for name in MODELS))
    for graph, data in graphs().items():
        seconds = common.side_by_side({name: one_epoch(name, data) for name in MODELS}, runs)
        common.print_row(graph, *(f"{1000 * each:.0f}" for each in seconds.values()))


if __name__ == "__main__":
    common.run_parts(__doc__, (accuracy, epochs), runs=5)
