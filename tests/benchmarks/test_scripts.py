"""Each script at a tiny size. Its tables must be whole, and show what their headers say."""

import json
import math
import re
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import arxiv
import citation
import common
import default
import distributed
import edge_factors
import gpu
import million
import multilabel
import namespaces
import new_nodes
import numpy as np
import pandas as pd
import products
import pytest
import reading
import routing
import sampling
import spectral_bias
import spectrum
import synthetic
import torch
import training
import typed_graphs

import disen_dgl
from disen_dgl import factors, fit, load

pytestmark = pytest.mark.usefixtures("two_epochs", "one_process")
ROOT = Path(__file__).parents[2]


def column(table, name):
    return [row[name] for row in table]


def figures(table, *names):
    """The first number in each cell of these columns."""
    cells = (cell for name in names for cell in column(table, name))
    return [float(re.match(r"[-+]?[\d,]*\.?\d+(e-\d+)?", c)[0].replace(",", "")) for c in cells]


def within(values, low, high=100):
    return bool(values) and all(low <= value <= high for value in values)


def percent_of(data, score="accuracy", seeds=(0,), **way):
    """What a cell should say, from trainings of the test's own."""
    return common.percent([fit(data, seed, **way).scores[score] for seed in seeds])


def is_ratio(row, ratio, over, under):
    """Within the rounding of the three cells."""
    shown, top, bottom = figures([row], ratio, over, under)
    step = 10.0 ** -len(row[under].partition(".")[2])
    return (
        (top - step) / (bottom + step) - 0.1
        <= shown
        <= (top + step) / max(bottom - step, 1e-9) + 0.1
    )


def is_png(path):
    return path.read_bytes()[1:4] == b"PNG"


@pytest.fixture
def karate_for_all(monkeypatch):
    """Makes a script load the club, whichever benchmark it names."""
    karate = load("karate")

    def named(graph, **reading):
        return replace(karate, name=graph) if isinstance(graph, str) else load(graph, **reading)

    return lambda module: monkeypatch.setattr(module, "load", named)


def test_every_script_is_tested():
    scripts = (ROOT / "benchmarks").glob("*.py")
    runnable = {path.stem for path in scripts if "__main__" in path.read_text(encoding="utf-8")}
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("*.py"))
    assert {name for name in runnable if f"def test_{name}(" not in tests} == set()


def test_citation(tables, monkeypatch, karate_for_all, visit_counts_for_skip_gram):
    karate_for_all(citation)
    monkeypatch.setattr(citation, "FULL_RUNS", 1)
    ablations = {name: each | {"model": "diffusion"} for name, each in citation.ABLATION.items()}
    monkeypatch.setattr(citation, "ABLATION", ablations)  # which Cora takes, and the club does not
    monkeypatch.setattr(citation.semi_supervised, "STEPS", 30)
    monkeypatch.setattr(citation.semi_supervised, "CONTEXT_STEPS", 30)
    table, ablation, (splits,) = tables(citation.main, "--graphs", "citeseer", "--full")
    assert column(table, "Method") == list(citation.METHODS)
    by_method = {row["Method"]: row for row in table}
    assert by_method["GCN"]["Citeseer"].endswith("(70.3)")
    paper = percent_of(load("karate"), recipe="paper")
    assert by_method["DisenGCN, `paper`"]["Citeseer"] == f"{paper} (73.4)"
    assert within(figures(table[-6:], "Citeseer"), 80)  # those that are not cut to two epochs
    assert column(ablation, "On Cora") == list(citation.ABLATION)
    assert ablation[1]["Test"] == percent_of(load("karate"), tau=1e6, model="diffusion")
    redrawn = citation.random_split(load("karate"), 1000)
    assert splits["`default`"] == f"{100 * disen_dgl.fit(redrawn, 1000, recipe='default').test:.1f}"


def test_multilabel(tables, monkeypatch, results_folder, visit_counts_for_skip_gram):
    graph = factors.planted(2, nodes=60, communities=2, degree=16).data
    monkeypatch.setattr(multilabel, "load", lambda _: graph)
    methods = ("--methods", "GCN|GAT|node2vec|paper")
    figure, recipes, absent = tables(multilabel.main, "--graphs", "ppi", *methods)
    assert column(figure, "Method") == ["DisenGCN", "GCN", "GAT", "node2vec"]
    half = multilabel.split(graph, 50, 0)
    assert figure[0]["50%"] == " / ".join(
        percent_of(half, name, model="disengcn") for name in multilabel.F1[:2]
    )
    assert is_png(results_folder / "figure2.png")
    assert column(recipes, "The authors' figures") == ["26.1 / 22.1"]
    most = multilabel.split(graph, 80, 0)
    assert recipes[0]["Ours"].startswith(percent_of(most, multilabel.F1[0], recipe="paper"))
    assert figures(absent, "As 0") <= figures(absent, "Left out") <= figures(absent, "As 1")


def test_synthetic(tables, monkeypatch, results_folder, small_planted_graphs):
    monkeypatch.setattr(synthetic, "PAPER", {8: synthetic.PAPER[8]})
    table, blocks, channels, iterations = tables(synthetic.main)
    assert table[0]["GAT"].endswith("(45.9)")
    explaining = percent_of(synthetic.graph(8, 0), synthetic.F1, channels=8, **synthetic.EXPLAINING)
    assert table[0]["DisenGCN, `explain`"] == explaining
    assert within(figures(blocks, "Mean within a block", "Between blocks"), 0.001, 1)
    # The usual settings are one point of each sweep.
    assert channels[0]["8"] == iterations[0]["7"] == table[0]["DisenGCN as printed"].split(" (")[0]
    assert channels[0]["8"] != channels[0]["1"]
    assert is_png(results_folder / "figure3.png")
    assert is_png(results_folder / "figure4.png")


def test_edge_factors(tables, monkeypatch, small_planted_graphs):
    random, links = np.random.default_rng(0), edge_factors.nx.gnm_random_graph(40, 200, seed=0)
    groups = [np.stack([np.arange(40), random.integers(5, size=40)]) for _ in range(2)]
    relations = [edge_factors.pairs_with_a_common_neighbour(each, 40) for each in groups]
    monkeypatch.setattr(edge_factors, "real_relations", lambda _: {"Groups": relations})
    monkeypatch.setattr(edge_factors, "unhinted_graphs", lambda: {"Random": load(links)})
    monkeypatch.setattr(edge_factors, "COUNTS", [2])
    monkeypatch.setattr(edge_factors, "SHAPES", [(2, 48, 2, 12)])
    monkeypatch.setenv("DISEN_DATA", "unused")
    parts = ("planted", "losses", "shapes", "channels", "real", "recurrence", "--graphs", 1)
    planted, losses, shapes, channels, real, recurrence = tables(edge_factors.main, *parts)
    assert figures(recurrence, "By both") == [0]
    assert column(planted, "Labels") == ["yes", "no"]
    assert within(figures([*planted, *losses, shapes[0]], "Edge accuracy"), 25)
    assert within(figures(planted, "True communities"), 65)
    assert within(figures(shapes, "Agreement"), -1, 1)
    assert within(figures(channels, "K = 2", "K = 6"), -10, 10)
    assert within(figures(real, "DisenGCN", "Spectral k-means", "Chance"), 45)
    assert column(real, "Largest class") == ["50.0"]


def test_belief_propagation_alone(tables, monkeypatch):
    monkeypatch.setattr(edge_factors, "LARGE_NODES", 1000)
    (large,) = tables(edge_factors.main, "large")
    assert within(figures(large, "Edge accuracy", "True communities"), 90)


def test_typed_graphs(tables, monkeypatch, library):
    edges, nodes = library
    papers = nodes.type == "paper"
    nodes.loc[papers, "label"] += np.where(nodes.id[papers] % 2, ";new", "")
    monkeypatch.setattr(typed_graphs, "graphs", lambda _: {"Library": load(edges, nodes=nodes)})
    monkeypatch.setattr(typed_graphs, "SEARCH", typed_graphs.SEARCH[1:3])
    accuracy, epochs = tables(typed_graphs.main, "--runs", 2)
    assert column(accuracy, "Model") == ["DisenGCN", "R-GCN", "GAT"]
    data = load(edges, nodes=nodes)
    tried = [typed_graphs.trained("DisenGCN", data, each, runs=2) for each in typed_graphs.SEARCH]
    runs = max(tried, key=lambda result: result.runs[0].valid).runs
    assert accuracy[0]["Micro-F1"] == common.percent([run.test for run in runs])
    assert list(epochs[0]) == ["Graph", "DisenGCN, ms", "R-GCN, ms", "GAT, ms"]


def test_default(tables, monkeypatch, sample):
    files = {"graph": sample[0], "nodes": sample[1]}
    graphs = {"Teams": {"label": "team"}, "Years": {"label": "years", "task": "regress"}}
    monkeypatch.setattr(default, "GRAPHS", {name: files | how for name, how in graphs.items()})
    monkeypatch.setattr(default, "HELD_APART", ["Years"])
    monkeypatch.setattr(default, "ENOUGH_TO_CALIBRATE", 30)
    monkeypatch.setattr(default, "fit", partial(disen_dgl.fit, epochs=2))
    monkeypatch.setenv("DISEN_DATA", "unused")  # since these paths are absolute
    (teams,), (years,), errors = tables(default.main, "--models", "default,label-propagation")
    for row in (teams, years):
        ours, other, lead = figures([row], "Default", "Propagation", "Lead")
        assert lead == pytest.approx(ours - other, abs=0.11)
    assert within(figures([teams], "Propagation"), 50)
    assert column(errors, "Graph") == ["Teams"]
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 0])
    assert default.calibration_error(confidence, right) == pytest.approx((0.45 + 0.05) / 2)


def test_new_nodes(tables, karate_for_all):
    karate_for_all(new_nodes)
    (table,) = tables(new_nodes.main, "--runs", 1)
    assert column(table, "Features") == ["words", "adjacency rows"]
    # The club's features are the adjacency rows, under other numbers.
    assert within(figures(table, "Trained with the test nodes"), 51)


def test_sampling(tables, monkeypatch):
    monkeypatch.setattr(default, "load_graph", lambda _: load("karate"))
    (table,) = tables(sampling.main, "--graphs", "Photo", "--runs", 1)
    assert column(table, "Model") == list(sampling.MODELS)
    for name, way in sampling.WAYS.items():
        assert table[2][name] == percent_of(load("karate"), model="disengcn", **way)


def test_arxiv(tables, monkeypatch, sample):
    monkeypatch.setattr(arxiv, "GRAPH", {"graph": sample[0], "nodes": sample[1], "label": "team"})
    monkeypatch.setattr(arxiv, "GOALS", (0.01, 1.01))
    monkeypatch.setenv("DISEN_DATA", "unused")  # since these paths are absolute
    (table,) = tables(arxiv.main, "--seconds", 0.5)
    data = load(sample[0], nodes=sample[1], label="team")
    assert table[0]["Test"] == percent_of(data)
    assert table[1]["`predict`"].startswith(f"{len(data.ids)} nodes")
    assert within(figures(table[2:3], "Test"), 50)
    assert len(figures(table, "To 1%, s")) == 5
    assert set(column(table, "To 101%, s")) == {"Never"}


def test_spectral_bias(tables, karate_for_all):
    karate_for_all(spectral_bias)
    alignment, depth, channels = tables(spectral_bias.main, "--runs", 1)
    assert len(alignment) == 2 * (2 + 2 * len(spectral_bias.MODELS))
    features, labels = figures(alignment[:2], "Fiedler, %")
    assert features < 50 < labels
    assert column(depth, "Layers") == ["1", "2", "4", "8", "16"]
    deep = percent_of(load("karate"), model="gcn", layers=4)
    assert depth[2]["gcn: accuracy, frequency"].startswith(deep)
    soft, sharp = figures(channels[:2], "Fiedler overlap")  # a low tau parts the channels' graphs
    assert sharp < soft <= 1


def test_training(tables):
    (table,) = tables(training.main, "--graphs", "karate", "--rounds", 1)
    assert column(table, "Graph") == ["karate"]
    assert is_ratio(table[0], "DGL / fused", "DGL, ms", "Fused, ms")


def test_spectrum(tables, monkeypatch, karate_for_all):
    karate_for_all(disen_dgl)
    monkeypatch.setattr(spectrum, "LARGE_NODES", 400)
    monkeypatch.setattr(spectrum, "LARGE_EDGES", 4000)
    monkeypatch.setattr(spectrum, "HUB_NODES", (30,))
    speed, hubs, large = tables(spectrum.main)
    assert len(figures(hubs, "30 nodes, s")) == 5
    assert len(figures(speed, "Theirs / ours")) == 3
    assert within(figures(large, "Edges"), 2000, 4000)
    assert within(figures(large, "Residual"), 0, 1e-4)


def test_routing(tables, monkeypatch, karate_for_all, threads):
    karate_for_all(routing)
    monkeypatch.setattr(routing, "SHAPES", {"small": [(8, 8)]})
    monkeypatch.setattr(routing, "GATHER_SHAPES", [(8, 8, 8)])
    monkeypatch.setattr(routing, "GROWING", [(20, 100, (8, 8))])
    monkeypatch.setattr(common, "extra_peak_megabytes", lambda task: task().nbytes / 1e3)
    parts = (routing.speed, routing.gathering, routing.bias, routing.memory, routing.growth)
    speed, gathering, bias, memory, growth = tables(
        lambda: common.run_parts("", parts, rounds=1, quick=False)
    )
    assert column(speed + memory + growth, "K x d") == ["8 x 8"] * 3
    assert all(is_ratio(row, "DGL / fused", "DGL, ms", "Fused, ms") for row in speed + gathering)
    assert column(bias, "Pass") == ["routing", "gathering"]
    assert all(is_ratio(row, "Ratio", "With a bias, ms", "No bias, ms") for row in bias)
    assert column(memory, "Fused / DGL") == ["1.00"]
    assert column(growth, "Nodes, edges") == ["20, 100"]


def test_reading(tables, monkeypatch):
    monkeypatch.setattr(reading, "ROWS", (200, 2000))
    monkeypatch.setattr(reading, "WIDE", (30, 40))

    def size_of(read):
        """In place of the peak, which so small a file does not raise."""
        found = read()
        return len(found) if isinstance(found, pd.DataFrame) else len(found.ids)

    monkeypatch.setattr(common, "extra_peak_megabytes", size_of)
    table, answers = tables(reading.main, "--rounds", 1)
    assert column(table, "File")[-2:] == ["2,000 edges, text", "30 nodes, 40 columns"]
    assert figures(table, "`load`, MB", "`read_csv`, MB") == [20, 200] * 2 + [30] + [
        200,
        2000,
    ] * 2 + [30]
    assert column(answers, "Over `import torch`")[0] == "1.00"


def test_million(tables):
    table, few = tables(million.main, "commands", "only", "--nodes", 80)
    assert column(few, "Model") == list(million.MODELS)
    assert within(figures(few, "Ratio"), 0.001)
    assert column(table, "Features") == ["8 columns", "None"]
    assert all(re.fullmatch(r"1 s, [\d.]+ GB", row["`explain`, with its page"]) for row in table)


@pytest.fixture
def small_stand_ins(monkeypatch):
    monkeypatch.setattr(products, "SMALL", 0.0001)
    monkeypatch.setattr(products, "FULL", 0.0002)


def test_products(tables, tmp_path, small_stand_ins):
    steps, whole = tables(products.main, "--folder", tmp_path, "--rounds", 1)
    assert column(steps, "Model") == [*products.WAYS, "The projection alone"]
    assert steps[0]["Over DisenGCN's"] == "1.00"
    assert list(whole[4].values()) == ["Nodes predicted", "245", "490", "2.0"]
    graph = products.stand_in(tmp_path, products.SMALL)
    assert figures(whole[-1:], "A tenth") == [
        pytest.approx(100 * fit(load(graph), model="mlp").test, abs=0.06)
    ]


def test_distributed(tables, monkeypatch, tmp_path, small_stand_ins, capsys):
    """The tables, with one process in place of several. tests/training starts real ones."""
    for name, value in {"RANK": "0", "WORLD_SIZE": "1", "MASTER_PORT": "0"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(distributed, "STEPS", 1)
    run_disen = common.run_disen

    def on_karate(*arguments):
        return run_disen(*("karate" if each == "pubmed" else each for each in arguments))

    def run_python(processes, *arguments):
        if arguments[1] != "timed_steps":
            return on_karate(*arguments[2:])[0]
        table_so_far = capsys.readouterr().out
        distributed.timed_steps(arguments[2])
        rate = capsys.readouterr().out
        print(table_so_far, end="")
        return rate

    def on_two_hosts(*arguments):
        whole = ("karate" if isinstance(each, Path) else each for each in arguments)
        sent = 2e6 if "1,1,1" in arguments else 5e6
        return json.loads(run_python(0, *whole)), [1.0, 2.0], [sent, sent]

    monkeypatch.setattr(common, "run_disen", on_karate)
    monkeypatch.setattr(distributed, "run_python", run_python)
    monkeypatch.setattr(distributed, "on_two_hosts", on_two_hosts)
    throughput, parts, accuracy = tables(distributed.main, "--folder", tmp_path, "--runs", 1)
    assert within(figures(throughput, "Training nodes a second"), 1, math.inf)
    assert sum(figures(parts, "Nodes")) == 245
    assert figures(parts, "MB sent a step", "MB sent to evaluate") == [3, 3, 1, 1]
    assert len(figures(accuracy, "Test accuracy")) == 3


FIRST_HOST_SENDS = """
import psutil, socket, sys, time
first, second = sys.argv[-1].split(",")
if psutil.net_if_addrs()["eth0"][0].address == first:
    print(socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(20_000), (second, 9)))
time.sleep(1.2)
"""


def test_distributed_measures_each_host():
    try:
        with namespaces.two_hosts():
            pass
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"cannot make network namespaces: {error}")
    report, peaks, sent = distributed.on_two_hosts("-c", FIRST_HOST_SENDS)
    assert report == 20_000
    assert sent[0] > 20_000 > sent[1]
    assert within(peaks, 1e-4, 1)


@pytest.mark.gpu
def test_gpu(tables, monkeypatch):
    monkeypatch.setattr(gpu, "SIZES", {"Small": gpu.Size(2000, 2000, 20_000, 8, 8)})
    table, epochs = tables(gpu.main, "--rounds", 1)
    assert float(column(epochs, "ms an epoch")[0]) > 0
    assert max(figures(table, "Gradient's difference")) < 1e-3
    assert column(table, "Way")[:3] == ["Triton kernel", "PyTorch", "torch.compile"]
    assert within(figures(table, "Of the bandwidth"), 0.01)


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_gpu covers it")
def test_gpu_in_tritons_interpreter(tables, monkeypatch, capsys):
    pytest.importorskip("triton")
    with pytest.raises(SystemExit):
        tables(gpu.main)
    assert "needs a CUDA GPU" in capsys.readouterr().err
    monkeypatch.setattr(gpu, "ITERATIONS", 2)
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)  # it takes a minute
    monkeypatch.setattr(gpu, "extra_megabytes", lambda task: 1.0)
    gpu.report("Block", gpu.Size(12, 4, 16, 2, 4), bandwidth=1e9, rounds=1, device="cpu")
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    assert [row[1] for row in rows] == ["Triton kernel", "PyTorch", "torch.compile"]
    assert rows[0][3] == "1.0"
