"""Every command and task on a pretend GPU, which keeps CUDA's rules. It is no GPU run."""

import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
import typer

from disen_dgl import InputError, factors, fit, load
from disen_dgl.cli.app import app
from disen_dgl.distributed.process_group import own_device
from disen_dgl.training.batching import graph_access

pytest.importorskip("triton")
from pretend_gpu import GPU, pretending

from disen_dgl.routing.gpu import launch

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")

ON_NODES = ["predict", "evaluate", "embed -o e.csv", "explain -o r.csv"]
# The flags for reading and training, and the commands that then take the model and the graph.
JOBS = {
    "classes": ("--label team", [*ON_NODES, "why n0"]),
    "number": ("--label income --task regress", ["predict", "evaluate"]),
    "several labels": ("--label rows --label sings", ["predict", "evaluate"]),
    "sampled": ("--label team --fanout 3,3", ["predict"]),
    "diffusion": ("--label team --model diffusion", ["predict", "explain -o r.csv"]),
    "links": ("--task links", ["links --top 3", "evaluate", "explain -o r.csv", "embed -o e.csv"]),
    "found factors": ("--no-labels --channels 2", ["explain -o r.csv", "why n0 n1"]),
    "named factors": ("--factors team,dorm", ["explain -o r.csv", "predict", "why n0 n1"]),
    "example links": ("--edge-label kind", ["explain -o r.csv"]),
}
WITHOUT_A_MODEL = [
    "compare --label team --runs 1",
    "audit --label team --folds 2",
    "tune --label team --trials 1 --reruns 1 --epochs 2 --out study",
]
GRAPH = ["edges.csv", "--nodes", "nodes.csv"]


@pytest.fixture
def gpu(monkeypatch):
    with pretending(monkeypatch) as pretend:
        yield pretend


@pytest.fixture(autouse=True)
def tables(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    random, ids = np.random.default_rng(0), np.array([f"n{each}" for each in range(90)])
    nodes = pd.DataFrame({"id": ids, "income": random.lognormal(size=90), "age": random.random(90)})
    columns = {"team": ["red", "blue"], "dorm": ["oak", "elm"], "rows": [0, 1], "sings": [0, 1]}
    nodes.assign(**{k: random.choice(v, 90) for k, v in columns.items()}).to_csv(
        "nodes.csv", index=False
    )
    ends = np.argwhere(np.triu(random.random((90, 90)) < 0.1, 2))
    edges = pd.DataFrame(ids[[[0, 1], *ends]], columns=["source", "target"])
    edges["kind"] = random.choice(["work", "sport"], len(edges))
    edges.assign(weight=random.random(len(edges)) + 1).to_csv("edges.csv", index=False)


@pytest.fixture
def data():
    return load("edges.csv", nodes="nodes.csv", label="team")


def takes_a_device(command):
    return "device" in {each.name for each in typer.main.get_command(app).commands[command].params}


def run(disen, line, *leading):
    command, *rest = line.split()
    device = ["--device", "cuda"] if takes_a_device(command) else []
    done = disen(command, *leading, *GRAPH, *rest, *device)
    assert done.returncode == 0, (line, done.stderr)


@pytest.mark.parametrize("job", JOBS)
def test_each_task_trains_and_answers(disen, gpu, two_epochs, job):
    flags, commands = JOBS[job]
    run(disen, f"train {flags} --out model")
    assert any(each.startswith("loop.py") for each in gpu.waits)  # the loss was on the device
    for line in commands:
        run(disen, line, "model")


@pytest.mark.parametrize("line", WITHOUT_A_MODEL)
def test_commands_that_train_many(disen, gpu, two_epochs, line):
    run(disen, line)
    assert gpu.launches


def test_no_command_is_left_out():
    lines = ["train", *WITHOUT_A_MODEL, *(line for _, lines in JOBS.values() for line in lines)]
    commands = filter(takes_a_device, typer.main.get_command(app).commands)
    assert set(commands) <= {line.split()[0] for line in lines}


def test_a_typed_graph(gpu, library, two_epochs):
    data = load(library[0], nodes=library[1])
    assert len(fit(data, device="cuda").model.predict(data, device="cuda"))
    assert gpu.launches


@pytest.mark.parametrize("model", ["disengcn", "residual"])
def test_an_epochs_waits_do_not_grow_with_the_weights(gpu, data, model):
    def waits(layers):
        """Those of the third epoch: a step, its validation, and the best weights' copy."""
        counts = []
        settings = {"projection": "every"} if model == "disengcn" else {}
        settings |= {"model": model, "layers": layers, "epochs": 4, "averaging": 0.9}
        fit(data, device="cuda", on_epoch=lambda _: counts.append(len(gpu.waits)), **settings)
        return gpu.waits[counts[1] : counts[2]]

    few, many = waits(2), waits(6)
    assert len(many) == len(few) <= 8, (few, many)


@pytest.mark.parametrize("model", ["diffusion", "residual"])
def test_without_the_kernel_the_gpu_gives_the_cpus_values(data, monkeypatch, model):
    trained = fit(data, model=model, epochs=3).model
    expected = trained.embed(data), factors.explain(trained, data).probabilities
    blocks = Mock(wraps=graph_access.Block)
    monkeypatch.setattr(graph_access, "Block", blocks)
    with pretending(monkeypatch) as gpu:
        gpu.capability = (7, 5)
        pd.testing.assert_frame_equal(trained.embed(data, device="auto"), expected[0], atol=1e-5)
        found = factors.explain(trained, data, device="auto").probabilities
        # Each chunk was numbered on the device.
        assert {call.args[1].device for call in blocks.call_args_list} == {GPU}
    np.testing.assert_allclose(found, expected[1], atol=1e-5)
    assert not gpu.launches


@pytest.mark.parametrize(
    ("capability", "compiler", "cause"),
    [
        ((7, 5), sys.executable, "compute capability 8.0 or more, not 7.5"),
        ((8, 0), "absent-cc", "needs a C compiler; install gcc"),
        ((12, 9), sys.executable, "RuntimeError: unknown target|Python's headers"),
    ],
)
def test_what_triton_lacks_is_named(gpu, data, monkeypatch, capability, compiler, cause):
    gpu.capability = capability
    monkeypatch.setattr(launch, "try_launching", Mock(side_effect=RuntimeError("unknown target")))
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(InputError, match=cause):
        fit(data, model="disengcn", device="cuda", backend="triton")
    assert fit(data, model="disengcn", device="cuda", epochs=1).backend == "torch"


def test_processes_take_a_gpu_only_when_asked(gpu, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert list(map(own_device, [None, "cpu", "auto", "cuda"])) == [None, "cpu", "cuda:1", "cuda:1"]


def test_the_pretend_gpu_keeps_cudas_rules(gpu):
    there, here = torch.ones(2, device="cuda"), torch.ones(2)
    assert ((there * 2).device, there.cpu().device, here.to(there).device) == (
        GPU,
        here.device,
        GPU,
    )
    for fault in (lambda: there + here, there.numpy, lambda: here[there.long()]):
        with pytest.raises(AssertionError):
            fault()
