"""The routing operator: checks its input, then hands it to a backend."""

import functools
import importlib
from typing import TypeAlias

import torch
from torch import Tensor

from disen_dgl._dgl import Graph, dgl, unrestricted
from disen_dgl.errors import InputError, check_choice
from disen_dgl.routing import dgl_ops, fused
from disen_dgl.routing.spec import RoutingSpec

NodeInput: TypeAlias = Tensor | tuple[Tensor, Tensor]

BACKENDS = ("dgl", "numba")


def route(
    graph: Graph,
    z: NodeInput,
    iterations: int = 7,
    tau: float = 1.0,
    edge_weight: Tensor | None = None,
    backend: str = "auto",
) -> Tensor:
    """Neighbourhood routing (Ma et al., 2019, Algorithm 1).

    For each destination node u with in-neighbours v::

        c[u,k] = z[u,k]
        repeat `iterations` times:
            p[v,k] = softmax over k of  z[v,k] . c[u,k] / tau
            c[u,k] = unit(z[u,k] + sum over v of  w[v,u] * p[v,k] * z[v,k])

    Args:
        graph: A DGL graph or block with one edge type. Its edges are used as they are.
        z: Channels of shape (nodes, K, d), or a pair for sources and destinations.
            They are meant to be unit vectors, and are not normalised here.
        iterations: The number of routing iterations, T.
        tau: The softmax's temperature. Smaller values give harder assignments.
        edge_weight: ``w``, of shape (edges,) or (edges, 1). It has a gradient.
        backend: ``"numba"``, ``"dgl"``, or ``"auto"`` for the fastest that can do the job.

    Returns:
        ``c``, of shape (destination nodes, K, d).
    """
    return run(graph, z, RoutingSpec(iterations, tau), edge_weight, backend)


def run(
    graph: Graph, z: NodeInput, spec: RoutingSpec, weight: Tensor | None, backend: str
) -> Tensor:
    """``route``, with the layers' ReLU and normalisation done by the backend."""
    graph = checked_graph(graph)
    z_src, z_dst = _checked_channels(graph, z)
    if weight is not None:
        weight = _checked_weight(graph, weight)
    if choose_backend(backend, z_src) == "numba":
        return fused.route(graph, z_src, z_dst, weight, spec)
    return dgl_ops.route(graph, z_src, z_dst, weight, spec)


def check_backend(backend: str) -> None:
    check_choice("backend", backend, ("auto", *BACKENDS))


def choose_backend(backend: str, z: Tensor) -> str:
    """The backend that will route ``z``."""
    check_backend(backend)
    if backend == "dgl":
        return backend
    if z.device.type != "cpu" or z.dtype != torch.float32:
        obstacle: str | None = f"it takes float32 on the CPU, not {z.dtype} on {z.device}"
    else:
        obstacle = _numba_obstacle()
    if obstacle and backend == "numba":
        raise InputError(f"The numba backend cannot run: {obstacle}. Use backend 'dgl'.")
    return "dgl" if obstacle else "numba"


@functools.cache
def _numba_obstacle() -> str | None:
    try:
        numba = importlib.import_module("numba")
    except ImportError as error:
        return f"Numba does not import ({error})"
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None


def checked_graph(graph: Graph) -> Graph:
    if not isinstance(graph, dgl.DGLGraph):
        raise InputError(f"Expected a DGL graph or block, not {type(graph).__name__}.")
    if len(graph.canonical_etypes) != 1 or len(graph.srctypes) != 1 or len(graph.dsttypes) != 1:
        raise InputError("The graph has several types. Flatten it with dgl.to_homogeneous.")
    return unrestricted(graph)


def _checked_channels(graph: Graph, z: NodeInput) -> tuple[Tensor, Tensor | None]:
    if not isinstance(z, tuple | list):
        _check_side(graph, z, graph.num_src_nodes(), "source")
        separate = graph.is_unibipartite and not graph.is_block
        if separate or graph.num_dst_nodes() > graph.num_src_nodes():
            raise InputError("This graph's destinations are not its sources: pass a pair.")
        return z, None
    z_src, z_dst = z
    _check_side(graph, z_src, graph.num_src_nodes(), "source")
    _check_side(graph, z_dst, graph.num_dst_nodes(), "destination")
    if z_src.shape[1:] != z_dst.shape[1:] or z_src.dtype != z_dst.dtype:
        raise InputError(
            f"z_src and z_dst must agree in K, d and dtype, but are {tuple(z_src.shape)} "
            f"{z_src.dtype} and {tuple(z_dst.shape)} {z_dst.dtype}."
        )
    return z_src, z_dst


def _check_side(graph: Graph, z: Tensor, nodes: int, side: str) -> None:
    if not isinstance(z, Tensor) or not z.is_floating_point() or z.layout != torch.strided:
        raise InputError("z must be a dense floating-point tensor, or a pair of them.")
    if z.dim() != 3 or 0 in z.shape[1:]:
        raise InputError(f"z must have the shape (nodes, K, d), not {tuple(z.shape)}.")
    if len(z) != nodes:
        raise InputError(f"The graph has {nodes} {side} nodes, but the input has {len(z)} rows.")
    if z.device != graph.device:
        raise InputError(f"The input is on {z.device} and the graph on {graph.device}: move one.")


def _checked_weight(graph: Graph, weight: Tensor) -> Tensor:
    edges = graph.num_edges()
    if not isinstance(weight, Tensor) or weight.shape not in ((edges,), (edges, 1)):
        raise InputError(f"edge_weight must be a tensor with one value per edge: ({edges},).")
    if weight.device != graph.device:
        raise InputError(f"edge_weight is on {weight.device} and the graph on {graph.device}.")
    return weight.reshape(edges)
