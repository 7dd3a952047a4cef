"""The main jobs in a process that cannot import DGL, as on Python 3.13 and later."""

from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
SCRIPT = """
import sys
sys.modules["dgl"] = None

import torch
from disen_dgl import *
from disen_dgl.cli.app import main

def disen(line):
    sys.argv = ["disen", *line.split()]
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, line

shops, students = "dealings.csv --nodes shops.csv", "friends.csv --nodes students.csv"
disen("doctor")
disen(f"train {shops} --label status --epochs 2 --out status")
for command in ("predict", "explain -o reasons.csv"):
    disen(f"{command} status {shops}")
disen(f"why status {shops} shop0001")
disen("spectrum karate")
disen(f"train {students} --factors dorm --task links --epochs 1 --out friends")
disen(f"links friends {students} --top 1")
disen(f"why friends {students} s002")

data = load("karate")
layer, x = DisenConv(-1, 64, 8), data.features.to_dense()
edge_index = torch.stack(data.graph.edges())
torch.testing.assert_close(layer(x, edge_index), layer(data.graph, x))
torch.testing.assert_close(layer(x, edge_index), layer.double()(x.double(), edge_index).float())

for needs_dgl in (
    lambda: fit(data, fanout=(2, 2)),
    lambda: fit(data, model="gat"),
    lambda: fit(data, backend="dgl"),
    lambda: partition(data, 2, "parts"),
):
    try:
        needs_dgl()
    except InputError as error:
        print("Refused:", error)
"""


def test_all_on_the_full_graph_runs_and_the_rest_says_what_it_needs(python, tmp_path):
    for name in ("dealings.csv", "shops.csv", "friends.csv", "students.csv"):
        (tmp_path / name).write_bytes((DATA / name).read_bytes())
    done = python("-c", SCRIPT, skip_without_dgl=False)
    assert done.returncode == 0, done.stderr
    refusals = [line for line in done.stdout.splitlines() if line.startswith("Refused:")]
    assert [line.split()[1:3] for line in refusals] == [
        ["Sampling,", "which"],
        ["The", "model"],
        ["The", "dgl"],
        ["Partitioning", "needs"],
    ]
    assert all("needs DGL" in line and "Python 3.10 to 3.12" in line for line in refusals)
