"""The routing operator: checks its input, then hands it to a backend."""

import functools
import importlib
import math
from collections.abc import Mapping
from typing import Any, TypeAlias, overload

import torch
from packaging.version import Version
from torch import Tensor

from disen_dgl._dgl import CUDA_DGL_INSTALL, Graph, has_cuda
from disen_dgl.errors import InputError, check_choice
from disen_dgl.routing import dgl_ops, fused
from disen_dgl.routing.checks import checked_graph, checked_input, is_by_type
from disen_dgl.routing.node_inputs import flattened
from disen_dgl.routing.spec import RoutingSpec

NodeInput: TypeAlias = Tensor | tuple[Tensor, Tensor]
TypedInput: TypeAlias = Mapping[str, Tensor] | tuple[Mapping[str, Tensor], Mapping[str, Tensor]]

_OLDEST_TRITON = "3.6"
_LARGEST_GPU_ROW = 2**16  # a program holds at least one row in its registers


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
) -> Any:
    """Neighbourhood routing (Ma et al., 2019, Algorithm 1).

    For each destination node u with in-neighbours v::

        c[u,k] = z[u,k]
        repeat `iterations` times:
            p[v,k] = softmax over k of  z[v,k] . c[u,k] / tau
            c[u,k] = unit(z[u,k] + sum over v of  w[v,u] * p[v,k] * z[v,k])

    Args:
        graph: A DGL graph or block. Its edges are used as they are.
        z: Channels of shape (nodes, K, d), or a pair for sources and destinations.
            They are meant to be unit vectors, and are not normalised here. On a typed graph,
            dicts by node type: a node routes its in-edges of all relations together.
        iterations: The number of routing iterations, T.
        tau: The softmax's temperature. Smaller values give harder assignments.
        edge_weight: ``w``, of shape (edges,) or (edges, 1). It has a gradient. On a typed
            graph, a dict by relation; one that is left out has 1.
        backend: ``"numba"`` (CPU), ``"triton"`` (GPU), ``"dgl"``, or ``"auto"`` for the
            fastest that can do the job. With ``"triton"``, the graph may stay on the CPU.

    Returns:
        ``c``, of shape (destination nodes, K, d); or a dict with it for every node type.

    Example:
        >>> import dgl
        >>> z = torch.tensor([[[1.0, 0.0]], [[0.0, 1.0]]])  # two nodes with one channel each
        >>> route(dgl.graph(([0], [1])), z, backend="dgl")[1]
        tensor([[0.7071, 0.7071]])
    """
    return run(graph, z, RoutingSpec(iterations, tau), edge_weight, backend)


def run(graph: Graph, z: Any, spec: RoutingSpec, weight: Any, backend: str) -> Any:
    """Do as ``route`` does, after the ReLU and the normalisation that ``spec`` asks for."""
    graph = checked_graph(graph, typed=is_by_type(z))
    given = checked_input(graph, z, weight)
    first = next(iter(given.z_src.values()))
    backend = choose_backend(backend, first)
    _check_devices(graph, first, backend)
    if backend == "dgl":
        c = dgl_ops.route(graph, given, spec)
    else:
        joined = fused.route(backend, *flattened(graph, given), spec)
        counts = given.dst_counts
        parts = joined.split(list(counts.values())) if len(counts) > 1 else [joined]
        c = dict(zip(counts, parts, strict=True))
    return c if is_by_type(z) else next(iter(c.values()))


def check_backend(backend: str) -> None:
    check_choice("backend", backend, ("auto", "dgl", "numba", "triton"))


def choose_backend(backend: str, z: Tensor) -> str:
    """Return the backend that will route ``z``. One that was named but cannot run is an error."""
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
    return _numba_install_problem()


def _triton_obstacle(z: Tensor) -> str | None:
    if z.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        return f"it takes float32 and 16-bit floats, not {z.dtype}"
    if math.prod(1 << (size - 1).bit_length() for size in z.shape[1:]) > _LARGEST_GPU_ROW:
        return f"K x d, each rounded up to a power of two, is over {_LARGEST_GPU_ROW:,}"
    problem = _triton_install_problem()
    if not (problem or z.is_cuda or fused.kernels_of("triton").INTERPRETED):
        return f"it takes tensors on a GPU (--device cuda), not on {z.device}"
    return problem


@functools.cache
def _triton_install_problem() -> str | None:
    try:
        version = importlib.import_module("triton").__version__
    except ImportError as error:
        return f"Triton does not import ({error}); pip install triton"
    if Version(version) < Version(_OLDEST_TRITON):
        return f"Triton {version} is too old; pip install 'triton>={_OLDEST_TRITON}'"
    return None


@functools.cache
def _numba_install_problem() -> str | None:
    try:
        numba = importlib.import_module("numba")
    except ImportError as error:
        return f"Numba does not import ({error})"
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None


def _check_devices(graph: Graph, z: Tensor, backend: str) -> None:
    """The GPU kernel also takes a graph on the CPU, and keeps a copy of its edges."""
    if z.device == graph.device or (backend == "triton" and graph.device.type == "cpu"):
        return
    remedy = "Move one of them with .to(device)"
    if z.is_cuda and not has_cuda():
        remedy = f"Use the triton backend, or get a CUDA build of DGL: {CUDA_DGL_INSTALL}"
    raise InputError(f"The input is on {z.device} and the graph on {graph.device}. {remedy}.")
