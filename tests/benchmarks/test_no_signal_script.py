"""Every task on data with no signal, in fewer draws and epochs than the benchmark has."""

import no_signal
import numpy as np
import pytest

# The draws, the epochs, and how far the mean may be from chance: about three standard errors.
SIZES = {
    "Labels": (5, 15, 0.08),
    "Labels, split by time": (5, 15, 0.08),
    "Labels, with text and edge columns": (5, 15, 0.08),
    "Several labels": (3, 15, 0.06),
    "Values": (5, 15, 0.08),
    "Links, plain": (2, 8, 0.05),
    "Links, sparse": (4, 8, 0.05),
    "Links, two-sided": (2, 8, 0.05),
    "Links, reciprocal": (2, 8, 0.05),
    "Links, timed": (3, 8, 0.05),
    "Links, with edge columns": (2, 8, 0.05),
    "20 named links": (20, 30, 0.08),
    "100 named links": (20, 30, 0.045),
    "200 links, named by source": (10, 30, 0.1),
    "A column": (20, 15, 0.035),
    "No hint": (2, 30, 0.06),
}


@pytest.mark.parametrize(
    "names", [slice(5), slice(5, 11), slice(11, None)], ids=["nodes", "links", "reasons"]
)
def test_scores_are_at_chance_and_verdicts_find_nothing(names):
    verdicts = []
    for name, case in list(no_signal.CASES.items())[names]:
        draws, epochs, margin = SIZES[name]
        scores, claims = no_signal.measured(case, draws, epochs=epochs)
        assert np.mean(scores) == pytest.approx(case.chance, abs=margin), name
        verdicts += claims
    assert sum(verdicts) <= 0.05 * len(verdicts)


@pytest.mark.usefixtures("two_epochs")
def test_no_signal(tables):
    (rows,) = tables(no_signal.main, "--draws", 2, "--cases", "^20 |sparse")
    assert [row["Random data"] for row in rows] == ["Links, sparse", "20 named links"]
    assert rows[1]["Verdicts that claim"] == "0 of 2"
