"""Missing links, from the columns of the nodes and of the edges."""

import numpy as np
import pandas as pd
import pytest
from graphs import signed_tables

from disen_dgl import fit, load
from disen_dgl.data.tensors import array_of
from disen_dgl.links.link_set import link_set
from disen_dgl.links.pair_columns import node_columns
from disen_dgl.links.splits import TRAIN
from disen_dgl.links.task import MissingLinks


def test_distance_goes_round_the_globe_and_categories_are_compared():
    nodes = pd.DataFrame(
        {
            "id": list("abcd"),
            "lat": [0, 0, 0, 60],
            "lon": [179, -179, 0, None],
            "land": list("xxyy"),
        }
    )
    data = load(None, nodes=nodes)
    columns = node_columns(array_of(data, "features"), data.schema)
    near, far, unknown = (np.linalg.norm(columns.places[0] - columns.places[n]) for n in (1, 2, 3))
    assert near / far == pytest.approx(np.sin(np.radians(1)) / np.sin(np.radians(89.5)), rel=1e-3)
    assert np.isnan(unknown)
    compared = np.array(columns.compared(np.array([[0, 0, 0], [1, 2, 3]])))
    assert compared[0].tolist() == [1, 0, 0]
    assert np.isfinite(compared).all()


def test_links_at_a_middle_distance_are_found():
    random = np.random.default_rng(0)
    places = random.uniform(size=(300, 2))
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    linked = np.triu((abs(apart - 0.3) < 0.05) & (random.random(apart.shape) < 0.25))
    nodes = pd.DataFrame({"id": range(300), "x": places[:, 0], "y": places[:, 1]})
    data = load(np.argwhere(linked), nodes=nodes, task="links")
    top = fit(data, epochs=12).model.links(data, top=50)
    found = apart[top.source.astype(int), top.target.astype(int)]
    assert np.mean(abs(found - 0.3) < 0.1) > 2 * np.mean(abs(apart - 0.3) < 0.1)


@pytest.mark.parametrize("directed", [False, True])
def test_each_entry_has_its_links_columns(directed):
    edges = signed_tables(30)[0].query("source < target").drop_duplicates(["source", "target"])
    data = load(edges, task="links", directed=directed)
    schema = data.schema
    links, ids = link_set(data, schema), data.ids.astype(int)
    ends = np.sort([ids[links.owners], ids[links.neighbours.indices]], axis=0)
    expected = edges.set_index(["source", "target"]).rating[[*zip(*ends, strict=True)]]
    found = schema.edges.columns[0].unscaled(links.entry_columns[:, 0])
    assert found == pytest.approx(expected.to_numpy(), abs=1e-4)


def test_the_columns_of_held_out_links_do_not_reach_training():
    edges = signed_tables(150)[0].query("source < target")
    data = load(edges, task="links")
    task = MissingLinks(data)
    ends = np.stack([data.ids.get_indexer(edges[end].astype(str)) for end in ("source", "target")])
    trains = task.links.where(task.splits == TRAIN).has(ends)
    changed = load(edges.assign(rating=edges.rating.where(trains, 500)), task="links")
    first, second = (fit(each, epochs=2) for each in (data, changed))
    assert [e.valid_loss for e in first.history] == [e.valid_loss for e in second.history]
    turned = fit(load(edges.assign(rating=edges.rating[::-1].array), task="links"), epochs=2)
    assert turned.history[-1].valid_loss != first.history[-1].valid_loss
    assert len(first.model.links(edges, top=3)) == 3
