import json
import re

import pytest

from disen_dgl._dgl import has_dgl

WATCHED_IMPORT = """
import sys
def watch(event, args):
    assert event not in ("socket.connect", "socket.getaddrinfo"), args
sys.addaudithook(watch)
from disen_dgl import *
import dgl
assert dgl.graph(([0], [1])).in_degrees().tolist() == [0, 1]
"""


def test_import_is_silent_and_dgl_works_afterwards(python, tmp_path):
    done = python("-c", WATCHED_IMPORT, HOME=tmp_path, XDG_CACHE_HOME=None, DGLBACKEND=None)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [["--help"], ["train", "--help"]])
def test_help_does_not_load_torch(python, command):
    done = python("-X", "importtime", "-m", "disen_dgl", *command)
    assert "Usage: disen" in done.stdout
    assert re.search(r"\|\s+typer$", done.stderr, re.MULTILINE)
    assert not re.search(r"\|\s+torch$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(("command", "label"), [("info", "team"), ("train", "taem")])
def test_files_are_read_and_checked_without_torch(python, sample, command, label):
    graph = (sample[0], "--nodes", sample[1], "--label", label)
    done = python("-X", "importtime", "-m", "disen_dgl", command, *graph)
    assert ("has no column 'taem'" in done.stderr) == bool(done.returncode) == (label == "taem")
    assert re.search(r"\|\s+pandas$", done.stderr, re.MULTILINE)
    assert not re.search(r"\|\s+(torch|networkx)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(("source", "works"), [("works = True", True), ("import missing", False)])
def test_graphbolt_is_emptied_only_where_it_fails(python, tmp_path, source, works):
    (tmp_path / "dgl").mkdir()
    (tmp_path / "dgl/__init__.py").write_text("from . import graphbolt")
    (tmp_path / "dgl/graphbolt.py").write_text(source)
    done = python("-c", "import disen_dgl, dgl; print(hasattr(dgl.graphbolt, 'works'))")
    assert done.stdout == f"{works}\n"


def test_doctor_passes_both_backends(disen):
    done = disen("doctor", "--json")
    passed = {check["name"] for check in json.loads(done.stdout)["checks"] if check["ok"]}
    assert done.returncode == 0
    assert passed >= {"torch", "dgl", "devices", "backend numba"}
    assert ("backend dgl" if has_dgl() else "backend torch") in passed


def test_doctor_names_the_remedy_for_a_broken_dgl(python, tmp_path):
    (tmp_path / "dgl.py").write_text("raise OSError('libdgl.so is missing')")
    done = python("-m", "disen_dgl", "doctor")
    assert done.returncode == 1
    assert re.search(r"FAIL dgl .*libdgl.so is missing\n +Remedy: pip (un)?install", done.stdout)
