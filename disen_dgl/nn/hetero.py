"""The DisenConv layer for heterographs."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from disen_dgl._dgl import NID, Graph
from disen_dgl.errors import InputError, check_counts
from disen_dgl.graph import is_edge_index
from disen_dgl.nn.conv import check_layer, edge_projection, projected_bias, projected_channels
from disen_dgl.nn.projection import input_projection
from disen_dgl.nn.relations import RelationWeights
from disen_dgl.routing import frontend, torch_ops
from disen_dgl.routing.checks import (
    by_relation,
    checked_graph,
    checked_input,
    checked_weights,
    graph_first,
    node_counts,
)
from disen_dgl.routing.compiling import eager_on_dgl
from disen_dgl.routing.node_inputs import Relation
from disen_dgl.routing.spec import RoutingSpec


class HeteroDisenConv(nn.Module):
    """:class:`DisenConv` with a projection for each node type, and a weight for each relation.

    A node routes all of its in-edges together, whatever their relation. Every type has an
    output, also one without in-edges.

    Args:
        in_feats: The input's width, by node type. With -1, the first call decides it.
        out_feats: The output's width, K times the width of one channel.
        num_channels: K.
        iterations, tau, bias, relu, backend: As for :class:`DisenConv`.
        relations: Those that get a learned edge weight: usually ``graph.canonical_etypes``.
            Given any, a graph with another relation is refused.
        num_nodes: For each type without features, its number of nodes. They get learned
            embeddings, which on a block are looked up by ``dgl.NID``, and else by row.
        edge_dim: The width of ``edge_attr``, by relation, or one for all of ``relations``. Each
            gets a linear map of its own to :func:`route`'s ``edge_bias``, and the others get none.

    Example:
        >>> graph = {("author", "writes", "paper"): torch.tensor([[0, 1], [0, 0]])}
        >>> layer = HeteroDisenConv({"paper": 3}, 16, 2, ["writes"], num_nodes={"author": 2})
        >>> layer(graph, {"paper": torch.ones(1, 3)})["author"].shape
        torch.Size([2, 16])
    """

    def __init__(
        self,
        in_feats: Mapping[str, int],
        out_feats: int,
        num_channels: int,
        relations: Sequence[Relation | str] = (),
        iterations: int = 7,
        tau: float = 1.0,
        *,
        num_nodes: Mapping[str, int] | None = None,
        bias: bool = True,
        relu: bool = True,
        backend: str = "auto",
        edge_dim: int | Mapping[Any, int] | None = None,
    ) -> None:
        super().__init__()
        num_nodes = dict(num_nodes or {})
        if not isinstance(in_feats, Mapping) or in_feats.keys() & num_nodes.keys():
            raise InputError("in_feats is a dict by node type, of the types not in num_nodes.")
        check_counts(node_types=len(in_feats) + len(num_nodes))
        check_counts(num_nodes=min(num_nodes.values(), default=1))
        check_layer(out_feats, num_channels, backend)
        self.in_feats, self.out_feats, self.num_channels = dict(in_feats), out_feats, num_channels
        self.iterations, self.tau, self.relu, self.backend = iterations, tau, relu, backend
        self._spec()
        # Lists, since a ModuleDict refuses names such as "type" and "a.b".
        self.relations, self._embedded = list(dict.fromkeys(relations)), list(num_nodes)
        self.fc = nn.ModuleList(input_projection(n, out_feats, bias) for n in in_feats.values())
        self.embeddings = nn.ParameterList(torch.randn(n, out_feats) for n in num_nodes.values())
        self.relation_weights = RelationWeights(len(self.relations)) if self.relations else None
        self.edge_dim = _edge_widths(edge_dim, self.relations)
        self.fc_edge = nn.ModuleList(
            edge_projection(n, num_channels) for n in self.edge_dim.values()
        )

    def reset_parameters(self) -> None:
        for part in (*self.fc, *self.fc_edge, *filter(None, [self.relation_weights])):
            part.reset_parameters()
        for table in self.embeddings:
            nn.init.normal_(table)

    def forward(
        self,
        graph: Graph,
        feat: Any,
        edge_weight: Mapping[Any, Tensor] | None = None,
        *,
        edge_attr: Mapping[Any, Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """Route over a heterograph or a typed block.

        Args:
            graph: Either of those, or a dict with an ``edge_index`` for each (source type,
                relation, destination type), which may also come after ``feat``.
            feat: Dense or sparse, by node type; or a pair of such for sources and destinations.
            edge_weight: By relation. One that is left out has 1.
            edge_attr: For each relation in ``edge_dim``, of shape (edges, its width).

        Returns:
            By node type, of shape (destination nodes, out_feats).
        """
        graph, z = self._graph_and_channels(*graph_first(graph, feat))
        c = self._route(graph, z, edge_weight, self._biases(graph, edge_attr))
        return {name: channels.flatten(1) for name, channels in c.items()}

    def edge_probabilities(
        self,
        graph: Graph,
        feat: Any,
        edge_weight: Mapping[Any, Tensor] | None = None,
        *,
        edge_attr: Mapping[Any, Tensor] | None = None,
    ) -> dict[Relation, Tensor]:
        """Return each edge's distribution over channels after routing: (edges, K), by relation."""
        graph, z = self._graph_and_channels(*graph_first(graph, feat))
        biases = self._biases(graph, edge_attr)
        c = self._route(graph, z, edge_weight, biases)
        return torch_ops.probabilities(
            graph, checked_input(graph, z).z_src, c, self._spec(), biases
        )

    def _spec(self) -> RoutingSpec:
        return RoutingSpec(self.iterations, self.tau, relu=self.relu, normalize=True)

    def _graph_and_channels(self, graph: Graph, feat: Any) -> tuple[Graph, Any]:
        """Return the checked graph, and the projected channels ``z``."""
        graph = graph if is_edge_index(graph) else checked_graph(graph, feat, typed=True)
        paired = isinstance(feat, tuple | list)
        z_src = self._project(graph, feat[0] if paired else feat, for_dst=False)
        z = (z_src, *(self._project(graph, each, True) for each in feat[1:])) if paired else z_src
        return checked_graph(graph, z, typed=True), z

    @eager_on_dgl
    def _biases(self, graph: Graph, edge_attr: Any) -> dict[Relation, Tensor]:
        if self.edge_dim and edge_attr is None:
            raise InputError("The layer was built with edge_dim, so call it with edge_attr.")
        given, biases = by_relation(graph, edge_attr, "edge_attr"), {}
        projections: dict[Any, Any] = dict(zip(self.edge_dim, self.fc_edge, strict=True))
        for key in graph.canonical_etypes:
            projection = projections.get(key, projections.get(key[1]))
            if key in given or (projection is not None and graph.num_edges(key)):
                biases[key] = projected_bias(graph, key, given.get(key), projection)
        return biases

    @eager_on_dgl
    def _route(self, graph: Graph, z: Any, edge_weight: Any, biases: Any) -> dict[str, Tensor]:
        z_src = z[0] if isinstance(z, tuple) else z
        weights = checked_weights(graph, edge_weight, next(iter(z_src.values())))
        if self.relation_weights is not None:
            learned = dict(zip(self.relations, self.relation_weights(), strict=True))
            for key in graph.canonical_etypes:
                weight = learned.get(key, learned.get(key[1]))
                if weight is None:
                    raise InputError(f"The layer has no weight for the relation {key}.")
                weights[key] = weight.expand(graph.num_edges(key)) * weights.get(key, 1)
        c: dict[str, Tensor] = frontend.run(
            graph, z, self._spec(), weights, self.backend, edge_bias=biases
        )
        return c

    def _project(self, graph: Graph, feat: Any, for_dst: bool) -> dict[str, Tensor]:
        if not isinstance(feat, Mapping):
            raise InputError(f"feat is a dict by node type: {', '.join(self.in_feats)}.")
        projections, z = dict(zip(self.in_feats, self.fc, strict=True)), {}
        for name, rows in feat.items():
            if name not in projections:
                raise InputError(f"The layer has no projection for the node type {name!r}.")
            z[name] = projected_channels(
                rows, self.out_feats, projections[name], self.num_channels, name
            )
        for name, table in zip(self._embedded, self.embeddings, strict=True):
            rows = table if is_edge_index(graph) else _embeddings(graph, name, table, for_dst)
            if rows is not None:
                z[name] = rows.unflatten(1, (self.num_channels, -1))
        if not z:
            raise InputError(f"feat needs a tensor for each of {', '.join(self.in_feats)}.")
        return z


def _edge_widths(edge_dim: int | Mapping[Any, int] | None, relations: list[Any]) -> dict[Any, int]:
    if edge_dim is None or isinstance(edge_dim, Mapping):
        return dict(edge_dim or {})
    if not relations:
        raise InputError("Without relations, edge_dim must be a dict by relation.")
    return dict.fromkeys(relations, edge_dim)


@eager_on_dgl
def _embeddings(graph: Graph, name: str, table: Tensor, for_dst: bool) -> Tensor | None:
    """Return the table's rows for the graph's nodes of one type, or None if it lacks that type."""
    if name not in node_counts(graph)[for_dst]:
        return None
    if not graph.is_block:
        return table
    ids = (graph.dstnodes if for_dst else graph.srcnodes)[name].data[NID]
    return table.index_select(0, ids.to(table.device))
