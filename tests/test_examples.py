import json
import re
import runpy
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def figure(text, name):
    return float(re.search(rf"{name}:? ([\d.]+)", text)[1])


def test_train_planetoid(python, data_dir):
    done = python(ROOT / "examples/train_planetoid.py", "--runs", 1, DISEN_DATA=data_dir)
    assert figure(done.stdout, "disengcn: test accuracy") > 0.8


def test_own_loop(python):
    assert figure(python(ROOT / "examples/own_loop.py").stdout, "test accuracy") > 0.75


def test_inspect_spectrum(python, tmp_path):
    printed = python(ROOT / "examples/inspect_spectrum.py", "--plot", "club.png").stdout
    assert "1.0000 0.8961 0.7741 0.7011" in printed
    assert "Fiedler signs: 32, in 2 connected domains" in printed
    assert figure(printed, "chance") == pytest.approx(19.4, abs=0.4)
    assert figure(printed, "untrained GCN") == pytest.approx(24.8, abs=1)
    assert (tmp_path / "club.png").read_bytes()[1:4] == b"PNG"


def test_sample_graph_is_what_its_script_writes(python, tmp_path, sample):
    python(ROOT / "data/make_sample.py", tmp_path)
    for path in sample:
        assert (tmp_path / path.name).read_text() == path.read_text()


def test_train_products(python, tmp_path):
    script = ROOT / "examples/train_products.py"
    printed = python(script, "--stand-in", 0.001, "--epochs", 3, TMPDIR=tmp_path).stdout
    assert figure(printed, "stand-in: test accuracy") > 2 / 47
    assert "[2449 rows x 2 columns]" in printed


def test_train_heterograph(capsys):
    runpy.run_path(str(ROOT / "examples/train_heterograph.py"))
    printed = capsys.readouterr().out
    assert figure(printed, "test accuracy") > 0.9
    assert "venue (12, 32)" in printed


def test_notebook(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(ROOT / "examples")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cells = json.loads(Path("explain.ipynb").read_text())["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})
    assert figure(capsys.readouterr().out, "test accuracy") > 0.65
    assert "Factors of edges.csv" in next(tmp_path.glob("*.html")).read_text(encoding="utf-8")
