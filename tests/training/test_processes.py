"""Data parallel training, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from literal import assert_near

from disen_dgl import InputError, fit, load_model

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def torchrun():
    where = ("--master-addr", "127.0.0.1", "--master-port", free_port())
    return ("-m", "torch.distributed.run", "--nproc-per-node", 2, *where)


def test_two_processes_step_as_one_does_on_the_joined_batch(python, tmp_path):
    """Five nodes in batches of two: in the last step, one process has none."""
    done = python(*torchrun(), Path(__file__).with_name("two_processes.py"), **LOOPBACK)
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert len(first["alone"][0]) == 2
    for results in (first, second):
        for pair in zip(results["together"], results["alone"], strict=True):
            assert_near(*pair, 1e-5)
    for name in ("labels", "links"):
        assert torch.equal(first[name], second[name])


def test_killed_rank_ends_the_other_and_torchrun_resumes(python, stand_in, tmp_path):
    command = ["-m", "disen_dgl", "train", str(stand_in), "--fanout", "3,3", "--epochs", "40"]
    command += ["--set", "patience=40", "--out", "model", "--json"]
    shared = {**os.environ, **LOOPBACK, "XDG_CACHE_HOME": str(tmp_path), "WORLD_SIZE": "2"}
    shared.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free_port()))
    first, second = (
        subprocess.Popen(
            [sys.executable, *command], env={**shared, "RANK": rank}, cwd=tmp_path,
            stderr=subprocess.PIPE, text=True,
        )
        for rank in "01"
    )  # fmt: skip
    while not (tmp_path / "model.checkpoint").exists():
        assert first.poll() is None, first.stderr.read()
        time.sleep(0.005)
    second.kill()
    printed = first.communicate(timeout=60)[1]
    assert (first.returncode, second.communicate()[1], "Traceback" in printed) == (1, "", False)
    assert "Error: Another process has died" in printed
    assert len(list(tmp_path.rglob("about.json"))) == 1

    done = python(*torchrun(), *command, "--resume", **LOOPBACK, XDG_CACHE_HOME=tmp_path)
    assert (done.stderr.count("Resuming after"), done.stderr.count("Saved the model")) == (1, 1)
    assert (
        json.loads(done.stdout)["test"] == load_model(tmp_path / "model").scores["test"]["accuracy"]
    )


def test_needs_a_process_group(people):
    with pytest.raises(InputError, match="init_process_group"):
        fit(people, distributed=True)
