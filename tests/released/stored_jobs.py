"""The graphs and settings of the stored jobs of format 1 that have a user's tables."""

from pathlib import Path

import pandas as pd

from disen_dgl import load

SAMPLE = Path(__file__).parents[2] / "data"
EDGES, PEOPLE = (pd.read_csv(SAMPLE / name) for name in ("edges.csv", "people.csv"))
PEOPLE.loc[0, "office"] = "moon"  # a category of one node, which those jobs name
SMALL = {"channels": 1, "channel_width": 2, "epochs": 4}
JOBS = {
    "table": ({"label": "team"}, {"model": "gcn", **SMALL}),
    "folds": ({"label": "team", "folds": 3, "fold": 1}, {"model": "gcn", **SMALL}),
    "links": ({"task": "links"}, {"model": "links-gcn", "averaging": 0, **SMALL}),
    "reasons": ({"factors": "team"}, {"channel_width": 1, "epochs": 4}),
}


def graph(name):
    return load(EDGES, nodes=PEOPLE, **JOBS[name][0])
