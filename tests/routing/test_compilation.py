import shutil
from pathlib import Path

import numba
import torch
from literal import random_graph, unit_channels

import disen_dgl
from disen_dgl.routing.cpu import route_passes as passes
from disen_dgl.routing.cpu import threads as thread_pool

# A tiny kernel, since all are cached alike. It needs neither torch nor DGL.
PROBE = """
from disen_dgl.routing.cpu.jit import kernel

@kernel
def double(x):
    return 2 * x

assert double(2) == 4
print(len(double.stats.cache_hits), double.stats.cache_path)
"""


def test_routing_kernel_is_kept_on_disk():
    disen_dgl.route(random_graph(), unit_channels(20, 8, 8), backend="numba")
    again = numba.njit(cache=True)(passes.forward.py_func)
    again.compile(passes.forward.signatures[0])
    assert again.stats.cache_hits


def test_read_only_install_compiles_once_into_the_users_cache(python, tmp_path):
    package = tmp_path / "disen_dgl"
    shutil.copytree(
        Path(disen_dgl.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # Permissions do not bind root, but nobody can make a folder where a file is.
    (package / "routing/cpu/__pycache__").touch()
    (package / "routing/cpu/probe.py").write_text(PROBE)
    home = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    for hits in ("0", "1"):
        done = python("-m", "disen_dgl.routing.cpu.probe", **home)
        assert done.stdout.startswith(f"{hits} {tmp_path / 'home'}"), done.stderr


def test_plain_threads_give_the_same_bits_as_openmp(monkeypatch, threads):
    threads(2)
    graph, z = random_graph(3000, 30000), unit_channels(3000, 8, 8)
    expected = disen_dgl.route(graph, z)
    monkeypatch.setattr(thread_pool, "_omp_parallel", None)
    assert torch.equal(disen_dgl.route(graph, z), expected)
