"""The routing operator: checks its input, then hands it to a backend."""

import functools
import importlib
import math
from typing import TypeAlias

import torch
from packaging.version import Version
from torch import Tensor

from disen_dgl._dgl import CUDA_DGL_INSTALL, Graph, dgl, has_cuda, unrestricted
from disen_dgl.errors import InputError, check_choice
from disen_dgl.routing import dgl_ops, fused
from disen_dgl.routing.spec import RoutingSpec

NodeInput: TypeAlias = Tensor | tuple[Tensor, Tensor]

BACKENDS = ("dgl", "numba", "triton")
_OLDEST_TRITON = "3.6"
_LARGEST_GPU_ROW = 2**16  # a program holds at least one row in its registers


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
        backend: ``"numba"`` (CPU), ``"triton"`` (GPU), ``"dgl"``, or ``"auto"`` for the
            fastest that can do the job. With ``"triton"``, the graph may stay on the CPU.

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
        weight = _checked_weight(graph, weight, z_src)
    backend = choose_backend(backend, z_src)
    _check_devices(graph, z_src, backend)
    if backend == "dgl":
        return dgl_ops.route(graph, z_src, z_dst, weight, spec)
    return fused.route(backend, graph, z_src, z_dst, weight, spec)


def check_backend(backend: str) -> None:
    check_choice("backend", backend, ("auto", *BACKENDS))


def choose_backend(backend: str, z: Tensor) -> str:
    """The backend that will route ``z``."""
    check_backend(backend)
    if backend == "dgl":
        return backend
    kernel = backend if backend != "auto" else "triton" if z.is_cuda else "numba"
    obstacle = _triton_obstacle(z) if kernel == "triton" else _numba_obstacle(z)
    if obstacle and backend != "auto":
        raise InputError(f"The {kernel} backend cannot run: {obstacle}. Use backend 'auto'.")
    return "dgl" if obstacle else kernel


def _numba_obstacle(z: Tensor) -> str | None:
    if z.device.type != "cpu" or z.dtype != torch.float32:
        return f"it takes float32 on the CPU, not {z.dtype} on {z.device}"
    return _numba_fault()


def _triton_obstacle(z: Tensor) -> str | None:
    if z.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        return f"it takes float32 and 16-bit floats, not {z.dtype}"
    if math.prod(1 << (size - 1).bit_length() for size in z.shape[1:]) > _LARGEST_GPU_ROW:
        return f"K x d, each rounded up to a power of two, is over {_LARGEST_GPU_ROW:,}"
    if (
        not (fault := _triton_fault())
        and not z.is_cuda
        and not fused.kernel_of("triton").INTERPRETED
    ):
        return f"it takes tensors on a GPU (--device cuda), not on {z.device}"
    return fault


@functools.cache
def _triton_fault() -> str | None:
    try:
        version = importlib.import_module("triton").__version__
    except ImportError as error:
        return f"Triton does not import ({error}); pip install triton"
    too_old = Version(version) < Version(_OLDEST_TRITON)
    return (
        f"Triton {version} is too old; pip install 'triton>={_OLDEST_TRITON}'" if too_old else None
    )


@functools.cache
def _numba_fault() -> str | None:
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
    if z_src.shape[1:] != z_dst.shape[1:] or (z_src.dtype, z_src.device) != (
        z_dst.dtype,
        z_dst.device,
    ):
        raise InputError(
            f"z_src and z_dst must agree in K, d, dtype and device, but are {tuple(z_src.shape)} "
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


def _check_devices(graph: Graph, z: Tensor, backend: str) -> None:
    """The GPU kernel also takes a graph on the CPU, and keeps a copy of its edges."""
    if z.device == graph.device or (backend == "triton" and graph.device.type == "cpu"):
        return
    remedy = "Move one"
    if z.is_cuda and not has_cuda():
        remedy = f"Use the triton backend, or get a CUDA build of DGL: {CUDA_DGL_INSTALL}"
    raise InputError(f"The input is on {z.device} and the graph on {graph.device}. {remedy}.")


def _checked_weight(graph: Graph, weight: Tensor, z: Tensor) -> Tensor:
    edges = graph.num_edges()
    if not isinstance(weight, Tensor) or weight.shape not in ((edges,), (edges, 1)):
        raise InputError(f"edge_weight must be a tensor with one value per edge: ({edges},).")
    if weight.device not in (graph.device, z.device):
        raise InputError(f"edge_weight is on {weight.device} and the input on {z.device}.")
    return weight.reshape(edges).to(z.device)
