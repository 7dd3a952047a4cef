import json

import pytest

from disen_dgl import fit, load


def test_train_prints_one_json_object_and_progress_apart(disen):
    command = "train karate --runs 2 --seed 3 --epochs 4 --channels 3 --json"
    done = disen(*command.split())
    report = json.loads(done.stdout)
    expected = fit(load("karate"), 3, runs=2, epochs=4, channels=3)
    for key in ("metric", "valid", "test", "test_std", "recipe"):
        assert report[key] == getattr(expected, key)
    assert (report["runs"], report["backend"], report["settings"]["channels"]) == (2, "numba", 3)
    assert report["seconds"] > 0
    assert "run 2/2, epoch 1" in done.stderr


def test_train_prints_its_accuracy(disen):
    done = disen("train", "karate", "--model", "gcn", "--set", "epochs=5")
    assert f"test accuracy: {fit(load('karate'), model='gcn', epochs=5).test:.4f}" in done.stdout


def test_info(disen):
    counts = json.loads(disen("info", "karate", "--json").stdout)
    expected = {"nodes": 34, "edges": 78, "features": 0, "classes": 2, "components": 1}
    assert counts.items() >= {**expected, "isolated": 0, "self_loops": 0, "duplicates": 0}.items()
    assert ["edges", "78"] in map(str.split, disen("info", "karate").stdout.splitlines())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train corra", "'cora'"),
        ("train karate --model gnc", "disengcn, diffusion"),
        ("train karate --set dropuot=0.1", "'dropout'"),
        ("train karate --recipe nothing.toml", "nothing.toml"),
        ("train karate --channels 0", "channels"),
        ("train karate --channels many", "--channels"),
        ("train karate --runs 0", "runs"),
        ("train karate --seed -1", "seed"),
        ("train karate --model disengcn --set channel_decrease=1", "projection"),
        ("train karate --epoch 3", "--epochs"),
        ("train karate --model gcn --set learning_rate=1e30", "learning_rate"),
        ("info cora --data-dir nowhere", "nowhere"),
        ("info", "GRAPH"),
    ],
)
def test_mistake_gets_one_line_that_names_it(disen, command, cause):
    done = disen(*command.split())
    assert done.returncode != 0
    assert not done.stdout
    (message,) = (line for line in done.stderr.splitlines() if not line.startswith("run "))
    assert cause in message
