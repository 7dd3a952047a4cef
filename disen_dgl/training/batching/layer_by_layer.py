"""Exact inference, layer by layer.

It holds two layers' rows for all nodes, and the edges of one chunk of nodes at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.io.progress import with_progress
from disen_dgl.nn.network import Computation, Step
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training.batching.graph_access import GraphAccess, Hop
from disen_dgl.training.devices import CPU
from disen_dgl.training.settings.parsing import ALL_NEIGHBOURS

_CHUNK_FLOATS = 2**27  # in the rows that one chunk gathers, at most
_ROW_BY_ROW_SPLIT = 64  # such a step's chunks are this much smaller, and so stay in the cache


def infer(access: GraphAccess, computation: Computation, nodes: Tensor) -> Tensor:
    """Return a network's result for some nodes, in their order, on the CPU.

    On a partitioned graph, all processes call it together, each with nodes that it owns.
    """
    wanted = torch.zeros(access.num_nodes, dtype=torch.bool).index_fill_(0, nodes, True)
    distinct = wanted.nonzero()[:, 0] if len(nodes) else torch.zeros(1, dtype=torch.int64)
    total: Tensor | None = None

    def add_term(place: int, chunk: Tensor, rows: Tensor) -> None:
        nonlocal total
        if place not in computation.read:
            return
        kept = wanted[chunk]
        term = computation.read_out({place: rows if kept.all() else rows[kept.to(rows.device)]})
        total = (
            torch.zeros(len(distinct), *term.shape[1:]).to(term.dtype) if total is None else total
        )
        total.index_add_(0, torch.searchsorted(distinct, chunk[kept]), term.cpu())

    run_steps(access, computation.steps, distinct, add_term, keep_last=False)
    assert total is not None  # the last step is read
    return total if torch.equal(distinct, nodes) else total[torch.searchsorted(distinct, nodes)]


def run_steps(
    access: GraphAccess,
    steps: Sequence[Step],
    nodes: Tensor,
    visit: Callable[[int, Tensor, Tensor], None] = lambda *_: None,
    keep_last: bool = True,
) -> Any:
    """Work out the last step's rows of some nodes, and return their table if it is to be kept.

    ``visit`` sees each step's place, with each chunk of nodes and their rows.
    """
    # A step that works row by row joins the pass before it, and so needs no table of its own.
    starts = [place for place, step in enumerate(steps) if step.crosses_edges or not place]
    table, needed = access.features, _needed(access, [steps[each] for each in starts], nodes)
    for start, stop, own in zip(starts, [*starts[1:], len(steps)], needed, strict=True):
        following, kept = None, keep_last or stop < len(steps)
        title = f"Pass {starts.index(start) + 1} of {len(starts)} over the graph"
        chunks = _apply_in_chunks(access, steps[start], table, own, title)
        del table  # so that a step which keeps a copy of its own can free it
        with reusing_memory():
            for chunk, rows in chunks:
                for place in range(start, stop):
                    rows = steps[place].apply(None, rows, None) if place > start else rows
                    visit(place, chunk, rows)
                if kept:
                    following = access.new_table(rows.shape[1]) if following is None else following
                    access.put(following, chunk, rows)
        table = following
        if kept and access.own_nodes is not None:
            access.group.wait()
    return table


def blocks(
    access: GraphAccess, table: Any, nodes: Tensor, title: str
) -> Iterator[tuple[Hop, Graph, Tensor, Tensor | None]]:
    """Yield all edges into the nodes, in chunks: a hop, its block, its rows and its weights.

    ``title`` names the work in the lines that show its progress.
    """
    for chunk in _chunks(nodes, access.in_degrees(nodes) + 1, _width(access, table), title):
        hop = access.hop(access.beside_edges(chunk))
        block, weight = access.block(hop)
        yield hop, block, access.rows(table, hop.nodes), weight


def _apply_in_chunks(
    access: GraphAccess, step: Step, table: Any, nodes: Tensor, title: str
) -> Iterator[tuple[Tensor, Tensor]]:
    if not step.crosses_edges:
        costs = torch.full_like(nodes, _ROW_BY_ROW_SPLIT)
        for chunk in _chunks(nodes, costs, _width(access, table), title):
            yield chunk, step.apply(None, access.rows(table, chunk), None)
        return
    if _reads_most_rows(access, table, nodes) and (router := step.on_all_rows(table)):
        everyone, width = torch.arange(len(table)), _width(access, table)
        del table
        for chunk in _chunks(nodes, access.in_degrees(nodes) + 1, width, title):
            sources, _, edges = access.in_edges(chunk, ALL_NEIGHBOURS)
            starts = torch.cat([chunk.new_zeros(1), access.in_degrees(chunk).cumsum(0)])
            block, weight = access.block(Hop(everyone, starts, sources, edges))
            yield chunk, router(block, chunk, weight)
        return
    for hop, block, rows, weight in blocks(access, table, nodes, title):
        yield hop.nodes[: block.num_dst_nodes()].cpu(), step.apply(block, rows, weight)
        del hop, block, rows, weight  # before the next chunk's are made


def _reads_most_rows(access: GraphAccess, table: Any, nodes: Tensor) -> bool:
    """Return whether the table is in this process's memory, and the nodes have many edges."""
    on_cpu = isinstance(table, Tensor) and table.device == access.device == CPU
    return on_cpu and int(access.in_degrees(nodes).sum()) >= access.num_nodes


def _needed(access: GraphAccess, steps: Sequence[Step], nodes: Tensor) -> list[Tensor]:
    """Return, for each step, the nodes on whose rows the result for ``nodes`` depends."""
    if access.own_nodes is not None:
        return [*[access.own_nodes] * (len(steps) - 1), nodes]
    needed = [nodes]
    for step in reversed(steps[1:]):
        if step.crosses_edges and 2 * len(nodes) > access.num_nodes:
            nodes = torch.arange(access.num_nodes)  # finding the few others costs more than they do
        elif step.crosses_edges:
            own = access.beside_edges(nodes)
            marks = own.new_zeros(access.num_nodes, dtype=torch.bool).index_fill_(0, own, True)
            costs = access.in_degrees(nodes) + 1
            for chunk in _chunks(own, costs, _width(access, None), "Finding neighbours"):
                marks.index_fill_(0, access.in_edges(chunk, ALL_NEIGHBOURS)[0], True)
            nodes = marks.nonzero()[:, 0].cpu()
        needed.append(nodes)
    return needed[::-1]


def _width(access: GraphAccess, table: Any) -> int:
    """Return the floats that one row takes, in the table or in a layer."""
    layer = access.settings.channels * access.settings.channel_width
    if isinstance(table, Tensor) and table.is_sparse:
        return max(layer, 10 * len(table.values()) // len(table))
    return max(layer, 0 if table is None else table.shape[1])


def _chunks(nodes: Tensor, costs: Tensor, width: int, title: str) -> Iterator[Tensor]:
    """Split the nodes into chunks of about equal cost. No node's edges are split."""
    groups = (costs.cumsum(0) - costs) // max(_CHUNK_FLOATS // width, 1)
    sizes = groups.unique_consecutive(return_counts=True)[1].tolist() or [0]
    return with_progress(torch.split(nodes, sizes), f"{title}, chunk")
