import numpy as np
import pytest

from disen_dgl import InputError, factors, load, summarize


@pytest.mark.parametrize(("count", "p"), [(4, 0.164), (8, 0.082), (16, 0.040)])
def test_is_the_papers_generator(count, p):
    graph = factors.planted(count)
    together = np.equal(*graph.communities[graph.edges])
    assert 39.5 < 2 * len(graph.factors) / 1000 < 40.5
    assert graph.factors.sum(0).mean() / (1000 * 61.5 / 2) == pytest.approx(p, abs=0.002)
    assert together[graph.factors].all()
    assert (~graph.factors.any(1)).sum() == pytest.approx(15 * count, rel=0.4)
    assert np.array_equal(graph.data.labels.nonzero()[:, 1].view(1000, -1) % 16, graph.communities)


def test_named_graph_is_seed_0_and_other_seeds_differ():
    named, edges = load("factors-4"), [factors.planted(4, seed=seed).edges for seed in (0, 1)]
    ends = np.stack(named.graph.edges())
    assert np.array_equal(ends[:, ends[0] < ends[1]], edges[0])
    assert not np.array_equal(*(each[:, :100] for each in edges))
    assert (summarize(named)["classes"], len(named.train_nodes)) == (64, 600)


def test_size_whose_pairs_could_never_be_listed():
    graph = factors.planted(2, nodes=200_003, communities=3, degree=2)
    assert graph.edges.shape[1] == pytest.approx(200_003, rel=0.02)


def test_impossible_degree():
    with pytest.raises(InputError, match="cannot give degree"):
        factors.planted(2, nodes=64, communities=16)
