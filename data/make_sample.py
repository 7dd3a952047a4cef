"""Writes the sample graph into a folder: python data/make_sample.py FOLDER

It is synthetic. Its 300 nodes are linked for two reasons: a shared team, or a shared office.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

NODES = 300
TEAMS = np.array(["design", "engineering", "sales", "support"])
OFFICES = np.array(["east", "north", "south"])
TOOLS = np.array(["canvas", "compiler", "ledger", "helpdesk"])

random = np.random.RandomState(0)  # its stream never changes
team = random.choice(len(TEAMS), NODES, p=[0.15, 0.4, 0.25, 0.2])
office = random.choice(len(OFFICES), NODES)
tool = np.where(random.rand(NODES) < 0.35, team, random.choice(len(TOOLS), NODES))
ids = np.array([f"{number:04}" for number in range(1, NODES + 1)])
people = pd.DataFrame(
    {
        "id": ids,
        "team": np.where(random.rand(NODES) < 0.1, "", TEAMS[team]),
        "office": OFFICES[office],
        "main_tool": TOOLS[tool],
        "years": np.where(random.rand(NODES) < 0.05, np.nan, random.gamma(2, 2, NODES).round(1)),
        "calls_per_week": random.poisson(np.array([6, 4, 9, 8])[team]),
    }
)

first, second = np.triu_indices(NODES, 1)
chance = 0.002 + 0.07 * (team[first] == team[second]) + 0.02 * (office[first] == office[second])
linked = random.rand(len(chance)) < chance
edges = pd.DataFrame({"source": ids[first[linked]], "target": ids[second[linked]]})

for name, table in (("people.csv", people), ("edges.csv", edges)):
    table.to_csv(Path(sys.argv[1], name), index=False, lineterminator="\n", mode="x")
