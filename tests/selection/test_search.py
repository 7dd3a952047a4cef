import json
import math
import os
import shutil
import statistics
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from forking import Forked
from networks import OWN_NETWORKS

from disen_dgl import InputError, fit, load, tune
from disen_dgl.fitting.planning import resolve
from disen_dgl.selection import search
from disen_dgl.training.loop import Epoch

QUICK = {"epochs": 3, "channel_width": 8, "reruns": 1}


@pytest.fixture
def pretend(monkeypatch):
    """Replaces training by a function from the seed and the settings to a validation score."""

    def install(score, together=0):
        def scripted(plans, seeds, device, on_epoch):
            (settings, *blended), (seed,) = plans[0].candidates, seeds
            valid = together if blended else score(seed, settings)
            for number in range(1, settings.epochs + 1) if on_epoch else ():
                on_epoch(Epoch(seed, number, 0, 0, valid, 0))
            return SimpleNamespace(valid=valid)

        monkeypatch.setattr(search, "carry_out", scripted)

    return install


def near_a_rate(seed, settings):
    return 1 / (1 + abs(math.log(settings.learning_rate / 0.005)))


@pytest.mark.parametrize("model", OWN_NETWORKS)
def test_recipe_gives_back_the_settings_that_won(people, tmp_path, model):
    tuned = tune(people, tmp_path / "study", trials=2, model=model, **QUICK)
    tuned.save(tmp_path / "mine.toml")
    assert [each.state for each in tuned.trials] == ["complete"] * 2
    assert (tuned.settings.model, tuned.settings.channel_width) == (model, 8)
    assert resolve(people, tmp_path / "mine.toml", {})[1] == [tuned.settings]


@pytest.mark.parametrize("way", [{"fanout": (3, 3)}, {"labels": False, "restarts": 1}], ids=str)
def test_sampled_and_label_free(people, tmp_path, way):
    tuned = tune(people, tmp_path / "study", trials=2, model="disengcn", **way, **QUICK)
    tuned.save(tmp_path / "mine.toml")
    result = fit(people, recipe=tmp_path / "mine.toml")
    assert [each.state for each in tuned.trials] == ["complete"] * 2
    assert (result.settings, result.metric) == (tuned.settings, tuned.metric)


def test_test_labels_change_nothing(people, tmp_path):
    labels = people.labels.clone()
    labels[people.test_nodes] = (labels[people.test_nodes] + 1) % people.num_classes
    first, second = (
        tune(data, tmp_path / name, trials=2, model="gcn", **QUICK)
        for name, data in (("a", people), ("b", replace(people, labels=labels)))
    )
    assert (first.trials, first.finalists) == (second.trials, second.finalists)


def test_search_closes_in_and_prunes(people, tmp_path, pretend):
    pretend(near_a_rate)
    tuned = tune(people, tmp_path / "study", trials=30, model="disengcn", epochs=10)
    assert tuned.settings.learning_rate == pytest.approx(0.005, rel=0.25)
    by_state = {
        state: statistics.fmean(each.valid for each in tuned.trials if each.state == state)
        for state in ("complete", "pruned")
    }
    assert by_state["pruned"] < by_state["complete"]


def test_papers_space_keeps_its_architecture(people, tmp_path, pretend):
    pretend(near_a_rate)
    for trial in tune(
        people, tmp_path / "study", trials=12, space="paper", model="disengcn", epochs=1
    ).trials:
        own = trial.settings
        assert (own.projection, own.iterations, own.tau, own.consistency) == ("every", 7, 1, 0)
        assert (own.channels % 4, own.channel_width) == (0, 64 // own.channels)


def test_lucky_seed_does_not_win(people, tmp_path, pretend):
    seen = []

    def score(seed, settings):
        seen.append(settings.learning_rate)
        if len(seen) == 1:
            return 0.99
        return {seen[0]: 0.1, seen[1]: 0.8}.get(settings.learning_rate, 0.5)

    pretend(score)
    tuned = tune(people, tmp_path / "study", trials=3)
    assert [each.valid for each in tuned.trials] == [0.99, 0.8, 0.5]
    assert (tuned.finalists[0].trial, tuned.finalists[-1].trial) == (2, 1)
    assert tuned.valid == pytest.approx(0.8)


@pytest.mark.parametrize("together", [0.4, 0.6])
def test_says_if_the_default_stays_ahead(people, tmp_path, pretend, caplog, together):
    pretend(lambda seed, settings: 0.5, together)
    tuned = tune(people, tmp_path / "study", trials=2)
    assert (tuned.valid, tuned.untuned) == pytest.approx((0.5, together))
    assert ("as well as the default" in caplog.text) == (together > 0.5)
    pretend(None, None)  # its score is kept
    assert tune(people, tmp_path / "study", trials=2).untuned == tuned.untuned
    pretend(lambda seed, settings: 0.5)
    assert tune(people, tmp_path / "alone", trials=2, blend=False).untuned is None


def test_failed_trials_do_not_end_the_study(people, tmp_path, pretend):
    pretend(lambda seed, settings: 1 / (settings.channels != 8))
    tuned = tune(people, tmp_path / "study", trials=8, model="disengcn", epochs=1)
    failed = [each for each in tuned.trials if each.state == "failed"]
    assert {(each.settings.channels, each.error) for each in failed} == {(8, "division by zero")}
    assert len(tuned.trials) == 8
    with pytest.raises(InputError, match=r"All 2 trial.*division by zero"):
        tune(people, tmp_path / "other", trials=2, model="disengcn", channels=8)


def test_interrupted_study_goes_on_as_an_unbroken_one(people, tmp_path, pretend):
    calls = []

    def score(seed, settings):
        calls.append(seed)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return near_a_rate(seed, settings)

    pretend(score)
    with pytest.raises(KeyboardInterrupt):
        tune(people, tmp_path / "broken", trials=12, epochs=2)
    resumed = tune(people, tmp_path / "broken", trials=12, epochs=2)
    assert calls[10] == calls[9]
    done = len(calls)
    assert tune(people, tmp_path / "broken", trials=12, epochs=2).finalists == resumed.finalists
    assert len(calls) == done
    assert tune(people, tmp_path / "whole", trials=12, epochs=2).trials == resumed.trials


def test_processes_share_a_study(tmp_path):
    command = ["-m", "disen_dgl", "tune", "karate", "--model", "mlp", "--json"]
    command += ["--trials", "12", "--epochs", "20", "--reruns", "1", "--overwrite"]
    processes = [Forked(*command, cwd=tmp_path) for _ in range(2)]
    (first, said), (second, more) = (each.communicate() for each in processes)
    assert json.loads(first) == json.loads(second)
    lines = [line for line in (said + more).splitlines() if line.startswith("Trial")]
    assert sorted(int(line.split()[1]) for line in lines) == list(range(1, 13))


def test_format_1_opens_for_good(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("study_format_1"), tmp_path / "study")
    monkeypatch.setattr(search, "carry_out", None)  # all that is asked for is stored
    tuned = tune(load("karate"), tmp_path / "study", trials=2, recipe="mlp", **QUICK)
    assert [each.settings.learning_rate for each in tuned.trials] == [0.121, 0.0319]
    assert len(tuned.finalists) == 3


def test_refuses_what_is_not_this_study(people, tmp_path, pretend):
    pretend(near_a_rate)
    tune(people, tmp_path / "study", trials=1)
    for data, way, message in (
        (load("karate"), {}, "other data"),
        (people, {"epochs": 7}, "fixed = "),
        (people, {"seed": 1}, "seed = 0"),
    ):
        with pytest.raises(InputError, match=message):
            tune(data, tmp_path / "study", trials=1, **way)
    with pytest.raises(InputError, match="neither empty nor a study"):
        tune(people, tmp_path, trials=1)
    assert os.listdir(tmp_path) == ["study"]
    about = tmp_path / "study/study.json"
    about.write_text(about.read_text().replace('"format": ', '"format": 9'))
    with pytest.raises(InputError, match="Upgrade"):
        tune(people, tmp_path / "study", trials=1)


def test_command_writes_a_recipe_and_keeps_an_existing_one(disen, tmp_path):
    out = tmp_path / "mine.toml"
    command = ("tune", "karate", "--model", "sgc", "--trials", 2, "--epochs", 3, "-o", out)
    assert "the starting recipe" in disen(*command).stdout
    trained = json.loads(disen("train", "karate", "--recipe", out, "--json").stdout)
    assert (trained["settings"]["model"], trained["settings"]["epochs"]) == ("sgc", 3)
    out.write_text("mine")
    assert ("--overwrite" in disen(*command).stderr, out.read_text()) == (True, "mine")


@pytest.mark.parametrize("written_on", [False, True])
def test_a_study_survives_a_full_disk(tmp_path, written_on):
    way = {"reruns": 1, "model": "mlp", "epochs": 2}
    first = tune(load("karate"), tmp_path, trials=2, **way)
    last = (tmp_path / "journal.log").read_bytes().splitlines(keepends=True)[-1]
    with (tmp_path / "journal.log").open("ab") as journal:
        journal.write(last[:20] + (2 * last if written_on else b""))
    assert tune(load("karate"), tmp_path, trials=3, **way).trials[:2] == first.trials
