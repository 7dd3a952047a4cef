from dataclasses import asdict, replace
from pathlib import Path

import pytest

from disen_dgl import InputError, load
from disen_dgl.data.datasets.benchmarks import BENCHMARKS
from disen_dgl.fitting.planning import resolve
from disen_dgl.training.settings.groups import Settings, additions
from disen_dgl.training.settings.parsing import parse_assignments
from disen_dgl.training.settings.recipes import BENCHMARK_RECIPES, BUNDLED, merged, read_recipe

STORED = Path(__file__).with_name("recipe_format_1.toml")


def read(tmp_path, content):
    (tmp_path / "mine.toml").write_bytes(content)
    return resolve(load("karate"), tmp_path / "mine.toml", {})[1][0]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_selects_its_recipe_and_flags_override_it(data_dir, name):
    data = load(name, data_dir=data_dir)
    recipe, (settings,), *_ = resolve(data, None, {})
    of_citations = "-diffusion" if name == "cora" else "-blend"
    assert recipe == name + ("-residual" if data.multilabel else of_citations)
    (alone,) = resolve(data, None, {"model": settings.model}).candidates
    assert asdict(alone) == {**asdict(settings), "blend": False}
    assert asdict(resolve(data, None, {"channels": 3})[1][0]) == {**asdict(settings), "channels": 3}


def test_disengcn_keeps_its_recipe_where_best_is_another_network(data_dir):
    data = load("ppi", data_dir=data_dir)
    own = resolve(data, "ppi", {}).candidates
    assert (own[0].model, own[0].components) == ("disengcn", 128)
    assert resolve(data, None, {"model": "disengcn"}).candidates == own
    assert resolve(data, None, {"labels": False}).recipe == "explain"


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_benchmark_has_three_recipes(data_dir, name):
    data = load(name, data_dir=data_dir)
    assert resolve(data, "best", {})[:2] == ("best", resolve(data, None, {})[1])
    for recipe in ("paper", "authors"):
        own = BENCHMARK_RECIPES[name].get(recipe, recipe)
        assert resolve(data, recipe, {})[:2] == (recipe, resolve(load("karate"), own, {})[1])
    (paper,) = resolve(data, "paper", {})[1]
    assert (additions(paper), paper.iterations, paper.tau) == ([], 7, 1)


def test_no_recipe_repeats_another_and_the_table_names_real_ones():
    assert len({merged(read_recipe(name), {}) for name in BUNDLED}) == len(BUNDLED)
    assert {name for each in BENCHMARK_RECIPES.values() for name in each.values()} <= {*BUNDLED}
    assert read_recipe("ogbn-products") == read_recipe("ogbn-products-quick")


def test_format_1_has_diffusion_as_a_switch(tmp_path):
    settings = read(tmp_path, b"format = 1\ndiffusion = true\ninput_pace = 0.3")
    assert (settings.model, settings.input_lr_scale) == ("diffusion", 0.3)
    assert read(tmp_path, b'format = 1\ndiffusion = true\nmodel = "gcn"').model == "gcn"


def test_other_graphs_get_the_general_recipes():
    data = load("karate")
    assert resolve(data, "best", {})[1] == resolve(data, "default", {})[1]
    assert resolve(data, "paper", {})[1][0].projection == "every"
    assert not resolve(data, "authors", {})[1][0].unit_output


def test_format_1_keeps_its_meaning(tmp_path):
    """The stored file lists every default, on which users' shorter recipes rely."""
    assert resolve(load("karate"), STORED, {})[1][0] == read(tmp_path, b"format = 1")


def test_baseline_recipe_fills_what_a_file_leaves_out(tmp_path):
    settings = read(tmp_path, b'model = "gat"\nlayers = 3')
    assert (settings.layers, settings.learning_rate, settings.dropout) == (3, 0.005, 0.6)


def test_file_as_windows_saves_it(tmp_path):
    settings = read(tmp_path, b"\xef\xbb\xbfchannels = 3\r\n\r\ntau = 2\r\n")
    assert (settings.channels, settings.tau) == (3, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"chanels = 3", "Did you mean 'channels'"),
        (b"channels = 2.5", "channels must be a whole number"),
        (b"dropout = 1", "dropout must be at least 0 and below 1"),
        (b"learning_rate = '0.1'", "learning_rate must be a number"),
        (b"layers = 2\ntau = 0,5", "line 2"),
        (b"", "empty"),
        (b"format = 99", "Upgrade"),
        ("tau = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_recipe_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        read(tmp_path, content)


def test_assignments():
    texts = ["layers=3", "weight-decay = 5e-4", "edge_weights=False", "readout=concat"]
    assert parse_assignments(texts) == {
        "layers": 3,
        "weight_decay": 0.0005,
        "edge_weights": False,
        "readout": "concat",
    }


def test_a_files_name_selects_no_recipe(tmp_path):
    (tmp_path / "cora").write_text("0 1\n1 2\n")
    (tmp_path / "labels").write_text("0 a\n1 b\n2 a\n")
    data = load(tmp_path / "cora", nodes=tmp_path / "labels")
    assert (data.name, resolve(data, None, {})[0]) == ("cora", "default")


@pytest.mark.parametrize(
    ("flags", "warnings"),
    [
        ("--model gcn --set tau=0.5", ["the model gcn ignores the setting tau"]),
        ("--model sgc --channels 2 --set layers=3", ["the model sgc ignores the setting channels"]),
        (
            "--model gat --set edge_weights=false",
            ["the model gat ignores the setting edge_weights"],
        ),
        (
            "--no-labels --fanout 5 --set guide=0 --set restarts=1",
            ["the task link_likelihood ignores the setting fanout"],
        ),
        ("--model gcn --recipe paper", []),
        ("--set tau=0.5", []),
    ],
)
def test_ignored_setting_gets_a_warning(disen, flags, warnings):
    printed = disen("train", "karate", "--epochs", 1, *flags.split()).stderr.splitlines()
    assert [line for line in printed if "Warning" in line] == [f"Warning: {w}." for w in warnings]


def test_ignored_setting_in_a_users_recipe(tmp_path, caplog):
    read(tmp_path, b'model = "gcn"\ntau = 0.5\nskip = false')
    assert caplog.messages == ["Warning: the model gcn ignores the setting tau."]


def test_additions_are_the_differences_from_the_printed_model():
    printed = Settings(projection="every", layers=3, dropout=0.1, learning_rate=0.5)
    assert additions(printed) == []
    assert additions(replace(printed, iterations=2, tau=0.5, readout="mean", restarts=3)) == [
        *("layer averaging", "iterations=2", "tau=0.5", "restarts=3")
    ]
    assert additions(replace(printed, layers=1, projection="first", component_gain=2)) == []
    assert additions(Settings(model="gcn", iterations=2, averaging=0.5)) == ["weight averaging"]
