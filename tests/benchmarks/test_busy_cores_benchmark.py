import os

import busy_cores
import psutil


def test_busy_cores(monkeypatch, capsys, threads):
    """It prints each case, and leaves no job behind."""
    threads(1)
    monkeypatch.setattr(busy_cores, "MODELS", ["disengcn"])
    monkeypatch.setattr(busy_cores.busy_cores, "CALM_SECONDS", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    before = psutil.Process().children()
    busy_cores.training("karate", rounds=1, epochs=1, spinning=True)
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()[-2:]]
    assert [row[:2] for row in rows] == [["0", "karate"], ["1", "karate"]]
    assert all(float(cell) > 0 for row in rows for cell in row[4:])
    assert set(psutil.Process().children()) <= set(before)
