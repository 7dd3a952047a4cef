"""``disen train``."""

import json
import os
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli.options import AsJson, Device, GraphName, Overwrite, printable, reads_graph, say
from disen_dgl.cli.progress import epoch_progress

if TYPE_CHECKING:
    from disen_dgl.training.results import Result


_CLASSES_SHOWN = 50
_VARIED = ("channels", "skip", "link_loss")
_INTERRUPTED = 130  # as a shell reports Ctrl-C


@reads_graph
def train(
    graph: GraphName,
    reading: dict[str, Any],
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save the best run's model as this folder.")
    ] = None,
    overwrite: Overwrite = False,
    model: Annotated[
        str | None, typer.Option(help="disengcn (the default), gcn, gat, sage, sgc or mlp.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Default: a benchmark's own, else 'default'. 'explain' finds factors.",
        ),
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="K", help="How many; of 2,4,8 or 2-6, validation picks.")
    ] = None,
    labels: Annotated[bool | None, typer.Option(help="Or learn from the links alone.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs of a run.")] = None,
    fanout: Annotated[
        str | None,
        typer.Option(
            metavar="15,10,5", help="Sample this many neighbours in each layer; or 'full'."
        ),
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Training nodes in a batch.")] = None,
    workers: Annotated[int, typer.Option(help="Processes that sample batches.")] = 0,
    backend: Annotated[
        str | None, typer.Option(help="auto (the default), numba, triton or dgl.")
    ] = None,
    device: Device = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from MODEL.checkpoint.")] = False,
    metric: Annotated[
        str | None, typer.Option(help="accuracy, micro-f1, macro-f1, roc-auc or average-precision.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SETTING=VALUE", help="Override any setting. Repeatable."),
    ] = None,
    runs: Annotated[int, typer.Option(help="How many models to train and average.")] = 1,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Train a node classifier, or without labels a model of the links, and print its scores."""
    from disen_dgl import fit, load
    from disen_dgl.training.devices import choose_device
    from disen_dgl.training.fitting import Interrupted
    from disen_dgl.training.loop import DivergenceError
    from disen_dgl.training.recipes import parse_assignments
    from disen_dgl.training.saving import check_model_destination

    flags = {
        "model": model,
        "channels": channels,
        "labels": labels,
        "epochs": epochs,
        "fanout": fanout,
        "batch_size": batch_size,
        "backend": backend,
        "metric": metric,
    }
    settings = parse_assignments(assignments or [])
    settings.update({name: value for name, value in flags.items() if value is not None})
    choose_device(device)
    checkpoint = out and _checkpoint_beside(out)
    if out and checkpoint:
        if overwrite and not resume:
            checkpoint.unlink(missing_ok=True)
        # Ctrl-C leaves the best model so far there, which resuming is meant to replace.
        overwrite = overwrite or (resume and checkpoint.exists())
        check_model_destination(out, overwrite)
    data = load(graph, **reading)
    say(data.notes)
    running = {"device": device, "workers": workers, "checkpoint": checkpoint, "resume": resume}
    try:
        with epoch_progress(seed, runs) as show:
            result = fit(data, seed, runs=runs, recipe=recipe, on_epoch=show, **running, **settings)
    except Interrupted as stop:
        if out and stop.model:
            stop.model.save(out, overwrite)
            say([f"Stopped, and saved the best model so far as {out}. --resume goes on."])
        else:
            say(["Stopped before the first epoch ended." if out else "Stopped."])
        raise typer.Exit(_INTERRUPTED) from None
    except DivergenceError:
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        raise
    if out and checkpoint:
        result.model.save(out, overwrite)
        checkpoint.unlink(missing_ok=True)
        say([f"Saved the model as {out}."])
    print(json.dumps(_report(data.name, result)) if as_json else _summary(data.name, result))


def _checkpoint_beside(model: Path) -> Path:
    """Or within, if the model's folder exists and may be the only one that we can write to."""
    within = model.is_dir() and not os.access(model.resolve().parent, os.W_OK)
    return model / "training.checkpoint" if within else Path(f"{model.resolve()}.checkpoint")


def _report(graph: str, result: "Result") -> dict[str, Any]:
    keys = (
        "metric",
        "valid",
        "test",
        "test_std",
        "scores",
        "recall",
        "baseline",
        "seconds",
        "recipe",
        "backend",
    )
    return {
        "graph": graph,
        **{key: getattr(result, key) for key in keys},
        "runs": len(result.runs),
        "settings": asdict(result.settings),
        "candidates": [
            {**{key: getattr(settings, key) for key in _VARIED}, "valid": valid}
            for settings, valid in result.candidates
        ],
        "by_run": [
            {key: getattr(run, key) for key in ("seed", "valid", "test", "best_epoch")}
            | {"epoch_seconds": statistics.fmean(epoch.seconds for epoch in run.history)}
            for run in result.runs
        ],
    }


def _summary(graph: str, result: "Result") -> str:
    runs = len(result.runs)
    backend = f", backend {result.backend}" if result.backend else ""
    extras = ("consistency", "skip", "link_loss", "guide") if result.backend else ("consistency",)
    added = [name for name in extras if getattr(result.settings, name)]
    fanout = ",".join(map(str, result.settings.fanout))
    backend += f", fan-out {fanout}" * bool(fanout)
    additions = f" with {', '.join(added).replace('_', ' ')}" if added else ""
    lines = [
        f"{result.settings.model} on {graph} (recipe {result.recipe}{additions}{backend}): "
        f"{runs} run{'s' * (runs > 1)} in {result.seconds:.1f} s",
        "There are too few labels for validation nodes, so training stopped on its own."
        if result.valid is None
        else f"validation {result.metric}: {result.valid:.4f}",
    ]
    for name, score in result.scores.items():
        spread = f" +/- {result.test_std:.4f}" if name == result.metric and runs > 1 else ""
        lines.append(f"test {name}: {score:.4f}{spread}")
    if len({each.settings.channels for each in result.candidates}) > 1:
        for settings, valid in result.candidates:
            taken = ", taken" * (settings == result.settings)
            lines.append(f"with {settings.channels} channel(s): validation {valid:.4f}{taken}")
    if not result.settings.labels:
        lines.append("That is in nats for each held-out link, beyond what degrees alone foretell.")
    elif result.baseline is None:
        lines.append("There are no labelled test nodes.")
    else:
        lines.append(f"always naming the commonest class: {result.metric} {result.baseline:.4f}")
        recalls = sorted(result.recall.items(), key=lambda pair: pair[1])
        lines.append("test recall" + ", lowest classes" * (len(recalls) > _CLASSES_SHOWN) + ":")
        lines += [f"  {recall:.4f}  {name}" for name, recall in recalls[:_CLASSES_SHOWN]]
    if "micro_f1_thresholded" in result.scores:
        lines.append("Unless thresholded, F1 uses each node's true number of labels, as is usual.")
    return "\n".join(map(printable, lines))
