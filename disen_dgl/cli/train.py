"""``disen train``."""

import json
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import processes
from disen_dgl.cli import training_flags as flags
from disen_dgl.cli.epoch_log import EpochLog
from disen_dgl.cli.model_output import ModelOutput
from disen_dgl.cli.options import AsJson, Device, GraphName, Overwrite, printable, say
from disen_dgl.cli.progress import epoch_progress
from disen_dgl.cli.reading_flags import reads_graph

if TYPE_CHECKING:
    from disen_dgl.fitting.results import Result


_VARIED = ("channels", "skip", "link_loss", "model", "layers", "smoothing")


@reads_graph
def train(
    graph: GraphName,
    reading: dict[str, Any],
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save the best run's model as this folder.")
    ] = None,
    overwrite: Overwrite = False,
    model: flags.Model = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="best (the default), paper, authors, or explain, which finds factors.",
        ),
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="K", help="How many; of 2,4,8 or 2-6, validation picks.")
    ] = None,
    labels: flags.Labels = None,
    epochs: flags.Epochs = None,
    fanout: flags.Fanout = None,
    batch_size: flags.BatchSize = None,
    workers: Annotated[int, typer.Option(help="Processes that sample batches.")] = 0,
    backend: flags.Backend = None,
    device: Device = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from MODEL.checkpoint.")] = False,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each epoch as a line of JSON.")
    ] = None,
    metric: flags.Metric = None,
    assignments: flags.Assignments = None,
    runs: Annotated[int, typer.Option(help="How many models to train and average.")] = 1,
    seed: flags.Seed = 0,
    as_json: AsJson = False,
    hosts: processes.Hosts = None,
    trainers: processes.Trainers = 1,
    port: processes.Port = processes.PORT,
    timeout: processes.Timeout = processes.TIMEOUT,
) -> None:
    """Train a model of the nodes' classes or values, or of the links, and print its scores."""
    processes.hand_over_partition(graph, reading, hosts, trainers, port, timeout)
    folds = flags.folds_to_cross_validate(reading)
    read = processes.graph_reader(graph, reading, device)
    settings = flags.settings_from(
        assignments,
        reading,
        model=model,
        channels=channels,
        labels=labels,
        epochs=epochs,
        fanout=fanout,
        batch_size=batch_size,
        backend=backend,
        metric=metric,
    )
    settings["folds"] = folds

    from disen_dgl import fit
    from disen_dgl.data.partitions import is_partition

    with processes.in_process_group(device, timeout) as (group, own_device):
        output = ModelOutput(out if group.rank == 0 else None, overwrite, resume)
        checkpoint = group.run_on_first(output.prepare)
        epochs_log = EpochLog(log if group.rank == 0 else None, overwrite, resume)
        group.run_on_first(lambda: epochs_log.check(out, checkpoint))
        data = read()
        say(data.notes)
        settings.update(device=own_device, workers=workers, checkpoint=checkpoint, resume=resume)
        settings.update(overwrite=overwrite, distributed=group.size > 1 or is_partition(graph))
        with output.guarding(), epoch_progress(seed, runs, also=epochs_log.write) as show:
            result = fit(data, seed, runs=runs, recipe=recipe, on_epoch=show, **settings)
        group.run_on_first(lambda: output.save(result.model))
    if group.rank == 0:
        print(json.dumps(_report(data.name, result)) if as_json else _summary(data.name, result))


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
        "additions",
        "backend",
    )
    return {
        "graph": graph,
        **{key: getattr(result, key) for key in keys},
        "runs": len(result.runs),
        "factors": result.model.description.target.details.get("factors"),
        "blend": getattr(result.model, "blend", None),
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
    from disen_dgl.training.task import TestScores

    runs, task = len(result.runs), result.model.task
    backend = f", backend {result.backend}" if result.backend else ""
    fanout = ",".join(map(str, result.settings.fanout))
    if fanout:
        backend += f", fan-out {fanout}"
    additions = f" with {', '.join(result.additions)}" if result.additions else ""
    lines = [
        f"{result.settings.model} on {graph} (recipe {result.recipe}{additions}{backend}): "
        f"{runs} run{'s' * (runs > 1)} in {result.seconds:.1f} s",
        "There are too few labels for validation nodes, so training stopped on its own."
        if result.valid is None
        else f"validation {result.metric}: {result.valid:.4f}",
    ]
    for name, score in task.listed_scores(result.metric, result.scores).items():
        spread = f" +/- {result.test_std:.4f}" if name == result.metric and runs > 1 else ""
        lines.append(f"test {name}: {score:.4f}{spread}")
    if len({each.settings.channels for each in result.candidates}) > 1:
        for settings, valid in result.candidates:
            taken = ", taken" if settings == result.settings else ""
            lines.append(f"with {settings.channels} channel(s): validation {valid:.4f}{taken}")
    tested = TestScores(result.scores, result.recall, result.baseline)
    lines += task.summary(result.metric, tested)
    lines += result.model.in_words()
    return "\n".join(map(printable, lines))
