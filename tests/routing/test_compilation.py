import os
import shutil
from pathlib import Path

import numba
import pytest
import torch
from literal import random_graph, unit_channels

import disen_dgl
from disen_dgl.routing.cpu import route_passes as passes
from disen_dgl.routing.cpu import threads as thread_pool
from disen_dgl.routing.cpu.jit import register_lanes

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


OTHER_CPUS = {4: ("generic", ""), 8: ("haswell", "+avx,+avx2,+fma")}
ON_ANOTHER_CPU = """
import torch
from disen_dgl import route
from disen_dgl.routing.cpu.jit import register_lanes
from literal import assert_same_function, literal_gather, literal_route, random_graph, unit_channels

graph = random_graph(hub_edges=200)
assert_same_function(
    lambda z, b: route(graph, z, backend="numba", values=z, edge_bias=b),
    lambda z, b: literal_gather(graph, z, literal_route(graph, z, z, bias=b), z, bias=b),
    unit_channels(20, 9, 24),
    torch.randn(260, 9),
)
print(register_lanes())
"""


@pytest.mark.parametrize("lanes", OTHER_CPUS)
def test_narrower_registers_give_the_right_values(python, lanes):
    if lanes >= register_lanes():
        pytest.skip("this CPU's registers are no wider")
    name, features = OTHER_CPUS[lanes]
    paths = os.pathsep.join(map(str, Path(__file__).parents[1:3]))
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    done = python("-c", ON_ANOTHER_CPU, PYTHONPATH=paths, **target)
    assert done.stdout == f"{lanes}\n", done.stderr


def test_a_kernel_that_was_cached_for_another_cpu_is_not_used(python, write):
    probe = write("probe.py", PROBE)
    hits = [python(probe, NUMBA_CPU_NAME=name).stdout[0] for name in (None, "generic", None)]
    assert hits == ["0", "0", "1"]
