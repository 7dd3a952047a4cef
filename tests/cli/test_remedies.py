"""A message's remedy works: each is followed here."""

import shutil

import pytest

QUICK = "--epochs 1 --set channel_width=8"
GRAPH = "edges.csv --nodes people.csv"
TRAIN = f"train karate {QUICK}"
LINKS = f"train karate {QUICK} --no-labels --set guide=0"


@pytest.fixture(autouse=True)
def folder(sample, tmp_path, monkeypatch):
    for path in sample:
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "said", "remedy"),
    [
        (f"train {GRAPH} {QUICK}", "--label: one of", "--label team"),
        (f"train {GRAPH} {QUICK}", "pass --no-labels", "--no-labels"),
        (f"train edges.csv {QUICK} --model gcn", "--nodes and", "--nodes people.csv --label team"),
        (
            f"{TRAIN} --model disengcn --set channel_decrease=1",
            "projection='every'",
            "--set projection=every",
        ),
        (f"{TRAIN} --resume", "by --out", "--out m"),
        (f"{TRAIN} --out .", "pass --overwrite", "--overwrite"),
        (f"{TRAIN} --model disengcn --set guide=1", "link_loss above 0", "--set link_loss=1"),
        (f"{TRAIN} --no-labels --recipe paper", "--recipe explain", "--recipe explain"),
        (f"{TRAIN} --set learning_rate=1e30", "Lower learning_rate", "--set learning_rate=0.1"),
        (f"{TRAIN} --channels many", "2,4,8", "--channels 2,4,8"),
        (f"{TRAIN} --fanout some", "15,10,5", "--fanout 15,10,5"),
        (f"{TRAIN} --device gpu", "Choose from cpu", "--device cpu"),
        (f"{TRAIN} --metric acuracy", "'accuracy'", "--metric accuracy"),
        ("spectrum karate -o cuts.xlsx", ".csv, .tsv or .parquet", "-o cuts.tsv"),
    ],
)
def test_error(disen, command, said, remedy):
    failed = disen(*command.split())
    assert (failed.returncode, said in failed.stderr) == (1, True), failed.stderr
    assert disen(*command.split(), *remedy.split()).returncode == 0


@pytest.mark.parametrize(
    ("training", "said", "remedy"),
    [
        (f"{TRAIN} --recipe paper", "Train with --recipe explain", "--recipe explain"),
        (f"{LINKS} --set restarts=1", "--set restarts=3", "--set restarts=3"),
        (f"{LINKS} --channels 1", "more --channels", "--channels 2"),
    ],
)
def test_warning_of_explain(disen, training, said, remedy):
    for flags, warned in (([], True), (remedy.split(), False)):
        assert disen(*training.split(), *flags, "--out", "m", "--overwrite").returncode == 0
        assert (said in disen("explain", "m", "karate").stderr) == warned


def test_checkpoint_in_the_way(disen, tmp_path):
    (tmp_path / "m.checkpoint").touch()
    assert "--overwrite to start afresh" in disen(*TRAIN.split(), "--out", "m").stderr
    assert disen(*TRAIN.split(), "--out", "m", "--overwrite").returncode == 0
