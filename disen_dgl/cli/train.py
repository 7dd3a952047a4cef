"""``disen train``."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli.options import AsJson, DataDir, GraphName
from disen_dgl.cli.progress import epoch_progress

if TYPE_CHECKING:
    from disen_dgl.training.results import Result


def train(
    graph: GraphName,
    model: Annotated[
        str | None, typer.Option(help="disengcn (the default), gcn, gat, sage, sgc or mlp.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Default: the benchmark's, or the baseline's."),
    ] = None,
    channels: Annotated[int | None, typer.Option(help="The number of channels, K.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs of a run.")] = None,
    backend: Annotated[str | None, typer.Option(help="auto (the default), numba or dgl.")] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SETTING=VALUE", help="Override any setting. Repeatable."),
    ] = None,
    runs: Annotated[int, typer.Option(help="How many models to train and average.")] = 1,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Train a node classifier and print its scores."""
    from disen_dgl import fit, load
    from disen_dgl.training.recipes import parse_assignments

    flags = {"model": model, "channels": channels, "epochs": epochs, "backend": backend}
    settings = parse_assignments(assignments or [])
    settings.update({name: value for name, value in flags.items() if value is not None})
    data = load(graph, data_dir=data_dir)
    with epoch_progress(seed, runs) as show:
        result = fit(data, seed, runs=runs, recipe=recipe, on_epoch=show, **settings)
    print(json.dumps(_report(data.name, result)) if as_json else _summary(data.name, result))


def _report(graph: str, result: "Result") -> dict[str, Any]:
    keys = ("metric", "valid", "test", "test_std", "scores", "seconds", "recipe", "backend")
    return {
        "graph": graph,
        **{key: getattr(result, key) for key in keys},
        "runs": len(result.runs),
        "settings": asdict(result.settings),
        "by_run": [
            {key: getattr(run, key) for key in ("seed", "valid", "test", "best_epoch")}
            for run in result.runs
        ],
    }


def _summary(graph: str, result: "Result") -> str:
    runs = len(result.runs)
    backend = f", backend {result.backend}" if result.backend else ""
    lines = [
        f"{result.settings.model} on {graph} (recipe {result.recipe}{backend}): "
        f"{runs} run{'s' * (runs > 1)} in {result.seconds:.1f} s",
        f"validation {result.metric}: {result.valid:.4f}",
    ]
    for name, score in result.scores.items():
        spread = f" +/- {result.test_std:.4f}" if name == result.metric and runs > 1 else ""
        lines.append(f"test {name}: {score:.4f}{spread}")
    if result.metric == "micro_f1":
        lines.append(
            "Unless thresholded, scores use each node's true number of labels, as is usual."
        )
    return "\n".join(lines)
