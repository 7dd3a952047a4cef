import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import torch

from disen_dgl import InputError, fit, load, load_model
from disen_dgl._dgl import require_dgl
from disen_dgl.training import checkpoints
from disen_dgl.training.batching.sampled import _holding_ctrl_c

SETTINGS = {"epochs": 5, "runs": 2, "fanout": (3, 3), "batch_size": 64}


def stopping_after(count):
    seen = []

    def on_epoch(epoch):
        seen.append(epoch)
        if len(seen) == count:
            raise KeyboardInterrupt

    return on_epoch


def outcome(result):
    histories = [[replace(epoch, seconds=0) for epoch in run.history] for run in result.runs]
    return histories, [each.tolist() for run in result.runs for each in run.model.parameters()]


@pytest.fixture(autouse=True)
def every_epoch(monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORK_FOR_EACH_WRITE", 0)


@pytest.mark.parametrize("fanout", ["full", (3, 3)])
def test_resuming_at_any_point_gives_the_unbroken_result(people, tmp_path, fanout):
    settings = {**SETTINGS, "fanout": fanout}
    kept = {"checkpoint": tmp_path / "kept", "resume": True}
    for epochs in (2, 3, 8, 4):  # within a candidate, at its end, in the last, in the second run
        with pytest.raises(KeyboardInterrupt) as stop:
            fit(people, on_epoch=stopping_after(epochs), **kept, **settings)
        assert len(stop.value.model.predict(people)) == 300
    epochs = []
    resumed = fit(people, on_epoch=epochs.append, **kept, **settings)
    assert [(epoch.seed, epoch.number) for epoch in epochs] == [(1, 3), (1, 4), (1, 5)]
    assert outcome(resumed) == outcome(fit(people, **settings))


def test_checkpoint_of_another_training_is_refused_and_kept(people, tmp_path):
    path = tmp_path / "kept"
    fit(people, checkpoint=path, epochs=1)
    before, resume = path.read_bytes(), {"checkpoint": path, "resume": True, "epochs": 1}
    for data, arguments, message in (
        (people, {"checkpoint": path}, "Pass --resume"),
        (people, {**resume, "channels": 2}, "channels = 4"),
        (people, {**resume, "seed": 1}, "seed = 0"),
        (replace(people, features=people.features * 2), resume, "other data"),
    ):
        with pytest.raises(InputError, match=message):
            fit(data, **arguments)
    assert path.read_bytes() == before
    path.write_bytes(before[:-9])
    with pytest.raises(InputError, match="Cannot read"):
        fit(people, **resume)


def test_format_1_resumes_for_good(tmp_path):
    path = shutil.copy(Path(__file__).with_name("checkpoint_format_1"), tmp_path)
    settings = {"recipe": "gcn", "epochs": 4, "dropout": 0, "input_dropout": 0}
    epochs, karate = [], load("karate")
    resumed = fit(karate, checkpoint=path, resume=True, on_epoch=epochs.append, **settings)
    assert [epoch.number for epoch in epochs] == [3, 4]
    losses = [[e.valid_loss for e in each.history] for each in (resumed, fit(karate, **settings))]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def test_ctrl_c_waits_until_the_workers_have_started():
    before, reached = signal.signal(signal.SIGINT, signal.default_int_handler), []

    @_holding_ctrl_c()
    def start():
        signal.raise_signal(signal.SIGINT)
        reached.append("the end")

    with pytest.raises(KeyboardInterrupt):
        start()
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert reached == ["the end"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_command_is_stopped_and_resumed(disen, sample, tmp_path, stop):
    require_dgl("Sampling")
    graph = ("train", sample[0], "--nodes", sample[1], "--label", "team", "--fanout", "3,3")
    command = [
        *map(str, graph),
        "--model",
        "disengcn",
        "--set",
        "skip=true",
        "--epochs",
        "25",
        "--out",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "disen_dgl", *command, tmp_path / "model", "--workers", "1"],
        env={**os.environ, "OMP_NUM_THREADS": str(torch.get_num_threads())},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    )
    workers = []
    while not (workers and (tmp_path / "model.checkpoint").exists()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
        workers = psutil.Process(process.pid).children()
    os.killpg(process.pid, stop)
    printed = process.communicate()[1]  # it ends only when the workers have closed the pipe
    if stop == signal.SIGINT:
        assert (process.returncode, "Traceback" in printed) == (130, False), printed
        assert load_model(tmp_path / "model").scores["valid"] > 0

    assert "Resuming after epoch" in disen(*command, tmp_path / "model", "--resume").stderr
    disen(*command, tmp_path / "unbroken")
    assert len({path.name for path in tmp_path.glob("*/weights-*")}) == 1
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["model", "unbroken"]
