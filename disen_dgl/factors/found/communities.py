"""Finds, for each node and channel, the community that the community loss teaches it.

The setting ``guide`` is the weight of that loss.
"""

import logging
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from torch import Tensor

from disen_dgl.data.adjacency import Adjacency
from disen_dgl.data.container import GraphData
from disen_dgl.data.prepare.edges import undirected
from disen_dgl.training.settings.groups import Settings

_MOST_FLOATS = 700_000_000  # in the messages: 2.8 GB
_MOST_EDGES = 12_000_000  # in both directions; more would get too few sweeps to settle
_FIRST_COUNT = 16
_STEP = 2**0.5  # between the numbers of communities that are tried
_WORTH_MORE = 0.02  # the gain in likelihood for which the search goes on
_COVERED = 0.9  # the share of training nodes that have a label of a group
_MOST_GROUPED_LABELS = 2000
_log = logging.getLogger(__name__)


def community_beliefs(data: GraphData, settings: Settings, seed: int) -> Tensor | None:
    """Return beliefs of shape (nodes, K, communities). A channel's width limits the communities.

    With labels, each group of them takes a channel, in which training nodes keep theirs.
    """
    # Imported on first use, because Numba then creates its cache folder.
    from disen_dgl.factors.found.belief_propagation import FREE, Outcome, propagate

    graph = undirected(data.adjacency)
    channels = settings.channels
    if not (room := room_for_communities(graph, settings)):
        _log.info("%s has too many links, or none, so the setting guide is left out.", data.name)
        return None
    groups = label_groups(data) if settings.labels else []
    groups = [group for group in groups if len(group) <= room][:channels]
    known = np.full((graph.num_nodes, channels), FREE)
    train = data.train_nodes.numpy()
    for channel, group in enumerate(groups):
        members = _members(data)[:, group]
        known[train, channel] = np.where(members.any(axis=1), members.argmax(axis=1), FREE)
    random = np.random.default_rng(seed)

    def attempt(count: int) -> Outcome:
        counts = [*map(len, groups), *[count] * (channels - len(groups))]
        return propagate(graph, np.array(counts), known, random)

    # With too many communities, beliefs do not settle. With too few, some are merged.
    count = min(_FIRST_COUNT, room)
    best = attempt(count)
    searching = len(groups) < channels and room == settings.channel_width
    step = _STEP if best.settled else 1 / _STEP
    while searching and 2 <= (following := min(round(count * step), room)) != count:
        found, count = attempt(following), following
        searching = found.fit > best.fit + _WORTH_MORE and found.settled == (step > 1)
        best = max(best, found, key=lambda outcome: outcome.fit)
    return torch.from_numpy(best.beliefs)


def room_for_communities(graph: Adjacency, settings: Settings) -> int:
    """Return how many communities a channel may have, or 0 if they cannot be looked for."""
    room = min(settings.channel_width, _MOST_FLOATS // max(graph.num_edges * settings.channels, 1))
    return room if room > 1 and 0 < graph.num_edges <= _MOST_EDGES else 0


def label_groups(data: GraphData) -> list[NDArray[Any]]:
    """Return sets of labels of which a training node has one. Each set divides the nodes."""
    if data.num_classes > _MOST_GROUPED_LABELS:
        return []
    members = _members(data).astype(np.float32)
    seen = np.flatnonzero(members.any(axis=0))
    if not data.multilabel or len(seen) < 2:
        return [seen] if len(seen) > 1 else []
    apart = (members[:, seen].T @ members[:, seen] == 0).astype(np.float32)
    # Two labels may never meet by chance, but those of one group also avoid the same others.
    shared = apart @ apart
    distances = np.where(apart, 1 / (1 + shared), 2) * (1 - np.eye(len(seen)))
    tree = hierarchy.linkage(squareform(distances), "complete")
    numbers = hierarchy.fcluster(tree, 1.5, "distance")
    groups = sorted((seen[numbers == number] for number in set(numbers)), key=min)
    return [g for g in groups if len(g) > 1 and members[:, g].any(axis=1).mean() >= _COVERED]


def _members(data: GraphData) -> NDArray[Any]:
    labels = data.labels[data.train_nodes].numpy()
    return labels if labels.ndim == 2 else labels[:, None] == np.arange(data.num_classes)
