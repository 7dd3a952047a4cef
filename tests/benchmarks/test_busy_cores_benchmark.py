import os

import busy_cores
import psutil


def test_busy_cores(monkeypatch, capsys, threads):
    """It prints each case, and leaves no job behind."""
    threads(1)
    monkeypatch.setattr(busy_cores, "MODELS", ["residual"])
    monkeypatch.setattr(busy_cores.common, "in_new_process", lambda call, *given: call(*given))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    before = psutil.Process().children()
    busy_cores.training("karate", rounds=1, epochs=1, spins="1000")
    row = capsys.readouterr().out.splitlines()[-1][2:-2].split(" | ")
    assert row[:3] == ["karate", "1000", "residual"]
    assert [float(cell) > 0 for cell in row[3:]] == [True, True]
    assert set(psutil.Process().children()) <= set(before)
