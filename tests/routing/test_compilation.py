import shutil
from pathlib import Path

import torch
from literal import random_graph, unit_channels

import disen_dgl
from disen_dgl.routing.cpu import threads as thread_pool

FORWARD = """
import torch, disen_dgl, dgl
disen_dgl.route(dgl.graph(([0], [1])), torch.ones(2, 8, 8), backend="numba")
from disen_dgl.routing.cpu.passes import forward
print(len(forward.stats.cache_hits), forward.stats.cache_path)
"""


def test_read_only_install_compiles_once_into_the_users_cache(python, tmp_path):
    package = tmp_path / "disen_dgl"
    shutil.copytree(
        Path(disen_dgl.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # Permissions do not bind root, but nobody can make a folder where a file is.
    (package / "routing/cpu/__pycache__").touch()
    home = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    for hits in ("0", "1"):
        done = python("-c", FORWARD, **home)
        assert done.stdout.startswith(f"{hits} {tmp_path / 'home'}"), done.stderr


def test_plain_threads_give_the_same_bits_as_openmp(monkeypatch, threads):
    threads(2)
    graph, z = random_graph(3000, 30000), unit_channels(3000, 8, 8)
    expected = disen_dgl.route(graph, z)
    monkeypatch.setattr(thread_pool, "_omp_parallel", None)
    assert torch.equal(disen_dgl.route(graph, z), expected)
