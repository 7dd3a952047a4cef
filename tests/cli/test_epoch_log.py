import json
import math
import shutil

import pytest

from disen_dgl import fit, load
from disen_dgl.cli.epoch_log import EpochLog
from disen_dgl.training.loop import Epoch

QUICK = ("--model", "gcn", "--recipe", "gcn", "--epochs", 2)


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_log_is_the_history_of_each_run(disen, tmp_path):
    log = tmp_path / "log.jsonl"
    assert disen("train", "karate", *QUICK, "--runs", 2, "--log", log).returncode == 0
    runs = fit(load("karate"), model="gcn", recipe="gcn", epochs=2, runs=2).runs
    keys = ("seed", "epoch", "train_loss", "valid_loss", "valid_score")
    assert [tuple(row[key] for key in keys) for row in rows(log)] == [
        (each.seed, each.number, each.train_loss, each.valid_loss, each.valid_score)
        for run in runs
        for each in run.history
    ]


def test_a_log_is_replaced_or_added_to_only_when_asked(disen, write, tmp_path):
    log = write("log.jsonl", '{"epoch": 7}\n')
    train = ("train", "karate", *QUICK, "--log", log)
    assert "exists. Choose another name, or pass --overwrite" in disen(*train).stderr
    assert disen(*train, "--overwrite", "--set", "hidden=-1").returncode == 1
    assert disen(*train, "--out", tmp_path / "model", "--resume").returncode == 0
    assert [row["epoch"] for row in rows(log)] == [7, 1, 2]
    assert disen(*train, "--overwrite").returncode == 0
    assert [row["epoch"] for row in rows(log)] == [1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("edges.csv", "would replace a file that this command reads"),
        ("model", "is where --out writes"),
        ("model.checkpoint", "is where --out writes"),
    ],
)
def test_a_log_is_no_input_and_no_other_output(disen, sample, tmp_path, name, message):
    edges = shutil.copy(sample[0], tmp_path)
    outputs = ("--out", tmp_path / "model", "--log", tmp_path / name, "--overwrite")
    assert message in disen("train", edges, *QUICK, *outputs).stderr
    assert (tmp_path / "edges.csv").read_bytes() == sample[0].read_bytes()


def test_each_line_is_there_at_once_and_a_failure_ends_nothing(tmp_path, capsys):
    log, epoch = EpochLog(tmp_path / "log", False, False), Epoch(0, 1, 0.5, math.nan, 0.25, 2.0)
    log.write(epoch)
    assert (tmp_path / "log").read_text() == (
        '{"seed": 0, "epoch": 1, "train_loss": 0.5, "valid_loss": null, "valid_score": 0.25, '
        '"seconds": 2.0}\n'
    )
    lost = EpochLog(tmp_path / "gone" / "log", False, False)
    lost.write(epoch)
    lost.write(epoch)
    assert capsys.readouterr().err.count("Training goes on") == 1
