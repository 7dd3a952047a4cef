"""Routing's forward + backward pass on a GPU: the Triton kernel against unfused operators.

python benchmarks/gpu.py [--rounds 10]

It needs no data: its graphs are generated, with skewed degrees. The share of the bandwidth
counts the bytes that no method can avoid: each input and output once. A second table times
whole epochs of ``fit``, with validation. What fails gets a row that says why, and the rest goes on.
"""

import argparse
import contextlib
import functools
import importlib.util
import statistics
from collections.abc import Callable, Iterator
from math import nan
from typing import NamedTuple

import common
import torch
from torch import Tensor
from torch.nn.functional import normalize

from disen_dgl import fit, load, route
from disen_dgl._dgl import Graph, dgl, has_cuda

ITERATIONS = 7
KERNEL = "Triton kernel"
TRAININGS = {
    "DisenGCN, kernel": {"model": "disengcn", "backend": "triton"},
    "DisenGCN, DGL": {"model": "disengcn", "backend": "dgl"},
    "Residual, kernel": {"model": "residual", "backend": "triton"},
    "GCN, DGL": {"model": "gcn"},
}


class Size(NamedTuple):
    sources: int
    destinations: int
    edges: int
    channels: int
    width: int


SIZES = {
    "Pubmed's": Size(19_717, 19_717, 88_648, 8, 8),
    "BlogCatalog's": Size(10_312, 10_312, 667_966, 8, 16),
    "ogbn-arxiv's": Size(169_343, 169_343, 2_315_598, 8, 16),
    "An ogbn-products block's": Size(640_000, 66_000, 990_000, 8, 16),
}


def generated(size: Size) -> Graph:
    """Return a random graph. A sampled block's in-degrees are alike, and a whole graph's skewed."""
    whole = size.sources == size.destinations
    popularity = torch.empty(size.sources).log_normal_(0, 1.3)
    sources, destinations = (torch.multinomial(popularity, size.edges, True) for _ in range(2))
    destinations = destinations if whole else torch.arange(size.edges) % size.destinations
    return dgl.create_block((sources, destinations), size.sources, size.destinations)


def iteration(own: Tensor, c: Tensor, neighbours: Tensor, destinations: Tensor) -> Tensor:
    p = (neighbours * c.index_select(0, destinations)).sum(-1, keepdim=True).softmax(1)
    return normalize(own.index_add(0, destinations, p * neighbours), dim=-1)


def plain_route(ends: tuple[Tensor, Tensor], count: int, z: Tensor) -> Tensor:
    neighbours, c = z.index_select(0, ends[0]), z[:count]
    for _ in range(ITERATIONS):
        c = iteration(z[:count], c, neighbours, ends[1])
    return c


def ways(graph: Graph, device: str) -> dict[str, Callable[[Tensor], Tensor]]:
    """Return each implementation of routing on this graph, as a function of ``z``."""
    ends = functools.cache(lambda: tuple(ids.to(device) for ids in graph.edges()))
    compiled = functools.cache(lambda: torch.compile(plain_route, dynamic=False))
    on_gpu, count = functools.cache(lambda: graph.to(device)), graph.num_dst_nodes()
    found = {  # each prepares itself in its first call, where a failure is caught
        KERNEL: lambda z: route(graph, z, ITERATIONS, backend="triton"),
        "PyTorch": lambda z: plain_route(ends(), count, z),
        "torch.compile": lambda z: compiled()(ends(), count, z),
    }
    if has_cuda():
        found["DGL"] = lambda z: route(on_gpu(), z, ITERATIONS, backend="dgl")
    return found


@contextlib.contextmanager
def row_on_failure(*cells: str, blanks: int) -> Iterator[None]:
    """Print a row with the error, in place of ending the run."""
    try:
        yield
    except Exception as error:  # torch, its compiler, Triton and DGL each have their own
        cause = f"{type(error).__name__}: {error}".splitlines()[0].replace("|", "/")[:160]
        common.print_row(*cells, f"failed: {cause}", *[""] * blanks)


def both_passes(way: Callable[[Tensor], Tensor], z: Tensor, upstream: Tensor) -> Tensor:
    (grad,) = torch.autograd.grad(way(z), z, upstream)
    if z.is_cuda:
        torch.cuda.synchronize()
    return grad


def extra_megabytes(task: Callable[[], object]) -> float:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    task()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def copying_bandwidth() -> float:
    """Return the bytes that a large copy on this GPU reads and writes in a second."""
    source, target = torch.empty(2, 2**27, device="cuda")

    def copy() -> None:
        for _ in range(10):
            target.copy_(source)
        torch.cuda.synchronize()

    return 20 * source.nbytes / common.side_by_side({"copy": copy}, 5)["copy"]


def report(name: str, size: Size, bandwidth: float, rounds: int, device: str = "cuda") -> None:
    """Print a row for each implementation, with how far its gradient is from the kernel's."""
    torch.manual_seed(0)
    z = normalize(torch.randn(size.sources, size.channels, size.width, device=device), dim=-1)
    upstream = torch.randn_like(z[: size.destinations])
    tasks, grads, peaks = {}, {}, {}
    for way, function in ways(generated(size), device).items():
        task = functools.partial(both_passes, function, z.requires_grad_(), upstream)
        with row_on_failure(name, way, blanks=5):
            grads[way] = task().cpu()
            peaks[way], tasks[way] = extra_megabytes(task), task
    seconds = common.side_by_side(tasks, rounds)
    needed = 3 * z.nbytes + 2 * upstream.nbytes + 2 * 8 * size.edges
    for way, each in seconds.items():
        error = (grads[way] - grads[KERNEL]).norm() / grads[way].norm() if KERNEL in grads else nan
        common.print_row(
            *(name, way, f"{1000 * each:.2f}", f"{each / seconds.get(KERNEL, nan):.1f}"),
            *(f"{peaks[way]:,.0f}", f"{peaks[way] / peaks.get(KERNEL, nan):.1f}"),
            *(f"{needed / each / bandwidth:.1%}", f"{error:.0e}"),
        )


def report_epochs(name: str, size: Size, rounds: int, device: str = "cuda") -> None:
    """Print each training's median epoch, without the first, which compiles the kernels."""
    torch.manual_seed(0)
    graph = dgl.graph(generated(size).edges(), num_nodes=size.sources)
    graph.ndata["feat"] = torch.randn(size.sources, 128)
    graph.ndata["label"] = graph.ndata["feat"][:, :8].argmax(1)
    data, shape = load(graph), {"channels": size.channels, "channel_width": size.width, "layers": 2}
    length = {"epochs": rounds + 1, "patience": rounds + 1, "fanout": "full"}
    for way, settings in TRAININGS.items():
        with row_on_failure(name, way, blanks=0):
            history = fit(data, device=device, **shape, **length, **settings).history
            seconds = statistics.median(epoch.seconds for epoch in history[1:])
            common.print_row(name, way, f"{1000 * seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "This benchmark needs a CUDA GPU.\n")
    common.print_machine(*filter(importlib.util.find_spec, ("torch", "triton", "dgl")))
    peak = copying_bandwidth()
    print(f"{torch.cuda.get_device_name()}: a copy moves {peak / 1e9:,.0f} GB/s")
    common.print_header(
        *("Size", "Way", "ms", "Over the kernel's", "Peak MB", "Over the kernel's"),
        *("Of the bandwidth", "Gradient's difference"),
    )
    for label, size in SIZES.items():
        with row_on_failure(label, "All", blanks=5):
            report(label, size, peak, options.rounds)
    common.print_header("Size", "Training", "ms an epoch")
    for label, size in SIZES.items():
        if size.sources == size.destinations:
            with row_on_failure(label, "All", blanks=0):
                report_epochs(label, size, options.rounds)


if __name__ == "__main__":
    main()
