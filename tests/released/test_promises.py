"""What the manual showed in a release keeps working, and seeded results stay the same."""

import json
from pathlib import Path

import pytest
import torch
from released import record

from disen_dgl._dgl import require_dgl


def recorded(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text())


def accepts_every_call(new, old):
    """Positional parameters keep their order, all keep their defaults, and new ones have one."""
    positional = [each for each in old if not each.startswith("*")]
    named = {each.removeprefix("*") for each in new}
    return (
        new[: len(positional)] == positional
        and all(each.removeprefix("*") in named for each in old)
        and all("=" in each or each.startswith("**") for each in new if each not in old)
    )


def test_names_keywords_and_flags_are_kept():
    now, released = record.interface(), recorded("interface")
    assert released.keys() - now.keys() == set()
    assert [name for name in released if not accepts_every_call(now[name], released[name])] == []


@pytest.mark.parametrize("new", [["b", "a"], ["a", "b", "*c=2"], ["a", "b"], ["a", "*b", "*c=1"]])
def test_a_changed_signature_is_noticed(new):
    assert accepts_every_call(["a", "b", "c2=0", "*c=1", "*d=0"], ["a", "b", "*c=1"])
    assert not accepts_every_call(new, ["a", "b", "*c=1"])


def test_json_keys_and_columns_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    now = record.outputs()
    for command, released in recorded("outputs").items():
        assert set(released["keys"]) - set(now[command]["keys"]) == set(), command
        assert now[command]["columns"][: len(released["columns"])] == released["columns"]


@pytest.mark.parametrize("name", record.TRAININGS)
def test_seeded_training_gives_the_released_result(name):
    """Within what another CPU's rounding may change."""
    if name == "gat" and torch.__version__ < "2.13":
        pytest.skip("its attention's dropout draws other numbers in an older torch")
    if "components" in record.TRAININGS[name]:
        require_dgl("The recorded draw of neighbours")
    assert record.training_result(name) == pytest.approx(recorded("results")[name], abs=2e-3)
