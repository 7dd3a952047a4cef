"""How much memory training takes, roughly: enough to tell what cannot fit."""

import torch

from disen_dgl.data.partitions import Parts
from disen_dgl.errors import InputError
from disen_dgl.nn.registry import traits_of
from disen_dgl.training.devices import CPU, free_memory
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.settings.parsing import ALL_NEIGHBOURS
from disen_dgl.training.task import Task

_COMFORTABLE_BYTES = 4e9  # fixed, so that most machines choose alike
_EDGE_BYTES = 64  # the graph, the kernel's schedule, and what building that takes
_WEIGHT_COPIES = 5  # with the gradient, Adam's two moments and the best epoch's


def suits_full_graph(task: Task, settings: Settings, device: torch.device) -> bool:
    half = free_memory(device) / 2
    return _pass_bytes(task, settings) <= (min(half, _COMFORTABLE_BYTES) if device == CPU else half)


def check_fits(task: Task, settings: Settings, device: torch.device) -> None:
    """Refuse settings that cannot fit in the device's memory, before any time is spent."""
    data, width = task.data, settings.channels * settings.channel_width
    weights = 4 * _WEIGHT_COPIES * data.num_features * width
    tables = 4 * 2 * len(data.ids) * width * bool(settings.fanout and device == CPU)
    one_pass, free = _pass_bytes(task, settings), free_memory(device)
    if weights + max(one_pass, tables) <= free:
        return
    if weights + tables > free:
        remedy = "Use fewer or narrower channels"
    elif settings.fanout:
        remedy = "Lower --batch-size or --fanout"
    else:
        remedy = "Sample it with --fanout 15,10,5"
    raise InputError(
        f"Training on {data.name} with these settings needs about "
        f"{(weights + max(one_pass, tables)) / 1e9:,.1f} GB on {device}, and {free / 1e9:,.1f} GB "
        f"are free. {remedy}."
    )


def _pass_bytes(task: Task, settings: Settings) -> float:
    """Return the memory of one batch's forward and backward pass."""
    data, traits = task.data, traits_of(settings.model)
    nodes, edges = len(data.ids), data.num_edges
    sizes: list[tuple[float, float]] = [(nodes, edges)] * settings.layers
    if task.own_batches:
        sizes = [(task.own_batches.nodes, 0)] * 3
    elif settings.fanout:
        seeds = settings.batch_size * (2 if settings.consistency else 1)
        sizes, reached = [], float(min(seeds, nodes))
        for fanout in reversed(settings.fanout):
            degree = edges / nodes if fanout == ALL_NEIGHBOURS else min(fanout, edges / nodes)
            sizes.append((min(reached * (1 + degree), nodes), reached * degree))
            reached = sizes[-1][0]
    width = settings.channels * settings.channel_width
    unfused = "iterations" in traits.settings and settings.backend in ("dgl", "torch")
    by_edge = settings.channels * (2 * settings.iterations * unfused + traits.floats_per_edge)
    by_node = width * (traits.floats_per_node + 2 * settings.iterations * unfused)
    floats = sum(rows * by_node + links * by_edge for rows, links in sizes)
    rows, links = sizes[-1]
    inputs = data.num_features * (isinstance(data, Parts) or not data.features.is_sparse)
    return 4 * (floats + rows * (2 * width + inputs)) + links * _EDGE_BYTES
