"""``disen tune``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import training_flags as flags
from disen_dgl.cli.options import AsJson, Device, GraphName, Overwrite, say
from disen_dgl.cli.reading_flags import reads_graph

if TYPE_CHECKING:
    from disen_dgl.selection.search import Tuned


@reads_graph
def tune(
    graph: GraphName,
    reading: dict[str, Any],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE", help="The recipe to write.")
    ] = Path("tuned.toml"),
    overwrite: Overwrite = False,
    study: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keeps and shares the trials. Default: FILE.study."),
    ] = None,
    trials: Annotated[int, typer.Option(help="How many the study is to have in all.")] = 50,
    space: Annotated[str, typer.Option(help="wide, or paper.")] = "wide",
    reruns: Annotated[int, typer.Option(help="Fresh seeds for each finalist.")] = 3,
    model: flags.Model = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Gives what is not searched.")
    ] = None,
    channels: Annotated[int | None, typer.Option(metavar="K", help="Hold them fixed.")] = None,
    labels: flags.Labels = None,
    epochs: flags.Epochs = None,
    fanout: flags.Fanout = None,
    batch_size: flags.BatchSize = None,
    backend: flags.Backend = None,
    metric: flags.Metric = None,
    assignments: flags.Assignments = None,
    device: Device = None,
    seed: Annotated[int, typer.Option(help="Decides the trials' settings and seeds.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Search for settings on the validation nodes, and write the best as a recipe.

    Settings that you give are held fixed. Repeat the command to go on, or to add a process.
    """
    given = flags.settings_from(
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

    import disen_dgl
    from disen_dgl.io.writing import check_file_destination

    check_file_destination(out, overwrite)
    data = disen_dgl.load(graph, **reading)
    say(data.notes)
    tuned = disen_dgl.tune(
        data,
        study or out.with_name(f"{out.name}.study"),
        trials=trials,
        space=space,
        reruns=reruns,
        seed=seed,
        recipe=recipe,
        device=device,
        **given,
    )
    tuned.save(out, overwrite)
    say([f"Wrote {out}, for --recipe."])
    print(json.dumps(_report(tuned, out)) if as_json else _summary(tuned, reruns))


def _counts(tuned: "Tuned") -> dict[str, int]:
    states = [each.state for each in tuned.trials]
    return {state: states.count(state) for state in ("complete", "pruned", "failed")}


def _report(tuned: "Tuned", out: Path) -> dict[str, Any]:
    return {
        "metric": tuned.metric,
        "valid": tuned.valid,
        "untuned": tuned.untuned,
        "recipe": str(out),
        "settings": asdict(tuned.settings),
        "trials": len(tuned.trials),
        **_counts(tuned),
        "finalists": [{"trial": each.trial, "valid": each.valid} for each in tuned.finalists],
    }


def _summary(tuned: "Tuned", reruns: int) -> str:
    lines = [
        "trials: " + ", ".join(f"{count} {state}" for state, count in _counts(tuned).items()),
        f"validation {tuned.metric}, mean of {reruns} fresh seed(s):",
    ]
    for place, (trial, _, valid) in enumerate(tuned.finalists):
        name = f"trial {trial}" if trial else "the starting recipe"
        lines.append(f"  {valid:.4f}  {name}" + ", taken" * (not place))
    if tuned.untuned is not None:
        lines.append(f"  {tuned.untuned:.4f}  the default, which blends its starting recipes")
    return "\n".join(lines)
