from unittest.mock import Mock

import gpu
import pytest
import torch


def rows_printed(capsys):
    return [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("kernel_works", [True, False])
def test_a_failing_way_gets_a_row_and_the_others_go_on(monkeypatch, capsys, kernel_works):
    route = gpu.route
    kernel = (lambda *given, backend: route(*given)) if kernel_works else Mock(side_effect=OSError)
    monkeypatch.setattr(gpu, "route", kernel)
    monkeypatch.setattr(gpu, "has_cuda", lambda: False)
    monkeypatch.setattr(torch, "compile", Mock(side_effect=ImportError("no compiler\nat all")))
    monkeypatch.setattr(gpu, "extra_megabytes", lambda task: 1.0)
    gpu.report("Block", gpu.Size(12, 4, 16, 8, 8), bandwidth=1e9, rounds=1, device="cpu")
    rows = {row[1]: row for row in rows_printed(capsys)}
    assert rows["torch.compile"][2] == "failed: ImportError: no compiler"
    assert float(rows["PyTorch"][2]) > 0
    assert (float(rows["PyTorch"][-1]) < 1e-4) == kernel_works


def test_whole_epochs_are_timed(monkeypatch, capsys):
    trainings = {way: {**each, "backend": "dgl"} for way, each in gpu.TRAININGS.items()}
    trainings |= {"GCN, DGL": gpu.TRAININGS["GCN, DGL"], "Broken": {"model": "absent"}}
    monkeypatch.setattr(gpu, "TRAININGS", trainings)
    gpu.report_epochs("Small", gpu.Size(100, 100, 400, 2, 4), rounds=1, device="cpu")
    *timed, broken = (row[2] for row in rows_printed(capsys))
    assert [float(each) > 0 for each in timed] == [True] * 4
    assert broken.startswith("failed: InputError")
