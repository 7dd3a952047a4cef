"""The operators ``route`` and ``gather``: they check their input, and hand it to a backend."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, overload

from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.errors import InputError
from disen_dgl.routing import dgl_ops, fused, torch_ops
from disen_dgl.routing.backends import check_backend as check_backend
from disen_dgl.routing.backends import choose_backend, module_of
from disen_dgl.routing.checks import checked_graph, checked_input, checked_values, is_by_type
from disen_dgl.routing.compiling import eager_on_dgl
from disen_dgl.routing.node_inputs import flattened, joined, split_by_type
from disen_dgl.routing.spec import RoutingSpec, check_tau

NodeInput: TypeAlias = Tensor | tuple[Tensor, Tensor]
TypedInput: TypeAlias = Mapping[str, Tensor] | tuple[Mapping[str, Tensor], Mapping[str, Tensor]]
# From a block whose sources are all nodes, its destinations among those, and its edge weights.
Router: TypeAlias = Callable[[Graph, Tensor, Tensor | None], Tensor]
_UNFUSED = {"dgl": dgl_ops.gather, "torch": torch_ops.gather}


@overload
def route(graph: Graph, z: NodeInput, *args: Any, **kwargs: Any) -> Tensor: ...
@overload
def route(graph: Graph, z: TypedInput, *args: Any, **kwargs: Any) -> dict[str, Tensor]: ...
def route(
    graph: Graph,
    z: NodeInput | TypedInput,
    iterations: int = 7,
    tau: float = 1.0,
    edge_weight: Tensor | Mapping[Any, Tensor] | None = None,
    backend: str = "auto",
    *,
    values: Tensor | Mapping[str, Tensor] | None = None,
    edge_bias: Tensor | Mapping[Any, Tensor] | None = None,
) -> Any:
    """Neighbourhood routing (Ma et al., 2019, Algorithm 1).

    For each destination node u with in-neighbours v::

        c[u,k] = z[u,k]
        repeat `iterations` times:
            p[v,k] = softmax over k of  z[v,k] . c[u,k] / tau + b[v,u,k]
            c[u,k] = unit(z[u,k] + sum over v of  w[v,u] * p[v,k] * z[v,k])

    Args:
        graph: A DGL graph or block, or an ``edge_index`` of shape (2, edges) with the sources
            in its first row, or a dict of those by relation. Its edges are used as they are.
        z: Channels of shape (nodes, K, d), or a pair for sources and destinations.
            They are meant to be unit vectors, and are not normalised here. On a typed graph,
            dicts by node type: a node routes its in-edges of all relations together.
        iterations: The number of routing iterations, T.
        tau: The softmax's temperature. Smaller values give harder assignments.
        edge_weight: ``w``, of shape (edges,) or (edges, 1). It has a gradient. On a typed
            graph, a dict by relation; one that is left out has 1.
        backend: ``"numba"`` (CPU), ``"triton"`` (GPU), ``"dgl"``, ``"torch"``, or ``"auto"``
            for the first of those that can do the job. The graph may stay on the CPU.
        values: Of shape (source nodes, K, e), or a dict by node type. If given, the result is
            the sum over v of ``w[v,u] * p[v,k] * values[v,k]``, with p from the final c. It is
            not normalised, and leaves out the node itself.
        edge_bias: ``b``, of shape (edges, K): the log of a prior over each edge's channels. It has
            a gradient. On a typed graph, a dict by relation; one that is left out has 0.

    Returns:
        ``c``, of shape (destination nodes, K, d), or the sums of ``values``, of shape
        (destination nodes, K, e). On a typed graph, a dict with those for every node type.

    Example:
        >>> import torch
        >>> z = torch.tensor([[[1.0, 0.0]], [[0.0, 1.0]]])  # two nodes with one channel each
        >>> edge = torch.tensor([[0], [1]])
        >>> route(edge, z, backend="torch")[1]
        tensor([[0.7071, 0.7071]])
        >>> route(edge, z, backend="torch", values=5 * z)[1]
        tensor([[5., 0.]])
    """
    graph = checked_graph(graph, z, typed=is_by_type(z))
    c = run(graph, z, RoutingSpec(iterations, tau), edge_weight, backend, edge_bias=edge_bias)
    if values is None:
        return c
    keys = z[0] if isinstance(z, tuple | list) else z
    return gather(graph, keys, c, values, tau, edge_weight, backend, edge_bias=edge_bias)


@eager_on_dgl
def run(
    graph: Graph, z: Any, spec: RoutingSpec, weight: Any, backend: str, *, edge_bias: Any = None
) -> Any:
    """Do as ``route`` does, after the ReLU and the normalisation that ``spec`` asks for."""
    graph = checked_graph(graph, z, typed=is_by_type(z))
    given = checked_input(graph, z, weight, edge_bias)
    first = next(iter(given.z_src.values()))
    backend = choose_backend(backend, first)
    _check_devices(graph, first)
    if backend in _UNFUSED:
        c = dgl_ops.route(graph, given, spec, _UNFUSED[backend])
    else:
        c = split_by_type(fused.route(backend, *flattened(graph, given), spec), given.dst_counts)
    return c if is_by_type(z) else next(iter(c.values()))


def router_for(z: Tensor, spec: RoutingSpec, backend: str) -> Router | None:
    """Prepare all nodes' channels once for many blocks, if the backend can. It has no gradient."""
    if choose_backend(backend, z) != "numba":
        return None
    router: Router = module_of("numba", "route").PackedSources(z, spec).route
    return router


@eager_on_dgl
def gather(
    graph: Graph,
    keys: Any,
    queries: Any,
    values: Any,
    tau: float = 1.0,
    edge_weight: Any = None,
    backend: str = "auto",
    *,
    edge_bias: Any = None,
) -> Any:
    """Add up each node's in-neighbours' values, with each edge shared between the channels.

    For each destination node u with in-neighbours v::

        p[v,k]   = softmax over k of  keys[v,k] . queries[u,k] / tau + b[v,u,k]
        out[u,k] = sum over v of  w[v,u] * p[v,k] * values[v,k]

    The shapes are (sources, K, d) for the keys, (destinations, K, d) for the queries, and
    (sources, K, e) for the values. On a typed graph they are dicts by node type, as is the
    result. All three have gradients. The other arguments are those of :func:`route`.
    """
    check_tau(tau)
    by_type = is_by_type(keys)
    graph = checked_graph(graph, (keys, queries), typed=by_type)
    given = checked_input(graph, (keys, queries), edge_weight, edge_bias)
    values = checked_values(values, given.z_src, by_type)
    first_keys, first_values = (next(iter(each.values())) for each in (given.z_src, values))
    backend = choose_backend(backend, first_keys, first_values)
    _check_devices(graph, first_keys)
    assert given.z_dst is not None
    if backend in _UNFUSED:
        sums = _UNFUSED[backend](
            graph, given.z_src, given.z_dst, values, given.weights, given.biases, tau
        )
    else:
        flat, keys, queries, bias, weight = flattened(graph, given)
        total = fused.gather(backend, flat, keys, queries, joined(values), bias, weight, tau)
        sums = split_by_type(total, given.dst_counts)
    return sums if by_type else next(iter(sums.values()))


def _check_devices(graph: Graph, z: Tensor) -> None:
    """Each backend also takes a graph on the CPU, and keeps a copy of its edges."""
    if graph.device != z.device and graph.device.type != "cpu":
        raise InputError(
            f"The input is on {z.device} and the graph on {graph.device}. "
            "Move one of them with .to(device)."
        )
