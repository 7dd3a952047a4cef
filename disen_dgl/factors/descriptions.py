"""What each factor is like, and a part of the graph that is small enough to show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from disen_dgl.data.arrays import from_tensor
from disen_dgl.data.container import GraphData, provenance_of
from disen_dgl.factors.explanation import Explanation
from disen_dgl.nn.features import select_rows

_NAMED = 5
_EDGES_JUDGED = 5000  # of each factor
_LEAST_CORRELATION = 0.1


@dataclass(frozen=True)
class Portrait:
    """
    Attributes:
        nodes: Those with the most edges in the factor, beyond its share of theirs.
        features, labels: Those that the two ends of its edges most have in common.
    """

    factor: int
    share: float
    stability: float | None
    nodes: list[str]
    features: list[str]
    labels: list[str]


def portraits(explanation: Explanation, chosen: NDArray[Any]) -> list[Portrait]:
    data, edges, agreement = explanation.data, explanation.edges, explanation.agreement
    factors, shares, random = explanation.factors, explanation.shares, np.random.default_rng(0)
    degrees = np.bincount(edges.ravel(), minlength=len(data.ids))
    feature_names, found = provenance_of(data).schema.feature_names(), []
    for factor in chosen.tolist():
        own = edges[:, factors == factor]
        excess = np.bincount(own.ravel(), minlength=len(degrees)) - shares[factor] * degrees
        typical = [node for node in _largest(excess) if excess[node] > 0]
        judged = torch.from_numpy(own[:, random.permutation(own.shape[1])[:_EDGES_JUDGED]])
        features = [from_tensor(select_rows(data.features, ends)) for ends in judged]
        labels = _shared(*_memberships(data, judged)) if data.class_names else []
        portrait = Portrait(
            factor=factor,
            share=float(shares[factor]),
            stability=float(agreement.by_channel[factor]) if agreement else None,
            nodes=node_names(data, np.array(typical, int)),
            features=[feature_names[column] for column in _shared(*features)],
            labels=[data.class_names[column] for column in labels],
        )
        found.append(portrait)
    return found


def node_names(data: GraphData, nodes: NDArray[Any]) -> list[str]:
    ids = data.ids[nodes]
    if data.types is None:
        return list(ids)
    return [f"{id} ({kind})" for id, kind in zip(ids, data.types.names_of(nodes), strict=True)]


def excerpt(
    explanation: Explanation, most_nodes: int, most_edges: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Some nodes, and the rows of edges among them: all, or those around a well-linked node."""
    edges, count = explanation.edges, len(explanation.data.ids)
    nodes = np.arange(count)
    if count > most_nodes:
        links = sparse.csr_array((np.ones(edges.shape[1], bool), tuple(edges)), (count, count))
        by_degree = np.argsort(-np.bincount(edges.ravel(), minlength=count), kind="stable")
        # The best linked of all may have so many neighbours that only a star would show.
        start = by_degree[min(count // 100, edges.shape[1] // 100)]
        near = breadth_first_order(links, start, directed=False, return_predecessors=False)
        nodes = np.sort(np.append(near, by_degree[~np.isin(by_degree, near)])[:most_nodes])
    shown = np.zeros(count, bool)
    shown[nodes] = True
    rows = np.flatnonzero(shown[edges].all(axis=0))
    return nodes, np.sort(np.random.default_rng(0).permutation(rows)[:most_edges])


def _memberships(data: GraphData, pairs: torch.Tensor) -> NDArray[Any]:
    labels = data.labels[pairs].numpy()
    members = labels if data.multilabel else labels[..., None] == np.arange(data.num_classes)
    return np.asarray(members[:, members.any(axis=2).all(axis=0)])


def _shared(first: Any, second: Any) -> list[int]:
    """The columns that go together at the two ends. A rare one must do so more clearly."""
    if not first.shape[0]:
        return []
    first, second = (sparse.csr_array(each, dtype=np.float64) for each in (first, second))
    mean = np.ravel((first + second).mean(axis=0)) / 2
    variance = np.ravel((first * first + second * second).mean(axis=0)) / 2 - mean**2
    covariance = np.ravel((first * second).mean(axis=0)) - mean**2
    clear = (variance > 1e-9) & (covariance > _LEAST_CORRELATION * variance)
    strength = np.where(clear, covariance, 0) / np.sqrt(np.where(clear, variance, 1))
    return [column for column in _largest(strength) if clear[column]]


def _largest(values: NDArray[Any]) -> list[int]:
    return [int(place) for place in np.argsort(-values, kind="stable")[:_NAMED]]
