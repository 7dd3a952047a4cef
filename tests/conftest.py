import gc
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import interpreter
import numpy as np
import pandas as pd
import pytest
import torch

import disen_dgl.fitting.registry  # noqa: F401  (settings can then name any network)
from disen_dgl import _dgl
from disen_dgl.graph import WholeGraph

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis.settings.load_profile("seeded")

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it when it is imported
    interpreter.speed_up()

# Without DGL, a test is skipped at the point where it, or the package, first asks for DGL.
_dgl._missing = lambda what: pytest.skip(f"{what} needs DGL", allow_module_level=True)
NO_DGL_MODULE = "No module named 'dgl'"
ONLY_DGL_GRAPHS_HAVE = "edge_ids formats has_edges_between in_edges int long remove_edges to"
for name in [] if _dgl.has_dgl() else ONLY_DGL_GRAPHS_HAVE.split():
    setattr(WholeGraph, name, lambda *_, **__: _dgl.require_dgl("A method of its graph"))

PUBLIC_DATA = os.environ.get("DISEN_DATA")


def pytest_addoption(parser):
    parser.addoption(
        "--require-data", action="store_true", help="Fail, rather than skip, without DISEN_DATA."
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if str(error) == NO_DGL_MODULE:
            _dgl.require_dgl("Its import")
        raise


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that has been imported


@pytest.fixture(scope="session", autouse=True)
def share_out_compilation(own_cache_folder):
    """Each of two workers compiles one of the commonest kernels, and finds the other on disk."""
    width = {"gw0": 8, "gw1": 4}.get(os.environ.get("PYTEST_XDIST_WORKER"))
    if width:
        from disen_dgl import load, route

        z = torch.ones(34, 8, width, requires_grad=True)
        route(load("karate").graph, z, backend="numba").sum().backward()


@pytest.fixture(scope="session")
def data_dir(request):
    """The folder of public benchmarks."""
    if not PUBLIC_DATA:
        stop = pytest.fail if request.config.getoption("--require-data") else pytest.skip
        stop("DISEN_DATA does not name a folder with the public benchmarks")
    return Path(PUBLIC_DATA).resolve()


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """Each test starts from one seed, and reaches no host but this one."""
    torch.manual_seed(0)
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """What a command prints must not depend on how busy the machine is."""
    monkeypatch.setattr("disen_dgl.io.progress.time", SimpleNamespace(monotonic=lambda: 0))


@pytest.fixture(scope="session")
def sample():
    """The sample graph's edge list and node table."""
    folder = Path(__file__).parent.parent / "data"
    return folder / "edges.csv", folder / "people.csv"


@pytest.fixture
def write(tmp_path):
    def file(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return file


@pytest.fixture
def two_epochs(monkeypatch):
    from disen_dgl.fitting import fit as fitting
    from disen_dgl.fitting import planning
    from disen_dgl.selection import comparison

    plan_for = planning.plan_for

    def shortened(*arguments, **keywords):
        plan = plan_for(*arguments, **keywords)
        short = [
            replace(each, epochs=min(each.epochs, 2), restarts=min(each.restarts, 2))
            for each in plan.candidates
        ]
        return plan._replace(candidates=short)

    for module in (planning, fitting, comparison):
        monkeypatch.setattr(module, "plan_for", shortened)


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def python(tmp_path):
    """Runs Python in a new process, in an empty folder."""

    def run(*arguments, skip_without_dgl=True, **environment):
        changed = {**os.environ, **environment}
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={name: str(value) for name, value in changed.items() if value is not None},
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if skip_without_dgl and (_dgl.NO_DGL in done.stderr or NO_DGL_MODULE in done.stderr):
            _dgl.require_dgl("Its process")
        return done

    return run


@pytest.fixture
def disen(monkeypatch, capsys):
    """Runs the command in this process."""
    from disen_dgl.cli.app import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["disen", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """A small stand-in for ogbn-products. Tests must not change it."""
    from disen_dgl import write_stand_in

    folder = tmp_path_factory.mktemp("ogb") / "stand-in"
    write_stand_in(folder, 0.0005)
    return folder


@pytest.fixture(scope="session")
def people(sample):
    """The sample graph, loaded."""
    from disen_dgl import load

    return load(sample[0], nodes=sample[1], label="team")


@pytest.fixture
def library():
    """Typed tables. A paper's field shows in its venue, and not in its many random keywords."""
    random, papers = np.random.RandomState(0), np.arange(120)
    links = {
        ("paper", "appears_in", "venue"): (papers, papers % 6),
        ("author", "writes", "paper"): (random.randint(40, size=240), np.tile(papers, 2)),
        ("paper", "has", "keyword"): (np.tile(papers, 8), random.randint(50, size=960)),
    }
    edges = pd.concat(
        pd.DataFrame({"source": sources, "target": targets}).assign(
            source_type=relation[0], relation=relation[1], target_type=relation[2]
        )
        for relation, (sources, targets) in links.items()
    )
    fields = np.array(["art", "law", "math"])[papers % 3]
    nodes = pd.concat(
        [
            pd.DataFrame({"id": papers, "type": "paper", "label": fields, "pages": papers % 7}),
            pd.DataFrame({"id": range(6), "type": "venue", "city": list("abcabc")}),
            pd.DataFrame({"id": range(40), "type": "author"}),
            pd.DataFrame({"id": range(50), "type": "keyword"}),
        ]
    )
    return edges.reset_index(drop=True), nodes.reset_index(drop=True)
