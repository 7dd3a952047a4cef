"""Launches the kernel of ``gather``. A hub's segments run as nodes, and are then added up."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.gpu import kernels, launch
from disen_dgl.routing.gpu.launch import dense
from disen_dgl.routing.gpu.plan import Plan


def forward(
    graph: Graph,
    keys: Tensor,
    queries: Tensor,
    values: Tensor,
    bias: Tensor | None,
    weight: Tensor | None,
    tau: float,
    for_training: bool,
) -> tuple[Tensor, tuple[Plan, float], list[Tensor | None]]:
    """Return the sums, and then the setup and the tensors that ``backward`` takes."""
    inputs = [keys, queries, values, bias, weight]
    with launch.on_device_of(keys):
        plan = launch.plan_to_fit(graph, max(keys, values, key=lambda x: x.shape[2]))
        sums, by_segment = _empty_outputs(plan, values)
        if tiles := plan.with_hubs_cut.tiles:
            arguments = _arguments(plan, inputs, tau)
            no_gradients = (None, None, None, None)
            kernels.gather[(tiles,)](sums, by_segment, *no_gradients, 0, 0, **arguments)
        return _with_hubs(plan, sums, by_segment), (plan, tau), inputs


def backward(
    setup: tuple[Plan, float], saved: Sequence[Any], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    """Return the gradients for the keys, the queries, the values, the biases and the weights."""
    (plan, tau), (keys, queries, values, bias, weight) = setup, saved
    with launch.on_device_of(grad):
        arguments, grad = _arguments(plan, saved, tau), dense(grad)
        key_grad, value_grad = grad.new_zeros(keys.shape), grad.new_zeros(values.shape)
        bias_grad = None if bias is None else grad.new_empty(bias.shape)
        weight_grad = grad.new_empty(weight.shape) if needs_weight_grad else None
        query_grads = _empty_outputs(plan, queries)

        def run(outputs: Sequence[Any], first: int, stop: int, spill_base: int) -> None:
            arrays = (*query_grads, grad, *outputs)
            kernels.gather[(stop - first,)](*arrays, first, spill_base, **arguments)

        sums = launch.EdgeGradients(
            plan.with_hubs_cut, [key_grad, value_grad], bias_grad, weight_grad
        )
        sums.fill_by_tiles(run)
        return key_grad, _with_hubs(plan, *query_grads), value_grad, bias_grad, weight_grad


def _arguments(plan: Plan, inputs: Sequence[Any], tau: float) -> dict[str, Any]:
    keys, queries, values, bias, weight = (None if x is None else dense(x) for x in inputs)
    cut = plan.with_hubs_cut
    return {
        "edges": (keys, cut.sources, cut.edge_ids, weight, bias),
        "values": values,
        "targets": (queries, cut.nodes, cut.begins, cut.ends),
        "segments": len(plan.segment_hubs),
        "wide": cut.wide,
        "count": len(cut.nodes),
        "inverse_tau": 1 / float(tau),
        "TILING": launch.tile_shape(cut),
        "SHAPE": launch.row_shape(inputs[0]),
        "VALUE_SHAPE": launch.row_shape(inputs[2]),
        **launch.THREADS,
    }


def _empty_outputs(plan: Plan, like: Tensor) -> list[Tensor]:
    """Allocate a row for each destination, and one for each segment of a hub."""
    return [like.new_empty(len(each), *like.shape[1:]) for each in (plan.nodes, plan.segment_hubs)]


def _with_hubs(plan: Plan, by_node: Tensor, by_segment: Tensor) -> Tensor:
    if plan.hubs:  # unlike index_add, this adds in a fixed order
        totals = torch.segment_reduce(by_segment, "sum", offsets=plan.first_segments, unsafe=True)
        by_node[plan.nodes[: plan.hubs]] = totals
    return by_node
