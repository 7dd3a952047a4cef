import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disen_dgl import load, spectral
from disen_dgl.report.sides import sides_and_classes
from disen_dgl.report.spectrum_findings import findings, sentences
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


def test_separate_teams_are_the_division():
    teams = nx.disjoint_union(nx.complete_graph(10), nx.complete_graph(10))
    smoothing, division, by_class = answers(teams, np.arange(20) // 10)
    assert "should help" in smoothing.headline
    assert division.headline == "The graph falls into 2 separate parts."
    assert division.evidence == "They have 10 and 10 nodes, and no link joins them."
    assert by_class.headline == "The parts follow the classes."


def test_good_cut_through_a_part_is_still_told():
    _, parts, cut = answers(nx.disjoint_union(nx.barbell_graph(10, 0), nx.complete_graph(8)))
    assert "2 separate parts" in parts.headline
    assert cut.headline == "The largest component divides clearly in two."
    assert "1 of the 91 links. It leaves out 8 nodes" in cut.evidence


@pytest.mark.parametrize("count", [3, 12, 30])
def test_planted_groups_are_counted(count):
    graph = nx.planted_partition_graph(count, 12, 0.8, 0.15 / count, seed=0)
    groups = spectral.analyze(graph).groups
    assert (
        len({*zip(groups, np.arange(len(graph)) // 12, strict=True)}) == groups.max() + 1 == count
    )
    inside = np.mean([u // 12 == v // 12 for u, v in graph.edges])
    headline = f"The graph has about {count} groups."
    (answer,) = (each for each in answers(graph) if each.headline == headline)
    assert f"{inside:.0%} of the links stay within" in answer.evidence


def test_many_small_components_are_told_first():
    pairs = nx.disjoint_union_all([nx.complete_graph(60), *[nx.path_graph(2)] * 10])
    expected = "The graph has 11 components, and the largest holds 75% of the nodes."
    assert answers(pairs)[1].headline == expected


def test_even_cut_is_not_called_an_outlying_group(data_dir):
    data = load(data_dir / "user_files/email-Eu-core.txt")
    spectrum = spectral.analyze(data)
    assert spectrum.fiedler.fringe
    found = findings(data, spectrum, None)
    assert "542 and 444 nodes" in str(sentences(found))
    assert "outlying" not in str([found["answers"], sentences(found)])


def test_links_and_weight_are_counted_apart(data_dir):
    path = data_dir / "user_files/got-edges.csv"
    data, edges = load(path), pd.read_csv(path)
    spectrum = spectral.analyze(data)
    side = pd.Series(spectrum.cuts["sign"].side, data.ids)
    across = edges[edges.Source.map(side) != edges.Target.map(side)]
    said = str(sentences(findings(data, spectrum, None)))
    assert f"{len(across)} links across of weight {across.Weight.sum()}," in said
    group = pd.Series(spectrum.groups, data.ids)
    inside = edges.Weight[edges.Source.map(group) == edges.Target.map(group)].sum()
    share = f"{inside / edges.Weight.sum():.0%} of the links' weight"
    assert share in meaning(data, spectrum)[1].evidence


@pytest.mark.parametrize(
    ("graph", "label", "clusters", "expected"),
    [
        ("karate", None, None, [True, True, True]),
        ("user_files/football.gml", "value", 12, [True, True, True, True]),
        ("cora", None, 7, [True, False, True, True, True]),  # its components are no finding
    ],
)
def test_real_structure_is_found(data_dir, graph, label, clusters, expected):
    data = load(data_dir / graph if label else graph, label=label)
    found = meaning(data, spectral.analyze(data, clusters=clusters))
    assert [answer.finding for answer in found] == expected


def test_class_on_both_sides_has_no_misplaced_nodes():
    sides = np.array([0] * 8 + [1] * 8 + [-1])
    classes = np.array([0, 0, 0, 0, 0, 2, 2, -1, 1, 1, 1, 1, 1, 0, 2, 2, 0])
    compared = sides_and_classes(sides, classes)
    assert compared.counts.tolist() == [[5, 1], [0, 5], [2, 2]]
    assert np.flatnonzero(compared.disagrees).tolist() == [13]
    assert against_classes(compared, ["left", "right", "neutral"], "side").evidence.startswith(
        "Of 15 labelled nodes, 10 lie where their class does, and 1 disagrees with its side. "
        "The other 4 are of a class that fits no side: 'neutral'."
    )
