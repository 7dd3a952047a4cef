"""What the scripts share."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import common
import experiments
import numpy as np
import pytest
import shallow

import disen_dgl
from disen_dgl import load


@pytest.mark.parametrize(
    "edited",
    ["disen_dgl/nn/conv.py", "disen_dgl/training/settings/bundled/cora.toml", "scripts/shallow.py"],
)
def test_kept_result_lasts_until_the_source_changes(tmp_path, monkeypatch, edited):
    for module, name in ((disen_dgl, "disen_dgl"), (experiments, "scripts")):
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(module.__file__).parent, tmp_path / name, ignore=caches)
    monkeypatch.setattr(disen_dgl, "__file__", tmp_path / "disen_dgl/__init__.py")
    monkeypatch.setenv("BENCHMARK_FOLDER", str(tmp_path / "results"))

    def after_a_new_start(key, result):
        spec = importlib.util.spec_from_file_location("copy", tmp_path / "scripts/experiments.py")
        started = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(started)
        return started.kept(key, lambda: result)

    assert [after_a_new_start(*each) for each in (("a", 1), ("a", 2), ("b", 3))] == [1, 1, 3]
    with (tmp_path / edited).open("a") as file:
        file.write("# edited\n")
    assert after_a_new_start("a", 4) == 4


def test_embedding_lasts_until_the_source_changes(monkeypatch):
    made, karate = iter(np.eye(3)), load("karate")
    monkeypatch.setattr(shallow, "skip_gram", lambda *_: next(made))
    found = [shallow.embedding(karate, 0, 10, 1, 1).argmax() for _ in range(2)]
    monkeypatch.setattr(experiments, "SOURCE_DIGEST", "another")
    assert [*found, shallow.embedding(karate, 0, 10, 1, 1).argmax()] == [0, 0, 1]


def test_failed_work_is_not_kept():
    with pytest.raises(ZeroDivisionError):
        experiments.kept("key", lambda: 1 / 0)
    assert experiments.kept("key", lambda: 5) == 5


def test_search_takes_what_validates_best():
    choices = experiments.grid({"model": "gcn", "epochs": 20}, learning_rate=(1e-9, 0.05))
    assert experiments.chosen(experiments.NetworkMethod(choices), load("karate"), 0) == choices[1]


def test_work_in_other_processes():
    assert common.in_new_process(os.getpid) != os.getpid()
    printed, _, gigabytes = common.run_disen("--help")
    assert ("Usage: disen" in printed, 0 < gigabytes < 100) == (True, True)
    with pytest.raises(subprocess.CalledProcessError):
        common.run_disen("no-such-command")


def test_unknown_part_is_refused(tables, capsys):
    with pytest.raises(SystemExit):
        tables(lambda: common.run_parts("", [print, len]), "width")
    assert "The parts are: print, len." in capsys.readouterr().err
