"""A checkpoint and a study of ``default``, from when that was DisenGCN, go on as DisenGCN.

The other stored files are tested beside their formats. None of them may ever change.
"""

import shutil
from pathlib import Path

import pytest

from disen_dgl import fit, load, tune
from disen_dgl.tuning import search

HERE = Path(__file__).parent
WAY = {"channels": 2, "channel_width": 8, "epochs": 4, "dropout": 0}


def test_checkpoint(tmp_path):
    path, epochs = shutil.copy(HERE / "default.checkpoint", tmp_path), []
    result = fit(load("karate"), checkpoint=path, resume=True, on_epoch=epochs.append, **WAY)
    assert [epoch.number for epoch in epochs] == [3, 4, 1, 2, 3, 4]
    losses = [epoch.valid_loss for epoch in result.history]
    assert losses == pytest.approx([0.41952, 0.28087, 0.19256, 0.13252], abs=1e-3)


def test_study(tmp_path, monkeypatch):
    shutil.copytree(HERE / "default.study", tmp_path / "study")
    monkeypatch.setattr(search, "carry_out", None)  # all that is asked for is stored
    tuned = tune(load("karate"), tmp_path / "study", trials=2, reruns=1, **WAY)
    assert [each.settings.learning_rate for each in tuned.trials] == [0.121, 0.0319]
    assert (tuned.settings.model, tuned.valid, len(tuned.finalists)) == ("disengcn", 1, 4)
