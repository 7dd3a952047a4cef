"""With a split of the nodes by time, nothing after the cut changes training."""

import numpy as np
import pandas as pd
import pytest
import torch

from disen_dgl import InputError, compare, fit, load, partition


def graph(seed, kind, column="day"):
    """Return tables that are the same for every seed up to day 79, where validation ends."""
    first, later = np.random.default_rng(0), np.random.default_rng([seed, 1])
    days = np.arange(200) // 2

    def drawn(draw, late):
        return np.where(late, draw(later, len(late)), draw(first, len(late)))

    nodes = pd.DataFrame({"id": range(200), "day": days})
    nodes["label"] = drawn(lambda random, n: random.choice(["x", "y"], n), days > 79)
    if kind != "featureless":
        nodes["size"] = drawn(lambda random, n: random.normal(size=n), days > 79)
        nodes["size"] *= np.where(days > 79, 1 + seed, 1)
    when = np.arange(1500) // 15
    ends = [drawn(lambda random, n: random.integers(200, size=n), when > 79) for _ in range(2)]
    weights = drawn(lambda random, n: random.integers(1, 9, n), when > 79)
    edges = pd.DataFrame({"source": ends[0], "target": ends[1], "weight": weights, column: when})
    if kind == "typed":
        edges["relation"] = np.resize(["mail", "call"], len(edges))
    reading = {"relation": "relation"} if kind == "typed" else {}
    return edges, {"nodes": nodes, "split_by": "day", **reading}


@pytest.mark.parametrize(
    ("kind", "column", "settings"),
    [
        ("features", "day", {}),
        ("features", "sent_time", {"fanout": "3,3", "layers": 2}),
        ("featureless", "day", {}),
        ("typed", "day", {}),
    ],
)
def test_later_nodes_and_edges_change_nothing(kind, column, settings):
    tables = [graph(seed, kind, column) for seed in (0, 1)]
    first, second = (fit(load(e, **rest), epochs=3, **settings) for e, rest in tables)
    weights = [each.model.state_dict().values() for each in (first, second)]
    assert all(map(torch.equal, *weights))
    later = [first.model.embed(e, nodes=rest["nodes"]) for e, rest in tables]
    assert not later[0].equals(later[1])
    # The test is of what predict gives, on the whole graph with the training nodes' labels.
    edges, rest = tables[0]
    nodes = rest["nodes"].assign(label=rest["nodes"].label[:120])
    given = first.model.predict(edges, nodes=nodes, only=range(160, 200)).label
    assert first.test == pytest.approx(np.mean(given.to_numpy() == rest["nodes"].label[160:]))


@pytest.mark.parametrize("kind", ["features", "featureless", "typed"])
def test_later_nodes_and_edges_change_no_baselines_choice(kind):
    about = {"runs": 1, "models": "linear,linear-graph,label-propagation,trees"}
    first, second = (
        compare(load(edges, **rest), metric="roc_auc", **about).table()
        for edges, rest in (graph(seed, kind) for seed in (0, 1))
    )
    assert first.error.isna().all()
    assert first.valid.tolist() == pytest.approx(second.valid.tolist())


def test_baselines_are_tested_on_the_later_edges():
    """Each node is linked to one early node of its class, on the day that it comes."""
    ids = np.arange(4, 200)
    nodes = pd.DataFrame({"id": range(200), "day": range(200), "label": ["x", "y"] * 100})
    edges = pd.DataFrame({"source": ids, "target": ids % 4, "day": ids})
    data = load(edges, nodes=nodes, split_by="day")
    found = compare(data, runs=1, models="linear-graph,label-propagation,trees").table()
    assert found.valid.tolist() == found.test.tolist() == [1, 1, 1]


def test_times_that_cannot_be_used_are_refused(tmp_path):
    edges, rest = graph(0, "features", "time")
    for changed in (edges.assign(time=edges.time + 10**9), edges.assign(date="2020-01-01")):
        with pytest.raises(InputError, match="--ignore"):
            load(changed, **rest)
        load(changed, ignore="time" if "date" not in changed else "date", **rest)
    with pytest.raises(InputError, match="cannot hide later nodes"):
        partition(load(edges, **rest), 2, tmp_path / "parts")
