"""Shrinks the benchmarks: short training, small graphs, and no new processes."""

import sys

import common
import experiments
import numpy as np
import pytest
import shallow

from disen_dgl import factors


@pytest.fixture(autouse=True)
def results_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(experiments, "FOLDER", tmp_path / "results")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # which some of them change
    return tmp_path / "results"


@pytest.fixture
def small_planted_graphs(monkeypatch):
    planted = factors.planted
    monkeypatch.setattr(
        factors, "planted", lambda count, *_, seed=0, **__: planted(count, 48, 2, 12, seed)
    )


@pytest.fixture
def visit_counts_for_skip_gram(monkeypatch):
    """gensim is optional. Here a node's vector counts what the walks from it reach early on."""

    def counts(walks, nodes, window, seed):
        vectors = np.zeros((nodes, nodes))
        for walk in walks:
            np.add.at(vectors[walk[0]], walk[: window + 1], 1)
        return vectors

    monkeypatch.setattr(shallow, "skip_gram", counts)


@pytest.fixture
def one_process(monkeypatch, disen, capsys):
    """What would get a process of its own runs in this one."""

    def run_disen(*arguments):
        table_so_far = capsys.readouterr().out
        done = disen(*arguments)
        print(table_so_far, end="")
        assert done.returncode == 0, done.stderr
        return done.stdout, 1.0, common.megabytes("VmHWM") / 1000

    monkeypatch.setattr(common, "run_disen", run_disen)
    monkeypatch.setattr(common, "in_new_process", lambda function, *given: function(*given))


@pytest.fixture
def tables(monkeypatch, capsys, caplog):
    """Calls a script's function. Returns each printed table, as rows keyed by the header."""

    def run(function, *command_line):
        monkeypatch.setattr(sys, "argv", ["script", *map(str, command_line)])
        function()
        assert "ignores the setting" not in caplog.text
        found = []
        for block in capsys.readouterr().out.split("\n\n"):
            lines = [line[2:-2].split(" | ") for line in block.splitlines() if line[:2] == "| "]
            if lines:
                found.append([dict(zip(lines[0], row, strict=True)) for row in lines[1:]])
        return found

    return run
