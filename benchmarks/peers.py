"""Networks that only the benchmarks use, put through the package's own ``fit`` and ``tune``."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from disen_dgl import DisenConv
from disen_dgl._dgl import Graph, cached_on, dgl
from disen_dgl.nn import registry
from disen_dgl.nn.features import Projection, dropout, normalize_rows
from disen_dgl.training import runs
from disen_dgl.training.settings.groups import Settings

Builder = Callable[..., nn.Module]  # from settings, features, classes and relations


@contextlib.contextmanager
def instead(build: Builder | None) -> Iterator[None]:
    """Whatever the settings' model, ``fit`` trains this one."""
    with contextlib.ExitStack() as stack:
        for module in (runs, registry) if build else ():
            stack.enter_context(mock.patch.object(module, "build_model", build))
        yield


class Stack(nn.Module):
    """Layers with ReLU and dropout between them."""

    def __init__(self, settings: Settings, features: int, classes: int, relations: int) -> None:
        super().__init__()
        hidden = [settings.channels * settings.channel_width] * (settings.layers - 1)
        widths = itertools.pairwise([features, *hidden, classes])
        self.settings, self.layers = settings, nn.ModuleList(itertools.starmap(self.layer, widths))

    def forward(self, graph: Graph, hidden: Tensor, weight: Tensor | None) -> Tensor:
        settings = self.settings
        hidden = normalize_rows(hidden, settings.feature_norm)
        hidden = dropout(hidden, settings.input_dropout, self.training)
        for depth, layer in enumerate(self.layers):
            hidden = dropout(hidden.relu(), settings.dropout, self.training) if depth else hidden
            hidden = self.apply_layer(layer, graph, hidden)
        return hidden


class ChebNet(Stack):
    """Polynomials of degree 2. The weights come first, so that sparse features stay sparse."""

    def layer(self, inputs: int, outputs: int) -> nn.Module:
        conv = dgl.nn.ChebConv(1, 1, 3, activation=None)
        conv.linear = nn.Identity()
        return nn.ModuleList([Projection(inputs, 3 * outputs), conv])

    def apply_layer(self, layer: Any, graph: Graph, hidden: Tensor) -> Tensor:
        # Each polynomial is applied to all three projections, and keeps its own.
        products = layer[1](graph, layer[0](hidden), lambda_max=[2.0]).unflatten(1, (3, 3, -1))
        return products.diagonal(dim1=1, dim2=2).sum(-1)


class MoNet(Stack):
    """Three Gaussian kernels on the ends' degrees, as Monti et al. have for citation graphs."""

    def layer(self, inputs: int, outputs: int) -> nn.Module:
        conv = dgl.nn.GMMConv(inputs, outputs, dim=2, n_kernels=3, aggregator_type="mean")
        conv.fc = Projection(inputs, 3 * outputs, bias=False)
        return nn.ModuleList([nn.Sequential(nn.Linear(2, 2), nn.Tanh()), conv])

    def apply_layer(self, layer: Any, graph: Graph, hidden: Tensor) -> Tensor:
        looped = _looped(graph)
        places = looped.in_degrees().float().rsqrt()[torch.stack(looped.edges(), 1).long()]
        return layer[1](looped, hidden, layer[0](places))


class _Propagating(DisenConv):
    """GCN's ``S @ z`` where DisenConv routes."""

    def _route(self, graph: Graph, z: Any, edge_weight: Tensor | None) -> Tensor:
        conv = dgl.nn.GraphConv(self.out_feats, self.out_feats, weight=False, bias=False)
        return conv(_looped(graph), z.relu())


def without_routing(
    settings: Settings, *sizes: int, build: Builder = registry.build_model
) -> nn.Module:
    """DisenGCN's network with all that a recipe adds, but with GCN's propagation."""
    network = build(settings, *sizes)
    for layer in network.layers:
        layer.__class__ = _Propagating
    return network


def _looped(graph: Graph) -> Graph:
    return cached_on(graph, "peers' self-loops", lambda: dgl.add_self_loop(graph))
