"""Routing's forward + backward pass: the fused kernel, DGL's operators and plain PyTorch.

python benchmarks/routing.py [speed] [gathering] [bias] [memory] [growth] [--quick]

--quick leaves out plain PyTorch, which takes most of the time.
"""

import time
from collections.abc import Callable
from functools import partial

import common
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from disen_dgl import load, route
from disen_dgl._dgl import Graph, dgl
from disen_dgl.routing.cpu.jit import register_lanes
from disen_dgl.routing.frontend import gather

ITERATIONS = 7
THREADS = 2
OTHER_SHAPES = [(4, 16), (12, 10)]
SHAPES = {"blogcatalog": [(8, 16), *OTHER_SHAPES], "pubmed": [(8, 8), *OTHER_SHAPES]}
GATHER_SHAPES = [(4, 8, 16), (4, 16, 16), (8, 8, 8), (8, 16, 32), (1, 1, 64)]
GROWING = [(10_000, 650_000, (8, 16)), (20_000, 90_000, (8, 8))]  # nodes, edges, K x d


WAYS = ("numba", "dgl", "torch")


def both_passes(way: str, graph: Graph, shape: tuple[int, int]) -> Callable[[], Tensor]:
    torch.manual_seed(0)
    z = normalize(torch.randn(graph.num_nodes(), *shape), dim=-1).requires_grad_()
    upstream = torch.randn_like(z)
    return lambda: torch.autograd.grad(route(graph, z, ITERATIONS, backend=way), z, upstream)[0]


def useful_flop(graph: Graph, shape: tuple[int, int]) -> int:
    """Two products an edge forward and four backward. Recomputation and exp do not count."""
    return 6 * 2 * graph.num_edges() * shape[0] * shape[1] * ITERATIONS


def timed_ways(quick: bool) -> list[str]:
    return [way for way in WAYS if not (quick and way == "torch")]


def timing_cells(seconds: dict[str, float]) -> list[str]:
    """Return each way's milliseconds, and then how many times slower the unfused ways are."""
    times = (f"{seconds[way] * 1000:,.0f}" if way in seconds else "" for way in WAYS)
    unfused = (seconds.get(way) for way in ("dgl", "torch"))
    return [*times, *(f"{each / seconds['numba']:.1f}" if each else "" for each in unfused)]


def speed(rounds: int, quick: bool) -> None:
    common.print_header(
        *("Graph", "K x d", "Fused, ms", "DGL, ms", "PyTorch, ms"),
        *("DGL / fused", "PyTorch / fused", "Fused GFLOP/s", "Matrix product GFLOP/s"),
    )
    square = torch.randn(1024, 1024)
    for name, shapes in SHAPES.items():
        graph = load(name).graph
        for shape in shapes:
            tasks = {way: both_passes(way, graph, shape) for way in timed_ways(quick)}
            torch.testing.assert_close(tasks["numba"](), tasks["dgl"](), rtol=1e-3, atol=1e-3)
            seconds = common.side_by_side({**tasks, "product": lambda: square @ square}, rounds)
            common.print_row(
                name,
                "{} x {}".format(*shape),
                *timing_cells(seconds),
                f"{useful_flop(graph, shape) / seconds['numba'] / 1e9:.0f}",
                f"{2 * len(square) ** 3 / seconds['product'] / 1e9:.0f}",
            )


def gather_passes(way: str, graph: Graph, shape: tuple[int, int, int]) -> Callable[[], object]:
    torch.manual_seed(0)
    (channels, d, e), nodes = shape, graph.num_nodes()
    inputs = [torch.randn(nodes, channels, width, requires_grad=True) for width in (d, d, e)]
    upstream = torch.randn(nodes, channels, e)
    return lambda: torch.autograd.grad(gather(graph, *inputs, backend=way), inputs, upstream)


def bare_reads(graph: Graph, shape: tuple[int, int, int]) -> Callable[[], object]:
    """Gathering's six reads of a row for each edge, as plain sums by torch's fastest operator."""
    (channels, d, e), (starts, sources, _) = shape, graph.adj_tensors("csc")
    keys, queries, values, grads = (
        torch.randn(len(starts) - 1, channels * w) for w in (d, d, e, e)
    )
    add_up = partial(embedding_bag, sources, offsets=starts[:-1], mode="sum")
    return lambda: [add_up(rows) for rows in (keys, values, grads, values, keys, queries)]


def gathering(rounds: int, quick: bool) -> None:
    common.print_header(
        *("Graph", "K, d, e", "Fused, ms", "DGL, ms", "PyTorch, ms"),
        *("DGL / fused", "PyTorch / fused", "DGL / bare reads"),
    )
    for name in SHAPES:
        graph = load(name).graph
        for shape in GATHER_SHAPES:
            tasks = {way: gather_passes(way, graph, shape) for way in timed_ways(quick)}
            torch.testing.assert_close(tasks["numba"](), tasks["dgl"](), rtol=1e-3, atol=1e-2)
            seconds = common.side_by_side(tasks | {"reads": bare_reads(graph, shape)}, rounds)
            most = f"{seconds['dgl'] / seconds['reads']:.1f}"
            common.print_row(name, ", ".join(map(str, shape)), *timing_cells(seconds), most)


def biased_seconds(graph: Graph, shape: tuple[int, ...], rounds: int) -> list[float]:
    """Time routing (K, d) or gathering (K, d, e), without a bias and with one that learns."""
    torch.manual_seed(0)
    channels, d, *e = shape
    forward, widths = (gather, (d, d, *e)) if e else (route, (d,))
    inputs = [torch.randn(graph.num_nodes(), channels, width) for width in widths]
    inputs = [normalize(each, dim=-1).requires_grad_() for each in inputs]
    upstream = torch.randn_like(inputs[-1])

    def seconds(bias: Tensor | None) -> float:
        started, learned = time.thread_time(), inputs if bias is None else [*inputs, bias]
        torch.autograd.grad(forward(graph, *inputs, edge_bias=bias), learned, upstream)
        return time.thread_time() - started

    logits = torch.randn(graph.num_edges(), channels, requires_grad=True)
    measures = {"without": partial(seconds, None), "with": partial(seconds, logits)}
    return [min(each[1:]) for each in common.in_turns(measures, 1 + rounds).values()]


def bias(rounds: int, quick: bool) -> None:
    """The difference is small beside the noise, so this takes one thread's least CPU time."""
    common.print_header("Graph", "Pass", "K, d, e", "No bias, ms", "With a bias, ms", "Ratio")
    torch.set_num_threads(1)
    for name, shapes in SHAPES.items():
        graph = load(name).graph
        for shape in [*shapes, *(each for each in GATHER_SHAPES if each[0] > 1)]:
            plain, biased = biased_seconds(graph, shape, rounds)
            common.print_row(
                name,
                "routing" if len(shape) == 2 else "gathering",
                ", ".join(map(str, shape)),
                *(f"{plain * 1000:,.0f}", f"{biased * 1000:,.0f}", f"{biased / plain:.2f}"),
            )
    torch.set_num_threads(THREADS)


def first_call_megabytes(way: str, name: str) -> float:
    """It includes what a backend derives from the graph, but not loading the backend."""
    torch.set_num_threads(THREADS)
    both_passes(way, load("karate").graph, SHAPES[name][0])()
    return common.extra_peak_megabytes(both_passes(way, load(name).graph, SHAPES[name][0]))


def memory(rounds: int, quick: bool) -> None:
    common.print_header("Graph", "K x d", "Fused, MB", "DGL, MB", "PyTorch, MB", "Fused / DGL")
    for name, shapes in SHAPES.items():
        peaks = [
            common.in_new_process(first_call_megabytes, way, name) for way in timed_ways(quick)
        ]
        cells = [f"{peak:,.0f}" for peak in peaks] + [""] * (len(WAYS) - len(peaks))
        common.print_row(name, "{} x {}".format(*shapes[0]), *cells, f"{peaks[0] / peaks[1]:.2f}")


def growth(rounds: int, quick: bool) -> None:
    common.print_header("Nodes, edges", "K x d", "Fused, ms", "Ten times the size, ms", "Growth")
    for nodes, edges, shape in GROWING:
        tasks = {}
        for scale in (1, 10):
            torch.manual_seed(0)
            ends = tuple(torch.randint(nodes * scale, (2, edges * scale)))
            graph = dgl.graph(ends, num_nodes=nodes * scale)
            tasks[str(scale)] = both_passes("numba", graph, shape)
        small, large = common.side_by_side(tasks, 3 * rounds).values()
        common.print_row(
            f"{nodes:,}, {edges:,}",
            "{} x {}".format(*shape),
            *(f"{small * 1000:,.0f}", f"{large * 1000:,.0f}", f"{large / small:.1f}"),
        )


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    print(f"The CPU's registers have {register_lanes()} lanes.")
    common.run_parts(__doc__, (speed, gathering, bias, memory, growth), rounds=3, quick=False)
