"""Exact inference, layer by layer.

It holds two layers' rows for all nodes, and the edges of one chunk of nodes at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.nn.steps import Step
from disen_dgl.routing.memory import reusing_memory
from disen_dgl.training.batching.graph_access import Hop, Store
from disen_dgl.training.settings.groups import ALL_NEIGHBOURS

_CHUNK_FLOATS = 2**27  # in the rows that one chunk gathers, at most


def infer(store: Store, steps: Sequence[Step], nodes: Tensor) -> Tensor:
    """The network's result for some nodes, in their order, on the CPU.

    On a partitioned graph, all processes call it together, each with nodes that it owns.
    """
    wanted = torch.zeros(store.num_nodes, dtype=torch.bool).index_fill_(0, nodes, True)
    distinct = wanted.nonzero()[:, 0] if len(nodes) else torch.zeros(1, dtype=torch.int64)
    total: Tensor | None = None

    def add_output(step: Step, chunk: Tensor, rows: Tensor) -> None:
        nonlocal total
        if step.output is None:
            return
        kept = wanted[chunk]
        output = step.output(rows if kept.all() else rows[kept.to(rows.device)]).cpu()
        total = output.new_zeros(len(distinct), *output.shape[1:]) if total is None else total
        total.index_add_(0, torch.searchsorted(distinct, chunk[kept]), output)

    table = run_steps(store, steps[:-1], _needed(store, steps, distinct)[:-1], add_output)
    with reusing_memory():
        for chunk, rows in _sweep(store, steps[-1], table, distinct):
            add_output(steps[-1], chunk, rows)
    assert total is not None  # the last step has an output
    return total if torch.equal(distinct, nodes) else total[torch.searchsorted(distinct, nodes)]


def run_steps(
    store: Store,
    steps: Sequence[Step],
    needed: Sequence[Tensor],
    visit: Callable[[Step, Tensor, Tensor], None] = lambda *_: None,
) -> Any:
    """The table of the last step's rows. Each step works out those of its ``needed`` nodes."""
    table = store.features
    for step, nodes in zip(steps, needed, strict=True):
        following = None
        with reusing_memory():
            for chunk, rows in _sweep(store, step, table, nodes):
                following = store.new_table(rows.shape[1]) if following is None else following
                store.put(following, chunk, rows)
                visit(step, chunk, rows)
        table = following
        if store.own_nodes is not None:
            store.team.wait()
    return table


def blocks(
    store: Store, table: Any, nodes: Tensor
) -> Iterator[tuple[Hop, Graph, Tensor, Tensor | None]]:
    """All edges into the nodes, in chunks: the hop, its block, its sources' rows, its weights."""
    for chunk in _chunks(nodes, store.in_degrees(nodes) + 1, _width(store, table)):
        hop = store.hop(chunk)
        block, weight = store.block(hop)
        yield hop, block, store.rows(table, hop.nodes), weight


def _sweep(store: Store, step: Step, table: Any, nodes: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    if not step.crosses_edges:
        for chunk in _chunks(nodes, torch.ones_like(nodes), _width(store, table)):
            yield chunk, step.apply(None, store.rows(table, chunk), None)
        return
    for hop, block, rows, weight in blocks(store, table, nodes):
        yield hop.nodes[: block.num_dst_nodes()].cpu(), step.apply(block, rows, weight)
        del hop, block, rows, weight  # before the next chunk's are made


def _needed(store: Store, steps: Sequence[Step], nodes: Tensor) -> list[Tensor]:
    """For each step, the nodes whose rows the last step's result for ``nodes`` depends on."""
    if store.own_nodes is not None:
        return [*[store.own_nodes] * (len(steps) - 1), nodes]
    needed = [nodes]
    for step in reversed(steps[1:]):
        if step.crosses_edges and 2 * len(nodes) > store.num_nodes:
            nodes = torch.arange(store.num_nodes)  # finding the few others costs more than they do
        elif step.crosses_edges:
            marks = torch.zeros(store.num_nodes, dtype=torch.bool).index_fill_(0, nodes, True)
            for chunk in _chunks(nodes, store.in_degrees(nodes) + 1, _width(store, None)):
                marks[store.in_edges(chunk, ALL_NEIGHBOURS)[0].cpu()] = True
            nodes = marks.nonzero()[:, 0]
        needed.append(nodes)
    return needed[::-1]


def _width(store: Store, table: Any) -> int:
    """The floats that one row takes, in the table or in a layer."""
    layer = store.settings.channels * store.settings.channel_width
    if isinstance(table, Tensor) and table.is_sparse:
        return max(layer, 10 * len(table.values()) // len(table))
    return max(layer, 0 if table is None else table.shape[1])


def _chunks(nodes: Tensor, costs: Tensor, width: int) -> Sequence[Tensor]:
    """A node that costs more than a chunk may ends one, whole."""
    groups = (costs.cumsum(0) - costs) // max(_CHUNK_FLOATS // width, 1)
    return torch.split(nodes, groups.unique_consecutive(return_counts=True)[1].tolist() or [0])
