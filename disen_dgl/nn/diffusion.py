"""A DisenGCN whose layers scale their sums as a GCN does."""

from dataclasses import replace
from typing import Any, cast

from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.errors import check_counts
from disen_dgl.nn.aggregation import of_destinations, symmetric_scales, weighted_sums
from disen_dgl.nn.conv import DisenConv, Projected
from disen_dgl.nn.disengcn import DisenGCN
from disen_dgl.nn.registry import register_network
from disen_dgl.routing import frontend, torch_ops
from disen_dgl.routing.compiling import eager
from disen_dgl.routing.frontend import NodeInput


class DiffusionConv(DisenConv):
    """With ``S = D^-1/2 (A + I) D^-1/2``, and p from routing's last iteration::

        y[u,k] = S[u,u] * z[u,k] + sum over v of  S[u,v] * K * p[v,k] * z[v,k]

    Only p comes from unit vectors. So a channel's length says how much evidence a node has, and
    dropping some nodes leaves the expected output about as it was.
    """

    routes = True  # otherwise p is uniform

    @eager
    def _route(
        self,
        graph: Graph,
        z: NodeInput,
        edge_weight: Tensor | None,
        edge_type: Tensor | None,
        bias: Tensor | None = None,
    ) -> Tensor:
        assert isinstance(z, Tensor)  # a network gives no pairs
        given = None if edge_weight is None else edge_weight.view(-1)
        weight = self._weights(graph, given, edge_type)
        sent, received = (each[:, None] for each in symmetric_scales(graph, given, z))
        values = (z if self.fc is None else z.relu()) * sent
        if self.routes:
            keys, queries = self._keys_and_queries(graph, z, weight, bias)
            sums = frontend.gather(
                graph, keys, queries, values, self.tau, weight, self.backend, edge_bias=bias
            )
        else:
            sums = weighted_sums(graph, values.flatten(1), weight, self.backend)
        scale, own = self.num_channels if self.routes else 1, of_destinations(graph, values)
        return own.add(sums.view(own.shape), alpha=scale) * received

    def edge_probabilities(
        self,
        graph: Graph,
        feat: NodeInput | Projected,
        edge_weight: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        graph, z = self._project(graph, feat)
        assert isinstance(z, Tensor)
        weight = self._weights(graph, edge_weight, edge_type)
        bias = self._bias(graph, edge_attr) if self.routes else None
        keys, queries = self._keys_and_queries(graph, z, weight, bias)
        return torch_ops.edge_probabilities(graph, keys, queries * self.routes, self._spec(), bias)

    def _keys_and_queries(
        self, graph: Graph, z: Tensor, weight: Tensor | None, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        keys = torch_ops.prepare(z, self._spec()).to(z.dtype)
        if self.iterations == 1:
            return keys, keys[: graph.num_dst_nodes()]
        all_but_one = replace(self._spec(), iterations=self.iterations - 1)
        return keys, frontend.run(graph, z, all_but_one, weight, self.backend, edge_bias=bias)

    def _router(self, feat: Tensor | Projected) -> None:
        return None


@register_network
class DiffusionGCN(DisenGCN):
    """DisenGCN, with each layer's sums scaled by the degrees and not to length 1.

    Args:
        *arguments, **keywords: As for :class:`DisenGCN`. ``unit_output`` has no effect.
        route_every: Only each so-manyth layer routes, from the first.

    Example:
        >>> from disen_dgl import load
        >>> club = load("karate")
        >>> network = DiffusionGCN(club.num_features, club.num_classes, route_every=2)
        >>> network(club.graph, club.features).shape
        torch.Size([34, 2])
    """

    traits = replace(
        DisenGCN.traits,
        name="diffusion",
        settings=DisenGCN.traits.settings - {"unit_output"} | {"route_every"},
        needs_degrees=True,
    )
    layer_class = DiffusionConv

    def __init__(self, *arguments: Any, route_every: int = 1, **keywords: Any) -> None:
        check_counts(route_every=route_every)
        super().__init__(*arguments, **keywords)
        for depth, layer in enumerate(self.layers):
            cast(DiffusionConv, layer).routes = depth % route_every == 0

    def _own_channels(self, projected: Tensor) -> Tensor:
        return projected.relu()
