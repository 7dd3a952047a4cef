import json
import re
import runpy
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def figure(text, name):
    return float(re.search(rf"{name}:? ([\d.]+)", text)[1])


@pytest.fixture
def script(monkeypatch, tmp_path, capsys):
    """Runs a script in this process, in an empty folder. Returns its output and its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run(path, *arguments):
        monkeypatch.setattr(sys, "argv", [path, *map(str, arguments)])
        variables = runpy.run_path(str(ROOT / path), run_name="__main__")
        return capsys.readouterr().out, variables

    return run


def test_train_planetoid(script, monkeypatch, data_dir):
    monkeypatch.setenv("DISEN_DATA", str(data_dir))
    printed, variables = script("examples/train_planetoid.py", "--runs", 1)
    assert figure(printed, "disengcn: test accuracy") > 0.8
    assert figure(printed, r"\bgcn: test accuracy") > 0.8
    assert variables["result"].recipe == "cora"


def test_own_loop(script):
    assert figure(script("examples/own_loop.py")[0], "test accuracy") > 0.75


def test_inspect_spectrum(script, tmp_path):
    printed, _ = script("examples/inspect_spectrum.py", "--plot", "club.png")
    assert "1.0000 0.8961 0.7741 0.7011" in printed
    assert "Fiedler signs: 32, in 2 connected domains" in printed
    assert figure(printed, "chance") == pytest.approx(19.4, abs=0.4)
    assert figure(printed, "untrained GCN") == pytest.approx(24.8, abs=1)
    assert (tmp_path / "club.png").read_bytes()[1:4] == b"PNG"


def test_sample_graph_is_what_its_script_writes(script, tmp_path, sample):
    script("data/make_sample.py", tmp_path)
    for path in sample:
        assert (tmp_path / path.name).read_text() == path.read_text()


@pytest.mark.parametrize(("nodes", "edges"), [("students", "friends"), ("shops", "dealings")])
def test_samples_are_what_their_scripts_write(script, tmp_path, nodes, edges):
    script(f"data/make_{nodes}.py", tmp_path)
    for name in (f"{nodes}.csv", f"{edges}.csv"):
        assert (tmp_path / name).read_text() == (ROOT / "data" / name).read_text()


def test_train_products(script, caplog):
    caplog.set_level("INFO", "disen_dgl")  # as the script does, but undone afterwards
    printed, _ = script("examples/train_products.py", "--stand-in", 0.001, "--epochs", 3)
    assert figure(printed, "stand-in: test accuracy") > 2 / 47
    assert "[2449 rows x 2 columns]" in printed


def test_train_heterograph(script):
    printed, _ = script("examples/train_heterograph.py")
    assert figure(printed, "test accuracy") > 0.9
    assert "venue (12, 32)" in printed


def test_notebook(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(ROOT / "examples")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cells = json.loads(Path("explain.ipynb").read_text())["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})
    assert figure(capsys.readouterr().out, "test accuracy") > 0.65
    assert "Why the links of" in next(tmp_path.glob("*.html")).read_text(encoding="utf-8")
