"""A checkpoint and a study of ``default``, from when that was DisenGCN, go on as DisenGCN.
Those of format 1 go on with the split and the features that they began with.

The other stored files are tested beside their formats. None of them may ever change.
"""

import shutil
from pathlib import Path

import pytest
from released.stored_jobs import JOBS, graph

from disen_dgl import fit, load, load_model, tune
from disen_dgl.selection import search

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


@pytest.mark.parametrize(
    ("name", "losses"),
    [
        ("table", [1.41344, 1.39276, 1.37649, 1.36342]),
        ("folds", [1.41732, 1.39726, 1.38104, 1.3665]),
        ("links", [0.60608, 0.52292]),  # these two learn by other rules from there on
        ("reasons", [0.27539, 0.19857]),
    ],
)
def test_checkpoint_of_tables(tmp_path, name, losses):
    path, epochs = shutil.copy(HERE / f"{name}.checkpoint", tmp_path), []
    way = {"checkpoint": path, "resume": True, **JOBS[name][1]}
    result = fit(graph(name), on_epoch=epochs.append, **way)
    assert [epoch.number for epoch in epochs] == [3, 4]
    found = [epoch.valid_loss for epoch in result.history]
    assert found[: len(losses)] == pytest.approx(losses, abs=1e-4)
    assert fit(graph(name), **way).test == result.test  # now from the newest format
    if name != "reasons":
        assert result.model.evaluate(graph(name)).test == pytest.approx(result.test)


def test_study_of_tables(tmp_path):
    shutil.copytree(HERE / "table.study", tmp_path / "study")
    way = {"reruns": 1, **JOBS["table"][1]}
    assert tune(graph("table"), tmp_path / "study", trials=1, **way).valid == pytest.approx(11 / 18)
    assert len(tune(graph("table"), tmp_path / "study", trials=2, **way).trials) == 2


def test_diffusion_from_when_it_was_a_setting(tmp_path):
    predicted = load_model(HERE / "diffusion.model").predict("karate", only=[0, 9, 33])
    assert predicted.confidence.tolist() == pytest.approx([0.75262, 0.5451, 0.64367], abs=1e-4)
    path = shutil.copy(HERE / "diffusion.checkpoint", tmp_path)
    result = fit(load("karate"), checkpoint=path, resume=True)  # with the settings that it stores
    assert result.settings.model == "diffusion"
    losses = [epoch.valid_loss for epoch in result.history]
    assert losses == pytest.approx([0.62921, 0.56446, 0.5051, 0.43712], abs=1e-4)
