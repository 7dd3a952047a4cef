import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from disen_dgl import fit, load

TRIANGLES = "source,target\na,b\nb,c\nc,a\nc,d\nd,e\ne,f\nf,d\nx,007\n"


def test_karate(disen):
    found = json.loads(disen("spectrum", "karate", "-k", 4, "--json").stdout)
    assert found["eigenvalues"] == pytest.approx([1, 0.8961, 0.7741, 0.7011], abs=5e-5)
    assert found["components"] == 1
    assert "Gap: 0.1039" in disen("spectrum", "karate").stdout


def test_output_has_ids_sides_and_vectors(disen, write, tmp_path):
    done = disen("spectrum", write("e.csv", TRIANGLES), "-k", 3, "-o", tmp_path / "out.csv")
    assert "1.0000 1.0000 0.8604" in done.stdout
    table = pd.read_csv(tmp_path / "out.csv", dtype={"id": str}, index_col="id")
    sides = ["sweep_side", "kernighan_lin_side"]
    assert list(table) == ["fiedler", "side", "u_1", "u_2", "u_3", *sides]
    for column in sides:
        groups = {"".join(ids) for ids in table.groupby(column).groups.values()}
        assert groups == {"abc", "def"}
    assert table.side.dropna().to_dict() == dict(zip("abcdef", [1, 1, 1, 0, 0, 0], strict=True))
    assert table.fiedler.isna()[["x", "007"]].all()
    np.testing.assert_allclose(table.u_3, table.fiedler.fillna(0))


def test_clusters_and_their_agreement(disen, data_dir, tmp_path):
    command = (
        "spectrum",
        data_dir / "user_files/football.gml",
        "--label",
        "value",
        "--clusters",
        12,
    )
    found = json.loads(disen(*command, "-o", tmp_path / "out.csv", "--json").stdout)["clusters"]
    clusters = pd.read_csv(tmp_path / "out.csv").cluster
    assert np.bincount(clusters).tolist() == found["sizes"]
    labels = load(command[1], label="value").labels
    assert found["agreement"]["adjusted_rand"] == adjusted_rand_score(labels, clusters) > 0.85
    printed = disen(*command).stdout
    assert printed.startswith("The labels follow the graph")
    assert f"Spectral clusters: {found['sizes'][0]}, " in printed


def test_separate_parts(disen, write, tmp_path):
    edges = write("e.csv", TRIANGLES.replace("c,d\n", ""))
    done = disen("spectrum", edges, "--clusters", 2, "--json", "-o", tmp_path / "out.csv")
    found = json.loads(done.stdout)
    assert found["parts"]["sizes"] == found["clusters"]["sizes"] == [3, 3]
    assert "2 separate parts" in found["answers"][1]["headline"]
    table = pd.read_csv(tmp_path / "out.csv", dtype={"id": str}, index_col="id")
    for column in ("part", "cluster"):
        assert {"".join(ids) for ids in table.groupby(column).groups.values()} == {"abc", "def"}


def test_weights_count_as_listed(disen, write):
    done = disen("spectrum", write("e.csv", "source,target,weight\na,b,3\n"), "--json")
    assert json.loads(done.stdout)["eigenvalues"] == pytest.approx([1, -0.5])


def test_directed_graph_gets_a_note(disen, write):
    done = disen("spectrum", write("e.csv", TRIANGLES), "--directed")
    assert "symmetrised" in done.stderr
    assert "0.8604" in done.stdout


@pytest.mark.parametrize(
    ("content", "k", "cause"),
    [
        (TRIANGLES, 9, "at most 8"),
        ("source,target,weight\na,b,1\nb,c,\n", 1, "line 3: the weight in column 'weight' is"),
        ("source,target\n", 1, "empty"),
        ("source,target\na,a\n", 1, "empty"),
    ],
)
def test_mistakes(disen, write, content, k, cause):
    done = disen("spectrum", write("e.csv", content), "-k", k)
    assert done.returncode == 1
    assert cause in done.stderr


def test_report_with_a_saved_model(disen, sample, write, tmp_path):
    edges, people = sample
    text = people.read_text().replace("sales", "$\\nosuch$").replace("office", "<script>")
    people = write("<b>people.csv", text)
    fit(load(edges, nodes=people, label="team"), epochs=3).model.save(tmp_path / "model")
    arguments = ("--nodes", people, "--model", tmp_path / "model", "--report", tmp_path / "page")
    found = json.loads(disen("spectrum", edges, *arguments, "--json").stdout)
    assert sum(channel["share"] for channel in found["model"]["channels"]) == pytest.approx(1)
    assert found["model"]["logits"]["frequency"] < found["noise"]["frequency"]
    assert found["cuts"]["sign"]["agreement"]["adjusted_rand"] > 0.3  # the label is remembered

    page = (tmp_path / "page").read_text()
    images = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    assert [base64.b64decode(image)[1:4] for image in images] == [b"PNG"] * 8
    assert page.count("<figcaption>") == 8
    assert "<bdi>$\\nosuch$</bdi>" in page
    assert not any(str(path.parent) in page for path in (edges, people))
    assert len(page) < 1_500_000
    assert "--overwrite" in disen("spectrum", edges, *arguments).stderr
