"""The measures for named reasons, against literal references."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge as ExactRidge

from disen_dgl import load
from disen_dgl.data.link_hints import EdgeExamples
from disen_dgl.factors.named import column_measures
from disen_dgl.factors.named.column_measures import (
    CodedColumn,
    ColumnMeasures,
    Ridge,
    adjacency_rows,
)
from disen_dgl.factors.named.column_reasons import Sharing, reasons_for, sharing_of, worth_of_values
from disen_dgl.factors.named.example_measures import ExampleMeasures, LinkShapes
from disen_dgl.links.link_set import link_set


@pytest.fixture(scope="module")
def graph():
    return nx.powerlaw_cluster_graph(120, 4, 0.5, seed=0)


@pytest.fixture(scope="module")
def links(graph):
    data = load(nx.to_scipy_sparse_array(graph))
    return link_set(data, data.schema)


def random_column(size, seed, known=0.6):
    random = np.random.default_rng(seed)
    return CodedColumn(
        np.where(random.random(120) < known, random.integers(size, size=120), -1), size
    )


def test_ridge_agrees_with_the_exact_solution(graph):
    rows = adjacency_rows(nx.to_scipy_sparse_array(graph, dtype=np.float32))
    codes = random_column(5, 0).codes
    targets = np.eye(5)[codes[codes >= 0]]
    exact = ExactRidge(0.7).fit(rows.toarray()[codes >= 0], targets).predict(rows.toarray())
    found = Ridge(rows, codes).deviations(range(5)) + targets.mean(axis=0)
    np.testing.assert_allclose(found, exact, atol=2e-3)


def by_value(measured, place):
    measures = np.concatenate(list(measured.of(place, np.arange(120))))[:, :-1]
    return np.take_along_axis(measures, measured.candidates(place).argsort()[:, :, None], axis=1)


def test_neighbours_with_each_value_are_counted(graph, links):
    column = random_column(4, 1)
    measured = ColumnMeasures(links, np.zeros((120, 0), "f"), [column], routed=False)
    counts = [[sum(column.codes[v] == c for v in graph[u]) for c in range(4)] for u in range(120)]
    np.testing.assert_allclose(np.expm1(by_value(measured, 0)[:, :, 7]), counts, atol=1e-4)


def test_a_link_that_one_column_explains_counts_less_for_another(graph, links):
    sides = nx.community.kernighan_lin_bisection(graph, seed=0)[0]
    telling, other = (
        CodedColumn(np.isin(range(120), [*sides]).astype(int), 2),
        random_column(3, 2, 1),
    )
    measures = by_value(ColumnMeasures(links, np.zeros((120, 0), "f"), [telling, other], True), 1)
    plain, routed = np.expm1(measures[:, :, [7, 12]]).sum(axis=1).T
    across = np.array([sum(telling.codes[v] != telling.codes[u] for v in graph[u]) for u in graph])
    weight = (routed - across).sum() / (plain - across).sum()
    assert 0 < weight < 0.7
    np.testing.assert_allclose(routed, across + weight * (plain - across), rtol=1e-3)


def test_measures_do_not_depend_on_the_size_of_its_pieces(links, monkeypatch):
    arguments = (links, np.random.default_rng(0).random((120, 3), "f"), [random_column(30, 3, 1)])
    whole = by_value(ColumnMeasures(*arguments, routed=True), 0)
    monkeypatch.setattr(column_measures, "_FLOATS_AT_ONCE", 120 * 7)
    monkeypatch.setattr(column_measures, "_NODES_AT_ONCE", 50)
    monkeypatch.setattr(column_measures, "_PAIRS_AT_ONCE", 99)
    np.testing.assert_allclose(by_value(ColumnMeasures(*arguments, True), 0), whole, atol=1e-3)


def test_sharing_beyond_chance_is_modularity(graph, links):
    parts = nx.community.louvain_communities(graph, seed=0)
    codes = np.array([next(k for k, part in enumerate(parts) if u in part) for u in range(120)])
    found = sharing_of(links, CodedColumn(codes, len(parts)))
    assert found.beyond_chance == pytest.approx(nx.community.modularity(graph, parts))


def test_a_value_that_most_nodes_have_is_worth_little():
    column = CodedColumn(np.array([0] * 950 + [1] * 50), 2)
    common, rare = worth_of_values(column, Sharing(links=10_000, rate=0.99, chance=0.905))
    assert common < 0.06
    assert rare == 1
    assert not worth_of_values(column, Sharing(links=10, rate=1.0, chance=0.905)).any()


def test_reasons_by_hand():
    first = sparse.csr_array([[1.0, 0], [0.5, 0.5], [0, 1]])
    second = sparse.csr_array([[1.0, 0], [0.2, 0.8], [0, 1]])
    sharings = [Sharing(100, 0.5, 0.1), Sharing(100, 0.2, 0.1)]
    found = reasons_for(np.array([[0, 0], [1, 2]]), [first, second], [np.ones(2)] * 2, sharings)
    # The first pair is, for both columns, exactly as likely to match as any link.
    np.testing.assert_allclose(found, [[0.3, 0.3, 0.4], [0, 0, 1]], atol=1e-3)


def test_examples_spread_by_personalised_page_rank(graph, links):
    ends, codes = links.pairs[:, ::30], np.arange(len(links.keys[::30])) % 3
    views = [lambda pairs: np.zeros((pairs.shape[1], 0))] * 2
    measured = ExampleMeasures(links, views, EdgeExamples(ends, codes, ("a", "b", "c")), False)
    ranks = []
    for code in range(3):
        starts = dict(enumerate(np.bincount(ends[:, codes == code].ravel(), minlength=120)))
        ranks.append(list(nx.pagerank(graph, 0.85, starts, tol=1e-9).values()))
    logs = np.log(ranks).T[links.pairs].mean(axis=0)
    (found,) = measured.of(links.pairs)
    np.testing.assert_allclose(found[:, :, 0], logs - logs.mean(axis=1, keepdims=True), atol=0.01)


def test_the_shape_of_an_undirected_pair_ignores_its_order(links):
    shapes = LinkShapes(links)
    np.testing.assert_allclose(shapes.of(links.pairs), shapes.of(links.pairs[::-1]), atol=1e-5)
