import io

import pandas as pd
import pytest

from disen_dgl import load


def read(source):
    return pd.read_csv(source, dtype={"id": str}, keep_default_na=False, index_col="id")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_commands_from_files_to_predictions(disen, sample):
    graph = (sample[0], "--nodes", sample[1])
    trained = disen("train", *graph, "--label", "team", "--out", "model")
    assert "always naming the commonest class: accuracy 0.4082" in trained.stdout
    assert "numbers, scaled: 'calls_per_week', 'years'" in trained.stderr
    assert disen("predict", "model", *graph, "-o", "predictions.csv").returncode == 0
    found, people = read("predictions.csv"), read(sample[1])
    assert list(found) == ["label", "confidence"]
    assert (found.label == people.team)[people.team != ""].mean() > 0.8

    again = disen("train", *graph, "--label", "team", "--out", "model")
    assert again.stderr == "Error: model holds a model. Choose another name, or pass --overwrite.\n"
    assert "--overwrite" in disen("predict", "model", *graph, "-o", "predictions.csv").stderr


def test_ids_come_back_as_typed_and_formulas_stay_text(disen, write):
    ids = ["=1+1", "-5", "007", "NA", 'a,"b"']
    pd.DataFrame({"source": ids, "target": ids[::-1]}).to_csv("e.csv", index=False)
    pd.DataFrame({"id": ids, "label": list("@x@x@")}).to_csv("n.csv", index=False)
    disen("train", "e.csv", "--nodes", "n.csv", "--out", "model", "--epochs", 2)

    done = disen("predict", "model", "e.csv", "-o", "safe.csv")
    assert "--raw" in done.stderr
    assert set(read("safe.csv").index) == {"'=1+1", *ids[1:]}
    assert set(load("e.csv", nodes="safe.csv").ids) == set(ids)
    disen("predict", "model", "e.csv", "-o", "raw.csv", "--raw")
    disen("embed", "model", "e.csv", "-o", "exact.parquet")
    assert set(read("raw.csv").index) == set(pd.read_parquet("exact.parquet").id) == set(ids)

    chosen = ("--only", "NA", "--only-file", write("ids.txt", "007\r\n\r\nNA\r\n"))
    found = read(io.StringIO(disen("predict", "model", "e.csv", "--probabilities", *chosen).stdout))
    assert list(found.index) == ["NA", "007", "NA"]
    assert (found["p_@"] + found["p_x"]).tolist() == pytest.approx([1] * 3)


def test_info_shows_the_class_balance(disen, write):
    nodes = write("n.csv", "id,label\n1,\x1b[2J\n2,b\n3,b\n4,b\n")
    shown = disen("info", write("e.txt", "1 2\n2 3\n"), "--nodes", nodes).stdout
    assert "50.0% of the edges" in shown
    assert [line.split() for line in shown.splitlines()[-2:]] == [
        ["3", "75.0%", "b"],
        ["1", "25.0%", "\\x1b[2J"],
    ]
