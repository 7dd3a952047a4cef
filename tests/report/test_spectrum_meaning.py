import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disen_dgl import load, spectral
from disen_dgl.report.sides import sides_and_classes
from disen_dgl.report.spectrum_meaning import against_classes, meaning
from disen_dgl.spectral.homophily import neighbour_likeness, two_step_likeness, unweighted_links

NODES = np.arange(200)


def two_blocks(inside, across):
    return nx.planted_partition_graph(2, 100, inside, across, seed=0)


def answers(graph, labels=None, **reading):
    edges = pd.DataFrame(graph.edges, columns=["source", "target"])
    nodes = None if labels is None else pd.DataFrame({"id": list(graph), "label": labels})
    data = load(edges, nodes=nodes, **reading)
    return meaning(data, spectral.analyze(data))


def test_likeness_against_listed_pairs():
    graph, classes = nx.karate_club_graph(), np.random.default_rng(0).integers(-1, 3, 34)
    known = classes >= 0
    labels = sparse.csr_array(np.eye(3)[classes] * known[:, None])
    links = unweighted_links(spectral.normalized_adjacency(graph))
    nx.set_node_attributes(graph, dict(enumerate(classes)), "class")
    labelled = graph.subgraph(np.flatnonzero(known))
    near = neighbour_likeness(links, labels, known)
    assert near.support == len(labelled.edges)
    assert near.correlation == pytest.approx(
        nx.attribute_assortativity_coefficient(labelled, "class")
    )

    mixing = np.zeros((3, 3))
    for middle in graph:
        around = [classes[each] for each in graph[middle] if known[each]]
        for pair in itertools.permutations(around, 2):
            mixing[pair] += 1 / (len(around) - 1)
    mixing /= mixing.sum()
    far = two_step_likeness(links, labels, known)
    assert (far.observed, far.chance) == pytest.approx((mixing.trace(), (mixing @ mixing).sum()))


@pytest.mark.parametrize(
    ("graph", "labels", "expected"),
    [
        (two_blocks(0.1, 0.003), NODES // 100, ["should help", "clearly", "sides follow"]),
        (two_blocks(0.1, 0.003), NODES % 2, ["unlikely to help", "clearly", "do not follow"]),
        (two_blocks(0.09, 0.06), NODES // 100, ["weakly", "no clear halves", "sides"]),
        (two_blocks(0, 0.1), NODES // 100, ["two steps", "no clear halves", "do not follow"]),
        (two_blocks(0.1, 0.025), None, ["no telling", "loosely"]),
    ],
)
def test_headlines(graph, labels, expected):
    for answer, words in zip(answers(graph, labels), expected, strict=True):
        assert words in answer.headline


def test_values_are_compared_by_rank():
    values = np.exp(NODES / 10)
    smoothing, _ = answers(nx.path_graph(200), values, label="label", task="regress")
    assert "Over 199 links, the labels of the two ends correlate at 1.00" in smoothing.evidence


def test_outlying_group_is_not_called_a_half():
    graph = nx.gnm_random_graph(300, 3000, seed=0)
    nx.add_path(graph, [0, *range(300, 305)])
    _, division = answers(graph, np.arange(305) % 2)
    assert "small outlying group" in division.headline


def test_class_on_both_sides_has_no_misplaced_nodes():
    sides = np.array([0] * 8 + [1] * 8 + [-1])
    classes = np.array([0, 0, 0, 0, 0, 2, 2, -1, 1, 1, 1, 1, 1, 0, 2, 2, 0])
    compared = sides_and_classes(sides, classes)
    assert compared.counts.tolist() == [[5, 1], [0, 5], [2, 2]]
    assert np.flatnonzero(compared.disagrees).tolist() == [13]
    assert against_classes(compared, ["left", "right", "neutral"], "side").evidence == (
        "Of 15 labelled nodes, 10 lie where their class does, and 1 disagrees with its side. "
        "The other 4 are of a class that fits no side: 'neutral'."
    )
