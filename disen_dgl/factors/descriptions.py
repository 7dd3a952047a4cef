"""What each factor is like, and a part of the graph that is small enough to show."""

from collections.abc import Iterator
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
_SAMPLED_EDGES = 5000  # of each factor
_LEAST_CORRELATION = 0.1


@dataclass(frozen=True)
class FactorDescription:
    factor: int
    share: float
    stability: float | None
    nodes: list[str]  # those with the most edges in the factor, beyond what its share predicts
    features: list[str]  # those that the two ends of its edges most have in common
    labels: list[str]  # likewise


def describe_factors(explanation: Explanation, chosen: NDArray[Any]) -> Iterator[FactorDescription]:
    data, edges, agreement = explanation.data, explanation.edges, explanation.agreement
    factors, shares, random = explanation.factors, explanation.shares, np.random.default_rng(0)
    degrees = np.bincount(edges.ravel(), minlength=len(data.ids))
    feature_names, (_, members) = provenance_of(data).schema.feature_names(), classes_of(data)
    labelled = np.diff(members.indptr) > 0
    for factor in chosen.tolist():
        own = edges[:, factors == factor]
        excess = np.bincount(own.ravel(), minlength=len(degrees)) - shares[factor] * degrees
        sample = own[:, random.permutation(own.shape[1])[:_SAMPLED_EDGES]]
        features = [from_tensor(select_rows(data.features, torch.tensor(end))) for end in sample]
        labels = [members[end] for end in sample[:, labelled[sample].all(axis=0)]]
        yield FactorDescription(
            factor=factor,
            share=float(shares[factor]),
            stability=float(agreement.by_channel[factor]) if agreement else None,
            nodes=node_names(data, _largest_positive(excess)),
            features=[feature_names[column] for column in _shared(*features)],
            labels=[data.class_names[column] for column in _shared(*labels)],
        )


def classes_of(data: GraphData) -> tuple[NDArray[Any], sparse.csr_array]:
    """Return each node's one class number, or -1, and a sparse (nodes, classes) of memberships."""
    labels, none = data.labels.numpy(), np.full(len(data.ids), -1)
    if data.multilabel:
        return none, sparse.csr_array(labels)
    numbers = labels if data.class_names else none
    nodes = np.flatnonzero(numbers >= 0)
    ones = (np.ones(len(nodes)), (nodes, numbers[nodes]))
    return numbers, sparse.csr_array(ones, (len(numbers), data.num_classes))


def node_names(data: GraphData, nodes: NDArray[Any]) -> list[str]:
    ids = data.ids[nodes]
    if data.types is None:
        return list(ids)
    return [f"{id} ({kind})" for id, kind in zip(ids, data.types.names_of(nodes), strict=True)]


def excerpt(
    explanation: Explanation, most_nodes: int, most_edges: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Choose nodes around a well-linked one, or all. Returns them and their edges' row numbers."""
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


def _shared(first: Any, second: Any) -> NDArray[Any]:
    """Return the columns that vary together at the edges' two ends. Rare ones count for less."""
    if not first.shape[0]:
        return np.empty(0, int)
    first, second = (sparse.csr_array(each, dtype=np.float64) for each in (first, second))
    mean = np.ravel((first + second).mean(axis=0)) / 2
    variance = np.ravel((first * first + second * second).mean(axis=0)) / 2 - mean**2
    covariance = np.ravel((first * second).mean(axis=0)) - mean**2
    clear = (variance > 1e-9) & (covariance > _LEAST_CORRELATION * variance)
    return _largest_positive(np.where(clear, covariance, 0) / np.sqrt(np.where(clear, variance, 1)))


def _largest_positive(values: NDArray[Any]) -> NDArray[Any]:
    places = np.argsort(-values, kind="stable")[:_NAMED]
    return places[values[places] > 0]
