"""The DisenConv layer."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from disen_dgl._dgl import ETYPE, NID, Graph, cached_on, is_dgl_graph
from disen_dgl.errors import InputError, check_counts
from disen_dgl.nn.features import first_rows
from disen_dgl.nn.projection import LAZY, Projection, input_projection
from disen_dgl.nn.relations import RelationWeights
from disen_dgl.routing import frontend, torch_ops
from disen_dgl.routing.checks import checked_edge_rows, checked_graph, graph_first, of_relation
from disen_dgl.routing.compiling import eager_on_dgl, tracing
from disen_dgl.routing.frontend import NodeInput, Router
from disen_dgl.routing.memory import kept_on
from disen_dgl.routing.node_inputs import Relation
from disen_dgl.routing.spec import RoutingSpec


@dataclass(frozen=True)
class Projected:
    """A layer's input after its projection, (nodes, K, d), where a network has done that part."""

    channels: Tensor


class DisenConv(nn.Module):
    """The layer of Disentangled Graph Convolutional Networks (Ma et al., 2019).

    It projects each node into K channels, and routes its neighbours between them::

        z[i,k] = unit(relu(x[i] @ W[k] + b[k]))
        y[u]   = concatenation over k of route(graph, z)[u,k]

    A node's own features are always included, so the graph needs no self-loops.

    Args:
        in_feats: The input's width, or a pair of widths for sources and destinations,
            which then get a projection each. With -1, the first call decides it.
        out_feats: The output's width, K times the width of one channel.
        num_channels: K.
        iterations, tau, backend: As for :func:`route`.
        weight: Whether to project. If not, ``in_feats`` must equal ``out_feats``.
        bias: Whether the projection has a bias.
        relu: Whether to apply the ReLU.
        num_relations: For a heterograph that is flattened as by ``dgl.to_homogeneous``: each
            relation in ``graph.edata[dgl.ETYPE]`` gets a learned edge weight.
        unit_output: If not, the last iteration leaves its sums unscaled, as in the authors' code.
        edge_dim: The width of ``edge_attr``. A linear map of it is :func:`route`'s ``edge_bias``,
            so an edge's columns help to choose its channel.

    Example:
        >>> from disen_dgl import load
        >>> club = load("karate")
        >>> DisenConv(club.num_features, 32, num_channels=4)(club.graph, club.features).shape
        torch.Size([34, 32])
    """

    def __init__(
        self,
        in_feats: int | tuple[int, int],
        out_feats: int,
        num_channels: int,
        iterations: int = 7,
        tau: float = 1.0,
        *,
        weight: bool = True,
        bias: bool = True,
        relu: bool = True,
        backend: str = "auto",
        num_relations: int = 0,
        unit_output: bool = True,
        edge_dim: int | None = None,
    ) -> None:
        super().__init__()
        paired = isinstance(in_feats, tuple)
        src_feats, dst_feats = in_feats if isinstance(in_feats, tuple) else (in_feats, in_feats)
        check_layer(out_feats, num_channels, backend)
        if not weight and {src_feats, dst_feats} - {out_feats, LAZY}:
            raise InputError("Without weights, in_feats must equal out_feats.")
        self.in_feats, self.out_feats, self.num_channels = in_feats, out_feats, num_channels
        self.iterations, self.tau, self.relu, self.backend = iterations, tau, relu, backend
        self._spec()
        self._warns_of_self_loops = True
        self._unit_output = unit_output
        self.fc = input_projection(src_feats, out_feats, bias) if weight else None
        self.fc_dst = input_projection(dst_feats, out_feats, bias) if weight and paired else None
        check_counts(0, num_relations=num_relations)
        self.relation_weights = RelationWeights(num_relations) if num_relations else None
        self.edge_dim = edge_dim
        self.fc_edge = None if edge_dim is None else edge_projection(edge_dim, num_channels)

    def reset_parameters(self) -> None:
        for part in (self.fc, self.fc_dst, self.relation_weights, self.fc_edge):
            if part is not None:
                part.reset_parameters()

    def forward(
        self,
        graph: Graph,
        feat: NodeInput | Projected,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """Route over a graph or block.

        Args:
            graph: A DGL graph or block, or an ``edge_index`` of shape (2, edges), which may
                also come after ``feat``, as in PyTorch Geometric.
            feat: Dense or sparse, of shape (source nodes, in_feats), or a pair for
                sources and destinations.
            edge_weight: Of shape (edges,) or (edges, 1).
            edge_type: With ``num_relations``, each edge's, in place of ``edata[dgl.ETYPE]``.
            edge_attr: With ``edge_dim``, of shape (edges, edge_dim).

        Returns:
            Of shape (destination nodes, out_feats).
        """
        graph, z = self._project(*graph_first(graph, feat))
        bias = self._bias(graph, edge_attr)
        return self._route(graph, z, edge_weight, edge_type, bias).flatten(1)

    def edge_probabilities(
        self,
        graph: Graph,
        feat: NodeInput | Projected,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """Return each edge's distribution over channels after routing: (edges, K), by edge id."""
        graph, z = self._project(*graph_first(graph, feat))
        bias = self._bias(graph, edge_attr)
        c = self._route(graph, z, edge_weight, edge_type, bias)
        c = c if self._unit_output else torch_ops.unit(c)
        z_src = z[0] if isinstance(z, tuple) else z
        return torch_ops.edge_probabilities(graph, z_src, c, self._spec(), bias)

    def extra_repr(self) -> str:
        return f"num_channels={self.num_channels}, iterations={self.iterations}, tau={self.tau}"

    def _spec(self) -> RoutingSpec:
        return RoutingSpec(self.iterations, self.tau, relu=self.relu, normalize=True)

    @eager_on_dgl
    def _route(
        self,
        graph: Graph,
        z: NodeInput,
        edge_weight: Tensor | None,
        edge_type: Tensor | None,
        bias: Tensor | None = None,
    ) -> Tensor:
        edge_weight, spec = self._weights(graph, edge_weight, edge_type), self._spec()
        if self._unit_output:
            c: Tensor = frontend.run(graph, z, spec, edge_weight, self.backend, edge_bias=bias)
            return c
        return self._route_unscaled(graph, z, edge_weight, bias)

    @eager_on_dgl
    def _bias(self, graph: Graph, edge_attr: Tensor | None) -> Tensor | None:
        if self.fc_edge is None and edge_attr is None:
            return None
        return projected_bias(graph, graph.canonical_etypes[0], edge_attr, self.fc_edge)

    def _weights(
        self, graph: Graph, edge_weight: Tensor | None, edge_type: Tensor | None
    ) -> Tensor | None:
        if self.relation_weights is None:
            return edge_weight
        learned: Tensor = self.relation_weights()
        learned = learned.index_select(0, _relations(graph, edge_type, learned.device))
        return learned if edge_weight is None else learned * edge_weight.view(-1)

    def _router(self, feat: Tensor | Projected) -> Router | None:
        """Return the layer as a function of blocks, given all nodes' input, if that is faster."""
        if not self._unit_output or self.fc_edge is not None:
            return None
        z = feat.channels if isinstance(feat, Projected) else self._channels(feat, self.fc)
        router = frontend.router_for(z, self._spec(), self.backend)
        if router is None:
            return None
        return lambda block, nodes, weight: router(
            block, nodes, self._weights(block, weight, None)
        ).flatten(1)

    def _route_unscaled(
        self, graph: Graph, z: NodeInput, edge_weight: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        """Route as usual, but leave the last iteration's sums unscaled."""
        spec, given = self._spec(), z if isinstance(z, tuple) else (z,)
        sources, *destinations = (torch_ops.prepare(each, spec) for each in given)
        c = own = destinations[0] if destinations else sources[: graph.num_dst_nodes()]
        if spec.iterations > 1:
            all_but_one = replace(spec, iterations=spec.iterations - 1)
            c = frontend.run(graph, z, all_but_one, edge_weight, self.backend, edge_bias=bias)
            c = c.to(own.dtype)
        sums: Tensor = frontend.gather(
            graph, sources, c, sources, spec.tau, edge_weight, self.backend, edge_bias=bias
        )
        return (own + sums).to(given[0].dtype)

    @eager_on_dgl
    def _warn_of_self_loops(self, graph: Graph) -> None:
        if tracing() or not self._warns_of_self_loops:
            return
        if cached_on(graph, "loops", lambda: _has_self_loops(graph)):
            self._warns_of_self_loops = False
            warnings.warn(
                "The graph has self-loops. DisenConv already includes each node's own features, "
                "so those nodes count twice: use dgl.remove_self_loop, or PyG's remove_self_loops.",
                stacklevel=2,
            )

    def _project(self, graph: Graph, feat: NodeInput | Projected) -> tuple[Graph, NodeInput]:
        """Return the checked graph, and the channels ``z``."""
        if isinstance(feat, Projected):
            return checked_graph(graph, feat.channels), feat.channels
        graph = checked_graph(graph, feat)
        self._warn_of_self_loops(graph)
        if isinstance(feat, Tensor) and self.fc_dst is not None:
            feat = feat, first_rows(feat, graph.num_dst_nodes())
        if isinstance(feat, tuple | list):
            fc_dst = self.fc if self.fc_dst is None else self.fc_dst
            return graph, (self._channels(feat[0], self.fc), self._channels(feat[1], fc_dst))
        return graph, self._channels(feat, self.fc)

    def _channels(self, feat: Tensor, projection: Projection | None) -> Tensor:
        return projected_channels(feat, self.out_feats, projection, self.num_channels)


def check_layer(out_feats: int, num_channels: int, backend: str) -> None:
    check_counts(out_feats=out_feats, num_channels=num_channels)
    if out_feats % num_channels:
        raise InputError(
            f"out_feats ({out_feats}) must be divisible by num_channels ({num_channels}): "
            f"try {-(-out_feats // num_channels) * num_channels}."
        )
    frontend.check_backend(backend)


def projected_channels(
    feat: Tensor, out_feats: int, projection: Any, channels: int, kind: str = ""
) -> Tensor:
    """Return (nodes, K, d). Without a projection, ``feat`` must be ``out_feats`` wide."""
    width = out_feats if projection is None else projection.in_feats
    if feat.dim() != 2 or width not in (LAZY, feat.shape[1]):
        whose = f" for {kind!r}" if kind else ""
        raise InputError(
            f"Expected features of shape (nodes, {width}){whose}, not {tuple(feat.shape)}."
        )
    z = feat.to_dense() if projection is None else projection(feat)
    return torch.unflatten(z, 1, (channels, z.shape[1] // channels))


def edge_projection(edge_dim: int, channels: int) -> nn.Linear:
    check_counts(edge_dim=edge_dim)
    return nn.Linear(edge_dim, channels, bias=False)


def projected_bias(
    graph: Graph, relation: Relation, edge_attr: Tensor | None, projection: nn.Linear | None
) -> Tensor:
    """Return one relation's ``edge_bias``. To have only one of the last two is an error."""
    which = of_relation(graph, relation)
    if projection is None:
        raise InputError(
            f"The layer cannot use edge_attr{which}. Build it with edge_dim, the number of columns."
        )
    if edge_attr is None:
        raise InputError(
            f"The layer was built with edge_dim, so call it with edge_attr{which}, "
            f"of shape (edges, {projection.in_features})."
        )
    if isinstance(edge_attr, Tensor) and edge_attr.dim() == projection.in_features == 1:
        edge_attr = edge_attr[:, None]
    like, width = projection.weight, projection.in_features
    rows = checked_edge_rows(graph, relation, edge_attr, like, "edge_attr", width, "edge_dim")
    bias: Tensor = projection(rows)
    return bias


def _relations(graph: Graph, edge_type: Tensor | None, device: torch.device) -> Tensor:
    edge_type = graph.edata.get(ETYPE) if edge_type is None else edge_type
    if edge_type is None or edge_type.shape != (graph.num_edges(),):
        raise InputError(
            "This layer needs each edge's relation, in edata[dgl.ETYPE] or as edge_type."
        )
    return kept_on(device, edge_type)


def _has_self_loops(graph: Graph) -> bool:
    if graph.srctypes != graph.dsttypes:
        return False
    sources, destinations = graph.edges()
    if is_dgl_graph(graph) and graph.is_block and NID in graph.srcdata and NID in graph.dstdata:
        sources = graph.srcdata[NID].index_select(0, sources)
        destinations = graph.dstdata[NID].index_select(0, destinations)
    return bool(torch.any(sources == destinations))
