"""Routing's forward + backward pass on a GPU: the Triton kernel against unfused operators.

python benchmarks/gpu.py [--rounds 10]

It needs no data: its graphs are generated, with skewed degrees. The share of the bandwidth
counts the bytes that no method can avoid: each input and output once.
"""

import argparse
import functools
from collections.abc import Callable
from typing import NamedTuple

import common
import torch
from torch import Tensor
from torch.nn.functional import normalize

from disen_dgl import route
from disen_dgl._dgl import Graph, dgl, has_cuda

ITERATIONS = 7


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
    inputs = (tuple(ids.to(device) for ids in graph.edges()), graph.num_dst_nodes())
    found = {
        "Triton kernel": functools.partial(route, graph, iterations=ITERATIONS, backend="triton"),
        "PyTorch": functools.partial(plain_route, *inputs),
        "torch.compile": functools.partial(torch.compile(plain_route, dynamic=False), *inputs),
    }
    if has_cuda():
        on_gpu = graph.to(device)
        found["DGL"] = functools.partial(route, on_gpu, iterations=ITERATIONS, backend="dgl")
    return found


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
    """Check that the implementations agree, and print a row for each."""
    torch.manual_seed(0)
    z = normalize(torch.randn(size.sources, size.channels, size.width, device=device), dim=-1)
    upstream, tasks = torch.randn_like(z[: size.destinations]), {}
    for way, function in ways(generated(size), device).items():
        task = functools.partial(both_passes, function, z.requires_grad_(), upstream)
        try:
            grad = task()
        except torch.cuda.OutOfMemoryError:
            common.print_row(name, way, "out of memory", *[""] * 4)
            continue
        if tasks:
            torch.testing.assert_close(grad, tasks["Triton kernel"](), rtol=1e-2, atol=1e-3)
        tasks[way] = task
    seconds = common.side_by_side(tasks, rounds)
    peaks = {way: extra_megabytes(task) for way, task in tasks.items()}
    needed = 3 * z.nbytes + 2 * upstream.nbytes + 2 * 8 * size.edges
    for way, each in seconds.items():
        common.print_row(
            *(name, way, f"{1000 * each:.2f}", f"{each / seconds['Triton kernel']:.1f}"),
            *(f"{peaks[way]:,.0f}", f"{peaks[way] / peaks['Triton kernel']:.1f}"),
            f"{needed / each / bandwidth:.1%}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "This benchmark needs a CUDA GPU.\n")
    common.print_machine("torch", "triton", "dgl")
    peak = copying_bandwidth()
    print(f"{torch.cuda.get_device_name()}: a copy moves {peak / 1e9:,.0f} GB/s")
    common.print_header(
        "Size", "Way", "ms", "Over the kernel's", "Peak MB", "Over the kernel's", "Of the bandwidth"
    )
    for label, each_size in SIZES.items():
        report(label, each_size, peak, options.rounds)


if __name__ == "__main__":
    main()
