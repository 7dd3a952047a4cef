"""The benchmarks of missing links, on tiny graphs whose answers are plain."""

import missing_links
import networkx as nx
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("two_epochs", "one_process")


def test_missing_links(tables, monkeypatch, tmp_path):
    path, graph = tmp_path / "groups.csv", nx.planted_partition_graph(4, 40, 0.4, 0.002, seed=0)
    nx.to_pandas_edgelist(graph).to_csv(path, index=False)
    ends = np.array(nx.caveman_graph(2, 24).edges)
    (tmp_path / "relations").mkdir()
    rows = pd.DataFrame(np.column_stack([ends[:, 0] // 24, ends]))
    rows.to_csv(tmp_path / "relations/gatne_amazon_train.txt", sep=" ", header=False, index=False)
    monkeypatch.setenv("DISEN_DATA", str(tmp_path))
    monkeypatch.setattr(missing_links, "CITATION", [str(path)])
    monkeypatch.setattr(missing_links, "TWO_HOPS", {"Groups": path.name})
    monkeypatch.setattr(missing_links, "PROPOSALS", {"Groups": path.name})

    flags = ("--splits", 1, "--nodes", 1000, "--graphs", "Groups|Amazon")
    (proposed,), hits, precision, (reasons,), scale = tables(
        missing_links.main, *flags, "--models", "links,adamic-adar"
    )
    assert all(float(hits[0][name].split()[0]) > 90 for name in ("`links`", "`adamic-adar`"))
    for finder in ("found", "resource allocation"):  # a tenth of a group's other pairs are hidden
        assert 60 < float(proposed[f"Top 1,000: {finder}"].split()[0]) < 140
    assert 2 < float(precision[0]["`adamic-adar`"]) < 20
    assert (reasons["Hidden links"], reasons["Visible links"]) == ("100.0", "100.0")
    assert [row["Nodes"] for row in scale] == ["100", "1,000"]
