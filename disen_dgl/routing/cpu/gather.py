"""Launches the passes of ``gather``: allocation, and the split over threads."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disen_dgl._dgl import Graph
from disen_dgl.routing.cpu import gather_passes as passes
from disen_dgl.routing.cpu.arrays import empty, flat
from disen_dgl.routing.cpu.gather_passes import BLOCK, GROUP, Blocks, Dots, Edges, Terms
from disen_dgl.routing.cpu.jit import Floats
from disen_dgl.routing.cpu.layout import Layout
from disen_dgl.routing.cpu.schedule import NODE_COST, Plan, plan_for
from disen_dgl.routing.cpu.simd import FOUR, LANES
from disen_dgl.routing.cpu.threads import run_parts
from disen_dgl.routing.cpu.tiles import EDGES_AT_ONCE

_CHUNK_FLOATS = 4096  # neighbours' rows in a chunk: half of a 32 kB first-level cache
_FEWEST_CHUNK_EDGES = 32
_NOTHING, _NO_ROWS = np.empty(0, np.float32), np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Setup:
    """What the backward pass needs to know of the forward pass, apart from tensors."""

    plan: Plan
    channels: int
    tau: float
    biased: bool
    shared: bool  # the values are the keys, so they have one gradient


def forward(
    graph: Graph,
    keys: Tensor,
    queries: Tensor,
    values: Tensor,
    bias: Tensor | None,
    weight: Tensor | None,
    tau: float,
    for_training: bool,
) -> tuple[Tensor, Setup, list[Tensor | None]]:
    """Return the sums, and then the setup and the tensors that ``backward`` takes."""
    plan, channels = plan_for(graph, torch.get_num_threads(), paired=False), keys.shape[1]
    setup = Setup(plan, channels, float(tau), biased=bias is not None, shared=values is keys)
    dots, biases, p = None, _NO_ROWS, _NO_ROWS
    if channels > 1:  # with one, p is always 1
        dots, p = _dots(keys, queries), _by_edge(setup, for_training)
        if bias is not None:
            biases = _padded(bias, p.shape[1]).reshape(len(bias), p.shape[1])
    terms = _terms(values, len(queries))
    _walk(setup, plan, dots, terms, Edges(biases, _weights(weight), p, _NOTHING))
    return _result(terms, values), setup, [keys, queries, values, weight, torch.from_numpy(p)]


def backward(
    setup: Setup, saved: Sequence[Any], grad: Tensor, needs_weight_grad: bool
) -> tuple[Tensor | None, Tensor, Tensor, Tensor | None, Tensor | None]:
    """Return the gradients for the keys, the queries, the values, the biases and the weights."""
    (keys, queries, values, weight, p), plan = saved, setup.plan
    routes, edge_count = setup.channels > 1, len(plan.schedule.sources)
    grad = grad.contiguous()
    score_grads, weight_grads = _by_edge(setup, routes), empty(edge_count * needs_weight_grad)
    edges = Edges(p.numpy(), _weights(weight), _NO_ROWS, _NOTHING)

    to_values = _terms(grad, len(values))
    _walk(setup, plan.reversed, None, to_values, edges)
    to_queries = _terms(keys, len(queries), 1 / setup.tau) if routes else None
    if routes or needs_weight_grad:
        found = edges._replace(found=score_grads, weight_grads=weight_grads)
        _walk(setup, plan, _dots(values, grad), to_queries, found, backward=True)
    key_grad: Tensor | None
    if to_queries is None:
        key_grad, query_grad = torch.zeros_like(keys), torch.zeros_like(queries)
        bias_grad = grad.new_zeros(edge_count if setup.biased else 0, 1)
    else:
        to_keys = _terms(queries, len(keys), 1 / setup.tau, to_values.out if setup.shared else None)
        _walk(setup, plan.reversed, None, to_keys, Edges(score_grads, _NOTHING, _NO_ROWS, _NOTHING))
        key_grad = None if setup.shared else _result(to_keys, keys)
        query_grad = _result(to_queries, queries)
        bias_grad = torch.from_numpy(score_grads[:, : setup.channels])
    return (
        key_grad,
        query_grad,
        _result(to_values, values),
        bias_grad if setup.biased else None,
        torch.from_numpy(weight_grads) if needs_weight_grad else None,
    )


def _walk(
    setup: Setup,
    plan: Plan,
    dots: Dots | None,
    terms: Terms | None,
    edges: Edges,
    backward: bool = False,
) -> None:
    dots = dots or Dots(_blocks(1, LANES), _NOTHING, _NOTHING)
    terms = terms or Terms(_blocks(1, LANES), _NOTHING, _NOTHING, 1.0, False)
    layout = _edge_layout(setup.channels)
    widest = BLOCK * max(len(dots.blocks.starts), len(terms.blocks.starts))
    chunk_edges = max(_CHUNK_FLOATS // widest, _FEWEST_CHUNK_EDGES)
    by_edge = (chunk_edges + EDGES_AT_ONCE) * LANES

    def walk_part(part: int) -> None:
        own, sums = empty(2, chunk_edges // NODE_COST * widest)
        p, shares, grads = by_edges = empty(3, layout.groups, by_edge)
        by_edges[:] = 1
        weight_grads = empty(by_edge) if len(edges.weight_grads) else _NOTHING
        shares = shares if len(edges.weights) else p
        scratch = passes.Scratch(own, sums, p, shares, grads, weight_grads)
        first, stop = plan.bounds[part : part + 2]
        options = (setup.tau, backward, chunk_edges)
        passes.walk(plan.schedule, layout, dots, terms, edges, scratch, *options, first, stop)

    run_parts(walk_part, plan.parts)


def _dots(rows: Tensor, own: Tensor) -> Dots:
    return Dots(_blocks(*rows.shape[1:]), _padded(rows, LANES), _padded(own, LANES))


def _terms(rows: Tensor, nodes: int, scale: float = 1.0, onto: Floats | None = None) -> Terms:
    blocks = _blocks(*rows.shape[1:])
    out = empty(nodes * blocks.row) if onto is None else onto
    return Terms(blocks, _padded(rows, LANES), out, scale, adds=onto is not None)


def _result(terms: Terms, like: Tensor) -> Tensor:
    """Return the sums in the shape of the rows of ``like``, without their padding."""
    _, channels, width = like.shape
    sums = terms.out.reshape(-1, channels, max(width, LANES))
    return torch.from_numpy(np.ascontiguousarray(sums[:, :, :width]))


def _padded(rows: Tensor, width: int) -> Floats:
    """Return the floats, with zeros after a last axis that is shorter than ``width``."""
    missing = width - rows.shape[-1]
    return flat(torch.nn.functional.pad(rows.detach(), (0, missing)) if missing > 0 else rows)


def _weights(weight: Tensor | None) -> Floats:
    return _NOTHING if weight is None else flat(weight)


def _by_edge(setup: Setup, needed: bool) -> Floats:
    groups = _edge_layout(setup.channels).groups
    return empty(len(setup.plan.schedule.sources) * needed, groups * GROUP)


@functools.cache
def _edge_layout(channels: int) -> Layout:
    """Return the layout of values by edge. Its sizes of a packed row are not used."""
    groups = -(-channels // GROUP)
    counted = np.zeros((groups, LANES), np.float32)
    counted[:, :GROUP] = np.arange(groups * GROUP).reshape(groups, GROUP) < channels
    return Layout(FOUR, groups, depth=0, row=0, folded=True, counted=counted)


@functools.cache
def _blocks(channels: int, width: int) -> Blocks:
    width = max(width, LANES)
    vectors = np.minimum(np.arange(0, width, LANES), width - LANES)
    if channels == 1:  # its share fills all lanes, so a block can take four of its vectors
        starts = np.resize(vectors, (1, -(-len(vectors) // GROUP), GROUP))
    else:  # a group is filled up with its last channel
        owners = np.minimum(np.arange(-(-channels // GROUP) * GROUP), channels - 1)
        starts = owners.reshape(-1, 1, GROUP) * width + vectors[:, None]
    floats = (starts[..., None] + np.arange(LANES)).ravel()
    used = np.zeros(len(floats), np.float32)
    used[np.unique(floats, return_index=True)[1]] = 1
    return Blocks(channels * width, starts.shape[1], starts.reshape(-1, GROUP), used)
