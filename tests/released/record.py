"""Records what a release offers and computes, for test_promises.py to hold later code to.

Run it with the release on the path, and add what it prints to the files beside it:

    python record.py interface|outputs|results
"""

import contextlib
import dataclasses
import inspect
import io
import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

import typer

import disen_dgl
from disen_dgl import factors, fit, load, spectral
from disen_dgl.cli.app import app, main

HERE = Path(__file__).parent
SAMPLE = Path(__file__).parents[2] / "data"
GRAPH = f"{SAMPLE}/edges.csv --nodes {SAMPLE}/people.csv"
COMMANDS = {
    "info": f"info {GRAPH} --label team --json",
    "train": f"train {GRAPH} --label team --recipe explain --set guide=0 --set channel_width=8 "
    "--epochs 2 --out model --json",
    "predict": f"predict model {GRAPH} --probabilities -o table.csv",
    "embed": f"embed model {GRAPH} -o table.csv",
    "explain": f"explain model {GRAPH} --json -o table.csv",
    "spectrum": f"spectrum {GRAPH} --label team --model model -k 3 --json -o table.csv",
    "tune": "tune karate --model mlp --trials 1 --reruns 1 --epochs 1 --json",
    "partition": "partition karate --parts 2 --out parts --json",
    "doctor": "doctor --json",
}
TRAININGS = {
    "cora": {"recipe": "cora", "components": 4, "channel_width": 8, "layers": 3},
    "paper": {"recipe": "paper", "channel_decrease": 3, "readout": "concat"},
    "authors": {"recipe": "authors", "channel_width": 8, "layers": 2},
    "sampled": {
        "recipe": HERE / "ogbn-products.toml",
        "channel_width": 8,
        "fanout": (3, 3),
        "batch_size": 64,
    },
    "links": {"recipe": "explain", "channel_width": 8, "labels": False, "restarts": 1},
    **{name: {"recipe": name} for name in ("gcn", "gat", "sage", "sgc", "mlp")},
    "several labels": {"recipe": "pos", "channel_width": 8, "components": 4},
    "communities": {"recipe": "explain", "channel_width": 8, "channels": 2, "restarts": 1},
}


def interface():
    """Each public name with its parameters and their defaults, and each command with its flags."""
    found = {}
    for module in (disen_dgl, factors, spectral):
        for name in module.__all__:
            describe(f"{module.__name__}.{name}", getattr(module, name), found)
    for name, value in returned_objects().items():
        describe(name, type(value), found, constructor=False)
        found |= {f"{name}.{each}": [] for each in getattr(value, "__dict__", ()) if each[0] != "_"}
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                found[f"disen {name} {flag}"] = []
    return found


def describe(name, value, found, constructor=True):
    found[name] = parameters(value) if constructor else []
    if not inspect.isclass(value):
        return
    ours = [each for each in value.__mro__ if each.__module__.startswith("disen_dgl")]
    members = {member for each in ours for member in vars(each)}
    if dataclasses.is_dataclass(value):
        members |= {field.name for field in dataclasses.fields(value)}
    for member in sorted(each for each in members if each[0] != "_"):
        found[f"{name}.{member}"] = parameters(inspect.getattr_static(value, member, None))


def parameters(value):
    if inspect.isclass(value):
        value = value.__init__
    if not inspect.isfunction(value):
        return []
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + str(each.replace(annotation=each.empty))
        for each in inspect.signature(value).parameters.values()
    ]


def returned_objects():
    data = load("karate")
    result = fit(data, epochs=1, channel_width=8, model="disengcn")
    with tempfile.TemporaryDirectory() as folder:
        tuned = disen_dgl.tune(data, Path(folder, "s"), trials=1, reruns=1, model="mlp", epochs=1)
        partition = disen_dgl.partition(data, 2, Path(folder, "parts"))
    compared = disen_dgl.model_spectrum(result.model, data, spectral.analyze(data, 3))
    return {
        "data": data,
        "result": result,
        "run": result.runs[0],
        "settings": result.settings,
        "model": result.model,
        "network": result.model.network,
        "tuned": tuned,
        "trial": tuned.trials[0],
        "finalist": tuned.finalists[0],
        "partition": partition,
        "model spectrum": compared,
        "channel spectrum": compared.channels[0],
    }


def outputs():
    """Each command's --json keys and columns. It writes into the current folder."""
    found = {}
    for name, command in COMMANDS.items():
        printed, table = io.StringIO(), Path("table.csv")
        with (
            mock.patch.object(sys, "argv", ["disen", *command.split()]),
            contextlib.redirect_stdout(printed),
            contextlib.suppress(SystemExit),
        ):
            main()
        found[name] = {
            "keys": sorted(set(key_paths(json.loads(printed.getvalue() or "{}")))),
            "columns": table.read_text().splitlines()[0].split(",") if table.exists() else [],
        }
        table.unlink(missing_ok=True)
    return found


def key_paths(value, path=""):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield path + key
        yield from key_paths(inner, f"{path}{key}.")
    for inner in value if isinstance(value, list) else ():
        yield from key_paths(inner, path)


def training_result(name):
    """The losses of three epochs, and then the first node's embedding."""
    if name in ("several labels", "communities"):
        data = factors.planted(2, nodes=120, communities=4, degree=16).data
    else:
        data = load(SAMPLE / "edges.csv", nodes=SAMPLE / "people.csv", label="team")
        data = data.provenance.by_earlier_rules(earlier_rules=True)  # the recorded results' split
    result = fit(data, seed=1, epochs=3, **TRAININGS[name])
    losses = [loss for epoch in result.history for loss in (epoch.train_loss, epoch.valid_loss)]
    return losses + result.model.embed(data).iloc[0, :3].tolist()


def results():
    return {name: training_result(name) for name in TRAININGS}


if __name__ == "__main__":
    recorded = {"interface": interface, "outputs": outputs, "results": results}[sys.argv[1]]()
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recorded.items())
    print("{\n" + ",\n".join(lines) + "\n}")
