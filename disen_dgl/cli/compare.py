"""``disen compare``."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli import training_flags as flags
from disen_dgl.cli.output import check_outputs, write_output
from disen_dgl.cli.progress import epoch_progress
from disen_dgl.cli.reading_flags import reads_graph

if TYPE_CHECKING:
    from disen_dgl.selection.comparison import Comparison


@reads_graph
def compare(
    graph: options.GraphName,
    reading: dict[str, Any],
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="Which rows: default, gcn, linear, trees, ...")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="Seeds for each model. Default: 3, or with --folds 1.")
    ] = None,
    seed: flags.Seed = 0,
    metric: flags.Metric = None,
    epochs: flags.Epochs = None,
    fanout: flags.Fanout = None,
    assignments: flags.Assignments = None,
    device: options.Device = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Train our network and the baselines on the same splits, and say which differences count."""
    settings = flags.settings_from(
        assignments, reading, metric=metric, epochs=epochs, fanout=fanout
    )

    import disen_dgl

    check_outputs(output, None, overwrite)
    folds = flags.folds_to_cross_validate(reading)
    data = disen_dgl.load(graph, **reading)
    options.say(data.notes)
    with epoch_progress(seed, runs or (1 if folds else 3), in_logs=False) as show:
        settings.update(runs=runs, folds=folds, models=models, device=device, on_epoch=show)
        found = disen_dgl.compare(data, seed, **settings)
    if output:
        write_output(found.table(), output, False, overwrite)
    report = {**vars(found), "models": [row._asdict() for row in found.models]}
    print(json.dumps(report) if as_json else "\n".join(map(options.printable, _lines(found))))


def _lines(found: "Comparison") -> list[str]:
    width = max(len(found.metric), *(len(row.model) for row in found.models)) + 2
    lines = [f"{found.metric:<{width}}{'valid':>8}{'test':>9}{'+/-':>8}{'seconds':>9}"]
    for row in found.models:
        if row.error:
            lines.append(f"{row.model:<{width}}  failed: {row.error}")
        else:
            spread = "-" if row.test_std is None else f"{row.test_std:.4f}"
            scores = f"{row.valid:>8.4f}{row.test:>9.4f}{spread:>8}"
            lines.append(f"{row.model:<{width}}{scores}{row.seconds:>9.1f}")
    return [*lines, "", *found.findings]
