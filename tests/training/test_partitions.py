"""Partitioned graphs, and DistDGL across two network namespaces."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import namespaces
import numpy as np
import pandas as pd
import psutil
import pytest
from graphs import signed_tables

from disen_dgl import InputError, fit, load, load_model, partition
from disen_dgl._dgl import dgl
from disen_dgl.data import partitions
from disen_dgl.distributed import launcher
from disen_dgl.fitting.planning import resolve

needs_distdgl = pytest.mark.skipif(bool(launcher.distdgl_obstacle()), reason="needs DistDGL")
FORMAT_1 = Path(__file__).with_name("partition_format_1")


@pytest.fixture(scope="module")
def weighted(sample):
    edges = pd.read_csv(sample[0], dtype=str)
    return load(edges.assign(weight=np.arange(len(edges)) % 3 + 1), nodes=sample[1], label="team")


@pytest.fixture
def start(tmp_path):
    """Starts the command on a host, in a folder of its own that has that host's part alone."""
    with contextlib.ExitStack() as stack:
        try:
            starts = stack.enter_context(namespaces.two_hosts())
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"cannot make network namespaces: {error}")

        def run(host, *arguments):
            if not (tmp_path / str(host)).exists():
                others = shutil.ignore_patterns(f"part{1 - host}")
                shutil.copytree(tmp_path / "parts", tmp_path / f"{host}/parts", ignore=others)
            command = [sys.executable, "-m", "disen_dgl", *map(str, arguments)]
            process = subprocess.Popen(
                [*starts[host], *command, "--hosts", ",".join(namespaces.ADDRESSES)],
                cwd=tmp_path / str(host),
                env={**os.environ, "OMP_NUM_THREADS": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.callback(process.kill)
            return process

        yield run


def finished(processes):
    outputs = [process.communicate(timeout=180) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    return outputs


def test_parts_are_balanced_and_keep_the_ids(disen, sample, people, tmp_path):
    graph = ("partition", sample[0], "--nodes", sample[1], "--label", "team")
    report = json.loads(disen(*graph, "--parts", 2, "--out", tmp_path / "parts", "--json").stdout)
    parts = partitions.open_parts(tmp_path / "parts")
    assert parts.ids[parts.listing.numpy()].equals(people.ids)
    assert parts.labels[parts.train_nodes].tolist() == people.labels[people.train_nodes].tolist()
    in_first_part = (parts.listing[ends] < report["nodes"][0] for ends in people.graph.edges())
    assert report["cut"] == pytest.approx(
        (next(in_first_part) != next(in_first_part)).float().mean()
    )
    if report["method"] == "metis":
        assert report["cut"] < 0.35
        assert np.ptp(report["train_nodes"]) <= 12
    assert "exists" in disen(*graph, "--parts", 2, "--out", tmp_path / "parts").stderr


def test_without_metis_the_parts_are_random(people, tmp_path, monkeypatch, caplog):
    def missing(*_, **__):
        raise dgl.DGLError("METIS is not built")

    monkeypatch.setattr(dgl.distributed.partition, "metis_partition_assignment", missing)
    with caplog.at_level("INFO", "disen_dgl"):
        assert partition(people, 3, tmp_path / "parts").cut == pytest.approx(2 / 3, abs=0.06)
    assert "so the parts are random" in caplog.text


def test_format_1_opens_for_good():
    parts, karate = partitions.open_parts(FORMAT_1), load("karate")
    assert parts.ids[parts.listing.numpy()].equals(karate.ids)
    features = dgl.distributed.load_partition_feats(str(FORMAT_1 / "disen_dgl.json"), 0)[0]
    own = features[f"_N/{partitions.FEATURES}"]
    assert own.equal(karate.features.to_dense()[parts.listing.argsort()[: len(own)]])


def test_a_partition_is_never_sampled_by_labor():
    parts = partitions.open_parts(FORMAT_1)
    assert resolve(parts, "ogbn-products-quick", {}).candidates[0].sampler == "neighbour"
    with pytest.raises(InputError, match="DistDGL has no LABOR"):
        resolve(parts, None, {"sampler": "labor"})


@needs_distdgl
def test_refusals_come_before_any_work(disen, monkeypatch):
    assert "2 part(s), but there are 1 host(s)" in disen("train", FORMAT_1).stderr
    assert "exactly one of" in disen("train", FORMAT_1, "--hosts", "127.0.0.1,127.0.0.1").stderr
    assert "--hosts needs" in disen("train", "karate", "--hosts", "127.0.0.1").stderr
    monkeypatch.setattr(launcher, "graphbolt_error", lambda: "no torchdata")
    assert "pip install dgl==1.1.3" in disen("train", FORMAT_1).stderr
    with pytest.raises(InputError, match="is a partition"):
        load(FORMAT_1)


@needs_distdgl
def test_killed_server_ends_both_hosts_and_they_resume(start, weighted, tmp_path):
    partition(weighted, 2, tmp_path / "parts")
    command = (
        "train",
        "parts",
        "--fanout",
        "4,4",
        "--batch-size",
        40,
        "--model=disengcn",
        "--set=skip=true",
    )
    command += ("--model", "disengcn", "--epochs", 30, "--out", "model", "--json")
    hosts = [start(host, *command) for host in (0, 1)]
    while not (tmp_path / "0/model.checkpoint").exists():
        assert hosts[0].poll() is None, hosts[0].stderr.read()
        time.sleep(0.01)
    children = [child for host in hosts for child in psutil.Process(host.pid).children()]
    next(child for child in reversed(children) if "-c" in child.cmdline()).kill()
    for host in hosts:
        assert "The server of host 10.213.0.2 was killed" in host.communicate(timeout=60)[1]
        assert host.returncode == 1
    assert not any(child.is_running() for child in children)
    assert not list(Path("/dev/shm").glob("*disen_dgl*"))

    (report, notes), (silence, _) = finished([start(h, *command, "--resume") for h in (0, 1)])
    assert ("Resuming after epoch" in notes, silence) == (True, "")
    found = load_model(tmp_path / "0/model").predict(weighted).label.to_numpy()
    right = found == np.array(weighted.class_names)[weighted.labels]
    assert json.loads(report)["test"] == pytest.approx(right[weighted.test_nodes].mean())
    assert json.loads(report)["test"] > 0.65


@needs_distdgl
def test_predictions_on_the_parts_are_those_of_one_process(start, weighted, tmp_path):
    partition(weighted, 2, tmp_path / "parts")
    model = fit(weighted, model="residual-gcn", layers=2, epochs=5, blend=True).model
    model.save(tmp_path / "model")
    assert model.blend
    model = model.without_blend()  # which is what a partition gets
    finished(
        [start(host, "predict", tmp_path / "model", "parts", "-o", "p.csv") for host in (0, 1)]
    )
    found, expected = pd.read_csv(tmp_path / "0/p.csv", dtype={"id": str}), model.predict(weighted)
    assert found.id.tolist() == expected.index.tolist()
    assert found.confidence.tolist() == pytest.approx(expected.confidence.tolist(), abs=1e-5)
    assert not (tmp_path / "1/p.csv").exists()


@needs_distdgl
def test_parts_keep_edge_columns_text_both_directions_and_labels(start, tmp_path):
    edges, nodes = signed_tables(300)
    nodes["title"] = [f"word{each % 7} word{each % 5}" for each in nodes.id]
    data = load(edges, nodes=nodes, label="team", directed=True)
    partition(data, 2, tmp_path / "parts")
    command = ("train", "parts", "--fanout", "8,8", "--epochs", 12, "--out", "model", "--json")
    (report, _), _ = finished([start(host, *command) for host in (0, 1)])
    model = load_model(tmp_path / "0/model")
    assert model.settings.known_labels
    assert json.loads(report)["test"] == pytest.approx(model.evaluate(data).test)
    assert json.loads(report)["test"] > 0.8
    fit(data, model="gcn", epochs=3).model.save(tmp_path / "0/one-way")
    for name in ("model", "one-way"):
        command = ("predict", tmp_path / "0" / name, "parts", "-o", f"{name}.csv")
        finished([start(host, *command) for host in (0, 1)])
        expected = load_model(tmp_path / "0" / name).predict(data).confidence.tolist()
        found = pd.read_csv(tmp_path / f"0/{name}.csv").confidence.tolist()
        assert found == pytest.approx(expected, abs=1e-4)


@needs_distdgl
def test_host_that_never_arrives(start, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "parts")
    printed = start(0, "train", "parts", "--timeout", 1).communicate(timeout=60)[1]
    assert "Host(s) 10.213.0.2 did not arrive within 1 s" in printed
