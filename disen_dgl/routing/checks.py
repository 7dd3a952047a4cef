"""Checks routing's input, and sorts it by node type and relation."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, is_dgl_graph, unrestricted
from disen_dgl.errors import InputError
from disen_dgl.graph import EdgeIndexGraph, from_edge_index, is_edge_index
from disen_dgl.routing.compiling import eager_on_dgl
from disen_dgl.routing.node_inputs import Relation, RoutingInput


@eager_on_dgl
def checked_graph(graph: Graph, nodes: Any, typed: bool = False) -> Graph:
    """Check a graph. An ``edge_index`` takes its numbers of nodes from their input, ``nodes``."""
    if isinstance(graph, Tensor) or is_edge_index(graph):
        graph = from_edge_index(graph, nodes)
    if not (isinstance(graph, EdgeIndexGraph) or is_dgl_graph(graph)):
        raise InputError(
            f"Expected a DGL graph, a block or an edge_index, not {type(graph).__name__}."
        )
    if not typed and {len(graph.canonical_etypes), len(graph.srctypes), len(graph.dsttypes)} != {1}:
        raise InputError(
            "The graph has several types. Give route a dict by type, use HeteroDisenConv, "
            "or flatten it with dgl.to_homogeneous."
        )
    return unrestricted(graph)


def graph_first(graph: Any, feat: Any) -> tuple[Any, Any]:
    """Put a layer's arguments in order. PyTorch Geometric's callers give the edges second."""
    in_order = isinstance(graph, EdgeIndexGraph) or is_dgl_graph(graph) or is_edge_index(graph)
    return (feat, graph) if is_edge_index(feat) and not in_order else (graph, feat)


def is_by_type(z: Any) -> bool:
    return isinstance(z[0] if isinstance(z, tuple | list) and z else z, Mapping)


def node_counts(graph: Graph) -> tuple[dict[str, int], dict[str, int]]:
    """Count the sources and the destinations by type. Outside a block, every type is both."""
    if isinstance(graph, EdgeIndexGraph):
        return dict(graph.src_counts), dict(graph.dst_counts)
    if not graph.is_block:
        counts = {name: graph.num_nodes(name) for name in graph.ntypes}
        return counts, counts
    sources = {name: graph.num_src_nodes(name) for name in graph.srctypes}
    return sources, {name: graph.num_dst_nodes(name) for name in graph.dsttypes}


def checked_input(graph: Graph, z: Any, weight: Any = None, bias: Any = None) -> RoutingInput:
    """Check ``route``'s z, edge weights and biases against the graph, and sort them by type."""
    paired = isinstance(z, tuple | list)
    if paired and len(z) != 2:
        raise InputError("z must be one input, or a pair for sources and destinations.")
    src, dst = z if paired else (z, None)
    if is_by_type(z):
        src_counts, dst_counts = node_counts(graph)
    else:
        (src_type,), (dst_type,) = graph.srctypes, graph.dsttypes
        src, src_counts = {src_type: src}, {src_type: graph.num_src_nodes()}
        dst, dst_counts = {dst_type: dst}, {dst_type: graph.num_dst_nodes()}
    if not paired and any(n > src_counts.get(name, -1) for name, n in dst_counts.items()):
        raise InputError("This graph's destinations are not its sources: pass a pair.")
    src = _checked_channels(src, src_counts, "source")
    dst = _checked_channels(dst, dst_counts, "destination") if paired else {}
    tensors = [*src.values(), *dst.values()]
    forms = [(tuple(x.shape[1:]), x.dtype, x.device) for x in tensors]
    if any(form != forms[0] for form in forms):
        found = " and ".join("{} {} on {}".format(*form) for form in dict.fromkeys(forms))
        raise InputError(f"All of z must agree in (K, d), dtype and device, but has {found}.")
    weights = checked_weights(graph, weight, tensors[0])
    biases = checked_biases(graph, bias, tensors[0])
    return RoutingInput(src, dst or None, weights, biases, dst_counts)


def checked_values(values: Any, keys: Mapping[str, Tensor], by_type: bool) -> dict[str, Tensor]:
    """Check that the values match the checked keys in all but their width. Sort them by type."""
    given = values if by_type else dict.fromkeys(keys, values)
    counts = {name: x.shape[0] for name, x in keys.items()}
    found = _checked_channels(given, counts, "source", "values")
    like, width = next(iter(keys.values())), next(iter(found.values())).shape[2]
    for x in found.values():
        if (*x.shape[1:], x.device) != (like.shape[1], width, like.device):
            raise InputError(
                f"values must have the shape (nodes, {like.shape[1]}, {width}) and be on "
                f"{like.device}, not {tuple(x.shape)} on {x.device}."
            )
    return found


def _checked_channels(
    given: Any, counts: dict[str, int], end: str, what: str = "z"
) -> dict[str, Tensor]:
    """Return a tensor for each type in ``counts``. A type without nodes may be left out."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"{what} needs a tensor for each node type: {', '.join(counts)}.")
    for name, z in given.items():
        if name not in counts:
            raise InputError(f"The graph has no node type {name!r}, only {', '.join(counts)}.")
        if not isinstance(z, Tensor) or not z.is_floating_point() or z.layout != torch.strided:
            raise InputError(f"{what} must be a dense floating-point tensor.")
        if z.dim() != 3 or 0 in z.shape[1:]:
            raise InputError(f"{what} must have the shape (nodes, K, d), not {tuple(z.shape)}.")
        if z.shape[0] != counts[name]:
            kind = f" of type {name!r}" * (len(counts) > 1)
            raise InputError(
                f"The graph has {counts[name]} {end} nodes{kind}, but {what} has {len(z)} rows."
            )
    for name, count in counts.items():
        if count and name not in given:
            raise InputError(f"{what} lacks the node type {name!r}.")
    return {name: given[name] if name in given else z[:0] for name in counts}


def checked_weights(graph: Graph, weight: Any, z: Tensor) -> dict[Relation, Tensor]:
    """Return flat weights on z's device, by relation."""
    found = {}
    for relation, values in by_relation(graph, weight, "edge_weight").items():
        edges = graph.num_edges(relation)
        if not isinstance(values, Tensor) or values.shape not in ((edges,), (edges, 1)):
            raise InputError(
                "edge_weight must be a tensor with one value per edge"
                f"{of_relation(graph, relation)}: ({edges},)."
            )
        found[relation] = _beside(graph, values.reshape(edges), z, "edge_weight")
    return found


def checked_biases(graph: Graph, bias: Any, z: Tensor) -> dict[Relation, Tensor]:
    """Return biases of shape (edges, K) on z's device, by relation."""
    return {
        relation: checked_edge_rows(graph, relation, rows, z, "edge_bias", z.shape[1], "K")
        for relation, rows in by_relation(graph, bias, "edge_bias").items()
    }


def checked_edge_rows(
    graph: Graph, relation: Relation, rows: Any, z: Tensor, what: str, width: int, width_name: str
) -> Tensor:
    """Check that ``rows`` has ``width`` floats for each edge, and return it on z's device."""
    if not isinstance(rows, Tensor) or not rows.is_floating_point() or rows.layout != torch.strided:
        raise InputError(
            f"{what}{of_relation(graph, relation)} must be a dense floating-point tensor."
        )
    edges = graph.num_edges(relation)
    if rows.shape != (edges, width):
        raise InputError(
            f"{what}{of_relation(graph, relation)} must have the shape (edges, {width_name}), "
            f"here ({edges}, {width}), not {tuple(rows.shape)}."
        )
    return _beside(graph, rows, z, what)


def by_relation(graph: Graph, given: Any, what: str) -> dict[Relation, Any]:
    """Sort an input for the edges by relation. A key may be a unique relation name."""
    relations = graph.canonical_etypes
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(relations) > 1:
            raise InputError(f"On a typed graph, {what} is a dict by relation.")
        return {relations[0]: given}
    found = {}
    for key, values in given.items():
        matches = [each for each in relations if key in (each, each[1])]
        if len(matches) != 1:
            raise InputError(f"{what}'s {key!r} is not exactly one of {relations}.")
        found[matches[0]] = values
    return found


def of_relation(graph: Graph, relation: Relation) -> str:
    """Return words that name the relation in a message, if the graph has several."""
    return f" of {relation}" if len(graph.canonical_etypes) > 1 else ""


def _beside(graph: Graph, values: Tensor, z: Tensor, what: str) -> Tensor:
    if values.device not in (graph.device, z.device):
        raise InputError(f"{what} is on {values.device} and the input on {z.device}.")
    return values.to(z.device)
