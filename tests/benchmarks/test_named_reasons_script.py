"""The benchmarks of named reasons, on tiny graphs whose answers are plain."""

import million
import named_reasons
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io

pytestmark = pytest.mark.usefixtures("two_epochs", "one_process")


def test_named_reasons(tables, monkeypatch, tmp_path):
    monkeypatch.setenv("DISEN_DATA", str(tmp_path))
    info = np.random.default_rng(0).integers(1, 5, (200, 7))
    same = (info[:, None] == info)[:, :, [2, 4, 5]].any(axis=2) & ~np.eye(200, dtype=bool)
    for folder in ("colleges", "relations"):
        (tmp_path / folder).mkdir()
    io.savemat(tmp_path / "colleges/Reed98.mat", {"A": same.astype(float), "local_info": info})
    ends = np.array(nx.caveman_graph(2, 22).edges)
    rows = pd.DataFrame(np.column_stack([ends[:, 0] // 22, ends]))
    rows.to_csv(tmp_path / "relations/gatne_amazon_train.txt", sep=" ", header=False, index=False)

    columns, examples = tables(named_reasons.main, "--graphs", "Reed|Amazon", "--draws", 1)
    assert [row["Method"] for row in columns] == ["Ours", "Ours, not routed", "Logistic regression"]
    assert all(float(row[name].split()[0]) > 85 for row in columns for name in ("Dorm", "Reasons"))
    assert [row["Balanced accuracy"].split()[0] for row in examples] == ["100.0"] * 3


def test_million_reasons(tables):
    (table,) = tables(million.main, "reasons", "--nodes", 1000)
    assert [row["Hint"] for row in table] == ["`--factors`", "`--edge-label`"]
    assert all(row["`explain`"].endswith("GB") for row in table)
