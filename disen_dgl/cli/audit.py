"""``disen audit``."""

from typing import Annotated, Any

import typer

from disen_dgl.cli import options
from disen_dgl.cli import training_flags as flags
from disen_dgl.cli.output import check_outputs, write_output
from disen_dgl.cli.progress import epoch_progress
from disen_dgl.cli.reading_flags import reads_graph


@reads_graph
def audit(
    graph: options.GraphName,
    reading: dict[str, Any],
    output: options.Output = None,
    top: Annotated[int | None, typer.Option(min=1, help="Only so many rows.")] = None,
    seed: flags.Seed = 0,
    model: flags.Model = None,
    epochs: flags.Epochs = None,
    fanout: flags.Fanout = None,
    assignments: flags.Assignments = None,
    device: options.Device = None,
    raw: options.Raw = False,
    overwrite: options.Overwrite = False,
) -> None:
    """List the labelled nodes, the most doubtful label first, each with a suggested one."""
    settings = flags.settings_from(assignments, reading, model=model, epochs=epochs, fanout=fanout)

    import disen_dgl

    check_outputs(output, None, overwrite)
    if folds := flags.folds_to_cross_validate(reading):
        settings["folds"] = folds
    data = disen_dgl.load(graph, **reading)
    options.say(data.notes)
    with epoch_progress(seed, 1) as show:
        table = disen_dgl.audit(data, seed, device=device, on_epoch=show, **settings)
    write_output(table[:top], output, raw, overwrite)
