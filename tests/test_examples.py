import re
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
