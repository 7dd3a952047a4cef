import itertools
import logging
from types import SimpleNamespace

import pytest

from disen_dgl import fit, load, spectral
from disen_dgl.io import progress


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.INFO, progress.__name__)
    return lambda: [each.message for each in caplog.records if each.name == progress.__name__]


def with_clock(monkeypatch, read):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=read))


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (range(4), []),
        (range(30), ["Step 6 of 30.", "Step 27 of 30."]),
        (iter(range(9)), ["Step 6."]),
    ],
)
def test_a_loop_of_one_second_a_step_speaks_soon_and_then_seldom(
    monkeypatch, lines, items, expected
):
    done = []
    with_clock(monkeypatch, lambda: len(done))
    for item in progress.with_progress(items, "Step"):
        done.append(item)
    assert (done, lines()) == (list(range(len(done))), expected)


def test_slow_steps_say_what_they_are(monkeypatch, lines, sample):
    with_clock(monkeypatch, itertools.count(0, 100).__next__)
    fit(load(sample[0], nodes=sample[1], label="team"), fanout=(2, 2), epochs=1)
    spectral.analyze(load("factors-4"), k=2)
    assert {
        "Reading edges.csv, part 1 of 1.",
        "Epoch 1, batch 1 of 1.",
        "Pass 2 of 3 over the graph, chunk 1 of 1.",
        "Finding eigenvectors, step 1.",
    } <= {line.replace(str(sample[0]), "edges.csv") for line in lines()}
