import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from disen_dgl import InputError, factors


def test_score_matches_channels_and_skips_edges_without_one_factor():
    found = [2, 2, 2, 0, 0, 1, 1, 1]
    truth = np.array([[1, 0]] * 4 + [[0, 1]] * 2 + [[1, 1], [0, 0]], bool)
    score = factors.score(np.eye(3)[found], truth)
    assert (score.accuracy, score.balanced_accuracy, score.edges) == (4 / 6, (3 / 4 + 1 / 2) / 2, 6)
    assert score.matching[2] == 0
    assert factors.score(found, [5, 5, 5, 9, 9, 7, 7, -1]).nmi == pytest.approx(1)


def test_agreement_is_cohens_kappa_after_matching():
    random = np.random.default_rng(0)
    first = random.choice(3, 2000, p=[0.6, 0.3, 0.1])
    second = np.where(random.random(2000) < 0.7, first, random.integers(3, size=2000))
    found = factors.agreement([first, (second + 1) % 3])
    assert found.overall == pytest.approx(cohen_kappa_score(first, second))
    assert found.by_channel[2] == pytest.approx(cohen_kappa_score(first == 2, second == 2))
    assert np.array_equal(found.by_edge > 0, first == second)


def test_luck_and_lopsided_runs_earn_no_agreement():
    random = np.random.default_rng(0)
    lucky = [factors.agreement(random.integers(8, size=(2, 100))).overall for _ in range(100)]
    assert abs(np.mean(lucky)) < 0.02
    assert factors.agreement(np.zeros((3, 50), int)).overall == 0


def test_correlations_are_absolute_and_a_constant_has_none():
    x = np.random.default_rng(0).normal(size=(50, 2))
    found = factors.correlations(np.column_stack([x, -2 * x[:, 0], np.full(50, 0.1)]))
    assert found[0] == pytest.approx([1, abs(np.corrcoef(x.T)[0, 1]), 1, 0])


def test_mismatched_input():
    with pytest.raises(InputError, match="3 edges"):
        factors.score([0, 1, 1], [0, 1])
    with pytest.raises(InputError, match="two or more"):
        factors.agreement([[0, 1]])
