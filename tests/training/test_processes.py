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
from forking import Forked
from literal import assert_near

from disen_dgl import InputError, fit, load_model
from disen_dgl._dgl import require_dgl

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def group_of_two():
    """The variables that torchrun would set, apart from RANK."""
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    return {**LOOPBACK, **address, "WORLD_SIZE": "2"}


def torchrun():
    where = ("--master-addr", "127.0.0.1", "--master-port", free_port())
    return ("-m", "torch.distributed.run", "--nproc-per-node", 2, *where)


def test_two_processes_step_as_one_does_on_the_joined_batch(tmp_path):
    """Five nodes in batches of two: in the last step, one process has none."""
    require_dgl("Sampling")
    script, group = Path(__file__).with_name("two_processes.py"), group_of_two()
    for process in [Forked(script, cwd=tmp_path, **group, RANK=rank) for rank in "01"]:
        printed = process.communicate()
        assert process.returncode == 0, printed
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert len(first["alone"][0]) == 2
    for results in (first, second):
        for pair in zip(results["together"], results["alone"], strict=True):
            assert_near(*pair, 1e-5)
    for name in ("labels", "residual", "links"):
        assert torch.equal(first[name], second[name])


def test_killed_rank_ends_the_other_and_torchrun_resumes(python, stand_in, tmp_path):
    require_dgl("Sampling")
    command = ["-m", "disen_dgl", "train", str(stand_in), "--fanout", "3,3", "--epochs", "40"]
    command += ["--set", "patience=40", "--model", "disengcn", "--out", "model", "--json"]
    shared = {**os.environ, **group_of_two(), "XDG_CACHE_HOME": str(tmp_path)}
    first = subprocess.Popen(
        [sys.executable, *command], env={**shared, "RANK": "0"}, cwd=tmp_path,
        stderr=subprocess.PIPE, text=True,
    )  # fmt: skip
    second = Forked(*command, cwd=tmp_path, **{**shared, "RANK": "1"})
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


_NAME_THREADS_AT_EXIT = """
import atexit, pathlib
from disen_dgl.cli.app import main
threads = pathlib.Path("/proc/self/task")
atexit.register(lambda: print(*(name.read_text() for name in threads.glob("*/comm"))))
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_group_is_left_to_abort_the_exit():
    require_dgl("Sampling")
    command = [sys.executable, "-c", _NAME_THREADS_AT_EXIT, "train", "karate", "--epochs", "1"]
    shared = os.environ | group_of_two()
    for process in [
        subprocess.Popen(command, env=shared | {"RANK": rank}, stdout=subprocess.PIPE, text=True)
        for rank in "01"
    ]:
        printed = process.communicate(timeout=120)[0]
        assert (process.returncode, "python" in printed, "gloo" in printed) == (0, True, False)
