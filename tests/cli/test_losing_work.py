"""No mistake, interruption or full disk costs a user what was already there."""

import contextlib
import errno
import os
import shutil
import stat
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch
import torch

from disen_dgl import InputError, fit, load, load_model
from disen_dgl.cli import train
from disen_dgl.distributed import launcher
from disen_dgl.io.writing import replacing
from disen_dgl.training import checkpoints

GRAPH = ("edges.csv", "--nodes", "people.csv")
TRAIN = ("train", *GRAPH, "--label", "team", "--recipe", "gcn", "--epochs", 4, "--out", "m")


@pytest.fixture(autouse=True)
def folder(sample, tmp_path, monkeypatch):
    for path in sample:
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoints, "_WORK_FOR_EACH_WRITE", 0)


@pytest.fixture
def interrupted(disen, monkeypatch):
    """Runs the command, and presses Ctrl-C after its next epoch."""

    def press(*_):
        raise KeyboardInterrupt

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(train, "epoch_progress", lambda *_, **__: contextlib.nullcontext(press))
            return disen(*arguments)

    return run


def contents(*patterns):
    return {path: path.read_bytes() for each in patterns for path in Path().glob(each)}


def test_finished_model_stays_until_a_training_finishes(disen, interrupted):
    disen(*TRAIN)
    before, again = contents("m/*"), (*TRAIN, "--seed", 1, "--overwrite")
    for flags in ((), ("--resume",)):
        stopped = interrupted(*again, *flags)
        assert (stopped.returncode, contents("m/*")) == (130, before)
        assert "repeat the command with --resume" in stopped.stderr
    assert "Resuming after epoch 2" in disen(*again, "--resume").stderr
    assert (load_model("m").scores["seed"], Path("m.checkpoint").exists()) == (1, False)


def test_unfinished_model_gives_way_to_a_better_one(interrupted):
    interrupted(*TRAIN)
    before = contents("m/*")
    assert "saved the best model so far" in interrupted(*TRAIN, "--resume").stderr
    assert contents("m/*") != before
    assert load_model("m").scores["unfinished"]


@pytest.mark.parametrize(
    "mistake", [("--nodes", "peple.csv"), ("--set", "dropout=2"), ("--set", "learning_rate=1e30")]
)
def test_mistake_deletes_no_checkpoint(disen, interrupted, mistake):
    interrupted(*TRAIN)
    before = contents("m/*", "m.checkpoint")
    assert disen(*TRAIN, *mistake, "--overwrite").returncode == 1
    assert contents("m/*", "m.checkpoint") == before


@pytest.mark.parametrize(
    "command",
    [
        "predict m edges.csv --nodes people.csv -o people.csv",
        "embed m edges.csv --nodes people.csv -o link.csv",
        "predict m edges.csv --nodes link.csv -o hard.csv",
        "predict m edges.csv --nodes people.csv --only-file ids.txt -o ids.txt",
        "explain m edges.csv --nodes people.csv --report m/../edges.csv",
        "spectrum edges.csv --nodes people.csv --model m --report m/model.json",
        "tune edges.csv --nodes people.csv --label team -o edges.csv",
        "train karate --features m/model.json --out m",
    ],
)
def test_output_that_is_an_input_is_refused(disen, command):
    disen(*TRAIN)
    Path("link.csv").symlink_to("people.csv")
    os.link("people.csv", "hard.csv")
    Path("ids.txt").write_text("1\n")
    before, done = contents("*.*", "m/*"), disen(*command.split(), "--overwrite")
    assert "would replace a file that this command reads" in done.stderr
    assert (done.returncode, contents("*.*", "m/*")) == (1, before)


def test_output_may_be_named_like_a_benchmark_or_lie_beside_the_model(disen):
    for _ in range(2):
        command = ("train", "karate", "--model", "gcn", "--epochs", 1, "--overwrite", "--out")
        assert [disen(*command, name).returncode for name in ("karate", "gcn")] == [0, 0]
        assert disen("predict", "gcn", "karate", "-o", "gcn/p.csv", "--overwrite").returncode == 0


def test_failed_checkpoint_does_not_end_the_training(disen, monkeypatch):
    save = safetensors.torch.save_file
    monkeypatch.setattr(
        safetensors.torch, "save_file", lambda tensors, _, about: save(tensors, "no/such", about)
    )
    done = disen(*TRAIN)
    assert done.stderr.count("Warning: Cannot write") == 1
    assert (done.returncode, load_model("m").scores["seed"]) == (0, 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
@pytest.mark.parametrize("command", [("info", "karate"), ("predict", "m", *GRAPH)])
def test_full_standard_output_gets_one_line(disen, monkeypatch, command):
    disen(*TRAIN)
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        done = disen(*command)
    assert done.returncode == 1
    assert done.stderr.endswith(f"Error: Cannot write the output: {os.strerror(errno.ENOSPC)}.\n")


def test_overwriting_keeps_the_mode(disen):
    predict = ("predict", "m", *GRAPH, "-o", "p.csv", "--overwrite")
    disen(*TRAIN)
    disen(*predict)
    for path in contents("m/*", "p.csv"):
        path.chmod(0o600)
    assert disen(*TRAIN, "--seed", 1, "--overwrite").returncode == disen(*predict).returncode == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in contents("m/*", "p.csv")] == [0o600] * 3


@pytest.mark.parametrize("typed", [False, True])
def test_model_of_replaced_features_opens_and_predicts(people, library, typed):
    data = load(library[0], nodes=library[1]) if typed else people
    other = replace(data, features=torch.randn(len(data.ids), 3))
    model = fit(other, recipe="gcn", epochs=2).model
    model.save("m")
    assert load_model("m").predict(other).equals(model.predict(other))
    with pytest.raises(InputError, match="3 array features"):
        load_model("m").predict(data)


def test_model_that_could_not_be_opened_is_not_saved(people):
    model = fit(people, recipe="gcn", epochs=1).model
    model.save("m")
    before = contents("m/*")
    model.network.layers[1].bias = torch.nn.Parameter(torch.zeros(9))
    with pytest.raises(InputError, match="changed after training"):
        model.save("m", overwrite=True)
    assert contents("m/*") == before


def test_partitioned_job_removes_only_its_own_shared_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "_SHARED_MEMORY", tmp_path)
    ours = ["disen_dgl", "disen_dgl_node__ID", "node~_N~disen_dgl_features-kvdata-"]
    theirs = ["disen_dgl_notes.txt", "disen_dgl_node_features.npy", "my_disen_dgl"]
    with launcher._own_shared_memory():
        for name in ours + theirs:
            Path(name).touch()
    assert sorted(path.name for path in Path().glob("*disen_dgl*")) == sorted(theirs)


def test_drafts_of_killed_runs_are_cleared_but_no_others():
    Path(".disen-0123456789ab.part").touch()
    Path(".disen-ba9876543210.part/draft").mkdir(parents=True)
    Path(".disen-mine.part").touch()
    with replacing(Path("first")) as first:
        with replacing(Path("second")) as second:
            second.write(b"2")
        first.write(b"1")
    assert [path.name for path in Path().glob(".*")] == [".disen-mine.part"]
    assert Path("first").read_text() + Path("second").read_text() == "12"


def test_control_characters_are_printed_as_text(disen):
    people = pd.read_csv("people.csv", dtype=str)
    people.assign(team=people.team + "\x1b[2J\u202e").to_csv("people.csv", index=False)
    commands = (TRAIN, ("predict", "m", *GRAPH, "--probabilities"), ("info", *TRAIN[1:6]))
    for done in [disen(*command) for command in commands]:
        assert r"design\x1b[2J\u202e" in done.stdout
        assert not {"\x1b", "\u202e"} & {*done.stdout, *done.stderr}
    assert "\x1b[2J" in disen("predict", "m", *GRAPH, "--raw").stdout
